"""The gold rows that are among a project's labels, and their predictions by models that lacked those labels.

Leaving such rows out would flatter the model nearly as much as counting them: batches ask for the hard rows.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bemps_core.gold.rows import GoldSet, row_keys

if TYPE_CHECKING:
    from bemps_core.project.training import Training

_COMMON = 5
"""Features that so many rows of a table share are a kind of row, and only an id can say that two are the same one."""


class Overlap:
    """A gold row is among the labels if the model reads the same of a labelled row, or if it has such a row's id."""

    def __init__(self, training: "Training", gold: GoldSet) -> None:
        self.training, pool, ids = training, training.pool, training.ids[training.labels.rows]
        keys = row_keys(pool.take(pool.ids.get_indexer(ids)).inputs).astype("str").set_axis(ids)
        copies = pool.asked_as.value_counts()[ids].groupby(keys.to_numpy()).transform("sum").to_numpy()
        groups = keys.mask((copies >= _COMMON) & (not training.state.layout.text), "id " + keys.index)
        theirs = gold.about["key"].astype("str")
        self._of_gold = theirs.where(theirs.isin(groups), gold.about["in_pool"].map(groups)).dropna()
        self._of_labels = groups[groups.isin(self._of_gold)]
        """Labelled rows that are alike form a group, and are held out together."""

    @property
    def folds(self) -> tuple[Path, ...]:
        """What a round must be given, for `probabilities` to train nothing."""
        return tuple(dict.fromkeys(self.training.folds(self._dealt()))) if len(self._of_gold) else ()

    def probabilities(self) -> pd.DataFrame:
        """Under those gold rows' index: [rows, classes]."""
        if self._of_gold.empty:
            return pd.DataFrame()
        probs = pd.DataFrame(self.training.held_out(rows := self._dealt()).probs)
        by_group = probs.groupby(self._of_labels[self.training.ids[rows]].to_numpy()).first()
        return by_group.loc[self._of_gold].set_axis(self._of_gold.index)

    def _dealt(self) -> NDArray[np.int64]:
        """The labelled rows, repeated and ordered so that dealing them in turn puts each group into one fold."""
        rows, count = self.training.rows(self._of_labels.index), self.training.recipe.learner.folds
        numbers, groups = pd.factorize(self._of_labels)
        folds = [rows[numbers % count == fold % len(groups)] for fold in range(count)]
        return np.column_stack([np.resize(fold, max(map(len, folds))) for fold in folds]).ravel()
