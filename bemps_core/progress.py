"""Progress and messages from long steps. Nothing is drawn unless an interface installs a display."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from bemps_core.errors import printable

Advance = Callable[[float], None]
Display = Callable[[str, float], AbstractContextManager[Advance]]

ENCODING = "Encoding"
"""How the encoder's bar starts, by which the page knows it."""

log = logging.getLogger("bemps")


def _as_plain_text(record: logging.LogRecord) -> bool:
    """Messages quote users' files, and a script's log goes to a terminal too."""
    record.msg, record.args = printable(record.getMessage()), ()
    return True


log.addFilter(_as_plain_text)


@contextmanager
def _silent(description: str, total: float) -> Iterator[Advance]:
    yield lambda done: None


_display: Display = _silent


def show_on(display: Display) -> None:
    global _display
    _display = display


def bar(description: str, total: float) -> AbstractContextManager[Advance]:
    """Open a bar; the function that it yields advances it."""
    return _display(description, total)
