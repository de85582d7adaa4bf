import numpy as np
import pytest

from bemps_core import delta_q, select


@pytest.mark.parametrize("classes", [2, 5])
def test_core_mse_joint_equals_inverting_the_posterior_after_every_pick(picks, ensemble, classes):
    p, phi = ensemble(1, 40, classes, zeros=0.2)[0], np.random.default_rng(0).normal(size=(40, 6)) / 2
    lam = (1 - (p**2).sum(1)) / min(classes - 1, 2)
    mu = (p**2).sum(1) - 2 * (p**3).sum(1) + (p**2).sum(1) ** 2
    m = sum(mu[x] * np.outer(phi[x], phi[x]) for x in range(40))

    def risk(rows):
        return np.trace(m @ np.linalg.inv(np.eye(6) / 20 + sum(lam[x] * np.outer(phi[x], phi[x]) for x in rows)))

    taken, falls = [0, 1, 2], []
    for _ in range(8):
        taken.append(min(set(range(40)) - set(taken), key=lambda x: risk([*taken, x])))
        falls.append(risk(taken[:-1]) - risk(taken))
    result = picks("core-mse-joint", 8, probs=p, features=phi, labelled=[0, 1], pending=[2])
    assert result == (taken[3:], pytest.approx(falls))


def test_core_mse_hybrid_weighs_the_joint_gain_by_the_members_and_never_takes_a_twin(picks, ensemble):
    probs, phi = np.tile(ensemble(4, 40, 2), (1, 2, 1)), np.tile(np.random.default_rng(0).normal(size=(40, 30)), (2, 1))
    given = {"probs": probs, "features": phi, "estimation": range(80)}
    totals = delta_q(probs, probs).sum(1)
    joint = [
        picks("core-mse-joint", 1, **given | {"probs": probs.mean(0)}, reserved=np.delete(range(80), row))[1][0]
        for row in range(40)
    ]
    expected = joint * (totals[:40] / totals.max()) ** 0.25
    assert picks("core-mse-hybrid", 1, **given) == ([expected.argmax()], pytest.approx([expected.max()], rel=1e-4))
    assert len(set(select("core-mse-hybrid", 10, **given) % 40)) == 10
    assert len(set(select("core-mse-top", 10, **given) % 40)) == 5


@pytest.mark.parametrize(("labelled", "expected"), [(range(100, 160), 10), (range(160), 0)])
def test_core_mse_joint_seeks_out_a_rare_class_until_it_has_caught_up(labelled, expected):
    generator = np.random.default_rng(0)
    rare = np.r_[np.arange(80), np.arange(160, 180)]
    probs = np.pad(generator.dirichlet([5, 5], 3000), [(0, 0), (0, 1)])
    probs[rare] = [0.005, 0.005, 0.99]
    rows = select("core-mse-joint", 20, probs=probs, features=generator.normal(size=(3000, 8)), labelled=list(labelled))
    assert np.isin(rows, rare).sum() == expected
