"""A table's columns as one matrix of numbers, on a scale that suits distances."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bemps_core.learners.base import Arrays

_CATEGORIES = 64
"""A column's commonest values get a feature each; the rarer ones share all zeros."""


def table_vectors(pool: pd.DataFrame, test: pd.DataFrame) -> Arrays:
    """Centred features, with every statistic taken from the pool alone."""
    scaling = fit_table(pool)
    return {"pool": scale_table(scaling, pool), "test": scale_table(scaling, test)}


def fit_table(pool: pd.DataFrame) -> dict[str, Any]:
    """All that `scale_table` needs, as JSON values."""
    scaling = {}
    for name, column in pool.items():
        facts = _fit(column)
        scaling[name] = facts | {"centre": _features(facts, column).mean(0, dtype=np.float64).tolist()}
    return scaling


def scale_table(scaling: dict[str, Any], rows: pd.DataFrame) -> NDArray[np.float32]:
    parts = [_features(facts, rows[name]) - np.float32(facts["centre"]) for name, facts in scaling.items()]
    return np.hstack(parts, dtype=np.float32)


def _fit(column: pd.Series) -> dict[str, Any]:
    if pd.api.types.is_numeric_dtype(column):
        known = column.dropna().to_numpy(np.float64)
        if not len(known):
            return {"categories": [None]}
        limits = {"least": known.min(), "range": np.ptp(known) or 1, "median": np.median(known)}
        return {name: float(value) for name, value in limits.items()} | {"has_gaps": len(known) < len(column)}
    if isinstance(column.iloc[0], np.ndarray):
        vectors = np.stack(list(column))
        return {"length": float(np.sqrt(vectors.var(0).sum())) or 1.0, "width": vectors.shape[1]}
    codes, values = pd.factorize(column, use_na_sentinel=False)
    commonest = values[np.argsort(-np.bincount(codes), kind="stable")[:_CATEGORIES]]
    return {"categories": [None if pd.isna(value) else value for value in commonest]}


def _features(facts: dict[str, Any], column: pd.Series) -> NDArray[np.float32]:
    if "categories" in facts:
        matches = [column.isna() if value is None else column == value for value in facts["categories"]]
        # Two different categories are then 1 apart, like the ends of a numeric column.
        return np.asarray(np.column_stack(matches) * 0.5**0.5, np.float32)
    if "length" in facts:
        # Scaled as a whole to a mean square length of 1, which keeps its geometry.
        return np.array(list(column), np.float32).reshape(-1, facts["width"]) / np.float32(facts["length"])
    # Scaled to the pool's range; a missing value becomes the median, and is marked in a second feature.
    values = column.to_numpy(np.float64, na_value=np.nan)
    missing = np.isnan(values)
    scaled = ((np.where(missing, facts["median"], values) - facts["least"]) / facts["range"]).clip(-1e6, 1e6)
    return np.column_stack([scaled, missing] if facts["has_gaps"] else [scaled]).astype(np.float32)
