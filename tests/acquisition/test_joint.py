import numpy as np
import pytest

from bemps_core import select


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


@pytest.mark.parametrize(("labelled", "expected"), [(range(100, 160), 10), (range(160), 0)])
def test_core_mse_joint_seeks_out_a_rare_class_until_it_has_caught_up(labelled, expected):
    generator = np.random.default_rng(0)
    rare = np.r_[np.arange(80), np.arange(160, 180)]
    probs = np.pad(generator.dirichlet([5, 5], 3000), [(0, 0), (0, 1)])
    probs[rare] = [0.005, 0.005, 0.99]
    rows = select("core-mse-joint", 20, probs=probs, features=generator.normal(size=(3000, 8)), labelled=list(labelled))
    assert np.isin(rows, rare).sum() == expected
