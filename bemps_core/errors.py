"""The error that a user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in the input. Its message names the cause and the fix, on one line."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists them when none is near."""
    known = list(choices)
    if nearest := get_close_matches(word, known, n=1):
        return f'Did you mean "{nearest[0]}"?'
    more = f" and {len(known) - 25} more" if len(known) > 25 else ""
    return f"Choose from: {', '.join(known[:25])}{more}."
