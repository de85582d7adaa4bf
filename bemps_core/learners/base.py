"""What every learner is given, and what it must do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Split = Literal["pool", "test"]


@dataclass(frozen=True)
class Labels:
    """Rows of the pool and their classes, numbered from 0. These are all the labels that a learner sees."""

    rows: NDArray[np.int64]
    targets: NDArray[np.int64]
    classes: int

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: NDArray[np.int64]) -> "Labels":
        return Labels(self.rows[positions], self.targets[positions], self.classes)

    def none(self) -> "Labels":
        return self.take(self.rows[:0])

    def split(self, generator: np.random.Generator) -> tuple["Labels", "Labels"]:
        """70% to train on and 30% to validate on; the paper splits its first 26 labels into 20 and 6."""
        held = 6 if len(self) == 26 else round(0.3 * len(self))
        order = generator.permutation(len(self))
        return self.take(order[held:]), self.take(order[:held])


@dataclass(frozen=True, kw_only=True)
class Learner:
    """Numbered models that turn labels into probabilities. Its fields are all that determines them.

    Unless a learner says otherwise, model 0 is trained on every label and is the classifier that is
    evaluated, and models 1 to E are the members, trained only for strategies that want them.
    """

    members: int = 5

    reads: ClassVar[str] = "vectors"
    """The view of the rows that arrives as `inputs`."""
    is_network: ClassVar[bool] = False
    """A network needs a process to itself while it trains."""
    learns_features: ClassVar[bool] = False
    """Whether strategies get their features from `score`, rather than from the view."""

    @property
    def classifier_models(self) -> Sequence[int]:
        """The models whose mean is evaluated."""
        return [0]

    @property
    def member_models(self) -> Sequence[int]:
        return range(1, self.members + 1)

    def trained_as(self, model: int) -> int:
        """The model whose weights this one uses."""
        return model

    def train(self, inputs: Arrays, labels: Labels, extra: Labels, seed: int, model: int) -> Arrays:
        """One model's weights. `extra` is a fixed validation set, usually empty."""
        raise NotImplementedError

    def score(self, weights: Arrays, inputs: Arrays, split: Split, seed: int, model: int) -> Arrays:
        """`probs`, [rows, classes]; and the pool's `features`, [rows, width], if it learns them.

        Strategies read `unlimited` in place of `probs`, if it is there; see `ceilings`.
        """
        raise NotImplementedError


def model_generator(seed: int, labels: Labels, model: int) -> np.random.Generator:
    """A stream of its own for each model in each round, so that splits are drawn anew."""
    return np.random.default_rng([seed, len(labels), model])
