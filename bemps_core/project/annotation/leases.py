"""The rows that wait for the page, and which tab has which, so that no two people get the same one."""

import time
from collections.abc import Collection, Iterable, Sequence

from bemps_core.project.batches import record_queue
from bemps_core.project.journal.events import Record
from bemps_core.project.journal.state import JournalState, Sheet
from bemps_core.project.pool import StoredPool
from bemps_core.project.subset import draw, random_order, reach
from bemps_core.settings import Settings

LEASE_SECONDS = 20
"""A tab renews its lease every few seconds. One that has crashed or lost its network loses it after this."""

_LEASED_ROWS = 3
"""The rows that a tab has: the one on show, and those that let the next appear without a request."""
_STOPGAP = 5


class Leases:
    """Kept in memory: after a restart, each tab claims its rows again."""

    def __init__(self) -> None:
        self._tabs: dict[str, tuple[float, set[str]]] = {}

    def of_others(self, tab: str = "") -> set[str]:
        self._tabs = {name: lease for name, lease in self._tabs.items() if lease[0] > time.monotonic()}
        return {row for name, (_, rows) in self._tabs.items() if name != tab for row in rows}

    def put(self, tab: str, rows: Iterable[str]) -> None:
        self._tabs[tab] = time.monotonic() + LEASE_SECONDS, set(rows)

    def add(self, tab: str, rows: Iterable[str]) -> None:
        self.put(tab, {*rows, *self._tabs.get(tab, (0, ()))[1]})


def waiting(state: JournalState) -> dict[str, Sheet]:
    """Oldest first."""
    return {row: sheet for sheet in state.sheets.values() if sheet.is_queue for row in state.waiting(sheet)}


def lease(state: JournalState, who: str, held: Sequence[str], taken: Collection[str]) -> dict[str, Sheet]:
    """What is still wanted of the rows that a tab has, topped up. A disputed row goes last to one who answered it."""
    free = {row: sheet for row, sheet in waiting(state).items() if row not in taken}
    kept = [row for row in held if row in free]
    rest = sorted(free, key=lambda row: any(answer.who == who for answer in state.answers.get(row, ())))
    return {row: free[row] for row in list(dict.fromkeys(kept + rest))[: max(_LEASED_ROWS, len(kept))]}


def add_random_rows(state: JournalState, record: Record, pool: StoredPool, settings: Settings) -> None:
    """They are the next of the random sample, so they measure the accuracy as well as train the model."""
    room = min(_STOPGAP, settings.budget - state.spent) if settings.budget else _STOPGAP
    order = random_order(pool.copies, settings.seed or 0)[: reach(state, room)]
    rows, drawn = draw(state, pool.distinct[order], state.taken, max(0, room))
    if rows:
        record(drawn)
        record_queue(state, record, state.round, dict.fromkeys(rows, "random"), {}, {})
