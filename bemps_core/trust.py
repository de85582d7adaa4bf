"""Settings that would run someone's code. A flag is the user's own word, but a file may be anyone's."""

import shlex
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from bemps_core.errors import UserError
from bemps_core.plugins import is_plugin
from bemps_core.storage.atomic import write_text
from bemps_core.storage.hashing import digest
from bemps_core.storage.home import home


def risks(values: Mapping[str, Any]) -> list[str]:
    """What these settings would do, in words. A value may be a list of values."""

    def each(key: str) -> list[str]:
        value = values.get(key)
        return [str(one) for one in (value if isinstance(value, list) else [value]) if one]

    plugins = [*filter(is_plugin, each("strategies") + each("learner")), *each("classifier")]
    # Dask's client unpickles whatever its scheduler sends.
    return [f'import "{name}"' for name in plugins] + [f'train at "{address}"' for address in each("dask_address")]


def folder_risks(folder: Path) -> list[str]:
    """Prefect reads three files of the working folder, which can name a server, or a class for it to log with."""

    def for_prefect(file: Path) -> object:
        text = file.read_text("utf-8", "replace")
        if file.name == ".env":
            return text if "prefect_" in text.lower() else None
        with suppress(ValueError, AttributeError):
            return tomllib.loads(text).get("tool", {}).get("prefect") if file.name == "pyproject.toml" else text
        return text

    files = filter(Path.is_file, (folder / name for name in (".env", "prefect.toml", "pyproject.toml")))
    return [
        f'configure Prefect by "{file.name}" ({digest(str(part))})' for file in files if (part := for_prefect(file))
    ]


def require_trusted_working_folder() -> None:
    """Call it before Prefect is imported."""
    require_trust(Path.cwd(), folder_risks(Path.cwd()))


def trust(source: Path, acts: Iterable[str]) -> None:
    """The word is kept in `BEMPS_HOME`, where nobody who sends a folder can put it."""
    for act in acts:
        write_text(_word(source, act), f"{source.resolve()}: {act}\n")


def require_trust(source: Path, acts: Iterable[str]) -> None:
    if refused := [act for act in dict.fromkeys(acts) if not _word(source, act).exists()]:
        raise UserError(
            f"{source} would {' and '.join(refused)}, which can run any code. "
            f"If you trust whoever made it, say so with: bemps trust {shlex.quote(str(source))}"
        )


def _word(source: Path, act: str) -> Path:
    return home() / "trusted" / digest(str(source.resolve()), act)
