"""Saying where a run differs from the paper whose config it was started from."""

from collections.abc import Mapping
from typing import Any

from bemps_core.settings import READING, Settings

# Where a run happens, and how its columns are named, change nothing; its sizes are reported from the data.
_HARMLESS = ("device", "workers", *READING)


def changed_settings(written: Mapping[str, Any], grid: Mapping[str, Any], flags: Mapping[str, Any]) -> list[str]:
    """A sentence for each flag that overrides the config."""
    paper = Settings.parse(written).resolved("text")
    lines = []
    for key, value in flags.items():
        was = grid[key] if key in grid else getattr(paper, key)
        if key in _HARMLESS or value == was:
            continue
        if key == "strategies":
            differences = {"not run": set(was) - set(value), "added": set(value) - set(was)}
            lines += [f"Strategies {how}: {_text(sorted(names))}." for how, names in differences.items() if names]
        elif key == "preset":
            lines.append(f"The learner is that of the {value} preset; the paper's is that of {was}.")
        elif was is None:
            lines.append(f"{key} is {_text(value)}; the paper sets no such limit.")
        else:
            lines.append(f"{key} is {_text(value)}; the paper has {_text(was)}.")
    return lines


def _text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
