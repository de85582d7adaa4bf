"""The labelling page's logic, without a server."""

import uuid

import pytest

from bemps_core.desk import holds
from bemps_core.desk.actions import Give, Undo
from bemps_core.desk.desk import Desk
from bemps_core.errors import UserError
from bemps_core.project import batches
from bemps_core.project.labelled import labelled_rows
from bemps_core.project.pace import reason_to_wait
from bemps_core.round.runner import Runner


@pytest.fixture
def desk(job):
    return Desk(job.project)


def give(card, label, who="first"):
    own = {name: card.get(name) for name in ("sheet", "why")}
    return Give(kind="answer", key=uuid.uuid4().hex, who=who, row=card["id"], label=label, **own)


def hand(desk, tab="one", held=()):
    return desk.deal(tab, tab, held, [])["hand"]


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


def test_actions_sent_again_change_nothing_even_after_an_undo(job, desk):
    kept, undone = (give(card, 0) for card in hand(desk)[:2])
    actions = [kept, undone, Undo(kind="undo", key="k" * 8, row=undone.row, target=undone.key)]
    desk.take(actions)
    length = job.ledger.length
    desk.take(actions)
    assert (job.labels, job.ledger.length) == ({kept.row: "big"}, length)
    assert undone.row in job.ledger.pending


def test_a_bad_answer_is_refused_and_the_rest_are_saved(job, desk):
    one, other, _ = hand(desk)
    bad = [
        give(one, 7),
        give(one | {"id": "unknown"}, 0),
        give({"id": "t5"}, 0),
        give({"id": "x", "why": "searched"}, 0),
    ]
    assert len(desk.take([*bad, give(other, 1)])) == 4
    with pytest.raises(UserError, match="already"):
        desk.add_class("BIG", "")
    assert job.labels == {other["id"]: "small"}


def test_a_silent_tabs_rows_go_to_another_and_it_is_told(desk, monkeypatch):
    monkeypatch.setattr(holds, "HOLD_SECONDS", 0)
    lost = ids(hand(desk, "one"))
    monkeypatch.undo()
    assert ids(hand(desk, "other")) == lost
    assert not set(ids(hand(desk, "one", lost))) & set(lost)


def test_the_page_and_spreadsheets_never_have_the_same_row(job, desk):
    def meanwhile(plan):
        on_page.extend(ids(hand(desk)))  # From the same random order.
        assert set(plan.reasons) & job.ledger.pending

    on_page = []
    [path] = job.next(runner=Interleaved(meanwhile))
    in_file = set(job.read(path)["id"])
    for _ in range(8):
        desk.take([give(card, 0) for card in hand(desk)])
    assert not in_file & {*on_page, *job.labels}
    assert batches.open_files(job.project, job.project.settings()) == [path]
    assert "Batch 1 has 0" in reason_to_wait(job.project, job.project.settings())


def test_a_round_and_the_page_together_keep_to_the_budget(make, things):
    job = make(things, ["big", "small"], budget=12)
    desk = Desk(job.project)
    runner = Interleaved(
        lambda _: desk.take([give(card, 0) for card in desk.offer("one", [f"t{n}" for n in range(6)])])
    )
    assert job.next(runner=runner, to_page=True) == []
    while cards := hand(desk):
        desk.take([give(card, 1) for card in cards])
    assert len(job.labels) == 12


def test_searched_labels_train_the_model_and_stay_out_of_the_estimate(make, things, by_size):
    job = make(things[:60], ["big", "small"], trees=10)
    desk = Desk(job.project)
    found = desk.offer("one", desk.with_words("T1"))
    assert set(ids(found)) == {"t1", *(f"t1{n}" for n in range(10))}
    assert desk.offer("other", ids(found)) == []
    desk.take([give(card, int(card["id"][-1]) % 2) for card in found])
    for _ in range(3):
        job.fill(job.next(random_share=1)[0], by_size)
    job.next()
    ledger = job.ledger
    assert ledger.estimates[-1].labels == 41
    assert set(ids(found)) & ledger.drawn
    assert not set(ids(found)) & set(ledger.checked(ledger.estimates[-1]))


def test_changing_ones_own_answer_corrects_it_and_anothers_overrules_it(job, desk):
    card = hand(desk)[0]
    desk.take([give(card, 0)])
    for who, label in [("first", 1), ("second", 0), ("first", 1)]:
        [again] = desk.history(who, card["id"], True, 0)["cards"]
        desk.take([give(again, label, who)])
        assert [(vote.who, vote.label) for vote in job.ledger.votes(card["id"])] == [(who, label)]
    job.add({card["id"]: "big"}, annotator="first")
    assert job.labels == {card["id"]: "big"}


def test_cancelling_frees_the_queue_and_the_page_goes_on(job, desk):
    hand(desk)
    assert job.status["open"] == {"the labelling page": 5}
    assert batches.cancel_queue(job.project) == 5
    assert job.status["pending"] == 0
    assert len(hand(desk)) == 3


def test_an_export_that_comes_back_corrected_corrects_each_persons_own_answer(job, desk):
    one, other, _ = hand(desk)
    [found] = desk.offer("one", desk.with_words("t299"))
    desk.take([give(one, 0, "first"), give(other, 0, "second"), give(found, 0, "second")])
    for note in ("tpyo", "typo"):
        desk.take([give(one, 0, "first").model_copy(update={"note": note})])
    rows = labelled_rows(job.project)
    assert rows["note"].dropna().tolist() == ["typo"]
    job.add(rows.assign(label="small"))
    votes = [[(vote.who, vote.label) for vote in job.ledger.votes(card["id"])] for card in (one, other, found)]
    assert votes == [[("first", 1)], [("second", 1)], [("second", 1)]]


def test_a_ruling_settles_a_tie_even_if_it_is_out_again_or_was_skipped_before(job, desk):
    for who, label in [("a", "big"), ("b", "small")]:
        job.add({"t1": label}, f"{who}.csv", annotator=who)
    job.next()
    assert "t1" in job.ledger.pending
    for label in (None, 1):
        desk.take([give(desk.disagreements("first")[0], label)])
    assert (job.labels, desk.disagreements("first"), "t1" in job.ledger.pending) == ({"t1": "small"}, [], False)


def test_rows_in_other_hands_do_not_count_as_spare(desk):
    assert len(hand(desk, "one") + hand(desk, "other")) == 5
    assert desk.spare() == 0
