import pandas as pd
import pytest

from bemps_core.data.suggestions import AnswerReader, read_suggestions, suggested_classes
from bemps_core.errors import UserError

CLASSES = ["billing", "login", "card_lost", "card", "Sci/Tech"]
NUMBERS = {name: number for number, name in enumerate(CLASSES)}


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        ("billing", ["billing"]),
        (' "Billing." ', ["billing"]),
        ("**LOGIN**", ["login"]),
        ("Card lost", ["card_lost"]),
        ("sci/tech", ["Sci/Tech"]),
        ("The class is card lost.", ["card_lost"]),
        ("Category: cards", ["card"]),
        ("billing (not a login problem)", ["billing"]),
        ("billing, because the card was charged twice", ["billing"]),
        ("login\n\nExplanation: billing is never mentioned.", ["login"]),
        ('The message about a card belongs under "billing".', ["billing"]),
        ('{"label": "login", "reason": "it is about no card"}', ["login"]),
        ('```json\n{"label": "login"}\n```', ["login"]),
        ("<think>billing, or card?</think>login", ["login"]),
        ("This is not billing but login.", ["login"]),
        ('It is not "billing". It is "login".', ["login"]),
        ("I must pick billing, login or card. It might be billing. So it is login.", ["login"]),
        ("Could be billing. Hmm.</think>login", ["login"]),
        ('{"reason": "It mentions billing. But no.", "label": "login"}', ["login"]),
        ("It mentions billing in passing.\n\n**Answer:** login", ["login"]),
        ("non-billing", []),
        ("billing or login", ["billing", "login"]),
        ("login; billing", ["login", "billing"]),
        ("billing, login, card", []),
        ("It isn't really about billing.", []),
        ("I'm sorry, but I can't help with card details.", []),
        ("shipping", []),
        ("cardboard", []),
    ],
)
def test_an_answer_is_read_as_it_was_meant(answer, named):
    assert [CLASSES[number] for number in AnswerReader(NUMBERS)(answer)] == named


@pytest.mark.parametrize(
    ("classes", "answer", "named"),
    [
        (["spam", "not spam"], "This is not spam.", ["not spam"]),
        (["spam", "not spam"], "Answer: not spam", ["not spam"]),
        (["toxic", "ok"], "There is no toxic content", []),
        (["Refund", "Refund (partial)"], "Category: Refund (partial)", ["Refund (partial)"]),
        (["yes", "no"], "No.", ["no"]),
        (["yes", "no"], "yes or no", []),
        (["1", "2", "3"], "I rate it 2.", ["2"]),
        (["1", "2", "3"], "About 2.5", []),
        (["A", "B", "C"], 'This is a "B"', ["B"]),
        (["A", "B", "C"], "It is a puzzle", []),
        (["sorry", "thanks"], "Sorry", ["sorry"]),
    ],
)
def test_classes_that_are_also_common_words(classes, answer, named):
    read = AnswerReader({name: number for number, name in enumerate(classes)})
    assert [classes[number] for number in read(answer)] == named


def test_gaps_are_no_answers_and_what_cannot_be_read_is_named():
    cells, notes = pd.Series(["billing", None, "N/A", "shipping", "['login']"], name="old"), []
    assert read_suggestions(cells, NUMBERS, "a.csv", notes).to_dict() == {0: (0,), 3: (), 4: (1,)}
    assert notes == ['a.csv: no class could be read in 1 answer of "old": "shipping".']
    assert read_suggestions(pd.Series([1.0, None, 0.0]), {"0": 0, "1": 1}, "a.csv", notes).to_dict() == {
        0: (1,),
        2: (0,),
    }
    with pytest.raises(UserError, match='no answer in "old" names a class'):
        read_suggestions(cells[3:4], NUMBERS, "a.csv", notes)


def test_only_plain_and_common_answers_become_classes():
    answers = ["billing"] * 5 + ['"Login"', "login", "login"] + ["billing, login", "I can't say", "login (maybe)"] * 2
    answers += ["Category: billing", "It is login", '{"label": "login"}', "Not sure"] * 2
    assert sorted(suggested_classes(pd.Series([*answers, "typo"]))) == ["billing", "login"]
