"""The forecast, and when it is right to stop, from made-up journals."""

from dataclasses import replace

import pytest

from bemps_core.project.journal import events
from bemps_core.project.journal.state import JournalState
from bemps_core.project.status import status_of
from bemps_core.settings import Settings

ROWS = [str(n) for n in range(1000)]
TRUTH = {row: int(row) % 2 for row in ROWS}


def estimate(labels, wrong=(), **fields):
    predictions = {row: label ^ (int(row) in wrong) for row, label in TRUTH.items()}
    return replace(events.Estimate(labels, "", predictions, [(0, 0.5), (1, 0.5)], None, 5000), **fields)


def answers(rows, label=TRUTH.get):
    return [events.Answer(row, label(row), "", "x", None, 0) for row in rows]


def status(*later, drawn=100):
    state, classes = JournalState(), [events.Naming(number, str(number), "") for number in (0, 1)]
    start = [events.Data("", 5000, 5000, ""), *classes, events.Draw(ROWS[:drawn], []), *answers(ROWS[:400])]
    for event in (events.Creation("id", "job", vars(events.Layout(None, None, ["text"], {}))), *start, *later):
        state.apply(event, 0)
    return status_of(state, Settings())


SETTLED = estimate(300, range(10)), estimate(400, range(12))


def test_a_model_that_has_settled_can_stop():
    facts = status(*SETTLED)
    assert facts["can_stop"]
    assert facts["advice"] == ["You can stop: the next 200 labels are likely to add less than 1 point of accuracy."]


def test_the_forecast_grows_with_what_the_last_labels_changed():
    some, many = (status(estimate(300, range(changed)), estimate(400, range(30))) for changed in (130, 330))
    assert 0.005 < some["forecast"]["gain"] < some["forecast"]["high"]
    assert many["forecast"]["gain"] == pytest.approx(3**0.5 * some["forecast"]["gain"])
    assert many["advice"][0].startswith("Go on: the next 200 labels are likely to add about")
    assert not some["can_stop"]


def test_a_small_class_that_is_still_changing_keeps_it_going():
    def finding(rows, labels):
        return replace(one := estimate(labels), predictions=dict.fromkeys(one.predictions, 0) | dict.fromkeys(rows, 1))

    facts = status(finding(ROWS[:6], 300), finding(ROWS[3:9], 400))
    assert facts["advice"][0] == "Go on: the model is still changing its mind about the smaller classes."


def test_an_audit_is_no_sign_that_the_model_has_settled():
    facts = status(estimate(300, chosen=200), estimate(400, chosen=200))
    assert facts["advice"] == ["Go on: it is too early to say what more labels will add."]


def test_new_labels_are_told_apart_from_those_that_the_model_had():
    advice = status(*SETTLED, *answers(ROWS[400:450]))["advice"]
    assert (
        advice[1]
        == "The figures are for the model with 400 labels. There are 50 more now, and bemps next will use them."
    )


MORE = events.Data("", 6000, 6000, "more")
THIRD = events.Naming(2, "new", "")


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        ([MORE], "rows have been added"),
        ([MORE, events.Drift(6000, 0.2), events.Draw(ROWS[:100], []), estimate(400, rows=6000)], "unlike the earlier"),
        ([THIRD], 'under 5 labels: "new"'),
        ([THIRD, *answers(ROWS[990:], lambda _: 2)], 'new to it: "new"'),
        ([estimate(400, shares=[(0, 1), (1, 0)])], 'never predicts "1"'),
        ([*answers(ROWS[:20], lambda _: None)], "so many rows go unanswered"),
    ],
)
def test_it_never_says_to_stop_beside_a_doubt(later, cause):
    facts = status(*SETTLED, *later)
    assert not facts["can_stop"]
    assert facts["advice"][0].startswith("Go on")
    assert cause in facts["advice"][0]


def test_it_never_says_to_stop_without_an_estimate():
    assert status(*SETTLED, drawn=3)["advice"][0].startswith("Go on: too few random rows")


def test_it_does_not_stop_on_the_figures_of_labels_that_were_taken_back():
    facts = status(*SETTLED, events.Retraction([(row, 0, "x") for row in ROWS[200:400]]))
    assert not facts["can_stop"]
    assert facts["advice"][0].startswith("Go on: the figures are for a model that had 400 labels. Only 200 count now")


def test_the_forecast_does_not_take_the_accuracy_beyond_100_percent():
    facts = status(estimate(300, range(500, 1000)), estimate(400, range(1)))
    assert facts["forecast"]["gain"] == pytest.approx(1 - facts["estimate"]["accuracy"])


def test_the_forecast_is_for_no_more_rows_than_are_left():
    few, none = (status(*SETTLED, events.Data("", 5000, distinct, "")) for distinct in (430, 400))
    assert "the next 30 labels are" in few["advice"][0]
    assert none["advice"] == ["Every row has been answered, so there is nothing more to label."]
    assert none["forecast"] is None


def test_gold_rows_are_not_waited_for():
    gold = events.Gold("gold.csv", "", 30, {}, ROWS[400:430])
    assert "nothing more to label" in status(*SETTLED, events.Data("", 5000, 430, ""), gold)["advice"][0]
