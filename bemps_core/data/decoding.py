"""A file's bytes as text."""

import codecs
import re
from io import BytesIO, TextIOWrapper
from itertools import islice
from typing import TextIO

from bemps_core.data.containers import File
from bemps_core.errors import UserError
from bemps_core.phrases import numbered

_LOST = "\ufffd"
_SAMPLED_BYTES = 200_000


def open_text(file: File, encoding: str | None, notes: list[str]) -> TextIO:
    """A byte that does not belong to the encoding spoils only its own character, and its line is named."""
    raw = file.read()
    name = _codec(encoding) if encoding else _detected(raw)
    text = TextIOWrapper(BytesIO(raw), "utf-8-sig" if name == "utf-8" else name, "replace")
    if name != "utf-8" and not encoding:
        notes.append(f"{file} is not UTF-8, and was read as {name}. If its letters look wrong, pass --encoding.")
    if sum(block.count(_LOST) for block in iter(lambda: text.read(2**20), "")) > raw.count(_LOST.encode()):
        text.seek(0)
        lines = [number for number, line in enumerate(text, 1) if _LOST in line]
        notes.append(
            f"{file}, {numbered('line', lines)}: some bytes are not {name.upper()}, and were read as {_LOST}. "
            "Correct them, or pass --encoding if the whole file is in another encoding."
        )
    text.seek(0)
    return text


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise UserError(f'"{encoding}" is not an encoding. Give --encoding a name such as utf-8 or cp1252.') from None
    return codecs.lookup(encoding).name


def _detected(raw: bytes) -> str:
    """Judged by the lines that are not plain ASCII, which would otherwise be drowned out by those that are."""
    if b"\0" in raw[:1000]:  # UTF-16 and UTF-32 have no such lines.
        sample = raw[:_SAMPLED_BYTES]
    else:
        sample = b"".join(islice((line for line in BytesIO(raw) if not line.isascii()), 1000))
        # Hardly any word in a code page happens to be good UTF-8.
        words = set(re.findall(rb"[\x80-\xff]+", sample))
        if 4 * sum(word.decode(errors="ignore").encode() == word for word in words) >= len(words):
            return "utf-8"
        sample += raw[:100]
    import chardet

    # These two are rare, and a lone ’ or £ in Windows' code page is mistaken for them.
    found = chardet.detect(sample, prefer_superset=True, exclude_encodings=["mac-latin2", "cp737"])["encoding"]
    if found is None:
        raise ValueError("it is not text")
    return "utf-8" if found.lower().startswith("utf-8") else found
