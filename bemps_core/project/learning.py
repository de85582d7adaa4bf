"""A project as a learner sees it: distinct rows, numbered classes, and the cache of what was trained."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bemps_core.atomic import replacing
from bemps_core.data.labels import in_words
from bemps_core.hashing import digest, digest_file
from bemps_core.learners.base import Arrays, Labels, Learner
from bemps_core.learners.head import Rows
from bemps_core.learners.probe import Probe
from bemps_core.project.folder import Project
from bemps_core.project.pool import Pool
from bemps_core.rounds import steps
from bemps_core.rounds.cache import Cache, load
from bemps_core.rounds.corpus import Corpus, View, encode
from bemps_core.rounds.recipe import make_recipe
from bemps_core.rounds.state import Output, RoundState
from bemps_core.settings import Settings
from bemps_core.suitability import check_suitable

_FOLDS = 4


class Learning:
    """The project as it was at one moment. The caller holds its lock."""

    def __init__(self, project: Project, settings: Settings) -> None:
        self.project, self.ledger, self.pool = project, project.journal.read(), Pool.read(project.pool)
        kind, classes = self.ledger.layout.kind, self.ledger.classes
        self.settings = settings.resolved(kind)
        check_suitable(self.settings, kind, self.ledger.name)
        self.recipe, self.seed = make_recipe(self.settings, kind), settings.seed or 0
        self.cache = Cache(project.cache.resolve())
        self.vectors = View("vectors", self.recipe.inputs.encoder)
        self.ids = self.pool.distinct.index
        self.numbers = np.array(list(classes.names), np.int64)
        """Each column of the probabilities, as the journal numbers its class."""
        self.focus = list(classes.names).index(classes.require(settings.focus)) if settings.focus else None

        labels = self.ledger.labels
        unsorted = Labels(self.rows(labels), self.numbers.searchsorted(list(labels.values())), len(self.numbers))
        self.labels = unsorted.take(unsorted.rows.argsort())
        meanings = tuple(in_words(name, classes.descriptions[number]) for number, name in classes.names.items())
        rows = self.cache.path("data", digest_file(project.pool), suffix=".parquet")
        if not rows.exists():
            with replacing(rows) as temporary:
                self.pool.distinct.to_parquet(temporary, index=False)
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
            name=f"{self.ledger.name} · round {number}",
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
        return [load(steps.train_member(state, model)) for model in state.learner.classifier_models]

    def probabilities(self) -> NDArray[np.float32]:
        """[distinct rows, classes]"""
        state = self.state()
        for model in (models := state.learner.classifier_models):
            steps.train_member(state, model)
        scored = [load(steps.cache_probabilities(state, Output(model, "pool")))["probs"] for model in models]
        return np.asarray(np.mean(scored, 0))

    def held_out(self, rows: NDArray[np.int64]) -> NDArray[np.float32]:
        """For some labelled rows, the probabilities of a model that had every label but a quarter of theirs."""
        learner = replace(self.recipe.learner, members=1)
        if isinstance(learner, Probe):
            learner = replace(learner, without=(*learner.without, "calibration"))

        def compute() -> Arrays:
            probs, inputs = np.zeros((len(rows), len(self.numbers)), np.float32), self.arrays(self.recipe.inputs)
            for fold in range(min(_FOLDS, len(rows))):
                probs[fold::_FOLDS] = self.train_without(learner, rows[fold::_FOLDS], inputs)[1]
            return {"probs": probs}

        path = self.cache.path("held out", self.digest, learner, rows.tolist())
        return load(self.cache.fill(path, compute))["probs"]

    def train_without(
        self, learner: Learner, rows: NDArray[np.int64], inputs: Arrays
    ) -> tuple[Arrays, NDArray[np.float32]]:
        """One model's weights from the labels of all other rows, and its probabilities for these."""
        labels = self.labels.take(np.flatnonzero(~np.isin(self.labels.rows, rows)))
        if learner.reads == "tokens":
            inputs = inputs | {"test": inputs["pool"][rows], "test_lengths": inputs["pool_lengths"][rows]}
        else:
            inputs = inputs | Rows.of(inputs, "pool")[rows].arrays("test")
        weights = learner.train(inputs, labels, labels.none(), self.seed, 0)
        if not len(rows):
            return weights, np.zeros((0, labels.classes), np.float32)
        return weights, learner.score(weights, inputs, "test", self.seed, 0)["probs"]

    @property
    def digest(self) -> str:
        state = self.state()
        return digest(self.recipe.description, state.inputs.name, state.labels.name, self.seed)

    def prune(self) -> None:
        """Delete the large files that the next round cannot use."""
        views = {view.path(self.cache, self.corpus) for view in (*self.recipe.views, self.vectors)}
        keep = {*views, self.corpus.pool, *(self.state().paths if self.ledger.can_learn else ())}
        self.cache.prune(keep, also=("views", "data", "probabilities"))
