"""A class-balanced random forest, or any scikit-learn classifier in its place."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bemps_core.errors import UserError
from bemps_core.learners.base import Arrays, Labels, Learner, Split, model_generator
from bemps_core.learners.estimator_arrays import estimator_arrays, estimator_probabilities, probabilities_from
from bemps_core.learners.trees import round_thresholds, trees_of
from bemps_core.phrases import one_line
from bemps_core.plugins import load_plugin, require_source

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class FittedForest:
    """The function from rows to their probabilities."""

    estimator: Any
    rows: Floats
    labels: Labels

    def __call__(self, rows: Floats) -> Floats:
        probs, seen = np.zeros((len(rows), self.labels.classes), np.float32), np.unique(self.labels.targets)
        with _explained(self.estimator, self.labels):
            probs[:, seen] = estimator_probabilities(self.estimator, rows) if len(rows) and len(seen) > 1 else 1
        return probs

    def arrays(self) -> Arrays:
        """What `stored_probabilities` needs to predict the same. They hold no training row."""
        is_seen = np.isin(np.arange(self.labels.classes), self.labels.targets)
        arrays = estimator_arrays(self.estimator, self.rows) if is_seen.sum() > 1 else {}
        if arrays is None:
            raise UserError(
                f"This {type(self.estimator).__name__} cannot be exported: it could be stored only with your labelled "
                "rows or as a pickle. Forests, gradient boosting, linear models and MLPClassifier can be. Change "
                "classifier in the project's bemps.toml, or classify new rows with: bemps predict PROJECT DATA"
            )
        return arrays | {"is_seen": is_seen}


def stored_probabilities(arrays: Arrays, rows: Floats) -> Floats:
    probs = np.zeros((len(rows), len(is_seen := arrays["is_seen"])), np.float32)
    probs[:, is_seen] = probabilities_from(arrays, rows) if is_seen.sum() > 1 else 1
    return probs


@dataclass(frozen=True, kw_only=True)
class Forest(Learner):
    """A forest's members are groups of trees; another classifier's are copies on their own splits."""

    trees: int = 100
    classifier: str | None = None
    classifier_options: dict[str, Any] = field(default_factory=dict)
    classifier_source: str = ""

    rounds_thresholds: ClassVar[bool] = True

    def train(self, inputs: Arrays, labels: Labels, extra: Labels, seed: int, model: int) -> Arrays:
        """A fitted estimator can be stored only as a pickle, so its predictions stand in for its weights."""
        predict = self.fit(inputs["pool"], labels, seed, model)
        return {split: predict(inputs[split]) for split in ("pool", "test")}

    def fit(self, pool: Floats, labels: Labels, seed: int, model: int) -> FittedForest:
        generator = model_generator(seed, labels, model)
        if model and self.classifier:
            labels, _ = labels.split(generator)
        rows, estimator = pool[labels.rows], self.estimator(model)
        # Members need seeds of their own even if the user fixed one, or they would all agree.
        states = [k for k, v in estimator.get_params().items() if k.endswith("random_state") and (model or v is None)]
        estimator.set_params(**dict.fromkeys(states, int(generator.integers(2**31))))
        if len(np.unique(labels.targets)) > 1:
            with _explained(estimator, labels):
                estimator.fit(rows, labels.targets)
            estimator = getattr(estimator, "best_estimator_", estimator)
            # Here and not in an export, so that both predict the same. Members are never exported.
            if self.rounds_thresholds and not model and (trees := trees_of(estimator)):
                round_thresholds(trees, rows)
        return FittedForest(estimator, rows, labels)

    def score(self, weights: Arrays, inputs: Arrays, split: Split, seed: int, model: int) -> Arrays:
        return {"probs": weights[split]}

    def estimator(self, model: int = 0) -> Any:
        from sklearn.base import BaseEstimator, is_classifier
        from sklearn.ensemble import RandomForestClassifier

        build, options = RandomForestClassifier, self.classifier_options
        if self.classifier:
            require_source(self.classifier, self.classifier_source)
            build = load_plugin(self.classifier)
        else:
            trees = max(1, self.trees // self.members) if model else self.trees
            options = {"class_weight": "balanced", "n_estimators": trees} | options
        try:
            estimator = build(**options)
        except TypeError as error:
            raise UserError(f"The classifier cannot be built from classifier_options: {error}") from error
        if not isinstance(estimator, BaseEstimator) or not is_classifier(estimator):
            raise UserError(f'"{self.classifier}" must be a scikit-learn classifier, or return one.')
        return estimator


class ForestOfFormat1(Forest):
    """A model of that format holds its labelled rows, and is fitted to them as it was when it was exported."""

    rounds_thresholds = False


@contextmanager
def _explained(estimator: Any, labels: Labels) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UserError(f"{type(estimator).__name__} failed on {len(labels)} labels: {one_line(error)}") from error
