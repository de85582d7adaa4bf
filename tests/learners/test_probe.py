from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from bemps_core.evaluation.metrics import measure
from bemps_core.features.base import TextPrior, Vectors
from bemps_core.learners.base import Labels
from bemps_core.learners.probe import Probe, logistic
from bemps_core.learners.probe.logistic import Head
from bemps_core.learners.probe.refinements import layer_weights, self_train

CLASSES, WIDTH, ROWS = 3, 40, 1500


def world(distance=0.35, seed=0):
    """Gaussian classes in the first of two blocks, and noise in the second."""
    generator = np.random.default_rng(seed)
    targets = generator.integers(CLASSES, size=2 * ROWS)
    rows = generator.normal(size=(2 * ROWS, 2 * WIDTH)) / WIDTH**0.5
    centres = np.eye(CLASSES, 2 * WIDTH) * distance
    rows = (rows + centres[targets] - centres.mean(0)).astype(np.float32)
    inputs = {
        "pool": rows[:ROWS],
        "test": rows[ROWS:],
        "blocks": np.repeat([0, 1], WIDTH),
        "covariance": rows[:ROWS].T @ rows[:ROWS],
        "names": (centres - centres.mean(0)).T.astype(np.float32) * 12,
    }
    return inputs, targets


def figures(inputs, targets, rows, *without):
    learner, labels = Probe(without=without), Labels(np.array(rows), targets[rows], CLASSES)
    pool = replace(Vectors.of(inputs["pool"]), prior=TextPrior(*(inputs[name] for name in TextPrior._fields)))
    return measure(learner.fit(pool, labels, 0, 0).predict_proba(Vectors.of(inputs["test"])), targets[ROWS:], None)


def accuracy(change, labels, *without):
    worlds = [world(seed=seed) for seed in range(4)]
    return np.mean([figures(i | change(i), t, range(labels), *without)["accuracy"] for i, t in worlds])


def test_true_names_help_and_misleading_ones_are_overruled():
    nameless = accuracy(lambda _: {}, 26, "names")
    assert accuracy(lambda _: {}, 26) > nameless + 0.04
    junk = np.random.default_rng(0).normal(size=(2 * WIDTH, CLASSES)).astype(np.float32)
    assert accuracy(lambda _: {"names": junk}, 26) > nameless - 0.03
    swapped = accuracy(lambda inputs: {"names": inputs["names"][:, [1, 0, 2]].copy()}, 100)
    assert swapped > accuracy(lambda _: {}, 100, "names") - 0.02


@pytest.mark.parametrize("ingredient", ["self-training", "weighting"])
def test_each_ingredient_helps_where_its_assumption_holds(ingredient):
    assert accuracy(lambda _: {}, 60, "names") > accuracy(lambda _: {}, 60, "names", ingredient) + 0.01


def test_the_shares_maximise_the_marginal_likelihood():
    generator = np.random.default_rng(0)
    blocks = [generator.normal(size=(300, 12)) / 12**0.5 for _ in range(2)]
    targets = (blocks[0][:, :4] + 0.6 * blocks[1][:, :4]).argmax(1)
    outputs = (np.eye(4)[targets] - 1 / 4) * 2

    def loss(logs):
        covariance = sum(t * k for t, k in zip(np.exp(logs), [*(b @ b.T for b in blocks), np.eye(300)], strict=True))
        return (
            3 * np.linalg.slogdet(covariance + 0.05)[1] + (outputs * np.linalg.solve(covariance + 0.05, outputs)).sum()
        )

    best = np.exp(minimize(loss, np.zeros(3)).x[:2]) ** 2
    shares = layer_weights([torch.tensor(b).float() for b in blocks], torch.tensor(targets), torch.ones(300), 4)
    np.testing.assert_allclose(shares, best / best.sum(), atol=0.03)


@pytest.mark.parametrize("basis", [2000, 60])
def test_ngrams_are_features_like_any_other_however_many_labels_there_are(basis, monkeypatch):
    monkeypatch.setattr(logistic, "_BASIS", basis)
    generator = np.random.default_rng(0)
    dense, ngrams = generator.normal(size=(150, 5)).astype("f") / 2, (generator.random((150, 9)) < 0.3).astype("f")
    targets = (dense[:, :3] + ngrams[:, :3] + generator.normal(size=(150, 3)) / 2).argmax(1)
    rows, shares = Vectors(dense, csr_array(ngrams)), torch.linspace(0.1, 1, 5)
    head = logistic.Problem(rows, torch.tensor(targets), shares, 0.25, torch.zeros(5, 3), 2.0).fit()

    plain = np.column_stack([dense * shares.sqrt().numpy(), ngrams * 0.5, np.full(150, 0.1**0.5)])
    expected = LogisticRegression(C=2, class_weight="balanced", fit_intercept=False, tol=1e-8).fit(plain, targets)
    np.testing.assert_allclose(head.logits(rows).softmax(1), expected.predict_proba(plain), atol=0.01)


def test_self_training_averages_the_head_with_a_discriminant_of_its_own_labels():
    pool = world()[0]["pool"].astype(np.float64)
    weights = np.random.default_rng(1).normal(size=(2 * WIDTH, CLASSES))
    expected = logits = pool @ weights
    for _ in range(2):
        probs = softmax(2 * expected, axis=1)
        means = [np.average(pool, 0, probs[:, k]) for k in range(CLASSES)]
        within = sum((probs[:, k] * (pool - mean).T) @ (pool - mean) for k, mean in enumerate(means))
        inverse = np.linalg.inv(within + 0.3 * np.eye(2 * WIDTH))
        scores = np.column_stack([(pool - mean / 2) @ inverse @ mean for mean in means])
        expected = (logits + scores * np.sqrt(logits.var(1).mean() / scores.var(1).mean())) / 2

    rows = Vectors.of(pool.astype("f"))
    head = Head(torch.tensor(weights).float(), torch.zeros(0, CLASSES), torch.zeros(CLASSES), torch.zeros(0, CLASSES))
    _, trained = self_train([head.scaled(-2), head], rows, rows.tensor.T @ rows.tensor, torch.ones(2 * WIDTH))
    np.testing.assert_allclose(trained.logits(rows), expected, atol=0.01)


@pytest.mark.parametrize("distance", [0.1, 0.4])
def test_confidence_matches_accuracy_on_easy_and_hopeless_tasks(distance):
    inputs, targets = world(distance)
    assert figures(inputs, targets, range(400))["ece"] < 0.06


def test_an_uncalibrated_head_is_too_sure_of_a_hopeless_task():
    inputs, targets = world(0.1)
    assert figures(inputs, targets, range(400), "calibration")["ece"] > 0.1
