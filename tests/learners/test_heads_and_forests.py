import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from bemps_core.errors import UserError
from bemps_core.features.base import Vectors
from bemps_core.learners.base import Labels
from bemps_core.learners.forest import Forest
from bemps_core.learners.probe import Probe

TARGETS = np.array([0, 0, 0, 1, 1, 2] * 20)
FEATURES = (np.eye(4)[TARGETS] + np.random.default_rng(0).normal(size=(120, 4)) / 5).astype(np.float32)
LEARNERS = [
    Probe(),
    Forest(trees=10),
    Forest(classifier="sklearn.svm:LinearSVC"),
    Forest(classifier="sklearn.ensemble:ExtraTreesClassifier", classifier_options={"n_estimators": 9}),
]


def predict(learner, rows, member=0, seed=0):
    rows = np.array(rows)
    labels = Labels(rows, TARGETS[rows], 3)
    probs = (fitted := learner.fit(Vectors.of(FEATURES[:60]), labels, seed, member)).predict_proba(
        test := Vectors.of(FEATURES[60:])
    )
    assert np.array_equal(learner.load(fitted.arrays(), seed, member).predict_proba(test), probs)
    return probs


@pytest.mark.parametrize("learner", LEARNERS)
def test_it_learns_and_its_members_differ(learner):
    assert (predict(learner, range(60)).argmax(1) == TARGETS[60:]).mean() > 0.9
    first, again, second = (predict(learner, range(20), member) for member in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("member", [0, 1])
@pytest.mark.parametrize("rows", [[5], [0, 1, 2], [0, 1, 2, 5], [3, 5]])
@pytest.mark.parametrize("learner", LEARNERS)
def test_missing_classes_and_lone_labels_still_give_probabilities(learner, rows, member):
    probs = predict(learner, rows, member)
    assert probs.shape == (60, 3)
    np.testing.assert_allclose(probs.sum(1), 1, atol=1e-5)
    seen = np.isin(TARGETS[60:], TARGETS[rows])
    assert np.isin(probs.argmax(1)[seen], TARGETS[rows]).mean() > 0.7


def test_the_head_is_balanced_logistic_regression():
    with_ones = np.column_stack([FEATURES, np.full(120, 0.1**0.5)])
    reference = LogisticRegression(C=20, class_weight="balanced", fit_intercept=False, tol=1e-8)
    expected = reference.fit(with_ones[:60], TARGETS[:60]).predict_proba(with_ones[60:])
    np.testing.assert_allclose(predict(Probe(without=("calibration",)), range(60)), expected, atol=3e-3)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (Forest(classifier="sklearn.linear_model:Ridge"), "must be a scikit-learn classifier"),
        (Forest(classifier_options={"depth": 3}), "depth"),
        (Forest(classifier="sklearn.neighbors:KNeighborsClassifier"), "failed on 2 labels"),
    ],
)
def test_a_classifier_that_cannot_work_is_named(learner, message):
    with pytest.raises(UserError, match=message):
        predict(learner, [0, 3])


def test_members_differ_even_if_the_user_fixes_the_forests_seed():
    forest = Forest(trees=10, classifier_options={"random_state": 0})
    assert not np.array_equal(predict(forest, range(20), 1), predict(forest, range(20), 2))
