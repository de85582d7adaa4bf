"""The labelled rows and the answers behind them, as the user takes them away."""

from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from bemps_core.data.writing import beside
from bemps_core.phrases import counted
from bemps_core.project.attribution import AND
from bemps_core.project.folder import Project
from bemps_core.project.ledger import DATA, Answer, Ledger
from bemps_core.project.pool import Pool

ANSWER_COLUMNS = ["id", "label", "annotator", "time", "file", "note", "state"]


def labels_of(ledger: Ledger, pool: Pool) -> pd.Series:
    """Each row's class by its number, or NaN. Identical rows share a label, unless they came with different ones."""
    return pd.Series(pool.ids).map(ledger.own_labels).fillna(pool.asked_as.map(ledger.labels)).astype(float)


def labelled_rows(project: Project) -> pd.DataFrame:
    """`id`, the row's own columns, `label`, `note` and `annotator`."""
    ledger = project.journal.read()
    pool = Pool(project.pool, ledger.rows)
    labels = labels_of(ledger, pool).dropna()
    taken = pool.take(labels.index)
    own = taken.own.drop(columns=[name for name in taken.own if name in (ledger.layout.id, ledger.layout.label)])
    if (column := ledger.layout.id) and column.lower() != "id":
        own.insert(0, column, taken.own[column])
    people = {row: _annotators(ledger, row, label) for row, label in ledger.labels.items()}
    rows = beside(own, ["id", "label", "note", "annotator"]).assign(
        label=labels.map(ledger.classes.names),
        note=taken.asked_as.map({row: _notes(ledger, row) for row in set(taken.asked_as)}),
        annotator=taken.asked_as.map(people).mask(taken.ids.isin(ledger.own_labels), DATA),
    )
    rows.insert(0, "id", taken.ids)
    return rows


def left_out(project: Project) -> str:
    """A sentence on the rows that `labelled_rows` lacks."""
    ledger = project.journal.read()
    pool = Pool(project.pool, ledger.rows)
    rows = pool.asked_as[labels_of(ledger, pool).isna()]
    causes = {
        "in conflict": rows.isin(ledger.conflicts),
        "skipped": rows.isin(ledger.skipped),
        "still pending": rows.isin(ledger.pending),
        "empty": rows.isna(),
    }
    counts = Counter(np.select(list(causes.values()), list(causes), "not asked yet"))
    details = ", ".join(f"{counts[cause]:,} {cause}" for cause in (*causes, "not asked yet") if counts[cause])
    return f"Left out {counted(len(rows), 'row')} with no label: {details}." if details else "No row was left out."


def all_answers(project: Project) -> pd.DataFrame:
    """Every answer that was ever given, in the order in which they came."""
    ledger = project.journal.read()
    own_labels = ledger.own_labels
    states = [(answer, "retracted") for answer in ledger.retracted]
    for row, answers in ledger.answers.items():
        votes = ledger.votes(row)
        states += [(answer, _state(ledger, answer, votes, own_labels)) for answer in answers]
    lines = [
        (
            answer.twin or answer.row,
            None if (label := ledger.label(answer)) is None else ledger.classes.names[label],
            ledger.annotators[answer.who],
            datetime.fromtimestamp(answer.time or 0, UTC).isoformat(timespec="seconds"),
            ledger.files[answer.file].name,
            answer.note or None,
            state,
        )
        for answer, state in sorted(states, key=lambda pair: pair[0].file)
    ]
    return pd.DataFrame(lines, columns=ANSWER_COLUMNS, dtype="str")


def _state(ledger: Ledger, answer: Answer, votes: list[Answer], own_labels: dict[str, int]) -> str:
    label, top = ledger.label(answer), ledger.tallies[answer.row]
    if answer not in votes:
        is_amended = any(one.voter == answer.voter and one.file > answer.file for one in ledger.answers[answer.row])
        is_late = answer.file > min(vote.file for vote in votes) and not is_amended
        return "outvoted" if is_late and label not in (*top, None) else "replaced"
    if label is None:
        return "skipped"
    if [label] == top or (answer.who == DATA and (answer.twin or answer.row) in own_labels):
        return "counted"
    return "conflict" if len(top) > 1 else "outvoted"


def _annotators(ledger: Ledger, row: str, label: int) -> str:
    return AND.join(
        dict.fromkeys(ledger.annotators[vote.who] for vote in ledger.votes(row) if ledger.label(vote) == label)
    )


def _notes(ledger: Ledger, row: str) -> str | None:
    """On the page a person edits their note, so only its last state counts. A file's blank note removes none."""
    answers = ledger.answers[row]
    last = {answer.voter: answer for answer in answers if ledger.is_from_page(answer)}
    kept = [answer for answer in answers if not ledger.is_from_page(answer) or answer is last[answer.voter]]
    return "; ".join(dict.fromkeys(answer.note for answer in kept if answer.note)) or None
