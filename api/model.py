"""A trained model: a project's, or one that was saved."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bemps.evaluation import Evaluation, gold_source
from bemps.messages import translated
from bemps.values import Label, Rows, as_frame, class_values
from bemps_core import trust as trusting
from bemps_core.data.reading import Reading
from bemps_core.data.sources import read_source
from bemps_core.errors import UserError
from bemps_core.gold.figures import evaluate_model
from bemps_core.storage.exported import is_model, model_risks

if TYPE_CHECKING:
    from bemps_core import model as core


class Model:
    """What `Project.model` and `load_model` give. It reads a list of texts, or a DataFrame with its columns."""

    def __init__(self, model: "core.Model") -> None:
        self._model = model

    def __repr__(self) -> str:
        return f"<bemps.Model of {self.classes}, reading {self._model.text or list(self._model.features)}>"

    @property
    def classes(self) -> list[Label]:
        """In the order of the columns of `predict_proba`."""
        return class_values(self._model.classes)

    @property
    def classes_(self) -> NDArray[Any]:
        """The same as an array, under scikit-learn's name."""
        return np.asarray(pd.Series(self.classes))

    def predict_proba(self, rows: Rows) -> NDArray[np.float64]:
        """Each class's probability: [rows, classes]. A row with nothing to read gets NaN."""
        with translated():
            split = read_source(as_frame(rows, self._model.text, self._model.features)).train
            return np.concatenate(list(self._model.probabilities_in_chunks(split)), dtype=np.float64)

    def predict(self, rows: Rows) -> NDArray[Any]:
        """Each row's likeliest class: [rows]. A row with nothing to read gets None."""
        probs = self.predict_proba(rows)
        labels, is_empty = self.classes_[probs.argmax(1)], np.isnan(probs[:, 0])
        return np.where(is_empty, np.array(None), labels) if is_empty.any() else labels

    def evaluate(
        self,
        gold: pd.DataFrame | str | PathLike[str],
        *,
        label_column: str | int | None = None,
        sheet: str | None = None,
        header: bool | None = None,
        encoding: str | None = None,
    ) -> Evaluation:
        """Measure it on labelled rows. Unlike a project, it cannot tell whether it learnt from any of them."""
        with translated() as told:
            facts = evaluate_model(self._model, gold_source(gold, Reading(sheet, header, encoding), label_column))
            told += facts["notes"]
            return Evaluation(facts)

    def threshold(self, min_accuracy: float) -> float | None:
        """The least confidence at which rows have this accuracy, with 90% confidence. None if none is known to."""
        with translated():
            return self._model.promise(min_accuracy).threshold

    def decide(self, rows: Rows, min_accuracy: float) -> NDArray[np.str_]:
        """For each row, "auto" if its confidence reaches that `threshold`, and otherwise "review": [rows]."""
        with translated():
            promise = self._model.promise(min_accuracy)
        return promise.decisions(self.predict_proba(rows).max(1))

    def save(self, folder: str | PathLike[str], *, force: bool = False) -> None:
        """Write an MLflow model that stands alone. `force` also replaces a model that is not known as your own."""
        from bemps.tracking.models import save_model

        with translated():
            save_model(self._model, Path(folder).expanduser(), force)


def load_model(folder: str | PathLike[str], *, trust: bool = False) -> Model:
    """Open a model that was saved or exported. The copy of the code that it carries is never run.

    Someone else's model that names a plug-in is refused, unless `trust` says that the plug-in may be imported.
    """
    from bemps_core import model as core

    path = Path(folder).expanduser().resolve()
    with translated():
        if not is_model(path):
            raise UserError(f"{folder} is not a saved model. For a project's, use bemps.Project(path).model().")
        if trust:
            trusting.trust(path, model_risks(path))
        return Model(core.Model.open(path))
