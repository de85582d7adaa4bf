"""Where a project keeps its suggestions. There can be millions, so the journal has only their counts."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from bemps_core.errors import UserError, failure, suggest
from bemps_core.project.folder import ProjectFolder
from bemps_core.project.journal import connect, events
from bemps_core.project.journal.state import JournalState

if TYPE_CHECKING:
    from bemps_core.data.suggestions import Named

Suggested = dict[str, dict[str, "Named"]]
"""By source and then by row, the classes' numbers."""

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS suggestions "
    "(source TEXT, row TEXT, classes TEXT NOT NULL, PRIMARY KEY (source, row)) WITHOUT ROWID"
)


class SuggestionStore:
    def __init__(self, project: ProjectFolder) -> None:
        self._project = project

    def put(self, source: str, named: Mapping[str, "Named"]) -> None:
        """In place of what the source said of these rows before. `count` then tells the journal."""
        written = {classes: json.dumps(classes) for classes in set(named.values())}
        with self._open() as database:
            database.execute("BEGIN IMMEDIATE")
            rows = ((source, row, written[classes]) for row, classes in named.items())
            database.executemany("INSERT OR REPLACE INTO suggestions VALUES (?, ?, ?)", rows)
            database.execute("COMMIT")

    def count(self, source: str) -> events.Suggestions:
        query = "SELECT count(*), total(classes = '[]') FROM suggestions WHERE source = ?"
        with self._project.journal.writing() as (state, record), self._open() as database:
            answers, unread = database.execute(query, [source]).fetchone()
            event = events.Suggestions(source, answers - int(unread), int(unread))
            if answers or source in state.suggesters:
                record(event)
        return event

    def drop(self, name: str) -> str:
        state = self._project.journal.read()
        if (source := state.suggester(name)) not in state.suggesters:
            hint = suggest(name, state.suggesters) if state.suggesters else "The project has none."
            raise UserError(f'"{name}" is not a source of suggestions. {hint}')
        with self._open() as database:
            database.execute("DELETE FROM suggestions WHERE source = ?", [source])
        self.count(source)
        return f'Dropped the suggestions of "{source}".'

    def answered(self, source: str) -> set[str]:
        with self._open() as database:
            return {row for (row,) in database.execute("SELECT row FROM suggestions WHERE source = ?", [source])}

    def of(self, state: JournalState, rows: Iterable[str]) -> Suggested:
        """What each source says of these rows, by today's classes. An answer that names none is left out."""
        found: Suggested = {source: {} for source in state.suggesters}
        if not found:
            return found
        query = (
            "SELECT row, classes FROM suggestions "
            "WHERE source = ? AND row IN (SELECT value FROM json_each(?)) AND classes != '[]'"
        )
        wanted = json.dumps(list(rows))
        with self._open() as database:
            for source, named in found.items():
                for row, classes in database.execute(query, [source, wanted]):
                    # A journal that was taken back in time may lack a class.
                    numbers = map(state.classes.current, json.loads(classes))
                    if known := tuple(dict.fromkeys(one for one in numbers if one in state.classes.names)):
                        named[row] = known
        return found

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(connect(self._project.suggestions)) as database:
                database.execute(_SCHEMA)
                yield database
        except sqlite3.DatabaseError as error:
            fix = "Copy it from a backup, or delete it and add the suggestions again. No label is in it."
            raise failure(self._project.suggestions, error, fix) from error
