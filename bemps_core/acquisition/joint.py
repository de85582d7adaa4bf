"""`core-mse-joint` and `core-mse-hybrid`: the expected gain in Brier score of a whole batch, for a linear head.

A Gaussian posterior over the head's weights gives that gain without sampling members. Its covariance does not
depend on the labels, so each pick is conditioned on before the next is made. With features φ:

    λ(x) = (1 − Σp²) / min(K − 1, 2)         μ(x) = Σp² − 2Σp³ + (Σp²)²
    Σ    = (I/C + Σ_taken λ φφᵀ)⁻¹           M    = Σ_pool μ φφᵀ
    score(x) = λ φᵀΣMΣφ / (1 + λ φᵀΣφ)
"""

import torch
from torch import Tensor

from bemps_core.acquisition.bemps import Gains
from bemps_core.acquisition.pool import Picks, Pool, Scores, pick_greedily

_CHUNK_ROWS, _GAIN_POWER = 8192, 0.25
_RARE, _BEHIND = 0.3, 0.7
"""A class's rows and labels, against those of the average class."""


def core_mse_joint(pool: Pool, n: int) -> Picks:
    return pick_greedily(pool, n, _rare_classes_first(pool, n // 2, _scores(pool, 1)))


def core_mse_hybrid(pool: Pool, n: int, gains: Gains) -> Picks:
    """The members' ΔQ says how much a row can teach, and the features say which rows would teach the same.

    Five members differ in only four directions, so their ΔQ vectors cannot tell fifty rows apart. And their totals are
    largest for odd rows, on which members differ by chance, so only the fourth root of a total counts.
    """
    relative = gains.totals.clamp_min(0) / gains.totals.amax().clamp_min(1e-30)
    weights = pool.features.new_zeros(pool.size)
    weights[gains.rows] = relative.clamp_min(1e-8).pow(_GAIN_POWER).to(weights)
    return pick_greedily(pool, n, _rare_classes_first(pool, n // 2, _scores(pool, weights)))


def _rare_classes_first(pool: Pool, most: int, scores: Scores) -> Scores:
    """Give the first picks to the likeliest rows of classes that are rare in the pool and behind in labels.

    A rare class hardly moves the Brier score, and the rows on its border nearly all belong to its neighbours.
    Left to the score alone, it gets no more labels than random picks would give it.
    """
    probs, predicted = pool.mean, pool.mean.argmax(1)
    classes = probs.shape[1]
    is_rare = predicted.bincount(minlength=classes) < _RARE * pool.size / classes
    left, found = predicted[pool.candidates].bincount(minlength=classes), probs[pool.taken].sum(0)
    current = next(scores)
    for _ in range(most):
        if not (wanted := is_rare & (left > 0) & (found < _BEHIND * found.mean())).any():
            break
        target = found.masked_fill(~wanted, torch.inf).argmin()
        row = yield torch.where(predicted == target, current * probs[:, target] ** 4, -1)
        left[target] -= 1
        found += probs[row] / 2  # The head overrates a rare class.
        current = scores.send(row)
    while True:
        current = scores.send((yield current))


def _scores(pool: Pool, weights: Tensor | float) -> Scores:
    phi, width = pool.features, pool.features.shape[1]
    # Chunk by chunk and into place, so that nothing else is ever as large as the features.
    chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, pool.size, _CHUNK_ROWS)]
    lam, variance, reach = phi.new_empty(3, pool.size)
    m = phi.new_zeros(width, width, dtype=torch.float64)
    for chunk in chunks:
        probs = pool.mean[chunk].double()
        squares = probs.square().sum(1)
        lam[chunk] = (1 - squares).clamp_min(0) / min(max(probs.shape[1] - 1, 1), 2)
        mu = (squares - 2 * probs.pow(3).sum(1) + squares.square()).clamp_min(0).to(phi)
        m += phi[chunk].T @ (mu[:, None] * phi[chunk])

    # The small matrices are kept in float64; products over the pool stay in the features' precision.
    taken = phi[pool.taken].double()
    precision = taken.T @ (lam[pool.taken, None] * taken)
    precision.diagonal().add_(1 / pool.options.prior_variance)
    sigma = torch.cholesky_inverse(torch.linalg.cholesky(precision))
    for values, form in ((variance, sigma.to(phi)), (reach, (sigma @ m @ sigma).to(phi))):
        for chunk in chunks:
            values[chunk] = (phi[chunk] @ form).mul_(phi[chunk]).sum(1)

    while True:
        row = yield weights * lam * reach.clamp_min(0) / (1 + lam * variance.clamp_min(0))
        # Sherman-Morrison: Σ becomes Σ − c uuᵀ, and both quadratic forms follow from two products.
        picked = phi[row].double()
        u = sigma @ picked
        c = float(lam[row] / (1 + lam[row] * (picked @ u)))
        m_u = m @ u
        s, t = torch.nn.functional.linear(phi, torch.stack([u, sigma @ m_u]).to(phi)).T
        variance -= c * s * s
        reach += c * s * (c * float(u @ m_u) * s - 2 * t)
        sigma -= c * torch.outer(u, u)
