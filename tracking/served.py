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

    # MLflow would read type hints here as a schema, and it takes both a table and a list of texts.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        frame = pd.DataFrame([model_input] if isinstance(model_input, str) else model_input)
        if list(frame) == [0]:
            frame.columns = ["text"]
        return self.classifier.predict(Split("The input", frame.rename(columns=str).reset_index(drop=True)))


set_model(Served())
