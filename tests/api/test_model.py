import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bemps import Project, UserError, load_model


def test_a_saved_model_predicts_the_same_everywhere(messages, tiny_model, bemps, tmp_path):
    project = Project.create(tmp_path / "job", messages[:60], model=tiny_model)
    texts = list(messages["text"][60:70])
    (model := project.model()).save(tmp_path / "model")
    loaded, probs = load_model(tmp_path / "model"), model.predict_proba(texts)
    assert loaded.classes == list(loaded.classes_) == project.classes
    assert loaded.predict_proba(messages[60:70]) == pytest.approx(probs, abs=1e-5)
    assert list(loaded.predict([*texts, " "])) == [*project.predict(texts)["prediction"], None]
    assert loaded.predict_proba([]).shape == (0, 4)
    with pytest.raises(UserError, match="Put a single text in a list"):
        loaded.predict(texts[0])

    loaded.save(tmp_path / "copy")
    messages[60:70].to_csv(tmp_path / "new.csv", index=False)
    bemps("predict", tmp_path / "copy", tmp_path / "new.csv", "--out", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").filter(regex="^p_").to_numpy() == pytest.approx(probs, abs=1e-5)


def test_a_fine_tuned_model_is_measured_and_can_be_saved(messages, tiny_model, tmp_path):
    project = Project.create(tmp_path / "job", messages[["text"]], sorted(set(messages["label"])), model=tiny_model)
    batch, truth = project.next_batch(100), dict(zip(messages["text"], messages["label"], strict=True))
    project.add_labels(batch.assign(label=batch["text"].map(truth)))
    model = project.model(fine_tune=True, base=tiny_model)
    assert project.status()["measured"] == "best"
    model.save(tmp_path / "model")
    probs = model.predict_proba(messages["text"])
    assert load_model(tmp_path / "model").predict_proba(messages["text"]) == pytest.approx(probs, abs=1e-3)
    assert probs != pytest.approx(project.model().predict_proba(messages["text"]), abs=1e-3)
    assert project.status()["measured"] is None


def test_a_model_of_format_1_opens():
    model = load_model(Path(__file__).parents[1] / "formats" / "1" / "model")
    rows = pd.DataFrame({"weight": 0.0, "size": [-1.5, 1.5]})
    assert list(model.predict(rows)) == list(model.predict(np.array([[-1.5, 0], [1.5, 0]]))) == ["small", "big"]


def test_a_project_is_no_model(job):
    with pytest.raises(UserError, match=r"Project\(path\).model\(\)"):
        load_model(job.project.path)


def test_a_script_prints_nothing_and_needs_no_prefect(table_file, tmp_path):
    code = f"""
import sys, bemps
job = bemps.Project.create("job", {str(table_file)!r}, trees=10)
job.model().save("model")
assert len(bemps.load_model("model").predict(job.labels())) == 300 and "prefect" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
