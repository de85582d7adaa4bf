import pytest

from bemps_core.evaluation.comparison import compare


@pytest.mark.parametrize(
    ("leads", "expected"),
    [
        (
            {"a": [1, 1], "random": [0, 0]},
            "a won on weighted F1. It beat random, and the interval over seeds",
        ),
        ({"a": [2, -1], "random": [0, 0]}, "the interval over seeds does not rule out chance"),
        ({"a": [1], "random": [0]}, "It beat random. A result on one seed may be chance"),
        ({"a": [0, 0], "random": [0, 0]}, "Nothing differs significantly"),
        ({"a": [0, 0], "random": [1, 1]}, "random won on weighted F1."),
        ({"a": [1, 1], "b": [1, 1], "random": [0, 0]}, "a and b tie for first place"),
        ({"a": [1, 1], "b": [0, 0], "random": [1, 1]}, "a did not differ significantly from random"),
        ({"a": [1, 1], "b": [0, 0]}, "There is no run of random"),
        ({"a": [1, 1]}, "Only a was run"),
    ],
)
def test_verdict(results, line, leads, expected):
    curves = {name: [line + lead / 20 for lead in seeds] for name, seeds in leads.items()}
    assert expected in compare([results(curves)]).verdict


def test_the_most_wins_is_not_a_win_over_everyone(results, line):
    erratic = line.copy()
    erratic[2] += 0.4
    verdict = compare([results({"a": line + 0.05, "b": erratic, "random": line})]).verdict
    assert verdict.startswith("a has the most wins on weighted F1, but is not significantly ahead of b.")


def test_losses_to_random_are_told(results, line):
    runs = [results({"a": line + d, "random": line}, dataset=str(d)) for d in (0.1, 0.2, 0, -0.1)]
    assert "beat random in 2 of 4 panels and lost to it in 1" in compare(runs).verdict


@pytest.mark.parametrize("points", [1, 5])
def test_too_few_rounds_are_not_tested(results, line, points):
    comparison = compare([results({"a": line[:points] + 0.1, "random": line[:points]})])
    assert "too few rounds" in comparison.verdict
    assert not comparison.matrices["accuracy"].totals


def test_seeds_can_show_what_too_few_rounds_cannot(results, line):
    verdict = compare([results({"a": [line[:3] + 0.1] * 3, "random": [line[:3]] * 3})]).verdict
    assert verdict.endswith("The interval over seeds does put a ahead of random in area.")
