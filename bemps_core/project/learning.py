"""A project as a learner sees it: distinct rows, numbered classes, and the cache of what was trained."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bemps_core.atomic import replacing
from bemps_core.data.labels import in_words
from bemps_core.hashing import digest, digest_file
from bemps_core.learners.base import Arrays, Labels
from bemps_core.learners.probe import Probe
from bemps_core.project import coverage
from bemps_core.project.folder import Project
from bemps_core.project.ledger import Ledger
from bemps_core.project.pool import Pool, count_rows
from bemps_core.project.sample import random_keys
from bemps_core.rounds import steps
from bemps_core.rounds.cache import Cache, is_cached, load, load_one
from bemps_core.rounds.cluster import Cluster
from bemps_core.rounds.corpus import Corpus, View, encode
from bemps_core.rounds.holding_out import predict_held_out
from bemps_core.rounds.recipe import make_recipe
from bemps_core.rounds.state import RoundState
from bemps_core.settings import Settings
from bemps_core.suitability import check_for_round, check_suitable

_FOLDS = 4


def caught_up(project: Project) -> Ledger:
    """With the rows that a killed add-data had put in the pool, or that came after a restored snapshot."""
    if count_rows(project.pool) > (ledger := project.journal.read()).rows:
        pool = Pool(project.pool)
        with project.journal.writing() as (ledger, record):
            record("data", source=project.pool.name, rows=len(pool.ids), distinct=len(pool.places), digest="")
    return ledger


class Learning:
    """The project as it was at one moment, with the covered rows and those `also` named. The caller holds its lock."""

    def __init__(
        self,
        project: Project,
        settings: Settings,
        cluster: Cluster | None = None,
        also: Iterable[str] = (),
        cover: int = 0,
    ) -> None:
        check_for_round(settings)
        self.project, self.ledger = project, caught_up(project)
        self.pool = Pool(project.pool, self.ledger.rows)
        kind, classes = self.ledger.layout.kind, self.ledger.classes
        self.settings = settings.resolved(kind)
        check_suitable(self.settings, kind, self.ledger.name)
        self.recipe, self.seed = make_recipe(self.settings, kind, cluster), settings.seed or 0
        self.strategy, self.data_hash = (self.settings.strategies or [])[0], digest_file(project.pool)
        self._map = cluster.map if cluster else map
        self.cache = Cache(project.cache.resolve())
        self.vectors = View("vectors", self.recipe.inputs.encoder)

        ledger, distinct = self.ledger, self.pool.distinct
        cover = max(cover, coverage.covered(ledger, settings))
        keys = random_keys(len(distinct), self.seed)
        order, held = keys.argsort(), min(cover, coverage.most_held(ledger, settings))
        named = distinct.isin([*ledger.taken, *ledger.drawn, *also])
        chosen = np.union1d(order[:held], np.flatnonzero(named))
        self.ids, self.keys = distinct[chosen], keys[chosen]
        self.sample = chosen.searchsorted(order[:held])
        """The rows that are a random sample of the pool, in its random order."""
        self.beyond = self.pool.places[np.setdiff1d(order[held:cover], chosen)]
        """The positions in the pool of the covered rows that are left out."""
        self.numbers = np.array(list(classes.names), np.int64)
        """Each column of the probabilities, as the journal numbers its class."""
        self.focus = list(classes.names).index(classes.require(settings.focus)) if settings.focus else None

        labels = self.ledger.labels
        unsorted = Labels(self.rows(labels), self.numbers.searchsorted(list(labels.values())), len(self.numbers))
        self.labels = unsorted.take(unsorted.rows.argsort())
        meanings = tuple(in_words(name, classes.descriptions[number]) for number, name in classes.names.items())
        rows = self.cache.path("data", self.data_hash, chosen.tolist(), suffix=".parquet")
        if not is_cached(rows):
            with replacing(rows) as temporary:
                self.pool.take(self.pool.places[chosen]).inputs.to_parquet(temporary, index=False)
        self.corpus = Corpus(rows, None, meanings)

    def rows(self, ids: Iterable[str]) -> NDArray[np.int64]:
        return np.asarray(self.ids.get_indexer(list(ids)), np.int64)

    def view(self, view: View) -> Path:
        return encode(self.cache, self.corpus, view)

    def arrays(self, view: View) -> Arrays:
        return steps.load_view(self.view(view))

    def state(self) -> RoundState:
        number = self.ledger.round + 1
        return RoundState(
            name=f"{self.ledger.name} · {self.strategy} · round {number}",
            round=number,
            n_labels=len(self.labels),
            cache=self.cache,
            learner=self.recipe.learner,
            device=self.recipe.device.kind,
            seed=self.seed,
            inputs=self.view(self.recipe.inputs),
            labels=steps.save_labels(self.cache, self.labels, self.labels.none(), len(self.ids)),
            options=self.settings.options,
        )

    def weights(self) -> list[Arrays]:
        """Those of the models whose mean is the classifier, trained on every label."""
        state = self.state()
        return list(map(load, self._map(partial(steps.train_member, state), state.learner.classifier_models)))

    def probabilities(self) -> NDArray[np.float32]:
        """[rows, classes]"""
        state = self.state()
        scored = self._map(partial(steps.score_pool, state), state.learner.classifier_models)
        return np.asarray(np.mean([load_one(path, "probs") for path in scored], 0))

    def held_out(self, rows: NDArray[np.int64]) -> NDArray[np.float32]:
        """For some labelled rows, the probabilities of a model that had every label but a quarter of theirs."""
        learner = replace(self.recipe.learner, members=1)
        if isinstance(learner, Probe):
            learner = replace(learner, without=(*learner.without, "calibration"))
        folds = [rows[fold::_FOLDS].tolist() for fold in range(min(_FOLDS, len(rows)))]
        probs = np.zeros((len(rows), len(self.numbers)), np.float32)
        for fold, path in enumerate(
            self._map(partial(predict_held_out, replace(self.state(), learner=learner)), folds)
        ):
            probs[fold::_FOLDS] = load(path)["probs"]
        return probs

    @property
    def digest(self) -> str:
        state = self.state()
        return digest(self.recipe.description, state.inputs.name, state.labels.name, self.seed)

    def prune(self) -> None:
        """Delete the large files that the next round cannot use."""
        views = {view.path(self.cache, self.corpus) for view in (*self.recipe.views, self.vectors)}
        keep = {*views, self.corpus.pool, *(self.state().paths if self.ledger.can_learn else ())}
        self.cache.prune(keep, also=("views", "data", "probabilities"))
