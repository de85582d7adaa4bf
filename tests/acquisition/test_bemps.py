import numpy as np
import pytest
import torch
from formulas import algorithm_1, beta_score, brier, log_score
from scipy.integrate import quad
from scipy.spatial.distance import pdist

from bemps_core import delta_q, select
from bemps_core.acquisition import sketch
from bemps_core.acquisition.pool import make_pool
from bemps_core.acquisition.strategies import STRATEGIES, Options


@pytest.mark.parametrize(
    ("name", "G"), [("core-mse", brier), ("core-log", log_score), ("core-beta", beta_score), ("mocu", max)]
)
@pytest.mark.parametrize("members", [5, 14])
def test_short_vectors_keep_totals_and_distances(ensemble, name, G, members):
    probs = ensemble(members, 20, 3, zeros=0.2)
    gains = STRATEGIES[name].gains(make_pool(probs, estimation=range(12)))
    full = algorithm_1(probs, probs[:, :12], G)
    np.testing.assert_allclose(gains.totals, full.sum(1), atol=1e-4)
    np.testing.assert_allclose(pdist(gains.vectors), pdist(full), atol=1e-4)


def test_projected_log_vectors_keep_nearly_all_of_each_distance(ensemble):
    probs = ensemble(5, 700, 4)
    pool = make_pool(probs)
    gains = STRATEGIES["core-log"].gains(pool)
    full = delta_q(probs, probs[:, pool.estimation], "log")
    assert gains.vectors.shape == (700, 32)
    np.testing.assert_allclose(gains.totals, full.sum(1), rtol=1e-4)
    assert np.quantile(pdist(gains.vectors) / pdist(full), 0.01) > 0.99


def test_wmocu_is_the_expected_fall_in_weighted_regret(ensemble):
    probs = ensemble(4, 8, 3, zeros=0.2)

    def cost(weights, point):
        regret = weights @ probs[:, point].max(1) - (weights @ probs[:, point]).max()
        return (1 - 0.75 * regret) * regret

    def fall(x, point):
        seen = [probs[:, x, y] for y in range(3) if probs[:, x, y].any()]
        return cost(np.full(4, 0.25), point) - sum(p.mean() * cost(p / p.sum(), point) for p in seen)

    expected = [sum(fall(x, point) for point in range(8)) for x in range(8)]
    assert min(expected) > 0
    np.testing.assert_allclose(STRATEGIES["wmocu"].gains(make_pool(probs)).totals, expected, atol=1e-6)


@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (0.5, 0.5), (2, 3.5)])
def test_the_beta_family_has_its_second_derivative(ensemble, alpha, beta):
    def G(q):
        return sum(quad(lambda t, p=p: (p - t) * t ** (alpha - 1) * (1 - t) ** (beta - 1), 0, p)[0] for p in q)

    probs = ensemble(3, 4, 2)
    pool = make_pool(probs, options=Options(score_alpha=alpha, score_beta=beta))
    expected = algorithm_1(probs, probs, G).sum(1)
    np.testing.assert_allclose(STRATEGIES["core-beta"].gains(pool).totals, expected, atol=1e-5)


@pytest.mark.parametrize(("name", "G"), [("core-mse", brier), ("core-log", log_score)])
def test_algorithms_2_and_3_pick_from_the_largest_sums(ensemble, name, G):
    probs, points = ensemble(5, 40, 3), [3, 5, 8, 13, 21]
    ranked = np.argsort(-algorithm_1(probs, probs[:, points], G).sum(1)).tolist()
    assert select(name, 1, probs=probs, estimation=points).tolist() == ranked[:1]
    assert select(f"{name}-top", 6, probs=probs, estimation=points).tolist() == ranked[:6]
    assert set(select(name, 6, probs=probs, estimation=points)) < set(ranked[:20])
    assert set(select(name, 4, probs=probs, estimation=points, top_fraction=0.1)) == set(ranked[:4])


@pytest.mark.parametrize("name", ["core-mse", "core-log", "core-beta", "mocu", "wmocu"])
def test_a_diverse_batch_takes_one_of_each_kind_of_row(name):
    # In kind k, member k alone disagrees. The 30 rows on which all agree fall outside the top half.
    probs = np.tile([0.9, 0.1], (3, 60, 1))
    for kind in range(3):
        probs[kind, 10 * kind : 10 * kind + 10] = [0.02 * kind, 1 - 0.02 * kind]
    assert sorted(select(name, 3, probs=probs) // 10) == [0, 1, 2]


@pytest.mark.parametrize(("name", "rule"), [("core-log", "log"), ("mocu", lambda q: q.amax(-1))])
def test_many_classes_keep_the_exact_top_half_without_the_exact_work(name, rule, monkeypatch):
    generator = np.random.default_rng(0)
    weights = generator.normal(size=(8, 20)) + 0.3 * generator.normal(size=(5, 8, 20))
    probs = torch.from_numpy(generator.normal(size=(2000, 8)) @ weights).float().softmax(2)
    pool, exact_rows, chunks = make_pool(probs), [], sketch.gain_chunks
    monkeypatch.setattr(sketch, "gain_chunks", lambda *given: exact_rows.append(given[0].shape[1]) or chunks(*given))
    ours, exact = STRATEGIES[name].gains(pool).totals, delta_q(probs, probs[:, pool.estimation], rule).sum(1)
    assert torch.isin(ours.topk(1000).indices, exact.topk(1000).indices).float().mean() >= 0.95
    assert sum(exact_rows) < 400


@pytest.mark.parametrize("name", ["core-log", "core-beta", "mocu", "wmocu"])
@pytest.mark.parametrize("sharpness", [0.5, 10])
def test_a_large_pool_is_ranked_as_algorithm_1_ranks_it(name, sharpness, monkeypatch):
    logits = np.random.default_rng(0).normal(size=(6, 3000, 3))
    pool = make_pool(torch.tensor(logits[0] + sharpness * logits[1:]).softmax(-1), labelled=range(100))
    totals = STRATEGIES[name].gains(pool).totals
    monkeypatch.setattr(sketch, "_TOLERANCE", -1)
    exact = STRATEGIES[name].gains(pool).totals

    if (name, sharpness) == ("core-log", 0.5):
        assert not torch.equal(totals, exact), "the landmarks were not used"
        probs = pool.probs.numpy()
        expected = algorithm_1(probs[:, :9], probs[:, pool.estimation], log_score).sum(1)
        np.testing.assert_allclose(totals[:9], expected, rtol=1e-3)
    assert torch.isin(pool.top(totals, 1450).rows, pool.top(exact, 1450).rows).float().mean() > 0.99
    assert torch.equal(pool.top(totals, 100).rows, pool.top(exact, 100).rows)
