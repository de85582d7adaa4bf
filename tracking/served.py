"""The code of an exported model. MLflow runs this file to load it, with `bemps_core` from the model's own copy."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

from bemps_core.data.sources import Split
from bemps_core.project.classifier import Classifier


class Served(PythonModel):
    def load_context(self, context: Any) -> None:
        self.classifier = Classifier.load(Path(context.artifacts["classifier"]), remember=False)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """The input can also be records, or a list of texts."""
        frame = pd.DataFrame([model_input] if isinstance(model_input, str) else model_input)
        if list(frame) == [0]:
            frame.columns = ["text"]
        return self.classifier.predict(Split("The input", frame.rename(columns=str).reset_index(drop=True)))


set_model(Served())
