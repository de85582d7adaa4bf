"""What `status` says of the model: its accuracy, each class's figures and share, and what can be left to it."""

from dataclasses import replace
from math import inf
from typing import Any

from bemps_core.evaluation.audit import Audit, effective_weights
from bemps_core.evaluation.automation import promises
from bemps_core.evaluation.intervals import wilson
from bemps_core.evaluation.shares import corrected_shares
from bemps_core.project.journal.events import Estimate
from bemps_core.project.journal.state import JournalState
from bemps_core.project.status.sample import Sample

FEWEST = 10
"""No figure is put in words from fewer random rows than this."""
_MOST_UNANSWERED = 0.05
_PROMISES = (0.8, 0.9, 0.95, 0.99)


def figures_of(state: JournalState, focus: int | None, held: int) -> dict[str, Any]:
    """A figure is None while it is not known, as after add-data. A round predicts `held` random rows of the pool."""
    names, latest = state.classes.names, state.estimates[-1] if state.estimates else None
    sample = Sample(state, latest) if latest else None
    points = [_point(one.accuracy or _as_in_format_1(state, one), one) for one in state.estimates]
    figures: dict[str, Any] = dict.fromkeys(["estimate", "sample", "baseline", "shares", "automation"])
    if latest and sample and latest.rows == state.rows:
        figures |= {"estimate": _point(sample.audit.accuracy(), latest), "sample": _of_sample(sample)}
        if figures["estimate"]:
            shares = _shares(sample, held)
            commonest = max(shares, key=lambda name: shares[name]["share"])
            figures |= {"shares": shares, "baseline": {"class": commonest, "accuracy": shares[commonest]["share"]}}
        if latest.quantiles and figures["estimate"]:
            figures["automation"] = [promise._asdict() for promise in promises(sample.audit, _PROMISES)]
    return figures | {
        "by_class": {name: _of_class(sample, number) for number, name in names.items()},
        "focus": None if focus is None else _of_focus(state, latest, focus),
        "new_rows": _of_new_rows(state, sample) if state.older else None,
        "trend": [point | {"number": number} for number, point in enumerate(points) if point],
    }


def is_known(estimate: dict[str, Any] | None) -> bool:
    return estimate is not None and estimate["n"] >= FEWEST


def is_vague(estimate: dict[str, Any], unanswered: int) -> bool:
    """Whether so many random rows have no answer that only the interval means anything."""
    return bool(unanswered > _MOST_UNANSWERED * (estimate["n"] + unanswered))


def _as_in_format_1(state: JournalState, estimate: Estimate) -> dict[str, Any] | None:
    """That format did not keep the figure, so it is worked out from today's answers."""
    return None if estimate.readable else Sample(state, estimate).audit.accuracy()


def _point(accuracy: dict[str, Any] | None, estimate: Estimate) -> dict[str, Any] | None:
    if not accuracy:
        return None
    interval = {key: accuracy[key] for key in ("low", "high", "n")}
    return {"accuracy": accuracy["value"], **interval, "labels": estimate.labels}


def _unanswered(audit: Audit) -> int:
    return sum(check.label is None for check in audit.sample)


def _of_sample(sample: Sample) -> dict[str, Any]:
    audit, frequent = sample.audit, None
    if audit.frequent:
        frequent = {
            "rows": len(audit.frequent),
            "share": sum(check.weight for check in audit.frequent),
            "unanswered_share": sum(check.weight for check in audit.frequent if check.label is None),
            "others": _point(replace(audit, frequent=()).accuracy(), sample.estimate),
        }
    counts = {"corrected": sample.corrected, "prompted": sum(map(sample.was_prompted, sample.rows))}
    return {"unanswered": _unanswered(audit), **counts, "frequent": frequent}


def _shares(sample: Sample, held: int) -> dict[str, dict[str, float]]:
    """People's labels are counted, and the predictions for the other rows are corrected by the sample."""
    known = sample.labelled_shares
    guessed = {number: max(0.0, share - known[number]) for number, share in sample.predicted_shares.items()}
    rest, checks = sum(guessed.values()), sample.of_unlabelled
    seen, unseen = max(1, held - len(sample.state.labels)), sample.state.distinct - held
    counted_on = seen * (1 + seen / unseen) if unseen > 0 else inf  # With the correction for a finite pool.
    corrected = corrected_shares({number: share / (rest or 1) for number, share in guessed.items()}, checks, counted_on)
    # The sample says nothing of a frequent row, which may be of any class until someone has answered it.
    unknown = sum(check.weight for check in sample.audit.frequent if check.label is None)
    shares = {}
    for number, name in sample.state.classes.names.items():
        share, low, high = (known[number] + rest * part for part in corrected[number])
        shares[name] = {"share": share, "low": max(known[number], low - unknown), "high": min(1.0, high + unknown)}
    return shares


def _of_class(sample: Sample | None, number: int) -> dict[str, Any]:
    if sample is None:
        return {"precision": None, "recall": None, "predicted_share": None}

    def of(side: str) -> dict[str, Any] | None:
        checks = [check for check in sample.audit.sample if check.label is not None and getattr(check, side) == number]
        if len(checks) < FEWEST:
            return None
        weights = effective_weights(checks)
        right = weights[[check.predicted == check.label for check in checks]].sum()
        return wilson(float(right), float(weights.sum())) | {"n": len(checks)}

    return {"precision": of("predicted"), "recall": of("label"), "predicted_share": sample.predicted_shares[number]}


def _of_new_rows(state: JournalState, sample: Sample | None) -> dict[str, Any]:
    facts = {"rows": state.rows - state.older, "unlike": state.unlike.get(state.rows), "estimate": None}
    if not sample or sample.estimate.rows != state.rows:
        return facts | {"unanswered": 0}
    audit = sample.of_new_rows
    return facts | {"estimate": _point(audit.accuracy(), sample.estimate), "unanswered": _unanswered(audit)}


def _of_focus(state: JournalState, estimate: Estimate | None, number: int) -> dict[str, Any]:
    counts = estimate and estimate.focus
    figures = {"class": state.classes.names[number], "cross_validated": None}
    if not counts or counts["class"] != number or not counts["actual"]:
        return figures
    right, claimed, actual = counts["right"], counts["claimed"], counts["actual"]
    validated = {"precision": right / max(1, claimed), "recall": right / actual, "f1": 2 * right / (claimed + actual)}
    return figures | {"cross_validated": validated | {"n": actual}}
