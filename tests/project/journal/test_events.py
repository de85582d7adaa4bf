"""The journal's format, and replaying it."""

from contextlib import suppress
from dataclasses import fields

from bemps_core.project import journal
from bemps_core.project.journal.events import KINDS, Cover, Layout

STORED = {
    "project": "id name layout",
    "data": "source rows distinct digest",
    "drift": "rows share",
    "suggestions": "source rows unread",
    "suggestion_column": "name source",
    "cover": "rows",
    "class": "number name description",
    "merge": "number into",
    "batch": "number reasons sheets guesses suggestions",
    "draw": "rows awaited of_new_rows",
    "cancel": "sheets",
    "file": "name digest saved path editor annotator repeats",
    "gold": "name digest rows left_out reserved",
    "gold_drop": "",
    "gold_score": "gold model labels figures",
    "refusal": "name",
    "answer": "row label note who sheet file why twin time",
    "page_answer": "key saved who row label note sheet why",
    "undo": "row key",
    "retraction": "answers",
    "attribution": "answers to",
    "estimate": "labels digest predictions shares focus rows "
    "confidences quantiles labelled readable copies frequent new new_rows chosen accuracy is_best",
}


def test_no_stored_name_has_changed():
    assert {kind: " ".join(field.name for field in fields(event)) for kind, event in KINDS.items()} == STORED
    assert [field.name for field in fields(Layout)] == ["id", "label", "text", "features"]


def test_a_round_replays_each_event_once(begun, monkeypatch):
    applied, apply = [], journal._apply
    monkeypatch.setattr(journal, "_apply", lambda *event: applied.append(1) or apply(*event))
    journal._replayed.clear()
    begun.next()
    assert len(applied) == begun.state.length


def test_a_reader_keeps_its_moment_and_a_failed_write_leaves_no_trace(begun):
    before = begun.state
    begun.add({"t299": "big"})
    assert ("t299" in before.labels, "t299" in begun.project.journal.read(before.length).labels) == (False, False)
    with suppress(KeyboardInterrupt), begun.project.journal.writing() as (_, record):
        record(Cover(7))
        raise KeyboardInterrupt
    assert (begun.state.covered, "t299" in begun.state.labels) == (300, True)
