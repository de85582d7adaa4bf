import pytest

from bemps_core import needs, select
from bemps_core.errors import UserError

SOURCE = """
import bemps_core

def brier(q):
    return (q * q).sum(-1)

def surest(pool, n):
    return pool.top(pool.mean.amax(1), n)

@bemps_core.needs("features")
def last_rows(pool, n):
    return pool.candidates[-n:].tolist()

def repeats(pool, n):
    return [1] * n

def cheats(pool, n):
    return range(n)

def concave(q):
    return -(q * q).sum(-1)

def undeclared(pool, n):
    return pool.top(pool.features.sum(1), n)

def lottery(pool, n):
    return pool.top(pool.generator().random(pool.size), n)

def three(a, b, c): ...
"""


@pytest.fixture(autouse=True)
def mine(write_module):
    return write_module("mine", SOURCE)


def test_a_convex_function_is_run_by_algorithm_3(ensemble):
    probs = ensemble(4, 30, 3)
    assert select("mine:brier", 1, probs=probs) == select("core-mse", 1, probs=probs)
    assert len(set(select("mine:brier", 5, probs=probs))) == 5


def test_a_strategy_gets_the_pool():
    assert len(select("mine:lottery", 2, probs=[[1, 0]] * 3)) == 2
    assert select("mine:surest", 1, probs=[[1, 0], [0.6, 0.4], [0.1, 0.9]], labelled=[0]).tolist() == [2]
    assert select("mine:last_rows", 2, features=[[1], [2], [3], [4]], pending=[3]).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine:repeats", "2 distinct rows"),
        ("mine:cheats", "pool.candidates"),
        ("mine:concave", "not convex"),
        ("mine:undeclared", r'needs\("features"'),
        ("torch:logsumexp", r"\(pool, n\)"),
        ("mine:three", r"\(pool, n\)"),
        ("mine:surset", 'Did you mean "surest"'),
        ("yours:surest", "could not be imported"),
    ],
)
def test_a_faulty_plugin_is_named(ensemble, name, message):
    with pytest.raises(UserError, match=message):
        select(name, 2, probs=ensemble(2, 5, 2), labelled=[0])


def test_an_unknown_need_is_refused():
    with pytest.raises(UserError, match='Did you mean "members"'):
        needs("member")
