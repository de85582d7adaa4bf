"""The labelled rows and the answers behind them, as the user takes them away."""

from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from bemps_core.data.write import beside
from bemps_core.errors import counted
from bemps_core.project.answers.attribution import AND
from bemps_core.project.folder import ProjectFolder
from bemps_core.project.journal.events import Answer
from bemps_core.project.journal.state import DATA, JournalState
from bemps_core.project.pool import StoredPool

ANSWER_COLUMNS = ["id", "label", "annotator", "time", "file", "note", "state"]


def labels_of(state: JournalState, pool: StoredPool) -> pd.Series:
    """Each row's class by its number, or NaN. Identical rows share a label, unless they came with different ones."""
    return pd.Series(pool.ids).map(state.own_labels).fillna(pool.asked_as.map(state.labels)).astype(float)


def labelled_rows(project: ProjectFolder) -> pd.DataFrame:
    """`id`, the row's own columns, `label`, `note` and `annotator`."""
    state = project.journal.read()
    pool = StoredPool(project.pool, state.rows)
    labels = labels_of(state, pool).dropna()
    taken = pool.take(labels.index)
    own = taken.own.drop(columns=[name for name in taken.own if name in (state.layout.id, state.layout.label)])
    if (column := state.layout.id) and column.lower() != "id":
        own.insert(0, column, taken.own[column])
    people = {row: _annotators(state, row, label) for row, label in state.labels.items()}
    rows = beside(own, ["id", "label", "note", "annotator"]).assign(
        label=labels.map(state.classes.names),
        note=taken.asked_as.map({row: _notes(state, row) for row in set(taken.asked_as)}),
        annotator=taken.asked_as.map(people).mask(taken.ids.isin(state.own_labels), DATA),
    )
    rows.insert(0, "id", taken.ids)
    return rows


def left_out(project: ProjectFolder) -> str:
    """A sentence on the rows that `labelled_rows` lacks."""
    state = project.journal.read()
    pool = StoredPool(project.pool, state.rows)
    rows = pool.asked_as[labels_of(state, pool).isna()]
    causes = {
        "in conflict": rows.isin(state.conflicts),
        "skipped": rows.isin(state.skipped),
        "still pending": rows.isin(state.pending),
        "empty": rows.isna(),
    }
    counts = Counter(np.select(list(causes.values()), list(causes), "not asked yet"))
    details = ", ".join(f"{counts[cause]:,} {cause}" for cause in (*causes, "not asked yet") if counts[cause])
    return f"Left out {counted(len(rows), 'row')} with no label: {details}." if details else "No row was left out."


def all_answers(project: ProjectFolder) -> pd.DataFrame:
    """Every answer that was ever given, in the order in which they came."""
    state = project.journal.read()
    states = [(answer, "retracted") for answer in state.retracted]
    for row, answers in state.answers.items():
        votes = state.votes(row)
        states += [(answer, _state(state, answer, votes)) for answer in answers]
    lines = [
        (
            answer.twin or answer.row,
            None if (label := state.label(answer)) is None else state.classes.names[label],
            state.annotators[answer.who],
            datetime.fromtimestamp(answer.time or 0, UTC).isoformat(timespec="seconds"),
            state.files[answer.file].name,
            answer.note or None,
            outcome,
        )
        for answer, outcome in sorted(states, key=lambda pair: pair[0].file)
    ]
    return pd.DataFrame(lines, columns=ANSWER_COLUMNS, dtype="str")


def _state(state: JournalState, answer: Answer, votes: list[Answer]) -> str:
    label, top = state.label(answer), state.tallies[answer.row]
    if answer not in votes:
        is_amended = any(one.voter == answer.voter and one.file > answer.file for one in state.answers[answer.row])
        is_late = answer.file > min(vote.file for vote in votes) and not is_amended
        return "outvoted" if is_late and label not in (*top, None) else "replaced"
    if label is None:
        return "skipped"
    if [label] == top or (answer.who == DATA and (answer.twin or answer.row) in state.own_labels):
        return "counted"
    return "conflict" if len(top) > 1 else "outvoted"


def _annotators(state: JournalState, row: str, label: int) -> str:
    return AND.join(
        dict.fromkeys(state.annotators[vote.who] for vote in state.votes(row) if state.label(vote) == label)
    )


def _notes(state: JournalState, row: str) -> str | None:
    """On the page a person edits their note, so only its last state counts. A file's blank note removes none."""
    answers = state.answers[row]
    last = {answer.voter: answer for answer in answers if state.is_from_page(answer)}
    kept = [answer for answer in answers if not state.is_from_page(answer) or answer is last[answer.voter]]
    return "; ".join(dict.fromkeys(answer.note for answer in kept if answer.note)) or None
