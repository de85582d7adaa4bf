import enum
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from bemps import Classifier, DataWarning, Project
from bemps_core.encoders import language

FEW_TREES = {"trees": 10}
Size = enum.Enum("Size", ["BIG", "SMALL"])


@parametrize_with_checks([Classifier(settings=FEW_TREES)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_is_the_model_that_a_project_trains(messages, tiny_model, tmp_path):
    rows = messages[:80].sort_values("label", ignore_index=True)
    rows["label"] = rows["label"].where(rows.index % 3 == 0)
    project = Project.create(tmp_path / "job", rows, model=tiny_model, descriptions={"login": "Signing in"})
    fitted = Classifier(model=tiny_model, descriptions={"login": "Signing in"}).fit(rows["text"], rows["label"])
    texts = list(messages["text"][80:100])
    assert fitted.predict_proba(texts) == pytest.approx(project.model().predict_proba(texts), abs=1e-4)


def test_the_papers_networks_are_those_of_a_project_too(messages, tiny_model, tmp_path):
    rows, own = (
        messages[:40].sort_values("label"),
        {"members": 2, "epochs": 10, "validation": "none", "learning_rate": 0.01},
    )
    project = Project.create(tmp_path / "job", rows, preset="paper", model=tiny_model, **own)
    fitted = Classifier(preset="paper", model=tiny_model, settings=own).fit(rows["text"], rows["label"])
    texts = list(messages["text"][80:100])
    probs = pickle.loads(pickle.dumps(fitted)).predict_proba(texts)
    assert probs == pytest.approx(project.model().predict_proba(texts), abs=1e-4)
    assert probs.std() > 0.01


def test_texts_come_in_any_form_and_survive_a_pickle(messages, tiny_model):
    texts, labels = messages["text"][:40], messages["label"][:40]
    forms = [list(texts), texts.to_numpy(str), texts.set_axis([3] * 40), texts.to_frame("x"), texts.to_numpy()[:, None]]
    expected = Classifier(model=tiny_model).fit(texts, labels).predict_proba(texts)
    for one, other in zip(forms, [*forms[1:], forms[0]], strict=True):
        fitted = pickle.loads(pickle.dumps(Classifier(model=tiny_model).fit(one, list(labels))))
        assert fitted.predict_proba(other) == pytest.approx(expected, abs=1e-5)


@pytest.mark.filterwarnings("error")
def test_a_few_labels_go_far_with_unlabelled_rows_and_class_names(messages, minilm):
    few = messages["label"].where(messages.groupby("label").cumcount() < 2)
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["text"])), Classifier(model=minilm.folder))
    named = pipeline.fit(messages, few).score(messages, messages["label"])
    codes = {name: code for code, name in enumerate(messages["label"].unique())}
    numbered = clone(pipeline).fit(messages, few.map(codes)).score(messages, messages["label"].map(codes))
    alone = clone(pipeline).fit(messages[few.notna()], few.dropna().map(codes))
    assert named > 0.85
    assert named > numbered > alone.score(messages, messages["label"].map(codes))


def test_other_languages_get_the_multilingual_encoder(monkeypatch, tiny_model):
    monkeypatch.setattr(language, "MULTILINGUAL", tiny_model)
    texts = ["Mein Paket ist leider immer noch nicht angekommen", "Ich kann mich seit gestern nicht mehr anmelden"]
    assert Classifier().fit(texts, ["a", "b"]).notes_[0].endswith(f"so the encoder is {tiny_model}.")


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
@pytest.mark.parametrize("pair", [(7, -1), (True, False), ("1", "01"), ("a", 2), ((1, 2), (3, 4)), tuple(Size)])
def test_labels_come_back_as_they_were(things, pair, gap):
    labels = [gap if at % 2 else pair[size < 0] for at, size in enumerate(things["size"])]
    fitted = Classifier(settings=FEW_TREES).fit(things, labels)
    predicted = fitted.predict(pd.DataFrame({"weight": 0, "size": [2, -2]})).tolist()
    assert (predicted, list(map(type, predicted))) == (list(pair), list(map(type, pair)))
    assert fitted.score(things, labels) > 0.95


def test_a_table_is_searched_and_cross_validated(table_file):
    rows = pd.read_csv(table_file)
    labels = rows.pop("label")
    search = GridSearchCV(Classifier(), {"preset": ["forest", "fast"]}, cv=2, error_score="raise").fit(rows, labels)
    assert search.best_score_ > 0.9
    some = labels.where(rows.index % 2 == 0)
    assert cross_val_score(Classifier(settings=FEW_TREES), rows, some, cv=KFold(2), error_score="raise").min() > 0.8


def test_earlier_steps_may_give_arrays_or_sparse_matrices(things, messages):
    scaled = make_pipeline(StandardScaler(), Classifier(settings=FEW_TREES))
    assert cross_val_score(scaled, things[["size", "weight"]], things["size"] > 0, cv=2).min() > 0.9
    counted = make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4)), Classifier())
    assert cross_val_score(counted, messages["text"], messages["label"], cv=2, error_score="raise").min() > 0.6


def test_an_empty_text_is_left_out_and_gets_the_commonest_class(tiny_model):
    with pytest.warns(DataWarning, match="Left out 1 labelled row"):
        fitted = Classifier(model=tiny_model).fit(["late", "lost", "password", None], ["b", "b", "a", "a"])
    assert list(fitted.predict(["", None])) == ["b", "b"]
