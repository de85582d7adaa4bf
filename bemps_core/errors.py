"""The errors that a user can fix, those of the disk and SQLite among them, and the phrases of their messages."""

import errno
import os
import re
import sqlite3
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

FREE_SPACE = "Free some space on the disk, and run the command again. Nothing that was saved is lost."
GET_ACCESS = "Check the permissions, or work on a copy in a folder of your own."

_FIXES = {
    sqlite3.SQLITE_FULL: FREE_SPACE,
    sqlite3.SQLITE_IOERR: FREE_SPACE,
    sqlite3.SQLITE_READONLY: GET_ACCESS,
    sqlite3.SQLITE_CANTOPEN: GET_ACCESS,
    sqlite3.SQLITE_PERM: GET_ACCESS,
    sqlite3.SQLITE_BUSY: "Another command has held it for minutes. Let that one end, and try again.",
}


class UserError(ValueError):
    """A mistake in the input. Its message names the cause and the fix, on one line."""


class StorageError(UserError):
    """One of our own files cannot be used, whatever the input."""


class Withheld(UserError):
    """An error about the data, cut off where it may begin to quote a row, because Prefect's server will keep it."""

    def __init__(self, whole: UserError) -> None:
        start, *rest = re.split(r""" *(?:["'(]|: |Choose from)""", str(whole), maxsplit=1)
        super().__init__(f"{start} … The rest may quote the data; bemps simulate prints it." if rest else start)
        self.whole = whole


def explained(error: Exception) -> str:
    """The message for a failure that is not a bug, with the fix if the cause is the disk's."""
    if not isinstance(error, OSError) or not error.errno:
        return str(error)
    cause = f"{error.filename}: {os.strerror(error.errno)}." if error.filename else f"{os.strerror(error.errno)}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{cause} {FREE_SPACE}"
    return f"{cause} {GET_ACCESS}" if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS) else cause


def one_line(error: Exception) -> str:
    """A library's message, made to fit inside one of ours."""
    return " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__


def printable(text: str) -> str:
    """Without line breaks, or any code that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists them when none is near."""
    known = list(choices)
    if nearest := get_close_matches(word, known, n=1):
        return f'Did you mean "{nearest[0]}"?'
    more = f" and {len(known) - 25} more" if len(known) > 25 else ""
    return f"Choose from: {', '.join(known[:25])}{more}."


def counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def listed(names: list[str]) -> str:
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(f'"{name}"' for name in names[:8]) + more


def numbered(thing: str, numbers: list[int]) -> str:
    """Such as "row 3", or "rows 3, 4 and 9"."""
    if len(numbers) == 1:
        return f"{thing} {numbers[0]}"
    *first, last = numbers if len(numbers) <= 8 else [*numbers[:8], f"{len(numbers) - 8:,} more"]
    return f"{thing}s {', '.join(map(str, first))} and {last}"


def is_damage(error: sqlite3.DatabaseError) -> bool:
    return _code(error) not in _FIXES


def failure(path: Path, error: sqlite3.DatabaseError, if_damaged: str = "") -> StorageError:
    return StorageError(f"{path} cannot be used ({error}). {_FIXES.get(_code(error), if_damaged)}")


def _code(error: sqlite3.DatabaseError) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
