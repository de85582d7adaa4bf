"""A project's exported model, as MLflow runs it.

Every exported folder's `served.py` imports `Classifier` from here. Where `bemps` is imported already, it gets this copy
of the code and not the folder's own, so this module's name and the calls of `load` and `predict` must go on working.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from bemps_core.data.sources import Split
from bemps_core.model import Model


@dataclass(frozen=True)
class Classifier:
    model: Model

    @classmethod
    def load(cls, folder: Path, remember: bool) -> Self:
        return cls(Model.read(folder, remember))

    def predict(self, split: Split, min_accuracy: float | None = None) -> pd.DataFrame:
        return pd.concat(self.model.predictions(split, min_accuracy))
