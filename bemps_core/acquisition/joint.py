"""`core-mse-joint`: the expected gain in Brier score of a whole batch, for a linear head.

A Gaussian posterior over the head's weights gives that gain without sampling members. Its covariance does not
depend on the labels, so each pick is conditioned on before the next is made. With features φ:

    λ(x) = (1 − Σp²) / min(K − 1, 2)         μ(x) = Σp² − 2Σp³ + (Σp²)²
    Σ    = (I/C + Σ_taken λ φφᵀ)⁻¹           M    = Σ_pool μ φφᵀ
    score(x) = λ φᵀΣMΣφ / (1 + λ φᵀΣφ)
"""

import torch

from bemps_core.acquisition.greedy import Scores, pick_greedily
from bemps_core.acquisition.pool import Picks, Pool


def core_mse_joint(pool: Pool, n: int) -> Picks:
    return pick_greedily(pool, n, _scores(pool))


def _scores(pool: Pool) -> Scores:
    phi, probs = pool.features, pool.mean.double()
    squares = probs.square().sum(1)
    lam = ((1 - squares).clamp_min(0) / min(max(probs.shape[1] - 1, 1), 2)).to(phi)
    mu = (squares - 2 * probs.pow(3).sum(1) + squares.square()).clamp_min(0).to(phi)

    # The small matrices are kept in float64; products over the pool stay in the features' precision.
    taken = phi[pool.taken].double()
    precision = taken.T @ (lam[pool.taken, None] * taken)
    precision.diagonal().add_(1 / pool.options.prior_variance)
    sigma = torch.cholesky_inverse(torch.linalg.cholesky(precision))
    m = (phi.T @ (mu[:, None] * phi)).double()
    variance = torch.linalg.vecdot(phi @ sigma.to(phi), phi)
    reach = torch.linalg.vecdot(phi @ (sigma @ m @ sigma).to(phi), phi)

    columns = phi.T.contiguous()
    while True:
        row = yield lam * reach.clamp_min(0) / (1 + lam * variance.clamp_min(0))
        # Sherman-Morrison: Σ becomes Σ − c uuᵀ, and both quadratic forms follow from two products.
        picked = phi[row].double()
        u = sigma @ picked
        c = float(lam[row] / (1 + lam[row] * (picked @ u)))
        m_u = m @ u
        s, t = torch.stack([u, sigma @ m_u]).to(phi) @ columns
        variance -= c * s * s
        reach += c * s * (c * float(u @ m_u) * s - 2 * t)
        sigma -= c * torch.outer(u, u)
