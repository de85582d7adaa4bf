"""The gold rows that are among a project's labels, and their predictions by models that lacked those labels.

Leaving such rows out would flatter the model nearly as much as counting them: batches ask for the hard rows.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from bemps_core.data.values import row_keys
from bemps_core.gold.rows import GoldSet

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
        held = groups[groups.isin(self._of_gold)]
        # Labelled rows that are alike form a group, and are held out together.
        self._rows, (self._numbers, self._groups) = training.rows(held.index), pd.factorize(held)

    @property
    def folds(self) -> tuple[Path, ...]:
        """What a round must be given, for `probabilities` to train nothing."""
        return self.training.folds(self._rows, self._numbers)

    def probabilities(self) -> pd.DataFrame:
        """Under those gold rows' index: [rows, classes]."""
        probs = pd.DataFrame(self.training.held_out(self._rows, self._numbers).probs)
        return probs.groupby(self._groups[self._numbers]).first().loc[self._of_gold].set_axis(self._of_gold.index)
