"""The predictions from which `status` works out accuracy, each made without its row's label."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bemps_core.project.journal.events import Draw, Estimate
from bemps_core.project.subset import draw
from bemps_core.project.training import Training
from bemps_core.storage.hashing import digest

_WATCHED = 1000
"""Rows whose predictions are kept, to see how far they move from round to round."""


def free_draw(training: Training) -> Draw:
    """As much more of the random sample as needs no asking."""
    return draw(training.state, training.ids[training.sample], training.state.answers, 0)[1]


def estimate_folds(training: Training, new: Draw) -> tuple[Path, ...]:
    """The cross-validation that `record_estimate` will read, so that a round's workers can do it first."""
    checked = np.intersect1d(training.rows(training.state.drawn | set(new.rows)), training.labels.rows)
    return training.folds(checked) + (() if training.focus is None else training.folds(training.labels.rows))


def record_estimate(training: Training, new: Draw) -> None:
    """Record the draw and this model's predictions."""
    estimate = make_estimate(training, training.state.drawn | set(new.rows))
    with training.project.journal.writing() as (_, record):
        if new.rows:
            record(new)
        if estimate:
            record(estimate)


def make_estimate(training: Training, drawn: Collection[str]) -> Estimate | None:
    """None if there is no model, or the journal has its estimate."""
    if not training.state.can_learn:
        return None
    labels, sample = training.labels, training.rows(sorted(drawn))
    checked = np.intersect1d(sample, labels.rows)
    key = digest(training.digest, checked.tolist(), training.focus, training.state.rows)
    if key in [estimate.digest for estimate in training.state.estimates[-1:]]:
        return None

    predicted, order = training.probabilities().argmax(1), training.sample
    shares = np.bincount(predicted[order], minlength=labels.classes) / len(order)
    focus = None if training.focus is None else _focus(training, order[predicted[order] == training.focus])
    predicted[checked] = training.held_out(checked).argmax(1)
    kept = np.union1d(sample, np.setdiff1d(order[:_WATCHED], labels.rows))
    predictions = dict(zip(training.ids[kept], training.numbers[predicted[kept]].tolist(), strict=True))
    by_class = list(zip(training.numbers.tolist(), shares.tolist(), strict=True))
    return Estimate(len(labels), key, predictions, by_class, focus, training.state.rows)


def _focus(training: Training, claimed_rows: NDArray[np.int64]) -> dict[str, Any]:
    """A rare class hardly shows in the random sample, so it is also cross-validated on every label."""
    claimed = training.held_out(training.labels.rows).argmax(1) == training.focus
    actual = training.labels.targets == training.focus
    return {
        "class": int(training.numbers[training.focus]),
        "right": int((claimed & actual).sum()),
        "claimed": int(claimed.sum()),
        "actual": int(actual.sum()),
        "rows": training.keys[claimed_rows[:_WATCHED]].round(12).tolist(),  # A key names a row in every round.
    }
