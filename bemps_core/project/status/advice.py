"""Whether more labels are likely to help, in plain words."""

from collections import Counter
from typing import NamedTuple

from bemps_core.errors import counted, listed
from bemps_core.project.journal.events import Estimate
from bemps_core.project.journal.state import JournalState
from bemps_core.project.status.sample import Sample

_FEW_LABELS, _FEW_FOCUS_LABELS = 5, 30
_STEADY, _STEADY_FOCUS = 0.03, 0.1
"""The shares of predictions that a settled model still changes when its labels grow by a quarter."""


class Ways(NamedTuple):
    """How the reader does each thing."""

    begin: str
    answer: str
    search: str
    review: str
    round: str


ON_THE_COMMAND_LINE = Ways(
    begin="Get the first batch with bemps next.",
    answer="Send out the open batch.",
    search="bemps next --search WORDS",
    review="bemps next --second-look",
    round="bemps next",
)
ON_THE_PAGE = Ways("Label the first rows.", "Label the first rows.", "Search", "Review", "the next round")


def advise(state: JournalState, focus: int | None, budget: int | None, ways: Ways) -> list[str]:
    counts, names = Counter(state.labels.values()), state.classes.names
    if not counts:
        return [ways.answer if state.open_files else ways.begin]
    if len(counts) < 2:
        return [f"Go on: a model needs a second class. If it is rare, look for it with {ways.search}."]
    if not state.estimates:
        return [f"Go on: {ways.round} trains the first model."]
    latest = state.estimates[-1]
    scarce = [name for number, name in names.items() if counts[number] < _FEW_LABELS]
    advice = [_on_focus(state, focus, counts[focus]) if focus is not None else _on_accuracy(state, bool(scarce), ways)]
    if scarce:
        advice.append(
            f"The accuracy says nothing about classes with under {_FEW_LABELS} labels: {listed(scarce)}. "
            f"Look for them with {ways.search}."
        )
    missed = [name for k, name in names.items() if name not in scarce and not Sample(state, latest).predicted_shares[k]]
    if missed:
        advice.append(f"The model never predicts {listed(missed)}, whatever its accuracy.")
    if (new := counts.total() - latest.labels) > 0:
        advice.append(
            f"The figures are for a model without the last {counted(new, 'label')}; {ways.round} updates them."
        )
    if state.rows > latest.rows:
        advice.append(f"Rows have been added, so the accuracy is unknown until {ways.round} has sampled them too.")
    if budget and counts.total() >= budget:
        advice.append(f"The budget of {budget:,} labels is spent. To go on, raise it in bemps.toml.")
    return advice


def _earlier(state: JournalState, share: float) -> Estimate | None:
    """The last estimate with at most this share of the latest one's labels."""
    most = share * state.estimates[-1].labels
    return next((estimate for estimate in reversed(state.estimates) if estimate.labels <= most), None)


def _on_accuracy(state: JournalState, has_scarce: bool, ways: Ways) -> str:
    latest, current = state.estimates[-1], state.classes.current
    before = _earlier(state, 0.8)
    if not before or not (both := latest.predictions.keys() & before.predictions.keys()):
        return "Go on: it is too early to see a trend."
    changed = sum(current(latest.predictions[row]) != current(before.predictions[row]) for row in both) / len(both)
    movement = f"the last {counted(latest.labels - before.labels, 'label')} changed {changed:.0%} of the predictions"
    if changed < _STEADY:
        return f"More labels are unlikely to raise the {'overall ' if has_scarce else ''}accuracy much: {movement}."
    return f"More labels are likely to help: {movement}."


def _on_focus(state: JournalState, focus: int, labels: int) -> str:
    name, latest, before = state.classes.names[focus], state.estimates[-1], _earlier(state, 0.8)
    if labels < _FEW_FOCUS_LABELS:
        return f'Go on: "{name}" has only {counted(labels, "label")}.'
    found = [one.focus for one in (latest, before) if one and one.focus]
    lists = [facts["rows"] for facts in found if state.classes.current(facts["class"]) == focus and facts["rows"]]
    if not before or len(lists) < 2:
        return f'Go on: it is too early to see a trend in "{name}".'
    # Each list may have been cut short, so they are compared as far as both reach.
    now, then = ({row for row in rows if row <= min(lists[0][-1], lists[1][-1])} for rows in lists)
    changed = len(now ^ then) / len(now | then)
    verdict = "unlikely to help much" if changed < _STEADY_FOCUS else "likely to help"
    added = counted(latest.labels - before.labels, "label")
    return f'More labels are {verdict} with "{name}": the last {added} changed {changed:.0%} of the rows found for it.'
