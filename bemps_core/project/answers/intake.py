"""Taking answers in: each good row is saved, and each bad one is reported."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import chain

import pandas as pd

from bemps_core.data.values import fold
from bemps_core.errors import UserError, counted, listed
from bemps_core.project.answers.attribution import Attribution
from bemps_core.project.answers.files import AnswerFile, Reply
from bemps_core.project.batches.columns import changed_column, shown_rows
from bemps_core.project.journal import events
from bemps_core.project.journal.classes import SKIP, NewClasses, class_from_label
from bemps_core.project.journal.events import Answer, File, Record
from bemps_core.project.journal.state import DATA, JournalState
from bemps_core.project.pool import StoredPool

Found = list[tuple[Reply, int | None]]
"""Each reply, and the position in the pool of the row that it names."""
Read = list[tuple[Reply, Answer]]
_KNOWN, _OLD, _RETRACTED = "known already", "out of date", "retracted earlier (--force takes them again)"
_CORRECTED = "of them corrections (if they are another person's, say so with --annotator)"


@dataclass
class Outcome:
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass
class Intake:
    state: JournalState
    record: Record
    pool: StoredPool
    new_classes: NewClasses
    annotator: str = ""
    force: bool = False
    outcome: Outcome = field(default_factory=Outcome)

    def take(self, source: AnswerFile, from_data: bool = False, in_place: bool = False) -> None:
        """`in_place` is for a workbook that was edited where it was issued, and so is no old copy."""
        known = set(self.state.classes.names)
        file = File(source.name, source.digest, source.saved, source.path, source.editor)
        self.outcome.notes += source.notes
        found = [(reply, self.pool.find(reply.id)) for reply in source.replies]
        if from_data:
            read, problems = self._read(found, None)
        else:
            attribution = Attribution(self.state, file, self._listed(found), self.annotator)
            if refusal := self._foreign(found, attribution):
                self.refuse(file, f"{file.name}: {refusal}")
                return
            read, problems = self._read(found, attribution)
            self._rename_earlier(read, attribution)
            file = replace(file, annotator=attribution.author, repeats=self._merge_copies(read, attribution))
        self.record(file)
        counts, saved = self._save(file, read, in_place)
        if problems:
            self.record(events.Refusal(name=file.name))
            self.outcome.problems += [f"{file.name}, {problem}" for problem in problems]
        if read or problems:
            details = "".join(f", {n:,} {part}" for part, n in [*counts.items(), ("refused", len(problems))] if n)
            self.outcome.notes.append(
                f"{file.name}: {counted(len(saved), 'label' if from_data else 'answer')} saved{details}."
            )
        self.outcome.notes += self._differences(saved, "" if self.annotator else fold(file.annotator))
        if new := [name for number, name in self.state.classes.names.items() if number not in known]:
            self.outcome.notes.append(f"New classes: {listed(new)}.")

    def refuse(self, file: File, cause: str) -> None:
        self.record(file)
        self.record(events.Refusal(name=file.name))
        self.outcome.problems.append(cause)

    def _listed(self, found: Found) -> dict[str, set[str]]:
        """The project's rows that a file has, by the name beside them."""
        rows = defaultdict(set)
        for reply, position in found:
            if position is not None:
                rows[reply.who].add(self.pool.asked_as[position])
        return rows

    def _foreign(self, found: Found, attribution: Attribution) -> str | None:
        """Ids such as 1, 2, 3 are in many projects, so only the rows that this one asked for tell its files apart."""
        answered = [(reply, at) for reply, at in found if reply.label]
        unknown = sum(at is None for _, at in answered)
        asked = sum(at is not None and attribution.was_asked(self.pool.asked_as[at], reply) for reply, at in answered)
        if self.force or 2 * asked >= len(answered):
            return None
        if unknown == len(answered):
            return f'this project has none of its ids, such as "{answered[0][0].id}". Is it another project\'s file?'
        return (
            f"{len(answered) - asked:,} of its {counted(len(answered), 'answer')} are for rows that this project never "
            "issued, so it may be another project's file, and none was saved. If it belongs here, add it with --force."
        )

    def _read(self, found: Found, attribution: Attribution | None) -> tuple[Read, list[str]]:
        """Without an attribution, the replies are the labels that came with the rows."""
        positions = sorted({position for _, position in found if position is not None}) if attribution else []
        shown = shown_rows(self.pool, self.state, positions).to_dict("index")
        classes = self.state.classes
        known, uses = list(classes.names.values()), Counter(fold(reply.label) for reply, _ in found)
        read, problems = [], []
        for reply, position in found:
            if not reply.label or (not attribution and pd.isna(self.pool.asked_as[position])):
                continue
            try:
                row = self._row(reply, position, shown)
                if attribution:
                    sheet = attribution.sheet(row, reply)
                    label = classes.find(reply.label, sheet.spellings if sheet else None)
                else:
                    label = classes.find_exactly(reply.label)
                if label is None and fold(reply.label) != SKIP:
                    label = class_from_label(self.state, self.record, reply.label, self.new_classes, known, uses)
                if attribution:
                    read += [(reply, answer) for answer in attribution.answers(row, reply, sheet, label)]
                else:
                    who, twin = self.state.meet(reply.who or DATA), None if reply.id == row else reply.id
                    read.append((reply, Answer(row, label, reply.note, who, None, len(self.state.files), twin=twin)))
            except UserError as error:
                problems.append(f"{reply.place}: {error}")
        return _one_each(read, problems), problems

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

    def _rename_earlier(self, read: Read, attribution: Attribution) -> None:
        """Give the file's earlier answers the name that it has now."""
        names, file = self.state.annotators, attribution.file.name
        for who, earlier in attribution.newly_named([answer for _, answer in read]).items():
            self.record(events.Reattribution(answers=[(one.row, one.file, one.who) for one in earlier], to=names[who]))
            self.outcome.notes.append(f"{file}: its earlier answers now count as {names[who]}'s.")
        if other := attribution.unnamed_before():
            self.outcome.notes.append(
                f"{file} had other answers when it was added without a name, and those count as a second person's. "
                f"If they were {attribution.author}'s too, take them back with bemps retract and "
                f"--file {shlex.quote(file)} --annotator {shlex.quote(other)}"
            )

    def _merge_copies(self, read: Read, attribution: Attribution) -> list[str]:
        """Give a copy's answers to whoever first gave them. Returns those people."""
        originals, copied = attribution.originals([answer for _, answer in read]), set()
        for at, (reply, answer) in enumerate(read):
            people = [one.who for one in self.state.answers.get(answer.row, ()) if one.sheet == answer.sheet]
            who = next((who for who in people if who in originals.get(answer.sheet, ())), None)
            if who and answer.who == fold(attribution.author) and answer.who not in people:
                read[at] = reply, replace(answer, who=who)
                copied.add(who)
        if copied:
            names = listed([self.state.annotators[who] for who in sorted(copied)])
            self.outcome.notes.append(
                f"{attribution.file.name} repeats the answers of {names}, so on those rows it counts as a copy. "
                "If it is another person's, add it again with --annotator NAME."
            )
        return sorted(copied)

    def _save(self, file: File, read: Read, in_place: bool) -> tuple[Counter[str], list[Answer]]:
        counts, saved, old = Counter[str](), [], {}
        repeated, was_retracted = set() if in_place else self._repeated_files(read), self._retractions(file)
        for reply, answer in read:
            earlier = [one for one in self.state.answers.get(answer.row, ()) if one.voter == answer.voter]
            agreeing = [one for one in earlier if self.state.label(one) == answer.label]
            is_change = bool(earlier) and earlier[-1] not in agreeing
            is_repeat = any(one.file in repeated for one in agreeing)
            if agreeing and not is_change and self._notes_nothing_new(answer):
                counts[_KNOWN] += 1
            elif not (self.force or agreeing) and was_retracted(answer):
                counts[_RETRACTED] += 1
            elif is_change and not self.force and self._is_old(file, answer, earlier[-1], is_repeat):
                counts[_OLD] += 1
                old[reply.place] = reply.label
            else:
                self.record(replace(answer, who=self.state.annotators[answer.who]))
                saved.append(self.state.answers[answer.row][-1])
                counts[_CORRECTED] += is_change
        self.outcome.notes += [
            f'{file.name}, {place}: "{label}" is from an old copy, and has been corrected since. '
            "To go back to it, add the file with --force."
            for place, label in old.items()
        ]
        return counts, saved

    def _repeated_files(self, read: Read) -> set[int]:
        """The earlier files of which this one has most answers."""
        given, lead = {(answer.row, answer.label) for _, answer in read}, Counter[int]()
        for one in chain.from_iterable(self.state.answers.values()):
            lead[one.file] += 1 if (one.row, self.state.label(one)) in given else -1
        return set(+lead)

    def _retractions(self, file: File) -> Callable[[Answer], bool]:
        """A test for retracted answers. Without a name, they are known by their file's bytes or their time."""
        retracted = defaultdict(list)
        for one in self.state.retracted:
            if not self.state.is_from_page(one):
                retracted[one.row, self.state.label(one)].append(one)

        def is_same(one: Answer, answer: Answer) -> bool:
            came_with = one.time == answer.time or self.state.files[one.file].digest == file.digest != ""
            return one.voter == answer.voter or (came_with and not self.annotator)

        return lambda answer: any(is_same(one, answer) for one in retracted[answer.row, answer.label])

    def _notes_nothing_new(self, answer: Answer) -> bool:
        """An export joins the notes of everyone who answered the row."""
        notes = [one.note for one in self.state.answers[answer.row]]
        return not answer.note or set(answer.note.split("; ")) <= {part for note in notes for part in note.split("; ")}

    def _is_old(self, file: File, answer: Answer, latest: Answer, is_repeat: bool) -> bool:
        """Whether the answer is older than the latest. `is_repeat` says that a file like this one gave it before."""
        if answer.who in file.repeats:
            return True
        if answer.time and latest.time:
            return answer.time < latest.time
        return is_repeat or file.saved < self.state.files[latest.file].saved

    def _differences(self, saved: list[Answer], unnamed: str) -> list[str]:
        """Which of the new answers are at odds with other people's, and what became of them.

        `unnamed` is the file's author, if nobody said who that is.
        """
        state, overruled, differing, rivals = self.state, 0, set(), Counter[str]()
        for answer in saved:
            votes = state.votes(answer.row)
            against = [vote for vote in votes if vote.who != answer.who and vote.label is not None]
            against = [vote for vote in against if state.label(vote) != answer.label]
            if answer not in votes:
                overruled += [answer.label] != state.tallies[answer.row]
            elif against and answer.label is not None:
                differing.add(answer.row)
                if answer.who == unnamed and sum(one.who == unnamed for one in state.answers[answer.row]) == 1:
                    # Whoever had another sheet is another person.
                    rivals.update(vote.who for vote in against if vote.sheet == answer.sheet)
        notes = []
        if overruled:
            notes.append(f"On {counted(overruled, 'row')} a ruling says otherwise, and it stands.")
        if differing:
            ties = sum(len(state.tallies[row]) > 1 for row in differing)
            notes.append(
                f"Another annotator disagrees on {counted(len(differing), 'row')}: "
                f"{ties:,} in conflict, and {len(differing) - ties:,} settled by a majority."
            )
        if rivals:
            nearest = state.annotators[min(rivals, key=rivals.__getitem__)]
            notes[-1] += (
                f' If this file is a correction by the same person as "{nearest}", '
                f"add it again with --annotator {shlex.quote(nearest)}."
            )
        return notes


def _one_each(read: Read, problems: list[str]) -> Read:
    """Where a file has several labels of one person for a row, the latest counts. Without times, none does."""
    same = defaultdict(list)
    for _, answer in read:
        same[answer.row, answer.voter].append(answer)
    kept = []
    for reply, answer in read:
        rivals = [one for one in same[answer.row, answer.voter] if one.label != answer.label]
        if any(not (one.time and answer.time) or one.time == answer.time for one in rivals):
            problems.append(
                f'{reply.place}: the file has another label for "{reply.id}" too. Keep one, or add an annotator column.'
            )
        elif all((one.time or 0) < (answer.time or 0) for one in rivals):
            kept.append((reply, answer))
    return kept
