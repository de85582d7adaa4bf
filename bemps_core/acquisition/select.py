"""Running a strategy, and holding it to the contract: the right number of distinct, free rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import issparse

from bemps_core.acquisition.arrays import as_rows, dense_features
from bemps_core.acquisition.bemps import Gains
from bemps_core.acquisition.pool import Picks, Pool, make_pool
from bemps_core.acquisition.strategies import FEATURES, Options, Strategy, find_strategy, from_function
from bemps_core.errors import UserError, suggest

_FOCUS_SHARE = 2 / 3


def select(
    strategy: str | Callable[..., Any],
    n: int,
    *,
    probs: Any = None,
    features: Any = None,
    labelled: Any = None,
    pending: Any = None,
    estimation: Any = None,
    seed: int = 0,
    **options: Any,
) -> NDArray[np.int64]:
    """Choose `n` distinct rows to label, or all that are left if there are fewer.

    `probs` is [members, rows, classes] and `features` [rows, width], as NumPy arrays or as tensors, on whose
    device the work is done. `features` may also be a SciPy sparse matrix; one of more than 2,048 rows and columns is
    cut to its 256 leading directions. `labelled` and `pending` are row indices that are never returned. `estimation`
    holds the indices of the estimation pool, by default drawn from `seed`. `options` are those of `Options`.
    """
    chosen = find_strategy(strategy) if isinstance(strategy, str) else from_function(strategy, repr(strategy))
    for name, value in (("n", n), ("seed", seed)):
        if not isinstance(value, Integral) or value < 0:
            raise UserError(f"{name} must be a whole number from 0, not {value!r}.")
    for name in options:
        if name not in vars(Options()):
            known = [*select.__annotations__, *vars(Options())]
            raise UserError(f"select has no argument {name}. {suggest(name, set(known) - {'options', 'return'})}")
    if probs is None and {"probs", "members"} & set(chosen.needs):
        raise UserError(f"{strategy} needs probs: [members, rows, classes].")
    if features is None and set(FEATURES) & set(chosen.needs):
        raise UserError(f"{strategy} needs features: [rows, width].")
    size = None
    if issparse(features) and features.ndim == 2:
        size = features.shape[0] if probs is None else None
        features = dense_features(features) if set(FEATURES) & set(chosen.needs) else None
    pool = make_pool(
        probs,
        features,
        size=size,
        labelled=labelled,
        pending=pending,
        estimation=estimation,
        seed=seed,
        options=Options(**options),
    )
    if "members" in chosen.needs and len(pool.probs) < 2:
        raise UserError(f"{strategy} compares members, so probs must hold two or more. For one model try margin.")
    return choose(chosen, pool, int(n)).rows.cpu().numpy()


def choose(strategy: Strategy, pool: Pool, n: int, gains: Gains | None = None) -> Picks:
    """The strategy's batch; `gains` are its ΔQ vectors, if an earlier step has computed them."""
    n = min(n, len(pool.candidates))
    if n == 0:
        return Picks(pool.candidates[:0], torch.empty(0, device=pool.candidates.device))
    if strategy.gains is None:
        picks = strategy.pick(pool, n)
    else:
        # A cap on candidates must not leave a large batch with nothing to choose between.
        if gains is None or len(gains.rows) < min(2 * n, len(pool.candidates)):
            gains = strategy.gains(pool, 2 * n)
        picks = strategy.pick(pool, n, gains)
    if not isinstance(picks, Picks):
        rows = as_rows(picks, pool.size, "The strategy's result", pool.candidates.device)
        picks = Picks(rows, torch.full(rows.shape, math.nan, device=rows.device))
    found = pool.candidates[torch.searchsorted(pool.candidates, picks.rows).clamp_max_(len(pool.candidates) - 1)]
    if len(picks.rows) != n or len(picks.rows.unique()) != n or not found.equal(picks.rows):
        raise UserError(f"The strategy must return {n} distinct rows from pool.candidates, but did not.")
    return picks


def choose_with_focus(strategy: Strategy, pool: Pool, n: int, gains: Gains | None, focus: int, found: int) -> Picks:
    """Some rows as usual, and the rest for telling the class `focus`, which has `found` labels, from all others.

    Until there are a few, the boundary is only a guess, and the rows likeliest to be of the class teach more.
    """
    n = min(n, len(pool.candidates))
    usual = choose(strategy, pool, n - round(_FOCUS_SHARE * n), gains)
    either = torch.stack([pool.probs[..., focus], 1 - pool.probs[..., focus]], -1).clamp_min(0)
    rest = replace(
        pool,
        given=pool.given | {"probs": either},
        taken=torch.cat([pool.taken, usual.rows]),
        candidates=pool.candidates[~torch.isin(pool.candidates, usual.rows)],
    )
    if not (left := n - len(usual.rows)):
        return usual
    focused = rest.top(rest.mean[:, 0], left) if found < 10 else choose(strategy, rest, left)
    return Picks(torch.cat([usual.rows, focused.rows]), torch.cat([usual.scores.double(), focused.scores.double()]))
