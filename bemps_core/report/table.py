"""A panel's figures as text, for the page and the terminal alike."""

from math import isfinite

import numpy as np

from bemps_core.evaluation.curves import METRIC_NAMES, Interval
from bemps_core.evaluation.panel import RANDOM, Panel
from bemps_core.phrases import counted

BLANK = "–"


def interval_text(interval: Interval | None, sign: str = "") -> str:
    if interval is None or not isfinite(interval.mean):
        return BLANK
    mean = f"{interval.mean:{sign}z.3f}"
    return f"{mean} ± {interval.margin:.3f}" if isfinite(interval.margin) else mean


def saving_text(panel: Panel, name: str) -> str:
    gain, saving = panel.series[name].gain, panel.series[name].saving
    if gain is None:
        return BLANK
    if not abs(gain.mean) > gain.margin:
        return "unsettled"
    return f"{saving.labels:z,.0f} ({saving.ratio:.2f}×)" if saving else "not reached"


def columns(panel: Panel) -> dict[str, list[str]]:
    """Each heading's cells, in the order of `panel.series`."""
    series = panel.series.values()
    table = {
        "Final": [interval_text(one.final) for one in series],
        "Area": [f"{one.area.mean:.3f}" if isfinite(one.area.mean) else BLANK for one in series],
    }
    if len(series) > 1:
        heading = "Area vs random" if panel.reference == RANDOM else "Area vs first"
        table[heading] = [interval_text(one.gain, "+") for one in series]
        if panel.has_savings:
            table["Labels saved"] = [saving_text(panel, name) for name in panel.series]
    return table


def scope(panel: Panel) -> str:
    """What the figures measure, such as "weighted F1, 26 to 526 labels, 5 seeds"."""
    counts = " to ".join(dict.fromkeys(f"{count:,.0f}" for count in panel.counts[[0, -1]]))
    return f"{METRIC_NAMES[panel.metric]}, {counts} labels, {counted(len(panel.seeds), 'seed')}"


def progress(panel: Panel) -> list[str]:
    """A sentence on what the labels bought, whichever series chose them, if one learner's limit is known."""
    source = next(iter(panel.sources.values()))
    if panel.is_ablation or len(panel.counts) < 2 or panel.metric not in (limit := source.all_labels or {}):
        return []
    ends = np.array([panel.curves[name].at(panel.metric, panel.counts[[0, -1]]).mean(0) for name in panel.series])
    first, last = (" to ".join(dict.fromkeys(f"{value:.2f}" for value in np.sort(end)[[0, -1]])) for end in ends.T)
    rows = f"{limit['sample']:,} random rows" if "sample" in limit else f"the whole pool of {source.pool_rows:,} rows"
    return [
        f"The classifier's {METRIC_NAMES[panel.metric]} is {first} with {panel.counts[0]:,.0f} labels, "
        f"{last} with {panel.counts[-1]:,.0f}, and {limit[panel.metric]:.2f} with labels for {rows}."
    ]
