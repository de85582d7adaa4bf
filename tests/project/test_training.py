import numpy as np
import pandas as pd
import pytest

import bemps
from bemps_core.data.sources import read_split
from bemps_core.model import Model
from bemps_core.project.answers import collect


def labelled(job, label):
    job.fill(job.next(batch_size=30)[0], label)
    collect(job.project)
    return job.training()


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("text", {}),
        ("text", {"preset": "forest", "trees": 10}),
        ("text", {"preset": "paper", "members": 2, "epochs": 1}),
        ("table", {"trees": 10}),
        ("table", {"preset": "fast"}),
    ],
)
def test_a_saved_model_predicts_what_the_project_does(make, messages, table_file, tiny_model, tmp_path, kind, values):
    rows = messages[["text"]] if kind == "text" else pd.read_csv(table_file).drop(columns="label")
    job = make(rows, ["a", "b", "c"], **values | ({"model": tiny_model} if kind == "text" else {}))
    training = labelled(job, lambda row: "ab"[len(str(row)) % 2])
    ours = pd.concat(training.predictions())
    training.model.write(tmp_path / "model")
    assert {path.suffix for path in (tmp_path / "model").rglob("*.*")} <= {".json", ".safetensors", ".txt"}
    theirs = pd.concat(Model.read(tmp_path / "model", remember=False).predictions(read_split(job.folder / "rows.csv")))
    guessed, columns = ours["prediction_source"] == "model", ["confidence", "p_a", "p_b", "p_c"]
    assert guessed.sum() >= len(rows) - 32
    np.testing.assert_allclose(theirs[guessed][columns], ours[guessed][columns], atol=1e-4)


def test_the_pool_keeps_its_rows_and_a_persons_label_wins(make, messages, minilm):
    rows = pd.DataFrame({"id": range(63), "text": [*messages["text"][:60], messages["text"][0], None, "Hello there"]})
    job = make(
        rows.assign(prediction="theirs", label=[None, *messages["label"][1:60], None, None, None]), model=minilm.folder
    )
    job.add({"0": (wrong := next(name for name in messages["label"] if name != messages["label"][0]))})
    result = pd.concat(job.training().predictions())
    assert list(result)[:6] == ["id", "text", "prediction (data)", "label", "prediction", "confidence"]
    assert result["prediction_source"].fillna("").tolist() == ["person"] * 61 + ["", "model"]
    assert result["prediction"][[0, 60]].tolist() == [wrong, wrong]
    assert result.filter(like="p_").sum(axis=1).round(3).tolist() == [1] * 61 + [0, 1]


def test_a_fine_tuned_transformer_learns_the_labels(text_job, tmp_path, messages):
    job, truth = text_job
    labelled(job, lambda row: truth[row["text"]])
    job.api.model(fine_tune=True).save(tmp_path / "model")
    model = bemps.load_model(tmp_path / "model")
    assert (model.predict(messages["text"][:80]) == messages["label"][:80]).mean() > 0.6
    assert model.threshold(0.99) is None
