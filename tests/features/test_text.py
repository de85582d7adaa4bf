from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from bemps_core.data.labels import in_words
from bemps_core.encoders.language import MULTILINGUAL, foreign_languages, with_fitting_model
from bemps_core.encoders.networks import Device
from bemps_core.encoders.transformer import Encoder
from bemps_core.features.ngrams import fit_ngrams, weigh_ngrams
from bemps_core.features.text import TextFeaturizer
from bemps_core.learners.base import Labels
from bemps_core.learners.probe import Probe
from bemps_core.settings import PRESETS, Settings

GERMAN = ["Mein Paket ist immer noch nicht angekommen.", "Ich möchte mein Geld zurück, die Ware war beschädigt."]
JAPANESE = ["荷物がまだ届いていません。", "パスワードを忘れてしまいました。"]


def test_ngrams_are_tfidf_of_tokens_and_pairs():
    generator = np.random.default_rng(0)
    pool, new = ([generator.integers(most, size=n).tolist() for n in range(2, 60)] for most in (12, 15))
    reference = TfidfVectorizer(analyzer=lambda ids: [*map(str, [*ids, *pairwise(ids)])], min_df=5, sublinear_tf=True)
    ours, theirs = weigh_ngrams(fit_ngrams(pool), new), reference.fit(pool).transform(new)
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)


@pytest.mark.parametrize("place", [0, 4, 8])
@pytest.mark.parametrize("repeats", [2, 6, 50, 200])
def test_no_pair_of_a_repeated_passage_is_kept(repeats, place):
    passage, texts = list(range(500, 510)), np.random.default_rng(0).integers(3, 20, size=(200, 8)).tolist()
    texts[:repeats] = [[*text[:place], *passage, *text[place:]] for text in texts[:repeats]]
    vocabulary = fit_ngrams([[0, 1, *text, 2] for text in texts]).vocabulary
    assert not np.isin([vocabulary % 2**32, vocabulary // 2**32 - 1], passage[1:-1]).any()
    assert len(vocabulary) > 100


def test_the_words_that_texts_begin_with_are_kept_behind_a_prompt():
    fitted = fit_ngrams([[0, 1, 7, 8, 10 + n, 2] for n in range(6)] + [[0, 1, 9, 2]])
    assert np.diff(weigh_ngrams(fitted, [[7, 8], [8, 7]]).indptr).tolist() == [1, 0]


def test_class_names_alone_sort_the_rows(minilm, messages):
    classes = sorted(set(messages["label"]))
    pool = TextFeaturizer.fit(Encoder(minilm, 128, Device()), messages, messages[:0], classes).pool
    assert (np.array(classes)[(pool.dense @ pool.prior.names).argmax(1)] == messages["label"]).mean() > 0.65


@pytest.mark.parametrize(("pool", "classes"), [(["same"] * 5, 2), (["one"], 1), (["one", "two", "three"], 4)])
def test_a_pool_with_next_to_nothing_in_it_still_gives_probabilities(minilm, pool, classes):
    frames = pd.DataFrame({"text": pool}), pd.DataFrame({"text": ["new"]})
    view = TextFeaturizer.fit(Encoder(minilm, 128, Device()), *frames, list("abcd")[:classes])
    labels = Labels(np.array([0]), np.array([0]), classes)
    probs = Probe().fit(view.pool, labels, 0, 0).predict_proba(view.test)
    np.testing.assert_allclose(probs.sum(1), [1], atol=1e-5)


def test_a_name_is_read_as_words():
    assert in_words("card_notArrived", "It is late") == "card not Arrived: It is late"


@pytest.mark.parametrize(("foreign", "english", "code"), [(GERMAN, 0, "de"), (JAPANESE, 0, "ja"), (GERMAN, 100, "de")])
def test_other_languages_get_a_multilingual_encoder(messages, foreign, english, code):
    notes = []
    assert (
        with_fitting_model(Settings(), foreign * 25 + messages["text"].tolist()[:english], notes).model == MULTILINGUAL
    )
    assert f"{code} " in notes[0]
    assert MULTILINGUAL in notes[0]


def test_english_keeps_its_encoder_even_in_short_or_numeric_rows(messages):
    for texts in (
        messages["text"].tolist() + GERMAN,
        [" ".join(t.split()[:2]) for t in messages["text"]] + GERMAN[:1],
        ["12", "7"],
    ):
        notes = []
        assert (with_fitting_model(Settings(), texts, notes).model, notes) == (PRESETS["fast"]["model"], [])


@pytest.mark.parametrize("values", [{"preset": "paper"}, {"model": PRESETS["fast"]["model"]}])
def test_a_chosen_english_model_stays_with_a_warning(values):
    notes, settings = [], Settings(**values)
    assert with_fitting_model(settings, GERMAN, notes) == settings.resolved("text")
    assert "reads only English" in notes[0]


@pytest.mark.parametrize(
    ("texts", "code"),
    [
        (["Где мой заказ?", "Не могу войти в аккаунт", "Хочу отменить подписку"], "ru"),
        (["¿Dónde está?", "pedido roto", "quiero cancelar", "no puedo entrar", "muchas gracias"], "es"),
        (["I cannot find the button to cancel my order.", GERMAN[0]] * 300, "de"),
    ],
)
def test_short_or_interleaved_foreign_rows_are_noticed(texts, code):
    assert f"{code} " in foreign_languages(texts)
