"""The table of strategies, and their settings. It imports an implementation only to run it, so it needs no torch."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from numbers import Real
from typing import Any, Literal, TypeVar, get_args

from bemps_core.errors import UserError, suggest
from bemps_core.plugins import is_plugin, load_plugin

Need = Literal["probs", "members", "features", "embedding", "surprisal"]
"""`probs` is the evaluated classifier's output and `members` the ensemble's. The rest arrive as `features`:
the learner's own, the pretrained model's last layer, or its language-model loss."""

FEATURES = ("features", "embedding", "surprisal")
F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Options:
    top_fraction: float = 0.5
    """The share of the candidates that Algorithm 3 clusters, T."""
    estimation_size: int = 600
    """The rows in the estimation pool, |X|."""
    score_alpha: float = 0.1
    score_beta: float = 3.0
    """α and β of `core-beta`'s scoring rule."""
    dmbal_factor: float = 5.0
    """`dmbal` clusters this many times the batch size, β."""
    prior_variance: float = 20.0
    """The linear head's inverse regularisation, C."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (isinstance(value, Real) and float(value) > 0):
                raise UserError(f"{name} must be a number above 0, not {value!r}.")
        if self.top_fraction > 1:
            raise UserError(f"top_fraction must be at most 1, not {self.top_fraction}.")


@dataclass(frozen=True)
class Strategy:
    needs: tuple[Need, ...]
    pick: Callable[..., Any]
    """(pool, n) -> picks; or (pool, n, gains) -> picks, where there are `gains`."""
    summary: str = ""
    citation: str = ""
    gains: Callable[..., Any] | None = None
    """(pool, the fewest candidates to score) -> their ΔQ totals and vectors."""


def _lazy(path: str) -> Callable[..., Any]:
    module, name = path.split(".")
    return lambda *args: getattr(import_module(f"bemps_core.acquisition.{module}"), name)(*args)


def _by_gain(gains: str, pick: str, summary: str, citation: str) -> Strategy:
    return Strategy(("members",), _lazy(f"bemps.pick_{pick}"), summary, citation, _lazy(f"bemps.{gains}_gains"))


_BEMPS = "Tan, Du and Buntine 2021"
_MOCU = "Zhao et al. 2021"

STRATEGIES = {
    "core-mse": _by_gain("mse", "diverse", "Expected gain in Brier score, clustered", _BEMPS),
    "core-log": _by_gain("log", "diverse", "Expected gain in log score, clustered", _BEMPS),
    "core-mse-top": _by_gain("mse", "top", "The largest gains in Brier score", _BEMPS),
    "core-log-top": _by_gain("log", "top", "The largest gains in log score", _BEMPS),
    "core-beta": _by_gain(
        "beta", "diverse", "Expected gain in a beta-family score, clustered", "Tan, Du and Buntine 2024"
    ),
    "core-mse-joint": Strategy(
        ("probs", "features"),
        _lazy("joint.core_mse_joint"),
        "A linear head's gain in Brier score from the whole batch",
        f"After {_BEMPS}, and Ash et al. 2021",
    ),
    "core-mse-hybrid": Strategy(
        ("members", "features"),
        _lazy("joint.core_mse_hybrid"),
        "The members' gain in Brier score, given the picks so far",
        f"After {_BEMPS}",
        _lazy("bemps.mse_gains"),
    ),
    "mocu": _by_gain("mocu", "diverse", "Expected gain in accuracy, clustered", f"Roy and McCallum 2001; {_MOCU}"),
    "wmocu": _by_gain("wmocu", "diverse", "Expected fall in weighted regret, clustered", _MOCU),
    "bald": Strategy(
        ("members",), _lazy("uncertainty.bald"), "Rows on which members disagree most", "Houlsby et al. 2011"
    ),
    "batch-bald": Strategy(
        ("members",),
        _lazy("uncertainty.batch_bald"),
        "The batch that says most about the members",
        "Kirsch, van Amersfoort and Gal 2019",
    ),
    "max-entropy": Strategy(("probs",), _lazy("uncertainty.max_entropy"), "The flattest predictions", "Settles 2009"),
    "margin": Strategy(
        ("probs",),
        _lazy("uncertainty.margin"),
        "The smallest gap between the two likeliest classes",
        "Scheffer, Decomain and Wrobel 2001",
    ),
    "least-confidence": Strategy(
        ("probs",), _lazy("uncertainty.least_confidence"), "The least sure predictions", "Lewis and Gale 1994"
    ),
    "badge": Strategy(
        ("probs", "features"), _lazy("diversity.badge"), "Large and diverse loss gradients", "Ash et al. 2020"
    ),
    "alps": Strategy(
        ("surprisal",),
        _lazy("diversity.alps"),
        "Clusters of a language model's surprisal; text only",
        "Yuan, Lin and Boyd-Graber 2020",
    ),
    "embedding-kmeans": Strategy(
        ("embedding",), _lazy("diversity.embedding_kmeans"), "Clusters of the pretrained embeddings", _BEMPS
    ),
    "core-set": Strategy(
        ("features",), _lazy("diversity.core_set"), "Rows far from every label", "Sener and Savarese 2018"
    ),
    "ranked-batch": Strategy(
        ("probs", "features"),
        _lazy("diversity.ranked_batch"),
        "Distance from the labels, blended with uncertainty",
        "Cardoso et al. 2017",
    ),
    "dmbal": Strategy(
        ("probs", "features"), _lazy("diversity.dmbal"), "Clusters of the smallest margins", "Zhdanov 2019"
    ),
    "random": Strategy((), _lazy("diversity.random"), "Rows drawn at random", "The baseline of Settles 2009"),
}


def find_strategy(name: str) -> Strategy:
    """One of the table's, or a user's `package.module:name`."""
    if is_plugin(name):
        return from_function(load_plugin(name), name)
    if name not in STRATEGIES:
        raise UserError(f'"{name}" is not a strategy. {suggest(name, STRATEGIES)}')
    return STRATEGIES[name]


def from_function(function: Callable[..., Any], name: str) -> Strategy:
    """A function of `(pool, n)` picks rows; a function of one argument is a convex G for Algorithm 3."""
    required = None
    with suppress(ValueError):  # A function written in C has no signature.
        required = sum(one.default is one.empty for one in inspect.signature(function).parameters.values())
    if required == 1:
        gains = partial(_lazy("bemps.rule_gains"), function)
        return Strategy(("members",), _lazy("bemps.pick_diverse"), gains=gains)
    if required == 2:
        return Strategy(getattr(function, "bemps_needs", ("probs",)), function)
    raise UserError(f'"{name}" must take (pool, n) and return rows, or be a convex function of one argument.')


def needs(*wanted: Need) -> Callable[[F], F]:
    """Say what a strategy of your own reads from its pool. Without this, it gets `probs`."""
    for need in wanted:
        if need not in get_args(Need):
            raise UserError(f'A strategy cannot need "{need}". {suggest(str(need), get_args(Need))}')
    if sum(need in FEATURES for need in wanted) > 1:
        raise UserError(f"A strategy can need only one of {', '.join(FEATURES)}.")

    def mark(function: F) -> F:
        vars(function)["bemps_needs"] = wanted
        return function

    return mark
