"""A project as a learner sees it: the working subset of its rows, its numbered classes, and what is trained on them."""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bemps_core import progress
from bemps_core.data.labels import in_words
from bemps_core.data.suggestions import as_marks
from bemps_core.data.write import joined
from bemps_core.evaluation.automation import level_of, promises
from bemps_core.features.base import Vectors
from bemps_core.learners.base import Labels
from bemps_core.model import Model, prediction_columns
from bemps_core.project import subset
from bemps_core.project.answers.export import labels_of
from bemps_core.project.drift import sample_of
from bemps_core.project.folder import ProjectFolder
from bemps_core.project.journal import events
from bemps_core.project.journal.state import JournalState
from bemps_core.project.pool import StoredPool, count_rows
from bemps_core.project.status.sample import Sample
from bemps_core.project.subset import random_keys
from bemps_core.project.suggestions.store import SuggestionStore
from bemps_core.round import steps
from bemps_core.round.setup import DaskCluster, Recipe, best_recipe, make_recipe
from bemps_core.round.state import RoundState
from bemps_core.round.views import Corpus, View, encode, load_featurizer, load_vectors, save_suggestions
from bemps_core.settings import Settings, check_for_round, check_suitable
from bemps_core.storage.atomic import replacing
from bemps_core.storage.cache import Cache, is_cached, load_one
from bemps_core.storage.hashing import digest, digest_file

_ENOUGH_SUGGESTIONS = 2000
_latest: dict[str, "Training"] = {}


class Best(NamedTuple):
    base: str | None = None
    """The encoder to fine-tune, if not the usual one."""


@dataclass(frozen=True)
class Snapshot:
    """A project at one moment, in paths and small values. Its steps pass this on, and share one `Training`."""

    path: Path
    events: int
    """The journal's length."""
    settings: Settings
    cluster: DaskCluster | None = None
    cover: int = 0
    """The rows of the pool's random order that are to be in the working subset, if more than so far."""
    also: Path | None = None
    """A file of the `places` of other rows that are to be in it."""
    best: "Best | None" = None
    """Whether it is for the `best` preset's model, which rounds do not wait for."""
    key: str = field(default_factory=lambda: uuid.uuid4().hex, init=False)

    @classmethod
    def of(cls, project: ProjectFolder, settings: Settings, cluster: DaskCluster | None = None) -> "Snapshot":
        """As it is now. The caller holds the project's lock."""
        return cls(project.path, _caught_up(project).length, settings, cluster)

    def including(self, ids: list[str]) -> "Snapshot":
        folder = ProjectFolder(self.path)
        cache = Cache(folder.cache.resolve())
        places = StoredPool(folder.pool).ids.get_indexer(ids)
        return replace(self, also=cache.fill(cache.path("also", places.tolist()), lambda: {"places": places}))

    @property
    def training(self) -> "Training":
        if not (training := _latest.get(self.key)):
            _latest.clear()
            training = _latest[self.key] = Training(self)
        return training


def _caught_up(project: ProjectFolder) -> JournalState:
    """With the rows that a killed add-data had put in the pool, or that came after a restored snapshot."""
    if count_rows(project.pool) > (state := project.journal.read()).rows:
        pool = StoredPool(project.pool)
        with project.journal.writing() as (state, record):
            record(events.Data(source=project.pool.name, rows=len(pool.ids), distinct=len(pool.places), digest=""))
    return state


def _suggested_beyond(project: ProjectFolder, state: JournalState, beyond: pd.Index, held: pd.Index) -> list[str]:
    """A source may speak of only a few rows of a large pool. Those join the working subset, for its student's sake."""
    store, rows = SuggestionStore(project), list[str]()
    for source in state.suggesters.values():
        if source.rows * len(held) < _ENOUGH_SUGGESTIONS * state.distinct:
            answered = store.answered(source.source)
            rows += list(beyond[beyond.isin(answered)][: max(0, _ENOUGH_SUGGESTIONS - held.isin(answered).sum())])
    return rows


class Training:
    """Whatever it is asked for comes from the cache, and is computed here if no round has put it there."""

    def __init__(self, snapshot: Snapshot) -> None:
        check_for_round(settings := snapshot.settings)
        self.project = project = ProjectFolder(snapshot.path)
        self.state = project.journal.read(snapshot.events)
        self.pool = StoredPool(project.pool, self.state.rows)
        kind, classes = self.state.layout.kind, self.state.classes
        self.settings = settings.resolved(kind)
        check_suitable(self.settings, kind, self.state.name)
        self.best, self.seed = snapshot.best, settings.seed or 0
        self.recipe = self._recipe(snapshot.cluster)
        self.strategy, self.data_hash = (self.settings.strategies or [])[0], digest_file(project.pool)
        # The two models have a cache each, so that neither prunes the other's.
        self.cache = Cache(project.cache.resolve() / ("best" if self.best else ""))
        self.vector_view = View("vectors", self.recipe.inputs.encoder)

        state, distinct = self.state, self.pool.distinct
        cover = max(snapshot.cover, subset.covered(state, settings))
        keys = random_keys(copies := self.pool.copies, self.seed)
        order, held = keys.argsort(), min(cover, subset.most_held(state, settings))
        held = min(held, subset.fewest(state, settings)) if self.best else held
        also = self.pool.ids[load_one(snapshot.also, "places")] if snapshot.also else []
        is_frequent = subset.is_frequent(copies)
        pending = () if self.best else state.pending  # An open batch must not make it train again.
        named = distinct.isin([*pending, *state.answers, *state.drawn, *also]) | is_frequent
        if state.suggesters and held < len(order):
            named |= distinct.isin(_suggested_beyond(project, state, distinct[order[held:]], distinct[order[:held]]))
        chosen = np.union1d(order[:held], np.flatnonzero(named))
        self.ids, self.keys, self.copies = distinct[chosen], keys[chosen], copies[chosen]
        self.frequent = np.flatnonzero(is_frequent[chosen])
        self.sample = chosen.searchsorted(order[:held])
        """The rows that are a random sample of the pool, in its random order."""
        self.beyond = self.pool.places[np.setdiff1d(order[held:cover], chosen)]
        """The positions in the pool of the covered rows that are left out."""
        self.numbers = np.array(list(classes.names), np.int64)
        """Each column of the probabilities, as the journal numbers its class."""
        self.focus = list(classes.names).index(classes.require(settings.focus)) if settings.focus else None

        labels = self.state.labels
        unsorted = Labels(self.rows(labels), self.numbers.searchsorted(list(labels.values())), len(self.numbers))
        self.labels = unsorted.take(unsorted.rows.argsort())
        meanings = tuple(in_words(name, classes.descriptions[number]) for number, name in classes.names.items())
        rows = self.cache.path("data", self.data_hash, chosen.tolist(), suffix=".parquet")
        if not is_cached(rows):
            with replacing(rows) as temporary:
                self.pool.take(self.pool.places[chosen]).inputs.to_parquet(temporary, index=False)
        self.corpus = Corpus(rows, None, meanings, self._suggestions())
        self.can_learn = state.has_two_classes or bool(state.can_learn and self.corpus.suggestions)

    def _recipe(self, cluster: DaskCluster | None) -> Recipe:
        settings = self.settings if cluster else self.settings.without_cluster()
        recipe = make_recipe(settings, self.state.layout.kind, cluster)
        return best_recipe(recipe, settings, self.best.base) if self.best else recipe

    def _suggestions(self) -> Path | None:
        """A kept gold set's are left out, or the model would have seen those rows.

        So are those of the rows that measure the best model, which scores every row by all of its students.
        """
        if not (self.recipe.learner.reads_students and self.state.suggesters):
            return None
        rows = set(self.ids) - self.state.reserved - ({*self.state.drawn, *self.state.answers} if self.best else set())
        columns = dict(zip(self.numbers.tolist(), range(len(self.numbers)), strict=True)) | {-1: -1}
        sources = [
            pd.Series([tuple(columns[number] for number in one) for one in named.values()], self.rows(named), object)
            for named in SuggestionStore(self.project).of(self.state, rows, with_silence=True).values()
        ]
        return save_suggestions(self.cache, as_marks(sources, len(self.ids), len(self.numbers)))

    def rows(self, ids: Iterable[str]) -> NDArray[np.int64]:
        return np.asarray(self.ids.get_indexer(list(ids)), np.int64)

    def view(self, view: View) -> Path:
        return encode(self.cache, self.corpus, view)

    @property
    def vectors(self) -> Vectors:
        """The working subset's, whichever features the learner reads."""
        return load_vectors(self.view(self.vector_view))

    @cached_property
    def round(self) -> RoundState:
        """A round that does nothing yet."""
        number = self.state.round + 1
        return RoundState(
            name=f"{self.state.name} · {self.strategy} · round {number}",
            round=number,
            n_labels=len(self.labels),
            cache=self.cache,
            learner=self.recipe.learner,
            device=self.recipe.device.kind,
            seed=self.seed,
            inputs=self.view(self.recipe.inputs),
            labels=steps.save_labels(self.cache, self.labels, len(self.ids)),
            options=self.settings.options,
        )

    def probabilities(self) -> NDArray[np.float32]:
        """For the working subset: [rows, classes]."""
        return steps.pool_probabilities(self.round)

    def folds(self, rows: NDArray[np.int64], groups: NDArray[np.int64] | None = None) -> tuple[Path, ...]:
        """What a round must be given, for `held_out` to find these rows in the cache."""
        return steps.save_folds(self.round, rows, groups)

    def held_out(self, rows: NDArray[np.int64], groups: NDArray[np.int64] | None = None) -> steps.HeldOut:
        return steps.cross_validate(self.round, rows, groups)

    @cached_property
    def model(self) -> Model:
        """That of every label so far."""
        view, layout = self.recipe.inputs, self.state.layout
        learner = (self._recipe(None) if self.recipe.cluster else self.recipe).learner  # As it runs on this machine.
        members = [steps.load_member(self.round, member, learner) for member in learner.predictors]
        types, featurizer = self.pool.feature_types(layout.features), load_featurizer(self.view(view), view)
        classes, reference = (
            list(self.state.classes.names.values()),
            sample_of(self.pool, self.state, view.encoder, self.seed),
        )
        return Model(classes, layout.text, types, featurizer, learner, members, self.seed, reference)

    @property
    def sample_so_far(self) -> Sample:
        """Once this model's estimate has been recorded."""
        return Sample(state := self.project.journal.read(), state.estimates[-1])

    @property
    def measured_model(self) -> Model:
        """With the thresholds that its estimate supports."""
        return replace(self.model, promises=promises(self.sample_so_far.audit))

    def predictions(self, min_accuracy: float | None = None) -> Iterator[pd.DataFrame]:
        """The user's rows with a prediction each, chunk by chunk. A person's label wins, with a probability of 1."""
        state, known, labels = self.state, self.probabilities(), labels_of(self.state, self.pool).to_numpy()
        promise = None if min_accuracy is None else promises(self.sample_so_far.audit, [level_of(min_accuracy)])[0]
        decided = Counter[str]()
        with progress.bar("Classifying the pool", len(self.pool.ids)) as advance:
            for chunk in self.pool.chunks():
                rows, is_readable = self.rows(chunk.asked_as), chunk.asked_as.notna().to_numpy()
                probs = np.where(is_readable[:, None], known[rows], np.nan)
                # A round scores a row by students that did not see it, and the model by all of them.
                if (is_new := is_readable & ((rows < 0) | bool(self.corpus.suggestions and not self.best))).any():
                    probs[is_new] = self.model.probabilities(chunk.inputs[is_new])
                is_labelled = ~np.isnan(given := labels[chunk.ids.index])
                probs[is_labelled] = given[is_labelled, None] == self.numbers
                sources = np.select([is_labelled, chunk.asked_as.isin(state.skipped)], ["person", "skipped"], "model")
                predictions = prediction_columns(probs, list(state.classes.names.values()))
                predictions["prediction_source"] = pd.Series(sources, dtype="str").where(is_readable)
                if promise:
                    decisions = np.where(sources == "skipped", "review", promise.decisions(predictions["confidence"]))
                    predictions.insert(2, "decision", np.where(is_labelled, "auto", decisions))
                    decided.update(decisions[is_readable & ~is_labelled].tolist())
                yield joined(chunk.own.reset_index(drop=True), predictions)
                advance(len(rows))
        if promise:
            progress.log.info("%s", promise.in_words(decided["auto"], decided.total()))

    @property
    def digest(self) -> str:
        return digest(self.recipe.description, self.round.inputs.name, self.round.labels.name, self.seed)

    def prune(self) -> None:
        """Delete the large files that the next round cannot use."""
        views = {view.path(self.cache, self.corpus) for view in (*self.recipe.views, self.vector_view)}
        keep = {*views, self.corpus.pool, *(self.round.paths if self.can_learn else ())}
        keep |= {self.corpus.suggestions or self.corpus.pool}
        self.cache.prune(keep, also=("views", "data", "suggestions", "probabilities"))
