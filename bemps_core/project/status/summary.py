"""A project's status in words. The terminal, the page, the report and a notebook all show these sections."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bemps_core.errors import counted
from bemps_core.evaluation.intervals import with_interval
from bemps_core.gold.summary import gold_lines
from bemps_core.project.status.figures import FEWEST, is_known, is_vague
from bemps_core.project.status.sources import source_lines

Facts = dict[str, Any]

_EARLIER = 3
_MANY_REPEATS = 1.25
_TOO_FEW = "too few"
_LACKING = "skipped, left blank or in conflict"
_WHICH_MODEL = {
    "quick": "These figures are for the quick model that chooses the rows, and not for the best one. "
    "That is trained and measured by bemps predict, evaluate and export.",
    "best": "These figures are for the best model, but leave out what its fine-tuned network adds, since that has "
    "learnt from the random rows. To measure all of it, use bemps evaluate.",
}


class Section(NamedTuple):
    name: str
    title: str
    lines: Sequence[str]
    """The first is the answer to the title."""
    table: Sequence[Sequence[str]] = ()
    """Its first row is the header."""
    notes: Sequence[str] = ()
    """What a first reader needs to be told."""


def sections(facts: Facts, most_disagreements: int | None = 10) -> list[Section]:
    """Those that have anything to say."""
    every = [
        Section("progress", "", [progress(facts), *_waiting(facts), *coverage(facts)]),
        Section("accuracy", "How good is the model?", _on_pool(facts) + _earlier(facts), notes=_on_accuracy(facts)),
        Section("gold", "How does it do on the gold set?", gold_lines(facts["gold"])),
        Section("suggestions", "How good are the suggestions?", source_lines(facts["suggestions"])),
        Section("advice", "Should you go on labelling?", facts["advice"]),
        _automation(facts),
        _classes(facts),
        _agreement(facts, most_disagreements),
    ]
    return [section for section in every if section.lines or section.table]


def progress(facts: Facts) -> str:
    budget = f", out of a budget of {facts['budget']:,} labels" if facts["budget"] else ""
    others = {"pending": "waiting for an answer", "skipped": "skipped", "conflicts": "in conflict"}
    rest = ", ".join(f"{facts[key]:,} {words}" for key, words in others.items() if facts[key])
    return f"{counted(facts['rows'], 'row')}, {facts['labelled']:,} labelled{budget}" + (f"; {rest}." if rest else ".")


def _waiting(facts: Facts) -> list[str]:
    return [f"Waiting for {counted(rows, 'row')} of {name}." for name, rows in facts["open"].items()]


def coverage(facts: Facts) -> list[str]:
    covered, distinct = facts["covered"], facts["distinct"]
    if not 0 < covered < distinct:
        return []
    return [
        f"Rounds choose from a random {covered:,} of the {distinct:,} distinct rows ({covered / distinct:.1%}). "
        "To cover them all, pass --cover-all to next."
    ]


def headline(facts: Facts) -> list[str]:
    return _on_pool(facts) + gold_lines(facts["gold"])


def _on_pool(facts: Facts) -> list[str]:
    """The focus class comes before the accuracy."""
    which = [_WHICH_MODEL[facts["measured"]]] if facts["measured"] and is_known(facts["estimate"]) else []
    return [*_focus(facts["focus"]), *_accuracy(facts), *which, *_new_rows(facts["new_rows"])]


def _focus(focus: Facts | None) -> list[str]:
    if not focus or not (figures := focus["cross_validated"]):
        return []
    return [
        f'The model finds {figures["recall"]:.0%} of the rows of "{focus["class"]}" (recall), and is right on '
        f"{figures['precision']:.0%} of those that it calls so (precision); F1 is {figures['f1']:.0%}. That is only a "
        f"guide, because it comes from the labelled rows ({figures['n']:,} of this class), which are no random sample."
    ]


def _accuracy(facts: Facts) -> list[str]:
    estimate, sample = facts["estimate"], facts["sample"]
    if not sample:
        cause = "rows have been added since the last round" if facts["trend"] else "no model has been measured"
        return [f"There is no estimate of accuracy yet, because {cause}."]
    if not is_known(estimate):
        if facts["distinct"] - (sample["frequent"] or {"rows": 0})["rows"] < FEWEST:
            return ["There is no estimate of accuracy, because the file has too few different rows to draw a sample."]
        has = estimate["n"] if estimate else "none"
        return [
            f"There is no estimate of accuracy{' on all rows together' * bool(facts['new_rows'])} yet. "
            f"It takes answers to {FEWEST} random rows, and has {has}."
            + f" Rows that were {_LACKING} do not count." * bool(sample["unanswered"])
            + " To get more at once, use bemps next --audit N." * bool(facts["left"])
        ]
    frequent = sample["frequent"] or {"unanswered_share": 0}
    if frequent["unanswered_share"]:
        first = (
            f"Accuracy {_between(estimate)}. It cannot be told more exactly, because "
            f"{frequent['unanswered_share']:.0%} of the rows are repeats of rows that have no label."
        )
    else:
        first = f"Accuracy {_measured(estimate, sample['unanswered'])}"
    lines, baseline = [first], facts["baseline"]
    if "others" in frequent:
        rows = "One row is repeated so often that it makes" if frequent["rows"] == 1 else "A few repeated rows make"
        lines.append(f"{rows} up {frequent['share']:.0%} of the file. On the rest it is {_figure(frequent['others'])}.")
    verdict = ", so this does not show that the model does better" if estimate["low"] <= baseline["accuracy"] else ""
    return [*lines, f'Always answering "{baseline["class"]}" would score {baseline["accuracy"]:.0%}{verdict}.']


def _measured(estimate: Facts, unanswered: int) -> str:
    """The figure, and what it was measured on."""
    if is_vague(estimate, unanswered):
        return (
            f"{_between(estimate)}, as agreement with the labellers. It cannot be told more exactly, because "
            f"{unanswered:,} of the {estimate['n'] + unanswered:,} random rows were {_LACKING}."
        )
    return (
        f"{_figure(estimate)}: how often the model agrees with the labellers, on {estimate['n']:,} random rows."
        + f" The range allows for {unanswered:,} more, {_LACKING}." * bool(unanswered)
    )


def _new_rows(new: Facts | None) -> list[str]:
    if not new:
        return []
    rows, lines = f"the {counted(new['rows'], 'row')} added last", []
    if is_known(new["estimate"]):
        lines.append(f"On {rows}, the accuracy is {_measured(new['estimate'], new['unanswered'])}")
    if new["unlike"]:
        lines.append(f"About {new['unlike']:.0%} of {rows} are unlike the earlier ones.")
    if not is_known(new["estimate"]) and new["rows"] >= FEWEST:
        lines.append(f"To measure the model on {rows} alone, use bemps next --audit N --new-rows.")
    return lines


def curve(facts: Facts) -> list[Facts]:
    """The accuracy as it was measured at each number of labels."""
    return list({point["labels"]: point for point in facts["trend"] if is_known(point)}.values())


def point_in_words(point: Facts) -> str:
    return f"{_figure(point)} with {point['labels']:,} labels"


def _earlier(facts: Facts) -> list[str]:
    points = [point for point in curve(facts) if point["labels"] != (facts["estimate"] or {}).get("labels")]
    earlier = ", ".join(map(point_in_words, points[-_EARLIER:]))
    return [f"Earlier rounds measured {earlier}. A rise or a fall within the ranges can be chance."] if earlier else []


def _on_accuracy(facts: Facts) -> list[str]:
    if not is_known(facts["estimate"]):
        return []
    notes = [
        "A range is a 95% interval: it holds the true figure 95 times in 100."
        + " To narrow it, use bemps next --audit N." * bool(facts["left"])
    ]
    frequent = facts["sample"]["frequent"] or {"share": 0}
    if facts["rows"] * (1 - frequent["share"]) > _MANY_REPEATS * facts["distinct"]:
        notes.append("The figure is for rows that are new to the model. On repeats of labelled rows it does better.")
    if _has_ceiling(agreement := facts["agreement"]):
        notes.append(
            f"The labellers agree with each other on {agreement['share']:.0%} of rows, so even a model that was always "
            f"right would score about {agreement['ceiling']:.0%}."
        )
    else:
        notes.append("A labeller's mistake counts against the model, which may therefore be better than it seems.")
    if prompted := facts["sample"]["prompted"]:
        notes.append(
            f"The annotators of {counted(prompted, 'random row')} had been shown a suggestion, so such a row is "
            "counted with those that were left blank."
        )
    if corrected := facts["sample"]["corrected"]:
        notes.append(
            f"A second look changed the label of {counted(corrected, 'random row')}. The model learns the new labels, "
            "but is measured on the first ones, because only rows on which it disagreed were looked at again."
        )
    return notes


def _automation(facts: Facts) -> Section:
    section = Section("automation", "Which rows can be left to the model?", [])
    if not facts["automation"] or not is_known(facts["estimate"]):
        return section
    rows = [[f"{one['min_accuracy']:.0%}", _promised(one, facts["left"])] for one in facts["automation"]]
    return section._replace(
        table=[["Accuracy wanted", "Rows that need no review"], *rows],
        notes=[
            "bemps predict --min-accuracy 0.95 marks the rows of which the model is surest as auto, and the rest as "
            "review. The auto rows then have that accuracy, with 90% confidence."
            + " A random row that has no answer counts as wrong here."
            * bool(facts["sample"]["unanswered"])
        ],
    )


def _promised(promise: Facts, left: int) -> str:
    if promise["threshold"] is not None:
        return f"{promise['share']:.0%} of all rows"
    if (promise["audit"] or 0) > left:
        return "none; it would take more random rows than are left"
    if promise["audit"]:
        return f"none yet; it would take an audit of about {promise['audit']:,} rows"
    return "none; it would take a better model"


def _classes(facts: Facts) -> Section:
    def figure(one: Facts | None) -> str:
        return with_interval(one["value"], one["low"], one["high"]) if one else _TOO_FEW

    focus, title = (facts["focus"] or {}).get("class"), "How many rows are in each class?"
    names = sorted(facts["classes"], key=lambda name: name != focus)
    table = [["Class", "Labels"], *([name, f"{facts['classes'][name]:,}"] for name in names)]
    if not is_known(facts["estimate"]):
        return Section("classes", title, [], table if names else [])
    table[0] += ["Share of all rows", "Precision", "Recall"]
    for name, row in zip(names, table[1:], strict=True):
        figures = facts["by_class"][name]
        row += [_share(**facts["shares"][name]), figure(figures["precision"]), figure(figures["recall"])]
    notes = [
        "The shares are corrected for the model's mistakes, so they can differ from a count of its predictions.",
        "Precision is how often the model is right when it names the class. Recall is how many of the class's rows it "
        "finds." + f" Each takes {FEWEST} random rows to measure." * any(_TOO_FEW in row[2:] for row in table),
    ]
    if is_vague(facts["estimate"], facts["sample"]["unanswered"]):
        notes[1] += " They leave out the unanswered rows, and so may be too high."
    if frequent := facts["sample"]["frequent"]:
        notes.append(
            f"Precision and recall leave out the repeated rows that make up {frequent['share']:.0%} of the file."
        )
    return Section("classes", title, [], table, notes)


def _share(share: float, low: float, high: float) -> str:
    return with_interval(share, low, high) if high >= 0.1 else f"{share:.1%} ({low:.1%} to {high:.1%})"


def _agreement(facts: Facts, most: int | None) -> Section:
    lines, disagreements = [], facts["disagreements"]
    if figures := facts["agreement"]:
        chance = "" if figures["beyond_chance"] is None else f" (Scott's π {figures['beyond_chance']:.2f})"
        rows = counted(figures["rows"], "shared row")
        lines.append(f"Annotators agree {figures['share']:.0%} of the time{chance}, on {rows}.")
    elif disagreements:
        lines.append("These rows have different answers.")
    lines += map(_disagreement, disagreements[:most])
    if more := len(disagreements) - len(disagreements[:most]):
        lines.append(f"The report lists {more:,} more.")
    return Section("agreement", "Do the labellers agree?", lines)


def _disagreement(one: Facts) -> str:
    votes = "; ".join(f"{who}: {name}" for who, name in one["votes"])
    return f"{one['id']} ({votes}): " + (f"settled as {one['settled']}" if one["settled"] else "unsettled")


def _has_ceiling(agreement: Facts | None) -> bool:
    return agreement is not None and agreement["rows"] >= FEWEST and agreement["share"] < 1


def _figure(estimate: Facts) -> str:
    return with_interval(estimate["accuracy"], estimate["low"], estimate["high"])


def _between(estimate: Facts) -> str:
    return f"between {estimate['low']:.0%} and {estimate['high']:.0%}"
