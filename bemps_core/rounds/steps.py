"""The steps of a round. Each reads files from the cache, writes one, and returns its path."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from bemps_core.acquisition.bemps import Gains
from bemps_core.acquisition.pool import Pool, make_pool
from bemps_core.acquisition.select import choose, choose_with_focus
from bemps_core.acquisition.strategies import Strategy, find_strategy
from bemps_core.evaluation.metrics import METRIC_NAMES, measure
from bemps_core.learners.base import Arrays, Labels
from bemps_core.plugins import require_source
from bemps_core.rounds.cache import Cache, is_cached, load
from bemps_core.rounds.state import Output, RoundState

# Every step of every round reads the same few views, and a file's name fixes its content.
load_view = lru_cache(maxsize=3)(load)


def save_labels(cache: Cache, labels: Labels, extra: Labels, pool_rows: int) -> Path:
    """The labels in row order, so that it does not matter in which order they came."""
    labels = labels.take(labels.rows.argsort())
    arrays: Arrays = {
        "rows": labels.rows,
        "targets": labels.targets,
        "extra_rows": extra.rows,
        "extra_targets": extra.targets,
        "shape": np.array([pool_rows, labels.classes]),
    }
    return cache.fill(cache.path("labels", [array.tolist() for array in arrays.values()]), lambda: arrays)


def load_labels(state: RoundState) -> tuple[Labels, Labels]:
    """The labels, and the fixed validation set."""
    known = load(state.labels)
    labels = Labels(known["rows"], known["targets"], int(known["shape"][1]))
    return labels, Labels(known["extra_rows"], known["extra_targets"], labels.classes)


def train_member(state: RoundState, model: int) -> Path:
    def compute() -> Arrays:
        return state.learner.train(load_view(state.inputs), *load_labels(state), state.seed, model)

    return state.cache.fill(state.weights_path(model), compute)


def cache_probabilities(state: RoundState, output: Output) -> Path:
    def compute() -> Arrays:
        weights = load(state.weights_path(output.model))
        scored = state.learner.score(weights, load_view(state.inputs), output.split, state.seed, output.model)
        return {name: array for name, array in scored.items() if output.with_features or name != "features"}

    return state.cache.fill(state.output_path(output), compute)


def score_pool(state: RoundState, model: int) -> Path:
    """A file with a model's `probs` for the pool: the one that the round wrote for its strategy, if it did."""
    if is_cached(with_features := state.output_path(Output(model, "pool", True))):
        return with_features
    train_member(state, model)
    return cache_probabilities(state, Output(model, "pool"))


def compute_delta_q(state: RoundState) -> Path:
    def compute() -> Arrays:
        find_gains = _strategy(state).gains
        assert find_gains is not None
        return {name: array.cpu().numpy() for name, array in find_gains(_pool(state))._asdict().items()}

    return state.cache.fill(state.gains_path, compute)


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
    if state.answers is None:
        return {}
    answers = load(state.answers)

    def compute() -> Arrays:
        probs = np.mean([load(state.output_path(output))["probs"] for output in state.test_outputs], 0)
        positive = int(answers["positive"][0]) if "positive" in answers else None
        return {name: np.array([value]) for name, value in measure(probs, answers["targets"], positive).items()}

    metrics = load(state.cache.fill(state.metrics_path, compute))
    return {name: float(metrics[name][0]) for name in METRIC_NAMES if name in metrics}


def run_alone(state: RoundState) -> tuple[dict[str, float], Path | None]:
    """All of a round's steps in turn, without Prefect: its figures, and its batch."""
    for model in state.models_to_train():
        train_member(state, model)
    for output in state.outputs:
        cache_probabilities(state, output)
    batch = choose_batch(state, compute_delta_q(state) if state.has_gains else None) if state.batch_size else None
    return evaluate(state) | stage_seconds(state), batch


def stage_seconds(state: RoundState) -> dict[str, float]:
    """The time in each stage, summed over members, as it was when each file was first computed."""
    stages = {
        "seconds_train": state.cache.seconds(*(state.weights_path(output.model) for output in state.outputs)),
        "seconds_score": state.cache.seconds(*map(state.output_path, state.pool_outputs)),
        "seconds_select": state.cache.seconds(state.gains_path, state.batch_path) if state.batch_size else 0.0,
        "seconds_evaluate": state.cache.seconds(*map(state.output_path, state.test_outputs), state.metrics_path),
    }
    return {"seconds": sum(stages.values()), **stages}


def _strategy(state: RoundState) -> Strategy:
    require_source(state.strategy, state.strategy_source)
    return find_strategy(state.strategy)


def _pool(state: RoundState) -> Pool:
    known = load(state.labels)
    outputs = [load(state.output_path(output)) for output in state.pool_outputs]
    # A copy, so that a strategy which writes to its features cannot change what later rounds read.
    features = load_view(state.features)["pool"].copy() if state.features else None
    if outputs and "features" in outputs[0]:
        features = outputs[0]["features"]
    # Ceilings would hide from a strategy which rows seem to be of a class that lacks labels.
    probs = [output.get("unlimited", output["probs"]) for output in outputs]
    return make_pool(
        _tensor(state, np.stack(probs)) if probs else None,
        None if features is None else _tensor(state, features),
        size=int(known["shape"][0]),
        labelled=known["rows"],
        pending=list(state.pending),
        reserved=[*known["extra_rows"], *state.barred],
        seed=state.seed,
        options=state.options,
    )


def _tensor(state: RoundState, array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array).to(state.device)
