"""A project's status in words, for the terminal and the report alike."""

from typing import Any

from bemps_core.errors import counted
from bemps_core.project.status import FEWEST

CLASS_HEADER = ["Class", "Labels", "Predicted", "Precision", "Recall"]
TOO_FEW = f'"Too few": under {FEWEST} of the random rows bear on it, so it is not known.'


def progress(facts: dict[str, Any]) -> str:
    budget = f" of a budget of {facts['budget']:,}" if facts["budget"] else ""
    return (
        f"{counted(facts['rows'], 'row')}, {facts['labelled']:,} labelled{budget}, {facts['pending']:,} pending, "
        f"{facts['skipped']:,} skipped, {facts['conflicts']:,} in conflict."
    )


def coverage(facts: dict[str, Any]) -> list[str]:
    covered, distinct = facts["covered"], facts["distinct"]
    if not 0 < covered < distinct:
        return []
    return [
        f"Rounds choose from a random {covered:,} of the {distinct:,} distinct rows ({covered / distinct:.1%}). "
        "To cover them all, pass --cover-all to next."
    ]


def headline(facts: dict[str, Any]) -> list[str]:
    """The focus class comes before the accuracy."""
    lines = []
    if (focus := facts["focus"]) and (figures := focus["cross_validated"]):
        lines.append(
            f'"{focus["class"]}": F1 {figures["f1"]:.0%}, precision {figures["precision"]:.0%}, recall '
            f"{figures['recall']:.0%}, cross-validated on the labelled rows ({figures['n']:,} of this class). "
            "They are not a random sample, so this is only a guide."
        )
    if not (estimate := facts["estimate"]):
        return [*lines, "No estimate of accuracy yet."]
    return [
        *lines,
        f"Accuracy {estimate['accuracy']:.0%} (95% interval {estimate['low']:.0%} to {estimate['high']:.0%}), "
        f"on {counted(estimate['n'], 'random row')}.",
    ]


def class_rows(facts: dict[str, Any]) -> list[list[str]]:
    def share(figure: dict[str, Any] | None) -> str:
        if not figure:
            return "too few" if facts["estimate"] else ""
        return f"{figure['value']:.0%} ({figure['low']:.0%} to {figure['high']:.0%})"

    rows = []
    for name, one in facts["by_class"].items():
        predicted = "" if one["predicted_share"] is None else f"{one['predicted_share']:.1%}"
        rows.append([name, f"{facts['classes'][name]:,}", predicted, share(one["precision"]), share(one["recall"])])
    return sorted(rows, key=lambda row: row[0] != (facts["focus"] or {}).get("class"))


def agreement(facts: dict[str, Any]) -> str:
    if not (figures := facts["agreement"]):
        return ""
    chance = "" if figures["beyond_chance"] is None else f" (Scott's π {figures['beyond_chance']:.2f})"
    return f"Annotators agree {figures['share']:.0%} of the time{chance}, on {counted(figures['rows'], 'shared row')}."


def disagreement(one: dict[str, Any]) -> str:
    votes = "; ".join(f"{who}: {name}" for who, name in one["votes"])
    return f"{one['id']} ({votes}): " + (f"settled as {one['settled']}" if one["settled"] else "unsettled")
