"""The random sample as the journal has it: which rows count, and what people answered."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np

from bemps_core.evaluation.audit import Audit, Check, stand_for
from bemps_core.project.journal.events import Draw, Estimate, Reason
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
        estimate = self.estimate
        return self._audit(self.rows, estimate.frequent, estimate.readable or estimate.rows, estimate.quantiles)

    @property
    def of_new_rows(self) -> Audit:
        """Of the rows that the latest add-data brought."""
        new = set(self.estimate.new)
        rows, frequent = (
            [row for row in some if row in new] for some in (self._of(self._draws), self.estimate.frequent)
        )
        return self._audit(rows, frequent, self.estimate.new_rows)

    def _audit(self, rows: list[str], frequent: Sequence[str], total: int, quantiles: Sequence[float] = ()) -> Audit:
        copies = self.estimate.copies
        others = self._checks(rows, total - sum(copies[row] for row in frequent))
        return Audit(others, quantiles, [self._check(row, copies[row] / total) for row in frequent])

    @property
    def of_unlabelled(self) -> list[Check]:
        """Of the rows that had no label when they were first drawn, which stand for those that still have none.

        That may have been before an add-data. Without those rows, the added ones would stand for the whole pool.
        """
        awaited = {row for draws in self.state.draws.values() for draw in draws for row in draw.awaited}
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
            # Rows that got a label in another way may be easier or harder, so they count only in step with the rest.
            asked = [row for row in draw.awaited if self._first_reason(row) in (None, "random")]
            back = [row for row in asked if row in state.answers or row in self._left_blank]
            end, others = draw.rows.index(asked[len(back)]) if back != asked else None, set(draw.rows) - set(asked)
            rows += [row for row in draw.rows[:end] if row in others] + back
        return [
            row
            for row in dict.fromkeys(rows)
            if row in self.estimate.predictions
            and row not in self.estimate.frequent
            and self._first_reason(row) != "searched"
        ]

    def was_prompted(self, row: str) -> bool:
        """Such a row counts as unanswered. It was chosen for being hard, so leaving it out would flatter the model."""
        return any(map(self.state.saw_suggestion, self.state.answers.get(row, ())[:1]))

    def _first_reason(self, row: str) -> Reason | None:
        answers = self.state.answers.get(row)
        return self.state.reason(answers[0]) if answers else None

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
        label = None if self.was_prompted(row) else label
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
