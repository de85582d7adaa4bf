"""Writing a data set to the cache as Parquet, with its labels in files apart from its inputs."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bemps_core.atomic import replacing
from bemps_core.data.dataset import Rows
from bemps_core.data.labels import in_words
from bemps_core.data.sampling import fingerprints
from bemps_core.hashing import digest
from bemps_core.round.cache import Cache
from bemps_core.round.views import Corpus
from bemps_core.settings import Settings
from bemps_core.simulation.case import Case


@dataclass(frozen=True)
class Ingested:
    name: str
    kind: str
    settings: Settings
    """Resolved for this kind of data."""
    cache: Cache
    corpus: Corpus
    pool_labels: Path
    """`id` and `label` for each row."""
    test_labels: Path
    classes: list[str]
    data_hash: str
    notes: list[str]


def ingest(case: Case) -> Ingested:
    dataset, settings = case.read()
    cache = Cache((case.origin.cache or case.out / "cache").resolve())
    hashes = []

    def write(frame: pd.DataFrame) -> Path:
        hashes.append(digest(list(frame), hashlib.sha256(fingerprints(frame).tobytes()).hexdigest()))
        with replacing(path := cache.path("data", hashes[-1], suffix=".parquet")) as temporary:
            frame.to_parquet(temporary)
        return path

    def labels(rows: Rows) -> Path:
        return write(pd.DataFrame({"id": rows.ids, "label": rows.labels}))

    meanings = tuple(in_words(name, settings.descriptions.get(name, "")) for name in dataset.classes)
    return Ingested(
        name=case.origin.dataset or dataset.name,
        kind=dataset.kind,
        settings=settings,
        cache=cache,
        corpus=Corpus(write(dataset.pool.inputs), write(dataset.test.inputs), meanings),
        pool_labels=labels(dataset.pool),
        test_labels=labels(dataset.test),
        classes=dataset.classes,
        data_hash=digest(hashes, dataset.classes),
        notes=dataset.notes,
    )
