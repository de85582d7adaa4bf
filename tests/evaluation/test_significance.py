"""How often the verdict finds a difference where there is none, and where there is one; and the paper's test."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

from bemps_core.evaluation.comparison import compare, verdict
from bemps_core.evaluation.significance import beats, panel_leads, spaced_rounds

POINTS, TEST_ROWS = 11, 500


def accuracies(rng, panels, strategies, seeds, lead=0.0):
    """Curves as a simulation gives them, the first strategy ahead by `lead`: [panels, strategies, seeds, points].

    A seed's strategies start alike, and luck then carries over from round to round. Some strategies are steadier
    than others, a seed's luck partly repeats in every panel, and accuracy moves in steps of a test row.
    """
    shocks = rng.normal(size=(panels, strategies, seeds, POINTS)) + rng.normal(size=(strategies, seeds, POINTS))
    shocks *= rng.uniform(0.004, 0.01, (strategies, 1, 1))
    shocks[..., 0] = rng.normal(0, 0.03, (panels, 1, seeds))
    rounds = np.arange(POINTS)
    luck = shocks @ np.triu(0.7 ** (rounds - rounds[:, None]))
    luck[:, 0, :, 1:] += lead
    return np.round((0.85 - 0.3 / (1 + rounds) + luck) * TEST_ROWS) / TEST_ROWS


@pytest.fixture
def judge(results):
    """The verdict on such curves. Tables are slow to build and to read, so each shape goes through them once."""

    @cache
    def panels_of(shape):
        curves = {f"s{i}": np.zeros(shape[2:]) for i in range(shape[1])}
        return compare([results(curves, dataset=str(i)) for i in range(shape[0])]).panels

    def quickly(curves):
        panels = [
            replace(
                panel,
                leads=panel_leads(dict(zip(panel.curves, areas, strict=True)), panel.seeds, TEST_ROWS, len(curves)),
            )
            for panel, areas in zip(panels_of(curves.shape), curves.mean(-1), strict=True)
        ]
        return " ".join(verdict(panels))

    return quickly


def test_the_shortcut_gives_the_verdict_of_a_comparison(results, judge):
    curves = accuracies(np.random.default_rng(0), panels=2, strategies=3, seeds=5, lead=0.03)
    runs = [results({f"s{i}": one for i, one in enumerate(panel)}, dataset=str(n)) for n, panel in enumerate(curves)]
    assert judge(curves) == compare(runs).verdict


def test_equal_strategies_rarely_have_a_winner(judge):
    rng = np.random.default_rng(0)
    shapes = [
        (panels, strategies, seeds) for panels in (1, 3) for strategies in (2, 3, 6, 12) for seeds in (2, 3, 5, 10)
    ]
    named = {shape: [" won" in judge(accuracies(rng, *shape)) for _ in range(63)] for shape in shapes}
    assert np.size(list(named.values())) >= 2000
    assert np.mean(list(named.values())) < 0.02


@pytest.mark.parametrize(("panels", "seeds"), [(1, 2), (1, 5), (1, 10), (3, 5)])
def test_two_equal_strategies_are_the_hardest_case(judge, panels, seeds):
    rng = np.random.default_rng(1)
    assert np.mean([" won" in judge(accuracies(rng, panels, 2, seeds)) for _ in range(2000)]) < 0.04


@pytest.mark.parametrize(("panels", "strategies", "seeds"), [(1, 2, 5), (3, 2, 5), (1, 6, 10)])
def test_a_real_lead_is_found(judge, panels, strategies, seeds):
    rng = np.random.default_rng(2)
    verdicts = [judge(accuracies(rng, panels, strategies, seeds, lead=0.04)) for _ in range(200)]
    assert np.mean([one.startswith("s0 won") for one in verdicts]) > 0.8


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
