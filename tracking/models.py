"""A model as an MLflow model that carries its own code."""

import shutil
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

import bemps_core
from bemps.tracking.runs import Run, find_run
from bemps.tracking.store import client, failing_as
from bemps_core.model import Model
from bemps_core.storage.atomic import scratch
from bemps_core.storage.exported import CLASSIFIER, check_model_folder
from bemps_core.storage.receipts import keep_receipt

_REQUIREMENTS = [
    *("chardet", "mlflow", "numpy", "onnx", "onnxruntime", "pandas", "platformdirs", "pyarrow"),
    *("safetensors", "scikit-learn", "scipy", "tokenizers", "torch", "transformers"),
]


def save_model(model: Model, folder: Path, force: bool = False) -> None:
    check_model_folder(folder, force)
    with scratch(folder.resolve()) as work, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")  # It would be one of the user's rows.
        parts, draft = work / CLASSIFIER.name, work / "model"
        model.write(parts)
        code = shutil.copytree(Path(bemps_core.__file__).parent, work / bemps_core.__name__, ignore=_all_but_code)
        mlflow.pyfunc.save_model(
            str(draft),
            python_model=str(Path(__file__).with_name("served.py")),
            signature=_signature(model),
            artifacts={"classifier": str(parts)},
            code_paths=[str(code)],
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _REQUIREMENTS],
        )
        keep_receipt(draft)
        check_model_folder(folder, force)
        if folder.exists():
            folder.resolve().rename(work / "replaced")
        draft.rename(folder.resolve())


def _all_but_code(folder: str, names: list[str]) -> list[str]:
    """The demo's rows stay behind: in a model they could be taken for the user's, and may well be."""
    return [name for name in names if name == "__pycache__" or Path(name).suffix not in ("", ".py")]


def _signature(model: Model) -> ModelSignature:
    """Columns have no type, because MLflow would refuse integers for decimals, and dates or prices as text.

    MLflow passes on only the columns that are named. A plain list has numbers for names, which must come first.
    """
    texts: list[Any] = [*range(len(model.text)), *dict.fromkeys([*model.text, "text"])]
    names = texts if model.text else list(model.features)
    inputs = [ColSpec(AnyType(), name, required=not model.text) for name in names]
    numbers = [ColSpec("double", name, required=False) for name in ("confidence", *(f"p_{c}" for c in model.classes))]
    words = [ColSpec("string", name, required=False) for name in ("prediction", "decision")]
    options = ParamSchema([ParamSpec("min_accuracy", "double", 0.0)])
    return ModelSignature(Schema([*inputs]), Schema([*words, *numbers]), options)


def register_model(model: Model, run: Run, name: str) -> str:
    """Make it the next version of `name` in MLflow's registry, and return its `models:/` address."""
    with failing_as(f'MLflow could not register "{name}"'):
        info, path = find_run(run), f"models/{uuid.uuid4().hex[:8]}"
        with TemporaryDirectory() as work:
            save_model(model, folder := Path(work, "model"))
            with _patiently():
                client().log_artifacts(info.run_id, str(folder), path)
        with suppress(MlflowException):  # It exists; any other failure will show in the next call.
            client().create_registered_model(name)
        version = client().create_model_version(name, f"{info.artifact_uri}/{path}", info.run_id).version
    return f"models:/{name}/{version}"


@contextmanager
def _patiently() -> Iterator[None]:
    """A server answers only once it has passed a whole file on to its own store."""
    usual = MLFLOW_HTTP_REQUEST_TIMEOUT.get()
    MLFLOW_HTTP_REQUEST_TIMEOUT.set(max(usual, 600))
    try:
        yield
    finally:
        MLFLOW_HTTP_REQUEST_TIMEOUT.set(usual)
