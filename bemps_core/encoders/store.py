"""The cache of encoded rows, shared by every run on the machine."""

import hashlib
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bemps_core.errors import failure, is_damage
from bemps_core.progress import log
from bemps_core.storage.home import ENCODINGS, home

_PAGE = 4096

Encode = Callable[[list[str]], Iterable[tuple[Sequence[str], NDArray[np.float16]]]]
"""Takes texts, and yields them chunk by chunk in any order, with a vector for each."""


def cached_vectors(texts: Sequence[str], recipe: str, encode: Encode, remember: bool = True) -> NDArray[np.float16]:
    """A vector for each text, encoding only those never seen under `recipe`: [rows, width].

    Each chunk is committed as it arrives, so an interrupted run keeps its work.
    """
    places, vectors = defaultdict[str, list[int]](list), np.zeros((len(texts), 0), np.float16)
    for place, text in enumerate(texts):
        places[text].append(place)

    def key(text: str) -> bytes:
        return hashlib.sha256(f"{recipe}\n{text}".encode()).digest()

    def put(text: str, vector: NDArray[np.float16]) -> None:
        nonlocal vectors
        if not vectors.size:
            vectors = np.empty((len(texts), len(vector)), np.float16)
        vectors[places.pop(text)] = vector

    def fill() -> None:
        with closing(sqlite3.connect(path, timeout=600)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
            for text in list(places):
                if row := database.execute("SELECT vector FROM vectors WHERE key = ?", [key(text)]).fetchone():
                    put(text, np.frombuffer(row[0], np.float16))
            for chunk, encoded in encode(list(places)) if places else ():
                with database:
                    for text, vector in zip(chunk, encoded, strict=True):
                        database.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", [key(text), vector.tobytes()])
                        put(text, vector)

    path = _store() if remember else Path(":memory:")
    try:
        fill()
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise failure(path, error) from error
        _discard(path)
        fill()
    return vectors


def _store() -> Path:
    (path := home() / ENCODINGS / "rows.sqlite").parent.mkdir(exist_ok=True)
    # SQLite would read a last page that is cut short as ending in zeros. With a journal, it mends the page itself.
    if path.exists() and path.stat().st_size % _PAGE and not Path(f"{path}-journal").exists():
        _discard(path)
    return path


def _discard(path: Path) -> None:
    log.warning("The cache of encoded rows was damaged, and is being rebuilt.")
    path.unlink(missing_ok=True)
