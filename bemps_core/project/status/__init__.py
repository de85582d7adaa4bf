"""A project's status, and whether a round is due."""

from collections import Counter
from itertools import chain, combinations
from math import sqrt
from typing import Any

from bemps_core.gold.summary import gold_status
from bemps_core.project import subset
from bemps_core.project.folder import ProjectFolder
from bemps_core.project.journal.state import ASKED_AGAIN, PAGE, JournalState
from bemps_core.project.status.advice import ON_THE_COMMAND_LINE, Ways, advise
from bemps_core.project.status.figures import figures_of
from bemps_core.project.status.sources import sources_of
from bemps_core.project.suggestions.store import SuggestionStore
from bemps_core.settings import Settings


def status_of(
    state: JournalState,
    settings: Settings,
    ways: Ways = ON_THE_COMMAND_LINE,
    suggestions: SuggestionStore | None = None,
) -> dict[str, Any]:
    """What `status --json` prints. All but the figures of the `suggestions` come from the journal alone."""
    counts = Counter(state.labels.values())
    focus = state.classes.require(settings.focus) if settings.focus else None
    covered = min(state.distinct, subset.covered(state, settings))
    facts = {
        "name": state.name,
        "rows": state.rows,
        "distinct": state.distinct,
        "covered": state.covered and covered,
        "labelled": counts.total(),
        "pending": len(state.pending),
        "skipped": len(state.skipped),
        "conflicts": len(state.conflicts),
        "left": state.distinct - counts.total() - len(state.skipped) - len(state.reserved - state.answers.keys()),
        "round": state.round,
        "budget": settings.budget,
        "classes": {name: counts[number] for number, name in state.classes.names.items()},
        **figures_of(state, focus, min(covered, subset.most_held(state, settings))),
        "measured": _measured(state, settings),
        "suggestions": sources_of(state, suggestions) if suggestions else {},
        "gold": gold_status(state),
        "agreement": _agreement(state),
        "disagreements": disagreements(state),
        "open": _open(state),
    }
    return facts | advise(state, facts, ways)._asdict()


def _measured(state: JournalState, settings: Settings) -> str | None:
    """Which model the figures are of, where there are two."""
    if state.estimates and state.estimates[-1].is_best:
        return "best"
    return "quick" if state.estimates and settings.preset == "best" else None


def _open(state: JournalState) -> dict[str, int]:
    waiting = Counter[str]()
    for sheet in state.open_sheets:
        waiting[PAGE if sheet.is_queue else sheet.name] += len(state.waiting(sheet))
    return dict(waiting)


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
    # Two who are each right r of the time, and otherwise choose any of k classes, agree r² + (1 - r)² / (k - 1).
    k = max(2, len(state.classes.names))
    ceiling = (1 + sqrt(max(0, (k - 1) * (k * share - 1)))) / k
    beyond_chance = (share - chance) / (1 - chance) if chance < 1 else None
    return {"share": share, "beyond_chance": beyond_chance, "rows": rows, "ceiling": ceiling}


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
        is_gold_left = bool(state.reserved - state.answers.keys())
        return "Every row has been asked" + ", except those of the gold set" * is_gold_left + "."
    return None


def is_estimate_stale(state: JournalState) -> bool:
    has_other_labels = [estimate.labels for estimate in state.estimates[-1:]] != [len(state.labels)]
    return state.can_learn and (has_other_labels or state.suggested_at > state.estimated_at)
