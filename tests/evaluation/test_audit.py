"""The figures that a random sample gives, in made-up worlds where the truth is known."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression

from bemps_core.errors import UserError
from bemps_core.evaluation.audit import Audit, Check, fit_logistic, stand_for
from bemps_core.evaluation.automation import level_of, promises
from bemps_core.evaluation.intervals import wilson
from bemps_core.evaluation.shares import corrected_shares

CONFIDENCES = 0.5 + 0.5 * ((np.arange(200) + 0.5) / 200) ** 0.25
WORLDS = {
    "calibrated": CONFIDENCES,
    "too sure": CONFIDENCES**3,
    "labellers err": 0.96 * CONFIDENCES,
    "confidence means nothing": np.full(200, 0.89),
}


def audits(chance, n, count=300):
    generator = np.random.default_rng(0)
    for rows in generator.integers(200, size=(count, n)):
        wrong = generator.random(n) > chance[rows]
        yield Audit([Check(0, *one) for one in zip(CONFIDENCES[rows], wrong * 1, strict=True)], CONFIDENCES.tolist())


@pytest.mark.parametrize(("right", "n"), [(0, 1), (7, 10), (196, 200), (50, 50)])
def test_without_confidences_the_interval_is_wilsons(right, n):
    expected = binomtest(right, n).proportion_ci(method="wilson")
    for ours in (wilson(right, n), Audit([Check(0, 0, int(row >= right)) for row in range(n)]).accuracy()):
        assert (ours["low"], ours["high"]) == pytest.approx(expected, abs=1e-6)


def test_the_logistic_fit_is_scikit_learns():
    generator = np.random.default_rng(0)
    inputs, right, weights = generator.normal(size=(60, 3)), generator.integers(2, size=60), generator.random(60)
    theirs = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-9).fit(inputs, right, weights).coef_[0]
    assert fit_logistic(inputs, right, weights, np.zeros(3), 2 * np.eye(3))[0] == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("n", [25, 130])
def test_the_interval_holds_however_good_the_confidences_are(world, n):
    figures = [audit.accuracy() for audit in audits(WORLDS[world], n)]
    assert np.mean([one["low"] <= WORLDS[world].mean() <= one["high"] for one in figures]) > 0.9


def test_telling_confidences_narrow_the_interval():
    def width(audit):
        return audit.accuracy()["high"] - audit.accuracy()["low"]

    ratios = [width(audit) / width(Audit(audit.sample)) for audit in audits(WORLDS["too sure"], 130, 50)]
    assert np.mean(ratios) < 0.95


def test_unanswered_rows_can_be_right_or_wrong():
    figures = Audit([Check(0, 0, 0)] * 80 + [Check(0, 0, None)] * 20).accuracy()
    assert (figures["low"], figures["high"], figures["n"]) == pytest.approx((wilson(80, 100)["low"], 1, 80))


def test_a_priority_samples_rows_stand_for_as_many_unless_they_have_more_copies():
    assert stand_for(np.array([1, 40, 2, 1]), 100) == pytest.approx([0.2, 0.4, 0.2, 0.2])
    assert stand_for(np.array([1, 3]), 4) == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize("world", WORLDS)
def test_a_promise_is_seldom_broken(world):
    chance, levels = WORLDS[world], [0.8, 0.9, 0.95]
    broken = [
        [one.threshold is not None and chance[one.threshold <= CONFIDENCES].mean() < one.min_accuracy for one in made]
        for made in (promises(audit, levels) for audit in audits(chance, 300, 150))
    ]
    assert np.mean(broken, 0).max() < 0.14


def test_most_of_what_could_be_automated_is():
    best = (CONFIDENCES[::-1].cumsum() / np.arange(1, 201) >= 0.92).mean()
    assert np.mean([promises(audit, [0.92])[0].share for audit in audits(CONFIDENCES, 350, 30)]) > 0.7 * best


def test_a_promise_that_cannot_be_made_yet_says_what_it_would_take():
    def promise(right, wrong=0):
        return promises(Audit([Check(0, 1, 0)] * right + [Check(0, 1, 1)] * wrong, [1] * 200), [0.98])[0]

    early = promise(30)
    assert (early.threshold, early.share) == (None, 0)
    assert promise(30 + early.audit)[1:] == (1, 1, None)
    assert promise(25, wrong=5)[1:] == (None, 0, None)


@pytest.mark.parametrize("label", [1, None])
def test_a_frequent_row_that_is_not_known_to_be_right_stays_under_the_threshold(label):
    sample = [Check(0, confidence, 0) for confidence in CONFIDENCES]
    [promise] = promises(Audit(sample, CONFIDENCES.tolist(), [Check(0, 0.9, label, 0.8)]), [0.9])
    assert promise.threshold > 0.9
    assert 0.1 < promise.share < 0.2


def test_an_accuracy_is_never_rounded_down():
    assert [level_of(wanted) for wanted in (0.95, 0.951, 0.57, 0.999)] == [0.95, 0.96, 0.57, 0.999]
    for wanted in (95, 1, 0.2, float("nan"), "high"):
        with pytest.raises(UserError, match=r"such as 0\.95"):
            level_of(wanted)


def test_shares_are_corrected_for_a_model_that_favours_a_class():
    truth, confusion = np.array([0.6, 0.37, 0.03]), np.array([[0.9, 0.05, 0.05], [0.1, 0.9, 0], [0.2, 0, 0.8]])
    joint, generator, held, means = truth[:, None] * confusion, np.random.default_rng(0), [], []
    for cells in generator.choice(9, (200, 130), p=joint.ravel()):
        sample = [Check(cell % 3, 0, cell // 3) for cell in cells]
        shares, lows, highs = np.array(list(corrected_shares(dict(enumerate(joint.sum(0))), sample).values())).T
        assert shares.sum() == pytest.approx(1)
        held.append((lows <= truth) & (truth <= highs))
        means.append(shares)
    assert np.mean(held, 0).min() > 0.9
    assert np.mean(means, 0) == pytest.approx(truth, abs=0.006)
