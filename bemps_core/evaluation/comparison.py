"""Comparing the learning curves of one or more simulations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bemps_core.evaluation.grouping import group
from bemps_core.evaluation.leads import Leads, average_leads, winner
from bemps_core.evaluation.pairwise import Matrix
from bemps_core.evaluation.panel import Panel, measure
from bemps_core.evaluation.results import Results
from bemps_core.evaluation.verdict import verdict

MIXED = "mixed"


@dataclass(frozen=True)
class Comparison:
    """Every figure of a report. `panels[0].series["margin"].final.mean` is a typical one."""

    panels: list[Panel]
    metric: str
    """The panels' leading metric, or `MIXED` if they have different ones."""
    matrices: dict[str, Matrix]
    """The paper's, for `metric`, `f1_weighted` and `accuracy`. The `MIXED` one counts each panel on its own metric."""
    sentences: list[str]
    """The finding, then what qualifies it."""
    notes: list[str]
    departures: list[str]

    @property
    def verdict(self) -> str:
        return " ".join(self.sentences)

    @property
    def leads(self) -> Leads:
        """What the verdict rests on: each pair's lead, averaged over the panels."""
        return average_leads([panel.leads for panel in self.panels if panel.leads])

    @property
    def winner(self) -> str | None:
        """The series that the verdict names, if the seeds support one."""
        return winner(self.leads)


def compare(results: Sequence[Results]) -> Comparison:
    """Group simulations into panels, measure each series, and test each pair."""
    groups = group(results)
    panels = [measure(title, members, len(groups)) for title, members in groups.items()]
    lead = panels[0].metric if len({panel.metric for panel in panels}) == 1 else MIXED
    matrices = {
        metric: Matrix.over([p.mean_curves(p.metric if metric == MIXED else metric) for p in panels])
        for metric in dict.fromkeys([lead, "f1_weighted", "accuracy"])
    }
    return Comparison(
        panels=panels,
        metric=lead,
        matrices=matrices,
        sentences=verdict(panels),
        notes=gather(panels, lambda source: source.notes),
        departures=gather(panels, lambda source: source.departures),
    )


def gather(panels: Sequence[Panel], read: Callable[[Results], list[str]]) -> list[str]:
    """Each line once, followed by where it applies unless that is everywhere."""
    runs = [(panel, name, source) for panel in panels for name, source in panel.sources.items()]
    lines = []
    for line in dict.fromkeys(line for _, _, source in runs for line in read(source)):
        without = [(panel, source) for panel, _, source in runs if line not in read(source)]
        places = dict.fromkeys(
            place(panel, name, source, without) for panel, name, source in runs if line in read(source)
        )
        lines.append(f"{line} ({'; '.join(places)})" if without else line)
    return lines


def place(panel: Panel, name: str, source: Results, without: list[tuple[Panel, Results]]) -> str:
    """The widest of data set, panel and series that holds none of the runs `without`."""
    if all(other.dataset != source.dataset for _, other in without):
        return source.dataset
    return f"{panel.title}, {name}" if any(other is panel for other, _ in without) else panel.title
