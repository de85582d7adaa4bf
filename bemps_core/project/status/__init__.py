"""A project's status, from its journal alone, and whether a round is due."""

from collections import Counter
from itertools import chain, combinations
from typing import Any

from bemps_core.evaluation.intervals import wilson
from bemps_core.project.folder import ProjectFolder
from bemps_core.project.journal.events import Estimate
from bemps_core.project.journal.state import ASKED_AGAIN, PAGE, JournalState
from bemps_core.project.status.advice import ON_THE_COMMAND_LINE, Ways, advise
from bemps_core.project.status.sample import Sample
from bemps_core.settings import Settings

FEWEST = 10
"""A class's precision or recall is given only from this many random rows."""


def status_of(state: JournalState, settings: Settings, ways: Ways = ON_THE_COMMAND_LINE) -> dict[str, Any]:
    """What `status --json` prints."""
    names, counts = state.classes.names, Counter(state.labels.values())
    latest = state.estimates[-1] if state.estimates else None
    focus = state.classes.require(settings.focus) if settings.focus else None
    points = enumerate(_accuracy(state, estimate) for estimate in state.estimates)
    trend = [point | {"number": number} for number, point in points if point]
    return {
        "name": state.name,
        "rows": state.rows,
        "distinct": state.distinct,
        "covered": state.covered,
        "labelled": counts.total(),
        "pending": len(state.pending),
        "skipped": len(state.skipped),
        "conflicts": len(state.conflicts),
        "round": state.round,
        "budget": settings.budget,
        "classes": {name: counts[number] for number, name in names.items()},
        "estimate": _accuracy(state, latest) if latest and latest.rows == state.rows else None,
        "by_class": {name: _of_class(state, latest, number) for number, name in names.items()},
        "focus": None if focus is None else _of_focus(state, latest, focus),
        "trend": trend,
        "agreement": _agreement(state),
        "disagreements": disagreements(state),
        "open": _open(state),
        "advice": advise(state, focus, settings.budget, ways),
    }


def _open(state: JournalState) -> dict[str, int]:
    waiting = Counter[str]()
    for sheet in state.open_sheets:
        waiting[PAGE if sheet.is_queue else sheet.name] += len(state.waiting(sheet))
    return dict(waiting)


def _accuracy(state: JournalState, estimate: Estimate) -> dict[str, Any] | None:
    if not (interval := Sample(state, estimate).audit.accuracy()):
        return None
    return {"accuracy": interval.pop("value"), **interval, "labels": estimate.labels}


def _of_class(state: JournalState, estimate: Estimate | None, number: int) -> dict[str, Any]:
    if estimate is None:
        return {"precision": None, "recall": None, "predicted_share": None}
    pairs = [(one.predicted, one.label) for one in Sample(state, estimate).audit.sample if one.label is not None]
    right = sum(predicted == label == number for predicted, label in pairs)
    claimed, actual = (sum(pair[side] == number for pair in pairs) for side in (0, 1))
    return {
        "precision": wilson(right, claimed) if claimed >= FEWEST else None,
        "recall": wilson(right, actual) if actual >= FEWEST else None,
        "predicted_share": Sample(state, estimate).predicted_shares[number],
    }


def _of_focus(state: JournalState, estimate: Estimate | None, number: int) -> dict[str, Any]:
    counts = estimate and estimate.focus
    figures = {"class": state.classes.names[number], "cross_validated": None}
    if not counts or state.classes.current(counts["class"]) != number or not counts["actual"]:
        return figures
    right, claimed, actual = counts["right"], counts["claimed"], counts["actual"]
    validated = {"precision": right / max(1, claimed), "recall": right / actual, "f1": 2 * right / (claimed + actual)}
    return figures | {"cross_validated": validated | {"n": actual}}


def _agreement(state: JournalState) -> dict[str, Any] | None:
    """Over pairs of first opinions on a row, with Scott's π for what chance would give."""
    pairs, rows = list[tuple[int, int]](), 0
    for answers in state.answers.values():
        first = {one.voter: state.label(one) for one in answers if one.sheet and state.reason(one) not in ASKED_AGAIN}
        labels = [label for label in first.values() if label is not None]
        pairs += combinations(labels, 2)
        rows += len(labels) > 1
    if not pairs:
        return None
    share = sum(one == other for one, other in pairs) / len(pairs)
    chance = sum((count / (2 * len(pairs))) ** 2 for count in Counter(chain(*pairs)).values())
    return {"share": share, "beyond_chance": (share - chance) / (1 - chance) if chance < 1 else None, "rows": rows}


def disagreements(state: JournalState) -> list[dict[str, Any]]:
    names, labels, found = state.classes.names, state.labels, []
    for row in state.answers:
        given = [(state.annotators[vote.who], state.label(vote)) for vote in state.votes(row)]
        votes = [(who, names[label]) for who, label in given if label is not None]
        if len({name for _, name in votes}) > 1:
            found.append({"id": row, "votes": votes, "settled": names[labels[row]] if row in labels else None})
    return sorted(found, key=lambda one: one["settled"] is not None)


def reason_to_wait(project: ProjectFolder, settings: Settings) -> str | None:
    """None if a schedule should run a round: for the next files, or for the estimate with the very last labels."""
    state = project.journal.read()
    sheets = [sheet for sheet in state.sheets.values() if not sheet.is_queue]
    last = [sheet for sheet in sheets if sheet.batch == sheets[-1].batch]
    asked, waiting = sum(len(sheet.reasons) for sheet in last), sum(len(state.waiting(sheet)) for sheet in last)
    if asked and (asked - waiting) / asked < settings.enough_answered:
        return (
            f"Batch {last[0].batch} has {asked - waiting:,} of its {asked:,} answers. "
            f"The next is issued at {settings.enough_answered:.0%}."
        )
    if is_estimate_stale(state):
        return None
    return reason_to_stop(state, settings)


def reason_to_stop(state: JournalState, settings: Settings) -> str | None:
    if settings.budget and state.spent >= settings.budget:
        return f"The budget of {settings.budget:,} labels is spent, so no more rows are asked."
    if len(state.taken) >= state.distinct and not state.disputed:
        return "Every row has been asked."
    return None


def is_estimate_stale(state: JournalState) -> bool:
    return state.can_learn and [estimate.labels for estimate in state.estimates[-1:]] != [len(state.labels)]
