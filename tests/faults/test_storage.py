"""A disk that is full or read-only, and files that are cut short or gone."""

import ctypes
import os
import resource
import shutil
import sqlite3
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from bemps_core.encoders.hub import find_model
from bemps_core.encoders.networks import Device
from bemps_core.encoders.transformer import Encoder
from bemps_core.errors import UserError, explained
from bemps_core.project import answers
from bemps_core.project.answers import drop_folder
from bemps_core.project.answers.export import labelled_rows
from bemps_core.project.batches import open_files
from bemps_core.project.pool import StoredPool
from bemps_core.project.project import Project
from bemps_core.project.rows import add_data
from bemps_core.storage.atomic import replacing, write_text


@contextmanager
def no_room_beyond(size):
    """Writes fail as on a full disk, which only root could make."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("size", [0, 100, 2500, 5000, 9000])
def test_a_full_disk_is_named_and_the_work_goes_on_once_there_is_room(begun, things, size):
    things.assign(id="new " + things["id"], size=things["size"] + 1).to_csv(more := begun.folder / "more.csv")
    things[:200].assign(label="big").to_csv(answers := begun.folder / "many.csv")
    before = begun.labels
    for work in (begun.next, lambda: add_data(begun.project, str(more)), lambda: begun.add_files(answers, force=True)):
        with pytest.raises((UserError, OSError)) as failure, no_room_beyond(size):
            work()
        assert "Free some space" in explained(failure.value)
        assert (begun.labels, len(StoredPool(begun.project.pool).ids)) == (before, 300)
    assert not list(begun.project.path.rglob("*.tmp"))
    assert len(begun.read(*begun.next())) == 10


@pytest.mark.parametrize("suffix", [".xlsx", ".csv", ".parquet"])
def test_an_export_to_a_full_disk_gets_one_line(begun, bemps, tmp_path, suffix):
    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000 if suffix == ".xlsx" else 100,) * 2)

    said = bemps("export", begun.project.path, "--labels", tmp_path / f"a{suffix}", status=2, preexec_fn=full).stderr
    assert (said.count("\n"), "Free some space" in said, list(tmp_path.iterdir())) == (1, True, [])


def test_a_schedule_does_not_blame_a_file_for_a_full_disk(begun, monkeypatch):
    monkeypatch.setattr(drop_folder, "QUIET_SECONDS", 0)
    (late := begun.project.inbox / "late.csv").write_text(f"id,label\n{min(begun.labels)},big\n")
    with pytest.raises(UserError, match="Free some space"), no_room_beyond(2000):
        drop_folder.take_in(begun.project, begun.project.new_rows)
    assert late.exists()


def test_a_read_only_project_can_be_seen_and_exported(begun, bemps, tmp_path):
    def as_anyone():
        if os.geteuid() == 0:
            assert ctypes.CDLL(None).prctl(24, 1) == 0  # PR_CAPBSET_DROP of CAP_DAC_OVERRIDE.

    (answers := tmp_path / "late.csv").write_text("id,label\nt299,big\n")
    job = begun.project.path
    for path in (job, *job.rglob("*")):
        path.chmod(0o555)
    assert "10 labelled" in bemps("status", job, preexec_fn=as_anyone).stdout
    assert "10 rows" in bemps("export", job, "--labels", tmp_path / "out.csv", preexec_fn=as_anyone).stderr
    for command in (["add-labels", job, answers], ["add-data", job, answers], ["init", job / "inner", answers]):
        command += ["--text-column=id", "--id-column=label"] * (command[0] == "init")
        assert "Check the permissions" in bemps(*command, status=2, preexec_fn=as_anyone).stderr


@pytest.mark.parametrize("harm", ["cut", "emptied", "deleted", "moved"])
def test_the_next_batch_is_the_same_whatever_became_of_the_cache(begun, harm):
    begun.training().probabilities()
    shutil.copytree(original := begun.project.path, copy := begun.folder / "copy")
    expected = begun.read(*begun.next())
    shutil.rmtree(original)
    files = [path for path in (copy / "cache").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} >= {".parquet", ".safetensors"}
    for path in files if harm in ("cut", "emptied") else ():
        os.truncate(path, path.stat().st_size // 2 * (harm == "cut"))
    if harm == "deleted":
        shutil.rmtree(copy / "cache")
    begun.project = Project(copy)
    assert begun.read(*begun.next()).equals(expected)


@pytest.mark.parametrize("lost", [100, 4096, 40_000])
def test_a_truncated_store_of_encodings_is_rebuilt(tiny_model, messages, tmp_path, monkeypatch, lost):
    monkeypatch.setenv("BEMPS_HOME", str(tmp_path))
    encoder, texts = Encoder(find_model(tiny_model), 32, Device()), list(messages["text"])
    expected = np.hstack(encoder.layers(texts))
    os.truncate(store := tmp_path / "encodings" / "rows.sqlite", store.stat().st_size - lost)
    assert np.array_equal(np.hstack(encoder.layers(texts)), expected)


def test_a_model_works_offline_once_it_is_cached_and_is_named_if_it_is_not(text_job, deaf_port, bemps, tmp_path):
    job, truth = text_job
    job.add_files(job.fill(*job.next(), lambda row: truth[row["text"]]))
    job.project.save_settings(model=(name := "sentence-transformers/all-MiniLM-L6-v2"))
    command = "predict", job.project.path, "--out", tmp_path / "out.csv"
    offline = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf_port}", "NO_PROXY": "127.0.0.1"}
    assert "Wrote 200 rows" in bemps(*command, env=offline).stderr
    refused = bemps(*command, env=offline | {"HF_HUB_CACHE": str(tmp_path / "empty")}, status=2)
    assert f'"{name}" is not a folder and could not be downloaded' in refused.stderr


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
def test_a_truncated_model_is_named(tiny_model, tmp_path, name):
    shutil.copytree(tiny_model, tmp_path / "model")
    os.truncate(tmp_path / "model" / name, 200)
    with pytest.raises(UserError, match=f"damaged {name}"):
        find_model(str(tmp_path / "model"))


def test_a_truncated_download_is_fetched_again(minilm, tmp_path, monkeypatch):
    repository = Path(minilm.folder).parents[1]
    shutil.copytree(repository, tmp_path / "models--sentence-transformers--all-MiniLM-L6-v2")
    [cut] = tmp_path.glob("*/snapshots/*/tokenizer.json")
    whole = cut.read_bytes()
    os.truncate(cut, 200)
    for name in ("HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("bemps_core.encoders.hub.MODELS", tmp_path)
    find_model("sentence-transformers/all-MiniLM-L6-v2")
    assert cut.read_bytes() == whole


def test_an_event_that_makes_no_sense_is_named(job):
    with closing(sqlite3.connect(job.project.journal.path)) as database, database:
        database.execute("INSERT INTO events VALUES (NULL, '', 'answer', '{}')")
    with pytest.raises(UserError, match=r"event \d+ is damaged"):
        job.project.journal.read()


def test_rows_that_reached_the_pool_but_not_the_journal_are_taken_up(begun):
    before = {path: path.read_bytes() for path in (begun.project.journal.path, begun.project.journal.copy)}
    (more := begun.folder / "more.csv").write_text("id,size,weight\nlate,9,9\n")
    add_data(begun.project, str(more))
    for path, content in before.items():
        path.write_bytes(content)
    begun.next()
    assert begun.status["rows"] == 301


def test_an_older_pool_never_lends_its_lost_rows_labels_to_new_ones(job):
    before = job.project.pool.read_bytes()
    (more := job.folder / "more.csv").write_text("size,weight,label\n9,9,big\n")
    add_data(job.project, str(more))
    job.project.pool.write_bytes(before)
    more.write_text("size,weight\n-9,9\n")
    for work in (partial(add_data, job.project, str(more)), partial(labelled_rows, job.project), job.next):
        with pytest.raises(UserError, match="300 rows, and the journal 301"):
            work()


def test_a_file_that_is_completed_while_it_is_refused_is_read_again(job, monkeypatch):
    row = job.read(*job.next())["id"][0]

    def read_half(path, *_):
        path.write_text(f"id,label\n{row},big\n")
        raise UserError("It is cut short.")

    (job.project.inbox / "a.csv").write_text("id,la")
    with monkeypatch.context() as patch:
        patch.setattr(answers, "read_answers", read_half)
        assert answers.collect(job.project).problems
    answers.collect(job.project)
    assert job.labels == {row: "big"}


def test_a_batch_whose_files_were_never_written_comes_out_with_the_next(begun, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("bemps_core.project.advance.open_files", lambda *_: [])
        begun.next()
    assert [path.name for path in begun.next()] == ["batch-003.xlsx"]
    assert len(begun.read(begun.project.batches / "batch-002.xlsx")) == 10


def test_an_edited_labelling_config_is_left(job):
    [tasks] = job.next(format="label-studio")
    tasks.unlink()
    tasks.with_suffix(".xml").write_text("mine")
    assert open_files(job.project, job.project.settings()) == [tasks]
    assert tasks.with_suffix(".xml").read_text() == "mine"


def test_what_a_killed_writer_left_goes_after_a_day(tmp_path):
    with replacing(tmp_path / "a") as temporary:
        temporary.touch()
        write_text(tmp_path / "b", "")
        assert temporary.exists()
    for path in (temporary, theirs := tmp_path / ".notes.tmp"):
        path.touch()
        os.utime(path, (0, 0))
    write_text(tmp_path / "b", "")
    assert (temporary.exists(), theirs.exists()) == (False, True)
