"""Measuring a project on a gold set, and keeping one to be measured each round."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bemps_core.data.values import row_keys
from bemps_core.errors import StorageError, UserError, counted
from bemps_core.gold.figures import measure
from bemps_core.gold.overlap import Overlap
from bemps_core.gold.rows import GoldSet, GoldSource, matched, read_gold
from bemps_core.gold.summary import DAMAGED, RECORDED
from bemps_core.progress import log
from bemps_core.project.answers.files import digest_if_readable
from bemps_core.project.folder import ProjectFolder
from bemps_core.project.journal import events
from bemps_core.project.journal.state import JournalState
from bemps_core.project.pool import StoredPool
from bemps_core.round.runner import HERE, Runner
from bemps_core.storage.atomic import replacing
from bemps_core.storage.hashing import digest, digest_file

if TYPE_CHECKING:
    from bemps_core.project.training import Snapshot, Training

_PARTS = ("about", "inputs", "shown")
_NONE_KEPT = "The project keeps no gold set."


def read_for(project: ProjectFolder, source: GoldSource | None) -> GoldSet:
    """With no `source`, the one that is kept."""
    state = project.journal.read()
    if source is None:
        return _load(project, state)
    pool = StoredPool(project.pool, state.rows)
    layout = replace(state.layout, features=pool.feature_types(state.layout.features))
    return read_gold(source, layout, state.classes, pool, state.suggestion_columns)


def keep(project: ProjectFolder, gold: GoldSet) -> None:
    """In place of any other. The caller holds the project's lock."""
    before = project.journal.read()
    # By its number a class can be followed, even if another later takes its name.
    numbers = gold.about["label"].map({name: number for number, name in before.classes.names.items()}).astype(float)
    parts = gold.about.assign(number=numbers).drop(columns="key"), gold.inputs, gold.shown
    frames = [frame.add_prefix(f"{part}:") for part, frame in zip(_PARTS, parts, strict=True)]
    reserved = _to_reserve(gold, StoredPool(project.pool, before.rows))
    with project.journal.writing() as (state, record):
        with replacing(project.gold) as temporary:
            pd.concat(frames, axis="columns").to_parquet(temporary, index=True)
        record(events.Gold(gold.name, digest_file(project.gold), len(gold.about), gold.left_out, reserved))
    replaced = f", in place of the earlier {before.gold.name}" if before.gold else ""
    log.info("Kept %s as the gold set%s. Each model will be measured on it.", gold.name, replaced)
    if spared := len(state.reserved - state.pending - state.answers.keys()):
        log.info("Kept out of the batches: %s that the pool has too.", counted(spared, "gold row"))


def drop(project: ProjectFolder) -> str:
    """Says what was done."""
    with project.locked():
        with project.journal.writing() as (state, record):
            if not (gold := state.gold):
                raise UserError(_NONE_KEPT)
            record(events.GoldDrop())
        project.gold.unlink(missing_ok=True)
    return f"Dropped the gold set {gold.name}."


def evaluate(training: "Training", gold: GoldSet, runner: Runner = HERE) -> dict[str, Any]:
    """The `runner` trains the folds for the rows that are among the labels, if no round has."""
    overlap, about = Overlap(training, gold), gold.about
    wanted = replace(training.round, name=f"{training.state.name} · gold set", folds=overlap.folds)
    if not wanted.is_trained():
        runner.round(wanted, training.recipe, training.settings)
    gold = replace(gold, about=about.assign(label=matched(about["label"], training.state.classes)))
    return measure(training.model, gold, overlap.probabilities())


def unmeasured(gold: GoldSet) -> dict[str, Any]:
    """What `evaluate` gives while there is no model."""
    return measure(None, gold, pd.DataFrame())


def gold_folds(training: "Training") -> tuple[Path, ...]:
    """The cross-validation that `record_score` will read, so that a round's workers can do it first."""
    try:
        return Overlap(training, _load(training.project, training.state)).folds
    except UserError:
        return ()


def measure_gold(snapshot: "Snapshot") -> None:
    """The step that follows a round, whose members it only loads."""
    record_score(snapshot.training)


def record_score(training: "Training", facts: dict[str, Any] | None = None) -> None:
    """Put the figures on the kept set in the journal, unless they are there. `facts` spares measuring again."""
    state = training.project.journal.read()
    if not (gold := state.gold) or not training.can_learn:
        return
    model = digest(training.digest, list(training.state.classes.names.items()))
    try:
        rows = _load(training.project, training.state)
    except StorageError as error:
        log.warning("%s", error)
        if not state.is_gold_damaged:
            with training.project.journal.writing() as (_, record):
                record(events.GoldScore(gold.digest, model, len(training.labels), None))
        return
    measured = [one.model for one in state.gold_scores if one.gold == gold.digest and one.figures]
    if state.is_gold_damaged or measured[-1:] != [model]:
        facts = facts or evaluate(training, rows)
        with training.project.journal.writing() as (_, record):
            record(events.GoldScore(gold.digest, model, len(training.labels), {key: facts[key] for key in RECORDED}))


def _load(project: ProjectFolder, state: JournalState) -> GoldSet:
    if not state.gold:
        raise UserError(f"{_NONE_KEPT} Name a file of labelled rows.")
    if digest_if_readable(project.gold) != state.gold.digest:
        raise StorageError(DAMAGED)
    frame, classes = pd.read_parquet(project.gold), state.classes
    about, inputs, shown = (
        frame.loc[:, frame.columns.str.startswith(f"{part}:")].rename(columns=lambda name: name.partition(":")[2])
        for part in _PARTS
    )
    names = about.pop("number").map({number: classes.names[classes.current(number)] for number in classes.descriptions})
    about = about.assign(label=names.astype("str").fillna(about["label"]), key=row_keys(inputs))
    return GoldSet(state.gold.name, about, inputs, shown, state.gold.left_out)


def _to_reserve(gold: GoldSet, pool: StoredPool) -> list[str]:
    """The pool's gold rows. Those that it repeats are worth more as labels, and half of it must be left to ask."""
    keys = pd.concat(row_keys(chunk.inputs) for chunk in pool.chunks())
    is_gold = keys.isin(gold.about["key"]) | pool.ids.isin(gold.about["in_pool"].dropna())
    rows = list(pool.ids[is_gold & ~keys.duplicated(keep=False)])
    return rows if 2 * len(rows) <= len(pool.places) else []
