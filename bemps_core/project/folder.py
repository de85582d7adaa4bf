"""A project's folder: its files, its settings, and restoring its journal."""

import shutil
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock, Timeout

from bemps_core.errors import StorageError, UserError, counted
from bemps_core.progress import log
from bemps_core.project.journal import Journal, count_events, set_aside
from bemps_core.project.journal.state import JournalState
from bemps_core.settings import Settings
from bemps_core.storage.atomic import scratch, write_text
from bemps_core.trust import require_trust, risks

JOURNAL, SETTINGS = "journal.sqlite", "bemps.toml"


class ProjectFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.journal = Journal(self.path / JOURNAL)
        self.pool, self.report = self.path / "pool.parquet", self.path / "report.html"
        if not (self.journal.path.is_file() or (self.pool.is_file() and (self.path / SETTINGS).is_file())):
            raise UserError(f"{path} is not a project. Make one with: bemps init {path} DATA")
        self.batches, self.inbox, self.cache = self.path / "batches", self.path / "inbox", self.path / "cache"
        self.new_rows, self.set_aside = self.path / "new-rows", self.path / "set-aside"
        self.gold = self.path / "kept-gold-set.parquet"
        self.suggestions = self.path / "suggestions.sqlite"
        self.snapshots = self.journal.copy.parent
        self.mlflow_page = self.cache / "mlflow-page.txt"
        """Where MLflow's UI shows the project. It is empty if MLflow missed the last round."""

    def name_of(self, path: Path) -> str:
        """A file's path, in a form that outlasts moving the project."""
        file, folder = path.resolve(), self.path.resolve()
        return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()

    def settings(self, flags: Settings | None = None) -> Settings:
        """What a round runs with: the file's settings, under those that `flags` sets."""
        given = flags.model_dump(exclude_unset=True) if flags else {}
        saved = self.saved_settings().model_dump(exclude_unset=True, exclude=set(given))
        require_trust(self.path, risks(saved))
        return Settings.parse(saved | given)

    def saved_settings(self) -> Settings:
        """The file's alone, for whatever runs no model."""
        try:
            return Settings.parse(tomllib.loads((self.path / SETTINGS).read_text("utf-8-sig")))
        except (ValueError, RecursionError) as error:
            raise StorageError(f"{self.path / SETTINGS}: {error}") from error

    def save_settings(self, **values: Any) -> None:
        """Set these keys, or remove those that are None, and keep the user's comments."""
        path = self.path / SETTINGS
        document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
        for key, value in values.items():
            if value is None:
                document.pop(key, None)
            else:
                document[key] = value
        write_text(path, tomlkit.dumps(document))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One command at a time changes the pool or the cache. Answers need only the journal's own lock."""
        lock = FileLock(self.path.resolve() / ".lock", is_singleton=True)  # Its holder can take it again.
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another command on %s.", self.path)
            held = lock.acquire()
        with held:
            yield


def restore(project: ProjectFolder) -> list[str]:
    """Make the fullest sound copy the journal, and say what was done. Nothing is deleted."""
    journal = project.journal
    with project.locked(), scratch(journal.path) as trial:
        trial.mkdir()
        copies = [journal.path, journal.copy, *sorted(project.snapshots.glob("*.sqlite"), reverse=True)]
        for source in sorted(dict.fromkeys(copies), key=count_events, reverse=True):
            if state := _tried(source, trial / JOURNAL):
                break
        else:
            raise UserError(
                f"{project.snapshots} holds no sound copy of the journal. Put one from a backup there, and try again."
            )
        is_whole = source == journal.copy or 0 < count_events(journal.copy) <= state.length
        if count_events(journal.copy) > state.length:
            set_aside(journal.copy)
        if source == journal.path:
            return ["The journal is sound and up to date, so nothing was changed."]
        replaced = set_aside(journal.path)
        (trial / JOURNAL).rename(journal.path)
        with journal.writing():
            answers = counted(sum(map(len, state.answers.values())), "answer")
    notes = [f"Restored {answers} from {source}."]
    if not is_whole:
        notes.append(
            "That is the latest sound copy, and later answers are not in it. "
            "The files in inbox/ and batches/ will be read again; add any others again with bemps add-labels."
        )
    return notes + [f"The journal that was there is now {replaced}."] * replaced.exists()


def _tried(source: Path, trial: Path) -> JournalState | None:
    """Its state, if it is sound. Counting its events has rolled back whatever a killed writer left in it."""
    if count_events(source):
        shutil.copyfile(source, trial)
        with suppress(StorageError):
            return Journal(trial).read()
    return None
