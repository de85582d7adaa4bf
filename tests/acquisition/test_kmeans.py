import numpy as np
import pytest
import torch
from sklearn.cluster import KMeans

from bemps_core import select
from bemps_core.acquisition.kmeans import kmeans, representatives


def test_kmeans_is_as_tight_as_scikit_learns():
    points = np.random.default_rng(0).lognormal(size=(1500, 6))
    centres = [kmeans(torch.from_numpy(points), 20, np.random.default_rng(seed)) for seed in range(5)]
    ours = [torch.cdist(torch.from_numpy(points), some).amin(1).square().sum() for some in centres]
    theirs = [KMeans(20, random_state=seed).fit(points).inertia_ for seed in range(5)]
    assert np.mean(ours) < 1.03 * np.mean(theirs)


def test_centres_fitted_on_a_sample_still_find_every_cluster_of_a_huge_pool():
    size, width = 200_000, 2
    clusters = torch.arange(size) * 10 // size
    points = clusters[:, None] * 20 + torch.randn(size, width, generator=torch.Generator().manual_seed(0))
    assert sorted(clusters[select("embedding-kmeans", 10, features=points)].tolist()) == list(range(10))
    rows = representatives(points, torch.arange(size), 10, np.random.default_rng(0))
    assert sorted(clusters[rows].tolist()) == list(range(10))


@pytest.mark.parametrize("offset", [0, 1e6])
def test_representatives_are_the_rows_nearest_the_centres(offset):
    points = offset + torch.tensor([2.0, 0, 1, 5, 100, 104, 105]).repeat_interleave(10)[:, None]
    chosen = representatives(points, torch.arange(10, 70), 2, np.random.default_rng(0))
    assert sorted(chosen.tolist()) == [20, 50]
