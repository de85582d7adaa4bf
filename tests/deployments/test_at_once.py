"""Many commands on one project, and on one new home."""

import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import pandas as pd
from mlflow import MlflowClient


def test_two_first_runs_share_a_new_home(bemps, texts_file, minilm, tmp_path):
    def simulate(name):
        flags = "--seeds=1", "--rounds=1", "--strategy=margin", "--pool-size=100", f"--model={minilm.folder}"
        said = bemps("simulate", texts_file, "--out", tmp_path / name, *flags, env={"BEMPS_HOME": str(home)}).stderr
        assert "MLflow did not" not in said
        return pd.read_parquet(tmp_path / name / "picks.parquet")

    home = tmp_path / "home"
    with ThreadPoolExecutor() as threads:
        one, other = threads.map(simulate, "ab")
    assert one.equals(other)
    mlflow = MlflowClient(f"sqlite:///{home / 'mlflow.db'}")
    experiment = mlflow.get_experiment_by_name("messages").experiment_id
    assert len(mlflow.search_runs([experiment], "metrics.round = 1")) == 2


def test_eight_add_labels_the_page_and_a_scheduled_round(serve, new_project, bemps, eventually, tmp_path):
    project, given = new_project("busy"), {}
    files = [tmp_path / f"{n}.csv" for n in range(8)]
    for n, file in enumerate(files):
        file.write_text("id,label\n" + "".join(f"t{row},big\n" for row in range(100 + 10 * n, 110 + 10 * n)))

    def label(address):
        """Rows that the files answer too are passed over, so that each row has one right answer."""
        asked = {"tab": "the only tab", "who": "me", "actions": [], "hand": [], "found": []}
        while not is_over:
            reply = httpx.post(f"{address}sync", json=asked, trust_env=False, timeout=120).raise_for_status().json()
            assert not reply["refused"]
            assert not reply["round"]["error"]
            given.update((action["row"], action["label"]) for action in asked["actions"])
            cards = [card for card in reply["hand"] if not 100 <= int(card["id"][1:]) < 180 and len(given) < 40]
            asked["actions"] = [
                {"kind": "answer", "key": uuid.uuid4().hex, "who": "me", "label": 0}
                | {"row": card["id"], "sheet": card["sheet"]}
                for card in cards[:1]
            ]
            time.sleep(0.5)

    with serve() as service, ThreadPoolExecutor(9) as threads:
        bemps("deploy", project.path, "--cron", "* * * * *")
        command, is_over = [sys.executable, "-m", "bemps.cli", "label", project.path, "--no-browser", "--port=0"], False
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as page:
            try:
                with project.locked():  # Until the schedule's run is there too.
                    labelling = threads.submit(label, page.stdout.readline().strip())
                    started = lambda run: run.auto_scheduled and run.state.is_running()  # noqa: E731
                    [run, *_] = eventually(lambda: list(filter(started, service.client.read_flow_runs())))
                said = list(threads.map(lambda file: bemps("add-labels", project.path, file, "--force").stdout, files))
                assert service.finished(run).is_completed()
                eventually(lambda: given or labelling.done())  # Its first rows may all be the files'.
            finally:
                is_over = True
                labelling.result()
                page.terminate()

    state = project.journal.read()
    assert all("10 answers saved" in one for one in said)
    assert given
    expected = given | {f"t{row}": state.classes.find("big") for row in range(100, 180)}
    assert {row: state.labels.get(row) for row in expected} == expected
    assert all(len(answers) == 1 for answers in state.answers.values())
    asked = [row for sheet in state.sheets.values() for row in sheet.reasons]
    assert len(asked) == len(set(asked))
    assert [path.suffix for path in project.batches.iterdir()] == [".xlsx"]
