"""`select` beside Algorithm 1 by chunked broadcasting plus scikit-learn's k-means on the full vectors.

python benchmarks/select_speed.py
"""

import argparse
import statistics
import sys
import time

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin

import bemps_core
from bemps_core.acquisition.kmeans import kmeans
from bemps_core.acquisition.pool import largest, make_pool
from bemps_core.acquisition.strategies import STRATEGIES

ROWS, MEMBERS, CLASSES, BATCH = 10_000, 5, 4, 50
RULES = {"core-mse": lambda q: (q * q).sum(-1) - 1, "core-log": lambda q: (q * q.log()).sum(-1)}
TARGETS = {"core-mse": 30, "core-log": 6}


def ensemble(seed):
    """Linear models around a common one, so that members disagree in a structured way, as trained ones do."""
    generator = np.random.default_rng(seed)
    features = generator.standard_normal((ROWS, 32)) / 32**0.5
    weights = 2 * generator.standard_normal((32, CLASSES)) + generator.standard_normal((MEMBERS, 32, CLASSES))
    return torch.from_numpy(features @ weights).float().softmax(-1)


def plain_select(name, probs, estimation, seed):
    """The batch, the clustered vectors and their k-means."""
    rule, points = RULES[name], probs[:, estimation]
    before = rule(points.mean(0))
    chunks = []
    for rows in probs.split(64, 1):  # The fastest of 16, 64 and 256 rows; 256 takes three times as long.
        mixtures = ((rows / rows.sum(0))[..., None, None] * points[:, None, None]).sum(0)
        chunks.append((rows.mean(0)[..., None] * rule(mixtures)).sum(1) - before)
    vectors = torch.cat(chunks)
    top = vectors.sum(1).topk(ROWS // 2).indices
    fitted = KMeans(BATCH, random_state=seed).fit(vectors[top].numpy())
    return top[pairwise_distances_argmin(fitted.cluster_centers_, vectors[top].numpy())], vectors, fitted


def our_inertia(name, probs, vectors, seed):
    """The inertia of the clusters behind `select`'s batch, measured on the full ΔQ vectors."""
    pool = make_pool(probs, seed=seed)
    gains = STRATEGIES[name].gains(pool)
    top = largest(gains.totals, ROWS // 2)
    clusters = torch.cdist(gains.vectors[top], kmeans(gains.vectors[top], BATCH, pool.generator())).argmin(1)
    full = vectors[top].double()
    return sum(float((full[clusters == c] - full[clusters == c].mean(0)).square().sum()) for c in clusters.unique())


def timed(function, *args, **kwargs):
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    print("| Strategy | Plain | `select` | Speed-up | Target | Inertia against plain (mean, worst) |")
    print("| --- | --- | --- | --- | --- | --- |")
    met = True
    for name, target in TARGETS.items():
        plain, ours, ratios = [], [], []
        for seed in range(seeds):
            probs = ensemble(seed)
            estimation = make_pool(probs, seed=seed).estimation
            seconds, (_, vectors, fitted) = timed(plain_select, name, probs, estimation, seed)
            plain.append(seconds)
            ratios.append(our_inertia(name, probs, vectors, seed) / fitted.inertia_)
            ours.append(timed(bemps_core.select, name, BATCH, probs=probs, seed=seed)[0])
        slow, fast, ratio = statistics.median(plain), statistics.median(ours), statistics.mean(ratios)
        print(
            f"| `{name}` | {slow * 1000:.0f} ms | {fast * 1000:.0f} ms | {slow / fast:.1f}× | {target}× "
            f"| {ratio - 1:+.1%}, {max(ratios) - 1:+.1%} |"
        )
        met &= slow / fast >= target and ratio <= 1.03
    sys.exit(0 if met else "A target was missed.")


if __name__ == "__main__":
    main()
