import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from bemps_core.acquisition.strategies import STRATEGIES
from bemps_core.errors import UserError
from bemps_core.evaluation.comparison import compare
from bemps_core.round.setup import make_recipe
from bemps_core.round.views import encode, truncation_notes
from bemps_core.settings import Settings
from bemps_core.simulation.config import Case, Origin
from bemps_core.simulation.folder import SimulationFolder, find_results, locked
from bemps_core.simulation.run import Simulation, ingest

SOME = ["core-mse", "core-mse-joint", "random"]


def scores(folder):
    return folder.curves.loc[:, ~folder.curves.columns.str.startswith("seconds")]


@pytest.mark.parametrize(("preset", "kind"), [("fast", "text"), ("paper", "text"), ("forest", "table")])
def test_every_strategy_runs_with_every_learner(simulate, texts_file, table_file, tiny_model, preset, kind):
    names = [name for name in STRATEGIES if kind == "text" or name != "alps"]
    own = {"fast": {}, "paper": {"epochs": 1, "members": 2}, "forest": {"trees": 10}}[preset]
    if kind == "text":
        own |= {"model": tiny_model, "language_model": tiny_model}
    folder = simulate(texts_file if kind == "text" else table_file, preset=preset, strategies=names, rounds=1, **own)

    assert folder.picks.groupby("strategy")["id"].nunique().to_dict() == dict.fromkeys(names, 15)
    assert folder.curves.notna().all().all()
    # The evaluated model depends on the labels alone, and all start from the same ones.
    assert folder.curves.query("round == 0")["log_loss"].nunique() == 1


@pytest.mark.parametrize(
    "ablation",
    [
        {"validation": "constant"},
        {"validation": "none"},
        {"ensemble": "dropout"},
        {"top_fraction": 0.05},
        {"estimation_size": 2},
    ],
)
def test_each_ablation_changes_the_picks(simulate, texts_file, tiny_model, ablation):
    common = {"preset": "paper", "model": tiny_model, "strategies": ["core-mse"], "epochs": 1, "members": 3}
    usual = simulate(texts_file, "usual", cache="shared", rounds=1, learning_rate=0.01, **common)
    changed = simulate(texts_file, "changed", cache="shared", rounds=1, learning_rate=0.01, **common, **ablation)
    assert changed.curves["n_labels"].tolist() == [10, 15]
    assert not changed.picks.equals(usual.picks)


def test_a_fixed_validation_set_is_never_picked(simulate, texts_file, tiny_model):
    own = {"validation": "fixed", "validation_size": 140, "epochs": 1, "members": 2}
    folder = simulate(
        texts_file, preset="paper", model=tiny_model, strategies=["random"], seeds=2, batch_size=99, **own
    )
    assert folder.curves["n_labels"].tolist() == [10, 20, 10, 20]
    assert folder.picks["id"].nunique() == 20


def test_hidden_labels_and_the_test_set_decide_nothing(simulate, table_file, tmp_path):
    rows = pd.read_csv(table_file)
    pool, test = rows[:200].copy(), rows[200:].copy()

    def run(name):
        pool.to_csv(tmp_path / "pool.csv", index=False)
        test.to_csv(tmp_path / "test.csv", index=False)
        return simulate(tmp_path / "pool.csv", name, tmp_path / "test.csv", preset="fast", strategies=SOME)

    first = run("first")
    hidden = ~np.isin([f"row-{n + 1}" for n in range(200)], first.picks["id"])
    pool.loc[hidden, "label"] = "big"
    test = test[:30].assign(size=test["size"] * 50, label=["hot", "new"] * 15)
    second = run("second")

    assert_frame_equal(first.picks, second.picks)
    assert not first.curves["accuracy"].equals(second.curves["accuracy"])


def test_an_interrupted_and_extended_run_equals_an_unbroken_one(simulate, table_file):
    unbroken = simulate(table_file, "unbroken", preset="fast", strategies=SOME, seeds=2, rounds=3)
    simulate(table_file, preset="fast", strategies=SOME[:2], rounds=2, stop_after=4)
    shutil.rmtree(simulate(table_file, preset="fast", strategies=SOME[1:], rounds=1).path / "cache")
    resumed = simulate(table_file, preset="fast", strategies=SOME, seeds=2, rounds=3)
    assert_frame_equal(resumed.picks, unbroken.picks)
    assert_frame_equal(scores(resumed), scores(unbroken))


def test_a_truncated_cache_file_is_computed_again(simulate, table_file):
    whole = simulate(table_file, "whole", preset="fast")
    for file in simulate(table_file, preset="fast", rounds=1).path.glob("cache/*/*.*"):
        file.write_bytes(file.read_bytes()[:-3])
    assert_frame_equal(simulate(table_file, preset="fast").picks, whole.picks)


def test_equal_labels_are_trained_on_once(simulate, table_file, trained):
    simulate(
        table_file,
        "fives",
        cache="shared",
        preset="fast",
        strategies=["random", "margin", "core-mse", "bald"],
    )
    assert sorted(model for count, model in trained if count == 10) == [0, 1, 2, 3, 4, 5]
    trained.clear()
    simulate(table_file, "tens", cache="shared", preset="fast", strategies=["random"], batch_size=10, rounds=1)
    assert trained == []


def test_only_the_latest_rounds_weights_are_kept(simulate, texts_file, tiny_model):
    folder = simulate(texts_file, preset="paper", model=tiny_model, epochs=1, members=2)
    assert len(list(folder.path.glob("cache/weights/*"))) == 2


@pytest.mark.parametrize(
    ("values", "counts"),
    [
        ({"rounds": 0}, [10]),
        ({"rounds": None, "budget": 23}, [10, 15, 20, 23]),
        ({"pool_size": 17, "rounds": 9}, [10, 15, 17]),
        ({"batch_size": 1}, [10, 11, 12]),
        ({"initial": 1, "batch_size": 1}, [1, 2, 3]),
    ],
)
def test_label_counts_follow_the_budget_and_the_pool(simulate, table_file, values, counts):
    folder = simulate(table_file, strategies=["core-mse"], trees=5, **values)
    assert folder.curves["n_labels"].tolist() == counts
    assert folder.picks["id"].nunique() == counts[-1]


def test_two_classes_add_ranking_metrics_for_the_rarer(simulate, tmp_path):
    generator = np.random.default_rng(0)
    rare = np.arange(300) % 10 == 0
    embeddings = list((generator.normal(size=(300, 8)) + 3 * rare[:, None]).astype(np.float32))
    pd.DataFrame({"vector": embeddings, "label": np.where(rare, "a", "b")}).to_parquet(tmp_path / "rare.parquet")
    final = simulate(tmp_path / "rare.parquet", preset="fast", initial=40).curves.iloc[-1]
    assert final["auprc"] > 0.95
    assert final["auroc"] > 0.95


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"batch_size": 6}, "batch_size = 5, not 6"),
        ({"trees": 6}, "trees = 5, not 6"),
        ({"pool_size": 100}, "other rows"),
        ({"budget": 18}, "round 2 has 20 labels"),
    ],
)
def test_a_folder_never_mixes_what_cannot_be_compared(simulate, table_file, change, message):
    before = simulate(table_file, trees=5)
    with pytest.raises(UserError, match=message):
        simulate(table_file, **{"trees": 5, **change})
    after = SimulationFolder(before.path)
    assert after.manifest == before.manifest
    assert_frame_equal(after.curves, before.curves)


def test_a_changed_plugin_is_not_mixed_with_its_old_results(simulate, table_file, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "ours", raising=False)
    (tmp_path / "ours.py").write_text("def first(pool, n):\n    return pool.candidates[:n]\n")
    assert len(simulate(table_file, strategies=["ours:first"], trees=5).picks) == 20
    (tmp_path / "ours.py").write_text("def first(pool, n):\n    return pool.candidates[-n:]\n")
    with pytest.raises(UserError, match="code or model has changed"):
        simulate(table_file, strategies=["ours:first"], trees=5)
    picks = simulate(table_file, "other", strategies=["ours:first"], trees=5, seed=1).picks
    assert min(int(row.removeprefix("row-")) for row in picks["id"][picks["round"] > 0]) > 250  # The new code ran.
    with pytest.raises(UserError, match="code of ours:first differs"):
        compare(find_results([tmp_path]))


def test_a_run_that_was_killed_in_its_first_round_stays_one_run_in_mlflow(simulate, table_file):
    first, again, other = (simulate(table_file, stop_after=0, trees=trees).manifest["id"] for trees in (5, 5, 6))
    assert first == again != other


def test_two_runs_cannot_share_a_folder(simulate, table_file, tmp_path):
    with locked(tmp_path / "out"), pytest.raises(UserError, match="Another simulation"):
        simulate(table_file)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "simulation.json").write_text(json.dumps({"format": 2, "version": "9.0"}))
    with pytest.raises(UserError, match="newer bemps"):
        SimulationFolder(tmp_path)


def test_someone_elses_files_in_the_cache_are_left_alone(simulate, table_file, tmp_path):
    (mine := tmp_path / "out" / "cache" / "weights" / "mine.safetensors").parent.mkdir(parents=True)
    mine.touch()
    simulate(table_file, trees=5)
    assert mine.exists()


def test_picks_without_their_curves_are_not_trusted(simulate, table_file):
    (simulate(table_file, trees=5, batch_size=20, rounds=3).path / "curves.parquet").unlink()
    simulate(table_file, trees=5, rounds=1)
    assert simulate(table_file, trees=5, rounds=3).curves["n_labels"].tolist() == [10, 15, 20, 25] * 2


def test_a_batch_cut_by_a_budget_is_never_taken_for_a_whole_one(simulate, table_file):
    simulate(table_file, trees=5, budget=18, stop_after=2)
    with pytest.raises(UserError, match="round 2 has 18 labels"):
        simulate(table_file, trees=5)


@pytest.mark.parametrize("copy", ["kind_name", "code"])
def test_the_label_under_another_name_is_no_feature(simulate, tmp_path, copy):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(200, 3))).add_prefix("x").assign(target=generator.integers(2, size=200))
    table[copy] = table["target"] * 7 if copy == "code" else table["target"].map({0: "no", 1: "yes"})
    table.to_csv(tmp_path / "leak.csv", index=False)
    folder = simulate(tmp_path / "leak.csv", trees=10)
    assert folder.curves["accuracy"].max() < 0.75
    assert f'These columns are ignored: "{copy}".' in folder.manifest["notes"]


def test_a_typical_start_takes_a_row_from_every_cluster(simulate, tmp_path):
    groups = np.repeat(np.arange(6), [200, 200, 20, 20, 20, 20])
    points = np.eye(6)[groups] + np.random.default_rng(0).normal(size=(480, 6)) / 50
    pd.DataFrame(points).add_prefix("x").assign(label=groups).to_csv(tmp_path / "groups.csv", index=False)
    picks = simulate(tmp_path / "groups.csv", preset="fast", initial=6, rounds=0, seeds=3).picks
    assert picks.groupby(["strategy", "seed"])["label"].nunique().tolist() == [6] * 6


def test_descriptions_stand_in_for_meaningless_names(simulate, messages, minilm, tmp_path):
    codes, names = pd.factorize(messages["label"])
    messages.assign(label=codes).to_csv(tmp_path / "coded.csv", index=False)
    common = {"model": minilm.folder, "rounds": 0, "initial": 6, "seeds": 4, "start": "random", "cache": "shared"}
    bare = simulate(tmp_path / "coded.csv", "bare", **common)
    described = simulate(tmp_path / "coded.csv", descriptions={str(k): name for k, name in enumerate(names)}, **common)
    assert described.curves["accuracy"].mean() > bare.curves["accuracy"].mean() + 0.05
    with pytest.raises(UserError, match='"9" is described, but is not a class'):
        simulate(tmp_path / "coded.csv", descriptions={"9": "nine"}, **common)


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_truncated_rows_are_counted(tiny_model, tmp_path, preset):
    rows = pd.DataFrame({"text": [f"{'word ' * n}" for n in range(1, 21)], "label": ["a", "b"] * 10})
    rows.to_csv(file := tmp_path / "long.csv", index=False)
    settings = Settings(preset=preset, model=tiny_model, max_length=16, initial=2)
    data = ingest(Case(data=str(file), test=str(file), out=tmp_path / "out", settings=settings))
    view = encode(data.cache, data.corpus, make_recipe(data.settings, "text").inputs)
    assert truncation_notes(view) == ["6 of 20 rows were truncated: the encoder reads their first 16 tokens."]


@pytest.mark.parametrize("most", [30, 10**6])
def test_the_dashed_line_of_a_huge_pool_is_from_a_sample_and_says_so(table_file, tmp_path, monkeypatch, most):
    monkeypatch.setattr("bemps_core.simulation.run._ALL_LABELS", most)
    case = Case(data=str(table_file), out=tmp_path / "out", settings=Settings())
    with locked(case.out):
        run = Simulation(ingest(case), SimulationFolder(case.out), Origin())
        assert run.all_labels_round().n_labels == min(most, len(run.oracle.ids))
        run.record_all_labels({"accuracy": 0.9})
    assert SimulationFolder(case.out).manifest["all_labels"].get("sample") == (30 if most == 30 else None)


@pytest.mark.parametrize(("rows", "paper", "is_said"), [(10_027, [], True), (10_026, [], False), (10_027, None, False)])
def test_clustering_a_sample_of_the_pool_departs_from_a_paper(tmp_path, rows, paper, is_said):
    pd.DataFrame({"size": np.arange(rows) % 997 / 7, "label": np.arange(rows) % 2}).to_csv(
        data := tmp_path / "rows.csv", index=False
    )
    settings, origin = Settings(strategies=["embedding-kmeans", "random"]), Origin(paper_strategies=paper)
    case = Case(data=str(data), test=str(data), out=tmp_path / "out", settings=settings)
    departures = Simulation(ingest(case), SimulationFolder(case.out), origin).folder.results().departures
    assert [line.partition(", drawn")[0] for line in departures] == [
        "embedding-kmeans chooses from 10,000 candidates"
    ] * is_said
