import numpy as np
import pytest
import torch
from formulas import algorithm_1, beta_score, brier, log_score
from scipy.integrate import quad
from scipy.spatial.distance import pdist

from bemps_core import delta_q, select
from bemps_core.acquisition import bemps
from bemps_core.acquisition.pool import make_pool
from bemps_core.acquisition.select import choose
from bemps_core.acquisition.strategies import STRATEGIES, Options


@pytest.mark.parametrize(
    ("name", "G"), [("core-mse", brier), ("core-log", log_score), ("core-beta", beta_score), ("mocu", max)]
)
@pytest.mark.parametrize("members", [5, 14])
def test_vectors_have_the_totals_and_distances_of_algorithm_1(ensemble, name, G, members):
    probs = ensemble(members, 20, 3, zeros=0.2)
    gains = STRATEGIES[name].gains(make_pool(probs, estimation=range(12)))
    full = algorithm_1(probs, probs[:, :12], G)
    np.testing.assert_allclose(gains.totals, full.sum(1), atol=1e-4)
    np.testing.assert_allclose(pdist(gains.vectors), pdist(full), atol=1e-4)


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
@pytest.mark.parametrize(("rows", "classes"), [(3000, 3), (700, 14)])
def test_a_large_pool_or_many_classes_get_the_exact_vectors(ensemble, name, rule, rows, classes):
    pool = make_pool(probs := ensemble(5, rows, classes), labelled=range(10))
    gains = STRATEGIES[name].gains(pool)
    assert gains.rows.tolist() == list(range(10, rows))
    np.testing.assert_allclose(gains.vectors, delta_q(probs[:, 10:], probs[:, pool.estimation], rule), atol=1e-6)


@pytest.fixture
def cap_of_20(monkeypatch):
    """With 5 estimation points and 6 classes."""
    monkeypatch.setattr(bemps, "_MOST_TERMS", 20 * 5 * 6**2)


@pytest.mark.usefixtures("cap_of_20")
def test_past_the_cap_a_new_sample_is_scored_exactly_in_each_round(ensemble):
    probs = ensemble(3, 200, 6)
    first, later = (
        STRATEGIES["core-log"].gains(make_pool(probs, labelled=range(count), estimation=range(5))) for count in (50, 51)
    )
    assert len(first.rows.unique()) == 20
    assert first.rows.min() >= 50
    assert torch.isin(first.rows, later.rows).sum() < 10
    np.testing.assert_allclose(first.vectors, algorithm_1(probs[:, first.rows], probs[:, :5], log_score), atol=1e-6)
    assert len(STRATEGIES["core-mse"].gains(make_pool(probs, estimation=range(5))).rows) == 200


@pytest.mark.usefixtures("cap_of_20")
@pytest.mark.parametrize("name", ["core-log", "core-log-top"])
@pytest.mark.parametrize("n", [1, 15, 70, 200])
def test_a_batch_may_be_larger_than_the_cap(ensemble, name, n):
    pool, strategy = make_pool(ensemble(3, 200, 6), estimation=range(5)), STRATEGIES[name]
    batch = choose(strategy, pool, n, strategy.gains(pool)).rows
    assert len(batch.unique()) == n
    assert torch.equal(batch, choose(strategy, pool, n).rows)


def test_a_pool_with_no_candidates_has_no_gains(ensemble):
    pool = make_pool(ensemble(3, 4, 2), labelled=range(4))
    assert [len(STRATEGIES[name].gains(pool).totals) for name in ("core-mse", "core-log", "wmocu")] == [0, 0, 0]
