"""The exports of Label Studio and Prodigy, in which a task can have several annotations or none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from bemps_core.data.labels import unlisted
from bemps_core.data.schema import could_hold_classes, is_unrelated
from bemps_core.data.sources import Split
from bemps_core.data.values import as_text, fingerprints, fold
from bemps_core.errors import UserError, counted, listed

STUDIO_ID = "bemps_id"
"""In the tasks that we issue, since Label Studio's CSV and JSON-MIN exports put their own task number in `id`."""
STUDIO_SHEET = "bemps_batch"
"""One of its projects can hold every batch, and so the same row twice."""
_STUDIO = ["annotator", "annotation_id", "updated_at"]
_STUDIO_OWN = [*_STUDIO, "created_at", "lead_time", "agreement"]
_PRODIGY_OWN = (
    r"_(?!id$).*|answer|accept|options|label|score|priority|flagged|config\..*|meta\.(score|pattern)|versions"
)


class _Export(NamedTuple):
    """Each part has a row for each annotation, and one for each task that has none."""

    data: pd.DataFrame
    answers: pd.DataFrame
    tasks: pd.Series
    """Equal for the annotations of one task."""
    notes: tuple[str, ...] = ()


def annotations(frame: pd.DataFrame) -> pd.DataFrame:
    """An export as a row for each annotation, under the index of its source; any other frame as it is.

    The task's data comes first, then `label`, `note`, `annotator`, and Label Studio's `annotation_id` and `updated_at`.
    """
    export = _read(frame, None, ())
    return _beside(export.data, export.answers) if export else frame


def tasks(split: Split, label_column: str | None, classes: Sequence[str] = ()) -> tuple[Split, pd.DataFrame | None]:
    """An export as a row for each task, and its annotations' `label`, `note` and `annotator` under their rows' index.

    A row's own label is the one that most annotations give. Among several controls, the one that holds the
    `classes` is taken. Any other split comes back as it is.
    """
    try:
        export = _read(split.frame, label_column, classes)
    except UserError as error:
        raise UserError(f"{split.origin}: {error}") from error
    if not export:
        return split, None
    rows = pd.factorize(export.tasks)[0]
    data = export.data.set_axis(rows)
    votes = export.answers[["label", "note", "annotator"]].set_axis(rows).dropna(subset="label")
    counts = votes.groupby([votes.index, "label"]).size()
    top = counts[counts == counts.groupby(level=0).transform("max")].reset_index("label")["label"]
    labels = top[~top.index.duplicated(keep=False)].reindex(data.index.unique())
    notes = export.notes
    if disputed := counts.index.get_level_values(0).to_series().loc[lambda row: row.duplicated()].nunique():
        tied = top.index[top.index.duplicated()].nunique()
        notes += (
            f"The annotations of {counted(disputed, 'task')} disagree. The majority decides {disputed - tied:,}, "
            f"and a tie leaves {tied:,} without a label.",
        )
    frame = _beside(data[~data.index.duplicated()], labels.to_frame(label_column or "label"))
    return replace(split, frame=frame, notes=(*split.notes, *(f"{split.origin}: {note}" for note in notes))), votes


def _beside(data: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """A `label` in the task's data is not the annotator's."""
    taken = set(map(fold, answers))
    data = data.rename(columns=lambda name: f"task {name}" if fold(name) in taken else name)
    return data.assign(**{name: cells.array for name, cells in answers.items()})


def _read(frame: pd.DataFrame, control: str | None, classes: Sequence[str]) -> _Export | None:
    has_data = any(name.startswith("data.") for name in frame)
    try:
        if has_data and (f"data.{STUDIO_ID}" in frame or _holds_annotations(frame)):
            return _studio_json(frame, control, classes)
        if {"annotation_id", "annotator", "id"} <= set(frame) and {"lead_time", "created_at"} & set(frame):
            return _studio_flat(frame, control, classes)
        return _prodigy(frame) if _is_prodigy(frame) and fold(control or "label") in ("label", "accept") else None
    except UserError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError("It is not as Label Studio or Prodigy exports it. Export it again, as JSON.") from error


def _holds_annotations(frame: pd.DataFrame) -> bool:
    return "annotations" in frame and any(isinstance(cell, list) for cell in frame["annotations"])


def _studio_json(frame: pd.DataFrame, control: str | None, classes: Sequence[str]) -> _Export:
    data = frame.loc[:, frame.columns.str.startswith("data.")].rename(columns=lambda name: name.removeprefix("data."))
    if "id" in frame and "id" not in map(fold, data):
        data.insert(0, "id", frame["id"])
    some = frame.get("annotations", [None] * len(frame))
    found = [(task, annotation) for task, cell in enumerate(some) for annotation in _submitted(cell)]
    places, results = [task for task, _ in found], [dict(_results(annotation)) for _, annotation in found]
    data = _unprefixed(data).iloc[places]
    controls = pd.DataFrame(results, data.index, dtype=object)
    parts = [part for _, annotation in found for part in annotation.get("result") or []]
    choices = [part.get("from_name") for part in parts if {"choices", "taxonomy"} & set(part.get("value") or {})]
    # The user may take the labels from the tasks' data instead.
    if control and control != "label" and control not in controls and control.removeprefix("data.") in data:
        controls[control] = data[control.removeprefix("data.")].array
    facts = [[_who(one.get("completed_by")), one.get("id"), one.get("updated_at")] for _, one in found]
    named = list(dict.fromkeys(choices)) or [name for name in controls if name != "note"]
    label = _control(controls, control, [name for name in named if name in controls], classes)
    answers = _answers(controls, label, pd.DataFrame(facts, data.index, _STUDIO, object))
    return _Export(data, answers, pd.Series(places))


def _submitted(annotations: object) -> list[dict[str, Any]]:
    """Its Skip button hands a task to others, and its other exports leave such an annotation out."""
    some = annotations if isinstance(annotations, list) else []
    return [annotation for annotation in some if not annotation.get("was_cancelled")] or [{}]


def _results(annotation: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for part in annotation.get("result") or []:
        value = part.get("value") or {}
        if "start" in value:  # A span within the text says nothing of the whole.
            continue
        if "text" in value:
            yield part.get("from_name"), ", ".join(map(str, value["text"]))
        elif "taxonomy" in value:
            yield part.get("from_name"), [" > ".join(path) for path in value["taxonomy"]]
        elif "choices" in value or "rating" in value:
            yield part.get("from_name"), value.get("choices", value.get("rating"))


def _who(user: object) -> object:
    return user.get("email") or user.get("id") if isinstance(user, dict) else user


def _studio_flat(frame: pd.DataFrame, control: str | None, classes: Sequence[str]) -> _Export:
    """JSON-MIN and CSV have a row for each annotation already, but do not say which columns are controls."""
    rest = frame.drop(columns=_STUDIO_OWN, errors="ignore")
    is_open = as_text(frame["annotation_id"]).isna()
    names = [name for name in rest if not re.fullmatch(r"(.*_)?id|note|fields(\..*)?", name)]
    # JSON-MIN has the task's data, its id, and then the controls. A CSV's columns are sorted.
    if list(frame) != sorted(frame):
        names = [name for name in names if name in rest.columns[rest.columns.get_loc("id") :]]
    names = [name for name in names if as_text(rest[name][is_open]).isna().all()]
    choices = [name for name in names if could_hold_classes(rest[name])]
    is_task_label = bool(choices) and "label" not in names
    label = _control(rest.drop(columns="label", errors="ignore") if is_task_label else rest, control, choices, classes)
    data = _unprefixed(rest.drop(columns=[label, "note"], errors="ignore"))
    return _Export(data, _answers(rest, label, frame.reindex(columns=_STUDIO)), as_text(frame["id"]))


def _unprefixed(data: pd.DataFrame) -> pd.DataFrame:
    return data.rename(columns=lambda name: name if (bare := name.removeprefix("fields.")) in data else bare)


def _control(controls: pd.DataFrame, named: str | None, choices: list[str], classes: Sequence[str]) -> str | None:
    """The control that holds the classes; None if no task is annotated yet."""
    spellings = {fold(name): str(name) for name in controls}
    if (wanted := fold(named or "label")) in spellings:
        return spellings[wanted]
    if wanted != "label" and choices:
        raise UserError(f'The export has no control "{named}". Choose from {listed(choices)}.')
    if classes:
        choices = [name for name in choices if not is_unrelated(controls[name], classes)] or choices
    if len(choices) > 1:
        raise UserError(
            f"Any of {listed(choices)} could hold the labels. Choose with --label-column, or for answers, "
            'call that control "label" in the labelling config.'
        )
    return next(iter(choices), None)


def _answers(controls: pd.DataFrame, label: str | None, facts: pd.DataFrame) -> pd.DataFrame:
    blank = pd.Series(None, facts.index, "str")
    labels, notes = controls.get(label, blank), controls.get("note", blank)
    columns = {"label": unlisted(labels.reset_index(drop=True)), "note": as_text(notes)}
    return pd.DataFrame({name: as_text(cells).array for name, cells in (columns | dict(facts)).items()}, facts.index)


def _is_prodigy(frame: pd.DataFrame) -> bool:
    if "answer" not in frame or not ("_input_hash" in frame or ("text" in frame and {"label", "accept"} & set(frame))):
        return False
    verdicts = set(as_text(frame["answer"]).dropna())
    return bool(verdicts) and verdicts <= {"accept", "reject", "ignore"}


def _prodigy(frame: pd.DataFrame) -> _Export:
    """Its `label` is a question, to which `answer` says yes or no. `accept` lists the options that were ticked."""
    data = frame.loc[:, ~frame.columns.str.fullmatch(_PRODIGY_OWN)]
    cells = frame.reindex(
        columns=["label", "accept", "options", "answer", "_annotator_id", "_session_id", "user_input"]
    )
    cells = cells.reset_index(drop=True)
    asked = unlisted(pd.Series(map(_ticked, cells["label"], cells["accept"], cells["options"]), dtype=object))
    tasks = pd.Series(fingerprints(data.apply(as_text)))
    verdicts = as_text(cells["answer"]).map({"accept": 1, "reject": -1}).fillna(0)
    is_upheld = (verdicts > 0) & (verdicts.groupby([tasks, asked.fillna("")]).transform("sum") > 0)
    notes = []
    if refused := int((asked.notna() & (verdicts <= 0)).sum()):
        notes.append(f"{counted(refused, 'label')} that Prodigy's annotators rejected or ignored count as none.")
    if opposed := int((asked.notna() & (verdicts > 0) & ~is_upheld).sum()):
        notes.append(f"Accepted labels that were rejected as often count as none ({opposed:,}).")
    who = as_text(cells["_annotator_id"]).fillna(as_text(cells["_session_id"]))
    answers = pd.DataFrame({"label": asked.where(is_upheld), "note": as_text(cells["user_input"]), "annotator": who})
    return _Export(data.drop(columns="user_input", errors="ignore"), answers.set_axis(frame.index), tasks, tuple(notes))


def _ticked(label: object, accept: object, options: object) -> object:
    if not isinstance(accept, list):
        return label if pd.isna(accept) is True else accept
    offered = options if isinstance(options, list) else []
    words = {one["id"]: one.get("text", one["id"]) for one in offered if not isinstance(one["id"], str)}
    return [words.get(option, option) for option in accept]
