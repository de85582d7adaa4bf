"""A whole labelling job through the command line, on real Prefect and MLflow, with real workbooks."""

import json
import os
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
from mlflow import MlflowClient

from bemps import flows
from bemps.servers.service import tracking_uri
from bemps_core.project.project import Project
from bemps_core.settings import Settings

LOAD_ALONE = """
import json, sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder)]
import mlflow.pyfunc
texts = json.loads(sys.argv[2])
predictions = mlflow.pyfunc.load_model(sys.argv[1]).predict(texts)["prediction"].tolist()
print(json.dumps([predictions, sys.modules["bemps_core"].__file__, sorted({"bemps", "prefect"} & set(sys.modules))]))
"""


def test_from_a_raw_export_to_a_model(bemps, messages, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def answer(path, to, typo=False):
        book = openpyxl.load_workbook(path)
        for _, text, label, _ in list(book.worksheets[0].rows)[1:]:
            label.value = truth[text.value]
        if typo:
            book.worksheets[0]["C3"] = "biling"
        book.save(to)

    truth = dict(zip(messages["text"], messages["label"], strict=True))
    export = pd.DataFrame({"ID": [f"{n:04}" for n in range(200)], "Message": messages["text"], "Customer": "private"})
    export[:160].to_csv("export.csv", index=False, sep=";", encoding="utf-16")
    export[160:].to_excel("more.xlsx", index=False)

    model = "sentence-transformers/all-MiniLM-L6-v2"
    assert (
        "160 rows"
        in bemps("init", "job", "export.csv", "--classes=billing,delivery,login,refund", "--model", model).stdout
    )
    files = bemps("next", "job", "--annotators=3", "--overlap=3", "--batch-size=30").stdout.splitlines()
    assert [Path(file).name for file in files] == [f"batch-001-{k}.xlsx" for k in (1, 2, 3)]
    answer(files[0], "job/inbox/done.xlsx")
    assert bemps("next", "job").stdout.splitlines() == files[1:]

    answer(files[1], "second.xlsx", typo=True)
    refused = bemps("add-labels", "job", "second.xlsx", status=2)
    assert 'second.xlsx, row 3: "biling" is not a class. Did you mean "billing"?' in refused.stderr
    assert "11 answers saved" in refused.stdout
    answer(files[1], files[1])
    answer(files[2], files[2])
    bemps("add-data", "job", "more.xlsx")
    bemps("classes", "job", "--describe", "login", "Cannot sign in", "--focus", "refund")
    [second] = flows.advance("job", Settings(batch_size=40))
    answer(second, second)

    bemps("predict", "job", "--out", "classified.xlsx")
    classified = pd.read_excel("classified.xlsx", dtype={"ID": str})
    assert classified[list(export)].equals(export)
    assert classified["prediction_source"].value_counts().to_dict() == {"model": 130, "person": 70}
    assert (classified["prediction"] == messages["label"]).mean() > 0.85

    status = json.loads(bemps("status", "job", "--json").stdout)
    assert [status[name] for name in ("rows", "labelled", "pending", "skipped", "conflicts", "round")] == [
        200,
        70,
        0,
        0,
        0,
        2,
    ]
    assert status["agreement"]["share"] == 1
    assert status["estimate"]["low"] < 0.9 < status["estimate"]["high"]
    assert 'of the rows of "refund" (recall)' in bemps("status", "job").stdout
    assert "95% interval" in Path("job/report.html").read_text()
    mlflow = MlflowClient(tracking_uri())
    experiment = mlflow.get_experiment_by_name(f"job {Project('job').journal.read().id[:8]}")
    [run] = mlflow.search_runs([experiment.experiment_id])
    logged = [(point.step, point.value) for point in mlflow.get_metric_history(run.info.run_id, "accuracy")]
    assert [step for step, _ in logged] == [30]

    bemps("classes", "job", "--rename", "refund", "returns")
    bemps("export", "job", "--labels", "labels.csv", "--model", "model")
    labels = pd.read_csv("labels.csv", dtype=str)
    assert labels["label"].tolist() == labels["Message"].map(truth).replace("refund", "returns").tolist()
    assert (list(labels), len(labels)) == (["id", "Message", "Customer", "label", "note", "annotator"], 70)

    texts = ["I have forgotten my password", "My parcel has not arrived"]
    Path("job").rename("gone")
    alone = os.environ | {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", LOAD_ALONE, "model", json.dumps(texts)]
    predictions, code, others = json.loads(
        subprocess.run(command, env=alone, stdout=subprocess.PIPE, check=True).stdout
    )
    assert (predictions, others) == (["login", "delivery"], [])
    assert Path(code).resolve().is_relative_to(tmp_path.resolve() / "model")
    Path("new.txt").write_text("\n".join(texts))
    bemps("predict", "model", "new.txt", "--out", "new.csv")
    assert pd.read_csv("new.csv")["prediction"].tolist() == predictions
