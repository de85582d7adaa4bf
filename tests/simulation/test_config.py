from dataclasses import MISSING, fields
from pathlib import Path

import pytest

from bemps_core.acquisition.strategies import STRATEGIES
from bemps_core.errors import UserError
from bemps_core.learners.base import LEARNERS, find_learner
from bemps_core.settings import Settings
from bemps_core.simulation.config import plan, read_config, shipped

OUT = Path("out")


@pytest.fixture
def config(tmp_path):
    def read(text):
        (tmp_path / "bemps.toml").write_text(text)
        return read_config(str(tmp_path / "bemps.toml"))

    return read


def test_flags_win_over_the_file_and_the_file_over_the_preset(config):
    file = config('preset = "paper"\nmax_length = 64\nmodel = "from-file"')
    [case] = plan(file, OUT, {"model": "from-flag"}, "data.csv")
    settings = case.settings.resolved("text")
    assert (settings.model, settings.max_length, settings.strategies) == (
        "from-flag",
        64,
        ["core-mse", "random"],
    )
    assert case.out == OUT


def test_a_grid_crosses_data_sets_variants_and_axes(config, tmp_path):
    (tmp_path / "a.csv").touch()
    file = config("""
        grid.batch_size = [5, 10]
        variants = { few = { members = 2 }, "many/../more" = { members = 9 } }
        data = { a = { source = "a.csv", initial = 7 }, b = { source = "hf:owner/b" } }
    """)
    cases = plan(file, OUT, {})
    found = {(case.data, case.settings.initial, case.settings.members, case.settings.batch_size) for case in cases}
    sources = [(str(tmp_path / "a.csv"), 7), ("hf:owner/b", 26)]
    assert found == {(*source, members, size) for source in sources for members in (2, 9) for size in (5, 10)}
    assert {case.origin.cache for case in cases} == {OUT / "cache"}
    assert len({case.out.resolve() for case in cases if case.out.parent.parent == OUT}) == 8
    assert len(plan(file, OUT, {"batch_size": 50})) == 4


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_experiment_names_public_data_and_known_strategies(name):
    file = read_config(name)
    for case in plan(file, OUT, {}):
        assert case.data.startswith(("hf:", "openml:", "imblearn:"))
        assert set(case.settings.strategies) <= set(STRATEGIES)
        assert case.origin.departures == file.departures


def test_local_copies_and_flags_are_listed_as_departures(tmp_path):
    (tmp_path / "sst5").mkdir()
    flags = {
        "preset": "fast",
        "seeds": 2,
        "strategies": ["core-mse", "margin"],
        "device": "cpu",
        "initial": 26,
    }
    cases = plan(read_config("bemps-figure-4"), OUT, flags, data_folder=tmp_path)
    assert (cases[0].data, cases[-1].data) == ("hf:armanc/pubmed-rct20k", str(tmp_path / "sst5"))
    assert (cases[-1].settings.label_column, cases[-1].origin.paper_strategies) == (None, ["core-mse"])
    assert cases[-1].origin.departures == [
        "The learner is the fast preset's, not the paper's.",
        "seeds is 2; the paper has 5.",
        "A local copy stands in for the public data set.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("batchsize = 5", 'Did you mean "batch_size"'),
        ("grid.member = [2]", 'Did you mean "members"'),
        ("grid.members = []", "is empty"),
        ("grid.members = 3", "grid.members"),
        ("seeds = 0", "seeds cannot be 0"),
        ('validation = "dinamic"', "'dynamic'"),
        ("seeds = ", "not TOML"),
        ('variants = { "a b" = {}, "A-B" = {} }', "share a folder"),
    ],
)
def test_a_mistake_in_a_config_is_named(config, text, message):
    with pytest.raises(UserError, match=message):
        plan(config(text), OUT, {}, "data.csv")


@pytest.mark.parametrize(
    ("name", "flags", "lines"),
    [
        ("bemps-figure-2", {"rounds": 10, "budget": 526, "pool_size": 500}, []),
        ("bemps-figure-2", {"rounds": 5}, ["rounds is 5; the paper has 10."]),
        ("bemps-figure-2", {"seed": 1}, ["Seeds were run one at a time; the paper has 5."]),
        ("batch-mode-covertype", {"pool_size": 500}, ["pool_size is 500; the paper has none."]),
    ],
)
def test_a_departure_gives_the_papers_value(name, flags, lines):
    assert plan(read_config(name), OUT, flags)[0].origin.departures == lines


def test_a_variants_name_shows_a_flag_that_overrides_it():
    cases = plan(read_config("bemps-figure-6"), OUT, {"epochs": 3}, "sst5")
    assert [case.origin.variant for case in cases[3:]] == [
        "3 epochs, no validation",
        "30 epochs, no validation, epochs 3",
    ]


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_built_by_hand_has_the_settings_defaults(name):
    learner = find_learner(name, {})
    own = {one.name: one.default for one in fields(learner) if one.default is not MISSING}
    shared = own.keys() & Settings.model_fields.keys()
    assert {name: own[name] for name in shared} == Settings().pick(*shared)
