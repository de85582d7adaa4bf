"""Telling the results that bemps wrote, and that nobody has changed since, from everyone else's files."""

from contextlib import suppress
from pathlib import Path

from bemps_core.storage.hashing import digest, digest_file
from bemps_core.storage.home import home


def keep_receipt(path: Path) -> None:
    """It goes by content, so it can be kept before the result is renamed into place."""
    with suppress(OSError):  # The result is worth more than the right to replace it.
        (receipt := _receipt(path)).parent.mkdir(exist_ok=True)
        receipt.touch()


def is_ours(path: Path) -> bool:
    return _receipt(path).exists()


def _receipt(path: Path) -> Path:
    if not path.is_dir():
        return home() / "written" / digest_file(path)
    files = (file for file in sorted(path.rglob("*")) if file.is_file() and file.parent.name != "__pycache__")
    return home() / "written" / digest([(file.relative_to(path).as_posix(), digest_file(file)) for file in files])
