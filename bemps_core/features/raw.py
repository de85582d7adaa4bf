"""Texts as they are, for a learner that runs encoders of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from bemps_core.encoders.transformer import Encoder
from bemps_core.features.base import Arrays, Featurized, PoolFeaturizer, Texts


@dataclass(frozen=True)
class RawFeaturizer(PoolFeaturizer):
    encoder: Encoder
    """The project's own, by which a model notices unlike rows."""

    @classmethod
    def fit(cls, encoder: Encoder, pool: pd.DataFrame, test: pd.DataFrame, classes: Sequence[str]) -> Featurized:
        return Featurized(cls(encoder), Texts(tuple(pool["text"]), tuple(classes)), cls(encoder).transform(test))

    @classmethod
    def load(cls, encoder: Encoder, arrays: Arrays) -> Self:
        return cls(encoder)

    def arrays(self) -> Arrays:
        return {}

    def transform(self, rows: pd.DataFrame) -> Texts:
        return Texts(tuple(rows["text"]))
