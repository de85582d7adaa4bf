"""A table's columns as one matrix of numbers, on a scale that suits distances."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bemps_core.learners.base import Arrays

_CATEGORIES = 64
"""A column's commonest values get a feature each; the rarer ones share all zeros."""


def table_vectors(pool: pd.DataFrame, test: pd.DataFrame) -> Arrays:
    """Centred features, with every statistic taken from the pool alone."""
    both = pd.concat([pool, test], ignore_index=True)
    matrix = np.hstack([_features(both[name], len(pool)) for name in pool], dtype=np.float32)
    matrix -= matrix[: len(pool)].mean(0, dtype=np.float64)
    return {"pool": matrix[: len(pool)], "test": matrix[len(pool) :]}


def _features(column: pd.Series, pool_rows: int) -> NDArray[np.float32]:
    if pd.api.types.is_numeric_dtype(column):
        return _numeric(column.to_numpy(np.float64, na_value=np.nan), pool_rows)
    if isinstance(column.iloc[0], np.ndarray):
        return _embedding(np.stack(list(column)), pool_rows)
    codes, _ = pd.factorize(column, use_na_sentinel=False)
    commonest = np.argsort(-np.bincount(codes[:pool_rows]), kind="stable")[:_CATEGORIES]
    # Two different categories are then 1 apart, like the ends of a numeric column.
    return np.asarray((codes[:, None] == commonest) * 0.5**0.5, np.float32)


def _numeric(values: NDArray[np.float64], pool_rows: int) -> NDArray[np.float32]:
    """Scaled to the pool's range; a missing value becomes the median, and is marked in a second feature."""
    missing = np.isnan(values)
    known = values[:pool_rows][~missing[:pool_rows]]
    if not len(known):
        return np.zeros((len(values), 1), np.float32)
    scaled = (np.where(missing, np.median(known), values) - known.min()) / (np.ptp(known) or 1)
    features = [scaled.clip(-1e6, 1e6), missing] if len(known) < pool_rows else [scaled.clip(-1e6, 1e6)]
    return np.column_stack(features).astype(np.float32)


def _embedding(vectors: NDArray[np.float32], pool_rows: int) -> NDArray[np.float32]:
    """Scaled as a whole to a mean square length of 1, which keeps its geometry."""
    centred = vectors - vectors[:pool_rows].mean(0)
    return np.asarray(centred / (np.sqrt(np.square(centred[:pool_rows]).sum(1).mean()) or 1), np.float32)
