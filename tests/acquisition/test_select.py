"""What every strategy must do."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bemps_core import select
from bemps_core.acquisition import arrays
from bemps_core.acquisition.pool import make_pool
from bemps_core.acquisition.select import choose, choose_with_focus
from bemps_core.acquisition.strategies import STRATEGIES, from_function
from bemps_core.errors import UserError

every_strategy = pytest.mark.parametrize("name", STRATEGIES)


@every_strategy
@given(
    members=st.integers(2, 6),
    rows=st.integers(1, 45),
    classes=st.integers(1, 5),
    n=st.integers(0, 12),
    zeros=st.sampled_from([0, 0.5, 1]),
    distinct=st.sampled_from([1, 3, 45]),
    agree=st.booleans(),
    seed=st.integers(0, 999),
)
def test_a_batch_is_distinct_free_rows(ensemble, name, members, rows, classes, n, zeros, distinct, agree, seed):
    generator = np.random.default_rng(seed)
    copies = np.arange(rows) % distinct
    probs = ensemble(members, rows, classes, seed, zeros)[:, copies].astype(np.float32)
    probs = probs[[0] * members] if agree else probs
    features = generator.normal(size=(rows, 4))[copies]
    labelled, pending = np.split(generator.permutation(rows)[: generator.integers(rows + 1)], [rows // 4])
    arguments = {"probs": probs, "features": features, "labelled": labelled, "pending": pending, "seed": seed}
    before = probs.copy(), features.copy()

    batch = select(name, n, **arguments).tolist()

    free = set(range(rows)) - {*labelled, *pending}
    assert len(set(batch)) == len(batch) == min(n, len(free))
    assert set(batch) <= free
    assert select(name, n, **arguments).tolist() == batch
    assert all(map(np.array_equal, before, (probs, features)))
    if name not in ("random", "alps", "embedding-kmeans"):
        assert choose(STRATEGIES[name], make_pool(**arguments), n).scores.isfinite().all()


@every_strategy
def test_a_class_that_no_member_has_seen_is_harmless(ensemble, name):
    probs = np.pad(ensemble(4, 30, 2), [(0, 0), (0, 0), (0, 2)])
    features = np.random.default_rng(0).normal(size=(30, 3))
    as_arrays = select(name, 5, probs=probs, features=features, labelled=[0])
    as_tensors = select(name, 5, probs=torch.tensor(probs), features=torch.tensor(features), labelled={0})
    assert len(set(as_arrays)) == 5
    assert as_arrays.tolist() == as_tensors.tolist()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@every_strategy
def test_a_strategy_runs_on_the_gpu(ensemble, name):
    probs, features = torch.tensor(ensemble(5, 200, 3)).cuda(), torch.randn(200, 8).cuda()
    assert len(set(select(name, 10, probs=probs, features=features, labelled=[1, 2])) - {1, 2}) == 10


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("n", [1, 2, 10])
@pytest.mark.parametrize("strategy", [STRATEGIES["margin"], from_function(lambda pool, n: pool.candidates[:n], "own")])
def test_a_focus_runs_on_the_gpu(ensemble, strategy, n):
    pool = make_pool(torch.tensor(ensemble(5, 200, 3)).cuda())
    assert len(choose_with_focus(strategy, pool, n, None, 0, 0).rows.unique()) == n


def test_an_empty_batch_is_on_the_pools_device():
    pool = replace(make_pool(size=5), candidates=torch.arange(5, device="meta"))
    assert [part.device.type for part in choose(STRATEGIES["random"], pool, 0)] == ["meta", "meta"]


@pytest.mark.parametrize("name", ["margin", "max-entropy", "least-confidence", "bald", "core-mse-top"])
def test_ties_go_to_the_earlier_row(ensemble, name):
    probs = ensemble(3, 1, 3).repeat(64, 1)
    assert select(name, 3, probs=probs, labelled=[1]).tolist() == [0, 2, 3]


def test_the_estimation_pool_stays_the_same_as_labels_arrive():
    first, later = (make_pool(size=2000, labelled=range(count), seed=3).estimation for count in (26, 526))
    assert len(first.unique()) == 600
    assert torch.equal(first, later)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("core-msee", {}, 'Did you mean "core-mse"'),
        ("badge", {}, "needs features"),
        ("margin", {"probs": None}, "needs probs"),
        ("random", {"probs": None}, "size is known"),
        ("core-mse", {"probs": np.full((10, 2), 0.5)}, "two or more"),
        ("badge", {"features": np.zeros((9, 2))}, "10 rows"),
        ("margin", {"labelled": [10]}, "outside the pool"),
        ("margin", {"labelled": np.ones(10, bool)}, "not a mask"),
        ("core-mse", {"top_fraction": 2}, "at most 1"),
        ("core-mse", {"top_fraction": "half"}, "^top_fraction must be a number"),
        ("margin", {"labeled": [1]}, 'no argument labeled. Did you mean "labelled"'),
        ("margin", {"n": -1}, "^n must be a whole number"),
        ("margin", {"n": 2.5}, "^n must be a whole number"),
        ("margin", {"seed": None}, "^seed must be a whole number"),
        ("margin", {"pending": ["a"]}, "^pending must be a list of row indices"),
        ("margin", {"labelled": 3}, "^labelled must be a list of row indices"),
        ("margin", {"probs": [[1], [0.5, 0.5]]}, "^probs must be an array of numbers"),
        ("badge", {"features": ["a text"] * 10}, "^features must be an array of numbers"),
    ],
)
def test_bad_arguments_are_named(ensemble, name, arguments, message):
    with pytest.raises(UserError, match=message):
        select(name, **{"n": 2, "probs": ensemble(3, 10, 2), **arguments})


def test_strategies_and_learners_import_on_a_bare_machine():
    code = """
import pkgutil, sys
import bemps_core
assert "torch" not in sys.modules
sys.modules.update(dict.fromkeys(["pandas", "pydantic", "pyarrow", "prefect", "mlflow", "platformdirs"]))
for package in ("acquisition", "learners"):
    for module in pkgutil.iter_modules([f"{bemps_core.__path__[0]}/{package}"]):
        __import__(f"bemps_core.{package}.{module.name}")
print(bemps_core.select("margin", 1, probs=[[0.9, 0.1], [0.5, 0.5]]))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[1]"


def test_the_top_of_nothing_and_of_half_precision_scores():
    pool, scores = make_pool(size=5), torch.tensor([1, 5, 2, 4, 3], dtype=torch.bfloat16)
    assert (pool.top(scores, 0).rows.tolist(), pool.top(scores, 2).rows.tolist()) == ([], [1, 3])


@pytest.mark.parametrize("classes", [3, 20])
@pytest.mark.parametrize("name", ["margin", "max-entropy", "bald", "dmbal", "core-mse"])
def test_chunks_change_neither_the_picks_nor_the_callers_array(name, classes, ensemble, monkeypatch):
    probs = ensemble(3, 100, classes)
    given = probs.copy()
    whole = select(name, 5, probs=given, features=probs[0])
    monkeypatch.setitem(arrays._CHUNK, "cpu", 7 * classes)
    assert select(name, 5, probs=given, features=probs[0]).tolist() == whole.tolist()
    assert np.array_equal(given, probs)
