"""What more labels are likely to add, and whether to go on, in plain words."""

from collections import Counter
from math import log, sqrt
from typing import Any, NamedTuple

from bemps_core.errors import counted, listed
from bemps_core.project.journal.events import Estimate
from bemps_core.project.journal.state import JournalState
from bemps_core.project.status.figures import is_known, is_vague

_FEW_LABELS, _FEW_FOCUS_LABELS = 5, 30
_EARLIER = 0.8
"""The model is compared with the last one that had at most this share of its labels."""
_AHEAD = 200
_GAIN, _MOST = 0.55, 2
"""The factor in `_outlook`, and how many times its result the gain may be. Both were fitted in simulated projects."""
_SETTLED = 0.005
"""It is time to stop when doubling the labels is expected to add less."""
_STEADY_FOCUS = 0.1
"""The share of the rows found for the focus class that a settled model still changes."""


class Ways(NamedTuple):
    """How the reader does each thing."""

    begin: str
    answer: str
    search: str
    round: str


ON_THE_COMMAND_LINE = Ways(
    begin="Get the first batch with bemps next.",
    answer="Send out the open batch.",
    search="bemps next --search WORDS",
    round="bemps next",
)
ON_THE_PAGE = Ways("Label the first rows.", "Label the first rows.", "Search", "the next round")


class Advice(NamedTuple):
    advice: list[str]
    forecast: dict[str, Any] | None = None
    """The accuracy that so many more `labels` are likely to add: its `gain`, the `high` end, and that of `doubling`."""
    can_stop: bool = False


class Outlook(NamedTuple):
    """What doubling the labels is expected to add."""

    overall: float
    by_class: float
    """If a rare class counts as much as any."""


def advise(state: JournalState, facts: dict[str, Any], ways: Ways) -> Advice:
    """`facts` are the rest of the status."""
    if not facts["labelled"]:
        return Advice([ways.answer if state.open_files else ways.begin])
    if not state.has_two_classes:
        return Advice([f"Go on: a model needs a second class. If it is rare, look for it with {ways.search}."])
    if not state.estimates:
        return Advice([f"Go on: {ways.round} trains the first model."])
    # What changes from the quick model to the best one says nothing of what more labels would change.
    models = [one for one in state.estimates if not one.is_best] or state.estimates
    latest, before = models[-1], _earlier(models)
    doubts = _doubts(state, facts, before, ways)
    outlook = _outlook(state, latest, before) if before and not _has_moved_on(state, before) else None
    forecast = _forecast(outlook, latest.labels, facts) if outlook and facts["left"] else None
    if facts["focus"]:
        ahead, is_settled = _on_focus(state, facts, latest, before)
    else:
        ahead, is_settled = _on_accuracy(forecast), bool(outlook and outlook.overall < _SETTLED)
        if outlook and is_settled and outlook.by_class >= _SETTLED:
            doubts.append("the model is still changing its mind about the smaller classes.")
    can_stop = is_settled and not doubts
    advice = [f"{'You can stop' if can_stop else 'Go on'}: {(doubts or [ahead])[0]}"]
    advice += [sentence[0].upper() + sentence[1:] for sentence in [*doubts, ahead][1:]]
    if not facts["left"]:
        rows = "row outside the gold set" if state.reserved else "row"
        advice = [f"Every {rows} has been answered, so there is nothing more to label."]
    elif facts["budget"] and facts["labelled"] >= facts["budget"]:
        advice.append(f"The budget of {facts['budget']:,} labels is spent. To go on, raise it in bemps.toml.")
    if (new := facts["labelled"] - (measured := state.estimates[-1].labels)) > 0:
        advice.append(
            f"The figures are for the model with {counted(measured, 'label')}. "
            f"There {'is' if new == 1 else 'are'} {new:,} more now, and {ways.round} will use them."
        )
    return Advice(advice, forecast, can_stop)


def _doubts(state: JournalState, facts: dict[str, Any], before: Estimate | None, ways: Ways) -> list[str]:
    """The reasons not to stop, however little the model is changing."""
    doubts, estimate, new = [], facts["estimate"], facts["new_rows"]
    if not (sample := facts["sample"]):
        doubts.append(f"rows have been added, so the accuracy is unknown until {ways.round} has sampled them too.")
    elif not is_known(estimate):
        doubts.append("too few random rows have been answered to tell how good the model is.")
    elif is_vague(estimate, sample["unanswered"]) or (sample["frequent"] or {}).get("unanswered_share"):
        doubts.append("the accuracy is not known while so many rows go unanswered. Give the hard ones a class too.")
    if facts["labelled"] < (had := state.estimates[-1].labels):
        doubts.append(
            f"the figures are for a model that had {had:,} labels. Only {facts['labelled']:,} count now, "
            f"so {ways.round} will change them."
        )
    if state.suggested_at > state.estimated_at:
        doubts.append(f"the suggestions have changed since the model was trained, and {ways.round} will use them.")
    if any(rows > (before.rows if before else 0) for rows in state.unlike):
        doubts.append("some rows that were added lately are unlike the earlier ones, and take time to learn.")
    elif new and estimate and is_known(new["estimate"]) and new["estimate"]["high"] < estimate["accuracy"]:
        doubts.append("the model does worse on the rows that were added last.")
    if scarce := [name for name, labels in facts["classes"].items() if labels < _FEW_LABELS]:
        doubts.append(
            f"the accuracy says nothing about classes with under {_FEW_LABELS} labels: {listed(scarce)}. "
            f"Look for them with {ways.search}."
        )
    rest = {name: figures for name, figures in facts["by_class"].items() if name not in scarce}
    if new_classes := [name for name in _new_classes(state, before) if name in rest]:
        doubts.append(f"the model is still learning what is new to it: {listed(new_classes)}.")
    elif missed := [name for name, figures in rest.items() if not figures["predicted_share"]]:
        doubts.append(f"the model never predicts {listed(missed)}, whatever its accuracy.")
    return doubts


def _earlier(estimates: list[Estimate]) -> Estimate | None:
    """An audit's rows change the model less than chosen ones would, so the chosen rows must have grown as well."""
    labels, chosen = _EARLIER * estimates[-1].labels, _EARLIER * estimates[-1].chosen
    return next((one for one in reversed(estimates) if 0 < one.labels <= labels and one.chosen <= chosen), None)


def _new_classes(state: JournalState, before: Estimate | None) -> list[str]:
    """Those of which that model had no label."""
    had = before and {state.classes.current(number) for number, share in before.labelled or before.shares if share}
    return [name for number, name in state.classes.names.items() if had and number not in had]


def _has_moved_on(state: JournalState, before: Estimate) -> bool:
    """Whether the rows are no longer like those that the two models were made for."""
    return any(rows > before.rows for rows in state.unlike)


def _outlook(state: JournalState, latest: Estimate, before: Estimate) -> Outlook | None:
    """From the share of predictions that the last fifth of the labels changed: 0.55 √(changed · classes / labels).

    That is measured on a random sample of the pool, whose rows count with their labels once they have one. Without
    those, only the easy rows would be left.
    """
    current = state.classes.current
    now = state.labels | latest.predictions
    pairs = [(current(then), current(now[row])) for row, then in before.predictions.items() if row in now]
    if not pairs:
        return None
    changed = Counter(number for pair in pairs if pair[0] != pair[1] for number in pair)
    sizes = Counter(number for pair in pairs for number in pair)
    shares = changed.total() / sizes.total(), sum(changed[number] / sizes[number] for number in sizes) / len(sizes)
    # The earlier model may have had far fewer labels, and changes add up like the steps of a random walk.
    scale = sqrt(log(_EARLIER) / log(before.labels / latest.labels)) * len(sizes) / latest.labels
    return Outlook(*(_GAIN * sqrt(scale * share) for share in shares))


def _forecast(outlook: Outlook, labels: int, facts: dict[str, Any]) -> dict[str, Any]:
    """Accuracy grows about evenly with each doubling of the labels, but not beyond 100%."""
    ahead, estimate = min(_AHEAD, facts["left"]), facts["estimate"] or {"accuracy": 0, "low": 0}
    gain, room = outlook.overall * log(1 + ahead / labels, 2), max(_SETTLED, 1 - estimate["accuracy"])
    high = min(_MOST * gain, max(room, 1 - estimate["low"]))
    return {"labels": ahead, "gain": min(gain, room), "high": high, "doubling": min(outlook.overall, room)}


def _on_accuracy(forecast: dict[str, Any] | None) -> str:
    def points(gain: float) -> str:
        return f"about {counted(round(100 * gain), 'point')}" if round(100 * gain) else "less than 1 point"

    if not forecast:
        return "it is too early to say what more labels will add."
    gain, doubling, high = points(forecast["gain"]), points(forecast["doubling"]), round(100 * forecast["high"])
    adds_more = bool(forecast["doubling"] > forecast["gain"] and doubling != gain)
    labels = "label is" if forecast["labels"] == 1 else f"{forecast['labels']} labels are"
    return (
        f"the next {labels} likely to add {gain} of accuracy"
        + f", and seldom add more than {high}" * bool(high > max(1, round(100 * forecast["gain"])))
        + "."
        + f" Twice as many labels in all would add {doubling}." * adds_more
    )


def _on_focus(
    state: JournalState, facts: dict[str, Any], latest: Estimate, before: Estimate | None
) -> tuple[str, bool]:
    """The outlook for that class, and whether it has settled."""
    name = facts["focus"]["class"]
    if (labels := facts["classes"][name]) < _FEW_FOCUS_LABELS:
        return f'the class "{name}" has only {counted(labels, "label")}.', False
    found = [one.focus for one in (latest, before) if one and one.focus]
    lists = [one["rows"] for one in found if one["class"] == state.classes.find(name)]
    if not before or len(lists) < 2 or not all(lists):
        return f'it is too early to see a trend in "{name}".', False
    # Each list may have been cut short, so they are compared as far as both reach.
    now, then = ({row for row in rows if row <= min(lists[0][-1], lists[1][-1])} for rows in lists)
    is_settled = (changed := len(now ^ then) / len(now | then)) < _STEADY_FOCUS
    return (
        f'more labels are {"unlikely to help much" if is_settled else "likely to help"} with "{name}". Going from '
        f"{before.labels:,} to {latest.labels:,} labels changed {changed:.0%} of the rows found for it.",
        is_settled,
    )
