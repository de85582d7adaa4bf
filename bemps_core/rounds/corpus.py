"""A data set as Parquet files in the cache, and the views of it that rounds read."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from safetensors import safe_open

from bemps_core.encoding.frozen import Encoder
from bemps_core.encoding.table import table_vectors
from bemps_core.encoding.views import VIEWS, Texts
from bemps_core.learners.base import Arrays
from bemps_core.rounds.cache import Cache, is_cached


@dataclass(frozen=True)
class Corpus:
    """The rows' inputs. Neither file holds a label."""

    pool: Path
    test: Path | None
    """A project has none."""
    classes: tuple[str, ...] = ()
    """What each class means, in words."""


@dataclass(frozen=True)
class View:
    name: str
    encoder: Encoder | None
    """None for a table, which has only the one view."""

    def path(self, cache: Cache, corpus: Corpus) -> Path:
        recipe = self.encoder and (self.name, self.encoder.key, corpus.classes if self.name == "vectors" else ())
        return cache.path("views", corpus.pool.name, corpus.test and corpus.test.name, recipe)


def encode(cache: Cache, corpus: Corpus, view: View) -> Path:
    def compute() -> Arrays:
        pool = pd.read_parquet(corpus.pool)
        test = pd.read_parquet(corpus.test) if corpus.test else pool[:0]
        if view.encoder is None:
            return table_vectors(pool, test)
        texts = Texts(pool["text"].tolist(), test["text"].tolist(), list(corpus.classes))
        return VIEWS[view.name](view.encoder, texts)

    return cache.fill(view.path(cache, corpus), compute)


def truncation_notes(view: Path) -> list[str]:
    """What to tell the user about the rows that the encoder did not read whole."""
    if not is_cached(view):
        return []
    with safe_open(view, "numpy") as arrays:
        cut, rows, limit = arrays.get_tensor("truncated") if "truncated" in arrays.keys() else (0, 0, 0)  # noqa: SIM118
    return [f"{cut:,} of {rows:,} rows were truncated: the encoder reads their first {limit} tokens."] if cut else []
