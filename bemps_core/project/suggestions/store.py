"""Where a project keeps its suggestions. There can be millions, so the journal has only their counts."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager

from bemps_core.data.suggestions import SILENCE, Named
from bemps_core.errors import UserError, failure, suggest
from bemps_core.progress import log
from bemps_core.project.folder import ProjectFolder
from bemps_core.project.journal import connect, events
from bemps_core.project.journal.state import JournalState

Suggested = dict[str, dict[str, Named]]
"""By source and then by row, the classes' numbers."""

_SILENT = json.dumps(SILENCE)
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS suggestions "
    "(source TEXT, row TEXT, classes TEXT NOT NULL, PRIMARY KEY (source, row)) WITHOUT ROWID"
)


class SuggestionStore:
    def __init__(self, project: ProjectFolder) -> None:
        self._project = project

    def put(self, source: str, named: Mapping[str, Named]) -> bool:
        """In place of what the source said of these rows, unless it is now silent. Gives whether anything changed."""
        written = {classes: json.dumps(classes) for classes in set(named.values())}
        query = (
            "INSERT INTO suggestions VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET classes = excluded.classes "
            f"WHERE excluded.classes NOT IN (classes, '{_SILENT}')"
        )
        with self._open() as database:
            database.execute("BEGIN IMMEDIATE")
            database.executemany(query, ((source, row, written[classes]) for row, classes in named.items()))
            database.execute("COMMIT")
            return database.total_changes > 0

    def count(self, source: str, has_changed: bool = False) -> events.Suggestions:
        """Tell the journal what `put` has done."""
        query = f"SELECT count(*), total(classes = '[]') FROM suggestions WHERE source = ? AND classes != '{_SILENT}'"
        with self._project.journal.writing() as (state, record), self._open() as database:
            answers, unread = database.execute(query, [source]).fetchone()
            event = events.Suggestions(source, answers - int(unread), int(unread))
            if has_changed or event != state.suggesters.get(source, events.Suggestions(source, 0, 0)):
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
        query = f"SELECT row FROM suggestions WHERE source = ? AND classes != '{_SILENT}'"
        with self._open() as database:
            return {row for (row,) in database.execute(query, [source])}

    def of(self, state: JournalState, rows: Iterable[str], with_silence: bool = False) -> Suggested:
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
                if not database.execute("SELECT 1 FROM suggestions WHERE source = ? LIMIT 1", [source]).fetchone():
                    log.warning('The suggestions of "%s" are missing from the project. Add them again.', source)
                for row, classes in database.execute(query, [source, wanted]):
                    if with_silence and classes == _SILENT:
                        named[row] = SILENCE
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
