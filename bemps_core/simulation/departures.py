"""Saying where a run differs from the paper whose config it was started from."""

from collections.abc import Collection, Mapping
from typing import Any

from bemps_core.settings import COLUMNS, READING, SIZES, Settings

# Where a run happens, and how its files are read, change nothing. Strategies are told from the results.
_HARMLESS = ("device", "workers", "dask_address", "strategies", *COLUMNS, *READING)


def changed_settings(
    written: Mapping[str, Any], grid: Mapping[str, Any], flags: Mapping[str, Any], sizes_known: bool
) -> list[str]:
    """A sentence for each flag that overrides the config. Known sizes are compared with the data instead."""
    paper = Settings.parse(written).resolved("text")
    counts = paper.label_counts(available=10**9)
    values = paper.model_dump() | {"rounds": len(counts) - 1, "budget": counts[-1]} | dict(grid)
    lines = []
    for key, value in flags.items():
        was = values[key]
        if key in _HARMLESS or (sizes_known and key in SIZES) or value == was:
            continue
        if key == "preset":
            lines.append(f"The learner is the {value} preset's, not the paper's.")
        elif key == "seed":
            lines.append(f"Seeds were run one at a time; the paper has {paper.seeds}.")
        else:
            lines.append(f"{key} is {_text(value)}; the paper has {'none' if was is None else _text(was)}.")
    return lines


def changed_strategies(paper: Collection[str], ran: Collection[str]) -> list[str]:
    differences = {"not run": set(paper) - set(ran), "added": set(ran) - set(paper)}
    return [f"Strategies {how}: {_text(sorted(names))}." for how, names in differences.items() if names]


def changed_sizes(paper: tuple[int, int], ours: tuple[int, int]) -> list[str]:
    text = "The pool has {:,} rows and the test set {:,}; the paper's have {:,} and {:,}."
    return [] if paper == ours else [text.format(*ours, *paper)]


def _text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
