import json
import math
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bemps_core.evaluation.comparison import compare
from bemps_core.evaluation.significance import RISK
from bemps_core.report.page import columns
from bemps_core.simulation import publish

AHEAD, LEVEL = [0.100, 0.104, 0.096, 0.102, 0.098], [0.0] * 5
NOISY = [0.05, -0.02, 0.03, 0.04, -0.01]


@pytest.fixture
def run(results, line):
    """Results from each strategy's height over one curve, seed by seed."""

    def build(heights, **fields):
        return results({name: [line + height for height in seeds] for name, seeds in heights.items()}, **fields)

    return build


@pytest.mark.parametrize(
    ("heights", "winner", "said"),
    [
        ({"a": AHEAD, "random": LEVEL}, "a", "a won on weighted F1. In area, the seeds put a (by 0.100 ± 0.005) ahead"),
        ({"a": LEVEL, "random": AHEAD}, "random", "a (by 0.100 ± 0.005) behind random."),
        ({"a": AHEAD, "b": LEVEL}, "a", "b (by 0.100 ± 0.005) behind a."),
        ({"a": NOISY, "random": LEVEL}, None, "5 seeds cannot tell which is best on weighted F1."),
        ({"a": AHEAD, "b": AHEAD[::-1], "random": LEVEL}, None, "and b (by 0.100 ± 0.007) ahead of random."),
        ({"a": [0.2], "random": [0]}, None, "may be chance. Run them all with --seeds 5."),
        ({"a": [0, 0], "random": [0, 0]}, None, "Run them all with --seeds 5."),
        ({"a": LEVEL, "random": LEVEL}, None, "even 100 seeds might not part them"),
        ({"a": AHEAD}, None, "Only a was run"),
    ],
)
def test_verdict(run, heights, winner, said):
    comparison = compare([run(heights)])
    assert comparison.winner == winner
    assert (" won " in comparison.verdict) == bool(winner)
    assert said in comparison.verdict


def test_a_win_by_the_papers_test_is_claimed_nowhere(run, tmp_path, monkeypatch):
    lucky = run({"a": [0.0185, 0.0035], "random": [0, 0]})
    monkeypatch.setattr(publish, "find_results", lambda folders: [lucky])
    comparison = publish.write_comparison([], tmp_path)
    summary = json.loads((tmp_path / "comparison.json").read_text())
    assert summary["totals"]["f1_weighted"] == {"a": 1, "random": 0}
    assert (summary["winner"], summary["verdict"]) == (None, comparison.verdict)
    assert "won" not in comparison.verdict
    assert columns(comparison.panels[0])["Labels saved"] == ["unsettled", "–"]


@pytest.mark.parametrize(("others", "pairs"), [("", 1), ("b", 3), ("bcd", 10)])
def test_the_interval_is_scipys_allowing_for_the_pairs(run, others, pairs):
    gain = compare([run({"a": NOISY} | dict.fromkeys([*others, "random"], LEVEL))]).panels[0].series["a"].gain
    assert (gain.low, gain.high) == pytest.approx(stats.ttest_rel(NOISY, LEVEL).confidence_interval(1 - RISK / pairs))


def test_two_seeds_that_agree_on_a_few_test_rows_show_nothing(run):
    assert compare([run({"a": [0.05, 0.05], "random": [0, 0]}, test_rows=40)]).winner is None


def test_the_advised_seeds_usually_settle_it(run):
    seeds = int(re.search(r"--seeds (\d+)", compare([run({"a": NOISY, "random": LEVEL})]).verdict)[1])
    repeats = np.random.default_rng(0).normal(np.mean(NOISY), np.std(NOISY, ddof=1), (seeds, 2000))
    assert (stats.ttest_1samp(repeats, 0).pvalue < RISK).mean() == pytest.approx(0.8, abs=0.04)


def test_a_seed_counts_once_however_many_panels_repeat_it(run):
    comparison = compare([run({"a": NOISY, "random": LEVEL}, batch_size=size) for size in range(1, 13)])
    assert comparison.winner is None


def test_panels_can_settle_together_what_none_does_alone(run):
    comparison = compare([run({"a": np.roll(NOISY, i), "random": LEVEL}, dataset=str(i)) for i in range(5)])
    assert comparison.verdict.startswith("a won on weighted F1, averaged over 5 panels.")
    assert all("unsettled" in columns(panel)["Labels saved"] for panel in comparison.panels)


@pytest.mark.parametrize(
    ("films", "winner", "said"),
    [
        ({"a": LEVEL, "random": AHEAD}, None, "On news alone, a won. On films alone, random won."),
        ({"a": LEVEL, "random": [0.02] * 5}, "a", "On films alone, random won."),
        ({"b": AHEAD, "random": LEVEL}, None, "To compare every pair, run them all on the same data and settings."),
    ],
)
def test_panels_that_disagree_are_named(run, films, winner, said):
    comparison = compare([run({"a": AHEAD, "random": LEVEL}), run(films, dataset="films")])
    assert comparison.winner == winner
    assert said in comparison.verdict


def test_a_winner_that_is_behind_somewhere_is_told_so(run):
    news = run({"a": AHEAD, "b": LEVEL, "c": LEVEL})
    films = run({"a": LEVEL, "b": [0.02] * 5, "c": [0.02] * 5}, dataset="films")
    assert compare([news, films]).verdict.endswith("On films alone, a is behind b and c.")


def test_the_lower_loss_wins(run):
    comparison = compare([run({"a": AHEAD, "random": LEVEL}, metric="brier")])
    assert (comparison.winner, comparison.panels[0].series["a"].gain.mean) == ("a", pytest.approx(-0.1))


@pytest.mark.parametrize(("rounds", "said"), [(0, "--rounds of 1 or more"), (1, "a won")])
def test_the_verdict_needs_one_round_and_the_papers_matrix_five(run, rounds, said):
    whole = run({"a": AHEAD, "random": LEVEL})
    comparison = compare([replace(whole, curves=whole.curves[whole.curves["round"] <= rounds])])
    assert said in comparison.verdict
    assert not comparison.matrices["accuracy"].totals


def test_figures_of_a_small_case(results):
    curves = {"margin": [[0.2, 0.6, 0.7], [0.4, 0.8, 0.9]], "random": [[0.2, 0.4, 0.6], [0.4, 0.5, 0.6]]}
    margin = compare([results(curves)]).panels[0].series["margin"]
    t = 12.7062  # one degree of freedom
    assert (margin.final.mean, margin.final.high) == pytest.approx((0.8, 0.8 + t * 0.1), abs=1e-4)
    assert margin.area.mean == pytest.approx(0.6)
    assert margin.gain.mean == pytest.approx(0.15)
    # The mean goes from 0.3 at 100 labels to 0.7 at 150, and random ends on 0.6 at 200.
    saving = margin.saving
    assert (saving.needed, saving.labels, saving.ratio) == pytest.approx((137.5, 62.5, 200 / 137.5))
    assert margin.finals["brier"].mean == pytest.approx(0.2)
    # A stage takes a second longer in each round, and the last round does not count.
    assert margin.seconds == {"train": 0.5, "score": 1.5, "select": 2.5, "evaluate": 3.5}


@pytest.mark.parametrize(
    ("curve", "saved"),
    [([0.2, 0.6, 0.6], 0), ([0.2, 0.4, 0.6], -50), ([0.7] * 3, 50), ([0.2, 0.5, 0.5], None)],
)
@pytest.mark.parametrize("metric", ["accuracy", "brier"])
def test_labels_saved_against_a_random_that_levels_off(results, curve, saved, metric):
    panel = compare([results({"a": curve, "random": [0.2, 0.6, 0.6]}, metric=metric)]).panels[0]
    saving = panel.series["a"].saving
    assert (saving and saving.labels) == pytest.approx(saved)


def test_one_seed_has_no_interval(results, line):
    assert math.isnan(compare([results({"a": line})]).panels[0].series["a"].final.low)


def test_the_best_series_stands_in_for_random(results, line):
    panel = compare([results({"a": line, "b": line + 0.1})]).panels[0]
    assert panel.reference == "b"
    assert panel.series["a"].gain.mean == pytest.approx(-0.1)


def test_the_lower_loss_wins_the_matrix(results, line):
    comparison = compare([results({"a": line, "b": line + 0.1}, metric="brier")])
    assert list(comparison.matrices) == ["brier", "f1_weighted", "accuracy"]
    assert comparison.matrices["brier"].totals == {"b": 1, "a": 0}


def test_each_panel_is_judged_on_its_own_metric(results, line):
    rare = results({"a": line, "b": line + 0.1}, dataset="rare", metric="auprc")
    rare.curves["auprc"] = 1 - rare.curves["accuracy"]
    comparison = compare([rare, results({"a": line + 0.1, "b": line})])
    assert comparison.matrices[comparison.metric].totals == {"a": 2, "b": 0}
    assert comparison.matrices["accuracy"].totals == {"a": 1, "b": 1}
