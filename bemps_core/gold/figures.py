"""A model's figures on a gold set, as `evaluate --json` prints them."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bemps_core import progress
from bemps_core.data.write import joined
from bemps_core.evaluation.intervals import wilson
from bemps_core.gold.rows import GoldSet, GoldSource, read_gold
from bemps_core.gold.summary import WRONG_COLUMNS, caveats
from bemps_core.project.journal.classes import Classes
from bemps_core.project.journal.events import Layout
from bemps_core.project.pool import CHUNK

if TYPE_CHECKING:
    from bemps_core.model import Model


def evaluate_model(model: "Model", source: GoldSource) -> dict[str, Any]:
    """For a model without its project, which knows neither its rows nor its classes' earlier names."""
    classes = Classes()
    for number, name in enumerate(model.classes):
        classes.put(number, name, "")
    return measure(model, read_gold(source, Layout(None, None, model.text, model.features), classes), None)


def measure(model: "Model | None", gold: GoldSet, held_out: pd.DataFrame | None) -> dict[str, Any]:
    """`held_out` has the probabilities to use for rows among the labels, if those are known. No model, no figures."""
    classes, rows = (model.classes, gold.about) if model else ([], gold.about[:0])
    probs = _probabilities(model, gold.inputs, held_out) if model else np.zeros((0, 1))
    rows = rows.assign(prediction=[classes[at] for at in probs.argmax(1)], confidence=probs.max(1).round(4))
    # Equal features do not make two rows of a table one thing, if their ids say otherwise.
    identity = ["key"] if model and model.text else ["key", "id"]
    rows = rows.assign(thing=rows.groupby(identity, dropna=False).ngroup(), right=rows["label"] == rows["prediction"])

    counts, accuracy = rows["label"].value_counts(), _share_right(rows) or {}
    names = [*classes, *(name for name in counts.index if name not in classes)]
    by_class = {name: _of_class(rows, name) for name in names}
    scores = [one["f1"] for one in by_class.values() if one["f1"] is not None]
    pairs = rows.groupby(["label", "prediction"]).size().to_dict()
    facts = {
        "n": len(rows),
        "accuracy": accuracy.get("value"),
        "low": accuracy.get("low"),
        "high": accuracy.get("high"),
        "f1_macro": sum(scores) / len(scores) if scores else None,
        "baseline": {"class": counts.index[0], "accuracy": int(counts.iloc[0]) / len(rows)} if len(rows) else None,
        "among_labels": None if held_out is None else len(held_out),
        "left_out": gold.left_out,
        "repeats": _repeats(rows),
        "unknown_classes": names[len(classes) :],
        "by_class": by_class,
        "confusion": {name: {other: pairs.get((name, other), 0) for other in names} for name in names},
        "wrong": json.loads(_wrong_rows(rows, gold.shown).to_json(orient="records")),
    }
    return facts | {"notes": caveats(facts)}


def class_table(facts: dict[str, Any]) -> pd.DataFrame:
    """A row for each class: its figures, and then its row of the confusion matrix."""
    figures = pd.DataFrame(
        {"class": name, "rows": one["n"], "f1": one["f1"]}
        | {
            figure + ending: one[figure] and one[figure][part]
            for figure in ("precision", "recall")
            for part, ending in (("value", ""), ("low", "_low"), ("high", "_high"))
        }
        for name, one in facts["by_class"].items()
    )
    return figures.round(4).join(pd.DataFrame(facts["confusion"].values()).add_prefix("predicted "))


def _probabilities(model: "Model", inputs: pd.DataFrame, held_out: pd.DataFrame | None) -> NDArray[np.float64]:
    """[rows, classes]"""
    probs = np.zeros((len(inputs), len(model.classes)))
    with progress.bar("Classifying the gold set", len(inputs)) as advance:
        for start in range(0, len(inputs), CHUNK):
            probs[start : start + CHUNK] = model.probabilities(chunk := inputs[start : start + CHUNK])
            advance(len(chunk))
    if held_out is not None and len(held_out):
        probs[inputs.index.get_indexer(held_out.index)] = held_out
    return probs


def _share_right(rows: pd.DataFrame) -> dict[str, Any] | None:
    """Every row counts. The interval is that of the distinct ones, so that copying rows cannot narrow it."""
    if rows.empty:
        return None
    share, distinct = int(rows["right"].sum()) / len(rows), int(rows["thing"].nunique())
    return wilson(share * distinct, distinct) | {"value": share, "n": len(rows)}


def _of_class(rows: pd.DataFrame, name: str) -> dict[str, Any]:
    actual, claimed = rows[rows["label"] == name], rows[rows["prediction"] == name]
    both = len(actual) + len(claimed)
    f1 = 2 * int(actual["right"].sum()) / both if both else None
    return {"n": len(actual), "precision": _share_right(claimed), "recall": _share_right(actual), "f1": f1}


def _repeats(rows: pd.DataFrame) -> dict[str, Any] | None:
    things = rows.groupby("thing")
    if things.ngroups == len(rows):
        return None
    return {
        "n": len(rows) - things.ngroups,
        "accuracy_without": float(things["right"].mean().mean()),
        "contradicted": int((things["label"].nunique() > 1).sum()),
    }


def _wrong_rows(rows: pd.DataFrame, shown: pd.DataFrame) -> pd.DataFrame:
    """The surest first, since those are the likeliest to be mistakes in the gold set."""
    wrong = rows[~rows["right"]].sort_values("confidence", ascending=False, kind="stable")
    ours = wrong.assign(row=wrong.index + 1)[WRONG_COLUMNS]
    table = joined(shown.loc[wrong.index], ours)
    return table[[*ours, *table.columns.drop(ours.columns)]]
