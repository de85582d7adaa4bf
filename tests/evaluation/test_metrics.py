import numpy as np
import pytest

from bemps_core.evaluation.metrics import measure

pytestmark = pytest.mark.filterwarnings("error")


def test_three_classes_worked_by_hand():
    probs = np.float32([[0.7, 0.2, 0.1], [0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.1, 0.6, 0.3]])
    found = measure(probs, np.array([0, 0, 0, 1]), None)
    assert found == pytest.approx(
        {
            "f1_weighted": (3 * 4 / 5 + 2 / 3) / 4,
            "f1_macro": (4 / 5 + 2 / 3) / 2,  # The third class is neither true nor predicted.
            "accuracy": 3 / 4,
            "brier": (0.14 + 0.14 + 1.26 + 0.26) / 4,
            "log_loss": -np.log([0.7, 0.7, 0.1, 0.6]).mean(),
            "ece": (2 * 0.3 + 2 * 0.1) / 4,
        }
    )


def test_a_small_test_set_with_many_classes_raises_no_warning():
    assert measure(np.eye(30, dtype=np.float32), np.arange(30), None)["f1_macro"] == 1


def test_a_ranking_is_undefined_where_the_test_set_has_one_class():
    found = measure(np.array([[0.9, 0.1], [0.4, 0.6]]), np.array([0, 0]), positive=1)
    assert np.isnan([found["auroc"], found["auprc"]]).all()


def test_two_classes_worked_by_hand():
    probs = np.array([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0, 1]])
    found = measure(probs, np.array([0, 1, 1, 1]), positive=0)
    assert found["ece"] == pytest.approx((2 * 0.4 + 0.3 + 0) / 4)
    assert found["brier"] == pytest.approx((0.02 + 1.62 + 0.18 + 0) / 4)
    assert found["auprc"] == pytest.approx(0.5)
    assert found["auroc"] == pytest.approx(2.5 / 3)


def test_a_class_that_the_pool_lacks_is_an_error_with_a_finite_loss():
    found = measure(np.array([[1.0, 0], [1, 0]]), np.array([0, 2]), None)
    assert (found["accuracy"], found["brier"]) == (0.5, 1)
    assert np.isfinite(found["log_loss"])
