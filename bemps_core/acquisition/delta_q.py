"""ΔQ: the expected gain in a proper score at x' from learning the label of x.

Tan, Du and Buntine (2021), Equation 6 and Algorithm 1. Throughout, d_e = p_e − p̄. A rule is the paper's G: a convex
function of a distribution over classes, which are the last dimension.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bemps_core.acquisition.arrays import as_probs, chunk_rows
from bemps_core.errors import UserError

Rule = Callable[[Tensor], Tensor]

_STEPS = 2**16
"""In the table of the beta family's g."""


def delta_q(probs: Any, estimation_probs: Any, rule: str | Rule = "mse") -> Any:
    """ΔQ(x, x') for every row x and estimation point x': [rows, points].

    `probs` is [members, rows, classes] and `estimation_probs` [members, points, classes]. `rule` is "mse",
    "log" or a convex function from a tensor [..., classes] to [...]. The result is a tensor on the device of
    `probs` if that is a tensor, and a NumPy array otherwise.
    """
    rows = as_probs(probs)
    points = as_probs(estimation_probs, "estimation_probs").to(rows)
    if (len(rows), rows.shape[2]) != (len(points), points.shape[2]):
        raise UserError(
            "probs and estimation_probs must have the same members and classes, "
            f"but have the shapes {list(rows.shape)} and {list(points.shape)}."
        )
    gains = torch.cat(list(gain_chunks(rows, points, rule)))
    return gains if isinstance(probs, Tensor) else gains.numpy()


def gain_chunks(probs: Tensor, points: Tensor, rule: str | Rule) -> Iterator[Tensor]:
    """The rows of ΔQ in order, a few at a time, so that the whole matrix need never exist."""
    if rule == "mse" and has_few_members(probs, points):
        weights, spreads = mse_factors(probs, points)
        chunks: Iterator[Tensor] = iter([weights @ spreads.T])
    elif rule == "mse":
        chunks = _convex(probs, points, lambda mixture: mixture.square().sum(-1))
    elif rule == "log":
        chunks = _mutual_information(probs, points)
    elif callable(rule):
        chunks = _convex(probs, points, rule)
    else:
        raise UserError(f'rule must be "mse", "log" or a convex function, not {rule!r}.')
    # Jensen's inequality says that a gain is never negative; rounding can make it slightly so.
    return (chunk.clamp_min_(0) for chunk in chunks)


def has_few_members(probs: Tensor, points: Tensor) -> bool:
    """Whether the closed form, with a column for each pair of members, is the smaller one."""
    members = len(probs)
    return members * (members - 1) // 2 <= max(points.shape[1], 64)


def mse_factors(probs: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """A and V with ΔQ = A Vᵀ for the Brier score: [rows, pairs] and [points, pairs].

    A_ef = Σ_y d_e d_f / p̄ and V_ef = Σ_c d_e d_f / E². The d_e sum to zero, so both are written in E − 1
    orthonormal contrasts of the members, and both are symmetric, so a triangle of E(E − 1)/2 pairs holds all.
    """
    members = len(probs)
    contrasts = torch.linalg.qr(torch.eye(members, dtype=torch.float64) - 1 / members).Q[:, :-1].T.to(probs)
    e, f = torch.triu_indices(members - 1, members - 1, device=probs.device)

    def pair_products(deviations: Tensor) -> Tensor:
        # Rows go last, where the products vectorise however few the classes are.
        d = torch.tensordot(contrasts, deviations.mT, 1)
        pairs = [(d[i] * d[i:]).sum(1) for i in range(members - 1)]
        return (torch.cat(pairs) if pairs else d.sum(1)).T

    weights, step = probs.new_empty(len(e), probs.shape[1]).T, chunk_rows(probs, members * probs.shape[2])
    for rows, place in zip(probs.split(step, 1), weights.split(step), strict=True):
        mean = rows.mean(0)
        place.copy_(pair_products((rows - mean) * _nonzero(mean).rsqrt()))
    spreads = pair_products(points - points.mean(0)) * (2 - (e == f).to(probs)) / members**2
    return weights, spreads


def _mutual_information(probs: Tensor, points: Tensor) -> Iterator[Tensor]:
    """The log score's gain, Σ_yc p̄(y|x) p̄(c|x') R log R, where R is the joint over its marginals' product."""
    members, size, classes = points.shape
    point_mean = points.mean(0)
    # R = 1 + mean_e (d_e(y|x) / p̄(y|x)) (d_e(c|x') / p̄(c|x')); a row of ones puts the 1 in the product.
    right = ((points - point_mean) / _nonzero(point_mean) / members).mT.flatten(1)
    right = torch.cat([right, torch.ones_like(right[:1])])
    point_weights = point_mean.T.contiguous()
    step = chunk_rows(probs, classes * classes * size)
    # Fresh memory for each chunk would cost as much in page faults as the logarithms do.
    ratios, logs = probs.new_empty(2, step, classes, classes * size)
    for block in probs.split(64 * step, 1):
        mean = block.mean(0)
        left = torch.cat([(block - mean) / _nonzero(mean), torch.ones_like(block[:1])]).permute(1, 2, 0)
        for rows, weights in zip(left.contiguous().split(step), mean[:, None].split(step), strict=True):
            ratio = torch.matmul(rows, right, out=ratios[: len(rows)]).clamp_min_(1e-30)
            terms = torch.log(ratio, out=logs[: len(rows)]).mul_(ratio)
            yield torch.bmm(weights, terms).view(len(rows), classes, size).mul_(point_weights).sum(1)


def _convex(probs: Tensor, points: Tensor, rule: Rule) -> Iterator[Tensor]:
    """Σ_y p̄(y|x) (G(q_y) − G(p̄(·|x'))) for any G."""
    members, size, width = points.shape
    point_mean = points.mean(0)
    before = rule(point_mean)
    if not isinstance(before, Tensor) or before.shape != (size,):
        raise UserError("A rule must take a torch tensor [..., classes] and return a tensor [...].")
    # q_y = p̄ + Σ_e (w_e(y) − 1/E) d_e, which is exactly p̄ where the members agree on x or on x'.
    right = torch.cat([points - point_mean, point_mean[None]]).permute(2, 0, 1).contiguous()
    for rows in probs.split(chunk_rows(probs, probs.shape[2] * width * size), 1):
        mean = rows.mean(0)
        shifts = torch.cat([(rows - mean) / _nonzero(mean) / members, torch.ones_like(rows[:1])])
        # Classes come first in memory, so that G's reduction over them vectorises.
        mixtures = (shifts.flatten(1).T @ right).clamp_(0, 1).view(width, *mean.shape, size)
        gains = torch.bmm(mean[:, None], rule(mixtures.movedim(0, -1)) - before)[:, 0]
        if not gains.sum().isfinite():
            raise UserError("The rule gave NaN or infinity. It must allow zeros: write q log q as torch.xlogy(q, q).")
        if gains.numel() and gains.amin() < -1e-3 * gains.amax().clamp_min(0) - 1e-5 * (1 + before.abs().amax()):
            raise UserError("The rule gave negative gains, so it is not convex. If it is an entropy, negate it.")
        yield gains


def _nonzero(mean: Tensor) -> Tensor:
    """A divisor for deviations, which are zero wherever the mean is."""
    return mean.clamp_min(torch.finfo(mean.dtype).tiny)


def entropy(probs: Tensor) -> Tensor:
    """[..., classes] -> [...]; a zero adds nothing."""
    return probs.clamp_min(torch.finfo(probs.dtype).tiny).log_().mul_(probs).sum(-1).neg_()


def accuracy(probs: Tensor) -> Tensor:
    """MOCU's G: the chance that the likeliest class is right."""
    return probs.amax(-1)


def beta_family(alpha: float, beta: float) -> Rule:
    """G(q) = Σ g(q_c), where g''(p) = p^(α−1) (1−p)^(β−1)."""
    from scipy import special

    # g(p) = p B(p; α, β) − B(p; α + 1, β). torch has no incomplete beta function, so g is interpolated
    # linearly in a table, which keeps it convex.
    grid = np.linspace(0, 1, _STEPS + 1)
    incomplete = [special.betainc(a, beta, grid) * special.beta(a, beta) for a in (alpha, alpha + 1)]
    g = grid * incomplete[0] - incomplete[1]
    # A linear term changes no gain; without it the values are small, and float32 keeps their differences.
    values = torch.from_numpy(g - grid * g[-1])
    slopes = torch.cat([values.diff(), values.new_zeros(1)])

    def rule(probs: Tensor) -> Tensor:
        # Classes come first in memory, so this flattens without a copy.
        position = (probs.movedim(-1, 0) * _STEPS).clamp_(0, _STEPS)
        below = position.int().flatten()
        value, slope = (table.to(probs).index_select(0, below).view(position.shape) for table in (values, slopes))
        return value.addcmul_(slope, position.frac_()).sum(0)

    return rule


def weighted_regret(mixture: Tensor) -> Tensor:
    """WMOCU's G, −(1 − cR)R. It takes the mixture of `with_confidence`: [..., classes + 1] -> [...]."""
    classes = mixture.shape[-1] - 1
    regret = mixture[..., -1] - mixture[..., :-1].amax(-1)
    # The largest c for which (1 − cR)R rises over all of R's range, so that no gain is negative.
    c = classes / (2 * max(classes - 1, 1))
    return -(1 - c * regret) * regret


def with_confidence(probs: Tensor) -> Tensor:
    """Append each member's largest probability, so that mixing members also gives Σ w_e max p_e."""
    return torch.cat([probs, probs.amax(-1, keepdim=True)], -1)
