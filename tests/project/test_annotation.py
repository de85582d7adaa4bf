"""The labelling page's logic, without a server."""

import uuid

import pytest

from bemps_core.errors import UserError
from bemps_core.project import batches
from bemps_core.project.annotation import Annotation, leases
from bemps_core.project.annotation.actions import Give, Undo
from bemps_core.project.answers.export import labelled_rows
from bemps_core.project.status import reason_to_wait
from bemps_core.project.status.sample import Sample
from bemps_core.round.runner import Runner


@pytest.fixture
def annotation(job):
    return Annotation(job.project)


def give(card, label, who="first"):
    own = {name: card.get(name) for name in ("sheet", "why")}
    return Give(kind="answer", key=uuid.uuid4().hex, who=who, row=card["id"], label=label, **own)


def hand(annotation, tab="one", held=()):
    return annotation.lease(tab, tab, held, [])["hand"]


class Interleaved(Runner):
    """Does something once a batch has been planned, and before it is issued."""

    def __init__(self, meanwhile):
        self.meanwhile = meanwhile

    def run(self, step, *arguments, after=()):
        result = super().run(step, *arguments)
        if step.__name__ == "plan_batch":
            self.meanwhile(result)
        return result


def ids(cards):
    return [card["id"] for card in cards]


def test_actions_sent_again_change_nothing_even_after_an_undo(job, annotation):
    kept, undone = (give(card, 0) for card in hand(annotation)[:2])
    actions = [kept, undone, Undo(kind="undo", key="k" * 8, row=undone.row, target=undone.key)]
    annotation.take(actions)
    length = job.state.length
    annotation.take(actions)
    assert (job.labels, job.state.length) == ({kept.row: "big"}, length)
    assert undone.row in job.state.pending


def test_a_bad_answer_is_refused_and_the_rest_are_saved(job, annotation):
    one, other, _ = hand(annotation)
    bad = [
        give(one, 7),
        give(one | {"id": "unknown"}, 0),
        give({"id": "t5"}, 0),
        give({"id": "x", "why": "searched"}, 0),
    ]
    assert len(annotation.take([*bad, give(other, 1)])) == 4
    with pytest.raises(UserError, match="already"):
        annotation.add_class("BIG", "")
    assert job.labels == {other["id"]: "small"}


def test_a_silent_tabs_rows_go_to_another_and_it_is_told(annotation, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0)
    lost = ids(hand(annotation, "one"))
    monkeypatch.undo()
    assert ids(hand(annotation, "other")) == lost
    assert not set(ids(hand(annotation, "one", lost))) & set(lost)


def test_the_page_and_spreadsheets_never_have_the_same_row(job, annotation):
    def meanwhile(plan):
        on_page.extend(ids(hand(annotation)))  # From the same random order.
        assert set(plan.reasons) & job.state.pending

    on_page = []
    [path] = job.next(runner=Interleaved(meanwhile))
    in_file = set(job.read(path)["id"])
    for _ in range(8):
        annotation.take([give(card, 0) for card in hand(annotation)])
    assert not in_file & {*on_page, *job.labels}
    assert batches.open_files(job.project, job.project.settings()) == [path]
    assert "Batch 1 has 0" in reason_to_wait(job.project, job.project.settings())


def test_a_round_and_the_page_together_keep_to_the_budget(make, things):
    job = make(things, ["big", "small"], budget=12)
    annotation = Annotation(job.project)
    runner = Interleaved(
        lambda _: annotation.take([give(card, 0) for card in annotation.offer("one", [f"t{n}" for n in range(6)])])
    )
    assert job.next(runner=runner, to_page=True) == []
    while cards := hand(annotation):
        annotation.take([give(card, 1) for card in cards])
    assert len(job.labels) == 12


def test_searched_labels_train_the_model_and_stay_out_of_the_estimate(make, things, by_size):
    job = make(things[:60], ["big", "small"], trees=10)
    annotation = Annotation(job.project)
    found = annotation.offer("one", annotation.with_words("T1"))
    assert set(ids(found)) == {"t1", *(f"t1{n}" for n in range(10))}
    assert annotation.offer("other", ids(found)) == []
    annotation.take([give(card, int(card["id"][-1]) % 2) for card in found])
    for _ in range(3):
        job.fill(job.next(random_share=1)[0], by_size)
    job.next()
    state = job.state
    assert state.estimates[-1].labels == 41
    assert set(ids(found)) & state.drawn
    assert not set(ids(found)) & set(Sample(state, state.estimates[-1]).rows)


def test_changing_ones_own_answer_corrects_it_and_anothers_overrules_it(job, annotation):
    card = hand(annotation)[0]
    annotation.take([give(card, 0)])
    for who, label in [("first", 1), ("second", 0), ("first", 1)]:
        [again] = annotation.history(who, card["id"], True, 0)["cards"]
        annotation.take([give(again, label, who)])
        assert [(vote.who, vote.label) for vote in job.state.votes(card["id"])] == [(who, label)]
    job.add({card["id"]: "big"}, annotator="first")
    assert job.labels == {card["id"]: "big"}


def test_cancelling_frees_the_queue_and_the_page_goes_on(job, annotation):
    hand(annotation)
    assert job.status["open"] == {"the labelling page": 5}
    assert batches.cancel_queue(job.project) == 5
    assert job.status["pending"] == 0
    assert len(hand(annotation)) == 3


def test_an_export_that_comes_back_corrected_corrects_each_persons_own_answer(job, annotation):
    one, other, _ = hand(annotation)
    [found] = annotation.offer("one", annotation.with_words("t299"))
    annotation.take([give(one, 0, "first"), give(other, 0, "second"), give(found, 0, "second")])
    for note in ("tpyo", "typo"):
        annotation.take([give(one, 0, "first").model_copy(update={"note": note})])
    rows = labelled_rows(job.project)
    assert rows["note"].dropna().tolist() == ["typo"]
    job.add(rows.assign(label="small"))
    votes = [[(vote.who, vote.label) for vote in job.state.votes(card["id"])] for card in (one, other, found)]
    assert votes == [[("first", 1)], [("second", 1)], [("second", 1)]]


def test_a_ruling_settles_a_tie_even_if_it_is_out_again_or_was_skipped_before(job, annotation):
    for who, label in [("a", "big"), ("b", "small")]:
        job.add({"t1": label}, f"{who}.csv", annotator=who)
    job.next()
    assert "t1" in job.state.pending
    for label in (None, 1):
        annotation.take([give(annotation.disagreements("first")[0], label)])
    assert (job.labels, annotation.disagreements("first"), "t1" in job.state.pending) == ({"t1": "small"}, [], False)


def test_rows_in_other_hands_do_not_count_as_spare(annotation):
    assert len(hand(annotation, "one") + hand(annotation, "other")) == 5
    assert annotation.spare() == 0
