"""A project's report: one page that needs no network, and holds none of the rows' text."""

from importlib.resources import files
from typing import Any

import plotly.graph_objects as go

from bemps_core.project.folder import ProjectFolder
from bemps_core.project.status import status_of, summary
from bemps_core.report.page import TEMPLATES
from bemps_core.settings import Settings
from bemps_core.storage.atomic import write_text


def write_project_report(project: ProjectFolder, settings: Settings) -> dict[str, Any]:
    """Returns the standing that it shows."""
    facts = status_of(project.journal.read(), settings)
    css = (files("bemps_core.report") / "page.css").read_text("utf-8")
    page = TEMPLATES.get_template("project.html").render(
        facts=facts, summary=summary, css=css, plot=_plot(facts["trend"])
    )
    write_text(project.report, page)
    return facts


def _plot(trend: list[dict[str, Any]]) -> str:
    if len(trend) < 2:
        return ""
    labels, accuracy, low, high = ([point[name] for point in trend] for name in ("labels", "accuracy", "low", "high"))
    band = {"fill": "toself", "fillcolor": "rgba(31, 111, 235, 0.12)", "mode": "none", "hoverinfo": "skip"}
    line = {"line_color": "#1f6feb", "mode": "lines+markers", "hovertemplate": "%{x} labels: %{y}<extra></extra>"}
    figure = go.Figure(
        [go.Scatter(x=labels + labels[::-1], y=high + low[::-1], **band), go.Scatter(x=labels, y=accuracy, **line)]
    )
    figure.update_layout(template="plotly_white", showlegend=False, height=340, margin={"t": 10, "r": 10})
    figure.update_layout(xaxis_title="Labels", yaxis_title="Accuracy", yaxis_tickformat=".0%")
    return str(figure.to_html(full_html=False, include_plotlyjs=True, config={"displayModeBar": False}))
