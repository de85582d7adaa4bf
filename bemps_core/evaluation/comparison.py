"""Comparing the learning curves of one or more simulations: each panel's figures, and the verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bemps_core.errors import counted
from bemps_core.evaluation.curves import (
    FEW_SEEDS,
    STAGES,
    Array,
    Curve,
    Group,
    Interval,
    Progress,
    Results,
    comparable,
    group,
    overlap,
    progress,
    shared_counts,
)
from bemps_core.evaluation.metrics import METRIC_NAMES, direction
from bemps_core.evaluation.significance import MOST_SEEDS, Leads, Matrix, average_leads, panel_leads, winner

RANDOM = "random"
MIXED = "mixed"


@dataclass(frozen=True)
class Saving:
    """The labels that a series and `random` each need to first reach `random`'s final value."""

    needed: float
    random_needed: float

    @property
    def labels(self) -> float:
        return self.random_needed - self.needed

    @property
    def ratio(self) -> float:
        return self.random_needed / self.needed


@dataclass(frozen=True)
class Series:
    """One series' figures, on the seeds and label counts of its panel."""

    final: Interval
    """The panel's metric at its last count."""
    area: Interval
    gain: Interval | None
    """The area minus that of the panel's reference, with the verdict's interval. None for the reference."""
    saving: Saving | None
    """None if `random`'s final value is never reached, or the panel has no savings. Chance, unless `gain` is clear."""
    seconds: dict[str, float]
    """The mean of a round, by stage."""
    finals: dict[str, Interval]
    """`final` for every metric."""


@dataclass(frozen=True)
class Panel:
    """A data set with the series that are compared on it."""

    title: str
    metric: str
    seeds: list[int]
    counts: Array
    """The label counts on which the series are compared."""
    series: dict[str, Series]
    """Best area first, whether or not the seeds support that order."""
    reference: str
    """`random`, or the first series if it is missing."""
    leads: Leads
    """Empty if nothing can be tested."""
    curves: dict[str, Curve]
    """At full length, with those of series that could not be compared."""
    sources: dict[str, Results]
    left_out: list[str]

    @property
    def has_savings(self) -> bool:
        return self.reference == RANDOM and len(self.counts) > 1

    @property
    def is_ablation(self) -> bool:
        return len({id(source) for source in self.sources.values()}) > 1

    def mean_curves(self, metric: str) -> dict[str, Array]:
        """The seed-averaged curves at `counts`, signed so that more is better."""
        curves = {name: self.curves[name] for name in self.series if metric in self.curves[name].values}
        return {name: direction(metric) * c.at(metric, self.counts).mean(0) for name, c in curves.items()}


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
    panels = [measure_panel(title, members, len(groups)) for title, members in groups.items()]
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


def measure_panel(title: str, group: Group, panels: int) -> Panel:
    """Cut the series of a group to what they share, and read their figures as those of one of so many `panels`."""
    source = next(iter(group.sources.values()))
    metric, sign = source.metric, direction(source.metric)
    done = {name: progress(rows) for name, rows in group.rows.items()}
    names = comparable(done)
    seeds, _ = overlap([done[name] for name in names])
    curves = {
        name: Curve.from_rows(rows, seeds if name in names else overlap([done[name]])[0])
        for name, rows in group.rows.items()
    }
    counts = shared_counts([curves[name].labels for name in names])
    areas = {name: sign * curves[name].at(metric, counts).mean(1) for name in names}
    ranked = sorted(names, key=lambda name: -areas[name].mean())
    reference = RANDOM if RANDOM in names else ranked[0]
    leads = panel_leads(areas, seeds, source.test_rows, panels) if len(counts) > 1 else {}
    gains = {a: Interval(sign * lead.mean, lead.margin) for (a, b), lead in leads.items() if b == reference}
    random = curves[RANDOM] if reference == RANDOM and len(counts) > 1 else None
    series = {name: read_figures(curves[name], metric, counts, gains.get(name), random) for name in ranked}
    left_out = omissions(done, names, seeds, counts)
    return Panel(title, metric, seeds, counts, series, reference, leads, curves, group.sources, left_out)


def read_figures(curve: Curve, metric: str, counts: Array, gain: Interval | None, random: Curve | None) -> Series:
    values = {m: curve.at(m, counts) for m in METRIC_NAMES if m in curve.values}
    finals = {m: Interval.over(seeds[:, -1]) for m, seeds in values.items()}
    # The last round only evaluates, so it is no measure of what a round costs.
    timed = curve.labels < counts[-1] if (curve.labels < counts[-1]).any() else curve.labels <= counts[-1]
    return Series(
        final=finals[metric],
        area=Interval.over(values[metric].mean(1)),
        gain=gain,
        saving=labels_saved(curve, random, metric, counts[-1]) if random else None,
        seconds={stage: float(curve.values[f"seconds_{stage}"][:, timed].mean()) for stage in STAGES},
        finals=finals,
    )


def labels_saved(curve: Curve, random: Curve, metric: str, limit: float) -> Saving | None:
    # `random` is held to its first crossing too, or a curve that levels off would save labels on itself.
    target = float(random.at(metric, np.array([limit])).mean())
    needed, random_needed = (one.labels_to_reach(target, metric, limit) for one in (curve, random))
    return None if needed is None or random_needed is None else Saving(needed, random_needed)


def omissions(done: dict[str, Progress], names: list[str], seeds: list[int], counts: Array) -> list[str]:
    """Sentences on the measurements that the figures do not use."""
    lines = []
    if aside := [name for name in done if name not in names]:
        lines.append(f"Drawn but not compared, as too few seeds or rounds are shared: {'; '.join(aside)}.")
    if unused := sorted({seed for name in names for seed in done[name]} - set(seeds)):
        lines.append(f"Seeds left out, as not every series has finished them: {', '.join(map(str, unused))}.")
    runs = [done[name][seed] for name in names for seed in seeds]
    first, last = np.mean([run[0] for run in runs]), np.mean([run[-1] for run in runs])
    if first < counts[0] - 1e-6 or last > counts[-1] + 1e-6:
        lines.append(
            f"Rounds outside {counts[0]:,.0f} to {counts[-1]:,.0f} labels are left out of the figures, "
            "as not every run has them."
        )
    return lines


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


def verdict(panels: Sequence[Panel]) -> list[str]:
    """The finding, then what qualifies it or would settle it."""
    tested, ran = [panel for panel in panels if panel.leads], {name for panel in panels for name in panel.curves}
    if not tested:
        if len(ran) == 1:
            return [f"Only {min(ran)} was run, so there is nothing to compare it with. Add another with --strategy."]
        return [
            "Nothing could be tested. That takes two strategies with the same data, settings and --seeds, "
            "--rounds of 1 or more, and a leading metric that is defined on the test set."
        ]
    leads = average_leads([panel.leads for panel in tested])
    names, best = list(dict.fromkeys(name for name, _ in leads)), winner(leads)
    metrics = {METRIC_NAMES[panel.metric] for panel in tested}
    scope = metrics.pop() if len(metrics) == 1 else "the panels' own metrics"
    scope += f", averaged over {len(tested)} panels" if len(tested) > 1 else ""
    seeds = counted(len({seed for panel in tested for seed in panel.seeds}), "seed")
    sentences = [f"{best} won on {scope}." if best else f"{seeds} cannot tell which is best on {scope}."]
    sentences += against(RANDOM if RANDOM in names else best, leads)
    if not best:
        sentences.append(what_would_settle(leads, names))
    if len(tested) > 1:
        sentences += exceptions(tested, best)
    if untested := sorted(ran - set(names)):
        sentences.append(f"{_with_and(untested)} could not be tested.")
    return sentences


def against(reference: str | None, leads: Leads) -> list[str]:
    """The series that clearly differ from the reference, and by how much."""
    gaps = [(a, b, lead) for (a, b), lead in leads.items() if lead.is_clear]
    sides = {
        "ahead of": [f"{a} (by {lead})" for a, b, lead in gaps if b == reference],
        "behind": [f"{b} (by {lead})" for a, b, lead in gaps if a == reference],
    }
    return [f"In area, the seeds put {_with_and(some)} {side} {reference}." for side, some in sides.items() if some]


def exceptions(panels: Sequence[Panel], best: str | None) -> list[str]:
    """The panels that say something else than their average."""
    sentences = []
    for panel in panels:
        if (local := winner(panel.leads)) and local != best:
            sentences.append(f"On {panel.title} alone, {local} won.")
        elif ahead := [a for (a, b), lead in panel.leads.items() if b == best and lead.is_clear]:
            sentences.append(f"On {panel.title} alone, {best} is behind {_with_and(ahead)}.")
    return sentences


def what_would_settle(leads: Leads, names: list[str]) -> str:
    """Advice on the closest rival of the series with the most leads."""
    first = max(names, key=lambda name: sum(lead.mean > 0 for (a, _), lead in leads.items() if a == name))
    rivals = {b: lead for (a, b), lead in leads.items() if a == first and not abs(lead.mean) > lead.margin}
    if not rivals:
        return "To compare every pair, run them all on the same data and settings."
    if min(len(lead.by_seed) for lead in rivals.values()) < FEW_SEEDS:
        return f"A gap on so few seeds may be chance. Run them all with --seeds {FEW_SEEDS}."
    rival = min(rivals, key=lambda name: abs(rivals[name].mean) / rivals[name].deviation)
    gap = f"The areas of {first} and {rival} differ by {rivals[rival]}, which may be chance."
    if needed := rivals[rival].seeds_needed():
        return f"{gap} If that gap is real, about {needed} seeds would show it: run them all with --seeds {needed}."
    return f"{gap} They are so close that even {MOST_SEEDS} seeds might not part them. More --rounds may open a gap."


def _with_and(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
