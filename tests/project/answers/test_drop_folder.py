"""What a scheduled run decides, without Prefect."""

import threading
import time

import pandas as pd
import pytest

from bemps_core.errors import UserError
from bemps_core.project.answers import drop_folder
from bemps_core.project.answers.drop_folder import take_in
from bemps_core.project.status import reason_to_wait


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(drop_folder, "QUIET_SECONDS", 0.2)


@pytest.fixture
def job(make, things):
    """With all its rows, t0 to t3, out."""
    job = make(things[:4], ["big", "small"], trees=10)
    job.next()
    return job


def arrive(job):
    return " ".join(take_in(job.project, job.project.new_rows))


def wait(job):
    return reason_to_wait(job.project, job.project.settings())


def answer(job, path, by_size, rows=None):
    rows = job.read(path)[:rows]
    rows.assign(label=rows.apply(by_size, axis=1)).to_csv(job.project.inbox / f"{path.stem}.csv", index=False)


def test_the_next_batch_waits_for_enough_answers_and_the_budget_ends_it(make, things, by_size):
    job = make(things, ["big", "small"], trees=10, budget=20)
    assert wait(job) is None
    [first] = job.next()
    answer(job, first, by_size, 7)
    assert "7 answers" in arrive(job)
    assert "7 of its 10" in wait(job)
    answer(job, first, by_size, 8)
    arrive(job)
    assert wait(job) is None
    answer(job, job.next()[0], by_size)
    arrive(job)
    assert wait(job) is None  # For the estimate with the last labels.
    assert job.next() == []
    assert "budget of 20" in wait(job)


def test_a_pool_that_has_all_been_asked_ends_it(make, things, by_size):
    job = make(things[:10], ["big", "small"], trees=10)
    answer(job, job.next()[0], by_size)
    assert job.next() == []
    assert wait(job) == "Every row has been asked."


def test_new_rows_come_in_once_and_before_their_answers(job):
    job.project.new_rows.mkdir()
    (job.project.new_rows / "more.csv").write_text("id,size,weight\nn1,1.5,2.5\nn2,-1.5,0.5\n")
    (job.project.inbox / "early.csv").write_text("id,label\nn1,big\nt1,big\n")
    assert arrive(job) == "Took in 2 new rows and 2 answers."
    journal = job.project.journal.path.read_bytes()
    assert arrive(job) == "Nothing new has arrived."
    assert job.project.journal.path.read_bytes() == journal


def test_a_bad_file_is_set_aside_with_its_reason_and_its_good_rows_are_kept(job):
    job.project.new_rows.mkdir()
    (job.project.new_rows / "other.csv").write_text("colour\nred\n")
    for row in ("t1", "t3"):
        (job.project.inbox / "mine.csv").write_text(f"id,label\n{row},big\nt2,private words\n")
        news = arrive(job)
    assert "private" not in news
    assert str(job.project.set_aside) in news
    assert job.labels == {"t1": "big", "t3": "big"}
    assert not [*job.project.inbox.iterdir(), *job.project.new_rows.iterdir()]
    assert {path.name for path in job.project.set_aside.glob("*.csv")} == {"other.csv", "mine.csv", "mine (2).csv"}
    assert '"private words" is not a class' in (job.project.set_aside / "mine.csv.reason.txt").read_text()
    assert "size" in (job.project.set_aside / "other.csv.reason.txt").read_text()


def test_a_batch_with_a_slip_stays_where_it_is_being_filled_in(job):
    [path] = job.project.batches.iterdir()
    job.fill(path, lambda row: "bigg")
    assert "Problems in 1 file" in arrive(job)
    assert path.exists()
    assert arrive(job) == "Nothing new has arrived."


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".json"])
def test_a_stalled_upload_is_left_until_it_is_whole(job, suffix):
    rows, path = pd.DataFrame({"id": ["t1", "t2"], "label": "big"}), job.project.inbox / f"slow{suffix}"
    writers = {".csv": rows.to_csv, ".xlsx": rows.to_excel, ".parquet": rows.to_parquet}
    writers.get(suffix, lambda path, index: rows.to_json(path, orient="records"))(path, index=False)
    whole = path.read_bytes()
    for length in (0, len(whole) - 3):
        path.write_bytes(whole[:length])
        assert "Still being written" in arrive(job)
    assert not job.labels
    path.write_bytes(whole)
    arrive(job)
    assert len(job.labels) == 2


def test_an_upload_that_pauses_between_lines_loses_nothing(job):
    job.project.new_rows.mkdir()
    with (job.project.new_rows / "more.csv").open("w") as rows, (job.project.inbox / "open.csv").open("w") as answers:
        rows.write("id,size,weight\n")
        answers.write("id,label\n")
        for number in (1, 2):
            print(f"n{number},{number}.5,2.5", file=rows, flush=True)
            print(f"t{number},big", file=answers, flush=True)
            assert arrive(job) == "Took in 1 new row and 1 answer."
    assert (job.state.rows, job.labels) == (6, {"t1": "big", "t2": "big"})


def test_a_file_that_is_growing_or_a_download_is_left(job):
    (job.project.inbox / "answers.csv.crdownload").write_text("id,label\nt1,big\n")
    path = job.project.inbox / "growing.csv"
    done = threading.Event()

    def grow():
        while not done.wait(0.02):
            path.write_text(f"id,label,note\nt2,big,{time.time()}\n")

    path.touch()
    threading.Thread(target=grow).start()
    news = arrive(job)
    done.set()
    assert "Still being written" in news
    assert not job.labels


def test_a_dropped_row_makes_no_class_and_a_bad_file_sent_again_is_set_aside_again(job):
    job.project.new_rows.mkdir()
    (job.project.new_rows / "more.csv").write_text("id,size,weight,label\nn1,1.5,2.5,private words\n")
    for text in ["id,label\nt1,huge\n"] * 2 + ["nothing\nuseful\n"] * 2:
        (job.project.inbox / "same.csv").write_text(text)
        assert "Problems in" in arrive(job)
    assert (job.state.rows, list(job.state.classes.names.values())) == (5, ["big", "small"])


@pytest.mark.parametrize("place", [".", "..", "inbox", "cache/views"])
def test_a_drop_folder_cannot_overlap_a_project(job, place):
    with pytest.raises(UserError, match="folder of its own"):
        take_in(job.project, job.project.path / place)
