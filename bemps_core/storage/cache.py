"""A run's cache: files of arrays, each named by a hash of all that determines it.

This one mechanism gives caching, resuming, safe retries, and sharing between strategies with the same labels.
"""

import os
import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyarrow.parquet import ParquetFile
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from bemps_core import __version__
from bemps_core.features.base import Arrays
from bemps_core.storage.atomic import replacing, write_text
from bemps_core.storage.hashing import digest

_BULKY = ("weights", "embedded", "gains")
_OURS = "[0-9a-f]" * 20 + ".*"


@dataclass(frozen=True)
class Cache:
    folder: Path

    def path(self, kind: str, *determinants: Any, suffix: str = ".safetensors") -> Path:
        return self.folder / kind / (digest(__version__, kind, determinants) + suffix)

    def fill(self, path: Path, compute: Callable[[], Arrays]) -> Path:
        """Compute and write the file, unless it is there."""
        if not is_cached(path):
            start = time.perf_counter()
            arrays = compute()
            write_text(self._timing(path), f"{time.perf_counter() - start:.4f}")
            with replacing(path) as temporary:
                _save(arrays, temporary)
        return path

    def seconds(self, *paths: Path) -> float:
        """What the files took to compute, even if they were reused or have since been pruned."""
        timings = [self._timing(path) for path in set(paths)]
        return sum(float(timing.read_text() or 0) for timing in timings if timing.exists())

    def prune(self, keep: Collection[Path], also: Collection[str] = ()) -> None:
        """Delete the bulky files that only a round in progress needs, and the kinds in `also`, except `keep`."""
        for kind in (*_BULKY, *also):
            for path in set(self.folder.glob(f"{kind}/{_OURS}")) - set(keep):
                path.unlink(missing_ok=True)

    def _timing(self, path: Path) -> Path:
        return self.folder / "seconds" / path.stem


def is_cached(path: Path) -> bool:
    """A truncated file counts as missing."""
    try:
        with ParquetFile(path) if path.suffix == ".parquet" else safe_open(path, "numpy"):
            return True
    except (OSError, ValueError, SafetensorError):
        return False


def load(path: Path) -> Arrays:
    return load_file(path)


def load_one(path: Path, name: str) -> NDArray[Any]:
    with safe_open(path, "numpy") as arrays:
        return np.asarray(arrays.get_tensor(name))


def _save(arrays: Arrays, path: Path) -> None:
    try:
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, path)
    except SafetensorError as error:
        if not (code := re.search(r"os error (\d+)", str(error))):
            raise
        raise OSError(int(code[1]), os.strerror(int(code[1])), str(path)) from error
