"""Comparing new rows with a project's pool. What needs torch is imported only once there are rows to compare."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bemps_core.drift import FEWEST_NEW, FEWEST_POOL
from bemps_core.errors import one_line
from bemps_core.project.folder import ProjectFolder
from bemps_core.project.journal import events
from bemps_core.project.journal.state import JournalState
from bemps_core.project.pool import StoredPool
from bemps_core.project.subset import random_order

if TYPE_CHECKING:
    from bemps_core.drift.reference import Sample
    from bemps_core.encoders.transformer import Encoder

NOT_COMPARED = "The rows were added, but could not be compared with the earlier ones"


def sample_of(pool: StoredPool, state: JournalState, encoder: "Encoder | None", seed: int) -> "Sample | None":
    """Of the rows that `state` knows. Texts are the first in the pool's random order, which rounds encode anyway."""
    from bemps_core.drift.reference import SUMMARISED, Sample

    if encoder:
        places = pool.places[random_order(pool.copies, seed)]
    else:
        places = np.random.default_rng(seed).permutation(np.flatnonzero(pool.asked_as.notna()))
    rows = pool.take(places[places < state.rows][:SUMMARISED]).inputs
    chunks = (chunk.inputs.loc[: state.rows - 1] for chunk in pool.chunks())
    return Sample.of(rows, chunks, encoder, state.layout.features)


def compare_added(project: ProjectFolder, before: JournalState, added: pd.DataFrame) -> list[str]:
    """Record whether the `added` inputs are unlike the pool as it was, and give the notes. They are saved already."""
    pool = StoredPool(project.pool)
    if len(pool.places) - before.distinct < FEWEST_NEW or before.distinct < FEWEST_POOL:
        return []
    try:
        seed = project.saved_settings().seed or 0
        sample = sample_of(pool, before, _encoder(project) if before.layout.text else None, seed)
        unlike = sample and sample.unlike(added)
    except Exception as error:  # Whatever keeps a model from loading, the rows must not seem to have been refused.
        return [f"{NOT_COMPARED}: {one_line(error)}."]
    if not unlike:
        return []
    with project.journal.writing() as (state, record):
        record(events.Drift(state.rows, round(unlike.share, 3)))
    return [unlike.warning(are_added=True)]


def _encoder(project: ProjectFolder) -> "Encoder | None":
    from bemps_core.round.setup import make_recipe

    return make_recipe(project.settings().without_cluster().resolved("text"), "text").inputs.encoder
