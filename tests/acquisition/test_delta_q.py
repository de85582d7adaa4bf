import math

import numpy as np
import pytest
import torch
from formulas import algorithm_1, brier, log_score
from hypothesis import given
from hypothesis import strategies as st

from bemps_core import delta_q
from bemps_core.acquisition import arrays
from bemps_core.acquisition.delta_q import accuracy, beta_family
from bemps_core.errors import UserError

RULES = {
    "mse": ("mse", brier),
    "log": ("log", log_score),
    "max": (accuracy, max),
    "custom": (lambda q: (q**3).sum(-1), lambda q: sum(p**3 for p in q)),
}


shapes = st.tuples(st.integers(1, 7), st.integers(1, 12), st.integers(1, 6), st.integers(0, 999))


@pytest.mark.parametrize("zeros", [0, 0.6])
@pytest.mark.parametrize(("members", "classes"), [(2, 2), (5, 4), (3, 9), (20, 3)])
@pytest.mark.parametrize("name", RULES)
def test_fast_forms_equal_algorithm_1(ensemble, name, members, classes, zeros):
    probs, points = ensemble(members, 9, classes, 0, zeros), ensemble(members, 6, classes, 1, zeros)
    rule, G = RULES[name]
    expected = algorithm_1(probs, points, G)
    assert expected.max() > 1e-3
    np.testing.assert_allclose(delta_q(probs, points, rule), expected, atol=1e-12)
    np.testing.assert_allclose(delta_q(probs.astype(np.float32), points, rule), expected, atol=1e-6)


@pytest.mark.parametrize("name", RULES)
def test_a_row_gains_the_same_in_any_chunk(ensemble, name, monkeypatch):
    monkeypatch.setitem(arrays._CHUNK, "cpu", 3 * 16 * 50)
    probs, points = ensemble(3, 200, 4), ensemble(3, 50, 4, 1)
    rows = [0, 2, 3, 191, 192, 199]
    rule, G = RULES[name]
    np.testing.assert_allclose(delta_q(probs, points, rule)[rows], algorithm_1(probs[:, rows], points, G), atol=1e-12)


def test_two_members_sure_of_opposite_classes_gain_all_there_is():
    probs = np.array([[[1.0, 0.0]], [[0.0, 1.0]]])
    assert delta_q(probs, probs, "mse").item() == pytest.approx(0.5)
    assert delta_q(probs, probs, "log").item() == pytest.approx(math.log(2))


@pytest.mark.parametrize("rule", ["mse", "log", accuracy, beta_family(0.1, 3)])
@given(shape=shapes, zeros=st.sampled_from([0, 0.5, 1]), sharpness=st.sampled_from([1, 40]))
def test_a_gain_is_never_negative_or_nan(ensemble, rule, shape, zeros, sharpness):
    probs = ensemble(*shape, zeros) ** sharpness
    probs = (probs / probs.sum(-1, keepdims=True)).astype(np.float32)
    gains = delta_q(probs, probs, rule)
    assert (gains >= 0).all()
    assert np.isfinite(gains).all()


@pytest.mark.parametrize("rule", ["mse", "log", accuracy])
@given(shape=shapes, zeros=st.sampled_from([0, 0.5]))
def test_members_that_agree_promise_no_gain(ensemble, rule, shape, zeros):
    probs = torch.from_numpy(ensemble(*shape, zeros)).float()
    same = probs[:1].expand_as(probs)
    assert delta_q(same, probs, rule).max() < 1e-6
    assert delta_q(probs, same, rule).max() < 1e-6


def test_tensors_give_tensors_and_arrays_give_arrays(ensemble):
    probs = ensemble(3, 5, 2)
    assert isinstance(delta_q(probs[:, ::-1], probs.tolist()), np.ndarray)
    assert delta_q(torch.from_numpy(probs).half(), probs).dtype == torch.float32


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: (p * 3, p, "mse"), "sum to 1"),
        (lambda p: (p * np.nan, p, "mse"), "NaN"),
        (lambda p: (p, p[:2], "mse"), "same members"),
        (lambda p: (p[0, 0], p, "mse"), "shape"),
        (lambda p: (p, p, "brier"), '"mse", "log"'),
        (lambda p: (p, p, lambda q: q), "return a tensor"),
        (lambda p: (p, p, lambda q: (q * q.log()).sum(-1)), "allow zeros"),
    ],
)
def test_bad_arguments_are_named(ensemble, change, message):
    with pytest.raises(UserError, match=message):
        delta_q(*change(ensemble(3, 30, 4, zeros=0.9)))
