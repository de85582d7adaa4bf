"""A data set as Parquet files in the cache, and the views of it that rounds read."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bemps_core.encoding.frozen import Encoder
from bemps_core.encoding.table import table_vectors
from bemps_core.encoding.views import VIEWS
from bemps_core.learners.base import Arrays
from bemps_core.rounds.cache import Cache


@dataclass(frozen=True)
class Corpus:
    """The rows' inputs. Neither file holds a label."""

    pool: Path
    test: Path


@dataclass(frozen=True)
class View:
    name: str
    encoder: Encoder | None
    """None for a table, which has only the one view."""

    def path(self, cache: Cache, corpus: Corpus) -> Path:
        recipe = self.encoder and (self.name, self.encoder.key)
        return cache.path("views", corpus.pool.name, corpus.test.name, recipe)


def encode(cache: Cache, corpus: Corpus, view: View) -> Path:
    def compute() -> Arrays:
        pool, test = pd.read_parquet(corpus.pool), pd.read_parquet(corpus.test)
        if view.encoder is None:
            return table_vectors(pool, test)
        return VIEWS[view.name](view.encoder, pool["text"].tolist(), test["text"].tolist())

    return cache.fill(view.path(cache, corpus), compute)
