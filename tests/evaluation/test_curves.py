from dataclasses import replace

import pytest

from bemps_core.errors import UserError
from bemps_core.evaluation.comparison import compare


def test_seeds_from_several_folders_merge(results, line):
    (panel,) = compare([results({"a": line + seed / 10, "b": line}, seeds=[seed]) for seed in (2, 0, 1)]).panels
    assert panel.seeds == [0, 1, 2]
    assert panel.series["a"].final.mean == pytest.approx(0.9)
    assert not panel.left_out


def test_a_repeated_run_counts_once_at_its_longest(results, line):
    (panel,) = compare([results({"a": line[:4]}), results({"a": line})]).panels
    assert (panel.seeds, len(panel.counts)) == ([0], 11)


def test_a_repeated_run_must_agree(results, line):
    with pytest.raises(UserError, match=r"^Seed 0 of 'a' on 'news' was run twice.*seeds\.$"):
        compare([results({"a": line}), results({"a": line + 0.01})])


def test_no_rounds_is_the_users_to_fix(results, line):
    started = results({"a": line})
    with pytest.raises(UserError, match="nothing to compare"):
        compare([replace(started, curves=started.curves[:0])])


@pytest.mark.parametrize(
    ("first", "second", "titles"),
    [
        ({}, {"batch_size": 10}, ["news, batch size 50", "news, batch size 10"]),
        ({"variant": "big"}, {"variant": "small", "batch_size": 10}, ["news, big", "news, small"]),
        (
            {"variant": "v"},
            {"variant": "v", "batch_size": 1},
            ["news, v, batch size 50", "news, v, batch size 1"],
        ),
        ({}, {"settings": {"epochs": 3}}, ["news", "news, epochs 3"]),
        ({}, {"dataset": "films", "batch_size": 10}, ["news", "films"]),
        ({}, {"data_hash": "other"}, ["news (1)", "news (2)"]),
    ],
)
def test_titles_say_what_differs(results, line, first, second, titles):
    comparison = compare([results({"a": line, "b": line}, **fields) for fields in (first, second)])
    assert [panel.title for panel in comparison.panels] == titles


def test_an_ablation_compares_settings_on_shared_counts(results, line):
    runs = [results({"a": [0.2, 0.9, 0.4, 0.9, 0.6, 0.9]}, batch_size=25), results({"a": line})]
    (panel,) = compare(runs).panels
    assert list(panel.counts) == [100, 150, 200]
    areas = {name: series.area.mean for name, series in panel.series.items()}
    assert areas == pytest.approx({"batch size 25": 0.4, "batch size 50": 0.35})
    assert "100 to 200 labels" in panel.left_out[0]


def test_a_short_variant_does_not_shorten_the_others(results, line):
    (panel,) = compare([results({"a": line}, batch_size=size) for size in (1, 25, 50)]).panels
    assert set(panel.series) == {"batch size 25", "batch size 50"}


@pytest.mark.parametrize(
    ("lengths", "seeds", "points", "said"),
    [
        ([11, 11, 3], [0, 1], 11, "finished them: 2."),
        ([11, 11], [0, 1], 11, "finished them: 2."),
        ([11, 10, 10], [0, 1, 2], 10, "outside 100 to 550 labels"),
    ],
)
def test_unfinished_runs_are_compared_on_what_they_share(results, line, lengths, seeds, points, said):
    runs = [line + seed / 10 for seed in range(3)]
    cut = [run[:length] for run, length in zip(runs, lengths, strict=False)]
    (panel,) = compare([results({"a": cut, "random": runs})]).panels
    assert (panel.seeds, len(panel.counts)) == (seeds, points)
    assert panel.series["a"].gain.mean == 0
    assert panel.curves["a"].values["accuracy"].shape == (len(seeds), points)
    assert said in " ".join(panel.left_out)


@pytest.mark.parametrize(("points", "seed"), [(1, 0), (3, 0), (11, 7)])
def test_a_series_with_too_little_in_common_is_only_drawn(results, line, points, seed):
    late = results({"late": line[:points]}, seeds=[seed])
    comparison = compare([late, results({"a": line + 0.1, "random": line})])
    (panel,) = comparison.panels
    assert (list(panel.series), len(panel.counts)) == (["a", "random"], 11)
    assert "late" in panel.curves
    assert "late" in panel.left_out[0]
    assert "late could not be tested" in comparison.verdict


def test_departures_appear_once_and_say_where_they_apply(results, line):
    curves = {"a": line, "b": line}
    runs = [
        results(curves, departures=["All.", "Set."]),
        results(curves, batch_size=5, departures=["All.", "Set.", "Panel."]),
        results(curves, dataset="films", departures=["All."]),
    ]
    assert compare(runs).departures == ["All.", "Set. (news)", "Panel. (news, batch size 5)"]
