"""Which of a file's rows the pool has already, and which rows are asked as one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bemps_core.data.cells import as_text
from bemps_core.data.sampling import fingerprints
from bemps_core.errors import UserError
from bemps_core.phrases import counted, listed
from bemps_core.project.pool import Rows


@dataclass(frozen=True)
class Incoming:
    """A file's rows."""

    origin: str
    own: pd.DataFrame
    inputs: pd.DataFrame
    labels: pd.Series
    """Missing for a row that comes with none."""


def edited_rows(old: Rows, new: Incoming, ids: pd.Series, notes: list[str]) -> pd.Series:
    """The ids under which the pool has another text or other features. Refuses a file that only reuses its ids."""
    positions = pd.Index(old.ids).get_indexer(ids)
    shared, theirs = ids[positions >= 0], old.inputs.iloc[positions[positions >= 0]]
    edited = shared[fingerprints(new.inputs.loc[shared.index]) != fingerprints(theirs)]
    # An export of what has changed lately may have only edited old rows, but few beside its new ones and the pool.
    if len(edited) > max(1, len(shared) / 2) and len(edited) > min(len(ids), len(old.ids)) / 4:
        raise UserError(
            f"{new.origin}, data row {edited.index[0] + 1}: the project has another row with the id "
            f'"{edited.iloc[0]}", as for {len(edited):,} of the {len(shared):,} ids that it shares with the file. '
            "Give new rows new ids, or remove the file's id column. Nothing was added."
        )
    if len(edited):
        unused = " Their labels in the file were not saved." if new.labels[edited.index].notna().any() else ""
        notes.append(
            f"{new.origin}: left out {counted(len(edited), 'row')} whose id the project has for another text or other "
            f"features: {listed(list(edited))}. The project keeps its own version and its answers.{unused} "
            "To add such a row, give it a new id."
        )
    return edited


def known_by_cells(old: Rows, old_labels: pd.Series, new: Incoming, columns: list[str], is_text: bool) -> pd.Series:
    """Without ids: each row's id in the pool, if all its `columns` are there. A second copy needs a second one."""

    def hashed(own: pd.DataFrame, inputs: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
        compared = inputs.assign(**{f"own {name}": as_text(own[name]) for name in columns})
        return pd.DataFrame({"cells": fingerprints(compared), "label": labels.fillna("")}, own.index)

    ours, theirs = hashed(old.own, old.inputs, old_labels), hashed(new.own, new.inputs, new.labels)
    # In a table, equal cells with another label are another row, unless the cells tell many rows apart,
    # or the file is the whole export again.
    are_telling = is_text or (len(ours) >= 100 and ours["cells"].is_unique)
    may_correct = are_telling or len(_pair(ours, theirs, ["cells"])) == len(ours)
    pairs = _pair(ours, theirs, ["cells", "label"])
    for side in (0, 1):
        left = [ours.drop(pairs.to_numpy()), theirs.drop(pairs.index)]
        if not may_correct:
            left[side] = left[side][left[side]["label"] == ""]
        pairs = pd.concat([pairs, _pair(left[0], left[1], ["cells"])])
    return old.ids.loc[pairs.to_numpy()].set_axis(pairs.index).reindex(new.own.index)


def _pair(ours: pd.DataFrame, theirs: pd.DataFrame, keys: list[str]) -> pd.Series:
    """For each of their rows that has one, the index of an equal row of ours. No row is used twice."""
    left, right = (rows[keys].assign(copy=rows.groupby(keys).cumcount(), row=rows.index) for rows in (ours, theirs))
    pairs = left.merge(right, on=[*keys, "copy"])
    return pd.Series(pairs["row_x"].to_numpy(), pairs["row_y"].to_numpy(), np.int64)


def asked_as(ids: pd.Series, inputs: pd.DataFrame, is_apart: pd.Series) -> pd.Series:
    """For each row the id of the first with equal inputs, of those that are not kept apart; missing if it is empty."""
    first = ids.mask(is_apart).groupby(fingerprints(inputs)).transform("first")
    return first.mask(is_apart, ids).where(inputs.notna().any(axis="columns"))
