"""Taking in whatever has been dropped into a project's folders, with nobody there to read an error."""

import os
import shutil
import time
import zipfile
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import count
from pathlib import Path

from bemps_core.drift import Unlike
from bemps_core.errors import StorageError, UserError, counted, explained
from bemps_core.project.answers import add_labels, dropped, unread
from bemps_core.project.answers.files import digest_if_readable
from bemps_core.project.answers.intake import Outcome
from bemps_core.project.drift import NOT_COMPARED
from bemps_core.project.folder import JOURNAL, ProjectFolder
from bemps_core.project.journal.state import JournalState
from bemps_core.project.rows import add_data
from bemps_core.storage.atomic import write_text

QUIET_SECONDS = 5
"""How long a file must have been left alone."""
STALLED_SECONDS = 120
"""The same, for one that does not end as a whole file does: an upload can stall."""


def settled(paths: Collection[Path]) -> list[Path]:
    """Those of the files that are finished. It waits a few seconds if one is too new to tell."""
    before = {path: state for path in paths if (state := _state(path))}
    if not before:
        return []
    # A server's clock may be ahead of ours, so a file's date can shorten this wait but never prolong it.
    youngest = max(changed for _, changed in before.values())
    time.sleep(min(QUIET_SECONDS, max(0, youngest + QUIET_SECONDS - time.time())))

    def is_finished(path: Path, changed: float) -> bool:
        return time.time() - changed > STALLED_SECONDS or zipfile.is_zipfile(path) or _ends_well(path)

    return [path for path, state in before.items() if _state(path) == state and is_finished(path, state[1])]


def _state(path: Path) -> tuple[int, float] | None:
    """The size, and the last change. A copy can carry its source's mtime, but not its ctime."""
    try:
        facts = path.stat()
    except FileNotFoundError:
        return None
    return facts.st_size, facts.st_ctime


def _ends_well(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(4)
            file.seek(max(0, path.stat().st_size - 4))
            end = file.read()
    except OSError:
        return False
    if start in (b"PAR1", b"PK\x03\x04"):
        return start == end
    return end.rstrip(b"\0").endswith((b"\n", b"\r", b"]", b"}"))


def take_in(project: ProjectFolder, drop_folder: Path) -> list[str]:
    """New rows, then answers. Returns what happened, as counts: a reason may quote a row, so it goes in a file."""
    check_drop_folder(project, drop_folder)
    before = project.journal.read()
    rows = [path for path in dropped(drop_folder) if digest_if_readable(path) not in before.sources]
    refused = [path for path in dropped(project.inbox) if path.name in before.refused]
    answers = list(dict.fromkeys(refused + unread(project)))
    ready = settled([*rows, *answers])
    warnings: list[str] = []
    readers = dict.fromkeys(sorted(rows), lambda path: _add_rows(project, path, warnings))
    readers |= dict.fromkeys(answers, lambda path: add_labels(project, [path]))
    bad = sum(_take(project, path, read) for path, read in readers.items() if path in ready)

    after, late = project.journal.read(), len(rows) + len(answers) - len(ready)
    news = []
    if ready:
        added = counted(after.rows - before.rows, "new row"), counted(_answers(after) - _answers(before), "answer")
        news.append(f"Took in {added[0]} and {added[1]}.")
    news += warnings
    if bad:
        news.append(f"Problems in {counted(bad, 'file')}: see the reasons in {project.set_aside.resolve()}")
    if late:
        news.append(f"Still being written, and left for the next run: {counted(late, 'file')}.")
    return news or ["Nothing new has arrived."]


def check_drop_folder(project: ProjectFolder, folder: Path) -> None:
    """Every file in it is read as rows, and moved if it has none."""
    own = (project.inbox, project.batches, project.cache, project.set_aside, project.snapshots)
    if any(folder.resolve().is_relative_to(one.resolve()) for one in own) or any(folder.rglob(JOURNAL)):
        raise UserError(f"The drop folder {folder} holds a project, or is a part of one. Give it a folder of its own.")


def _add_rows(project: ProjectFolder, path: Path, warnings: list[str]) -> Outcome:
    """`warnings` gets what came of comparing the rows with the pool, without the examples."""
    size = project.journal.read().rows
    # Nobody is there to see a slip, or a cell in the wrong column of new rows, become a class.
    outcome = add_data(project, str(path), new_classes=False)
    if (state := project.journal.read()).rows > size and state.rows in state.unlike:
        warnings.append(Unlike(state.rows - size, state.unlike[state.rows], []).warning(are_added=True))
    warnings += [f"{NOT_COMPARED}." for note in outcome.notes if note.startswith(NOT_COMPARED)]
    return outcome


def _answers(state: JournalState) -> int:
    return sum(map(len, state.answers.values()))


def _take(project: ProjectFolder, path: Path, read: Callable[[Path], Outcome]) -> bool:
    """Whether the file had problems. It is then moved, unless it is a batch that someone is filling in."""
    try:
        outcome = read(path)
    except StorageError:  # No fault of the file's, so the next run tries it again.
        raise
    except UserError as error:
        outcome = Outcome(problems=[str(error)])
    except OSError as error:
        if error.filename != str(path):
            raise
        outcome = Outcome(problems=[explained(error)])
    except Exception as error:  # One odd file must not fail every run from now on.
        outcome = Outcome(problems=[f"{path.name} cannot be read ({type(error).__name__}: {error})."])
    if not outcome.problems:
        return False
    names = (f"{path.stem}{f' ({n})' if n > 1 else ''}{path.suffix}" for n in count(1))
    target = next(free for name in names if not (free := project.set_aside / name).exists())
    lines = [*outcome.problems, *outcome.notes, "", f"Correct the file, and save it in {path.parent.resolve()} again."]
    write_text(target.with_name(f"{target.name}.reason.txt"), "\n".join(lines) + "\n")
    if path.parent != project.batches and os.access(path.parent, os.W_OK):
        with suppress(OSError):  # It then stays, and is reported again.
            shutil.move(path, target)
    return True
