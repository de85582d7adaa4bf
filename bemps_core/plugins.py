"""Users' own code, named as `package.module:name`."""

import inspect
import re
import sys
from collections.abc import Callable
from importlib import import_module, invalidate_caches
from importlib.util import cache_from_source
from pathlib import Path
from threading import Lock
from typing import Any

from bemps_core.errors import UserError, suggest
from bemps_core.storage.hashing import digest, digest_file

_IMPORT = re.compile(r"\bfrom +(\w+)\S* +import\b.*|\bimport +((?:.*\\\n)*.*)")
_RELOADING = Lock()
_imported: dict[Path, str] = {}
"""The hash of each of the plug-ins' files as this process has it."""


def is_plugin(name: str) -> bool:
    return ":" in name


def load_plugin(path: str) -> Callable[..., Any]:
    """Import from the installed packages, or else from the working folder."""
    module_name, _, name = path.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = import_module(module_name)
    except Exception as error:  # Whatever the user's module raises as it loads.
        raise UserError(f'"{path}" could not be imported: {type(error).__name__}: {error}') from error
    plugin: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(plugin):
        public = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise UserError(f'{module_name} has no function or class "{name}". {suggest(name, public)}')
    return plugin


def plugin_source(path: str) -> str:
    """A hash that changes with a plug-in's code, or "" for a built-in name.

    Local code counts with the local modules that it imports. An installed library is known by its version and one file.
    """
    if not is_plugin(path):
        return ""
    with _RELOADING:
        version, files = _source(path)
        if any(_imported.get(file, hashed) != hashed for file, hashed in files.items()):
            _forget(set(files))
            version, files = _source(path)
        _imported.update(files)
    return digest(version, sorted(files.values()))


def require_source(path: str, expected: str) -> None:
    """A result is filed under the hash that the flow saw, and a worker has a copy of the plug-in of its own."""
    if expected and plugin_source(path) != expected:
        raise UserError(f'"{path}" has changed since the run began, or a worker has another version. Run it again.')


def _forget(files: set[Path]) -> None:
    """Or a process that lives on would file the old code's results under the new code's hash."""
    for name, module in list(sys.modules.items()):
        if Path(getattr(module, "__dict__", {}).get("__file__") or "") in files and name != "__main__":
            Path(cache_from_source(str(module.__file__))).unlink(missing_ok=True)
            del sys.modules[name]
            vars(sys.modules.get(name.rpartition(".")[0], module)).pop(name.rpartition(".")[2], None)
    invalidate_caches()


def _source(path: str) -> tuple[str, dict[Path, str]]:
    plugin, module = load_plugin(path), sys.modules[path.partition(":")[0]]
    top = sys.modules[module.__name__.partition(".")[0]]
    files = {Path(file) for one in (module, inspect.getmodule(plugin)) if (file := getattr(one, "__file__", None))}
    if (file := getattr(module, "__file__", None)) and "site-packages" not in Path(file).parts:
        root = Path(file).parents[module.__name__.count(".") + (Path(file).stem == "__init__")]
        files |= _local_files(top.__name__, root, set())
    return str(getattr(top, "__version__", "")), {file: digest_file(file) for file in files}


def _local_files(name: str, root: Path, seen: set[str]) -> set[Path]:
    """The module or the whole package of this name in `root`, and those that it names in an import, and so on."""
    if name in seen or name == __package__:
        return set()
    seen.add(name)
    files = set(filter(Path.is_file, [root / f"{name}.py", *(root / name).rglob("*.py")]))
    imports = (" ".join(names) for file in files for names in _IMPORT.findall(file.read_text("utf-8", "replace")))
    return files.union(*(_local_files(other, root, seen) for other in re.findall(r"\w+", " ".join(imports))))
