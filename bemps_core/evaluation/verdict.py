"""What a comparison found, in plain sentences."""

from collections.abc import Sequence

from bemps_core.evaluation.curves import FEW_SEEDS, METRIC_NAMES
from bemps_core.evaluation.leads import MOST_SEEDS, Leads, average_leads, winner
from bemps_core.evaluation.panel import RANDOM, Panel
from bemps_core.phrases import counted


def verdict(panels: Sequence[Panel]) -> list[str]:
    """The finding, then what qualifies it or would settle it."""
    tested = [panel for panel in panels if panel.leads]
    if not tested:
        return [why_untested(panels)]
    leads = average_leads([panel.leads for panel in tested])
    names, best = list(dict.fromkeys(name for name, _ in leads)), winner(leads)
    metrics = {METRIC_NAMES[panel.metric] for panel in tested}
    scope = metrics.pop() if len(metrics) == 1 else "the panels' own metrics"
    scope += f", averaged over {len(tested)} panels" if len(tested) > 1 else ""
    seeds = counted(len({seed for panel in tested for seed in panel.seeds}), "seed")
    sentences = [f"{best} won on {scope}." if best else f"{seeds} cannot tell which is best on {scope}."]
    sentences += against(RANDOM if RANDOM in names else best, leads)
    if not best:
        sentences += what_would_settle(leads, names)
    if len(tested) > 1:
        sentences += exceptions(tested, best)
    if untested := sorted({name for panel in panels for name in panel.curves} - set(names)):
        sentences.append(f"{_with_and(untested)} could not be tested.")
    return sentences


def why_untested(panels: Sequence[Panel]) -> str:
    if counts := [len(panel.counts) for panel in panels if len(panel.series) > 1]:
        if max(counts) == 1:
            return "There are too few rounds to compare, as the runs share only their start. Raise --rounds."
        return "The leading metric is undefined on this test set. Choose another with --set metric=NAME."
    if any(len(panel.curves) > 1 for panel in panels):
        return "The runs share too few seeds or rounds to be compared. Run them all with the same --seeds and --rounds."
    names = list(dict.fromkeys(name for panel in panels for name in panel.curves))
    if len(names) == 1:
        return f"Only {names[0]} was run, so there is nothing to compare it with. Add another with --strategy."
    return "No two strategies were run on the same data with the same settings, so none can be compared."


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


def what_would_settle(leads: Leads, names: list[str]) -> list[str]:
    """Advice on the pairs that keep the series with the most leads from winning."""
    first = max(names, key=lambda name: sum(lead.mean > 0 for (a, _), lead in leads.items() if a == name))
    rivals = {b: lead for (a, b), lead in leads.items() if a == first and not abs(lead.mean) > lead.margin}
    seeds = min((len(lead.by_seed) for lead in rivals.values()), default=0)
    if seeds == 1:
        return [f"A gap on one seed may be chance. Run them all with --seeds {FEW_SEEDS}."]
    needed = {name: max(count, FEW_SEEDS) for name, lead in rivals.items() if (count := lead.seeds_needed())}
    sentences = []
    if needed:
        name = max(needed, key=lambda name: needed[name])
        sentences.append(
            f"The areas of {first} and {name} differ by {rivals[name]}, which may be chance. If that gap is real, "
            f"about {needed[name]} seeds would show it: run them all with --seeds {needed[name]}."
        )
    if close := [name for name in rivals if name not in needed]:
        advice = f"Run them all with --seeds {FEW_SEEDS} for a closer look." if seeds < FEW_SEEDS and not needed else ""
        sentences.append(
            f"So far {first} is so close to {_with_and(close)} that even {MOST_SEEDS} seeds might not part them. "
            + (advice or "More --rounds may open a gap.")
        )
    if apart := [name for name in names if name != first and (first, name) not in leads]:
        sentences.append(f"To compare {first} with {_with_and(apart)}, run them on the same data and settings.")
    return sentences


def _with_and(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
