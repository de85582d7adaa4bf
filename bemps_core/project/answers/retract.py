"""Taking back a file's answers, or a person's. They stay in the journal, and no longer count."""

from pathlib import Path

from bemps_core.data.values import fold
from bemps_core.errors import UserError, counted, listed, suggest
from bemps_core.project.folder import ProjectFolder
from bemps_core.project.journal import events
from bemps_core.project.journal.events import Answer
from bemps_core.project.journal.state import JournalState


def retract(project: ProjectFolder, file: str | None = None, annotator: str | None = None) -> list[str]:
    """With both, only that person's answers in that file. Says what was done."""
    if not (file or annotator):
        raise UserError("Say which answers to take back, with --file NAME or --annotator NAME.")
    with project.journal.writing() as (state, record):
        answers = [answer for given in state.answers.values() for answer in given]
        if not answers:
            raise UserError("The project has no answers to take back.")
        if file:
            answers = _in_file(state, answers, file, project.name_of(Path(file)))
        if annotator:
            answers = _by_annotator(state, answers, annotator)
        labels, pending = state.labels, state.pending
        record(events.Retraction(answers=[(answer.row, answer.file, answer.who) for answer in answers]))
    changed = {row for row, _ in labels.items() ^ state.labels.items()}
    lost = len(changed - state.labels.keys())
    notes = [
        f"Took back {counted(len(answers), 'answer')}. "
        f"Rows that lose their label: {lost:,}. Rows that get a new one: {len(changed) - lost:,}."
    ]
    if reopened := state.pending - pending:
        notes.append(f"Pending again: {counted(len(reopened), 'row')}. To return them to the pool, use bemps cancel.")
    return notes


def _in_file(state: JournalState, answers: list[Answer], name: str, path: str) -> list[Answer]:
    """From every state in which the file was added."""
    files = {answer.file: state.files[answer.file] for answer in answers}
    named = {number for number, file in files.items() if fold(file.name) == fold(Path(name).name)}
    if not named:
        known = sorted({file.name for file in files.values()})
        raise UserError(f'No answer that counts came from a file called "{name}". {suggest(name, known)}')
    paths = {number: files[number].path for number in named}
    named = {number for number in named if paths[number] in (path, name)} or named
    if len(several := sorted({paths[number] for number in named} - {""})) > 1:
        raise UserError(f'Several files are called "{name}": {listed(several)}. Give the path of one.')
    return [answer for answer in answers if answer.file in named]


def _by_annotator(state: JournalState, answers: list[Answer], name: str) -> list[Answer]:
    if theirs := [answer for answer in answers if answer.who in (fold(name), f"annotator {name}")]:
        return theirs
    known = sorted({state.annotators[answer.who] for answer in answers})
    raise UserError(f'No answer that counts is by "{name}". {suggest(name, known)}')
