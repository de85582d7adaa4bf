"""Files that appear whole or not at all, and locks that end with their process."""

import errno
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from bemps_core.errors import UserError

_ABANDONED_SECONDS = 86_400


@contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """A free name beside `path`, for a file or a folder that is gone afterwards. Those of killed writers go too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for old in path.parent.glob(".bemps-*.tmp"):
        with suppress(OSError):
            if time.time() - old.lstat().st_mtime > _ABANDONED_SECONDS:
                _delete(old)
    temporary = path.with_name(f".bemps-{uuid.uuid4().hex[:12]}.tmp")
    try:
        yield temporary
    except OSError as error:
        if temporary.name in str(error.filename) or (not error.filename and error.errno in (errno.ENOSPC, errno.EFBIG)):
            error.filename = str(path)
        raise
    finally:
        _delete(temporary)


def _delete(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it into place once it has been written."""
    with scratch(path) as temporary:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_secret(path: Path, text: str) -> None:
    """A file that only its owner can read, from its first moment."""
    with replacing(path) as temporary:
        temporary.touch(0o600)
        temporary.write_text(text, encoding="utf-8")


@contextmanager
def sole(path: Path, refusal: Callable[[], str]) -> Iterator[None]:
    """Be the only one, or stop with that message."""
    try:
        held = FileLock(path).acquire(timeout=1)  # Someone may only be looking whether it is free.
    except Timeout:
        raise UserError(refusal()) from None
    with held:
        yield
