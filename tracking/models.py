"""A classifier as an MLflow model that carries its own code."""

from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.pyfunc

import bemps_core
from bemps_core.project.classifier import Classifier
from bemps_core.project.exported import CLASSIFIER, check_model_folder

_REQUIREMENTS = [
    *("chardet", "clevercsv", "mlflow", "numpy", "pandas", "platformdirs"),
    *("safetensors", "scikit-learn", "scipy", "torch", "transformers"),
]


def save_model(classifier: Classifier, folder: Path) -> None:
    check_model_folder(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        parts, draft = Path(scratch, CLASSIFIER.name), Path(scratch, "model")
        classifier.save(parts)
        mlflow.pyfunc.save_model(
            str(draft),
            python_model=str(Path(__file__).with_name("served.py")),
            signature=False,
            artifacts={"classifier": str(parts)},
            code_paths=[str(Path(bemps_core.__file__).parent)],
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _REQUIREMENTS],
        )
        if folder.exists():
            folder.rename(Path(scratch, "replaced"))
        draft.rename(folder)
