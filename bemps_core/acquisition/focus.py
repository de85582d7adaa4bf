"""Leaning a batch towards the class that matters most."""

from dataclasses import replace

import torch

from bemps_core.acquisition.bemps import Gains
from bemps_core.acquisition.pool import Picks, Pool
from bemps_core.acquisition.selection import choose
from bemps_core.acquisition.strategies import Strategy

_FOCUS_SHARE = 2 / 3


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
