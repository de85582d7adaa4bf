"""The phrases of messages."""

from collections.abc import Iterable
from difflib import get_close_matches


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
