"""Rebuilding a journal that is damaged, missing or out of date, from the copies in snapshots/."""

import shutil
from contextlib import suppress
from pathlib import Path

from bemps_core.atomic import scratch
from bemps_core.errors import StorageError, UserError
from bemps_core.phrases import counted
from bemps_core.project.folder import JOURNAL, Project
from bemps_core.project.journal import Journal, count_events, set_aside
from bemps_core.project.ledger import Ledger


def restore(project: Project) -> list[str]:
    """Make the fullest sound copy the journal, and say what was done. Nothing is deleted."""
    journal = project.journal
    with project.locked(), scratch(journal.path) as trial:
        trial.mkdir()
        copies = [journal.path, journal.copy, *sorted(project.snapshots.glob("*.sqlite"), reverse=True)]
        for source in sorted(dict.fromkeys(copies), key=count_events, reverse=True):
            if ledger := _tried(source, trial / JOURNAL):
                break
        else:
            raise UserError(
                f"{project.snapshots} holds no sound copy of the journal. Put one from a backup there, and try again."
            )
        is_whole = source == journal.copy or 0 < count_events(journal.copy) <= ledger.length
        if count_events(journal.copy) > ledger.length:
            set_aside(journal.copy)
        if source == journal.path:
            return ["The journal is sound and up to date, so nothing was changed."]
        replaced = set_aside(journal.path)
        (trial / JOURNAL).rename(journal.path)
        with journal.writing():
            answers = counted(sum(map(len, ledger.answers.values())), "answer")
    notes = [f"Restored {answers} from {source}."]
    if not is_whole:
        notes.append(
            "That is the latest sound copy, and later answers are not in it. "
            "The files in inbox/ and batches/ will be read again; add any others again with bemps add-labels."
        )
    return notes + [f"The journal that was there is now {replaced}."] * replaced.exists()


def _tried(source: Path, trial: Path) -> Ledger | None:
    """Its ledger, if it is sound. Counting its events has rolled back whatever a killed writer left in it."""
    if count_events(source):
        shutil.copyfile(source, trial)
        with suppress(StorageError):
            return Journal(trial).read()
    return None
