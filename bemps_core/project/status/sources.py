"""How good each source of suggestions is, and whether the model now does better."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from math import comb
from typing import Any

from bemps_core.errors import counted
from bemps_core.evaluation.audit import Audit
from bemps_core.evaluation.intervals import with_interval
from bemps_core.project.journal.state import JournalState
from bemps_core.project.status.figures import FEWEST, is_vague
from bemps_core.project.status.sample import Sample
from bemps_core.project.suggestions.store import SuggestionStore

Facts = dict[str, Any]

_CONFUSIONS, _CHANCE = 3, 0.05
_VERDICTS = {
    "model": "The model now beats it, with {} on the same rows.",
    "source": "It still beats the model, which has {} on the same rows.",
    None: "The model has {} on the same rows, and the difference could be chance.",
}


def sources_of(state: JournalState, store: SuggestionStore) -> dict[str, Facts]:
    """An answer that names two classes is neither right nor wrong, and is left out."""
    latest = state.estimates[-1] if state.estimates and state.estimates[-1].rows == state.rows else None
    suggested = store.of(state, {*state.answers, *state.drawn, *(latest.frequent if latest else ())})
    sample, facts = latest and Sample(state, latest), {}
    for source, counts in state.suggesters.items():
        said = {row: named[0] for row, named in suggested[source].items() if len(named) == 1}
        figures = _measured(sample, said) if sample else {"accuracy": None, "model_accuracy": None, "better": None}
        facts[source] = {
            "rows": counts.rows,
            "unread": counts.unread,
            **figures,
            "confusions": _confusions(state, said),
        }
    return facts


def _measured(sample: Sample, said: Mapping[str, int]) -> Facts:
    predicted = sample.estimate.predictions

    def audit(answers: Mapping[str, int]) -> Audit:
        shared = {row: answers[row] for row in predicted if row in said}
        frequent = [row for row in sample.estimate.frequent if row in shared]
        return Sample(sample.state, replace(sample.estimate, predictions=shared, frequent=frequent, quantiles=())).audit

    theirs, ours = audit(said), audit(predicted)
    pairs = [pair for pair in zip(theirs.sample, ours.sample, strict=True) if pair[0].label is not None]
    wins = Counter((source.predicted == source.label, model.predicted == model.label) for source, model in pairs)
    accuracy = theirs.accuracy()
    return {
        "accuracy": accuracy and accuracy | {"unanswered": len(theirs.sample) - len(pairs)},
        "model_accuracy": (ours.accuracy() or {}).get("value"),
        "better": _winner(wins[True, False], wins[False, True]),
    }


def _winner(source: int, model: int) -> str | None:
    """By McNemar's exact test, from the rows that only one of the two got right."""
    tail = sum(comb(source + model, wins) for wins in range(min(source, model) + 1)) / 2 ** (source + model)
    return None if 2 * tail >= _CHANCE else "source" if source > model else "model"


def _confusions(state: JournalState, said: Mapping[str, int]) -> list[Facts]:
    """On every labelled row, since the random ones are too few."""
    names = state.classes.names
    pairs = Counter((said[row], label) for row, label in state.labels.items() if said.get(row, label) != label)
    return [
        {"suggested": names[suggested], "label": names[label], "rows": rows}
        for (suggested, label), rows in pairs.most_common(_CONFUSIONS)
        if rows > 1
    ]


def source_lines(sources: Mapping[str, Facts]) -> list[str]:
    return [" ".join(_sentences(name, facts)) for name, facts in sources.items()]


def _sentences(name: str, facts: Facts) -> list[str]:
    unread = f", and {counted(facts['unread'], 'answer')} with no class" * bool(facts["unread"])
    sentences, figure = [f'"{name}" has suggestions for {counted(facts["rows"], "row")}{unread}.'], facts["accuracy"]
    if not figure or figure["n"] < FEWEST:
        sentences.append(f"Its accuracy will be known once {FEWEST} of them have been answered as random rows.")
    else:
        accuracy = with_interval(figure["value"], figure["low"], figure["high"])
        if is_vague(figure, figure["unanswered"]):
            accuracy = f"between {figure['low']:.0%} and {figure['high']:.0%}, since some rows went unanswered,"
        sentences.append(f"Its accuracy is {accuracy} on {figure['n']:,} random rows.")
        sentences.append(_VERDICTS[facts["better"]].format(f"{facts['model_accuracy']:.0%}"))
    if confusions := facts["confusions"]:
        usual = ", ".join(f'"{one["suggested"]}" for "{one["label"]}" ({one["rows"]:,} times)' for one in confusions)
        sentences.append(f"On the labelled rows, its usual mistakes are to say {usual}.")
    return sentences
