"""A model's figures on a gold set, as `evaluate --json` prints them."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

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


def measure(model: "Model | None", gold: GoldSet, is_trained_on: pd.Series | None) -> dict[str, Any]:
    """The rows that the model `is_trained_on` are in no figure. With no row left, or no model, the figures are None."""
    classes, rows = model.classes if model else [], gold.about
    rows = rows[:0] if not model else rows if is_trained_on is None else rows[~is_trained_on]
    # Equal features do not make two rows of a table one thing, if their ids say otherwise.
    identity = ["key"] if model and model.text else ["key", "id"]
    rows = rows.assign(**_predictions(model, gold.inputs.loc[rows.index]))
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
        "among_labels": None if is_trained_on is None else int(is_trained_on.sum()),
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


def _predictions(model: "Model | None", inputs: pd.DataFrame) -> dict[str, pd.Series]:
    names, confidences = list[str](), list[float]()
    with progress.bar("Classifying the gold set", len(inputs)) as advance:
        for start in range(0, len(inputs), CHUNK):
            assert model
            probs = model.probabilities(inputs[start : start + CHUNK])
            names += [model.classes[number] for number in probs.argmax(1)]
            confidences += probs.max(1).astype(np.float64).round(4).tolist()
            advance(len(probs))
    return {"prediction": pd.Series(names, inputs.index, "str"), "confidence": pd.Series(confidences, inputs.index)}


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
