"""One round's inputs, and the files that it needs."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bemps_core.acquisition.strategies import Options, find_strategy
from bemps_core.learners.base import Learner, find_learner
from bemps_core.plugins import require_source
from bemps_core.round.views import Part
from bemps_core.storage.cache import Cache, is_cached


class Output(NamedTuple):
    """One member's probabilities on the pool or the test set."""

    member: int
    part: Part
    is_embedded: bool = False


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
    test_labels: Path | None = None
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
    fits_model: bool = False
    """Whether the model's weights are wanted, even if they have nothing to score."""
    predicts_pool: bool = False
    """Whether the pool's predictions are wanted, whatever the strategy reads."""
    folds: tuple[Path, ...] = ()
    """Files of labelled rows, each to be predicted without their labels; see `steps.save_folds`."""
    evaluated: "RoundState | None" = None
    """The round of another learner, whose figures stand for this one's."""

    def __getstate__(self) -> dict[str, Any]:
        """A user's learner travels as its fields, since Dask's scheduler unpickles tasks too, and need not have it."""
        values = dict(vars(self))
        if "learner" in values and self.learner.plugin:
            values["_plugin_fields"] = vars(values.pop("learner"))
        return values

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Learner:
            """A worker builds that learner from its own copy of the code, when it first needs it."""
            if name != "learner":
                raise AttributeError(name)
            fields = self._plugin_fields
            require_source(fields["plugin"], fields["source"])
            return vars(self).setdefault(name, find_learner(fields["plugin"], fields))

    @cached_property
    def needs(self) -> tuple[str, ...]:
        needs = find_strategy(self.strategy).needs if self.batch_size else ()
        return needs if self.focus is None else (*needs, "probs")

    @property
    def has_gains(self) -> bool:
        return self.batch_size > 0 and find_strategy(self.strategy).gains is not None

    @property
    def test_outputs(self) -> list[Output]:
        return [Output(member, "test") for member in self.learner.predictors if self.test_labels]

    @property
    def pool_outputs(self) -> list[Output]:
        """What the strategy reads; learnt features come from the first of them."""
        learnt = "features" in self.needs and self.learner.learns_features
        if "members" in self.needs:
            members = self.learner.committee
        elif "probs" in self.needs:
            members = self.learner.predictors
        else:
            members = [0] if learnt else []
        return [Output(member, "pool", learnt and member == members[0]) for member in members]

    @property
    def outputs(self) -> list[Output]:
        scored = {output.member for output in self.pool_outputs}
        rest = [
            Output(member, "pool") for member in self.learner.predictors if self.predicts_pool and member not in scored
        ]
        return self.pool_outputs + rest + self.test_outputs

    @property
    def fold_members(self) -> list[tuple[Path, int]]:
        return [(fold, member) for fold in self.folds for member in self.learner.predictors]

    def members_to_train(self) -> list[int]:
        """Those that have no weights, and are wanted for the model or have something left to score."""
        wanted = [output.member for output in self.outputs if not is_cached(self.output_path(output))]
        wanted += self.learner.predictors if self.fits_model else []
        members = sorted(set(map(self.learner.trained_as, wanted)))
        return [member for member in members if not is_cached(self.weights_path(member))]

    def is_trained(self) -> bool:
        """Whether the cache has all that this round would train, for its folds too."""
        return not self.members_to_train() and all(is_cached(self.held_out_path(*one)) for one in self.fold_members)

    def weights_path(self, member: int) -> Path:
        return self.cache.path("weights", self._training, self.learner.trained_as(member))

    def output_path(self, output: Output) -> Path:
        return self.cache.path("embedded" if output.is_embedded else "probabilities", self._training, output)

    def held_out_path(self, fold: Path, member: int) -> Path:
        return self.cache.path("held out", self._training, fold.name, member)

    @property
    def gains_path(self) -> Path:
        return self.cache.path("gains", self._training, self._choosing)

    @property
    def batch_path(self) -> Path:
        return self.cache.path("batches", self._training, self._choosing, self.batch_size)

    @property
    def metrics_path(self) -> Path:
        return self.cache.path("metrics", self._training, self.test_labels and self.test_labels.name)

    @property
    def paths(self) -> set[Path]:
        """The files that another round with these labels could reuse."""
        members = {*self.learner.predictors, *self.learner.committee}
        featured = {self.output_path(Output(member, "pool", True)) for member in members}
        scored = {self.output_path(Output(member, "pool")) for member in self.learner.predictors}
        others = self.evaluated.paths if self.evaluated else set()
        return {self.weights_path(member) for member in members} | featured | scored | others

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
