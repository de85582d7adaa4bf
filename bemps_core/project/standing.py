"""Where a project stands, from its journal alone."""

from collections import Counter
from itertools import chain, combinations
from math import sqrt
from typing import Any

from bemps_core.project.advice import ON_THE_COMMAND_LINE, Ways, advise
from bemps_core.project.ledger import ASKED_AGAIN, PAGE, Estimate, Ledger
from bemps_core.settings import Settings

FEWEST = 10
"""A class's precision or recall is given only from this many random rows."""
_Z = 1.959964


def wilson(right: int, n: int) -> dict[str, Any]:
    """A proportion with its 95% interval (Wilson 1927)."""
    centre, half = right + _Z**2 / 2, _Z * sqrt(right * (n - right) / n + _Z**2 / 4)
    low, high = (centre - half) / (n + _Z**2), (centre + half) / (n + _Z**2)
    return {"value": right / n, "low": max(0.0, low), "high": min(1.0, high), "n": n}


def standing(ledger: Ledger, settings: Settings, ways: Ways = ON_THE_COMMAND_LINE) -> dict[str, Any]:
    """What `status --json` prints."""
    names, counts = ledger.classes.names, Counter(ledger.labels.values())
    latest = ledger.estimates[-1] if ledger.estimates else None
    focus = ledger.classes.require(settings.focus) if settings.focus else None
    points = enumerate(_accuracy(ledger, estimate) for estimate in ledger.estimates)
    trend = [point | {"number": number} for number, point in points if point]
    return {
        "name": ledger.name,
        "rows": ledger.rows,
        "distinct": ledger.distinct,
        "covered": ledger.covered,
        "labelled": counts.total(),
        "pending": len(ledger.pending),
        "skipped": len(ledger.skipped),
        "conflicts": len(ledger.conflicts),
        "round": ledger.round,
        "budget": settings.budget,
        "classes": {name: counts[number] for number, name in names.items()},
        "estimate": _accuracy(ledger, latest) if latest and latest.rows == ledger.rows else None,
        "by_class": {name: _of_class(ledger, latest, number) for number, name in names.items()},
        "focus": None if focus is None else _of_focus(ledger, latest, focus),
        "trend": trend,
        "agreement": _agreement(ledger),
        "disagreements": disagreements(ledger),
        "open": _open(ledger),
        "advice": advise(ledger, focus, settings.budget, ways),
    }


def _open(ledger: Ledger) -> dict[str, int]:
    waiting = Counter[str]()
    for sheet in ledger.open_sheets:
        waiting[PAGE if sheet.is_queue else sheet.name] += len(ledger.waiting(sheet))
    return dict(waiting)


def _accuracy(ledger: Ledger, estimate: Estimate) -> dict[str, Any] | None:
    if not (pairs := ledger.checked(estimate)):
        return None
    interval = wilson(sum(predicted == label for predicted, label in pairs.values()), len(pairs))
    return {"accuracy": interval.pop("value"), **interval, "labels": estimate.labels}


def _of_class(ledger: Ledger, estimate: Estimate | None, number: int) -> dict[str, Any]:
    if estimate is None:
        return {"precision": None, "recall": None, "predicted_share": None}
    pairs = ledger.checked(estimate).values()
    right = sum(predicted == label == number for predicted, label in pairs)
    claimed, actual = (sum(pair[side] == number for pair in pairs) for side in (0, 1))
    return {
        "precision": wilson(right, claimed) if claimed >= FEWEST else None,
        "recall": wilson(right, actual) if actual >= FEWEST else None,
        "predicted_share": ledger.predicted_share(estimate, number),
    }


def _of_focus(ledger: Ledger, estimate: Estimate | None, number: int) -> dict[str, Any]:
    counts = estimate and estimate.focus
    figures = {"class": ledger.classes.names[number], "cross_validated": None}
    if not counts or ledger.classes.current(counts["class"]) != number or not counts["actual"]:
        return figures
    right, claimed, actual = counts["right"], counts["claimed"], counts["actual"]
    validated = {"precision": right / max(1, claimed), "recall": right / actual, "f1": 2 * right / (claimed + actual)}
    return figures | {"cross_validated": validated | {"n": actual}}


def _agreement(ledger: Ledger) -> dict[str, Any] | None:
    """Over pairs of first opinions on a row, with Scott's π for what chance would give."""
    pairs, rows = list[tuple[int, int]](), 0
    for answers in ledger.answers.values():
        first = {one.voter: ledger.label(one) for one in answers if one.sheet and ledger.reason(one) not in ASKED_AGAIN}
        labels = [label for label in first.values() if label is not None]
        pairs += combinations(labels, 2)
        rows += len(labels) > 1
    if not pairs:
        return None
    share = sum(one == other for one, other in pairs) / len(pairs)
    chance = sum((count / (2 * len(pairs))) ** 2 for count in Counter(chain(*pairs)).values())
    return {"share": share, "beyond_chance": (share - chance) / (1 - chance) if chance < 1 else None, "rows": rows}


def disagreements(ledger: Ledger) -> list[dict[str, Any]]:
    names, labels, found = ledger.classes.names, ledger.labels, []
    for row in ledger.answers:
        given = [(ledger.annotators[vote.who], ledger.label(vote)) for vote in ledger.votes(row)]
        votes = [(who, names[label]) for who, label in given if label is not None]
        if len({name for _, name in votes}) > 1:
            found.append({"id": row, "votes": votes, "settled": names[labels[row]] if row in labels else None})
    return sorted(found, key=lambda one: one["settled"] is not None)
