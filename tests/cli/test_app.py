import logging
import shlex
import subprocess
import sys

import pytest

from bemps.cli import display
from bemps.cli.app import main
from bemps.cli.options import setting_values
from bemps_core import progress
from bemps_core.acquisition.strategies import STRATEGIES


@pytest.fixture
def bemps(monkeypatch, capsys, tmp_path, texts_file, table_file):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BEMPS_HOME", str(tmp_path / "home"))

    def run(line):
        monkeypatch.setattr(sys, "argv", ["bemps", *shlex.split(line.format(texts=texts_file, table=table_file))])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("missing.csv", "missing.csv"),
        ("{texts} --text-column txet", '"txet"'),
        ("{texts} --label-column lable", 'Did you mean "label"'),
        ("{texts} --strategy core-mes", 'Did you mean "core-mse"'),
        ("{texts} --test missing.csv", "missing.csv"),
        ("{texts} --preset quick", "'fast'"),
        ("{texts} --batch-size 0", "batch_size cannot be 0"),
        ("{texts} --initial 500", "too few for 500"),
        ("{texts} --set membres=3", 'Did you mean "members"'),
        ("{texts} --set validation=none", "belongs to the paper preset"),
        ("{texts} --set metric=auprc", "needs two classes"),
        ("{texts} --seeds 2 --seed 1", "not both"),
        ("{texts} --config bemps-figure2", 'Did you mean "bemps-figure-2"'),
        ("{table} --strategy alps", "alps needs text"),
        ("{table} --preset paper", "needs text"),
        ("{table} --set classifier=sklearn.svm:LinearSvc", 'Did you mean "LinearSV'),
        ("", "Name the data"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(bemps, tmp_path, line, message):
    status, out, errors = bemps(f"simulate {line} --out run")
    assert (status, out, errors.count("\n")) == (2, "", 1)
    assert message in errors
    assert list(tmp_path.iterdir()) == []


def test_a_mistake_is_found_before_any_server_or_model_is_imported(texts_file, tmp_path):
    arguments = [
        "-X",
        "importtime",
        "-m",
        "bemps.cli",
        "simulate",
        texts_file,
        "--out=run",
        "--text-column=x",
    ]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=tmp_path)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 2
    assert "pandas" in imported
    assert not imported & {"prefect", "mlflow", "torch", "transformers"}


@pytest.mark.parametrize("line", ["simulate {texts} --out .", "compare run --out ."])
def test_someone_elses_report_is_not_overwritten(bemps, tmp_path, line):
    (tmp_path / "report.html").write_text("mine")
    status, _, errors = bemps(line)
    assert (status, (tmp_path / "report.html").read_text()) == (2, "mine")
    assert "did not write" in errors


def test_someone_elses_summary_is_not_taken_for_ours(bemps, tmp_path):
    (tmp_path / "comparison.json").write_text("{}")
    assert "did not write" in bemps("compare run --out .")[2]


def test_strategies_and_experiments_are_listed(bemps):
    lines = bemps("strategies")[1].splitlines()
    assert [line.split()[0] for line in lines] == list(STRATEGIES)
    assert all(line[-5:-1].isdigit() for line in lines)
    assert "bemps-figure-2" in bemps("experiments")[1]


def test_the_cache_is_shown_and_pruned_but_results_stay(bemps, tmp_path):
    for name in ("encodings/rows.sqlite", "mlflow.db", "models/models--a--b/weights", "models/mine/model.safetensors"):
        (tmp_path / "home" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "home" / name).write_bytes(bytes(2000))
    assert "2.0 kB" in bemps("cache")[1]
    bemps("cache --prune")
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {"mlflow.db", "model.safetensors"}


def test_set_reads_numbers_lists_and_plain_words():
    pairs = ["learning-rate=2e-4", "validation=none", 'strategies=["a"]', "classifier=a.b:C"]
    assert setting_values({"others": pairs}) == {
        "learning_rate": 2e-4,
        "validation": "none",
        "strategies": ["a"],
        "classifier": "a.b:C",
    }


def test_a_long_step_says_how_much_time_is_left(monkeypatch, capsys):
    monkeypatch.setattr(progress, "log", logging.Logger("unshared"))
    monkeypatch.setattr(progress, "_display", None)
    monkeypatch.setattr(display, "time", type("Clock", (), {"monotonic": iter([0, 1, 60]).__next__}))
    with display.showing_progress(), progress.bar("Encoding", 8) as advance:
        advance(1)
        advance(1)
    assert capsys.readouterr().err == "Encoding: 25%, 0:03:00 left\n"
