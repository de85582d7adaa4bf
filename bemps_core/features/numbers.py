"""A numeric column on a scale that no row can spoil.

Knots cut the column into stretches that hold about as much of it each. An ordinary column stays linear. A stretch that
is far wider than the others is shortened, one that is far narrower is widened, and the tails are bounded. Order is
kept, with steps that float32 can hold, whatever the column's offset, unit, outliers and sentinels.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Values = NDArray[np.float64]

_STRETCHES = 16
_NARROWEST, _WIDEST = 0.5, 2.5
"""The widths that stay as they are, in typical stretches."""
_APART = 3
"""The distance across a break. Each side is spread out to fill the span, so 1 would blur groups that were distinct."""


def fit_numbers(column: pd.Series) -> dict[str, Any]:
    known = np.sort(column.dropna().to_numpy(np.float64))
    knots = _knots(*np.unique(known, return_counts=True))
    least, median, most = _positions(knots, np.quantile(known, [0, 0.5, 1]) if knots else np.zeros(3))
    return {
        "knots": knots,
        "span": rounded(most - least) or 1,
        "median": rounded(median),
        "breaks": _positions(knots, _breaks(knots, known)).round(2).tolist() if knots else [],
        "has_gaps": len(known) < len(column),
    }


def number_features(facts: dict[str, Any], column: pd.Series) -> NDArray[np.float32]:
    """The pool spans about 1. A missing value becomes the median, and is marked in a feature of its own.

    So is each side of a break. Groups that lay far apart then stay apart, and a linear model can give a sentinel such
    as -999 a meaning of its own.
    """
    values = column.to_numpy(np.float64, na_value=np.nan)
    placed = _positions(facts["knots"], values)
    placed[missing := np.isnan(values)] = facts["median"]
    marks = [_APART * (placed > position) for position in facts["breaks"]] + [missing] * facts["has_gaps"]
    return np.stack([placed / facts["span"], *marks], 1, dtype=np.float32)


def rounded(value: float) -> float:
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
