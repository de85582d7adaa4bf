"""What someone who opens an exported model can find in it, and that it still predicts as the project does."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from bemps.tracking.models import save_model
from bemps_core.data.sources import Split
from bemps_core.encoders.tokenising import tokenise
from bemps_core.errors import UserError
from bemps_core.features.base import Vectors
from bemps_core.learners.base import Labels
from bemps_core.learners.forest import Forest
from bemps_core.model import Model
from bemps_core.storage.exported import CLASSIFIER, MANIFEST

SIGNATURE = "Quentin Zabrowski, Larkspur Mews 47, 020 7946 0583"
FACTORIES = """
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier

scaled = lambda: make_pipeline(StandardScaler(), LogisticRegression())
network = lambda: make_pipeline(StandardScaler(), MLPClassifier((8, 4), "tanh", tol=1))
searched = lambda: GridSearchCV(DecisionTreeClassifier(), {"max_depth": [2, 4]})
curved = lambda: make_pipeline(PolynomialFeatures(), LogisticRegression())
"""


def fitted_to_noise(name, seen):
    rows = np.random.default_rng(0).normal(size=(400, 4)).astype(np.float32)
    targets = np.array(seen)[rows[:100, : len(seen)].argmax(1)]
    return Forest(classifier=name).fit(Vectors.of(rows), Labels(np.arange(100), targets, 4), 0, 0), Vectors.of(rows)


@pytest.mark.parametrize("seen", [[2], [0, 3], [0, 1, 3]])
@pytest.mark.parametrize(
    "name",
    [
        None,
        *(f"sklearn.ensemble:{kind}Classifier" for kind in ("ExtraTrees", "GradientBoosting", "HistGradientBoosting")),
        *(f"sklearn.linear_model:{kind}" for kind in ("LogisticRegression", "RidgeClassifier")),
        "sklearn.svm:LinearSVC",
        "sklearn.discriminant_analysis:LinearDiscriminantAnalysis",
        *(f"factories:{kind}" for kind in ("scaled", "network", "searched")),
    ],
)
def test_a_classifiers_arrays_predict_as_it_does(write_module, name, seen):
    write_module("factories", FACTORIES)
    fitted, rows = fitted_to_noise(name, seen)
    np.testing.assert_allclose(fitted.without_rows().predict_proba(rows), fitted.predict_proba(rows), atol=1e-5)


@pytest.mark.parametrize("name", ["sklearn.neighbors:KNeighborsClassifier", "sklearn.svm:SVC", "factories:curved"])
def test_any_other_classifier_is_refused(write_module, name):
    write_module("factories", FACTORIES)
    with pytest.raises(UserError, match="cannot be exported"):
        fitted_to_noise(name, [0, 1])[0].without_rows()


def test_a_classifier_that_is_made_of_its_rows_still_predicts_in_its_project(make, things, tmp_path):
    truth = np.where(things["size"] > 0, "big", "small")
    model = make(things.assign(label=truth), classifier="sklearn.neighbors:KNeighborsClassifier").training().model
    assert (pd.concat(model.predictions(Split("new", things)))["prediction"] == truth).mean() > 0.9
    with pytest.raises(UserError, match="bemps predict PROJECT"):
        save_model(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", [None, "sklearn.ensemble:HistGradientBoostingClassifier"])
def test_no_threshold_is_a_rows_value_or_the_midpoint_of_two(name):
    fitted, rows = fitted_to_noise(name, [0, 1])
    arrays, values = fitted.without_rows().arrays(), rows.dense[:100].astype(float)
    splits = arrays["children"][:, 0] >= 0
    for feature, threshold in zip(arrays["features"][splits], arrays["thresholds"][splits], strict=True):
        assert threshold not in (values[:, feature, None] + values[:, feature]) / 2


def test_a_tree_with_a_loop_is_not_followed():
    fitted, rows = fitted_to_noise(None, [0, 1])
    arrays = fitted.without_rows().arrays()
    arrays["children"][0] = 0
    with pytest.raises(ValueError, match="loop"):
        Forest().load(arrays, 0, 0).predict_proba(rows)


@pytest.mark.parametrize("preset", ["forest", "fast"])
def test_a_tables_model_holds_no_cell(make, tmp_path, preset):
    generator = np.random.default_rng(0)
    mails, pay = generator.geometric(0.15, 120), generator.integers(2_000_000, 9_000_000, 120)
    rows = pd.DataFrame({"mail": [f"client{n}@firm.test" for n in mails], "pay": pay})
    labels = pd.Series(np.where(mails % 2, "odd", "even"))[:80]
    ours = make(rows.assign(label=labels), preset=preset, feature_columns=["mail", "pay"]).training().model
    save_model(ours, model := tmp_path / "model")

    stored = b"".join(file.read_bytes() for file in model.rglob("*.*"))
    assert not [cell for cell in ["firm.test", *map(str, pay)] if cell.encode() in stored]
    assert not [
        key for file in model.rglob("*.safetensors") for key, array in load_file(file).items() if len(array) == 80
    ]
    assert {file.suffix for file in (model / "code").rglob("*.*")} <= {".py", ".pyc"}
    assert json.loads((model / CLASSIFIER / MANIFEST).read_bytes())["format"] == 2
    predicted = pd.concat(Model.open(model).predictions(new := Split("new", rows[80:].reset_index(drop=True))))
    pd.testing.assert_frame_equal(predicted, pd.concat(ours.predictions(new)), atol=1e-5)
    assert (predicted["prediction"] == np.where(mails[80:] % 2, "odd", "even")).mean() > 0.7


def test_a_text_model_holds_neither_a_signature_nor_the_span_of_its_rows(make, messages, minilm, tmp_path):
    rows = messages[:80].copy()
    rows.loc[:11, "text"] += f" {SIGNATURE}"
    make(rows, model=minilm.folder).training().model.write(tmp_path / "model")
    fitted = Model.read(tmp_path / "model").featurizer.arrays()
    [private], pairs = (
        tokenise(minilm, [SIGNATURE]),
        {(code // 2**32 - 1, code % 2**32) for code in fitted["vocabulary"]},
    )
    assert pairs
    assert not pairs & set(pairwise(private))
    assert fitted["axes0"].shape[1] == rows["label"].nunique()


def test_the_papers_model_does_not_show_which_words_it_saw(make, messages, tiny_model, tmp_path):
    job = make(messages[:20], model=tiny_model, preset="paper", members=2, epochs=2, validation="none")
    with job.project.trained() as training:
        training.model.write(tmp_path / "model")
    tuned, pretrained = (
        load_file(tmp_path / "model" / name) for name in ("0.safetensors", "encoder/model.safetensors")
    )
    same = [name for name in tuned if name in pretrained and np.array_equal(tuned[name], pretrained[name])]
    assert same == ["distilbert.embeddings.word_embeddings.weight"]
