import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from bemps_core.features.base import Vectors
from bemps_core.features.table import TableFeaturizer
from bemps_core.learners.base import Labels
from bemps_core.learners.forest import Forest
from bemps_core.learners.probe import Probe

ROWS, KNOWN = 1000, 200
SIZE, OTHER, CHANCE = np.random.default_rng(0).normal(size=(3, ROWS))
LAST = np.arange(ROWS) == ROWS - 1
MESSY = {
    "one outlier": (np.where(LAST, 1e30, SIZE), SIZE > 0),
    "outliers both ways": (np.where(abs(CHANCE) > 2, CHANCE * 1e12, SIZE), SIZE > 0),
    "a flag with an outlier": (np.where(LAST, 1e9, SIZE > 0), SIZE > 0),
    "a rating among noise": (np.where(CHANCE > 1.3, CHANCE * 1e9, SIZE.round()), SIZE > 0.5),
    "a heavy tail": (np.exp(8 * SIZE), SIZE > -0.5),
    "two heavy tails": (np.sinh(10 * SIZE), SIZE > 0.3),
    "a sentinel in most rows": (np.where(CHANCE < 0.3, -999_999_999, SIZE), (CHANCE >= 0.3) & (SIZE > 0)),
    "a sentinel beside the boundary": (np.where(CHANCE < -0.5, -1e12, SIZE), (CHANCE < -0.5) | (SIZE > -1.6)),
    "a sentinel that says nothing": (np.where(CHANCE > 1.5, 999, SIZE.round()), SIZE > 0.5),
    "mostly zero": (np.where(CHANCE < 0.8, 0, np.exp(SIZE)), (CHANCE >= 0.8) & (SIZE > 0)),
    "timestamps": (1.7e12 + (1000 * SIZE).round(), SIZE > 0),
    "timestamps or zero": (np.where(CHANCE < 0, 0, 1.7e12 + (1000 * SIZE).round()), (CHANCE >= 0) & (SIZE > 0)),
    "tiny": (1e-60 * SIZE, SIZE > 0),
    "gaps": (np.where(CHANCE < 0, np.nan, SIZE), (CHANCE < 0) | (SIZE > 0)),
}


def fitted(pool):
    return TableFeaturizer.fit(None, pool, pool[:0], []).featurizer


def features(**columns):
    frame = pd.DataFrame(columns)
    return fitted(frame).transform(frame).dense


def accuracy(learner, pool, truth):
    vectors, labels = Vectors.of(pool), Labels(np.arange(KNOWN), truth[:KNOWN].astype(int), 2)
    probs = learner.fit(vectors, labels, 0, 0).predict_proba(vectors[KNOWN:])
    return (probs.argmax(1) == truth[KNOWN:]).mean()


def plain(estimator, matrix, truth):
    return estimator.fit(matrix[:KNOWN], truth[:KNOWN]).score(matrix[KNOWN:], truth[KNOWN:])


@pytest.mark.parametrize("kind", MESSY)
def test_no_value_spoils_a_column(kind):
    column, truth = MESSY[kind]
    ours, forest = features(column=column, other=OTHER), RandomForestClassifier(30, random_state=0)
    reference = plain(forest, np.column_stack([column, OTHER]), truth)
    assert accuracy(Forest(trees=30), ours, truth) > max(0.93, reference - 0.015)
    assert plain(KNeighborsClassifier(1), ours, truth) > 0.9
    assert accuracy(Probe(), ours, truth) > 0.85


@pytest.mark.parametrize("count", [5, 60, 150])
def test_many_categories_are_learnt_as_a_plain_forest_learns_them(count):
    codes = np.random.default_rng(0).integers(count, size=ROWS)
    truth, one_hot = codes % 2 == 0, np.column_stack([np.eye(count)[codes], OTHER])
    reference = plain(RandomForestClassifier(random_state=0), one_hot, truth)
    assert accuracy(Forest(), features(shop=[f"shop {n}" for n in codes], other=OTHER), truth) > reference - 0.03


def test_groups_that_lie_far_apart_stay_apart():
    is_far = np.arange(ROWS) < 40
    ours = features(column=SIZE + 25 * is_far)
    assert cdist(ours[is_far], ours[~is_far]).min() > pdist(ours[~is_far]).max()


def test_values_that_never_come_again_add_no_noise():
    assert features(name=[f"name {n}" for n in range(ROWS)], size=SIZE).shape == (ROWS, 1)


def test_one_wild_embedding_leaves_the_others_apart():
    vectors = np.column_stack([SIZE, OTHER, np.where(LAST, 1e30, CHANCE)]).astype(np.float32)
    ours = features(vector=list(vectors))
    assert accuracy(Probe(), ours, SIZE > 0) > 0.95
    assert np.linalg.norm(ours, axis=1).max() < 10


@given(st.lists(st.floats(-3e38, 3e38), min_size=1, max_size=60), st.floats(-1e308, 1e308))
def test_order_is_kept_and_no_row_lies_far_away(values, new):
    featurizer = fitted(pd.DataFrame({"column": values}))
    placed = featurizer.transform(pd.DataFrame({"column": sorted([*values, new])})).dense[:, 0]
    assert (np.diff(placed) >= -1e-6).all()
    assert abs(placed).max() < 6


@pytest.mark.parametrize("column", [SIZE.clip(-2, 2), np.linspace(1e6, 2e6, ROWS), np.arange(ROWS) % 7])
def test_an_ordinary_column_stays_linear(column):
    assert np.corrcoef(features(column=column)[:, 0], column)[0, 1] > 0.9999


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1000.0, 3000.0, 5000.0], [0.5, 1, 0.5]),
        (["a", "b", "a"], [1, 0, 1]),
        (["a", None, None], [1, 1, 0]),
        ([0.0, np.nan, 2.0], [1.25**0.5, 1, 1.25**0.5]),
        ([7.0, 7.0, 7.0], [0, 0, 0]),
        ([np.nan, np.nan, np.nan], [0, 0, 0]),
    ],
)
def test_every_column_spans_about_one(values, expected):
    assert pdist(features(column=values * 10)[:3]) == pytest.approx(expected, abs=1e-6)


def test_an_embedding_keeps_its_geometry():
    vectors = np.random.default_rng(0).normal(size=(6, 5)).astype(np.float32) * [1, 10, 100, 1, 1]
    ratios = pdist(features(column=list(vectors))) / pdist(vectors)
    assert ratios == pytest.approx(ratios[0], rel=1e-4)


def test_the_test_set_shapes_nothing():
    pool = pd.DataFrame({"n": [1.0, 2, 3], "c": ["a", "b", "a"]})
    strange = TableFeaturizer.fit(None, pool, pd.DataFrame({"n": [np.nan, 1e300], "c": ["z", None]}), [])
    assert np.array_equal(strange.pool.dense, fitted(pool).transform(pool).dense)
    assert np.isfinite(strange.test.dense).all()


def test_the_scaling_quotes_no_cell_and_knows_no_rare_value():
    pay = (60_000 + 9000 * SIZE).round(2)
    pool = pd.DataFrame({"pay": pay, "account": 48151623.0, "town": ["Oakby"] * 990 + ["Elmby", "Ashby"] * 5})
    first, second = fitted(pool).scaling, fitted(pool).scaling
    assert not {*map(float, re.findall(r"\d+\.\d+", text := json.dumps(first)))} & {*pay, 48151623.0}
    assert "by" not in text
    assert len(first["town"]["hashes"]) == 1
    assert not any(first["town"]["centre"][1:])
    assert first["town"]["hashes"] != second["town"]["hashes"]
    assert np.array_equal(*(TableFeaturizer(scaling).transform(pool).dense for scaling in (first, second)))
