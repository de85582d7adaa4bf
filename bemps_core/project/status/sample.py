"""The random sample as the journal has it: which rows count, and what people answered."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np

from bemps_core.evaluation.audit import Audit, Check, stand_for
from bemps_core.project.journal.events import Draw, Estimate
from bemps_core.project.journal.state import JournalState


@dataclass(frozen=True)
class Sample:
    """One model's predictions, beside the answers that there are now."""

    state: JournalState
    estimate: Estimate

    @cached_property
    def rows(self) -> list[str]:
        """Those that have come back, answered or not."""
        return self._of([draw for draw in self._draws if not draw.of_new_rows])

    @cached_property
    def audit(self) -> Audit:
        estimate, total = self.estimate, self.estimate.readable or self.estimate.rows
        frequent = [self._check(row, estimate.copies[row] / total) for row in estimate.frequent]
        others = total - sum(estimate.copies[row] for row in estimate.frequent)
        return Audit(self._checks(self.rows, others), estimate.quantiles, frequent)

    @property
    def of_new_rows(self) -> Audit:
        """Of the rows that the latest add-data brought."""
        new = set(self.estimate.new)
        return Audit(self._checks([row for row in self._of(self._draws) if row in new], self.estimate.new_rows))

    @property
    def of_unlabelled(self) -> list[Check]:
        """Of the rows that had no label when they were drawn, which stand for those that still have none."""
        awaited = {row for draw in self._draws for row in draw.awaited}
        return self._checks([row for row in self.rows if row in awaited], self.estimate.rows)

    @cached_property
    def predicted_shares(self) -> dict[int, float]:
        """Each class's share of the rows that `predict` gives."""
        return self._by_class(self.estimate.shares)

    @property
    def labelled_shares(self) -> dict[int, float]:
        return self._by_class(self.estimate.labelled)

    def _by_class(self, shares: Iterable[tuple[int, float]]) -> dict[int, float]:
        merged = dict.fromkeys(self.state.classes.names, 0.0)
        for number, share in shares:
            merged[self.state.classes.current(number)] += share
        return merged

    @property
    def corrected(self) -> int:
        """The rows whose label a second look has changed."""
        labels = self.state.labels
        return sum(labels.get(row) != self._first_label(row) for row in self.rows if row in labels)

    @property
    def _draws(self) -> list[Draw]:
        return self.state.draws.get(self.estimate.rows, [])

    def _of(self, draws: list[Draw]) -> list[str]:
        """Rows that someone searched for are left out."""
        state, rows = self.state, []
        for draw in draws:
            # Rows that had a label already may be easier or harder than the rest, so they count only in step with them.
            back = [row for row in draw.awaited if row in state.answers or row in self._left_blank]
            end = draw.rows.index(draw.awaited[len(back)]) if back != draw.awaited else None
            awaited = set(draw.awaited)
            rows += [row for row in draw.rows[:end] if row not in awaited] + back
        return [
            row
            for row in dict.fromkeys(rows)
            if row in self.estimate.predictions
            and row not in self.estimate.frequent
            and not any(state.reason(answer) == "searched" for answer in state.answers.get(row, [])[:1])
        ]

    @cached_property
    def _left_blank(self) -> set[str]:
        """The rows of a file above its last answer. Those below it have not been reached yet."""
        answered = {(answer.sheet, answer.row) for answers in self.state.answers.values() for answer in answers}
        passed = set[str]()
        for sheet in self.state.sheets.values():
            rows = [] if sheet.is_queue else list(sheet.reasons)
            while rows and (sheet.name, rows[-1]) not in answered:
                rows.pop()
            passed.update(rows)
        return passed - self.state.answers.keys()

    def _checks(self, rows: list[str], total: int) -> list[Check]:
        if not rows:
            return []
        weights = stand_for(np.array([self.estimate.copies.get(row, 1) for row in rows]), total)
        return list(map(self._check, rows, weights.tolist()))

    def _check(self, row: str, weight: float) -> Check:
        predicted = self.state.classes.current(self.estimate.predictions[row])
        label = self.state.labels.get(row) if row in self.estimate.frequent else self._first_label(row)
        return Check(predicted, self.estimate.confidences.get(row, 0), label, weight)

    def _first_label(self, row: str) -> int | None:
        """As it was before any second look. Only rows on which the model disagrees get one, which would flatter it.

        A ruling counts only where it settles a conflict or a skip.
        """
        state, answers = self.state, self.state.answers.get(row, [])
        first = {answer.voter: answer for answer in takewhile(lambda answer: not state.is_ruling(answer), answers)}
        votes = Counter(label for answer in first.values() if (label := state.label(answer)) is not None)
        top = [label for label in votes if votes[label] == max(votes.values())] or state.tallies.get(row, [])
        if len(top) > 1:
            top = state.tallies[row]
        return top[0] if len(top) == 1 else None
