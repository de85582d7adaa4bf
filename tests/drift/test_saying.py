"""Where the user hears of unlike rows: add-data, predict, an exported model and the drop folder."""

import re
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import bemps as api
from bemps_core.data.sources import Split
from bemps_core.encoders import transformer
from bemps_core.errors import UserError
from bemps_core.model import Model
from bemps_core.project import drift
from bemps_core.project.answers import drop_folder
from bemps_core.project.classifier import Classifier
from bemps_core.simulation.config import SAMPLE

NOTE = r"About \d+ of the \d+ new rows \(\d+%\) are unlike"
RUSSIAN = [f"Посылка {n} так и не пришла, верните деньги" for n in range(30)]
ODD = 'teal \x1b[2J[red]" bemps next'


def table(rows, seed, odd=0):
    """The first `odd` rows are unlike any other."""
    generator = np.random.default_rng(seed)
    size = generator.normal(size=rows) + 9 * (np.arange(rows) < odd)
    colour = [ODD] * odd + list(generator.choice(["red", "blue"], rows - odd))
    sold = pd.Timestamp("2025-01-01") + pd.to_timedelta(400 * seed + generator.integers(300, size=rows), "D")
    return pd.DataFrame({"size": size.round(3), "colour": colour, "sold": sold.strftime("%Y-%m-%d")})


@pytest.fixture
def shop(make):
    rows = table(600, 0)
    return make(rows.assign(label=pd.Series(np.where(rows["size"] > 0, "big", "small"))[:60]), trees=10)


def test_add_data_says_so_before_any_label_and_records_only_the_share(make):
    job = make(table(600, 0), ["big", "small"])
    assert len(job.project.add_data(table(200, 1)).notes) == 1
    assert "sold" in job.state.layout.features
    [_, note] = job.project.add_data(new := table(200, 2, odd=50)).notes
    assert re.match(NOTE, note)
    assert "teal" in note
    assert "bemps next PROJECT --audit N --new-rows" in note
    assert job.state.unlike == {1000: pytest.approx(0.25, abs=0.07)}
    assert len(job.project.add_data(new).notes) == 1
    assert not [file for file in job.project.path.rglob("*.sqlite") if b"teal" in file.read_bytes()]


@pytest.mark.parametrize("preset", ["forest", "fast"])
def test_python_warns_once_and_predicts_each_row_as_it_would_alone(make, tmp_path, preset):
    rows = table(600, 0)
    made = make(rows.assign(label=pd.Series(np.where(rows["size"] > 0, "big", "small"))[:60]), preset=preset)
    job, new = api.Project(made.project.path), table(200, 1, odd=50)
    job.model().save(tmp_path / "model")
    api.load_model(tmp_path / "model").save(tmp_path / "again")
    for call in (job.predict, api.load_model(tmp_path / "again").predict_proba, job.add_data):
        with pytest.warns(api.DataWarning, match=NOTE + r".*' bemps next\".*audit=N, new_rows=True") as caught:
            together = call(new)
        assert len(caught) == 1
        if together is not None:
            with warnings.catch_warnings(action="error"):
                pd.testing.assert_frame_equal(pd.DataFrame(call(new[:5])), pd.DataFrame(together[:5]), atol=1e-6)
                call(table(200, 2))


def test_the_command_prints_the_examples_as_plain_text(bemps, shop, tmp_path):
    table(200, 1, odd=50).to_csv(new := tmp_path / "new.csv", index=False)
    predicted = bemps("predict", shop.project.path, new, "--out", tmp_path / "out.csv")
    assert "bemps add-data, and then" in predicted.stderr
    for said in (predicted.stderr, bemps("add-data", shop.project.path, new).stdout):
        assert re.search(NOTE + r".*\[red\]", said)
        assert "\x1b" not in said


def test_the_drop_folder_quotes_no_row(shop, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(drop_folder, "QUIET_SECONDS", 0)
    table(200, 1, odd=50).to_csv(tmp_path / "new.csv", index=False)
    news = drop_folder.take_in(shop.project, tmp_path)
    assert re.match(NOTE, news[1])
    assert "teal" not in " ".join(news) + caplog.text
    assert drop_folder.take_in(shop.project, tmp_path) == ["Nothing new has arrived."]


def test_a_few_new_rows_load_no_model(make, messages, tmp_path):
    job = make(messages[["text"]][:190])
    code = (
        "import sys, pathlib; from bemps_core.project.project import Project;"
        "Project(pathlib.Path(sys.argv[1])).add_data(sys.argv[2]); assert 'torch' not in sys.modules"
    )
    messages[["text"]].to_csv(tmp_path / "all.csv", index=False)
    subprocess.run([sys.executable, "-c", code, job.project.path, tmp_path / "all.csv"], check=True)
    assert job.state.rows == 200


def test_a_model_that_cannot_be_loaded_loses_no_row(make, messages, monkeypatch, tmp_path):
    def fail(project):
        raise UserError("It cannot be downloaded.")

    monkeypatch.setattr(drift, "_encoder", fail)
    monkeypatch.setattr(drop_folder, "QUIET_SECONDS", 0)
    job = make(messages[["text"]][:100])
    outcome = job.project.add_data(messages[["text"]][100:150])
    assert (outcome.notes[-1], outcome.problems) == (f"{drift.NOT_COMPARED}: It cannot be downloaded.", [])
    messages[["text"]].to_csv(tmp_path / "all.csv", index=False)
    assert drop_folder.take_in(job.project, tmp_path)[1:] == [f"{drift.NOT_COMPARED}."]
    assert (job.state.rows, job.state.unlike) == (200, {})


def test_another_language_is_noticed_and_no_text_is_encoded_twice(
    make, messages, minilm, tmp_path, monkeypatch, caplog
):
    model = make(messages[:150], model=minilm.folder).training().model
    model.write(tmp_path / "model")
    encoded, by_width = [], transformer._by_width
    monkeypatch.setattr(transformer, "_by_width", lambda rows, *rest: encoded.extend(rows) or by_width(rows, *rest))
    new = Split("new", pd.DataFrame({"text": [*messages["text"][150:], *RUSSIAN]}))
    list(model.predictions(new))
    [note] = caplog.messages
    assert note.count("Посылка") == 3
    assert len(encoded) == len(set(map(tuple, encoded))) >= 30

    caplog.clear()
    Classifier.load(tmp_path / "model", remember=False).predict(new)
    assert not caplog.messages  # A server's log is no place for rows.
    list(Model.read(tmp_path / "model").predictions(new))
    assert re.match(NOTE, caplog.messages[0])


def test_a_small_change_of_form_in_every_text_is_no_new_topic(make, minilm):
    rows = pd.read_csv(SAMPLE)
    sample = make(rows[:600], model=minilm.folder).training().model.reference
    new = "Hi, " + rows[["text"]][600:]
    assert sample.scores(sample.space.vectors(new))[0].have_all_risen
    assert [sample.unlike(new), sample.summary().unlike(new)] == [None, None]


def test_the_papers_model_compares_by_the_pretrained_encoder(make, messages, tiny_model, tmp_path):
    rows = messages.assign(label=messages["label"][:20])
    with make(rows, model=tiny_model, preset="paper", epochs=1, members=2).project.trained() as training:
        model = training.model
    model.write(tmp_path / "model")
    for one in (model, Model.read(tmp_path / "model")):
        assert one.reference.unlike(pd.DataFrame({"text": RUSSIAN})).share > 0.5
