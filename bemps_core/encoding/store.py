"""The cache of encoded rows, shared by every run on the machine."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from bemps_core.home import ENCODINGS, home

Encode = Callable[[list[str]], Iterable[tuple[Sequence[str], NDArray[np.float16]]]]
"""Takes texts, and yields them piece by piece in any order, with a vector for each."""


def cached_vectors(texts: Sequence[str], recipe: str, encode: Encode) -> NDArray[np.float16]:
    """A vector for each text, encoding only those never seen under `recipe`: [rows, width].

    Each piece is committed as it arrives, so an interrupted run keeps its work.
    """

    def key(text: str) -> bytes:
        return hashlib.sha256(f"{recipe}\n{text}".encode()).digest()

    (folder := home() / ENCODINGS).mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / "rows.sqlite", timeout=600)) as database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
        found: dict[str, bytes] = {}
        for text in set(texts):
            if row := database.execute("SELECT vector FROM vectors WHERE key = ?", [key(text)]).fetchone():
                found[text] = row[0]
        if missing := [text for text in dict.fromkeys(texts) if text not in found]:
            for piece, vectors in encode(missing):
                new = {text: vector.tobytes() for text, vector in zip(piece, vectors, strict=True)}
                with database:
                    rows = [(key(text), vector) for text, vector in new.items()]
                    database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
                found |= new
    return np.frombuffer(b"".join(found[text] for text in texts), np.float16).reshape(len(texts), -1)
