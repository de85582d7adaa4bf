"""A project's round, from its labels to its next batch: the steps, and their order."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bemps_core import progress
from bemps_core.acquisition.strategies import find_strategy
from bemps_core.errors import UserError, counted
from bemps_core.gold.kept import gold_folds, measure_gold
from bemps_core.plugins import plugin_source
from bemps_core.progress import log
from bemps_core.project import search, subset
from bemps_core.project.batches import Request, next_number, open_files, record_batch, record_queue
from bemps_core.project.batches.columns import shown_rows
from bemps_core.project.folder import ProjectFolder
from bemps_core.project.journal import events
from bemps_core.project.journal.events import Draw, Reason, Shown
from bemps_core.project.journal.state import JournalState
from bemps_core.project.pool import CHUNK, StoredPool, holding_words
from bemps_core.project.status.estimate import estimate_folds, free_draw, record_estimate
from bemps_core.project.subset import draw
from bemps_core.project.suggestions.store import SuggestionStore
from bemps_core.project.training import Best, Snapshot, Training
from bemps_core.report.project import write_project_report
from bemps_core.round.runner import Runner
from bemps_core.round.setup import DaskCluster
from bemps_core.round.state import RoundState
from bemps_core.round.steps import typical_rows
from bemps_core.round.views import encode, truncation_notes
from bemps_core.settings import Settings, idle_settings
from bemps_core.storage.cache import load_one

_USUAL_BUDGET = 1000
_UNSURE, _LIKELIEST = 4000, 2000
"""What screening keeps: the rows with the smallest margins, and the likeliest of each class, in all."""


@dataclass(frozen=True)
class Plan:
    reasons: dict[str, Reason]
    """The rows that need no model to be chosen, and why each is asked."""
    draw: Draw
    size: int
    round: RoundState | None
    """The round that chooses the rest and makes the estimate, once there are labels to learn from."""


def next_batch(project: ProjectFolder, settings: Settings, request: Request, runner: Runner) -> list[Path]:
    """Run a round, and return the files of its batch. The caller holds the project's lock."""

    def encoded(snapshot: Snapshot) -> Training:
        training = snapshot.training
        view = runner.run(encode, training.cache, training.corpus, training.recipe.inputs)
        for note in truncation_notes(view):
            log.info("%s", note)
        return training

    if request.new_rows and not project.journal.read().older:
        raise UserError("--new-rows audits the rows of the latest bemps add-data, and none have been added.")
    cluster = runner.cluster(settings, project.cache.resolve())
    training = encoded(snapshot := runner.run(cover_pool, project.path, settings, cluster, request))
    if training.state.suggesters and not training.recipe.learner.reads_students:
        log.warning("This learner does not learn from suggestions. Those of the fast, best and forest presets do.")
    unseen = len(training.beyond)
    if unseen and training.can_learn and not (request.search or request.audit):
        screening = replace(training.round, name=f"{training.round.name} · screening", predicts_pool=True)
        runner.round(screening, training.recipe, settings)
        training, unseen = encoded(snapshot := runner.run(screen_pool, snapshot)), 0
    plan = runner.run(plan_batch, snapshot, request, unseen)
    chosen = runner.round(plan.round, training.recipe, settings).batch if plan.round else None
    if plan.round and training.state.gold:
        runner.run(measure_gold, snapshot)
    files = runner.run(issue_batch, snapshot, request, plan, chosen)
    runner.publish(snapshot)
    return files


def train(project: ProjectFolder, settings: Settings, runner: Runner, best: Best | None) -> Training:
    """Have the model of every label so far trained, with the folds of its estimate. The caller holds the lock."""

    def wanted(training: Training) -> RoundState:
        folds = tuple(dict.fromkeys(estimate_folds(training, free_draw(training)) + gold_folds(training)))
        name = f"{training.state.name} · model"
        return replace(training.round, name=name, fits_model=True, predicts_pool=True, folds=folds)

    training = replace(Snapshot.of(project, settings.without_cluster()), best=best).training
    training.state.require_labels(or_suggestions=training.can_learn)
    state = wanted(training)
    # A cluster is looked for only if there is work for it. Its device is part of a network's name in the cache.
    if not state.is_trained() and (cluster := runner.cluster(settings, project.cache.resolve())):
        state = wanted(training := replace(Snapshot.of(project, settings, cluster), best=best).training)
    if not state.is_trained():
        runner.round(state, training.recipe, settings)
    return training


def doubted_rows(project: ProjectFolder, settings: Settings, most: int, runner: Runner) -> list[str]:
    """The labelled rows that a second look would ask, for a page that lists them. The caller holds the lock."""
    training = Snapshot.of(project, settings, runner.cluster(settings, project.cache.resolve())).training
    if not training.state.has_two_classes:
        return []
    wanted = replace(
        training.round,
        name=f"{training.state.name} · review",
        predicts_pool=True,
        folds=training.folds(training.labels.rows),
    )
    if not wanted.is_trained():
        runner.round(wanted, training.recipe, settings)
    return list(training.ids[search.doubted(training, training.state.pending, most)])


def cover_pool(path: Path, settings: Settings, cluster: DaskCluster | None, request: Request) -> Snapshot:
    """Let the working subset grow. The rows of an audit or a search come in from all of the pool."""
    snapshot = Snapshot.of(project := ProjectFolder(path), settings, cluster)
    state = project.journal.read(snapshot.events)
    snapshot = replace(snapshot, cover=subset.wanted(state, settings))
    pool = StoredPool(project.pool)
    if request.search:
        most = len(state.taken) + 4 * settings.batch_size
        snapshot = snapshot.including(holding_words(pool.chunks(), state.layout, request.search, most))
    if request.audit:
        snapshot = snapshot.including(_audit_order(state, pool, settings, request))
    for note in idle_settings(settings, state.layout.kind):
        log.warning("%s", note)
    return snapshot


def _audit_order(state: JournalState, pool: StoredPool, settings: Settings, request: Request) -> list[str]:
    """The pool's random order, as far as the audit can reach."""
    order = subset.random_order(pool.copies, settings.seed or 0)
    if request.new_rows:
        order = order[pool.places[order] >= state.older]
    return list(pool.distinct[order[: subset.reach(state, request.audit or 0)]])


def screen_pool(snapshot: Snapshot) -> Snapshot:
    """Of the covered rows that do not fit in memory, take in those that a strategy or a rare class could want."""
    training = snapshot.training
    pool, classes = training.pool, len(training.numbers)
    kept, probs = np.zeros(0, np.int64), np.zeros((0, classes), np.float32)
    with progress.bar("Screening the pool", len(training.beyond)) as advance:
        for chunk in np.split(training.beyond, range(CHUNK, len(training.beyond), CHUNK)):
            kept = np.concatenate([kept, chunk])
            probs = np.concatenate([probs, training.model.probabilities(pool.take(chunk).inputs)])
            second, first = np.sort(probs)[:, -2:].T
            likeliest = np.argsort(-probs, 0, kind="stable")[: max(1, _LIKELIEST // classes)]
            best = np.union1d(np.argsort(first - second, kind="stable")[:_UNSURE], likeliest)
            kept, probs = kept[best], probs[best]
            advance(len(chunk))
    return snapshot.including(list(pool.ids[kept]))


def plan_batch(snapshot: Snapshot, request: Request, unseen: int) -> Plan:
    """`unseen` counts the covered rows that are not in the working subset, and were not screened."""
    training = snapshot.training
    # Only now, so that Ctrl-C can take back a --cover-all that turns out to take hours.
    if (rows := min(snapshot.cover, training.state.distinct) - unseen) > training.state.covered:
        with training.project.journal.writing() as (_, record):
            record(events.Cover(rows=rows))
    return _Planner(training).plan(request)


def issue_batch(snapshot: Snapshot, request: Request, plan: Plan, chosen: Path | None) -> list[Path]:
    """Record the batch with the estimate of this round's model, and write its files and the report."""
    training, reasons = snapshot.training, dict(plan.reasons)
    project, settings = training.project, training.settings
    if request.second_look:
        reasons |= dict.fromkeys(training.ids[search.doubted(training, training.state.pending, plan.size)], "doubted")
    elif chosen:
        reasons |= dict.fromkeys(training.ids[load_one(chosen, "rows")], "chosen")
    record_estimate(training, plan.draw)
    guesses = _guesses(training, reasons) if request.to_page and training.can_learn else {}
    shown = _shown_suggestions(training, reasons) if settings.show_suggestions else {}
    with project.journal.writing() as (state, record):
        number, reasons = next_number(project, state), _still_wanted(state, reasons, settings.budget)
        if reasons and request.to_page:
            record_queue(state, record, number, reasons, guesses, shown)
        elif reasons:
            record_batch(state, record, number, reasons, settings, shown)
    training.prune()
    files = open_files(project, settings, number) if reasons else []
    if reasons:
        project.journal.snapshot(project.snapshots / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-round-{number:03}.sqlite")
    else:
        log.info("There is nothing to ask%s.", "" if plan.size else ": the budget is spent")
    write_project_report(project, settings)
    return files


class _Planner:
    """Rows are added from the surest claim on a place down; the strategy fills what is left."""

    def __init__(self, training: Training) -> None:
        self.training, self.state, self.settings = training, training.state, training.settings
        self.reasons: dict[str, Reason] = {}
        self.draw, self.size = free_draw(training), self.settings.batch_size
        self.free = ~training.ids.isin(self.state.taken)
        # A misspelt column must fail now, not once the batch is in the journal.
        shown_rows(training.pool, self.state, [], self.settings.show_columns)

    @property
    def room(self) -> int:
        return self.size - len(self.reasons)

    def plan(self, request: Request) -> Plan:
        training, wanted, folds = self.training, None, tuple[Path, ...]()
        if request.search:
            self._keep_to_budget()
            self._add(search.search(training, request.search, self.free, self.room), "searched")
        elif request.audit:
            self._audit(request)
        elif request.second_look:
            self.state.require_labels()
            folds = training.folds(training.labels.rows)
        else:
            wanted = self._usual()
        if training.can_learn:
            folds = tuple(dict.fromkeys(folds + estimate_folds(training, self.draw) + gold_folds(training)))
            wanted = replace(wanted or training.round, predicts_pool=True, folds=folds)
        return Plan(self.reasons, self.draw, self.size, wanted)

    def _audit(self, request: Request) -> None:
        state, self.size = self.state, request.audit or 0
        self._keep_to_budget()
        if 0 < self.size < (request.audit or 0):
            log.warning("The budget has room for only %d of the audit's rows. Raise it in bemps.toml.", self.size)
        order = _audit_order(state, self.training.pool, self.settings, request)
        rows, self.draw = draw(state, order, state.taken, self.size, request.new_rows)
        if 0 < len(rows) < self.size:
            asked = counted(len(rows), "row")
            log.warning("The audit asks only %s, because the others that were drawn have been asked before.", asked)
        self._add(self.training.rows(rows), "random")

    def _usual(self) -> RoundState | None:
        training, state = self.training, self.state
        self._add(training.rows(state.disputed[: (self.size + 1) // 2]), "disputed")
        self._keep_to_budget()
        share = min(self.room, math.ceil(self.settings.random_share * self.size))
        rows, self.draw = draw(state, training.ids[training.sample], state.taken, share)
        self._add(training.rows(rows), "random")
        frequent = training.frequent[np.argsort(-training.copies[training.frequent], kind="stable")]
        self._add(frequent[self.free[frequent]][: (self.room + 1) // 2], "chosen")
        self._add(search.like_names(training, self.free, self.room // 3), "chosen")

        out = training.rows(sorted(state.pending - state.answers.keys()))
        alike = search.nearest(training, out, self.free)
        if self.free.sum() - len(alike) >= self.room:
            self.free[alike] = False
        if not (room := min(self.room, int(self.free.sum()))):
            return None
        # Members that have only the suggestions to learn from all agree.
        if not (
            state.has_two_classes or (training.can_learn and "members" not in find_strategy(training.strategy).needs)
        ):
            view, seed = training.view(training.vector_view), training.seed + 1000 * state.round
            self._add(typical_rows(view, np.flatnonzero(self.free), room, seed), "chosen")
            return None
        strategy = training.strategy
        features = training.recipe.features[strategy]
        taken = np.union1d(out, training.rows(self.reasons))
        return replace(
            training.round,
            strategy=strategy,
            strategy_source=plugin_source(strategy),
            features=training.view(features) if features else None,
            batch_size=room,
            pending=tuple(taken.tolist()),
            barred=tuple(np.setdiff1d(np.flatnonzero(~self.free), np.union1d(taken, training.labels.rows)).tolist()),
            focus=training.focus,
        )

    def _add(self, rows: NDArray[np.int64], reason: Reason) -> None:
        self.reasons |= dict.fromkeys(self.training.ids[rows], reason)
        self.free[rows] = False

    def _keep_to_budget(self) -> None:
        if self.settings.budget:
            self.size = min(self.size, len(self.reasons) + max(0, self.settings.budget - self.state.spent))


def _still_wanted(state: JournalState, reasons: dict[str, Reason], budget: int | None) -> dict[str, Reason]:
    """While the round ran, people may have answered some of its rows, or been given them."""
    pending, still = state.pending, {"disputed": set(state.conflicts), "doubted": state.answers}
    again = [row for row, why in reasons.items() if row in still.get(why, ()) and row not in pending]
    fresh = [row for row in reasons if row not in pending and row not in state.answers and row not in again]
    return {row: reasons[row] for row in again + fresh[: budget and max(0, budget - state.spent)]}


def _shown_suggestions(training: Training, reasons: dict[str, Reason]) -> Shown:
    """None on the random rows, nor on those that the random sample is likely to reach later."""
    settings, state = training.settings, training.project.journal.read()
    ahead = min(math.ceil(settings.random_share * (settings.budget or _USUAL_BUDGET)), state.distinct // 3)
    hidden = {*state.drawn, *training.ids[training.sample[:ahead]], *training.ids[training.frequent]}
    shown: Shown = {}
    for source, named in SuggestionStore(training.project).of(state, reasons.keys() - hidden).items():
        for row, classes in named.items():
            shown.setdefault(row, {})[source] = classes
    return shown


def _guesses(training: Training, reasons: dict[str, Reason]) -> dict[str, tuple[int, float]]:
    chosen = [row for row, why in reasons.items() if why != "random"]
    probs = training.probabilities()[training.rows(chosen)]
    return {
        row: (int(training.numbers[p.argmax()]), round(float(p.max()), 2)) for row, p in zip(chosen, probs, strict=True)
    }
