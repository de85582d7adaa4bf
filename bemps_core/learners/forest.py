"""A class-balanced random forest, or any scikit-learn classifier in its place."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bemps_core.errors import UserError, one_line
from bemps_core.features.base import Arrays, Featurizer, Floats, Vectors
from bemps_core.learners.base import Fitted, Labels, Learner, member_generator
from bemps_core.learners.estimators import (
    estimator_arrays,
    estimator_probabilities,
    probabilities_from,
    round_thresholds,
    trees_of,
)
from bemps_core.learners.stacking import Stacked, stack
from bemps_core.plugins import load_plugin, require_source


@dataclass(frozen=True)
class FittedEstimator(Fitted):
    """It could be stored only as a pickle, so its labelled rows are stored instead, and it is fitted again."""

    estimator: Any
    rows: Floats
    labels: Labels
    seen: NDArray[np.int64]
    """The classes that it was trained on."""

    def predict_proba(self, features: Vectors) -> Floats:
        probs = np.zeros((len(features), self.labels.classes), np.float32)
        with _explained(self.estimator, self.labels):
            is_trivial = not len(features) or len(self.seen) < 2
            probs[:, self.seen] = 1 if is_trivial else estimator_probabilities(self.estimator, features.dense)
        return probs

    def arrays(self) -> Arrays:
        return {"rows": self.rows, "targets": self.labels.targets, "classes": np.array([self.labels.classes])}

    def without_rows(self) -> "StoredEstimator":
        is_seen = np.isin(np.arange(self.labels.classes), self.seen)
        arrays = estimator_arrays(self.estimator, self.rows) if is_seen.sum() > 1 else {}
        if arrays is None:
            raise UserError(
                f"This {type(self.estimator).__name__} cannot be exported: it could be stored only with your labelled "
                "rows or as a pickle. Forests, gradient boosting, linear models and MLPClassifier can be. Change "
                "classifier in the project's bemps.toml, or classify new rows with: bemps predict PROJECT DATA"
            )
        return StoredEstimator(arrays, is_seen)


@dataclass(frozen=True)
class StoredEstimator(Fitted):
    """It predicts as the estimator did, and holds no training row."""

    parts: Arrays
    """Its trees or layers."""
    is_seen: NDArray[np.bool_]
    """The classes that had a label."""

    def predict_proba(self, features: Vectors) -> Floats:
        probs = np.zeros((len(features), len(self.is_seen)), np.float32)
        probs[:, self.is_seen] = probabilities_from(self.parts, features.dense) if self.is_seen.sum() > 1 else 1
        return probs

    def arrays(self) -> Arrays:
        return self.parts | {"is_seen": self.is_seen}

    def without_rows(self) -> "StoredEstimator":
        return self


@dataclass(frozen=True, kw_only=True)
class Forest(Learner):
    """A forest's committee is groups of trees; another classifier's is copies on their own splits."""

    trees: int = 100
    classifier: str | None = None
    classifier_options: dict[str, Any] = field(default_factory=dict)
    rounds_thresholds: bool = True
    """Format 1's forests did not, and are fitted again as they were."""

    reads_students: ClassVar[bool] = True

    def fit(self, features: Vectors, labels: Labels, seed: int, member: int) -> Fitted:
        fitted = self._fit_to_labels(features, labels, seed, member)
        if features.students is None:
            return fitted
        smaller = replace(self, trees=-(-self.trees // 4), rounds_thresholds=False)
        return stack(fitted, lambda some: smaller._fit_to_labels(features, some, seed, member), features, labels)

    def _fit_to_labels(self, features: Vectors, labels: Labels, seed: int, member: int) -> FittedEstimator:
        generator, training = member_generator(seed, labels, member), labels
        if member and self.classifier:
            training, _ = labels.split(generator)
        rows, estimator = features.dense[training.rows], self.estimator(member)
        # Members need seeds of their own even if the user fixed one, or they would all agree.
        states = [k for k, v in estimator.get_params().items() if k.endswith("random_state") and (member or v is None)]
        estimator.set_params(**dict.fromkeys(states, int(generator.integers(2**31))))
        if len(np.unique(training.targets)) > 1:
            with _explained(estimator, training):
                estimator.fit(rows, training.targets)
            estimator = getattr(estimator, "best_estimator_", estimator)
            # Here and not in an export, so that both predict the same. The committee is never exported.
            if self.rounds_thresholds and not member and (trees := trees_of(estimator)):
                round_thresholds(trees, rows)
        return FittedEstimator(estimator, features.dense[labels.rows], labels, np.unique(training.targets))

    def load(self, arrays: Arrays, seed: int, member: int) -> Fitted:
        return Stacked.around(self._load_own(arrays, seed, member), arrays)

    def _load_own(self, arrays: Arrays, seed: int, member: int) -> Fitted:
        if "is_seen" in arrays:
            return StoredEstimator(arrays, arrays["is_seen"])
        labels = Labels(np.arange(len(arrays["rows"])), arrays["targets"], int(arrays["classes"][0]))
        return self._fit_to_labels(Vectors.of(arrays["rows"]), labels, seed, member)

    def check(self) -> None:
        self.estimator()

    def for_export(self, featurizer: Featurizer, members: list[Any]) -> tuple[Learner, Featurizer, list[Any]]:
        return Forest(), featurizer.without_ngrams(), [fitted.without_rows() for fitted in members]

    def as_in_format(self, version: int) -> Learner:
        return replace(self, rounds_thresholds=version > 1)

    def estimator(self, member: int = 0) -> Any:
        from sklearn.base import BaseEstimator, is_classifier
        from sklearn.ensemble import RandomForestClassifier

        build, options = RandomForestClassifier, self.classifier_options
        if self.classifier:
            require_source(self.classifier, self.source)
            build = load_plugin(self.classifier)
        else:
            trees = max(1, self.trees // self.members) if member else self.trees
            options = {"class_weight": "balanced", "n_estimators": trees} | options
        try:
            estimator = build(**options)
        except TypeError as error:
            raise UserError(f"The classifier cannot be built from classifier_options: {error}") from error
        if not isinstance(estimator, BaseEstimator) or not is_classifier(estimator):
            raise UserError(f'"{self.classifier}" must be a scikit-learn classifier, or return one.')
        return estimator


@contextmanager
def _explained(estimator: Any, labels: Labels) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UserError(f"{type(estimator).__name__} failed on {len(labels)} labels: {one_line(error)}") from error
