"""The folder for state that belongs to no project."""

import os
import shutil
from pathlib import Path

from platformdirs import user_data_path

from bemps_core.errors import FREE_SPACE

_LITTLE_SPACE = 20 * 10**6
CACHES = MODELS, ENCODINGS = "models", "encodings"
"""The subfolders that can be rebuilt."""
_OURS = ("models--*", ".locks", "rows.sqlite*")


def home() -> Path:
    """`BEMPS_HOME`, or the platform's user data folder; created if need be."""
    folder = Path(os.environ.get("BEMPS_HOME") or user_data_path("bemps")).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def log_file(name: str) -> Path:
    return home() / "logs" / f"{name}.log"


def where_to_look(name: str) -> str:
    """For a server that failed. On a full disk its log would be empty."""
    if shutil.disk_usage(home()).free < _LITTLE_SPACE:
        return f"The disk of {home()} is full. {FREE_SPACE}"
    return f"See {log_file(name)}."


def size(cache: str) -> int:
    """In bytes; a link to a file is not counted again."""
    return sum(path.lstat().st_size for path in (home() / cache).rglob("*") if path.is_file())


def clear(cache: str) -> None:
    """`BEMPS_HOME` can be any folder, so a model that someone has saved in it is left."""
    for path in (path for pattern in _OURS for path in (home() / cache).glob(pattern)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
