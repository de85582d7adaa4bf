"""The steps of a round. Each reads files from the cache, writes one, and returns its path."""

from collections import OrderedDict
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from bemps_core import progress
from bemps_core.acquisition.bemps import Gains
from bemps_core.acquisition.kmeans import representatives
from bemps_core.acquisition.pool import Pool, make_pool
from bemps_core.acquisition.select import choose, choose_with_focus
from bemps_core.acquisition.strategies import Strategy, find_strategy
from bemps_core.evaluation.metrics import METRIC_NAMES, measure
from bemps_core.features.base import Arrays, Floats, pool_sample
from bemps_core.learners.base import Fitted, Labels, Learner, find_learner
from bemps_core.plugins import require_source
from bemps_core.round.runner import Runner
from bemps_core.round.state import Output, RoundState
from bemps_core.round.views import load_features, load_vectors
from bemps_core.storage.cache import Cache, is_cached, load, load_one

_CLUSTERED = 3000
_PARTS, _REFERENCE_ROWS = 10, 1000
_MOST_RECENT = 24
_recent: OrderedDict[Path, Fitted] = OrderedDict()
"""The small members that this process has just trained. Loading a scikit-learn estimator would fit it again."""


class RoundResult(NamedTuple):
    figures: dict[str, float]
    batch: Path | None
    """The file of the `rows` that it chose, and their `scores`."""


class HeldOut(NamedTuple):
    probs: Floats
    """[rows, classes]"""
    confidences: Floats
    """On the scale of the model that had every label: [rows]."""


def run_round(state: RoundState, runner: Runner) -> RoundResult:
    """Train the members, cache their probabilities, choose a batch, and evaluate."""
    members = {member: runner.submit(train_member, state, member) for member in state.members_to_train()}
    probs = [
        runner.submit(cache_probabilities, state, output, after=[members.get(state.learner.trained_as(output.member))])
        for output in state.outputs
    ]
    folds = [runner.submit(predict_held_out, state, fold, member) for fold, member in state.fold_members]
    with progress.bar("Training and scoring members", len(members) + len(probs) + len(folds)) as advance:
        for future in [*members.values(), *probs, *folds]:
            future.result()
            advance(1)

    batch = None
    if state.has_gains:
        gains = runner.submit(compute_delta_q, state, after=probs)
        batch = runner.submit(cluster_batch, state, gains.result(), after=[gains]).result()
    elif state.batch_size:
        batch = runner.submit(choose_batch, state, after=probs).result()
    figures = runner.run(evaluate, state, after=probs)
    if state.evaluated:  # All that this round has of its own is its seconds.
        figures = {
            name: value + figures.get(name, 0) for name, value in run_round(state.evaluated, runner).figures.items()
        }
    return RoundResult(figures, batch)


def save_labels(cache: Cache, labels: Labels, pool_rows: int) -> Path:
    """The labels in row order, so that it does not matter in which order they came."""
    labels, validation = labels.take(labels.rows.argsort()), labels.validation or labels.none()
    arrays: Arrays = {
        "rows": labels.rows,
        "targets": labels.targets,
        "validation_rows": validation.rows,
        "validation_targets": validation.targets,
        "shape": np.array([pool_rows, labels.classes]),
    }
    return cache.fill(cache.path("labels", [array.tolist() for array in arrays.values()]), lambda: arrays)


def load_labels(state: RoundState) -> Labels:
    known = load(state.labels)
    validation = Labels(known["validation_rows"], known["validation_targets"], int(known["shape"][1]))
    return Labels(known["rows"], known["targets"], validation.classes, validation)


def save_folds(state: RoundState, rows: NDArray[np.int64], groups: NDArray[np.int64] | None = None) -> tuple[Path, ...]:
    """Labelled rows, dealt in turn into enough folds for each to hold a tenth of the labels at most.

    `groups` numbers them from 0, and those with one number stay together.
    """
    cache, folds = state.cache, [{"rows": rows[fold]} for fold in _dealt(state, rows, groups)]
    return tuple(cache.fill(cache.path("folds", fold["rows"].tolist()), fold.copy) for fold in folds)


def _dealt(state: RoundState, rows: NDArray[np.int64], groups: NDArray[np.int64] | None) -> list[NDArray[np.bool_]]:
    groups = np.arange(len(rows)) if groups is None else groups
    count = min(state.learner.most_folds, len(set(groups)), ceil(_PARTS * len(rows) / max(1, state.n_labels)))
    return [groups % count == fold for fold in range(count)]


def train_member(state: RoundState, member: int) -> Path:
    def compute() -> Arrays:
        fitted = _learner(state).fit(load_features(state.inputs), load_labels(state), state.seed, member)
        if state.learner.reads == "vectors" and not state.learner.plugin:  # A plug-in's `load` is tried at once.
            _recent[path] = fitted
            while len(_recent) > _MOST_RECENT:
                _recent.popitem(last=False)
        return fitted.arrays()

    return state.cache.fill(path := state.weights_path(member), compute)


def load_member(state: RoundState, member: int, learner: Learner | None = None) -> Fitted:
    """It is trained first if need be. `learner` is the state's own, on another device."""
    path = train_member(state, trained := state.learner.trained_as(member))
    return (member == trained and _recent.get(path)) or (learner or _learner(state)).load(
        load(path), state.seed, member
    )


def cache_probabilities(state: RoundState, output: Output) -> Path:
    def compute() -> Arrays:
        scores = load_member(state, output.member).score(load_features(state.inputs, output.part), output.is_embedded)
        unlimited = None if scores.unlimited is scores.probs else scores.unlimited
        parts = {"probs": scores.probs, "unlimited": unlimited, "embedding": scores.embedding}
        return {name: array for name, array in parts.items() if array is not None}

    return state.cache.fill(state.output_path(output), compute)


def pool_probabilities(state: RoundState) -> NDArray[np.float32]:
    """The model's, from the files that a round wrote if it did: [rows, classes]."""
    probs = []
    for member in state.learner.predictors:
        embedded = state.output_path(Output(member, "pool", is_embedded=True))
        path = embedded if is_cached(embedded) else cache_probabilities(state, Output(member, "pool"))
        probs.append(load_one(path, "probs"))
    return np.asarray(np.mean(probs, 0))


def predict_held_out(state: RoundState, fold: Path, member: int) -> Path:
    """The file of `probs` for a fold's rows, and for some `reference` rows, by a member without the fold's labels."""

    def compute() -> Arrays:
        features, labels, rows = load_features(state.inputs), load_labels(state), load_one(fold, "rows")
        fitted = _learner(state).for_folds().fit(features, labels.take(~np.isin(labels.rows, rows)), state.seed, member)
        reference = np.arange(len(features))[pool_sample(len(features), _REFERENCE_ROWS)]
        probs = np.asarray(fitted.predict_proba(features[np.concatenate([rows, reference])]), np.float32)
        return {"probs": probs[: len(rows)], "reference": probs[len(rows) :]}

    return state.cache.fill(state.held_out_path(fold, member), compute)


def cross_validate(state: RoundState, rows: NDArray[np.int64], groups: NDArray[np.int64] | None = None) -> HeldOut:
    """For some labelled rows, what a model that lacked their fold's labels makes of them.

    Such a model is more or less sure of itself than the real one. So a row gets the real model's confidence at the
    rank that its own has among the reference rows.
    """
    pool = pool_probabilities(state)
    real = np.sort(pool[pool_sample(len(pool), _REFERENCE_ROWS)].max(1))
    held = HeldOut(np.zeros((len(rows), pool.shape[1]), np.float32), np.zeros(len(rows), np.float32))
    for part, fold in zip(_dealt(state, rows, groups), save_folds(state, rows, groups), strict=True):
        files = [load(predict_held_out(state, fold, member)) for member in state.learner.predictors]
        probs, reference = (np.mean([file[name] for file in files], 0) for name in ("probs", "reference"))
        own, confidences = np.sort(reference.max(1)), probs.max(1)
        ranks = (own.searchsorted(confidences, "left") + own.searchsorted(confidences, "right")) // 2
        held.probs[part], held.confidences[part] = probs, real[ranks.clip(max=len(real) - 1)]
    return held


def typical_rows(view: Path, free: NDArray[np.int64], n: int, seed: int) -> NDArray[np.int64]:
    """A first batch, chosen without labels: `n` of the `free` rows, nearest the k-means centres of a sample."""
    generator = np.random.default_rng([seed, 4])
    sample = torch.from_numpy(generator.permutation(free)[: max(_CLUSTERED, 10 * n)])
    return representatives(load_vectors(view).tensor, sample, min(n, len(sample)), generator).numpy()


def compute_delta_q(state: RoundState) -> Path:
    def compute() -> Arrays:
        find_gains = _strategy(state).gains
        assert find_gains is not None
        return {name: array.cpu().numpy() for name, array in find_gains(_pool(state))._asdict().items()}

    return state.cache.fill(state.gains_path, compute)


def cluster_batch(state: RoundState, gains: Path) -> Path:
    return choose_batch(state, gains)


def choose_batch(state: RoundState, gains_path: Path | None = None) -> Path:
    def compute() -> Arrays:
        gains = None
        if gains_path:
            gains = Gains(**{name: _tensor(state, array) for name, array in load(gains_path).items()})
        arguments = _strategy(state), _pool(state), state.batch_size, gains
        if state.focus is None:
            picks = choose(*arguments)
        else:
            picks = choose_with_focus(*arguments, state.focus, (load(state.labels)["targets"] == state.focus).sum())
        return {"rows": picks.rows.cpu().numpy(), "scores": picks.scores.double().cpu().numpy()}

    return state.cache.fill(state.batch_path, compute)


def evaluate(state: RoundState) -> dict[str, float]:
    if state.test_labels is None:
        return _stage_seconds(state)
    test_labels = load(state.test_labels)

    def compute() -> Arrays:
        probs = np.mean([load(state.output_path(output))["probs"] for output in state.test_outputs], 0)
        positive = int(test_labels["positive"][0]) if "positive" in test_labels else None
        return {name: np.array([value]) for name, value in measure(probs, test_labels["targets"], positive).items()}

    metrics = load(state.cache.fill(state.metrics_path, compute))
    return {name: float(metrics[name][0]) for name in METRIC_NAMES if name in metrics} | _stage_seconds(state)


def _stage_seconds(state: RoundState) -> dict[str, float]:
    """The time in each stage, summed over members, as it was when each file was first computed."""
    stages = {
        "seconds_train": state.cache.seconds(*(state.weights_path(output.member) for output in state.outputs)),
        "seconds_score": state.cache.seconds(*map(state.output_path, state.pool_outputs)),
        "seconds_select": state.cache.seconds(state.gains_path, state.batch_path) if state.batch_size else 0.0,
        "seconds_evaluate": state.cache.seconds(*map(state.output_path, state.test_outputs), state.metrics_path),
    }
    return {"seconds": sum(stages.values()), **stages}


def _learner(state: RoundState) -> Learner:
    """A worker that lives on may have unpickled a plug-in with its old code, so that is built again."""
    if not (plugin := state.learner.plugin):
        return state.learner
    require_source(plugin, state.learner.source)
    return find_learner(plugin, vars(state.learner))


def _strategy(state: RoundState) -> Strategy:
    require_source(state.strategy, state.strategy_source)
    return find_strategy(state.strategy)


def _pool(state: RoundState) -> Pool:
    known = load(state.labels)
    outputs = [load(state.output_path(output)) for output in state.pool_outputs]
    # A copy, so that a strategy which writes to its features cannot change what later rounds read.
    features = load_vectors(state.features).dense.copy() if state.features else None
    if outputs and "embedding" in outputs[0]:
        features = outputs[0]["embedding"]
    probs = [output.get("unlimited", output["probs"]) for output in outputs]
    return make_pool(
        _tensor(state, np.stack(probs)) if probs else None,
        None if features is None else _tensor(state, features),
        size=int(known["shape"][0]),
        labelled=known["rows"],
        pending=list(state.pending),
        reserved=[*known["validation_rows"], *state.barred],
        seed=state.seed,
        options=state.options,
    )


def _tensor(state: RoundState, array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array).to(state.device)
