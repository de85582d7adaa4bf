"""One round's inputs, and the files that it needs."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bemps_core.acquisition.strategies import Options, find_strategy
from bemps_core.learners.base import Learner, Split
from bemps_core.rounds.cache import Cache, is_cached


class Output(NamedTuple):
    """One model's probabilities on the pool or the test set."""

    model: int
    split: Split
    with_features: bool = False


@dataclass(frozen=True)
class RoundState:
    """Paths and small values only. No path leads to a label of the pool that has not been revealed."""

    name: str
    round: int
    n_labels: int
    cache: Cache
    learner: Learner
    device: str
    seed: int
    inputs: Path
    """The learner's view of the rows."""
    labels: Path
    """The labels so far; see `steps.save_labels`."""
    answers: Path | None = None
    """The test set's classes, which only evaluation reads. A project has none."""
    strategy: str = "random"
    strategy_source: str = ""
    options: Options = Options()  # noqa: RUF009 (it is frozen)
    features: Path | None = None
    """The strategy's view of the rows, unless it has no use for one or the learner makes it."""
    batch_size: int = 0
    """0 in a last round, which only evaluates."""
    pending: tuple[int, ...] = ()
    """Rows that are out for labelling."""
    barred: tuple[int, ...] = ()
    """Other rows that must not be picked."""
    focus: int | None = None
    """The class that matters most."""

    @cached_property
    def needs(self) -> tuple[str, ...]:
        needs = find_strategy(self.strategy).needs if self.batch_size else ()
        return needs if self.focus is None else (*needs, "probs")

    @property
    def has_gains(self) -> bool:
        return self.batch_size > 0 and find_strategy(self.strategy).gains is not None

    @property
    def test_outputs(self) -> list[Output]:
        return [Output(model, "test") for model in self.learner.classifier_models if self.answers]

    @property
    def pool_outputs(self) -> list[Output]:
        """What the strategy reads; learnt features come from the first of them."""
        learnt = "features" in self.needs and self.learner.learns_features
        if "members" in self.needs:
            models = self.learner.member_models
        elif "probs" in self.needs:
            models = self.learner.classifier_models
        else:
            models = [0] if learnt else []
        return [Output(model, "pool", learnt and model == models[0]) for model in models]

    @property
    def outputs(self) -> list[Output]:
        return self.pool_outputs + self.test_outputs

    def models_to_train(self) -> list[int]:
        """Those that have something left to score, and no weights to do it with."""
        missing = [output for output in self.outputs if not is_cached(self.output_path(output))]
        models = sorted({self.learner.trained_as(output.model) for output in missing})
        return [model for model in models if not is_cached(self.weights_path(model))]

    def weights_path(self, model: int) -> Path:
        return self.cache.path("weights", self._training, self.learner.trained_as(model))

    def output_path(self, output: Output) -> Path:
        return self.cache.path("features" if output.with_features else "probabilities", self._training, output)

    @property
    def gains_path(self) -> Path:
        return self.cache.path("gains", self._training, self._choosing)

    @property
    def batch_path(self) -> Path:
        return self.cache.path("batches", self._training, self._choosing, self.batch_size)

    @property
    def metrics_path(self) -> Path:
        return self.cache.path("metrics", self._training, self.answers and self.answers.name)

    @property
    def paths(self) -> set[Path]:
        """The files that another round with these labels could reuse."""
        models = {*self.learner.classifier_models, *self.learner.member_models}
        featured = {self.output_path(Output(model, "pool", True)) for model in models}
        return {self.weights_path(model) for model in models} | featured

    @property
    def _training(self) -> tuple[object, ...]:
        return self.learner, self.inputs.name, self.labels.name, self.seed

    @property
    def _choosing(self) -> tuple[object, ...]:
        return (
            self.strategy,
            self.strategy_source,
            self.options,
            self.features and self.features.name,
            self.device,
            self.pending,
            self.barred,
            self.focus,
        )
