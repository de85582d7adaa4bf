"""A project's rows: the user's own columns, and beside them each row's id and what the learner reads."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

import pandas as pd

from bemps_core.atomic import replacing
from bemps_core.data.cells import fold
from bemps_core.data.sampling import fingerprints
from bemps_core.data.writing import storable

_ID, _ASKED_AS, _INPUT = "bemps:id", "bemps:asked as", "bemps:input:"
_NUMBER_OR_DATE = re.compile(
    r"[\W\d]+([et][\W\d]+)?(z|[ap]m?)?|[\W\d]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\W\d]*",
    re.IGNORECASE,
)


class Pool:
    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.ids = pd.Index(frame[_ID])
        self.asked_as = frame[_ASKED_AS]
        """The id of the first row with the same inputs, which is asked for them all; missing where there is no text."""

    @classmethod
    def read(cls, path: Path) -> "Pool":
        return cls(pd.read_parquet(path))

    @classmethod
    def of(cls, own: pd.DataFrame, ids: list[str], inputs: pd.DataFrame) -> "Pool":
        frame = pd.concat([own.apply(storable), inputs.add_prefix(_INPUT)], axis="columns").assign(**{_ID: ids})
        first = frame[_ID].groupby(fingerprints(inputs)).transform("first")
        return cls(frame.assign(**{_ASKED_AS: first.where(inputs.notna().any(axis="columns"))}))

    def save(self, path: Path) -> None:
        with replacing(path) as temporary:
            self.frame.to_parquet(temporary, index=False)

    @property
    def own(self) -> pd.DataFrame:
        return self.frame.loc[:, ~self.frame.columns.str.startswith("bemps:")]

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """The one column `text`, or a table's features."""
        inputs = self.frame.loc[:, self.frame.columns.str.startswith(_INPUT)]
        return inputs.rename(columns=lambda name: name.removeprefix(_INPUT))

    @cached_property
    def distinct(self) -> pd.DataFrame:
        """The inputs of the rows that can be asked, by id. Rounds number the rows in this order."""
        return self.inputs.set_axis(self.ids)[(self.asked_as == self.frame[_ID]).to_numpy(bool)]

    def find(self, written: str) -> int | None:
        """The position of the row with this id, even if a spreadsheet has changed its case or dropped its zeros."""
        for spelling in (written, written.removeprefix("'")):
            if spelling in self.ids:
                return int(self.ids.get_loc(spelling))
        alike = self._by_bare_id.get(_bare(written), [])
        return alike[0] if len(alike) == 1 else None

    def guarded(self, row: str) -> str:
        """The id for a CSV: behind an apostrophe if Excel would turn it into something that `find` cannot trace."""
        if re.fullmatch(r"\d{1,11}", row):
            is_safe = not row.startswith("0") or len(self._by_bare_id[_bare(row)]) == 1
        else:
            is_safe = not _NUMBER_OR_DATE.fullmatch(row)
        return row if is_safe else f"'{row}"

    @cached_property
    def _by_bare_id(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, row in enumerate(self.ids):
            positions[_bare(row)].append(position)
        return positions


def _bare(row: str) -> str:
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", fold(row))
