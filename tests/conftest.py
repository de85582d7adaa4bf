import os
import shutil
import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from bemps_core.encoders.hub import find_model
from bemps_core.simulation.config import SAMPLE
from bemps_core.storage.home import MODELS, home
from bemps_core.telemetry import switch_off_telemetry

pytest_plugins = ["jobs", "simulations", "made_up_curves"]
switch_off_telemetry()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
AT_THE_START = {
    name: os.environ.get(name)
    for name in ("PYTHONSAFEPATH", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
}


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test touches the developer's servers or results; only downloaded models are shared."""
    with pytest.MonkeyPatch.context() as patch:
        if "HF_HOME" not in os.environ:
            patch.setenv("HF_HUB_CACHE", os.environ.get("HF_HUB_CACHE", str(home() / MODELS)))
        patch.setenv("BEMPS_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        for name in ("PREFECT_API_URL", "PREFECT_PROFILE", "MLFLOW_TRACKING_URI"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def environment_put_back():
    """The command line and Dask set these for their children, and later tests' children must not get them."""
    yield
    for name, value in AT_THE_START.items():
        os.environ.pop(name, None)
        os.environ.update({name: value} if value else {})


@pytest.fixture(scope="session")
def program():
    """The path of the first of these programs that is installed. Without any, a test skips, except in CI."""

    def find(title, *names, folders=()):
        path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
        if not (found := next(filter(None, (shutil.which(name, path=path) for name in names)), None)):
            assert not os.environ.get("CI"), f"CI must install {title}"
            pytest.skip(f"{title} is not on PATH")
        return found

    return find


@pytest.fixture(scope="session")
def chromium(program):
    return program("Chromium", "chromium", "chromium-browser", "google-chrome")


@pytest.fixture
def browser(chromium):
    """One that can reach nothing but 127.0.0.1."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    flags = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=flags) as browser:
        yield browser


@pytest.fixture(scope="session")
def bemps():
    """Run the command, expecting this exit status."""

    def run(*arguments, status=0, env=None, **options):
        command = [sys.executable, "-m", "bemps.cli", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def eventually():
    """Wait until `find` returns something, and return it."""

    def wait(find, seconds=240):
        deadline = time.monotonic() + seconds
        while not (found := find()):
            assert time.monotonic() < deadline, f"Not within {seconds} s"
            time.sleep(0.1)
        return found

    return wait


@pytest.fixture(scope="session")
def minilm():
    """A real pretrained model, and a small one."""
    return find_model("sentence-transformers/all-MiniLM-L6-v2")


@pytest.fixture(scope="session")
def tiny_model(minilm, tmp_path_factory):
    """The folder of a two-layer DistilBERT with random weights and a language-model head."""
    import torch
    from transformers import AutoTokenizer, DistilBertConfig, DistilBertForMaskedLM

    folder = tmp_path_factory.mktemp("tiny")
    torch.manual_seed(0)
    DistilBertForMaskedLM(DistilBertConfig(dim=16, hidden_dim=32, n_layers=2, n_heads=2)).save_pretrained(folder)
    AutoTokenizer.from_pretrained(minilm.folder).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def messages():
    """200 rows of the demo's sample, in four classes."""
    rows = pd.read_csv(SAMPLE)
    return rows[rows["label"].isin(["delivery", "refund", "login", "billing"])].head(200).reset_index(drop=True)


@pytest.fixture(scope="session")
def texts_file(messages, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "messages.csv"
    messages.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def table_file(tmp_path_factory):
    """Three classes that follow from a number and a category, both with gaps."""
    generator = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "size": generator.normal(size=300),
            "weight": generator.normal(size=300) * 1000,
            "colour": generator.choice(["red", "green", "blue"], 300),
        }
    )
    table["label"] = np.where(table["colour"] == "red", "hot", np.where(table["size"] > 0, "big", "small"))
    table.loc[::17, "size"] = table.loc[::23, "colour"] = None
    path = tmp_path_factory.mktemp("data") / "things.csv"
    table.to_csv(path, index=False)
    return path


@pytest.fixture
def things():
    """A table whose rows are "big" if their size is above 0."""
    values = np.random.default_rng(0).normal(size=(300, 2)).round(4)
    return pd.DataFrame({"id": [f"t{n}" for n in range(300)], "size": values[:, 0], "weight": values[:, 1]})


@pytest.fixture
def deaf_port():
    """Nothing listens on it, and nothing else can take it."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield deaf.getsockname()[1]


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Put a plug-in in the working folder, and forget it afterwards."""
    names = []

    def write(name, source):
        names.append(name)
        (path := tmp_path / f"{name}.py").write_text(source)
        return path

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield write
    for name in names:
        sys.modules.pop(name, None)
