"""What every learner is given and gives back, and finding one by its name."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from importlib import import_module
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bemps_core.errors import UserError
from bemps_core.features.base import Arrays, Features, Featurizer, Floats
from bemps_core.plugins import is_plugin, load_plugin

LEARNERS = {"probe": "learners", "forest": "learners", "finetune": "learners", "blend": "best"}
"""Each is a module, in that package, which has a class of its name."""
OF_THIS_MACHINE = ("folder", "device", "source", "encoders")
"""The fields that an exported model leaves out."""

_FEW = 2
_SLOPE = 0.1
"""The part of a ceiling that still rises with the probability, so that the rows under it can be ranked."""


@dataclass(frozen=True)
class Labels:
    """Rows of the pool and their classes, numbered from 0. These are all the labels that a learner sees."""

    rows: NDArray[np.int64]
    targets: NDArray[np.int64]
    classes: int
    validation: "Labels | None" = None
    """A simulation's fixed validation set."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: NDArray[Any]) -> "Labels":
        return replace(self, rows=self.rows[positions], targets=self.targets[positions])

    def none(self) -> "Labels":
        return self.take(self.rows[:0])

    def split(self, generator: np.random.Generator) -> tuple["Labels", "Labels"]:
        """70% to train on and 30% to validate on; the paper splits its first 26 labels into 20 and 6."""
        held = 6 if len(self) == 26 else round(0.3 * len(self))
        order = generator.permutation(len(self))
        return self.take(order[held:]), self.take(order[:held])


class Scores(NamedTuple):
    """All that a round wants of some rows, from one pass over them."""

    probs: Floats
    unlimited: Floats
    """What strategies read: `class_ceilings` would hide which rows seem to be of a class that lacks labels."""
    embedding: Floats | None


class Fitted(ABC):
    """One trained member."""

    @abstractmethod
    def predict_proba(self, features: Any) -> Floats:
        """[rows, classes], with a column for every class, labelled or not."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """What its learner's `load` needs to make it again."""

    def embed(self, features: Any) -> Floats:
        """The rows as strategies are to see them, if the learner `learns_features`: [rows, width]."""
        raise NotImplementedError

    def score(self, features: Features, embed: bool) -> Scores:
        probs = np.asarray(self.predict_proba(features), np.float32)
        return Scores(probs, probs, self.embed(features) if embed else None)


@dataclass(frozen=True, kw_only=True)
class Learner(ABC):
    """Fits numbered members to labels. Its fields are all that determines them, and so are their key in the cache.

    Unless a learner says otherwise, member 0 is trained on every label and is the one that predicts. Members 1 to E
    are the committee, trained only for the strategies that compare them.
    """

    members: int = 5
    plugin: str = ""
    """For a user's learner, the `package.module:Class` that it was found by."""
    source: str = ""
    """A hash of the user's code, if it runs any."""

    reads: ClassVar[Literal["vectors", "tokens", "texts"]] = "vectors"
    """Whether its features are `Vectors`, `Tokens` or `Texts`."""
    is_network: ClassVar[bool] = False
    """A network needs a process to itself while it trains."""
    learns_features: ClassVar[bool] = False
    """Whether strategies get their features from `Fitted.embed`, rather than those that it was given."""
    reads_students: ClassVar[bool] = False
    """Whether it learns from a machine's suggestions, by way of `Vectors.students`. It must then do without labels."""

    @abstractmethod
    def fit(self, features: Any, labels: Labels, seed: int, member: int) -> Fitted:
        """`features` are the whole pool's. The same arguments must give the same member."""

    @abstractmethod
    def load(self, arrays: Arrays, seed: int, member: int) -> Fitted: ...

    @property
    def name(self) -> str:
        """What `find_learner` knows it by."""
        return self.plugin or type(self).__name__.lower()

    @property
    def own_encoders(self) -> Sequence[Any]:
        """Those that it runs itself, from its field `encoders`. An exported model carries them."""
        return ()

    @property
    def predictors(self) -> Sequence[int]:
        """The members whose mean is the model's prediction. Each is trained as itself."""
        return [0]

    @property
    def committee(self) -> Sequence[int]:
        return range(1, self.members + 1)

    @property
    def most_folds(self) -> int:
        """Of a cross-validation. Each fold trains all the `predictors`."""
        return 2 if self.is_network or len(self.predictors) > 1 else 10

    def trained_as(self, member: int) -> int:
        """The member whose arrays this one is loaded from."""
        return member

    def check(self) -> None:  # noqa: B027 (most have nothing to check)
        """Fail now, and not in the first round, if its fields cannot work."""

    def for_folds(self) -> Self:
        """A cheaper learner that predicts the same classes, for cross-validation."""
        return self

    def for_export(self, featurizer: Featurizer, members: list[Any]) -> tuple["Learner", Featurizer, list[Any]]:
        """A model's parts with only what it takes to predict. docs/model.md lists that, and must be kept true."""
        return self, featurizer, members

    def as_in_format(self, version: int) -> "Learner":
        """The learner that loads the members of an exported model of this format."""
        return self

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """With those of the values for which it has a field."""
        return replace(self, **{field.name: values[field.name] for field in fields(self) if field.name in values})


def find_learner(name: str, options: Mapping[str, Any]) -> Learner:
    """One of ours, or a user's `package.module:Class`, with these fields."""
    if is_plugin(name):
        build = load_plugin(name)
    elif name in LEARNERS:
        build = getattr(import_module(f"bemps_core.{LEARNERS[name]}.{name}"), name.title())
    else:
        raise UserError(f'"{name}" is not a learner. Write your own as package.module:Class.')
    try:
        learner = build(**options)
    except TypeError as error:
        raise UserError(f'The learner "{name}" cannot be built: {error}') from error
    if not isinstance(learner, Learner):
        raise UserError(f'"{name}" must be a subclass of bemps_core.Learner.')
    return replace(learner, plugin=name) if is_plugin(name) else learner


def member_generator(seed: int, labels: Labels, member: int) -> np.random.Generator:
    """A stream of its own for each member in each round, so that splits are drawn anew."""
    return np.random.default_rng([seed, len(labels), member])


def class_ceilings(labels: Labels, has_suggestions: bool = False) -> Floats:
    """The highest probability that each class may get: [classes].

    A class's name, or a single label that may be a slip, can claim a whole cluster of rows that no other label is near.
    Calibration cannot see that, because it has no labels there either.

    A class with n labels, where n is few and under half of an even share, gets (n + 1) / (n + 2). Those with none
    get less if the labels suggest that they are rare: the chance that the next row is of any of them is about the
    share of labels that are alone in their class (Good 1953), and that is set against their even share.
    Suggestions count as one label of every class.
    """
    counts = np.bincount(labels.targets, minlength=labels.classes)
    ceilings = np.where((counts <= _FEW) & (counts < counts.mean() / 2), (counts + 1) / (counts + 2), 1)
    if (unseen := counts == 0).any():
        missing = ((counts == 1).sum() + 1) / (len(labels) + 1)
        ceilings[unseen] = min(0.5, missing / unseen.mean())
    if has_suggestions:
        ceilings = ceilings.clip(min=2 / 3) if labels else np.ones(labels.classes)
    return ceilings.astype(np.float32)


def under_ceilings(probs: Floats, ceilings: Floats | None) -> Floats:
    """The probabilities as they are reported: [rows, classes].

    What is cut off is spread by the room that each class has left, so that no other class becomes sure instead.
    """
    if ceilings is None or ceilings.min() == 1:
        return probs
    kept = np.minimum(probs, ceilings * (1 - _SLOPE * (1 - probs)))
    room = ceilings - kept
    return np.asarray(kept + room * ((probs - kept).sum(1) / room.sum(1))[:, None])
