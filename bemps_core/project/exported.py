"""An exported model's folder."""

from pathlib import Path

from bemps_core.errors import UserError

CLASSIFIER = Path("artifacts", "classifier")
_PARTS = {
    "MLmodel",
    "artifacts",
    "code",
    "conda.yaml",
    "python_env.yaml",
    "requirements.txt",
    "served.py",
    "__pycache__",
}


def is_model(folder: Path) -> bool:
    return (folder / CLASSIFIER).is_dir()


def check_model_folder(folder: Path) -> None:
    """A model replaces an earlier one, and nothing else."""
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    if folder.is_file() or (names and not (is_model(folder) and names <= _PARTS)):
        raise UserError(f"{folder} holds files that bemps did not write. Name a new or empty folder.")
