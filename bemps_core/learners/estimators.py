"""A fitted scikit-learn classifier as arrays that predict the same, without a pickle and without its training rows.

Its scores are a sum of trees or a stack of layers, and a link turns them into probabilities. Nothing is taken on trust:
arrays are given out only if they reproduce the estimator's own probabilities.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from bemps_core.features.base import Arrays

Floats = NDArray[np.floating[Any]]

_TRIALS = 500
# Stored arrays name an activation by its place here, so new ones go last.
_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda values: values,
    "relu": lambda values: values.clip(min=0),
    "tanh": np.tanh,
    "logistic": expit,
}


@dataclass(frozen=True)
class Tree:
    """Views of a tree's nodes. The root is first, and a row goes right if its feature exceeds the threshold."""

    feature: NDArray[np.integer[Any]]
    threshold: NDArray[np.float64]
    left: NDArray[np.integer[Any]]
    right: NDArray[np.integer[Any]]
    is_leaf: NDArray[np.bool_]
    value: Floats
    """What each node adds to the estimator's outputs: [nodes, outputs]."""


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


def estimator_probabilities(estimator: Any, rows: Floats) -> Any:
    """[rows, classes], also from a classifier that gives only margins or only predictions."""
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(rows)
    if hasattr(estimator, "decision_function"):
        return _softmax(estimator.decision_function(rows).reshape(len(rows), -1))
    return estimator.predict(rows)[:, None] == estimator.classes_


def trees_of(estimator: Any) -> list[Tree]:
    """Those of a tree, a forest or gradient boosting; none for any other estimator."""
    from sklearn import ensemble, tree

    if isinstance(estimator, tree.DecisionTreeClassifier):
        return [_tree(estimator.tree_, estimator.tree_.value[:, 0])]
    if isinstance(estimator, ensemble.RandomForestClassifier | ensemble.ExtraTreesClassifier):
        return [_tree(one.tree_, one.tree_.value[:, 0] / len(estimator)) for one in estimator]
    if isinstance(estimator, ensemble.GradientBoostingClassifier):
        steps = estimator.learning_rate * np.eye(estimator.n_trees_per_iteration_)
        return [
            _tree(one.tree_, one.tree_.value[:, 0] * step)
            for stage in estimator.estimators_
            for one, step in zip(stage, steps, strict=True)
        ]
    if isinstance(estimator, ensemble.HistGradientBoostingClassifier):
        return [
            _histogram_tree(one.nodes, output)
            for stage in estimator._predictors
            for one, output in zip(stage, np.eye(len(stage)), strict=True)
        ]
    return []


def round_thresholds(trees: list[Tree], rows: Floats) -> None:
    """Move each threshold to a round number near the middle of the gap between the training rows that it lies in.

    No training row changes sides. A threshold comes as the midpoint of two rows' values, and the three midpoints
    between three rows would give their values exactly.
    """
    splits = [np.flatnonzero(~tree.is_leaf) for tree in trees]
    features = np.concatenate([tree.feature[nodes] for tree, nodes in zip(trees, splits, strict=True)])
    thresholds = np.concatenate([tree.threshold[nodes] for tree, nodes in zip(trees, splits, strict=True)])
    for feature in np.unique(features):
        values, chosen = np.unique(rows[:, feature]).astype(np.float64), features == feature
        steps = 2 ** np.floor(np.log2(np.diff(values) / 4))
        middles = ((values[:-1] + values[1:]) / 2 / steps).round() * steps
        thresholds[chosen] = middles[values[1:-1].searchsorted(thresholds[chosen], "right")]
    parts = np.split(thresholds, np.cumsum([len(nodes) for nodes in splits[:-1]], dtype=int))
    for tree, nodes, part in zip(trees, splits, parts, strict=True):
        tree.threshold[nodes] = part


def _tree(nodes: Any, value: Floats) -> Tree:
    left, right = nodes.children_left, nodes.children_right
    return Tree(nodes.feature, nodes.threshold, left, right, left < 0, value)


def _histogram_tree(nodes: Any, output: Floats) -> Tree:
    splits = (nodes[name] for name in ("feature_idx", "num_threshold", "left", "right"))
    return Tree(*splits, is_leaf=nodes["is_leaf"] > 0, value=np.outer(nodes["value"], output))  # type: ignore[misc]


def _tree_arrays(trees: list[Tree]) -> Arrays:
    """All nodes in one list. Nothing says how many rows reached a node."""
    roots = np.cumsum([0, *(len(tree.is_leaf) for tree in trees[:-1])])
    is_leaf = np.concatenate([tree.is_leaf for tree in trees])
    children = np.vstack(
        [np.column_stack([tree.left, tree.right]) + root for tree, root in zip(trees, roots, strict=True)]
    )
    # A leaf has no children, and in their place its number among the leaves, as a negative number.
    children[is_leaf] = ~np.arange(is_leaf.sum())[:, None]
    return {
        "roots": roots,
        "children": children.astype(np.int32),
        "features": np.concatenate([tree.feature for tree in trees]).astype(np.int32) * ~is_leaf,
        "thresholds": np.concatenate([tree.threshold for tree in trees]) * ~is_leaf,
        "leaves": np.vstack([tree.value[tree.is_leaf] for tree in trees], dtype=np.float32),
    }


def _sum_of_trees(arrays: Arrays, rows: Floats) -> NDArray[np.float64]:
    """[rows, features] -> [rows, outputs]"""
    children, features, thresholds = arrays["children"], arrays["features"], arrays["thresholds"]
    if ((children >= 0) & (children <= np.arange(len(children))[:, None])).any():
        raise ValueError("a tree has a loop")
    total = np.zeros((len(rows), arrays["leaves"].shape[1]))
    for root in arrays["roots"]:
        nodes, moving = np.full(len(rows), root), np.arange(len(rows))
        while len(moving):
            here = nodes[moving]
            nodes[moving] = here = children[here, (rows[moving, features[here]] > thresholds[here]).astype(np.intp)]
            moving = moving[here >= 0]
        total += arrays["leaves"][~nodes]
    return total


def _softmax(scores: Floats) -> Floats:
    """Of two classes, scikit-learn scores only the second."""
    return np.asarray(softmax(np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores, axis=1))


def _one_against_the_rest(scores: Floats) -> Floats:
    probs = expit(scores).clip(min=1e-300)
    return np.asarray(probs / probs.sum(1, keepdims=True))


def _forms(estimator: Any, width: int) -> Iterator[Arrays]:
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import Pipeline

    if trees := trees_of(estimator):
        yield (arrays := _tree_arrays(trees)) | {"start": np.zeros(1)}
        if hasattr(estimator, "decision_function"):
            origin = np.zeros((1, width), np.float32)
            yield arrays | {"start": estimator.decision_function(origin) - _sum_of_trees(arrays, origin)}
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
        return np.asarray(_sum_of_trees(arrays, rows) + arrays["start"])
    for number, activation in enumerate(arrays["activations"]):
        layer = arrays[f"layer{number}"]
        rows = list(_ACTIVATIONS.values())[activation](rows @ layer[:-1] + layer[-1])
    return rows.astype(np.float64)


# Stored arrays name a link by its place here, so new ones go last.
_LINKS: list[Callable[[Floats], Floats]] = [lambda scores: scores, _softmax, _one_against_the_rest]
