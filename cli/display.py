"""Messages and progress bars, on standard error."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from bemps_core import progress
from bemps_core.errors import printable

out = Console(highlight=False)
errors = Console(stderr=True, highlight=False)

_LINE_SECONDS = 30


def plain(text: str, style: str = "") -> Text:
    """Text in which neither Rich's markup nor a terminal's control codes have any effect."""
    return Text(printable(text), style)


def say(message: str, style: str = "") -> None:
    errors.print(plain(message, style), soft_wrap=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], texts: int) -> None:
    """The first columns are `texts`, which wrap on a terminal, and the others figures."""
    table = Table(box=None, pad_edge=False)
    for place, name in enumerate(header):
        table.add_column(
            plain(name), justify="left" if place < texts else "right", overflow="fold", no_wrap=place >= texts
        )
    for row in rows:
        table.add_row(*map(plain, row))
    (out if out.is_terminal else Console(highlight=False, width=10_000)).print(table, new_line_start=True)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "yellow" if record.levelno >= logging.WARNING else "")


class _Bars(Progress):
    def get_renderables(self) -> Iterable[RenderableType]:
        """Only the steps that take a while, so that quick ones do not flicker."""
        yield self.make_tasks_table(task for task in self.tasks if (task.elapsed or 0) > 1.5)

    @contextmanager
    def bar(self, description: str, total: float) -> Iterator[progress.Advance]:
        task = self.add_task(printable(description), total=total)
        try:
            yield lambda done: self.advance(task, done)
        finally:
            self.remove_task(task)


@contextmanager
def _lines(description: str, total: float) -> Iterator[progress.Advance]:
    """A bar for a log file: a line now and then."""
    start = last = time.monotonic()
    completed = 0.0

    def advance(done: float) -> None:
        nonlocal completed, last
        completed += done
        if (now := time.monotonic()) - last >= _LINE_SECONDS and 0 < completed < total:
            last, left = now, timedelta(seconds=round((now - start) * (total / completed - 1)))
            say(f"{description}: {completed / total:.0%}, {left} left")

    yield advance


@contextmanager
def showing_progress() -> Iterator[None]:
    progress.log.handlers, progress.log.propagate = [_Messages()], False
    progress.log.setLevel(logging.INFO)
    if not errors.is_terminal:
        progress.show_on(_lines)
        yield
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with _Bars(
        *columns,
        TimeRemainingColumn(),
        TextColumn("left"),
        console=errors,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=86_400,
    ) as bars:
        progress.show_on(bars.bar)
        yield
