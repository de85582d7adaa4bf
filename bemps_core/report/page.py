"""The report as one HTML page that needs no network."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from bemps_core.evaluation.comparison import MIXED, Comparison
from bemps_core.evaluation.curves import LOSSES, METRIC_NAMES
from bemps_core.evaluation.grouping import setting_text
from bemps_core.evaluation.results import Results
from bemps_core.report import table
from bemps_core.report.plots import band_captions, plot_data, styles

TEMPLATES = Environment(
    loader=PackageLoader("bemps_core.report", ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(comparison: Comparison, title: str | None = None) -> str:
    """The whole page, with Plotly embedded."""
    measured = {metric for p in comparison.panels for curve in p.curves.values() for metric in curve.values}
    assets = files("bemps_core.report")
    return TEMPLATES.get_template("page.html").render(
        comparison=comparison,
        title=title or "Active learning report",
        metrics=[metric for metric in METRIC_NAMES if metric in measured],
        metric_names={MIXED: "leading metric", **METRIC_NAMES},
        losses=[metric for metric in LOSSES if metric in measured],
        sources=sources(comparison),
        styles=styles(comparison),
        data=plot_data(comparison),
        table=table,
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
