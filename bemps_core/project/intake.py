"""Taking answers in: each good row is saved, and each bad one is reported."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field

import pandas as pd

from bemps_core.data.cells import fold
from bemps_core.errors import UserError
from bemps_core.phrases import counted, listed
from bemps_core.project.answer_files import AnswerFile, Reply
from bemps_core.project.attribution import Attribution
from bemps_core.project.classes import SKIP
from bemps_core.project.editing import NewClasses, class_from_label
from bemps_core.project.journal import Record
from bemps_core.project.ledger import Answer, Ledger
from bemps_core.project.pool import Pool
from bemps_core.project.shown import changed_column, shown_rows


@dataclass
class Outcome:
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass
class Intake:
    ledger: Ledger
    record: Record
    pool: Pool
    new_classes: NewClasses
    annotator: str = ""
    force: bool = False
    outcome: Outcome = field(default_factory=Outcome)

    def take(self, file: AnswerFile, from_data: bool = False, in_place: bool = False) -> None:
        """`in_place` is for a workbook that was edited where it was issued, and so is no copy."""
        known = set(self.ledger.classes.names)
        answers, problems = self._read(file, from_data)
        self.record("file", name=file.name, digest=file.digest, saved=file.saved)
        given, counts = {(answer.row, answer.label) for _, answer in answers}, Counter[str]()
        for reply, answer in answers:
            earlier = [one for one in self.ledger.answers.get(answer.row, ()) if one.voter == answer.voter]
            agreeing = [one for one in earlier if self.ledger.label(one) == answer.label]
            is_change = bool(earlier) and earlier[-1] not in agreeing
            if agreeing and not is_change and answer.note in ["", *(one.note for one in agreeing)]:
                counts["known already"] += 1
            elif is_change and not self.force and self._is_old(file, given, earlier[-1], [] if in_place else agreeing):
                counts["out of date"] += 1
                self.outcome.notes.append(
                    f'{file.name}, {reply.place}: "{reply.label}" is from an old copy, and has been corrected since. '
                    "To go back to it, add the file with --force."
                )
            else:
                self.record("answer", **asdict(answer))
                counts["saved"] += 1
                counts["of them corrections (if they are another person's, say so with --annotator)"] += is_change
                counts["of them for rows in no batch"] += not (from_data or answer.sheet or earlier)
        if problems:
            self.record("refusal", name=file.name)
            self.outcome.problems += [f"{file.name}, {problem}" for problem in problems]
        if answers or problems:
            saved = counted(counts.pop("saved", 0), "label" if from_data else "answer")
            details = "".join(f", {n:,} {part}" for part, n in [*counts.items(), ("refused", len(problems))] if n)
            self.outcome.notes.append(f"{file.name}: {saved} saved{details}.")
        if new := [name for number, name in self.ledger.classes.names.items() if number not in known]:
            self.outcome.notes.append(f"New classes: {listed(new)}.")

    def _read(self, file: AnswerFile, from_data: bool) -> tuple[list[tuple[Reply, Answer]], list[str]]:
        positions = [self.pool.find(reply.id) for reply in file.replies]
        found = [] if from_data else sorted({position for position in positions if position is not None})
        shown = shown_rows(self.pool, self.ledger.layout, found).to_dict("index")
        attribution = Attribution(self.ledger, file, set(self.pool.asked_as.iloc[found]), self.annotator)
        known, uses = list(self.ledger.classes.names.values()), Counter(fold(reply.label) for reply in file.replies)
        answers, problems = [], []
        for reply, position in zip(file.replies, positions, strict=True):
            if not reply.label or (from_data and pd.isna(self.pool.asked_as[position])):
                continue
            try:
                row = self._row(reply, position, shown)
                if from_data:
                    who, sheet, why = "data" if reply.id == row else f"data, {reply.id}", None, None
                    number = self.ledger.classes.find_exactly(reply.label)
                else:
                    who, sheet, why = attribution.find(row, reply)
                    number = self.ledger.classes.find(reply.label, sheet.spellings if sheet else None)
                if number is None and fold(reply.label) != SKIP:
                    number = class_from_label(self.ledger, self.record, reply.label, self.new_classes, known, uses)
                answer = Answer(
                    row, number, reply.note, who, sheet.name if sheet else None, len(self.ledger.files), why
                )
                answers.append((reply, answer))
            except UserError as error:
                problems.append(f"{reply.place}: {error}")

        labels = defaultdict(set)
        for _, answer in answers:
            labels[answer.row, answer.voter].add(answer.label)
        sound = [(reply, answer) for reply, answer in answers if len(labels[answer.row, answer.voter]) == 1]
        problems += [
            f'{reply.place}: the file has another label for "{reply.id}" too. Keep one, or add an annotator column.'
            for reply, answer in answers
            if len(labels[answer.row, answer.voter]) > 1
        ]
        return sound, problems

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

    def _is_old(
        self, file: AnswerFile, given: set[tuple[str, int | None]], latest: Answer, replaced: list[Answer]
    ) -> bool:
        """Whether the file was saved before the latest answer's, or mostly repeats one that gave a replaced answer."""
        for number in {answer.file for answer in replaced}:
            its = [one for answers in self.ledger.answers.values() for one in answers if one.file == number]
            if sum((one.row, self.ledger.label(one)) in given for one in its) > len(its) / 2:
                return True
        return file.saved < self.ledger.files[latest.file].saved
