"""A fitted scikit-learn classifier as arrays that predict the same, without a pickle and without its training rows.

Its scores are a sum of trees or a stack of layers, and a link turns them into probabilities. Nothing is taken on trust:
arrays are given out only if they reproduce the estimator's own probabilities.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from bemps_core.features.base import Arrays
from bemps_core.learners.trees import Floats, sum_of_trees, tree_arrays, trees_of

_TRIALS = 500


def estimator_probabilities(estimator: Any, rows: Floats) -> Any:
    """[rows, classes], also from a classifier that gives only margins or only predictions."""
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(rows)
    if hasattr(estimator, "decision_function"):
        return _softmax(estimator.decision_function(rows).reshape(len(rows), -1))
    return estimator.predict(rows)[:, None] == estimator.classes_


def _softmax(scores: Floats) -> Floats:
    """Of two classes, scikit-learn scores only the second."""
    return np.asarray(softmax(np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores, axis=1))


def _one_against_the_rest(scores: Floats) -> Floats:
    probs = expit(scores).clip(min=1e-300)
    return np.asarray(probs / probs.sum(1, keepdims=True))


# Stored arrays name a link and an activation by its place here, so new ones go last.
_LINKS: list[Callable[[Floats], Floats]] = [lambda scores: scores, _softmax, _one_against_the_rest]
_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda values: values,
    "relu": lambda values: values.clip(min=0),
    "tanh": np.tanh,
    "logistic": expit,
}


def estimator_arrays(estimator: Any, rows: Floats) -> Arrays | None:
    """None if it has no such form. Nearest neighbours and kernel machines, for example, are made of their `rows`."""
    trials = np.vstack([rows[:_TRIALS], np.random.default_rng(0).permuted(rows[:_TRIALS], axis=0) * 1.1])
    expected = estimator_probabilities(estimator, trials)
    for arrays in _forms(estimator, rows.shape[1]):
        scores = _scores(arrays, trials)
        for number, link in enumerate(_LINKS):
            if (probs := link(scores)).shape == expected.shape and np.allclose(probs, expected, atol=1e-3):
                return arrays | {"link": np.array([number])}
    return None


def probabilities_from(arrays: Arrays, rows: Floats) -> Floats:
    return _LINKS[int(arrays["link"][0])](_scores(arrays, rows))


def _forms(estimator: Any, width: int) -> Iterator[Arrays]:
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import Pipeline

    if trees := trees_of(estimator):
        yield (arrays := tree_arrays(trees)) | {"start": np.zeros(1)}
        if hasattr(estimator, "decision_function"):
            origin = np.zeros((1, width), np.float32)
            yield arrays | {"start": estimator.decision_function(origin) - sum_of_trees(arrays, origin)}
        return
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if isinstance(last, MLPClassifier):
        weights, biases = list(last.coefs_), list(last.intercepts_)
        if last is not estimator and len(estimator) > 1:
            weights[0], biases[0] = _affine(lambda rows: estimator[:-1].transform(rows) @ weights[0] + biases[0], width)
        yield _layers(weights, biases, last.activation)
    elif hasattr(last, "coef_") and hasattr(estimator, "decision_function"):
        weight, bias = _affine(estimator.decision_function, width)
        yield _layers([weight], [bias], "identity")


def _affine(function: Callable[[Floats], Floats], width: int) -> tuple[Floats, Floats]:
    """The weights and the bias of a function, if it is linear. A pipeline's scalers are thereby folded in."""
    outputs = function(np.eye(width + 1, width)).reshape(width + 1, -1)
    return outputs[:-1] - outputs[-1], outputs[-1]


def _layers(weights: list[Floats], biases: list[Floats], activation: str) -> Arrays:
    layers = {f"layer{n}": np.vstack(pair) for n, pair in enumerate(zip(weights, biases, strict=True))}
    return layers | {"activations": np.array([list(_ACTIVATIONS).index(activation)] * (len(layers) - 1) + [0])}


def _scores(arrays: Arrays, rows: Floats) -> NDArray[np.float64]:
    if "roots" in arrays:
        return np.asarray(sum_of_trees(arrays, rows) + arrays["start"])
    for number, activation in enumerate(arrays["activations"]):
        layer = arrays[f"layer{number}"]
        rows = list(_ACTIVATIONS.values())[activation](rows @ layer[:-1] + layer[-1])
    return rows.astype(np.float64)
