"""An exported model's folder."""

import json
from pathlib import Path
from typing import Any

from bemps_core.errors import UserError
from bemps_core.storage.receipts import is_ours
from bemps_core.trust import risks

FORMAT = 2
CLASSIFIER, MANIFEST = Path("artifacts", "classifier"), "classifier.json"


def is_model(folder: Path) -> bool:
    return (folder / CLASSIFIER).is_dir()


def check_model_folder(folder: Path, force: bool = False) -> None:
    """A model replaces an earlier one, and nothing else. Unless forced, that must be known to be as we wrote it."""
    if folder.is_file() or (any(folder.glob("*")) and not is_model(folder)):
        raise UserError(f"{folder} holds something other than a model. Name a new or empty folder.")
    if is_model(folder) and not (force or is_ours(folder)):
        raise UserError(
            f"The model in {folder} is not as bemps wrote it with this BEMPS_HOME. "
            "Name a new or empty folder, or pass --force to replace the folder and all that it holds."
        )


def check_registry_name(name: str | None) -> None:
    """Before any training. MLflow refuses the first two, and misreads the third in a model's address."""
    if name and (set(name) & set("/:?") or not name.strip()):
        raise UserError(f'A model cannot be registered as "{name}". Choose a name without "/", ":" or "?".')


def read_manifest(classifier: Path) -> dict[str, Any]:
    try:
        facts: dict[str, Any] = json.loads((classifier / MANIFEST).read_bytes())
        is_newer = facts["format"] > FORMAT
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{classifier / MANIFEST} is damaged. Export the model again.") from error
    if is_newer:
        raise UserError(f"The model in {classifier} was written by a newer bemps. Upgrade to open it.")
    return facts


def model_risks(folder: Path) -> list[str]:
    name, options = read_manifest(folder / CLASSIFIER)["learner"]
    return risks(options | {"learner": name})
