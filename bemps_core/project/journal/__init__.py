"""The project's one source of truth: an SQLite file of events, to which rows are only ever added."""

import json
import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bemps_core.errors import StorageError, failure, is_damage
from bemps_core.project.journal.events import KINDS, Record
from bemps_core.project.journal.state import JournalState
from bemps_core.storage.atomic import replacing

FORMAT = 2
SNAPSHOTS, LATEST = "snapshots", "latest.sqlite"

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS events "
    "(number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, facts TEXT NOT NULL)",
    *(
        f"CREATE TRIGGER IF NOT EXISTS no_{change} BEFORE {change.upper()} ON events "
        "BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END"
        for change in ("update", "delete")
    ),
    f"PRAGMA user_version = {FORMAT}",
)
_EVENTS = "SELECT * FROM events WHERE number > ? ORDER BY number"
_MOST_REMEMBERED = 4
_replayed: dict[Path, tuple[list[Any], JournalState]] = {}
"""Each journal's latest state, with its `_marks`, so that a process replays no event twice."""

_NAMES = {event: kind for kind, event in KINDS.items()}


class Journal:
    """Projects sit on network folders, where SQLite's write-ahead log is unsafe, so it keeps the default mode.

    Each write ends by bringing a second copy up to date, so that no answer is ever in one file alone.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.copy = path, path.parent / SNAPSHOTS / LATEST
        self.repair = f"Rebuild it with: bemps restore {shlex.quote(str(path.parent))}"

    def create(self) -> None:
        with closing(connect(self.path)) as database:
            database.executescript(";".join(_SCHEMA))

    def read(self, events: int | None = None) -> JournalState:
        """As it is now, or as it was after so many events. Readers share the state, and must not change it."""
        with self._open() as database:
            return self._replay(database, events or _length(database))

    @contextmanager
    def writing(self) -> Iterator[tuple[JournalState, Record]]:
        """The state, kept up to date, and a way to add to it. Other writers wait, and an error records nothing."""
        with self._open() as database:
            database.execute("BEGIN IMMEDIATE")
            state, now = self._replay(database, _length(database)).copy(), datetime.now(UTC).replace(microsecond=0)
            if _format(database) < FORMAT:  # Each format reads the events of those before it.
                database.execute(_SCHEMA[-1])

            def record(event: object) -> None:
                stored = now.isoformat(), _NAMES[type(event)], json.dumps(vars(event))
                database.execute("INSERT INTO events VALUES (NULL, ?, ?, ?)", stored)
                _apply(state, *stored)

            yield state, record
            database.execute("COMMIT")
            self._remember(database, state)
            # Afterwards, so that the copy never has an event that the journal lacks; and by one writer at a time.
            database.execute("BEGIN IMMEDIATE")
            self._keep_copy(database)

    def snapshot(self, path: Path) -> None:
        with self._open() as database, replacing(path) as temporary, closing(sqlite3.connect(temporary)) as copy:
            database.backup(copy)

    def _keep_copy(self, database: sqlite3.Connection) -> None:
        self.copy.parent.mkdir(exist_ok=True)
        try:
            if not _extend(self.copy, database):
                set_aside(self.copy)
                _extend(self.copy, database)
        except sqlite3.DatabaseError as error:
            raise failure(self.copy, error) from error

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        if not self.path.is_file():  # SQLite would make an empty one.
            raise StorageError(f"{self.path} is missing. {self.repair}")
        copied = count_events(self.copy)  # First, since another command may add to both meanwhile.
        try:
            with closing(connect(self.path)) as database:
                if _format(database) > FORMAT:
                    raise StorageError(f"{self.path} was written by a newer bemps. Upgrade to open it.")
                if _length(database) < copied:
                    raise StorageError(
                        f"{self.path} lacks events that {SNAPSHOTS}/{LATEST} has. To go back in time on purpose, "
                        f"move {SNAPSHOTS}/ away. Otherwise it is an old copy. {self.repair}"
                    )
                yield database
        except sqlite3.DatabaseError as error:
            raise failure(self.path, error, self.repair) from error

    def _replay(self, database: sqlite3.Connection, length: int) -> JournalState:
        """From the state that this process last made, if the journal still has the same past."""
        marks, known = _replayed.get(self.path.resolve(), ([], JournalState()))
        if known.length > length or marks != _marks(database, known.length):
            known = JournalState()
        if known.length == length:
            return known
        state = known.copy()
        for _, *event in database.execute(f"{_EVENTS} LIMIT ?", [known.length, length - known.length]).fetchall():
            try:
                _apply(state, *event)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise StorageError(f"{self.path}: event {state.length + 1} is damaged. {self.repair}") from error
        self._remember(database, state)
        return state

    def _remember(self, database: sqlite3.Connection, state: JournalState) -> None:
        if len(_replayed) > _MOST_REMEMBERED:
            _replayed.clear()
        _replayed[self.path.resolve()] = _marks(database, state.length), state


def connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=120, isolation_level=None)
    # EXTRA makes a commit outlast a power cut that follows it at once.
    database.executescript("PRAGMA trusted_schema = OFF; PRAGMA synchronous = EXTRA")
    return database


def count_events(path: Path) -> int:
    """None are counted in a file that is missing or cannot be read."""
    if not path.is_file():
        return 0
    try:
        with closing(sqlite3.connect(path, timeout=120)) as database:
            return _length(database)
    except sqlite3.DatabaseError:
        return 0


def set_aside(path: Path) -> Path:
    """Rename a database, and the rollback file of a killed writer, which would damage the next of that name."""
    target = path.with_name(f"{path.name}.replaced-{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}")
    for ending in ("-journal", ""):
        if (part := Path(f"{path}{ending}")).exists():
            part.rename(f"{target}{ending}")
    return target


def _extend(path: Path, journal: sqlite3.Connection) -> bool:
    """Give a copy the events that it lacks, unless it is damaged or has a history of its own."""
    try:
        with closing(connect(path)) as copy:
            copy.execute("BEGIN IMMEDIATE")
            for statement in _SCHEMA if _format(copy) < FORMAT else ():
                copy.execute(statement)
            last = [_length(copy) - 1]
            events = journal.execute(_EVENTS, last)
            if (known := copy.execute(_EVENTS, last).fetchone()) and known != events.fetchone():
                return False
            copy.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", events)
            copy.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        if not (path.is_file() and is_damage(error)):
            raise
        return False
    return True


def _apply(state: JournalState, time: str, kind: str, facts: str) -> None:
    state.apply(KINDS[kind](**json.loads(facts)), datetime.fromisoformat(time).timestamp())


def _marks(database: sqlite3.Connection, length: int) -> list[Any]:
    """The first event and the last, by which another project's journal or another history is told."""
    return database.execute("SELECT * FROM events WHERE number IN (1, ?)", [length]).fetchall()


def _format(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _length(database: sqlite3.Connection) -> int:
    return database.execute("SELECT max(number) FROM events").fetchone()[0] or 0
