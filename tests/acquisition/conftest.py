import numpy as np
import pytest

from bemps_core.acquisition.pool import make_pool
from bemps_core.acquisition.select import choose
from bemps_core.acquisition.strategies import STRATEGIES


@pytest.fixture(scope="session")
def ensemble():
    """Makes random probabilities, [members, rows, classes], with a share of exact zeros."""

    def make(members, rows, classes, seed=0, zeros=0.0):
        generator = np.random.default_rng(seed)
        probs = generator.dirichlet(np.full(classes, 0.7), (members, rows))
        probs[(generator.random(probs.shape) < zeros) & (probs < probs.max(-1, keepdims=True))] = 0
        return probs / probs.sum(-1, keepdims=True)

    return make


@pytest.fixture(scope="session")
def picks():
    """A strategy's rows and their scores."""

    def pick(name, n, **arguments):
        rows, scores = choose(STRATEGIES[name], make_pool(**arguments), n)
        return rows.tolist(), scores.tolist()

    return pick
