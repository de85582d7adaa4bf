"""Taking answers in: each good row is saved, and each bad one is reported."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

import pandas as pd

from bemps_core.data.cells import fold
from bemps_core.data.files import READERS
from bemps_core.errors import UserError, counted
from bemps_core.hashing import digest_file
from bemps_core.project.answer_files import AnswerFile, Reply, read_answers
from bemps_core.project.classes import SKIP, misspelt
from bemps_core.project.editing import add_class
from bemps_core.project.folder import Project
from bemps_core.project.journal import Record
from bemps_core.project.ledger import Answer, Ledger, Sheet
from bemps_core.project.pool import Pool
from bemps_core.project.shown import changed_column, shown_rows

NewClasses = Literal["never", "unless misspelt", "always"]


@dataclass
class Outcome:
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def add_labels(
    project: Project, paths: Sequence[Path], annotator: str = "", new_classes: bool = False, force: bool = False
) -> Outcome:
    """`force` also takes answers that look like an old copy's."""
    files, unreadable = [], {}
    for path in paths:
        try:
            files.append(read_answers(path))
        except UserError as error:
            unreadable[path] = str(error)
    pool = Pool.read(project.pool)
    with project.journal.writing() as (ledger, record):
        # The first answers of a project that was made without classes are what names them.
        policy: NewClasses = "always" if new_classes else "never" if ledger.classes.names else "unless misspelt"
        intake = Intake(ledger, record, pool, policy, annotator, force)
        for file in files:
            intake.take(file)
        for path in filter(Path.is_file, unreadable):
            record("file", name=path.name, digest=digest_file(path), saved=None)
    intake.outcome.problems[:0] = unreadable.values()
    return intake.outcome


def collect(project: Project) -> Outcome:
    """Take in the files of inbox/ and batches/ that are new or have changed, oldest first."""
    seen = {file.digest for file in project.journal.read().files}
    # Excel and LibreOffice keep a lock file beside a workbook that is open.
    visible = [path for path in project.inbox.rglob("[!.~]*") if path.is_file()]
    visible += [path for path in project.batches.glob("[!.~]*") if path.is_file() and path.suffix.lower() in READERS]
    new = sorted((path for path in visible if digest_file(path) not in seen), key=lambda path: path.stat().st_mtime)
    return add_labels(project, new) if new else Outcome()


@dataclass
class Intake:
    ledger: Ledger
    record: Record
    pool: Pool
    new_classes: NewClasses
    annotator: str = ""
    force: bool = False
    outcome: Outcome = field(default_factory=Outcome)

    def take(self, file: AnswerFile, from_data: bool = False) -> None:
        self.record("file", name=file.name, digest=file.digest, saved=file.saved)
        answers, problems = self._read(file, from_data)
        given = {(answer.row, answer.label) for _, answer in answers}
        saved = old = 0
        for reply, answer in answers:
            earlier = [one for one in self.ledger.answers.get(answer.row, ()) if self._same_voter(one, answer)]
            agreeing = [one for one in earlier if self.ledger.label(one) == answer.label]
            if agreeing and agreeing[-1] is earlier[-1]:
                if answer.note in ["", *(one.note for one in agreeing)]:
                    continue
            elif earlier and not self.force and self._is_old_copy(file, given, earlier[-1], agreeing):
                old += 1
                self.outcome.notes.append(
                    f'{file.name}, {reply.place}: "{reply.label}" is from an old copy, and has been corrected since. '
                    "To go back to it, add the file with --force."
                )
                continue
            self.record("answer", **asdict(answer))
            saved += 1
        self.outcome.problems += [f"{file.name}, {problem}" for problem in problems]
        if answers or problems:
            parts = {"known already": len(answers) - saved - old, "out of date": old, "refused": len(problems)}
            details = "".join(f", {count:,} {part}" for part, count in parts.items() if count)
            self.outcome.notes.append(
                f"{file.name}: {counted(saved, 'label' if from_data else 'answer')} saved{details}."
            )

    def _read(self, file: AnswerFile, from_data: bool) -> tuple[list[tuple[Reply, Answer]], list[str]]:
        positions = [self.pool.find(reply.id) for reply in file.replies]
        found = [position for position in positions if position is not None]
        shown = {} if from_data else shown_rows(self.pool, self.ledger.layout, sorted(set(found))).to_dict("index")
        fits = {} if from_data else self._fits(file.name, set(self.pool.asked_as.iloc[found]))
        uses = Counter(reply.label for reply in file.replies)
        answers, problems = [], []
        for reply, position in zip(file.replies, positions, strict=True):
            try:
                if reply.label and not (from_data and pd.isna(self.pool.asked_as[position])):
                    row = self._row(reply, position, shown)
                    sheet = None if from_data else self._sheet(row, reply, fits)
                    who = (
                        ("data" if reply.id == row else f"data, {reply.id}")
                        if from_data
                        else self._who(row, reply, sheet)
                    )
                    label, number = self._class(reply.label, sheet, uses), len(self.ledger.files) - 1
                    answers.append((reply, Answer(row, label, reply.note, who, sheet and sheet.name, number)))
            except UserError as error:
                problems.append(f"{reply.place}: {error}")

        labels = defaultdict(set)
        for _, answer in answers:
            labels[answer.row, answer.who].add(answer.label)
        twice = [reply for reply, answer in answers if len(labels[answer.row, answer.who]) > 1]
        problems += [
            f'{reply.place}: the file has another label for "{reply.id}" too. Keep one, or add an annotator column.'
            for reply in twice
        ]
        return [(reply, answer) for reply, answer in answers if reply not in twice], problems

    def _row(self, reply: Reply, position: int | None, shown: dict[int, dict[str, object]]) -> str:
        if not reply.id:
            raise UserError("the id is empty. Copy it from the batch file.")
        if position is None:
            raise UserError(f'this project has no id "{reply.id}". Check that the file is not another project\'s.')
        if pd.isna(row := self.pool.asked_as[position]):
            raise UserError(f'the row "{reply.id}" is empty, so it cannot be labelled.')
        if column := changed_column(shown.get(position, {}), reply.cells):
            raise UserError(
                f'"{column}" is not what was issued under the id "{reply.id}". If one column was sorted alone, undo '
                "that. Otherwise the cell was edited, or the file is another project's."
            )
        return str(row)

    def _fits(self, name: str, rows: set[str]) -> dict[str, tuple[int, bool]]:
        """How like each sheet a file is: by its rows, since files get renamed, and then by its name."""
        return {
            sheet.name: (len(rows & sheet.reasons.keys()), bool(re.search(rf"{Path(sheet.name).stem}(?!\d)", name)))
            for sheet in self.ledger.sheets.values()
        }

    def _sheet(self, row: str, reply: Reply, fits: dict[str, tuple[int, bool]]) -> Sheet | None:
        sheets = [sheet for sheet in self.ledger.sheets.values() if row in sheet.reasons]
        best = max(((fits[sheet.name], sheet.batch) for sheet in sheets), default=None)
        sheets = [sheet for sheet in sheets if (fits[sheet.name], sheet.batch) == best]
        if len(sheets) < 2:
            return next(iter(sheets), None)
        if not (who := self._named(reply)):
            raise UserError(f'several annotators were given "{reply.id}". Say whose answer it is with --annotator.')
        free = [sheet for sheet in sheets if row in self.ledger.waiting(sheet)]
        theirs = [sheet for sheet in sheets if who in (sheet.annotator, self._holder(sheet))]
        return (theirs + free + sheets)[0]

    def _named(self, reply: Reply) -> str:
        who = fold(self.annotator or reply.who)
        return f"annotator {who}" if who.isdecimal() else who

    def _holder(self, sheet: Sheet) -> str:
        """Whoever has been answering the sheet."""
        answers = [one for row in sheet.reasons for one in self.ledger.answers.get(row, ()) if one.sheet == sheet.name]
        return min(answers, key=lambda answer: answer.file).who if answers else sheet.annotator

    def _who(self, row: str, reply: Reply, sheet: Sheet | None) -> str:
        if (who := self._named(reply)) and not (sheet and who == sheet.annotator):
            return who
        if sheet:
            return self._holder(sheet)
        return self.ledger.answers[row][-1].who if row in self.ledger.answers else "data"

    def _class(self, label: str, sheet: Sheet | None, uses: Counter[str]) -> int | None:
        classes = self.ledger.classes
        if fold(label) == SKIP:
            return None
        if (number := classes.find(label, sheet and sheet.spellings)) is not None:
            return number
        hint = classes.hint(label)
        if self.new_classes == "unless misspelt":
            # A slip is rarer than the word that was meant, which may come further down.
            commoner = [other for other, count in uses.items() if count > uses[label] and fold(other) != fold(label)]
            meant = misspelt(label, [*classes.names.values(), *commoner]) if uses[label] < 3 else None
            hint = f'Did you mean "{meant}"?' if meant else ""
        if hint and self.new_classes != "always":
            raise UserError(f'"{label}" is not a class. {hint}')
        if self.new_classes == "always":
            self.outcome.notes.append(f'New class: "{label}".')
        return add_class(self.ledger, self.record, label)

    def _same_voter(self, one: Answer, other: Answer) -> bool:
        return self.ledger.voter(one) == self.ledger.voter(other)

    def _is_old_copy(
        self, file: AnswerFile, given: set[tuple[str, int | None]], latest: Answer, agreeing: list[Answer]
    ) -> bool:
        """Whether the file was saved before the latest answer's, or mostly repeats one with a replaced answer."""
        if file.saved and (then := self.ledger.files[latest.file].saved) and file.saved < then:
            return True
        for number in {answer.file for answer in agreeing}:
            its = [one for answers in self.ledger.answers.values() for one in answers if one.file == number]
            if sum((one.row, self.ledger.label(one)) in given for one in its) > len(its) / 2:
                return True
        return False
