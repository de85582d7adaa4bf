"""The learners of a project, as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_numeric_dtype
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import TruncatedSVD
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bemps.messages import translated
from bemps.values import as_frame, as_settings, spelt
from bemps_core.data.inputs import feature_types, read_inputs
from bemps_core.data.labels import in_words
from bemps_core.data.schema import find_columns
from bemps_core.data.sources import Split, read_source
from bemps_core.encoders.language import with_fitting_model
from bemps_core.errors import UserError, counted, suggest
from bemps_core.learners.base import Labels
from bemps_core.model import Model
from bemps_core.round.setup import best_recipe, make_recipe
from bemps_core.settings import Settings, check_for_project, check_suitable

_WIDEST = 512
"""A sparse matrix with more columns, such as word counts, is reduced to this many, and read as an embedding."""


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The model that a project would train, for texts or a table, with no project and no files.

    `X` is texts (a list, an array, a Series or a frame of one column), a DataFrame, a numeric array or a sparse
    matrix. In `y`, None or NaN marks an unlabelled row, from which the model also learns. For texts, labels that
    are words help the model by their meaning.

    Parameters
    ----------
    preset : "fast", "best", "forest" or "paper"
        The learner. By default a table gets the forest, and texts and wide sparse matrices the fast linear head.
    model : str
        The encoder of texts, as a Hugging Face name or a folder. By default it is chosen for the texts' language.
    descriptions : dict
        What each class means, by its label.
    text_column, feature_columns : str or list of str
        The columns of a DataFrame to read. By default they are found as in a project.
    settings : dict
        Any other settings of the learner, such as `{"trees": 300}`.
    random_state : int, RandomState or None
        The seed.

    Attributes
    ----------
    classes_ : array
        The labels, in the order of the columns of `predict_proba`.
    notes_ : list of str
        What fitting had to say, such as which columns it left out.
    """

    def __init__(
        self,
        *,
        preset: str | None = None,
        model: str | None = None,
        descriptions: Mapping[Any, str] | None = None,
        text_column: str | Sequence[str] | None = None,
        feature_columns: Sequence[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.preset = preset
        self.model = model
        self.descriptions = descriptions
        self.text_column = text_column
        self.feature_columns = feature_columns
        self.settings = settings
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from every row of `X`, and from the labels that `y` has."""
        with translated(notes := list[str]()) as told:
            if y is None:
                raise UserError("Classifier requires y to be passed, but the target y is None.")
            own = {key: value for key, value in self.get_params(deep=False).items() if key in Settings.model_fields}
            settings = as_settings({**(self.settings or {}), **{k: v for k, v in own.items() if v is not None}})
            check_for_project(settings)
            state = self.random_state
            seed = int(state if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31))
            is_wide = issparse(X) and X.ndim == 2 and X.shape[1] > _WIDEST
            self._svd = TruncatedSVD(min(_WIDEST, X.shape[0]), random_state=seed).fit(X) if is_wide else None
            split = self._read(X, reset=True)
            classes, targets = _classes(y)
            check_consistent_length(split.frame, targets)

            text, features = _columns(split, settings, told)
            types = feature_types(split, features, told)
            inputs = read_inputs(split, text, types, told)
            is_readable = inputs.notna().any(axis="columns").to_numpy()
            if empty := int((~is_readable & (targets >= 0)).sum()):
                told.append(f"Left out {counted(empty, 'labelled row')} of X with nothing to read.")
            inputs, targets = inputs[is_readable], targets[is_readable]
            labels = Labels(np.flatnonzero(targets >= 0), targets[targets >= 0], len(classes))
            counts = np.bincount(labels.targets, minlength=len(classes))
            if (seen := int((counts > 0).sum())) < 2:
                raise UserError(f"A model needs labels of two classes or more, and y has {seen} class.")

            kind = "text" if text else "table"
            if text:
                settings = with_fitting_model(settings, list(inputs["text"]), told)
            elif is_wide and not (settings.preset or settings.classifier):
                settings = settings.model_copy(update={"preset": "fast"})
            check_suitable(settings := settings.resolved(kind), kind, "X")
            recipe, names = make_recipe(settings, kind), [spelt(label) for label in classes]
            recipe = best_recipe(recipe, settings) if settings.preset == "best" else recipe
            if unknown := sorted(settings.descriptions.keys() - set(names)):
                told.append(f'"{unknown[0]}" has a description, but no label in y. {suggest(unknown[0], names)}')
            meanings = [in_words(name, settings.descriptions.get(name, "")) for name in names]
            found = recipe.inputs.featurizer.fit(recipe.inputs.encoder, inputs, inputs[:0], meanings)
            members = [recipe.learner.fit(found.pool, labels, seed, member) for member in recipe.learner.predictors]
            self._model = Model(names, text, types, found.featurizer, recipe.learner, members, seed)
        self.classes_, self.notes_, self._shares = classes, notes, counts / counts.sum()
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each class's probability: [rows, classes]. A row with nothing to read gets the labels' shares."""
        check_is_fitted(self, "classes_")
        with translated():
            chunks = self._model.probabilities_in_chunks(self._read(X, reset=False))
            probs = np.concatenate(list(chunks), dtype=np.float64)
        return np.asarray(np.where(np.isnan(probs), self._shares, probs / probs.sum(1, keepdims=True)))

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest class: [rows]."""
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        check_consistent_length(predicted := self.predict(X), labels := _labels(y), sample_weight)
        known = pd.notna(labels)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(predicted[known] == labels[known], weights=weights)) if known.any() else np.nan

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _read(self, X: Any, reset: bool) -> Split:
        """A DataFrame's columns are known by their names, and any others by their order. The index is no input."""
        is_named = hasattr(X, "columns")
        X = np.asarray(X) if hasattr(X, "__array__") and not is_named else X
        if not (issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind not in "OUS")):
            X = as_frame(X).infer_objects()
            X = X.to_numpy() if not is_named and len(X) and all(map(is_numeric_dtype, X.dtypes)) else X
        if not isinstance(X, pd.DataFrame):
            X = check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan", estimator=self)
        if reset:
            validate_data(self, X if is_named and _has_names(X) else np.empty((0, X.shape[1])), skip_check_array=True)
        elif not is_named and X.shape[1] != self.n_features_in_ and not (self._model.text and X.shape[1] == 1):
            raise UserError(
                f"X has {X.shape[1]} features, but Classifier is expecting {self.n_features_in_} features as input."
            )
        if self._svd:
            X = pd.DataFrame({"embedding": list(self._svd.transform(X))})
        frame = pd.DataFrame(X.toarray() if issparse(X) else X).reset_index(drop=True)
        if reset:
            self._names, self._is_named = frame.columns, is_named
        elif frame.shape[1] == len(self._names) and not (is_named and self._is_named):
            frame = frame.set_axis(self._names, axis="columns")
        return Split("X", read_source(frame).train.frame)


def _has_names(frame: pd.DataFrame) -> bool:
    return all(isinstance(name, str) for name in frame.columns)


def _holds_texts(cells: pd.Series) -> bool:
    return bool(infer_dtype(cells.dropna()) in ("string", "empty"))


def _columns(split: Split, settings: Settings, notes: list[str]) -> tuple[list[str], list[str]]:
    """The text's and the features'. Numbers are all features, and a lone column of strings is a text."""
    frame = split.frame
    if not (settings.text_column or settings.feature_columns):
        if len(frame.columns) == 1 and _holds_texts(frame.iloc[:, 0]):
            return list(frame), []
        if len(frame.columns) == 1 or all(map(is_numeric_dtype, frame.dtypes)):
            return [], list(frame)
    found = find_columns(split, settings.text_column, feature_columns=settings.feature_columns, needs_label=False)
    notes += [note for note in found.notes if "--label-column" not in note]
    return found.text, found.features


def _labels(y: Any) -> NDArray[Any]:
    """By way of pandas, since NumPy would make a string of a NaN among strings."""
    if isinstance(y, list | tuple) and not (y and isinstance(y[0], list | np.ndarray)):
        y = pd.Series(y, dtype=object)
    if isinstance(y, pd.Series):
        return np.asarray(y if isinstance(y.dtype, np.dtype) else y.astype(object))
    return np.asarray(column_or_1d(np.asarray(y), warn=True))


def _classes(y: Any) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The distinct labels, sorted if they can be, and each row's position among them, or -1."""
    targets, distinct = pd.factorize(_labels(y))
    classes = np.asarray(pd.Series(distinct).infer_objects()) if distinct.dtype == object else distinct
    if classes.dtype.kind == "f":
        check_classification_targets(classes)
    order = np.arange(len(classes))
    with suppress(TypeError):
        order = np.argsort(classes)
    return classes[order], np.append(order.argsort(), -1)[targets]
