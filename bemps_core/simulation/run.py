"""A simulation's data, its hidden labels, and which round comes next."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bemps_core.acquisition.diversity import SAMPLING, most_clustered
from bemps_core.acquisition.pool import make_pool
from bemps_core.acquisition.select import choose
from bemps_core.acquisition.strategies import STRATEGIES
from bemps_core.data.dataset import LabelledRows
from bemps_core.data.labels import in_words
from bemps_core.data.suggestions import as_marks
from bemps_core.data.values import fingerprints
from bemps_core.errors import UserError
from bemps_core.features.base import Arrays
from bemps_core.learners.base import Labels
from bemps_core.plugins import plugin_source
from bemps_core.round.setup import DaskCluster, best_recipe, make_recipe
from bemps_core.round.state import RoundState
from bemps_core.round.steps import save_labels, typical_rows
from bemps_core.round.views import Corpus, View, save_suggestions, truncation_notes
from bemps_core.settings import Settings
from bemps_core.simulation.config import Case, Origin, changed_sizes, changed_strategies
from bemps_core.simulation.folder import SimulationFolder
from bemps_core.storage.atomic import replacing
from bemps_core.storage.cache import Cache, load
from bemps_core.storage.hashing import digest

_ALL_LABELS, _MANY_CLASSES, _ALL_LABELS_OF_MANY = 50_000, 20, 15_000
"""A head or a forest of a million labels would take tens of gigabytes, and more with many classes."""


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


class Oracle:
    def __init__(self, data: Ingested) -> None:
        self.data = data
        self.hidden = pd.read_parquet(data.pool_labels)
        self.ids = pd.Index(self.hidden["id"])
        self.targets = pd.Index(data.classes).get_indexer(self.hidden["label"])
        tested = pd.read_parquet(data.test_labels)["label"]
        self.test_rows = len(tested)
        self.test_labels = self._save_test_labels(tested)

    def reserved(self) -> NDArray[np.int64]:
        """The fixed validation set, the same for every seed."""
        return np.random.default_rng([0, 2]).permutation(len(self.ids))[: self.data.settings.reserved]

    def initial(self, seed: int, view: Path | None) -> NDArray[np.int64]:
        """Typical rows of the view, or else random ones: chosen without a label, and the same for every strategy."""
        pool = make_pool(size=len(self.ids), reserved=self.reserved(), seed=seed)
        if view:
            return typical_rows(view, pool.candidates.numpy(), self.data.settings.initial, seed)
        return choose(STRATEGIES["random"], pool, self.data.settings.initial).rows.numpy()

    def reveal(self, rows: NDArray[np.int64]) -> Path:
        validation = Labels(reserved := self.reserved(), self.targets[reserved], len(self.data.classes))
        labels = Labels(rows, self.targets[rows], validation.classes, validation)
        return save_labels(self.data.cache, labels, len(self.ids))

    def _save_test_labels(self, tested: pd.Series) -> Path:
        classes = self.data.classes
        test_labels: Arrays = {"targets": pd.Index([*classes, *sorted(set(tested) - set(classes))]).get_indexer(tested)}
        if len(classes) == 2:
            test_labels["positive"] = np.array([np.bincount(self.targets, minlength=2).argmin()])
        return self.data.cache.fill(self.data.cache.path("test labels", self.data.data_hash), lambda: test_labels)


class Simulation:
    """Several of its runs may go on at once, each in a thread."""

    def __init__(
        self, data: Ingested, folder: SimulationFolder, origin: Origin, cluster: DaskCluster | None = None
    ) -> None:
        self._lock, self._latest = Lock(), dict[tuple[str, int], RoundState]()
        self._first_rounds = defaultdict[int, Lock](Lock)
        self._firsts: dict[int, set[Path]] = {}
        self.data, self.folder, self.settings = data, folder, data.settings
        self.recipe, self.oracle = make_recipe(data.settings, data.kind, cluster), Oracle(data)
        self.best = best_recipe(self.recipe, data.settings) if data.settings.preset == "best" else None
        """What is evaluated, if it is not what chooses the rows."""
        self.views = self.recipe.views + ([self.best.inputs] if self.best else [])
        self.title = " · ".join(filter(None, [data.name, origin.variant]))
        self.counts = self.settings.label_counts(len(self.oracle.ids) - self.settings.reserved)
        self.sources = {name: plugin_source(name) for name in self.recipe.features}
        self.runs = [(strategy, seed) for seed in self.settings.seed_list for strategy in self.sources]
        # alps has a model of its own, which the settings only name.
        views = {name: view for name, view in self.recipe.features.items() if view and view.name == "surprisal"}
        models = {name: view.encoder.model.revision for name, view in views.items() if view.encoder}
        description = (self.best or self.recipe).description
        if suggestions := data.corpus.suggestions:
            if not self.recipe.learner.reads_students:
                raise UserError("This learner does not learn from suggestions. Use the fast, best or forest preset.")
            description = description | {
                "suggestions": f"{', '.join(self.settings.suggestion_columns)} ({suggestions.stem[:8]})"
            }
        folder.claim(
            {name: source + models.get(name, "") for name, source in self.sources.items()},
            dataset=data.name,
            data_hash=data.data_hash,
            settings=description,
            pool_rows=len(self.oracle.ids),
            test_rows=self.oracle.test_rows,
            classes=data.classes,
            metric=self.settings.metric,
            variant=origin.variant,
            notes=data.notes,
            departures=origin.departures + self._departures(origin),
        )
        self._check_counts()

    def _departures(self, origin: Origin) -> list[str]:
        """Those from the paper that show only now, with the data and the folder's earlier results."""
        ran, lines = {*self.sources, *self.folder.strategies}, []
        if origin.paper_strategies:
            lines += changed_strategies(origin.paper_strategies, ran)
        if origin.paper_rows:
            lines += changed_sizes(origin.paper_rows, (len(self.oracle.ids), self.oracle.test_rows))
        most = most_clustered(self.settings.batch_size)
        if (
            origin.paper_strategies is not None
            and len(self.oracle.ids) - self.settings.reserved - self.counts[0] > most
        ):
            lines += [
                f"{name} chooses from {most:,} candidates, drawn at random in each round, and not from the whole pool."
                for name in SAMPLING
                if name in ran
            ]
        return lines

    def work_left(self) -> int:
        return sum(len(self.rounds_left(*run)) for run in self.runs) + bool(self.all_labels_round())

    def rounds_left(self, strategy: str, seed: int) -> list[int]:
        """A round is done once it has been evaluated and, unless it is the last, has chosen the next batch."""
        evaluated = set(self.folder.rows(strategy, seed)["round"])
        picked = {*self.folder.picked(strategy, seed)["round"], len(self.counts)}
        return [n for n in range(len(self.counts)) if n not in evaluated or not {n, n + 1} <= picked]

    def rounds(self, strategy: str, seed: int) -> Iterator[RoundState]:
        """The run's remaining rounds. Each must be recorded before the next is asked for."""
        for number in self.rounds_left(strategy, seed):
            # A seed's strategies share their first members, so they take turns rather than all train them.
            with self._first_rounds[seed] if number == 0 else nullcontext():
                with self._lock:
                    state = self._latest[strategy, seed] = self._round(strategy, seed, number)
                yield state
        with self._lock:
            self._latest.pop((strategy, seed), None)

    def _round(self, strategy: str, seed: int, number: int) -> RoundState:
        if number == 0:
            initial = self.oracle.initial(seed, self._path(self.recipe.start))
            self._add_picks(strategy, seed, 0, initial, np.full(len(initial), np.nan))
        is_last = number + 1 == len(self.counts)
        return replace(
            self._state(self._rows(strategy, seed, number), seed, is_last),
            name=f"{self.title} · {strategy} · seed {seed} · round {number}",
            round=number,
            strategy=strategy,
            strategy_source=self.sources[strategy],
            features=self._path(self.recipe.features[strategy]),
            batch_size=0 if is_last else self.counts[number + 1] - self.counts[number],
        )

    def record(self, state: RoundState, figures: dict[str, float], batch: Path | None) -> None:
        with self._lock:
            if batch:
                self._add_picks(state.strategy, state.seed, state.round + 1, **load(batch))
            run = {"dataset": self.data.name, "strategy": state.strategy, "seed": state.seed}
            self.folder.add_curve(pd.DataFrame([run | {"round": state.round, "n_labels": state.n_labels} | figures]))
            self._prune(state)

    def _prune(self, done: RoundState) -> None:
        """Keep what each run is working on, and a seed's first weights until all its strategies have started."""
        if done.round == 0:
            self._firsts[done.seed] = done.paths
        if all(0 not in self.rounds_left(strategy, done.seed) for strategy in self.sources):
            self._firsts.pop(done.seed, None)
        working = [
            state.paths | ({state.gains_path} if state is not done else set()) for state in self._latest.values()
        ]
        self.data.cache.prune(keep=set().union(*working, *self._firsts.values()))

    def all_labels_round(self) -> RoundState | None:
        """The round behind the dashed line, if it is wanted and still to do."""
        if not self.settings.all_labels or self.folder.manifest["all_labels"]:
            return None
        rows = np.setdiff1d(np.arange(len(self.oracle.ids)), self.oracle.reserved())
        if size := self._sample_size:
            rows = np.sort(np.random.default_rng([0, 5]).choice(rows, size, replace=False))
        state = self._state(rows, 0, is_last=True)
        # The paper's line is one backbone's, not an ensemble's.
        return replace(state, name=f"{self.title} · all labels", learner=replace(state.learner, members=1))

    def record_all_labels(self, figures: dict[str, float]) -> None:
        known = {name: value for name, value in figures.items() if not np.isnan(value)}
        self.folder.update(all_labels=known | ({"sample": self._sample_size} if self._sample_size else {}))
        self.data.cache.prune(keep=())

    @property
    def _sample_size(self) -> int | None:
        """The labels behind the dashed line, if they are not all."""
        most = _ALL_LABELS if len(self.data.classes) <= _MANY_CLASSES else _ALL_LABELS_OF_MANY
        return most if not self.recipe.learner.is_network and len(self.oracle.ids) > most else None

    def note_truncation(self) -> list[str]:
        """Add it to the folder's notes, once the rows have been encoded."""
        notes = truncation_notes(self.recipe.inputs.path(self.data.cache, self.data.corpus))
        self.folder.update(notes=self.data.notes + notes)
        return notes

    def _path(self, view: View | None) -> Path | None:
        return view.path(self.data.cache, self.data.corpus) if view else None

    def _rows(self, strategy: str, seed: int, number: int) -> NDArray[np.int64]:
        """The rows that this round of a run trains on."""
        picks = self.folder.picked(strategy, seed)
        return np.asarray(self.oracle.ids.get_indexer(picks["id"][picks["round"] <= number]), np.int64)

    def _state(self, rows: NDArray[np.int64], seed: int, is_last: bool) -> RoundState:
        state = RoundState(
            name=self.title,
            round=0,
            n_labels=len(rows),
            cache=self.data.cache,
            learner=self.recipe.learner,
            device=self.recipe.device.kind,
            seed=seed,
            inputs=self.recipe.inputs.path(self.data.cache, self.data.corpus),
            labels=self.oracle.reveal(rows),
            test_labels=self.oracle.test_labels,
            options=self.settings.options,
        )
        if not self.best:
            return state
        # Fine-tuning takes minutes, so the earlier rounds go without it.
        learner = self.best.learner if is_last else self.best.learner.for_folds()
        evaluated = replace(state, learner=learner, inputs=self.best.inputs.path(self.data.cache, self.data.corpus))
        return replace(state, test_labels=None, evaluated=evaluated)

    def _add_picks(
        self, strategy: str, seed: int, number: int, rows: NDArray[np.int64], scores: NDArray[np.float64]
    ) -> None:
        picks = self.oracle.hidden.iloc[rows].assign(strategy=strategy, seed=seed, round=number, score=scores)
        self.folder.add_picks(picks[["strategy", "seed", "round", "id", "label", "score"]])

    def _check_counts(self) -> None:
        """A budget can cut a last batch short, and a run cannot go on from there as if it had been whole."""
        batches = self.folder.picks.groupby(["strategy", "seed", "round"]).size()
        for (_, _, number), count in batches.groupby(["strategy", "seed"]).cumsum().items():
            if number < len(self.counts) and count != self.counts[number]:
                raise UserError(
                    f"In {self.folder.path}, round {number} has {count} labels, and this budget would give it "
                    f"{self.counts[number]}. Use the same budget, or choose another --out."
                )


def ingest(case: Case) -> Ingested:
    dataset, settings = case.read()
    cache = Cache((case.origin.cache or case.out / "cache").resolve())
    hashes = []

    def write(frame: pd.DataFrame) -> Path:
        hashes.append(digest(list(frame), hashlib.sha256(fingerprints(frame).tobytes()).hexdigest()))
        with replacing(path := cache.path("data", hashes[-1], suffix=".parquet")) as temporary:
            frame.to_parquet(temporary)
        return path

    def labels(rows: LabelledRows) -> Path:
        return write(pd.DataFrame({"id": rows.ids, "label": rows.labels}))

    meanings = tuple(in_words(name, settings.descriptions.get(name, "")) for name in dataset.classes)
    marks = as_marks(list(dataset.suggestions.values()), len(dataset.pool.ids), len(dataset.classes))
    return Ingested(
        name=case.origin.dataset or dataset.name,
        kind=dataset.kind,
        settings=settings,
        cache=cache,
        corpus=Corpus(write(dataset.pool.inputs), write(dataset.test.inputs), meanings, save_suggestions(cache, marks)),
        pool_labels=labels(dataset.pool),
        test_labels=labels(dataset.test),
        classes=dataset.classes,
        data_hash=digest(hashes, dataset.classes),
        notes=dataset.notes,
    )
