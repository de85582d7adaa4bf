import math

import numpy as np
import pytest
from scipy import stats

from bemps_core.evaluation.comparison import compare
from bemps_core.evaluation.pairwise import beats, spaced_rounds


def test_matrix_counts_the_wins_of_scipys_paired_test(results):
    rng = np.random.default_rng(0)
    panels = [{name: rng.normal(0.5 + 0.02 * i, 0.03, (3, 11)) for i, name in enumerate("abcd")} for _ in "12345"]
    matrix = compare([results(p, dataset=str(i)) for i, p in enumerate(panels)]).matrices["accuracy"]

    def won(panel, row, column):
        test = stats.ttest_rel(*(panel[name].mean(0)[[2, 4, 6, 8, 10]] for name in (row, column)))
        return test.pvalue < 0.05 and test.statistic > 0

    expected = {(a, b): sum(won(p, a, b) for p in panels) for a in "abcd" for b in "abcd" if a != b}
    assert dict(matrix.wins) == expected
    assert len(set(expected.values())) > 2
    assert matrix.totals == {a: sum(expected[a, b] for b in "abcd" if b != a) for a in "abcd"}
    assert list(matrix.totals.values()) == sorted(matrix.totals.values(), reverse=True)


@pytest.mark.parametrize(
    ("rounds", "expected"), [(4, []), (5, [1, 2, 3, 4, 5]), (7, [1, 3, 4, 6, 7]), (10, [2, 4, 6, 8, 10])]
)
def test_tested_rounds_are_evenly_spaced(rounds, expected):
    assert spaced_rounds(rounds) == expected


@pytest.mark.parametrize(
    ("lead", "wins"),
    [
        ([0, 1, 2, 3, 4], True),  # t = √5 · 2 / √2.5 = 2.83
        ([-0.1, 0.9, 1.9, 2.9, 3.9], False),  # t = 2.69, but 3.00 with the population deviation
        ([1] * 5, True),
        ([0] * 5, False),
        ([-1] * 5, False),
        ([1e-16] * 5, False),
    ],
)
def test_a_win_needs_t_above_the_critical_value(lead, wins):
    assert beats(np.array([-9, *lead]), np.zeros(6)) is wins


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


def test_the_lower_loss_wins(results, line):
    comparison = compare([results({"a": line, "b": line + 0.1}, metric="brier")])
    assert list(comparison.matrices) == ["brier", "f1_weighted", "accuracy"]
    assert comparison.matrices["brier"].totals == {"b": 1, "a": 0}


def test_each_panel_is_judged_on_its_own_metric(results, line):
    rare = results({"a": line, "b": line + 0.1}, dataset="rare", metric="auprc")
    rare.curves["auprc"] = 1 - rare.curves["accuracy"]
    comparison = compare([rare, results({"a": line + 0.1, "b": line})])
    assert comparison.matrices[comparison.metric].totals == {"a": 2, "b": 0}
    assert comparison.matrices["accuracy"].totals == {"a": 1, "b": 1}
