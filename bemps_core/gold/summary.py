"""A gold set's figures in sentences, and the kept one's entry in the status, which needs only the journal."""

from typing import Any

from bemps_core.errors import counted, listed, suggest
from bemps_core.evaluation.intervals import with_interval
from bemps_core.project.journal.state import JournalState

WRONG_COLUMNS = ["row", "id", "label", "prediction", "confidence"]
RECORDED = ("n", "accuracy", "low", "high", "f1_macro", "baseline", "among_labels")
"""The figures that the journal keeps of each measurement."""
CANNOT_TELL = (
    "A model holds none of the rows that it learnt from, so it cannot tell whether the gold rows were among them. "
    "If some were, these figures are too high. Evaluate the project to find out."
)
DAMAGED = "The project's copy of the gold set is missing or damaged. Keep the file again with bemps evaluate --keep."

_CAUSES = {
    "no_label": "with no label",
    "several_labels": "with several labels",
    "unknown_id": "with an id that the project lacks",
    "empty": "with nothing to read",
    "listed_again": "listed again under the same id",
    "contradicted": "with one id and different labels",
}


def headline(figures: dict[str, Any], rows: str = "gold row") -> list[str]:
    if not figures["n"]:
        return ["There is no model to measure yet."]
    accuracy, baseline = with_interval(figures["accuracy"], figures["low"], figures["high"]), figures["baseline"]
    verdict = ", so the model does no better than that" if figures["accuracy"] <= baseline["accuracy"] else ""
    return [
        f"The model is right on {accuracy} of {counted(figures['n'], rows)}, and its macro F1 is "
        f"{figures['f1_macro']:.2f}.",
        f'Always answering "{baseline["class"]}" would be right on {baseline["accuracy"]:.0%}{verdict}.',
    ]


def caveats(facts: dict[str, Any]) -> list[str]:
    """All that was left out of `evaluate`'s figures, or could mislead in them."""
    notes = [CANNOT_TELL] if facts["among_labels"] is None else _among_labels(facts)
    notes += left_out_notes(facts["left_out"])
    if unknown := facts["unknown_classes"]:
        rows = sum(facts["by_class"][name]["n"] for name in unknown)
        hint = suggest(unknown[0], [name for name in facts["by_class"] if name not in unknown])
        notes.append(
            f"The model has no class {listed(unknown)}, so it is counted as wrong on {counted(rows, 'gold row')}."
            + f" {hint}" * (len(unknown) == 1 and hint.endswith("?"))
        )
    if repeats := facts["repeats"]:
        notes.append(
            f"The gold set has {counted(repeats['n'], 'repeat')} of other rows. Repeats count in the figures, but do "
            f"not narrow the intervals. With each row counted once, the accuracy is {repeats['accuracy_without']:.0%}."
        )
        if rows := repeats["contradicted"]:
            notes.append(f"The copies of {counted(rows, 'row')} have different labels, so they cannot all be right.")
    return notes


def left_out_notes(left_out: dict[str, int]) -> list[str]:
    causes = ", ".join(f"{count:,} {_CAUSES[cause]}" for cause, count in left_out.items())
    return [f"Left out {counted(sum(left_out.values()), 'gold row')}: {causes}."] if left_out else []


def gold_status(state: JournalState) -> dict[str, Any] | None:
    """The `gold` of `status --json`: the kept set, its latest figures, and those of each model so far."""
    if not (gold := state.gold):
        return None
    scores = [score for score in state.gold_scores if score.gold == gold.digest]
    trend = [score.figures | {"labels": score.labels} for score in scores if score.figures]
    latest = trend[-1] if trend else dict.fromkeys((*RECORDED, "labels"))
    return {"file": gold.name, "rows": gold.rows, **latest, "is_damaged": state.is_gold_damaged, "trend": trend}


def gold_lines(gold: dict[str, Any] | None) -> list[str]:
    """That entry in sentences."""
    if not gold:
        return []
    if gold["labels"] is None:
        lines = [f"The gold set {gold['file']} has {counted(gold['rows'], 'row')}. Each model will be measured on it."]
    else:
        first, *rest = headline(gold, "row")
        start = f"On the gold set {gold['file']}, with {counted(gold['labels'], 'label')}"
        lines = [f"{start}, {first[0].lower()}{first[1:]}", *rest, *_among_labels(gold)]
    return lines + [DAMAGED] * gold["is_damaged"]


def _among_labels(figures: dict[str, Any]) -> list[str]:
    if not (rows := figures["among_labels"]):
        return []
    return [
        f"{counted(rows, 'gold row')} {'is' if rows == 1 else 'are'} among the labels that the model was trained on. "
        "So as not to flatter it, each such row was predicted by a model that was trained without that row's label."
    ]
