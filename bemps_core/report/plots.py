"""The numbers that the page's script draws."""

from math import isfinite
from typing import Any

import numpy as np

from bemps_core.evaluation.comparison import RANDOM, Comparison, Panel
from bemps_core.evaluation.curves import FEW_SEEDS, STAGES, Array, margin
from bemps_core.evaluation.metrics import METRIC_NAMES, direction

GREY = "#7d838c"
# Ordered so that the first few stay distinct with red-green colour blindness.
COLOURS = (
    *("#1f66c1", "#e8710a", "#0f9d77", "#c2318c", "#d4b106", "#45b5e8"),
    *("#7a45c9", "#8c5429", "#d62f2f", "#7cb82f", "#15294b", "#f291b8"),
)
DASHES = ("solid", "dot", "dashdot")
MOST = {"brier": 2, "log_loss": np.inf}
"""The metrics that can exceed 1."""


def styles(comparison: Comparison) -> dict[str, dict[str, str]]:
    """One colour for each series in every panel. Once the colours run out, the line style changes."""
    names = list(dict.fromkeys(name for panel in comparison.panels for name in panel.curves))
    chosen = {
        name: {"color": COLOURS[i % len(COLOURS)], "dash": DASHES[i // len(COLOURS) % len(DASHES)]}
        for i, name in enumerate(name for name in names if name != RANDOM)
    }
    return chosen | ({RANDOM: {"color": GREY, "dash": "solid"}} if RANDOM in names else {})


def plot_data(comparison: Comparison) -> dict[str, Any]:
    lines = styles(comparison)
    names = list(lines)
    return {
        "metrics": METRIC_NAMES,
        "allLabels": _all_labels_name(comparison),
        "stages": STAGES,
        "series": [{"name": name, "line": line} for name, line in lines.items()],
        "panels": [panel_data(panel, names) for panel in comparison.panels],
        "averages": average_gains(comparison, names),
    }


def average_gains(comparison: Comparison, names: list[str]) -> list[dict[str, Any]]:
    """Each series' gain over several panels, where they have one reference."""
    references = [panel.reference for panel in comparison.panels if panel.leads]
    if len(references) < 2 or len(set(references)) > 1:
        return []
    sign = direction(comparison.metric)
    return [
        {"id": names.index(name), "reference": other, "mean": number(sign * lead.mean), "margin": number(lead.margin)}
        for (name, other), lead in comparison.leads.items()
        if other == references[0]
    ]


def _all_labels_name(comparison: Comparison) -> str:
    lines = [source.all_labels for panel in comparison.panels for source in panel.sources.values()]
    sizes = {f"{line['sample']:,} random" if "sample" in line else "all" for line in lines if line}
    return f"trained on {' or '.join(sorted(sizes, reverse=True))} labels" if sizes else ""


def panel_data(panel: Panel, names: list[str]) -> dict[str, Any]:
    return {
        "title": panel.title,
        "metric": panel.metric,
        "reference": panel.reference,
        "curves": [{"id": names.index(name), **curve_data(panel, name)} for name in panel.curves],
        "figures": [
            {
                "id": names.index(name),
                "seconds": [number(series.seconds[stage]) for stage in STAGES],
                "gain": series.gain and {"mean": number(series.gain.mean), "margin": number(series.gain.margin)},
            }
            for name, series in panel.series.items()
        ],
    }


def curve_data(panel: Panel, name: str) -> dict[str, Any]:
    curve, all_labels = panel.curves[name], panel.sources[name].all_labels or {}
    return {
        "labels": curve.labels.tolist(),
        "metrics": {
            metric: {"allLabels": number(all_labels.get(metric))}
            | {part: [number(value) for value in line] for part, line in band(values, metric).items()}
            for metric, values in curve.values.items()
            if metric in METRIC_NAMES
        },
    }


def band(values: Array, metric: str) -> dict[str, Array]:
    """The mean of [seeds, points], and its band's edges. With two seeds a t interval is 13 times their range."""
    mean = values.mean(0)
    if len(values) < FEW_SEEDS:
        return {"mean": mean, "low": values.min(0), "high": values.max(0)}
    low, high = np.clip([mean - margin(values), mean + margin(values)], 0, MOST.get(metric, 1))
    return {"mean": mean, "low": low, "high": high}


def band_captions(panel: Panel) -> list[str]:
    """What the bands of a panel are. A series that is only drawn can have seeds of its own."""
    counts = sorted({len(curve.values[panel.metric]) for curve in panel.curves.values()} - {1})
    return [
        f"Bands run from the lowest of {seeds} seeds to the highest. "
        "They are not confidence intervals, so a gap between them may be chance."
        if seeds < FEW_SEEDS
        else f"Bands are 95% t intervals of the mean of {seeds} seeds."
        for seeds in counts
    ]


def number(value: float | None) -> float | None:
    """Short in JSON, which has no NaN."""
    return round(float(value), 5) if value is not None and isfinite(value) else None
