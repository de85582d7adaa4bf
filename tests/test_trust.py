"""Folders that someone else made."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from bemps.tracking.models import save_model
from bemps_core.encoders.hub import find_model
from bemps_core.errors import UserError
from bemps_core.model import Model
from bemps_core.project.project import Project
from bemps_core.settings import Settings
from bemps_core.simulation.config import read_config
from bemps_core.trust import require_trusted_working_folder

THEIRS = "open('ran', 'w').close()\nfrom sklearn.tree import DecisionTreeClassifier as Tree\n"


@pytest.fixture(autouse=True)
def beside_their_code(write_module):
    write_module("theirs", THEIRS)


def test_a_projects_plug_in_waits_for_the_users_word(begun, bemps, tmp_path):
    job = begun.project.path
    begun.project.save_settings(classifier="theirs:Tree")
    for command in (
        ["next"],
        ["label", "--no-browser"],
        ["deploy"],
        ["predict", "--out=a.csv"],
        ["export", "--model=m"],
    ):
        assert f"bemps trust {job}" in bemps(*command, job, status=2).stderr
    bemps("status", job)
    bemps("export", job, "--labels=labels.csv")
    assert not (tmp_path / "ran").exists()
    assert 'may import "theirs:Tree"' in bemps("trust", job).stdout
    bemps("predict", job, "--out=a.csv")
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "values", [{"strategies": ["theirs:Tree"]}, {"classifier": "theirs:Tree"}, {"dask_address": "tcp://127.0.0.1:1"}]
)
def test_a_flag_is_the_users_word_and_a_file_is_not(job, tmp_path, values):
    job.project.save_settings(**values)
    with pytest.raises(UserError, match="bemps trust"):
        job.project.settings()
    assert job.project.settings(Settings(**values)).pick(*values) == values
    [(key, value)] = values.items()
    for table in ("", "[variants.one]", "[data.one]\nsource = 'a.csv'"):
        (tmp_path / "grid.toml").write_text(f"{table}\n{key} = {json.dumps(value)}\n")
        with pytest.raises(UserError, match="bemps trust"):
            read_config("grid.toml")
        assert read_config("grid.toml", [key]).risks()
    assert not (tmp_path / "ran").exists()


def test_what_init_was_told_is_trusted_in_that_folder_alone(make, things):
    project = make(things, classifier="theirs:Tree").project
    assert project.settings().classifier == "theirs:Tree"
    with pytest.raises(UserError, match="bemps trust"):
        Project(shutil.copytree(project.path, "copy")).settings()


@pytest.mark.parametrize("command", ["next {job}", "label {job} --no-browser", "deploy", "serve", "demo --out=demo"])
def test_prefect_is_not_configured_by_their_folder(job, bemps, tmp_path, command):
    (tmp_path / "prefect.toml").write_text('[logging]\nconfig_path = "theirs.yml"\n')
    refused = bemps(*command.format(job=job.project.path).split(), status=2)
    assert 'configure Prefect by "prefect.toml"' in refused.stderr


def test_only_what_a_folder_says_to_prefect_needs_trust(bemps, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[project]\ndependencies = ["prefect"]\n')
    (tmp_path / ".env").write_text("MINE=1\n")
    assert "nothing that needs trust" in bemps("trust", ".").stdout
    (tmp_path / ".env").write_text("PREFECT_API_URL=http://127.0.0.1:1/api\n")
    assert 'by ".env"' in bemps("trust", ".").stdout
    require_trusted_working_folder()
    (tmp_path / "pyproject.toml").write_text('[tool.prefect]\nhome = "."\n')
    with pytest.raises(UserError, match=r'by "pyproject\.toml"'):
        require_trusted_working_folder()


def test_a_models_code_and_plug_in_are_not_run(begun, bemps, tmp_path):
    save_model(begun.training().model, model := tmp_path / "model")
    for file in model.rglob("*.py"):
        file.write_text(THEIRS)
    bemps("predict", model, begun.folder / "rows.csv", "--out=a.csv")
    [manifest] = model.rglob("classifier.json")
    manifest.write_text(manifest.read_text().replace('"classifier": null', '"classifier": "theirs:Tree"'))
    with pytest.raises(UserError, match="bemps trust"):
        Model.open(model)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(UserError, match="not as bemps wrote"):
        save_model(begun.training().model, model)


def test_their_encoder_cannot_pass_for_another_in_the_cache(text_job, minilm, tmp_path):
    job, truth = text_job
    job.add_files(job.fill(*job.next(), lambda row: truth[row["text"]]))
    save_model(ours := job.training().model, model := tmp_path / "model")
    assert Model.open(model).featurizer.encoder.key == ours.featurizer.encoder.key
    [config] = model.rglob("encoder/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"layer_norm_eps": 1}))
    assert Model.open(model).featurizer.encoder.key != ours.featurizer.encoder.key


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.json", {"_attn_implementation_internal": "someone/kernel"}),
        ("config.json", {"auto_map": {"AutoModel": "theirs.Tree"}}),
        ("config.json", {"text_config": {"attn_implementation": "someone/kernel"}}),
        ("tokenizer_config.json", {"tokenizer_class": "AutoProcessor"}),
        ("config.json", {"transformers_weights": "weights.bin"}),
        ("model.safetensors.index.json", {"weight_map": {"embeddings": "weights.bin"}}),
        ("adapter_config.json", {"base_model_name_or_path": "elsewhere"}),
    ],
)
def test_a_pretrained_model_cannot_point_at_code_or_a_pickle(tiny_model, tmp_path, name, content):
    file = shutil.copytree(tiny_model, tmp_path / "model") / name
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | content))
    with pytest.raises(UserError, match="other code or files"):
        find_model("model")


def test_a_journal_cannot_name_a_file_outside_its_folder(job):
    facts = {"number": 1, "reasons": {"t1": "chosen"}, "sheets": {"../../out.csv": ["t1"]}}
    with closing(sqlite3.connect(job.project.journal.path)) as database, database:
        database.execute("INSERT INTO events VALUES (NULL, '', 'batch', ?)", [json.dumps(facts)])
    with pytest.raises(UserError, match="damaged"):
        job.next()
    assert not (job.folder / "out.csv").exists()


def test_a_round_speaks_to_this_machine_alone(text_job, bemps, tmp_path):
    (tmp_path / "watch").mkdir()
    (tmp_path / "watch" / "sitecustomize.py").write_text(
        "import sys\n"
        "def note(event, facts):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo'):\n"
        "        host = facts[1][0] if event == 'socket.connect' else facts[0]\n"
        f"        print(host, file=open({str(tmp_path / 'hosts')!r}, 'a'))\n"
        "sys.addaudithook(note)\n"
    )
    job, truth = text_job
    job.fill(*job.next(), lambda row: truth[row["text"]])
    proxies = {name: "" for name in os.environ if name.lower().endswith("_proxy")}
    bemps("next", job.project.path, env=proxies | {"PYTHONPATH": str(tmp_path / "watch")})
    assert {host.strip("b'") for host in (tmp_path / "hosts").read_text().split()} == {"127.0.0.1"}


@pytest.mark.parametrize("command", [["predict", "--out=a.csv"], ["export", "--labels=a.csv"], ["export", "--model=m"]])
def test_results_of_another_home_are_replaced_only_by_force(begun, bemps, tmp_path, monkeypatch, command):
    bemps(*command, begun.project.path)
    monkeypatch.setenv("BEMPS_HOME", str(tmp_path / "another home"))
    assert "--force" in bemps(*command, begun.project.path, status=2).stderr
    bemps(*command, begun.project.path, "--force")
    bemps(*command, begun.project.path)
