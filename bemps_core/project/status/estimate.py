"""The predictions from which `status` works out its figures, each made without its row's label."""

from collections.abc import Collection
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bemps_core.evaluation.audit import stand_for
from bemps_core.project.journal.events import Draw, Estimate
from bemps_core.project.status.sample import Sample
from bemps_core.project.subset import draw
from bemps_core.storage.hashing import digest

if TYPE_CHECKING:
    from bemps_core.project.training import Training

_WATCHED = 1000
"""Rows whose predictions are kept, to see how far they move from round to round."""
_PROBES = 0.1
"""The share of the labels that are held out besides the random ones."""
_QUANTILES = (np.arange(200) + 0.5) / 200


def free_draw(training: "Training") -> Draw:
    """As much more of the random sample as needs no asking."""
    return draw(training.state, training.ids[training.sample], training.state.answers, 0)[1]


def estimate_folds(training: "Training", new: Draw) -> tuple[Path, ...]:
    """The cross-validation that `record_estimate` will read, so that a round's workers can do it first."""
    folds = training.folds(np.concatenate(_held_out(training, training.state.drawn | set(new.rows))))
    return folds + (() if training.focus is None else training.folds(training.labels.rows))


def record_estimate(training: "Training", new: Draw) -> None:
    """Record the draw and this model's predictions."""
    estimate = _make_estimate(training, training.state.drawn | set(new.rows)) if training.can_learn else None
    with training.project.journal.writing() as (state, record):
        if new.rows:
            record(new)
        if estimate and [last.digest for last in state.estimates[-1:]] != [estimate.digest]:
            record(replace(estimate, accuracy=Sample(state, estimate).audit.accuracy()))


def _held_out(training: "Training", drawn: Collection[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The labelled rows of the random sample, and a few of the others, which show how hard those are.

    A frequent row is neither: it stands for itself, and the model has seen it.
    """
    labelled = np.setdiff1d(training.labels.rows, training.frequent)
    others = np.setdiff1d(labelled, checked := np.intersect1d(training.rows(drawn), labelled))
    return checked, others[training.keys[others].argsort()][: ceil(_PROBES * len(labelled))]


def _make_estimate(training: "Training", drawn: Collection[str]) -> Estimate:
    state, labels, order, frequent = training.state, training.labels, training.sample, training.frequent
    (checked, probes), ids, copies = _held_out(training, drawn), training.ids, training.copies
    key = digest(training.digest, checked.tolist(), sorted(drawn), training.focus, state.rows, state.suggested_at)
    if state.estimates and state.estimates[-1].digest == key:
        return state.estimates[-1]

    probs = training.probabilities()
    predicted, confidences = probs.argmax(1), probs.max(1).astype(np.float64)
    others, total = np.setdiff1d(order, frequent), int(training.pool.copies.sum())
    shares, labelled = _shares(training, predicted, total)
    focus = None if training.focus is None else _focus(training, order[predicted[order] == training.focus])

    held_out = training.held_out(held := np.concatenate([checked, probes]))
    predicted[held], confidences[held] = held_out.probs.argmax(1), held_out.confidences
    # The model is sure of the hard rows that it has learnt, but will not be of new rows like them.
    chosen = np.setdiff1d(labels.rows, np.union1d(checked, frequent))
    confidences[chosen] = np.resize(confidences[probes], len(chosen))
    kept = np.unique([*training.rows(drawn), *frequent, *np.setdiff1d(order[:_WATCHED], labels.rows)]).astype(np.int64)
    repeated, is_new = kept[copies[kept] > 1], training.pool.places >= (state.older or state.rows)
    return Estimate(
        labels=len(labels),
        digest=key,
        predictions=dict(zip(ids[kept], training.numbers[predicted[kept]].tolist(), strict=True)),
        shares=shares,
        focus=focus,
        rows=state.rows,
        confidences=dict(zip(ids[kept], confidences[kept].round(4).tolist(), strict=True)),
        quantiles=_quantiles(confidences[others], stand_for(copies[others], total - copies[frequent].sum())),
        labelled=labelled,
        readable=total,
        copies=dict(zip(ids[repeated], copies[repeated].tolist(), strict=True)),
        frequent=list(ids[frequent]),
        new=list(ids[kept].intersection(training.pool.distinct[is_new])),
        new_rows=int(training.pool.copies[is_new].sum()),
        chosen=len(chosen),
        is_best=training.best is not None,
    )


def _quantiles(confidences: NDArray[np.float64], weights: NDArray[np.float64]) -> list[float]:
    if not len(confidences):
        return []
    return list(map(float, np.quantile(confidences, _QUANTILES, weights=weights, method="inverted_cdf").round(4)))


def _shares(training: "Training", predicted: NDArray[np.int64], total: int) -> list[list[tuple[int, float]]]:
    """Each class's share of the rows as `predict` gives them, and the part of that which people labelled."""
    labels, copies = training.labels, training.copies
    labelled = np.bincount(labels.targets, copies[labels.rows], labels.classes)
    rest = np.setdiff1d(np.union1d(training.sample, training.frequent), labels.rows)
    left = total - labelled.sum()
    guessed = np.bincount(predicted[rest], left * stand_for(copies[rest], left), labels.classes)
    numbers = training.numbers.tolist()
    return [list(zip(numbers, (rows / total).tolist(), strict=True)) for rows in (labelled + guessed, labelled)]


def _focus(training: "Training", claimed_rows: NDArray[np.int64]) -> dict[str, Any]:
    """A rare class hardly shows in the random sample, so it is also cross-validated on every label."""
    claimed = training.held_out(training.labels.rows).probs.argmax(1) == training.focus
    actual = training.labels.targets == training.focus
    return {
        "class": int(training.numbers[training.focus]),
        "right": int((claimed & actual).sum()),
        "claimed": int(claimed.sum()),
        "actual": int(actual.sum()),
        "rows": training.keys[claimed_rows[:_WATCHED]].round(12).tolist(),  # A key names a row in every round.
    }
