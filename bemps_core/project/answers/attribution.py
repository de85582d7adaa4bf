"""Which sheet an answer belongs to, and whose it is. Files get renamed, copied, cut up and merged on their way back.

Two answers are one person's only on evidence: they bear the same name, or they came in one file that was saved again.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bemps_core.data.values import fold
from bemps_core.errors import UserError
from bemps_core.project.answers.files import Reply
from bemps_core.project.journal.events import Answer, File
from bemps_core.project.journal.state import DATA, JournalState, Sheet

AND = "; "
"""Between the names in an export's `annotator`."""
_MADE_UP = re.compile(rf"annotator \d+|user \S+|{DATA}")


class Attribution:
    """For one file, which the user may have said is `annotator`'s. `listed` has its rows, by the name beside them."""

    def __init__(self, state: JournalState, file: File, listed: Mapping[str, set[str]], annotator: str) -> None:
        self.state, self.file, self.listed, self.annotator = state, file, listed, annotator
        self.rows = set[str]().union(*listed.values())
        sheets = state.sheets.values()
        self.namesakes = {sheet.name for sheet in sheets if re.search(rf"{Path(sheet.name).stem}(?!\d)", file.name)}
        """The sheets whose name is still in the file's."""
        self.waiting = {sheet.name: set(state.waiting(sheet)) for sheet in sheets}
        self.holders = {sheet.name: self._holder(sheet) for sheet in sheets}
        self.author = _in_full(annotator) or self._earlier_author() or self._made_up_author()

    def was_asked(self, row: str, reply: Reply) -> bool:
        """Whether the project put the row to anyone, or the reply is a line of its own export."""
        is_issued = any(row in sheet.reasons for sheet in self.state.sheets.values())
        answers = self.state.answers.get(row, [])
        return is_issued or any(one.why or one.who in _names(reply.who) for one in answers)

    def sheet(self, row: str, reply: Reply) -> Sheet | None:
        """The one on which the reply was asked for."""
        sheets = [sheet for sheet in self.state.sheets.values() if row in sheet.reasons and not sheet.is_queue]
        sheets = [sheet for sheet in sheets if sheet.name == reply.sheet] or sheets
        if reply.is_task and not reply.sheet:  # An export has the tasks of every batch, and format 1's name none.
            sheets = [one for one in sheets if (one.reasons[row] == "doubted") == reply.is_second_look] or sheets
        if len(sheets) < 2:
            return next(iter(sheets), None)
        who = _in_full(self.annotator or reply.who)
        if self.namesakes.isdisjoint(sheet.name for sheet in sheets) and (known := self._sheet_before(row, reply, who)):
            return known
        likeness = {sheet.name: self._likeness(sheet, reply) for sheet in sheets}
        sheets = [sheet for sheet in sheets if likeness[sheet.name] == max(likeness.values())]
        if len(sheets) > 1 and not who:
            raise UserError(f'several annotators were given "{row}". Say whose answer it is with --annotator.')
        theirs = [sheet for sheet in sheets if fold(who) in (sheet.annotator, self.holders[sheet.name])]
        return (theirs + [sheet for sheet in sheets if row in self.waiting[sheet.name]] + sheets)[0]

    def _sheet_before(self, row: str, reply: Reply, who: str) -> Sheet | None:
        """Where the very same answer went when it first came. It is no answer to a later question about the row."""
        for answer in self.state.answers.get(row, ()):
            is_namesake = reply.time or self.state.files[answer.file].name == self.file.name
            was_unnamed = is_namesake and self._is_unnamed(answer) and not _is_number(who)
            is_theirs = fold(who) in ("", answer.who) or was_unnamed
            if is_theirs and self._came_with(answer, reply.time) and answer.sheet:
                return self.state.sheets[answer.sheet]
        return None

    def _likeness(self, sheet: Sheet, reply: Reply) -> tuple[int, ...]:
        """The strongest sign comes first. A file may be several people's sheets, so their own rows lead."""
        return (
            len(sheet.reasons.keys() & self.listed[reply.who]),
            len(sheet.reasons.keys() & self.rows),
            sheet.name in self.namesakes,
            self.file.saved >= sheet.time,
            sheet.batch,
        )

    def answers(self, row: str, reply: Reply, sheet: Sheet | None, label: int | None) -> list[Answer]:
        """One, unless the reply is a line of an export that names several people."""
        name = sheet.name if sheet else None
        given = Answer(row, label, reply.note, "", name, len(self.state.files), time=reply.time)
        if own := self._own_answers(given, reply, sheet):
            return [replace(given, who=one.who, sheet=one.sheet, why=one.why, twin=one.twin) for one in own]
        who = _in_full(self.annotator or reply.who)
        if sheet and fold(who) == sheet.annotator:
            who = self.holders[sheet.name]
        elif reply.time and not self.annotator:  # It may have been given a name when it first came.
            who = next((one.who for one in self.state.answers.get(row, ()) if one.time == reply.time), who)
        return [replace(given, who=self.state.meet(who or self.author))]

    def _own_answers(self, given: Answer, reply: Reply, sheet: Sheet | None) -> list[Answer]:
        """What the named people have said of the row, if the file is no sheet of theirs but repeats or amends that."""
        names = _names(self.annotator or reply.who)
        earlier = [one for one in self.state.answers.get(given.row, ()) if one.who in names]
        if not earlier or reply.is_task or (sheet and self._fills_in(sheet, reply, earlier)):
            return []
        votes = [vote for vote in self.state.votes(given.row) if vote.who in names]
        votes = [vote for vote in votes if (vote.twin or vote.row) == reply.id] or votes
        if same := [vote for vote in votes if self.state.label(vote) == given.label]:
            return same[:1]
        # A label that they gave before a ruling is an old copy's, and no change to the ruling.
        latest = {one.voter: one for one in earlier if one.twin is None}
        overruled = [one for one in latest.values() if one not in votes and self.state.label(one) == given.label]
        return overruled[-1:] or votes or earlier[-1:]

    def _fills_in(self, sheet: Sheet, reply: Reply, earlier: list[Answer]) -> bool:
        """Whether people who have answered the row are now answering it on this sheet. An export's lines never are."""
        if sheet.name in self.namesakes or _is_number(self.annotator):
            return True
        if earlier[0].row not in self.waiting[sheet.name]:
            return False
        if self.annotator or reply.is_second_look:
            return True
        batch = [one.reasons for one in self.state.sheets.values() if one.batch == sheet.batch]
        is_new_question = all(self.state.batch(one) != sheet.batch for one in earlier)
        return is_new_question and self.rows <= set[str]().union(*batch)

    def originals(self, answers: list[Answer]) -> dict[str | None, list[str]]:
        """By sheet, the people whose files this one is a copy of: it names nobody, and differs from them nowhere.

        Counted as a second person, a renamed copy would agree with its original every time, and outvote others.
        """
        if self.annotator:
            return {}
        ours = defaultdict(list)
        for answer in answers:
            if answer.who == fold(self.author):
                ours[answer.sheet].append(answer)
        return {
            sheet: [who for who, theirs in self._others_on(sheet).items() if self._is_copy(given, theirs)]
            for sheet, given in ours.items()
        }

    def _others_on(self, sheet: str | None) -> dict[str, list[Answer]]:
        """Each other person's answers to the sheet. One who went on from a copy has the original's too."""
        people = defaultdict(list)
        for row in self.state.sheets[sheet].reasons if sheet else self.rows:
            for one in self.state.answers.get(row, ()):
                if one.sheet == sheet and one.who != fold(self.author):
                    people[one.who].append(one)
        for file in self.state.files:
            if file.repeats and (own := people.get(fold(file.annotator))):
                rows = {one.row for one in own}
                own += [one for who in file.repeats for one in people.get(who, ()) if one.row not in rows]
        return people

    def _is_copy(self, ours: list[Answer], theirs: list[Answer]) -> bool:
        rows, said = {one.row for one in theirs}, {(one.row, self.state.label(one)) for one in theirs}
        both = {(one.row, one.label) for one in ours if one.row in rows}
        is_whole = len(rows & self.rows) > len(rows) / 2 or any(map(self._came_with, theirs))
        return bool(both) and both <= said and is_whole

    def newly_named(self, answers: list[Answer]) -> dict[str, list[Answer]]:
        """By name, the answers that this file gave before, under no name or a wrong one."""
        given = {(answer.row, answer.sheet): answer for answer in answers}
        earlier = defaultdict(list)
        for row in {row for row, _ in given}:
            for one in self.state.answers.get(row, ()):
                if (now := given.get((row, one.sheet))) and (self._is_unnamed(one) or self._is_misnamed(one)):
                    earlier[one.file].append((one, now))
        named = defaultdict(list)
        for number, pairs in earlier.items():
            file = self.state.files[number]
            is_same = self._is_same_file(file, by_anyone=True) or self._is_untouched(file)
            is_same |= (file.name, file.digest) == (self.file.name, self.file.digest)
            # A file that said something else under this name may have been another person's.
            is_same &= all(self.state.label(one) == now.label for one, now in pairs)
            for one, now in pairs:
                is_named = self.annotator or not (now.who == fold(self.author) or one.who.startswith("user "))
                if is_named and one.who != now.who and (is_same or one.time == now.time):
                    named[now.who].append(one)
        return named

    def unnamed_before(self) -> str:
        """The made-up name under which an earlier state of the file still counts, although the file now has a name."""
        who = fold(self._earlier_author()) if self.annotator else ""
        theirs = [one for row in self.rows for one in self.state.answers.get(row, ()) if one.who == who]
        is_other = who != fold(self.author) and not _is_number(self.annotator)
        return self.state.annotators[who] if is_other and any(map(self._is_unnamed, theirs)) else ""

    def _is_untouched(self, other: File) -> bool:
        """Two people can give the same answers, but they do not save them at the same instant."""
        return (other.digest, other.saved) == (self.file.digest, self.file.saved)

    def _is_misnamed(self, answer: Answer) -> bool:
        file = self.state.files[answer.file]
        return bool(self.annotator) and self._is_untouched(file) and answer.who == fold(file.annotator)

    def _came_with(self, answer: Answer, time: float | None = None) -> bool:
        return self.state.files[answer.file].digest == self.file.digest or answer.time == time

    def _is_unnamed(self, answer: Answer) -> bool:
        made_up = _MADE_UP.fullmatch(answer.who) or fold(self.state.files[answer.file].name) in answer.who
        return bool(made_up) and not self.state.is_from_page(answer)

    def _is_same_file(self, other: File, by_anyone: bool = False) -> bool:
        is_same = other.path == self.file.path if other.path else other.name == self.file.name
        return is_same and (by_anyone or not other.editor or self.file.editor in ("", other.editor))

    def _earlier_author(self) -> str:
        """Whoever answered some of these rows in this file, as it was saved before."""
        answers = [one for row in self.rows for one in self.state.answers.get(row, ())]
        answers += [one for one in self.state.retracted if one.row in self.rows]
        people = {answer.who for answer in answers}
        for number, file in reversed(list(enumerate(self.state.files))):
            if self._is_same_file(file):
                who = fold(file.annotator) or next((one.who for one in answers if one.file == number), "")
                if who in people:
                    return self.state.annotators[who]
        return ""

    def _made_up_author(self) -> str:
        """The annotator of the sheet whose name the file still has, or else the shortest free name for the file."""
        for sheet in self.state.sheets.values():
            is_taken = any(answer.who == sheet.annotator for answer in self._answers_to(sheet))
            if Path(sheet.name).stem == Path(self.file.name).stem and not is_taken:
                return sheet.annotator
        taken = {fold(file.annotator) for file in self.state.files if not self._is_same_file(file)}
        path = Path(self.file.path)
        names = [path.name, f"{path.parent.name}/{path.name}", self.file.path, f"{self.file.path} ({self.file.editor})"]
        return next((name for name in names if fold(name) not in taken), names[-1])

    def _answers_to(self, sheet: Sheet) -> list[Answer]:
        return [one for row in sheet.reasons for one in self.state.answers.get(row, ()) if one.sheet == sheet.name]

    def _holder(self, sheet: Sheet) -> str:
        """Whoever first answered the sheet, unless they go by another number."""
        answers = [one for one in self._answers_to(sheet) if one.who == sheet.annotator or not _is_number(one.who)]
        return min(answers, key=lambda answer: answer.file).who if answers else sheet.annotator


def _in_full(name: str) -> str:
    return f"annotator {name}" if (name := " ".join(name.split())).isdecimal() else name


def _is_number(name: str) -> bool:
    return fold(_in_full(name)).startswith("annotator ")


def _names(cell: str) -> set[str]:
    return {fold(_in_full(name)) for name in (cell, *cell.split(AND))}
