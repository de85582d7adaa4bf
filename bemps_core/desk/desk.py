"""A project as all the page's tabs share it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any

from bemps_core.data.cells import fold
from bemps_core.desk import queue
from bemps_core.desk.actions import Action
from bemps_core.desk.cards import Card, answered, cards, from_queue
from bemps_core.desk.holds import Holds
from bemps_core.errors import UserError
from bemps_core.project.advice import ON_THE_PAGE
from bemps_core.project.editing import add_class, describe_class
from bemps_core.project.folder import Project
from bemps_core.project.ledger import Ledger
from bemps_core.project.pace import reason_to_stop
from bemps_core.project.pool import Pool
from bemps_core.project.shown import shown_rows
from bemps_core.project.standing import disagreements, standing
from bemps_core.project.words import holding_words

LISTED = 50


class Desk:
    def __init__(self, project: Project) -> None:
        self.project, self._journal = project, project.journal
        self._lock, self._holds, self._pool = RLock(), Holds(), Pool(project.pool, keep=True)
        with self.open() as (ledger, pool):
            self.id, self.name, self.has_texts = ledger.id, ledger.name, bool(ledger.layout.text)
            shown_rows(pool, ledger.layout, [], project.settings().show_columns)

    @contextmanager
    def open(self) -> Iterator[tuple[Ledger, Pool]]:
        """As they are now, with whatever other commands have added."""
        with self._lock:
            if (ledger := self._journal.read()).rows > len(self._pool.ids):
                self._pool = Pool(self.project.pool, ledger.rows, keep=True)
            yield ledger, self._pool

    def take(self, actions: Sequence[Action]) -> list[str]:
        """Once this returns they are in the journal, except those for which it gives a reason."""
        refused = []
        with self.open() as (_, pool), self._journal.writing() as (ledger, record):
            for action in actions:
                try:
                    action.record(ledger, record, pool)
                except UserError as error:
                    refused.append(str(error))
        return refused

    def deal(self, tab: str, who: str, hand: Sequence[str], found: Sequence[str]) -> dict[str, Any]:
        """All that a tab needs to go on. It holds its hand, and the rows that it has `found` by searching."""
        with self.open() as (ledger, pool):
            settings, taken = self.project.saved_settings(), self._holds.of_others(tab)
            stop = reason_to_stop(ledger, settings)
            dealt = queue.deal(ledger, fold(who), hand, taken)
            if len(dealt) < 2 and not stop:
                with self._journal.writing() as (ledger, record):
                    queue.add_random_rows(ledger, record, pool, settings)
                dealt = queue.deal(ledger, fold(who), hand, taken)
            self._holds.put(tab, [*dealt, *(set(found) - taken)])
            classes = ledger.classes
            return {
                "hand": self._cards(ledger, {row: from_queue(ledger, row, sheet) for row, sheet in dealt.items()}),
                "classes": [
                    {"number": number, "name": name, "description": classes.descriptions[number]}
                    for number, name in classes.names.items()
                ],
                "labelled": len(ledger.labels),
                "budget": settings.budget,
                "conflicts": len(ledger.conflicts),
                "elsewhere": len(ledger.pending - dealt.keys()),
                "stop": stop,
            }

    def spare(self) -> int:
        """The rows in the queue that no tab holds."""
        with self.open() as (ledger, _):
            return len(queue.waiting(ledger).keys() - self._holds.of_others())

    def release(self, tab: str) -> None:
        with self._lock:
            self._holds.put(tab, ())

    def add_class(self, name: str, description: str) -> int:
        with self._lock, self._journal.writing() as (ledger, record):
            number = add_class(ledger, record, name)
            if description.strip():
                describe_class(ledger, record, name, description)
        return number

    def with_words(self, query: str) -> list[str]:
        """The rows that hold every word, in a fixed random order."""
        with self.open() as (ledger, pool):
            layout = ledger.layout
        return holding_words(pool.pieces(), layout, query, 100 * LISTED)

    def offer(self, tab: str, rows: Sequence[str]) -> list[Card]:
        """The first of these rows that are neither answered, nor out, nor on another tab."""
        with self.open() as (ledger, _):
            taken = self._holds.of_others(tab) | ledger.taken
            self._holds.add(tab, free := [row for row in rows if row not in taken][:LISTED])
            return self._cards(ledger, {row: {"why": "searched"} for row in free})

    def history(self, who: str, query: str, of_everyone: bool, start: int) -> dict[str, Any]:
        """Newest first. The query's words can be in a row, its id, its class or its note."""
        with self.open() as (ledger, _):
            files = {
                row: max(own)
                for row, answers in ledger.answers.items()
                if (own := [answer.file for answer in answers if of_everyone or answer.who == fold(who)])
            }
            rows = sorted(files, key=files.__getitem__, reverse=True)
            if words := fold(query).split():
                names = ledger.classes.names | {None: "skipped"}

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
        with self.open() as (ledger, _):
            return self.reopened(who, [one["id"] for one in disagreements(ledger)])

    def reopened(self, who: str, rows: Sequence[str], as_ruling: bool = False) -> list[Card]:
        with self.open() as (ledger, _):
            asker = "" if as_ruling else fold(who)
            return self._cards(ledger, {row: answered(ledger, row, asker) for row in rows if row in ledger.answers})

    def standing(self) -> dict[str, Any]:
        with self.open() as (ledger, _):
            return standing(ledger, self.project.saved_settings(), ON_THE_PAGE)

    def _cards(self, ledger: Ledger, rows: dict[str, dict[str, Any]]) -> list[Card]:
        return cards(ledger, self._pool, self.project.saved_settings().show_columns, rows)
