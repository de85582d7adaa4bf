"""Short, stable names for content."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any


def digest(*parts: Any) -> str:
    """A hash of JSON values and dataclasses of them, less the fields that equality ignores."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_fields).encode()).hexdigest()[:20]


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def _fields(value: Any) -> list[Any]:
    if is_dataclass(value) and not isinstance(value, type):
        return [type(value).__name__, _values(value)]
    raise TypeError(f"cannot hash a {type(value).__name__}")


def _values(value: Any) -> Any:
    if not is_dataclass(value):
        return value
    return {field.name: _values(getattr(value, field.name)) for field in fields(value) if field.compare}
