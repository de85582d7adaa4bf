from dataclasses import replace

import numpy as np
import pytest

from bemps_core.features.base import Featurized, TextPrior, Vectors
from bemps_core.features.table import TableFeaturizer
from bemps_core.learners.base import Labels
from bemps_core.learners.forest import Forest
from bemps_core.learners.probe import Probe
from bemps_core.learners.students import with_students

CLASSES, ROWS = 4, 800


@pytest.fixture(params=[(Probe(), 60), (Forest(trees=40), 6)], ids=["head", "forest"])
def accuracy(request):
    """On new rows, with the first so many labels and a source that turns the true classes into its answers."""
    (learner, width), generator = request.param, np.random.default_rng(0)
    truth = np.arange(2 * ROWS) % CLASSES
    dense = (2.5 * np.eye(CLASSES, width)[truth] + generator.normal(size=(2 * ROWS, width))).astype("f") / width**0.5
    pool, test = Vectors.of(dense[:ROWS]), Vectors.of(dense[ROWS:])
    if isinstance(learner, Probe):
        learner = replace(learner, without=("self-training",))
        pool = replace(pool, prior=TextPrior(np.zeros(width, int), np.zeros((width, CLASSES), "f"), np.eye(width)))

    def measure(labels, *sources):
        named = np.array(
            [
                np.vstack([np.eye(CLASSES), np.zeros(CLASSES), np.ones(CLASSES)]).astype(bool)[source(truth[:ROWS])]
                for source in sources
            ]
        )
        found = with_students(Featurized(TableFeaturizer({}), pool, test), named)
        fitted = learner.fit(found.pool, Labels(np.arange(labels), truth[:labels], CLASSES), 0, 0)
        probs = learner.load(fitted.arrays(), 0, 0).predict_proba(found.test)
        np.testing.assert_allclose(probs, fitted.predict_proba(found.test), atol=1e-6)
        measure.on_pool = (fitted.predict_proba(found.pool).argmax(1) == truth[:ROWS]).mean()
        return (probs.argmax(1) == truth[ROWS:]).mean()

    return measure


def noisy(truth, share=0.3):
    generator = np.random.default_rng(1)
    return np.where(generator.random(len(truth)) < share, generator.integers(CLASSES, size=len(truth)), truth)


def random(truth):
    return noisy(truth, 1)


def test_suggestions_alone_give_a_model_that_beats_their_source(accuracy):
    assert accuracy(0, noisy) > 0.79  # The source is right on 0.775.


def test_suggestions_add_to_a_few_labels_even_beside_a_useless_source(accuracy):
    assert accuracy(8, noisy, random) > accuracy(8) + 0.05


def test_random_suggestions_do_no_harm(accuracy):
    assert accuracy(60, random) > accuracy(60) - 0.015


def test_labels_undo_a_sources_usual_confusion(accuracy):
    def swapped(truth):
        return np.array([1, 0, 2, 3])[truth]

    assert accuracy(0, swapped) < 0.55
    assert accuracy(60, swapped) > accuracy(60) - 0.015


def test_a_rule_that_finds_one_class_helps(accuracy):
    assert accuracy(8, lambda truth: np.where(truth == 2, 2, -1)) > accuracy(8)
    assert accuracy(60, lambda truth: np.where(truth == 2, 2, CLASSES)) > accuracy(60) - 0.015  # It saw no other row.


def test_the_pool_is_no_easier_for_having_taught_the_students(accuracy):
    on_new_rows = accuracy(0, lambda truth: truth)
    assert accuracy.on_pool < on_new_rows + 0.02
