"""The tasks of a round."""

from pathlib import Path
from typing import Any

from bemps.tasks.step import step
from bemps.tracking.runs import log_rounds
from bemps.tracking.simulations import curve_run
from bemps_core.rounds import corpus, steps
from bemps_core.rounds.cache import Cache
from bemps_core.rounds.state import Output, RoundState


@step
def encode(cache: Cache, rows: corpus.Corpus, view: corpus.View) -> Path:
    return corpus.encode(cache, rows, view)


@step
def train_member(state: RoundState, model: int) -> Path:
    return steps.train_member(state, model)


@step
def cache_probabilities(state: RoundState, output: Output) -> Path:
    return steps.cache_probabilities(state, output)


@step
def compute_delta_q(state: RoundState) -> Path:
    return steps.compute_delta_q(state)


@step
def cluster_batch(state: RoundState, gains: Path) -> Path:
    return steps.choose_batch(state, gains)


@step
def choose_batch(state: RoundState) -> Path:
    return steps.choose_batch(state)


@step
def evaluate(state: RoundState) -> dict[str, float]:
    return steps.evaluate(state) | steps.stage_seconds(state)


@step
def log_round(manifest: dict[str, Any], state: RoundState, figures: dict[str, float]) -> None:
    run = curve_run(manifest, state.strategy, state.seed)
    log_rounds(run, [{"round": state.round, "n_labels": state.n_labels, **figures}])
