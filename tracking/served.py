"""The code of an exported model. MLflow runs this file to load it, with `bemps_core` from the model's own copy."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

from bemps_core.data.sources import Split
from bemps_core.errors import UserError
from bemps_core.project.classifier import Classifier


class Served(PythonModel):
    def load_context(self, context: Any) -> None:
        self.classifier = Classifier.load(Path(context.artifacts["classifier"]), remember=False)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """MLflow has made a DataFrame of the input, with those of the signature's columns that it has."""
        frame = model_input.rename(columns={0: "text"} if list(model_input) == [0] else str)
        if frame.shape[0] == 1 and frame.size and all(map(_is_strings, frame.iloc[0])):
            frame = pd.DataFrame(frame.iloc[0].to_dict())  # MLflow takes a dictionary of such columns for one row.
        split = Split("The input", frame.reset_index(drop=True))
        try:
            predicted = self.classifier.predict(split, (params or {}).get("min_accuracy") or None)
        except UserError as error:
            needed = ", ".join(f'"{name}"' for name in self.classifier.model.text or self.classifier.model.features)
            raise MlflowException.invalid_parameter_value(f"{error} The model reads {needed}.") from error
        if predicted["prediction"].hasnans:
            predicted = predicted.astype(object).where(predicted.notna(), None)  # NaN is not JSON.
        return predicted.set_axis(frame.index)


def _is_strings(cell: object) -> bool:
    return isinstance(cell, list) and all(isinstance(item, str) for item in cell)


set_model(Served())
