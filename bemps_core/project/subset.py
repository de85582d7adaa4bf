"""The pool's one random order: the sample that measures accuracy, and the working subset of a large pool."""

from collections.abc import Container, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bemps_core.project.journal.events import Draw
from bemps_core.project.journal.state import JournalState
from bemps_core.settings import Settings

_MOST_DRAWN = 500
_FREQUENT_COPIES, _FREQUENT_SHARE = 5, 0.02
_BATCHES = 20
"""A strategy needs this many batches' worth of rows to choose from."""


class _Sizes(NamedTuple):
    first: int
    step: int
    most: int
    """What a round holds in memory. If more is covered, the rest is screened chunk by chunk."""


_SIZES = {"text": _Sizes(4000, 1000, 30_000), "table": _Sizes(40_000, 10_000, 100_000)}


def random_keys(copies: NDArray[np.int64], seed: int) -> NDArray[np.float64]:
    """A row's key comes from its position, so rows that are added later fall in among the others.

    It is divided by the row's copies, so that any first few rows are a sample of the file and not of its distinct rows.
    """
    return np.random.default_rng([seed, 6]).random(len(copies)) / copies


def random_order(copies: NDArray[np.int64], seed: int) -> NDArray[np.int64]:
    return random_keys(copies, seed).argsort()


def is_frequent(copies: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Such a row weighs too much to leave to chance: it is asked first, and measured by itself."""
    return np.asarray(copies >= max(_FREQUENT_COPIES, _FREQUENT_SHARE * copies.sum()))


def reach(state: JournalState, n: int) -> int:
    """How far into the random order a draw of `n` rows can get."""
    return len(state.drawn | state.taken) + n + 1


def draw(
    state: JournalState, order: Iterable[str], taken: Container[str], n: int, of_new_rows: bool = False
) -> tuple[list[str], Draw]:
    """Walk on through the pool's one random order, as far as `n` free rows reach. Gives those rows, to be asked.

    A row on the way that has been answered or is out joins the sample without being asked. Passing over it
    would leave a sample of only the rows that the strategy found easy.
    """
    asked, ids = list[str](), list[str]()
    drawn = {row for one in state.draws[state.rows] if of_new_rows or not one.of_new_rows for row in one.rows}
    for row in order:
        if row in state.reserved:  # No answer to it will come.
            continue
        if (row not in taken and len(asked) == n) or len(ids) - len(asked) == _MOST_DRAWN:
            break
        if row not in taken:
            asked.append(row)
        if row not in drawn:
            ids.append(row)
    return asked, Draw(ids, [row for row in ids if row not in state.answers], of_new_rows)


def wanted(state: JournalState, settings: Settings) -> int:
    """The rows that the next round is to cover."""
    sizes = _SIZES[state.layout.kind]
    grown = state.distinct if settings.cover_all else min(sizes.most, sizes.first + sizes.step * state.round)
    return max(grown, covered(state, settings))


def covered(state: JournalState, settings: Settings) -> int:
    """The rows that a model is fitted on between rounds. It never falls, and may be more than there are."""
    return max(state.covered, fewest(state, settings))


def fewest(state: JournalState, settings: Settings) -> int:
    """The rows that it takes to fit a model and to measure it."""
    return max(_SIZES[state.layout.kind].first, _least(state, settings))


def most_held(state: JournalState, settings: Settings) -> int:
    """How many of them can be in memory."""
    return max(_SIZES[state.layout.kind].most, _least(state, settings))


def _least(state: JournalState, settings: Settings) -> int:
    return reach(state, _BATCHES * settings.batch_size)
