"""The figures of the series that share one plot."""

from dataclasses import dataclass

import numpy as np

from bemps_core.evaluation.curves import METRIC_NAMES, Array, Curve, Interval, direction
from bemps_core.evaluation.grouping import Group
from bemps_core.evaluation.leads import Leads, panel_leads
from bemps_core.evaluation.overlap import Progress, comparable, progress, shared_counts
from bemps_core.evaluation.results import STAGES, Results

RANDOM = "random"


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


def measure(title: str, group: Group, panels: int) -> Panel:
    """Cut the series of a group to what they share, and read their figures as those of one of so many `panels`."""
    source = next(iter(group.sources.values()))
    metric, sign = source.metric, direction(source.metric)
    done = {name: progress(rows) for name, rows in group.rows.items()}
    names, shared = comparable(done)
    seeds = {name: shared.seeds if name in names else comparable({name: done[name]})[1].seeds for name in done}
    curves = {name: Curve.from_rows(rows, seeds[name]) for name, rows in group.rows.items()}
    counts = shared_counts([curves[name].labels for name in names])
    areas = {name: sign * curves[name].at(metric, counts).mean(1) for name in names}
    ranked = sorted(names, key=lambda name: -areas[name].mean())
    reference = RANDOM if RANDOM in names else ranked[0]
    leads = panel_leads(areas, shared.seeds, source.test_rows, panels) if len(counts) > 1 else {}
    gains = {a: Interval(sign * lead.mean, lead.margin) for (a, b), lead in leads.items() if b == reference}
    random = curves[RANDOM] if reference == RANDOM and len(counts) > 1 else None
    series = {name: read_figures(curves[name], metric, counts, gains.get(name), random) for name in ranked}
    left_out = omissions(done, names, shared.seeds, counts)
    return Panel(title, metric, shared.seeds, counts, series, reference, leads, curves, group.sources, left_out)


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
