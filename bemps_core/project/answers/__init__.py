"""The files that come back: those that the user names, and those that turn up in the project's folders."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bemps_core.data.files import READERS
from bemps_core.data.reading import AS_FOUND, Reading
from bemps_core.errors import UserError, explained
from bemps_core.project.answers.files import digest_if_readable, read_answers, read_frame
from bemps_core.project.answers.intake import Intake, Outcome
from bemps_core.project.folder import ProjectFolder
from bemps_core.project.journal.classes import NewClasses
from bemps_core.project.journal.events import File
from bemps_core.project.pool import StoredPool

_LOCK = re.compile(r"~\$|\.~lock\.|\._")
"""How Excel, LibreOffice and macOS name the files that they keep beside a workbook."""
_LITTER = re.compile(
    r"[.~].*|.*\.(part|partial|filepart|crdownload|download|tmp)|thumbs\.db|desktop\.ini", re.IGNORECASE
)


def add_labels(
    project: ProjectFolder,
    sources: Sequence[Path | pd.DataFrame],
    annotator: str = "",
    new_classes: bool = False,
    force: bool = False,
    reading: Reading = AS_FOUND,
) -> Outcome:
    """`force` also takes answers that look like an old copy's or another project's, and those that were retracted."""
    layout, unreadable = project.journal.read().layout, {}
    files = [(read_frame(frame, layout), True) for frame in sources if isinstance(frame, pd.DataFrame)]
    for path in (path for path in sources if isinstance(path, Path) and not _LOCK.match(path.name)):
        digest = digest_if_readable(path)  # First, since a file that is being copied may be whole by the end.
        try:
            file = replace(read_answers(path, digest, layout, reading), path=project.name_of(path))
            files.append((file, path.suffix == ".xlsx" and path.resolve().parent == project.batches.resolve()))
        except (UserError, OSError) as error:
            unreadable[path] = File(path.name, digest, 0, project.name_of(path)), explained(error)
    with project.journal.writing() as (state, record):
        # The first answers of a project that was made without classes, or with only its focus, are what names them.
        focus = state.classes.find(project.saved_settings().focus or "")
        is_unnamed = not state.labels and set(state.classes.names) <= {focus}
        policy: NewClasses = "always" if new_classes else "unless misspelt" if is_unnamed else "never"
        intake = Intake(state, record, StoredPool(project.pool, state.rows), policy, annotator, force)
        for path, (refused, cause) in unreadable.items():
            if path.is_file():
                intake.refuse(refused, cause)
            else:
                intake.outcome.problems.append(cause)
        for file, in_place in files:
            intake.take(file, in_place=in_place)
    return intake.outcome


def collect(project: ProjectFolder) -> Outcome:
    return add_labels(project, new) if (new := unread(project)) else Outcome()


def dropped(folder: Path) -> list[Path]:
    """The files in or below it, less those that a spreadsheet, a download or a file manager leaves lying about."""
    return [
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(map(_LITTER.fullmatch, path.relative_to(folder).parts))
    ]


def unread(project: ProjectFolder) -> list[Path]:
    """The files of inbox/ and batches/ that are new or have changed, oldest first."""
    state = project.journal.read()
    issued = [path for path in dropped(project.batches) if path.parent == project.batches]
    issued = [path for path in issued if path.suffix.lower() in READERS]
    paths = {path: digest_if_readable(path) for path in (*issued, *dropped(project.inbox))}
    there = {(path.name, digest) for path, digest in paths.items()}
    seen = {(file.name, file.digest) for file in state.files if file.name in state.read}
    # A file that has gone back to an earlier state is read again, unless a namesake accounts for the later one.
    new = [
        path
        for path, digest in paths.items()
        if (path.name, digest) not in seen or (path in issued and (path.name, state.read[path.name]) not in there)
    ]
    return sorted(new, key=lambda path: path.stat().st_mtime)
