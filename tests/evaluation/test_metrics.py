import numpy as np
import pytest
from sklearn import metrics

from bemps_core.evaluation.metrics import measure


@pytest.mark.parametrize("classes", [3, 30])
def test_metrics_equal_scikit_learns(classes):
    generator = np.random.default_rng(0)
    probs, targets = generator.dirichlet(np.ones(classes), 40), generator.integers(classes - 1, size=40)
    predicted, labels = probs.argmax(1), np.arange(classes)
    expected = {
        "f1_weighted": metrics.f1_score(targets, predicted, average="weighted"),
        "f1_macro": metrics.f1_score(targets, predicted, average="macro"),
        "accuracy": metrics.accuracy_score(targets, predicted),
        "brier": metrics.brier_score_loss(targets, probs, labels=labels),
        "log_loss": metrics.log_loss(targets, probs, labels=labels),
    }
    found = measure(probs, targets, None)
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert "auroc" not in found


def test_two_classes_worked_by_hand():
    probs = np.array([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0, 1]])
    found = measure(probs, np.array([0, 1, 1, 1]), positive=0)
    assert found["ece"] == pytest.approx((2 * 0.4 + 0.3 + 0) / 4)
    assert found["auprc"] == pytest.approx(0.5)
    assert found["auroc"] == pytest.approx(2.5 / 3)


def test_a_class_that_the_pool_lacks_is_an_error_with_a_finite_loss():
    found = measure(np.array([[1.0, 0], [1, 0]]), np.array([0, 2]), None)
    assert (found["accuracy"], found["brier"]) == (0.5, 1)
    assert np.isfinite(found["log_loss"])
