"""The report as one HTML page that needs no network, and its figures as text, which the terminal shows too."""

from importlib.resources import files
from math import isfinite

import numpy as np
from plotly.offline import get_plotlyjs

from bemps_core.errors import counted
from bemps_core.evaluation.comparison import MIXED, RANDOM, Comparison, Panel
from bemps_core.evaluation.curves import Interval, Results, setting_text
from bemps_core.evaluation.metrics import LOSSES, METRIC_NAMES
from bemps_core.report import template
from bemps_core.report.plots import band_captions, plot_data, styles

BLANK = "–"


def render(comparison: Comparison, title: str | None = None) -> str:
    """The whole page, with Plotly embedded."""
    measured = {metric for p in comparison.panels for curve in p.curves.values() for metric in curve.values}
    assets = files("bemps_core.report")
    return template("page.html").render(
        comparison=comparison,
        title=title or "Active learning report",
        metrics=[metric for metric in METRIC_NAMES if metric in measured],
        metric_names={MIXED: "leading metric", **METRIC_NAMES},
        losses=[metric for metric in LOSSES if metric in measured],
        sources=sources(comparison),
        styles=styles(comparison),
        data=plot_data(comparison),
        blank=BLANK,
        columns_of=columns,
        scope=scope,
        progress=progress,
        interval_text=interval_text,
        band_captions=band_captions,
        setting_text=setting_text,
        css=(assets / "page.css").read_text("utf-8"),
        script=(assets / "page.js").read_text("utf-8"),
        plotly=get_plotlyjs(),
    )


def sources(comparison: Comparison) -> dict[str, Results]:
    """Each set of settings once, under its panel's title and, in an ablation, its series' name."""
    return {
        f"{panel.title}, {name}" if panel.is_ablation else panel.title: source
        for panel in comparison.panels
        for name, source in panel.sources.items()
    }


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
