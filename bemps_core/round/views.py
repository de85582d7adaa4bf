"""A data set as Parquet files in the cache, and the views of it that learners and strategies read."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bemps_core.encoders.transformer import Encoder
from bemps_core.features.base import Arrays, Features, Featurizer, PoolFeaturizer, Texts, Tokens, Vectors, part, under
from bemps_core.features.raw import RawFeaturizer
from bemps_core.features.table import TableFeaturizer
from bemps_core.features.text import TextFeaturizer, TokenFeaturizer, embeddings
from bemps_core.learners.students import WithStudents, with_students
from bemps_core.storage.cache import Cache, is_cached, load, load_one

Part = Literal["pool", "test"]
_FEATURIZERS: dict[str, type[PoolFeaturizer]] = {"tokens": TokenFeaturizer, "texts": RawFeaturizer}


@dataclass(frozen=True)
class Corpus:
    """The rows' inputs. Neither file holds a label."""

    pool: Path
    test: Path | None
    """A project has none."""
    classes: tuple[str, ...] = ()
    """What each class means, in words."""
    suggestions: Path | None = None
    """See `save_suggestions`."""


@dataclass(frozen=True)
class View:
    name: str
    encoder: Encoder | None
    """None for a table, which has only the one view."""

    def path(self, cache: Cache, corpus: Corpus) -> Path:
        recipe = self.encoder and (self.name, self.encoder.key, corpus.classes * (self.name in ("vectors", "texts")))
        files = corpus.pool, corpus.test, corpus.suggestions
        return cache.path("views", [file and file.name for file in files], recipe)

    def load(self, arrays: Arrays) -> Featurizer:
        return WithStudents.around(self.featurizer.load(self.encoder, arrays), arrays)

    @property
    def featurizer(self) -> type[PoolFeaturizer]:
        if self.encoder is None:
            return TableFeaturizer
        return _FEATURIZERS.get(self.name, TextFeaturizer)


def save_suggestions(cache: Cache, named: NDArray[np.bool_]) -> Path | None:
    """`named` marks the classes that each source names for each row: [sources, rows, classes]."""
    path = cache.path("suggestions", named.shape, hashlib.sha256(named.tobytes()).hexdigest())
    return cache.fill(path, lambda: {"named": named}) if named.any() else None


def encode(cache: Cache, corpus: Corpus, view: View) -> Path:
    """The file of the rows' features, and of the featurizer that made them."""

    def compute() -> Arrays:
        pool, encoder = pd.read_parquet(corpus.pool), view.encoder
        if encoder and view.name in ("embedding", "surprisal"):  # Only strategies read these, and only of the pool.
            texts = pool["text"].tolist()
            dense = embeddings(encoder, texts) if view.name == "embedding" else encoder.surprisal(texts).astype("f")
            return under("pool", Vectors.of(dense).arrays()) | {"truncated": np.zeros(3, np.int64)}
        test = pd.read_parquet(corpus.test) if corpus.test else pool[:0]
        found = view.featurizer.fit(encoder, pool, test, corpus.classes)
        if corpus.suggestions and view.name != "tokens":
            found = with_students(found, load_one(corpus.suggestions, "named"))
        arrays = {"truncated": np.array([found.truncated, len(pool), encoder.limit if encoder else 0])}
        for name, one in (("featurizer", found.featurizer), ("pool", found.pool), ("test", found.test)):
            arrays |= under(name, one.arrays())
        return arrays

    return cache.fill(view.path(cache, corpus), compute)


def load_features(path: Path, rows: Part = "pool") -> Features:
    arrays = _part(path, rows)
    if "texts" in arrays:
        return Texts.load(arrays)
    return Tokens(**arrays) if "ids" in arrays else Vectors.load(arrays)


def load_vectors(path: Path) -> Vectors:
    return Vectors.load(_part(path, "pool"))


def load_featurizer(path: Path, view: View) -> Featurizer:
    return view.load(_part(path, "featurizer"))


def truncation_notes(view: Path) -> list[str]:
    """What to tell the user about the rows that the encoder did not read whole."""
    cut, rows, limit = load_one(view, "truncated") if is_cached(view) else (0, 0, 0)
    return [f"{cut:,} of {rows:,} rows were truncated: the encoder reads their first {limit} tokens."] if cut else []


# Every step of every round reads the same few views, and a file's name fixes its content.
_load_view = lru_cache(maxsize=3)(load)


def _part(path: Path, prefix: str) -> Arrays:
    return part(_load_view(path), prefix)
