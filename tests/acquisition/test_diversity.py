import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bemps_core import select


def test_badge_draws_by_squared_distance_between_gradients(ensemble):
    probs, features = ensemble(1, 5, 3)[0], np.random.default_rng(1).normal(size=(5, 4))
    residuals = probs - np.eye(3)[probs.argmax(1)]
    gradients = np.array([np.outer(r, f).ravel() for r, f in zip(residuals, features, strict=True)])
    first = np.linalg.norm(gradients, axis=1).argmax()
    distances = ((gradients - gradients[first]) ** 2).sum(1)
    batches = np.array([select("badge", 2, probs=probs, features=features, seed=seed) for seed in range(1000)])
    assert (batches[:, 0] == first).all()
    assert np.bincount(batches[:, 1], minlength=5) / 1000 == pytest.approx(distances / distances.sum(), abs=0.04)


def test_badge_refuses_features_whose_squares_overflow():
    with pytest.raises(ValueError, match="infinite"):
        select("badge", 2, probs=np.full((3, 2), 0.5), features=np.float32([[1e20], [1], [2]]))


def test_core_set_takes_the_farthest_row_each_time(picks):
    line = np.array([[0.0], [1], [4], [9], [10]])
    assert picks("core-set", 3, features=line, labelled=[0]) == ([4, 2, 1], pytest.approx([10, 4, 1]))
    assert picks("core-set", 1, features=line, labelled=[0], pending=[3])[0] == [2]


def test_ranked_batch_blends_distance_and_uncertainty(picks):
    line, probs = np.array([[0.0], [1], [3], [4]]), [[1, 0], [0.5, 0.5], [0.6, 0.4], [1, 0]]
    # First α = 3/4 and row 2 is 3 away; then α = 2/4, and row 1 is 1 away and as unsure as can be.
    expected = [0.75 * 0.75 + 0.25 * 0.4, 0.5 * 0.5 + 0.5 * 0.5]
    assert picks("ranked-batch", 2, probs=probs, features=line, labelled=[0]) == (
        [2, 1],
        pytest.approx(expected),
    )


def test_dmbal_clusters_only_the_smallest_margins():
    line = np.array([0, 1, 2, 3, 4, 50, 51, 52, 53, 54, 900, 901.0])[:, None]
    probs = [[0.5, 0.5]] * 10 + [[0.9, 0.1]] * 2
    assert sorted(select("dmbal", 2, probs=probs, features=line)) == [2, 7]
    assert sorted(select("embedding-kmeans", 3, features=line, labelled=[11])) == [2, 7, 10]


def test_alps_clusters_by_direction_not_length():
    surprisal = np.array([[1, 0], [100, 1], [1, 0.02], [0, 1], [1, 100], [0.02, 1]])
    assert sorted(select("alps", 2, features=surprisal)) == [1, 4]


def test_random_is_uniform_and_the_same_for_any_batch_size():
    rows = np.zeros((5, 1))
    firsts = [select("random", 1, features=rows, seed=seed)[0] for seed in range(1000)]
    assert np.bincount(firsts) == pytest.approx([200] * 5, abs=45)
    whole = select("random", 4, features=rows).tolist()
    assert select("random", 2, features=rows, labelled=whole[:2]).tolist() == whole[2:]


def test_no_row_is_unlucky_in_every_round():
    arguments = {"probs": np.tile([0.6, 0.4], (50, 1)), "features": np.eye(50)}
    first = select("badge", 5, labelled=[49], **arguments)
    assert len(set(first) & set(select("badge", 5, labelled=[48, 49], **arguments))) < 4


@pytest.mark.parametrize("name", ["core-set", "ranked-batch"])
@pytest.mark.parametrize(("labelled", "offset"), [(0, 0), (1, 0), (300, 0), (300, 100)])
def test_greedy_distances_are_those_of_scipy(name, labelled, offset):
    generator = np.random.default_rng(0)
    features = (
        generator.normal(size=(4000, 80)) + 2 * generator.normal(size=(150, 80))[generator.integers(150, size=4000)]
    )
    probs, taken = generator.dirichlet([1, 1, 1], 4000), list(range(labelled))
    for _ in range(10):
        nearest = np.sqrt(cdist(features, features[taken] if taken else features.mean(0)[None], "sqeuclidean").min(1))
        alpha = 1 - len(taken) / 4000
        scores = nearest if name == "core-set" else alpha * (1 - 1 / (1 + nearest)) + (1 - alpha) * (1 - probs.max(1))
        scores[taken] = -1
        taken.append(scores.argmax())
    assert (
        select(name, 10, probs=probs, features=features + offset, labelled=range(labelled)).tolist() == taken[labelled:]
    )
