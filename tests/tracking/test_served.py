"""An exported model as MLflow loads it, and behind MLflow's own server."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException

from bemps.tracking.models import save_model

TEXTS, CLASSES = ["My parcel is late", "I have forgotten my password"], ["delivery", "login"]


@pytest.fixture
def export(make, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())  # MLflow puts the model's code on it.

    def export(rows, **values):
        save_model(make(rows, **values).training().model, tmp_path / "model")
        return str(tmp_path / "model")

    return export


@pytest.fixture
def text_model(export, messages, minilm):
    return export(messages[["text", "label"]][:80].rename(columns={"text": "Message"}), model=minilm.folder)


@pytest.fixture
def post(text_model, eventually):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    flags = [f"--model-uri={text_model}", "--env-manager=local", "--host=127.0.0.1", f"--port={port}"]
    env = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    server = subprocess.Popen([sys.executable, "-m", "mlflow", "models", "serve", *flags], env=env, process_group=0)

    def is_up():
        assert server.poll() is None
        with suppress(httpx.TransportError):
            return client.get("/ping").is_success

    with server, httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client:
        try:
            eventually(is_up)
            yield lambda **body: client.post("/invocations", json=body)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)


def test_the_server_answers_in_json_and_names_a_wrong_column(post):
    texts = [*TEXTS, "", None]
    for body in (
        {"inputs": texts},
        {"instances": texts},
        {"inputs": {"Message": texts}},
        {"inputs": {"Message": [*TEXTS, "", " "]}},
        {"instances": [{"Message": text} for text in texts]},
        {"dataframe_records": [{"id": 7, "Message": text} for text in texts]},
        {"dataframe_split": {"columns": ["text"], "data": [[text] for text in texts]}},
    ):
        rows = json.loads(post(**body).text, parse_constant=pytest.fail)["predictions"]
        assert [row["prediction"] for row in rows] == [*CLASSES, None, None]
        assert set(rows[2].values()) == {None}
    refused = post(dataframe_records=[{"body": "My parcel is late"}])
    assert refused.status_code == 400
    assert 'no column "Message"' in refused.json()["message"]


def test_a_text_model_takes_texts_in_any_container(text_model):
    model = mlflow.pyfunc.load_model(text_model)
    assert "Message" in model.metadata.get_input_schema().input_names()
    assert set(model.metadata.get_output_schema().input_names()) == {*model.predict(TEXTS), "decision"}
    for texts in (TEXTS, np.array(TEXTS), pd.Series(TEXTS), {"text": TEXTS}, [{"Message": text} for text in TEXTS]):
        assert model.predict(texts)["prediction"].tolist() == CLASSES
    assert model.predict(TEXTS[0])["prediction"].tolist() == CLASSES[:1]
    predicted = model.predict(pd.DataFrame({"id": 1, "Message": [*TEXTS, 404]}, ["b", "a", "a"]))
    assert (list(predicted.index), predicted["confidence"].dtype) == (["b", "a", "a"], float)


def test_a_tables_model_takes_integers_gaps_and_other_columns(export, table_file):
    model = mlflow.pyfunc.load_model(export(pd.read_csv(table_file), trees=20))
    rows = pd.DataFrame(
        {"id": 0, "colour": ["red", "blue", None], "weight": [5, None, 7], "size": [2, -2, 2]}, [9, 4, 4]
    )
    assert list(model.predict(rows)["prediction"][:2].items()) == [(9, "hot"), (4, "small")]
    assert model.predict(rows.to_dict("list"))["prediction"].tolist()[:2] == ["hot", "small"]
    for wrong, message in [(rows.drop(columns="size"), r"missing inputs \['size'\]"), (rows.assign(size="x"), '"x"')]:
        with pytest.raises(MlflowException, match=message) as refused:
            model.predict(wrong)
        assert refused.value.get_http_status_code() == 400
