"""A table's columns as one matrix of numbers, on a scale that suits trees, linear models and distances alike."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bemps_core.features.base import Arrays, Featurized, Featurizer, Vectors
from bemps_core.features.categories import category_features, fit_categories
from bemps_core.features.numbers import fit_numbers, number_features, rounded

_FARTHEST = 8
"""An embedding is pulled in to this many times the rows' median distance from their middle."""


@dataclass(frozen=True)
class TableFeaturizer(Featurizer):
    """Its features are centred."""

    scaling: dict[str, Any]
    """For each column, JSON values. They go into exported models, so they quote no cell."""

    encoder = None

    @classmethod
    def fit(cls, encoder: None, pool: pd.DataFrame, test: pd.DataFrame, classes: Sequence[str]) -> Featurized:
        scaling = {}
        for name, column in pool.items():
            scaling[name] = facts = _fit(column)
            if "centre" not in facts:
                facts["centre"] = _features(facts, column).mean(0, dtype=np.float64).round(3).tolist()
        return Featurized(featurizer := cls(scaling), featurizer.transform(pool), featurizer.transform(test))

    @classmethod
    def load(cls, encoder: None, arrays: Arrays) -> Self:
        return cls(json.loads(arrays["scaling"].tobytes()))

    def arrays(self) -> Arrays:
        return {"scaling": np.frombuffer(json.dumps(self.scaling).encode(), np.uint8)}

    def transform(self, rows: pd.DataFrame) -> Vectors:
        parts = [_features(facts, rows[name]) - np.float32(facts["centre"]) for name, facts in self.scaling.items()]
        matrix = np.hstack(parts, dtype=np.float32)
        return Vectors.of(matrix if matrix.shape[1] else np.zeros((len(rows), 1), np.float32))


def _fit(column: pd.Series) -> dict[str, Any]:
    if pd.api.types.is_numeric_dtype(column):
        return fit_numbers(column)
    if isinstance(column.iloc[0], np.ndarray):
        return _fit_embeddings(np.stack(list(column), dtype=np.float64))
    return fit_categories(column)


def _fit_embeddings(vectors: NDArray[np.float64]) -> dict[str, Any]:
    distances = np.linalg.norm(vectors - np.median(vectors, 0), axis=1)
    radius = _FARTHEST * np.quantile(distances[distances > 0], 0.5, method="lower") if distances.any() else 1
    usual = vectors[distances <= radius]
    length = rounded(np.sqrt(usual.var(0).sum()) or 1)
    return {"length": length, "middle": (usual.mean(0) / length).round(3).tolist(), "radius": rounded(radius / length)}


def _features(facts: dict[str, Any], column: pd.Series) -> NDArray[np.float32]:
    if "knots" in facts:
        return number_features(facts, column)
    if "hashes" in facts:
        return category_features(facts, column)
    if "radius" in facts:
        # Scaled as a whole to a mean square length of 1, which keeps its geometry.
        vectors = (
            np.array(list(column), np.float64).reshape(-1, len(facts["middle"])) / facts["length"] - facts["middle"]
        )
        excess = np.linalg.norm(vectors, axis=1, keepdims=True) / facts["radius"]
        return np.asarray(vectors / excess.clip(min=1), np.float32)
    return _features_of_format_1(facts, column)


def _features_of_format_1(facts: dict[str, Any], column: pd.Series) -> NDArray[np.float32]:
    """Models of that format list their categories, and scale numbers by their range."""
    if "categories" in facts:
        matches = [column.isna() if value is None else column == value for value in facts["categories"]]
        return np.asarray(np.column_stack(matches) * 0.5**0.5, np.float32)
    if "length" in facts:
        return np.array(list(column), np.float32).reshape(-1, facts["width"]) / np.float32(facts["length"])
    values = column.to_numpy(np.float64, na_value=facts["median"])
    scaled = ((values - facts["least"]) / facts["range"]).clip(-1e6, 1e6)
    return np.column_stack([scaled, column.isna()] if facts["has_gaps"] else [scaled]).astype(np.float32)
