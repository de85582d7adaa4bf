import numpy as np
import pandas as pd
import pytest

from bemps_core.learners.base import Labels, class_ceilings, under_ceilings


def ceilings(*counts):
    targets = np.repeat(np.arange(len(counts)), counts)
    return class_ceilings(Labels(np.arange(len(targets)), targets, len(counts)))


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((8, 8, 8, 0), [1, 1, 1, 4 / 25]),
        ((8, 8, 2, 1), [1, 1, 3 / 4, 2 / 3]),
        ((1, 1, 0, 0), [1, 1, 1 / 2, 1 / 2]),
        ((500, 3), [1, 1]),
        ((2, 2, 1), [1, 1, 1]),
    ],
)
def test_only_classes_that_are_far_behind_have_a_ceiling(counts, expected):
    np.testing.assert_allclose(ceilings(*counts), expected, rtol=1e-6)


def test_limited_probabilities_sum_to_one_and_still_rank_the_rows():
    probs, limits = np.random.default_rng(0).dirichlet([0.2] * 5, 500).astype("f"), ceilings(9, 9, 1, 0, 0)
    limited = under_ceilings(probs, limits)
    np.testing.assert_allclose(limited.sum(1), 1, atol=1e-5)
    assert (limited <= limits + 1e-6).all()
    untouched = (probs < 0.9 * limits).all(1)
    assert untouched.any()
    assert np.array_equal(limited[untouched], probs[untouched])
    claimed = (probs[:, 4] > 0.5) & (probs[:, 4] < 0.99)
    assert np.corrcoef(limited[claimed, 4], probs[claimed, 4])[0, 1] > 0.95


def test_among_many_classes_and_few_labels_a_name_still_decides():
    probs = np.random.default_rng(0).dirichlet([0.05] * 40, 300).astype("f")
    probs = probs[probs.max(1) > 0.6]
    limited = under_ceilings(probs, ceilings(*[1] * 15, *[0] * 25))
    assert np.array_equal(limited.argmax(1), probs.argmax(1))
    assert limited[:, 15:].max() <= 0.5


@pytest.fixture
def lacking(make, messages, minilm):
    """Makes a project with labels of three classes, and `slips` wrong ones of the fourth, which its name fits."""

    def make_lacking(slips=0, **values):
        known = messages[messages["label"] != "login"].groupby("label").head(8).index
        labels = messages["label"].where(messages.index.isin(known))
        labels[known[:slips]] = "login"
        rows = pd.DataFrame({"text": messages["text"], "label": labels})
        return make(rows, sorted(set(messages["label"])), **{"model": minilm.folder} | values)

    return make_lacking


@pytest.mark.parametrize("preset", ["fast", "forest", "paper"])
def test_no_learner_is_confident_of_a_class_without_labels(lacking, messages, tiny_model, preset):
    values = {"model": tiny_model, "epochs": 1, "members": 2} if preset == "paper" else {}
    training = lacking(preset=preset, **values).training()
    model = training.model
    for probs in (training.probabilities(), model.probabilities(messages[["text"]])):
        assert probs[:, model.classes.index("login")].max() <= 4 / 25 + 1e-6
        assert model.classes.index("login") not in probs.argmax(1)


@pytest.mark.parametrize(("slips", "most"), [(1, 2 / 3), (2, 3 / 4)])
def test_a_slip_does_not_make_a_class_certain(lacking, slips, most):
    assert lacking(slips).training().probabilities()[:, 2].max() <= most + 1e-6


def test_batches_and_strategies_still_look_for_the_class(lacking, messages, write_module):
    write_module(
        "likeliest",
        "def pick(pool, n):\n    assert pool.mean[:, 2].max() > 0.5\n    return pool.top(pool.mean[:, 2], n)",
    )
    truth, job = dict(zip(messages["text"], messages["label"], strict=True)), lacking(random_share=0)
    assert list(job.read(*job.next())["text"].map(truth)).count("login") >= 3
    job = lacking(random_share=0, strategies=["likeliest:pick"])
    assert list(job.read(*job.next())["text"].map(truth)).count("login") >= 8
