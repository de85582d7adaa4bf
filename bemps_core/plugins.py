"""Users' own code, named as `package.module:name`."""

import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from bemps_core.errors import UserError, suggest
from bemps_core.hashing import digest, digest_file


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

    It covers the module that is named, the one that defines the plug-in, and the modules beside them that
    they import names from.
    """
    if not is_plugin(path):
        return ""
    defining = inspect.getmodule(load_plugin(path))
    named = sys.modules[path.partition(":")[0]]
    used = {named, defining, *(inspect.getmodule(value) for value in vars(named).values())}
    files = {Path(file) for module in used if (file := getattr(module, "__file__", None))}
    folder = Path(named.__file__ or "").parent
    own = [file for file in files if file.parent == folder or str(file) == getattr(defining, "__file__", None)]
    return digest(sorted(map(digest_file, own)))
