"""The hidden labels. Rounds get only the files that this writes."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bemps_core.acquisition.pool import make_pool
from bemps_core.acquisition.select import choose
from bemps_core.acquisition.strategies import STRATEGIES
from bemps_core.features.base import Arrays
from bemps_core.learners.base import Labels
from bemps_core.round.steps import save_labels, typical_rows
from bemps_core.simulation.ingest import Ingested


class Oracle:
    def __init__(self, data: Ingested) -> None:
        self.data = data
        self.hidden = pd.read_parquet(data.pool_labels)
        self.ids = pd.Index(self.hidden["id"])
        self.targets = pd.Index(data.classes).get_indexer(self.hidden["label"])
        tested = pd.read_parquet(data.test_labels)["label"]
        self.test_rows = len(tested)
        self.test_labels = self._save_test_labels(tested)

    def reserved(self) -> NDArray[np.int64]:
        """The fixed validation set, the same for every seed."""
        return np.random.default_rng([0, 2]).permutation(len(self.ids))[: self.data.settings.reserved]

    def initial(self, seed: int, view: Path | None) -> NDArray[np.int64]:
        """Typical rows of the view, or else random ones: chosen without a label, and the same for every strategy."""
        pool = make_pool(size=len(self.ids), reserved=self.reserved(), seed=seed)
        if view:
            return typical_rows(view, pool.candidates.numpy(), self.data.settings.initial, seed)
        return choose(STRATEGIES["random"], pool, self.data.settings.initial).rows.numpy()

    def reveal(self, rows: NDArray[np.int64]) -> Path:
        validation = Labels(reserved := self.reserved(), self.targets[reserved], len(self.data.classes))
        labels = Labels(rows, self.targets[rows], validation.classes, validation)
        return save_labels(self.data.cache, labels, len(self.ids))

    def _save_test_labels(self, tested: pd.Series) -> Path:
        classes = self.data.classes
        test_labels: Arrays = {"targets": pd.Index([*classes, *sorted(set(tested) - set(classes))]).get_indexer(tested)}
        if len(classes) == 2:
            test_labels["positive"] = np.array([np.bincount(self.targets, minlength=2).argmin()])
        return self.data.cache.fill(self.data.cache.path("test labels", self.data.data_hash), lambda: test_labels)
