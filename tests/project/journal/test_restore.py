"""The loss of journal.sqlite."""

import os
import shutil
import uuid

import pytest

from bemps_core.errors import UserError
from bemps_core.project.annotation import Annotation
from bemps_core.project.annotation.actions import Give
from bemps_core.project.answers.export import all_answers


@pytest.fixture
def busy(begun, by_size):
    """Since its last round, it has had answers from a file that is gone and from the page."""
    begun.add_files(sent := begun.fill(*begun.next(), by_size, begun.folder / "sent.xlsx"))
    sent.unlink()
    annotation = Annotation(begun.project)
    card = annotation.lease("a tab", "Ann", [], [])["hand"][0]
    annotation.take(
        [Give(kind="answer", key=uuid.uuid4().hex, who="Ann", row=card["id"], label=0, sheet=card["sheet"])]
    )
    assert len(begun.labels) == 21
    return begun


HARMS = {
    "deleted": lambda project: project.journal.path.unlink(),
    "emptied": lambda project: os.truncate(project.journal.path, 0),
    "cut": lambda project: os.truncate(project.journal.path, 5000),
    "overwritten": lambda project: project.journal.path.write_text("something else " * 500),
    "older": lambda project: shutil.copy(min(project.snapshots.iterdir()), project.journal.path),
}


@pytest.mark.parametrize("harm", HARMS)
def test_every_answer_survives_and_the_message_says_how(busy, harm):
    answers, status, annotation = all_answers(busy.project), busy.status, Annotation(busy.project)
    HARMS[harm](busy.project)
    for work in (busy.next, annotation.status):
        with pytest.raises(UserError, match="bemps restore"):
            work()
    assert "Restored 21 answers" in busy.project.restore()[0]
    assert all_answers(busy.project).equals(answers)
    assert (busy.status, annotation.status()["labelled"]) == (status, 21)
    assert len(busy.read(*busy.next())) == 10


def test_the_commands_point_to_restore_and_it_can_be_run_twice(busy, bemps):
    busy.project.journal.path.unlink()
    assert f"bemps restore {busy.project.path}" in bemps("status", busy.project.path, status=2).stderr
    assert "Restored 21 answers" in bemps("restore", busy.project.path).stdout
    assert "nothing was changed" in bemps("restore", busy.project.path).stdout


def test_copying_the_latest_snapshot_by_hand_loses_nothing_either(busy):
    shutil.copy(max(busy.project.snapshots.iterdir()), busy.project.journal.path)
    assert len(busy.labels) == 21


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: os.truncate(path, 5000)])
def test_the_next_write_makes_a_lost_copy_again(busy, harm):
    harm(busy.project.journal.copy)
    busy.add({"t299": "big"})
    busy.project.journal.path.unlink()
    busy.project.restore()
    assert len(busy.labels) == 22


def test_without_the_latest_copy_a_rounds_snapshot_serves_and_the_loss_is_named(busy):
    for path in (busy.project.journal.path, busy.project.journal.copy):
        os.truncate(path, 5000)
    restored, loss, kept = busy.project.restore()
    assert ("10 answers" in restored, "later answers are not in it" in loss) == (True, True)
    [damaged] = busy.project.path.glob("journal.sqlite.replaced-*")
    assert (damaged.name in kept, damaged.stat().st_size) == (True, 5000)
    shutil.rmtree(busy.project.snapshots)
    busy.project.journal.path.unlink()
    with pytest.raises(UserError, match="no sound copy"):
        busy.project.restore()
