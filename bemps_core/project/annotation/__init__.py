"""A project as all the page's tabs share it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any

import pandas as pd

from bemps_core.data.values import as_text, fold
from bemps_core.errors import UserError
from bemps_core.project.annotation import leases
from bemps_core.project.annotation.actions import Action
from bemps_core.project.annotation.leases import Leases
from bemps_core.project.batches.columns import SUGGESTION, shown_rows, suggestion_in_words
from bemps_core.project.journal.classes import add_class, describe_class
from bemps_core.project.journal.state import JournalState, Sheet
from bemps_core.project.pool import StoredPool, holding_words
from bemps_core.project.project import Project
from bemps_core.project.status import disagreements, reason_to_stop, status_of
from bemps_core.project.status.advice import ON_THE_PAGE
from bemps_core.project.suggestions.store import SuggestionStore

LISTED = 50
Card = dict[str, Any]
"""A row as the page shows it."""


class Annotation:
    def __init__(self, project: Project) -> None:
        self.project, self._journal = project, project.journal
        self._lock, self._leases, self._pool = RLock(), Leases(), StoredPool(project.pool, keep=True)
        with self.open() as (state, pool):
            self.id, self.name, self.has_texts = state.id, state.name, bool(state.layout.text)
            shown_rows(pool, state, [], project.settings().show_columns)

    @contextmanager
    def open(self) -> Iterator[tuple[JournalState, StoredPool]]:
        """As they are now, with whatever other commands have added."""
        with self._lock:
            if (state := self._journal.read()).rows > len(self._pool.ids):
                self._pool = StoredPool(self.project.pool, state.rows, keep=True)
            yield state, self._pool

    def take(self, actions: Sequence[Action]) -> list[str]:
        """Once this returns they are in the journal, except those for which it gives a reason."""
        refused = []
        with self.open() as (_, pool), self._journal.writing() as (state, record):
            for action in actions:
                try:
                    action.record(state, record, pool)
                except UserError as error:
                    refused.append(str(error))
        return refused

    def lease(self, tab: str, who: str, held: Sequence[str], found: Sequence[str]) -> dict[str, Any]:
        """All that a tab needs to go on. It leases the rows `held` from the queue, and those `found` by searching."""
        with self.open() as (state, pool):
            settings, taken = self.project.saved_settings(), self._leases.of_others(tab)
            stop = reason_to_stop(state, settings)
            leased = leases.lease(state, fold(who), held, taken)
            if len(leased) < 2 and not stop:
                with self._journal.writing() as (state, record):
                    leases.add_random_rows(state, record, pool, settings)
                leased = leases.lease(state, fold(who), held, taken)
            self._leases.put(tab, [*leased, *(set(found) - taken)])
            classes = state.classes
            return {
                "hand": self._cards(state, {row: _from_queue(state, row, sheet) for row, sheet in leased.items()}),
                "classes": [
                    {"number": number, "name": name, "description": classes.descriptions[number]}
                    for number, name in classes.names.items()
                ],
                "labelled": len(state.labels),
                "budget": settings.budget,
                "conflicts": len(state.conflicts),
                "elsewhere": len(state.pending - leased.keys()),
                "stop": stop,
            }

    def spare(self) -> int:
        """The rows in the queue that no tab holds."""
        with self.open() as (state, _):
            return len(leases.waiting(state).keys() - self._leases.of_others())

    def release(self, tab: str) -> None:
        with self._lock:
            self._leases.put(tab, ())

    def add_class(self, name: str, description: str) -> int:
        with self._lock, self._journal.writing() as (state, record):
            number = add_class(state, record, name)
            if description.strip():
                describe_class(state, record, name, description)
        return number

    def with_words(self, query: str) -> list[str]:
        """The rows that hold every word, in a fixed random order."""
        with self.open() as (state, pool):
            layout = state.layout
        return holding_words(pool.chunks(), layout, query, 100 * LISTED)

    def offer(self, tab: str, rows: Sequence[str]) -> list[Card]:
        """The first of these rows that are neither answered, nor out, nor on another tab."""
        with self.open() as (state, _):
            taken = self._leases.of_others(tab) | state.taken
            self._leases.add(tab, free := [row for row in rows if row not in taken][:LISTED])
            return self._cards(state, {row: {"why": "searched"} for row in free})

    def history(self, who: str, query: str, of_everyone: bool, start: int) -> dict[str, Any]:
        """Newest first. The query's words can be in a row, its id, its class or its note."""
        with self.open() as (state, _):
            files = {
                row: max(own)
                for row, answers in state.answers.items()
                if (own := [answer.file for answer in answers if of_everyone or answer.who == fold(who)])
            }
            rows = sorted(files, key=files.__getitem__, reverse=True)
            if words := fold(query).split():
                names = state.classes.names | {None: "skipped"}

                def said(card: Card) -> str:
                    votes = [f"{names[vote['label']]} {vote['note']} {vote['who']}" for vote in card["votes"]]
                    return fold(
                        " ".join([card["id"], card["text"] or "", *(cell for _, cell in card["fields"]), *votes])
                    )

                texts = zip(rows, map(said, self.reopened(who, rows)), strict=True)
                rows = [row for row, text in texts if all(word in text for word in words)]
            return {"cards": self.reopened(who, rows[start : start + LISTED]), "total": len(rows)}

    def disagreements(self, who: str) -> list[Card]:
        """Ties first."""
        with self.open() as (state, _):
            return self.reopened(who, [one["id"] for one in disagreements(state)])

    def reopened(self, who: str, rows: Sequence[str], as_ruling: bool = False) -> list[Card]:
        with self.open() as (state, _):
            asker = "" if as_ruling else fold(who)
            return self._cards(state, {row: _answered(state, row, asker) for row in rows if row in state.answers})

    def status(self) -> dict[str, Any]:
        with self.open() as (state, _):
            return status_of(state, self.project.saved_settings(), ON_THE_PAGE, SuggestionStore(self.project))

    def _cards(self, state: JournalState, rows: dict[str, dict[str, Any]]) -> list[Card]:
        """`rows` has, by id, what else each card says: at least the `sheet` or `why` that its answer must carry."""
        if not rows:
            return []
        positions, columns = self._pool.ids.get_indexer(list(rows)), self.project.saved_settings().show_columns
        shown, cards = shown_rows(self._pool, state, positions, columns).drop(columns="id"), []
        for (row, more), cells in zip(rows.items(), shown.apply(_readable).to_dict("records"), strict=True):
            text = cells.pop("text") if state.layout.text else None
            if more.get("sheet") and (said := suggestion_in_words(state, state.sheets[more["sheet"]], row)):
                cells[SUGGESTION] = said
            cards.append({"id": row, "text": text, "fields": list(cells.items()), **more})
        return cards


def _from_queue(state: JournalState, row: str, sheet: Sheet) -> dict[str, Any]:
    """A row of the random sample has no guess, so that the model cannot sway the labels by which it is judged."""
    guess = None if row in state.drawn else sheet.guesses.get(row)
    return {"sheet": sheet.name, "guess": guess and {"label": state.classes.current(guess[0]), "p": guess[1]}}


def _answered(state: JournalState, row: str, who: str) -> dict[str, Any]:
    """Changing a row that only `who` has answered, on the page, corrects them. Any other change is a ruling."""
    votes = state.votes(row)
    is_own = len(votes) == 1 and votes[0].who == who and state.is_from_page(votes[0])
    return {
        **({"sheet": votes[0].sheet, "why": votes[0].why} if is_own else {"why": "doubted"}),
        "votes": [{"who": state.annotators[vote.who], "label": state.label(vote), "note": vote.note} for vote in votes],
        "note": votes[0].note if is_own else "",
        "seen": len(state.files),
    }


def _readable(column: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(column):
        column = column.map(lambda value: f"{value:.10g}", na_action="ignore")
    return as_text(column).fillna("")
