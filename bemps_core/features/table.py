"""A table's columns as one matrix of numbers, on a scale that suits trees, linear models and distances alike.

Numbers go on a scale that no row can spoil. Knots cut a column into stretches that hold about as much of it each. An
ordinary column stays linear. A stretch that is far wider than the others is shortened, one that is far narrower is
widened, and the tails are bounded. Order is kept, with steps that float32 can hold, whatever the column's offset, unit,
outliers and sentinels.

Categories are described without naming any of their values. A common value has a feature of its own, and is known by a
salted hash. Nothing is kept of a rare one, since a hash would let someone confirm a guess at it. Its features are a
pattern of signs that any value, seen or not, gets from its own text.
"""

import json
import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bemps_core.features.base import Arrays, Featurized, PoolFeaturizer, Vectors

Values = NDArray[np.float64]

_STRETCHES = 16
_NARROWEST, _WIDEST = 0.5, 2.5
"""The widths that stay as they are, in typical stretches."""
_APART = 3
"""The distance across a break. Each side is spread out to fill the span, so 1 would blur groups that were distinct."""
_MOST_CATEGORIES = 64
_COMMON = 10
"""The rows that must share a value before it gets a feature of its own."""
_SIGNS = 32
_FARTHEST = 8
"""An embedding is pulled in to this many times the rows' median distance from their middle."""


@dataclass(frozen=True)
class TableFeaturizer(PoolFeaturizer):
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
        return _fit_numbers(column)
    if isinstance(column.iloc[0], np.ndarray):
        return _fit_embeddings(np.stack(list(column), dtype=np.float64))
    return _fit_categories(column)


def _fit_embeddings(vectors: NDArray[np.float64]) -> dict[str, Any]:
    distances = np.linalg.norm(vectors - np.median(vectors, 0), axis=1)
    radius = _FARTHEST * np.quantile(distances[distances > 0], 0.5, method="lower") if distances.any() else 1
    usual = vectors[distances <= radius]
    length = _rounded(np.sqrt(usual.var(0).sum()) or 1)
    return {"length": length, "middle": (usual.mean(0) / length).round(3).tolist(), "radius": _rounded(radius / length)}


def _features(facts: dict[str, Any], column: pd.Series) -> NDArray[np.float32]:
    if "knots" in facts:
        return _number_features(facts, column)
    if "hashes" in facts:
        return _category_features(facts, column)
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


def _fit_numbers(column: pd.Series) -> dict[str, Any]:
    known = np.sort(column.dropna().to_numpy(np.float64))
    knots = _knots(*np.unique(known, return_counts=True))
    least, median, most = _positions(knots, np.quantile(known, [0, 0.5, 1]) if knots else np.zeros(3))
    return {
        "knots": knots,
        "span": _rounded(most - least) or 1,
        "median": _rounded(median),
        "breaks": _positions(knots, _breaks(knots, known)).round(2).tolist() if knots else [],
        "has_gaps": len(known) < len(column),
    }


def _number_features(facts: dict[str, Any], column: pd.Series) -> NDArray[np.float32]:
    """The pool spans about 1. A missing value becomes the median, and is marked in a feature of its own.

    So is each side of a break. Groups that lay far apart then stay apart, and a linear model can give a sentinel such
    as -999 a meaning of its own.
    """
    values = column.to_numpy(np.float64, na_value=np.nan)
    placed = _positions(facts["knots"], values)
    placed[missing := np.isnan(values)] = facts["median"]
    marks = [_APART * (placed > position) for position in facts["breaks"]] + [missing] * facts["has_gaps"]
    return np.stack([placed / facts["span"], *marks], 1, dtype=np.float32)


def _rounded(value: float) -> float:
    """To two digits, from which no cell can be worked out."""
    return float(f"{value:.2g}")


def _knots(distinct: Values, counts: NDArray[np.int64]) -> list[float]:
    """Quantiles, rounded to about one digit of their distances so that they quote no cell. A constant has none."""
    if len(distinct) < 2:
        return []
    # A sentinel in most rows must not take every knot, so a value's weight has an upper and a lower limit.
    weights = counts.clip(max=counts.sum() / _STRETCHES)
    shares = np.cumsum(0.8 * weights / weights.sum() + 0.2 / len(distinct))
    knots = np.unique(distinct[shares.searchsorted(np.arange(1, _STRETCHES) / _STRETCHES)])
    room = _least_of_neighbours(np.diff(knots), 2)
    return [round(float(knot), -math.floor(math.log10(near) - 0.5)) for knot, near in zip(knots, room, strict=True)]


def _breaks(knots: list[float], ordered: Values) -> Values:
    """The middles of the gaps that lead three times as far from the median, with 1% of the rows or more beyond them."""
    bulk = ordered[len(ordered) // 100 : len(ordered) - len(ordered) // 100]
    distances = abs(bulk - bulk[len(bulk) // 2]) + _typical(np.diff(knots))
    is_break = np.diff(bulk) > 2 * np.minimum(distances[:-1], distances[1:])
    return np.asarray((bulk[:-1][is_break] + bulk[1:][is_break]) / 2)


def _positions(knots: list[float], values: Values) -> Values:
    """In typical stretches from the first knot."""
    if not knots:
        return np.zeros(len(values))
    edges = np.array(knots)
    widths = np.diff(edges)
    units = np.minimum(_typical(widths), _least_of_neighbours(widths, 3) / _NARROWEST)
    widest, tail = min(_WIDEST, len(edges) / 2), max(1, len(edges) / 4)
    with np.errstate(over="ignore"):
        heights = _bounded(widths / units, widest)
        placed = np.interp(values, edges, np.append(0, heights.cumsum()))
        for gap in np.flatnonzero(heights > widest):
            # It is measured from both ends, because the rows on either side of a gap lie near them.
            inside = (values > edges[gap]) & (values < edges[gap + 1])
            up, down = _bounded(abs(values[inside] - edges[gap : gap + 2, None]) / units[gap], widest)
            placed[inside] = heights[:gap].sum() + (heights[gap] + up - down) / 2
        for end, sign, beyond in ((0, -1, values < edges[0]), (-1, 1, values > edges[-1])):
            placed[beyond] += sign * _bounded(abs(values[beyond] - edges[end]) / units[end], tail)
    return np.asarray(placed)


def _bounded(distances: Values, reach: float) -> Values:
    """Unchanged up to `reach`, and then rising ever more slowly towards twice that."""
    bounded, is_far = distances.copy(), distances > reach
    bounded[is_far] = reach * (2 - 1 / (1 + np.log(distances[is_far] / reach)))
    return bounded


def _typical(widths: Values) -> float:
    return float(np.sort(widths)[(len(widths) - 1) // 2])


def _least_of_neighbours(widths: Values, count: int) -> Values:
    """The narrowest of the 2 stretches around each knot, or of the 3 around each stretch."""
    return np.asarray(np.lib.stride_tricks.sliding_window_view(np.pad(widths, 1, "edge"), count).min(1))


def _fit_categories(column: pd.Series) -> dict[str, Any]:
    counts, salt = column.value_counts(sort=False).sort_values(ascending=False, kind="stable"), secrets.token_hex(16)
    common = counts[counts >= _COMMON].iloc[:_MOST_CATEGORIES]
    rare = counts.iloc[len(common) :]
    # Signs would be noise if the rare values seldom came again. A single one is known by having no feature.
    needs_signs = len(rare) > 1 and rare[rare > 1].sum() >= rare.sum() / 2
    signs = min(_SIGNS, 12 + len(rare)) if needs_signs else 0
    # The signs are not centred, because their mean is a sum over the rare values.
    sizes = np.array([*common, *[0] * signs, *[column.isna().sum()] * column.hasnans])
    return {
        "salt": salt,
        "hashes": [_hash(value, salt).hex() for value in common.index],
        "signs": signs,
        "has_gaps": bool(column.hasnans),
        "centre": (0.5**0.5 * sizes / len(column)).round(3).tolist(),
    }


def _category_features(facts: dict[str, Any], column: pd.Series) -> NDArray[np.float32]:
    """Two different values are about 1 apart, like the ends of a numeric column."""
    codes, values = pd.factorize(column)
    common = np.array([_hash(value, facts["salt"]).hex() for value in values], str)[:, None] == np.array(
        facts["hashes"], str
    )
    bits = np.unpackbits(np.frombuffer(b"".join(map(_hash, values)), np.uint8)).reshape(-1, 64)[:, : facts["signs"]]
    signs = (2.0 * bits - 1) * ~common.any(1, keepdims=True) / max(1, facts["signs"]) ** 0.5
    features = np.pad(np.hstack([common, signs], dtype=np.float32), [(0, 1), (0, 0)])[codes]  # A gap's code is -1.
    return np.column_stack([features, *[codes < 0] * facts["has_gaps"]]).astype(np.float32) * np.float32(0.5**0.5)


def _hash(value: object, salt: str = "") -> bytes:
    return blake2b(str(value).encode(errors="surrogatepass"), digest_size=8, salt=bytes.fromhex(salt)).digest()
