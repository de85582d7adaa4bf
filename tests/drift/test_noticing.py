"""Which new rows raise an alarm, in a project and in an export, and what the export's summary gives away."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bemps_core.drift.columns import steady_columns
from bemps_core.drift.moments import Moments
from bemps_core.drift.reference import Sample, Summary

TOPICS = np.random.default_rng(0).normal(size=(40, 24)) * 1.5


def rows_of(topics, seed, shift=0.0):
    values = TOPICS[topics] + np.random.default_rng(seed).normal(size=(len(topics), 24)) + shift
    return pd.DataFrame(values).add_prefix("x")


def usual(rows, seed, shift=0.0):
    return rows_of(np.random.default_rng(seed).integers(4, size=rows), seed, shift)


def sample_of(pool, types=None):
    return Sample.of(pool, [pool], None, dict.fromkeys(pool, "number") | (types or {}))


@pytest.fixture(scope="module")
def sample():
    return sample_of(usual(2000, 1))


@pytest.fixture(scope="module", params=["project", "export"])
def reference(request, sample):
    return sample if request.param == "project" else Summary.load(None, sample.summary().arrays())


@pytest.mark.parametrize("share", [0.1, 0.2, 1])
def test_a_new_topic_is_counted_and_gives_the_examples(reference, share):
    count = round(500 * share)
    unlike = reference.unlike(pd.concat([rows_of([9] * count, 2), usual(500 - count, 3)], ignore_index=True))
    assert (unlike.rows, unlike.share) == (500, pytest.approx(share, abs=0.06))
    assert [int(example.split()[2]) <= count for example in unlike.examples] == [True] * 3


def test_a_project_notices_many_small_topics_at_once(sample):
    new = pd.concat([rows_of(np.arange(4, 40).repeat(2), 2), usual(428, 3)], ignore_index=True)
    assert sample.unlike(new).share == pytest.approx(0.144, abs=0.06)


@pytest.mark.parametrize("rows", [20, 100, 500])
def test_ordinary_rows_seldom_raise_an_alarm(reference, rows):
    assert sum(bool(reference.unlike(usual(rows, seed))) for seed in range(10, 50)) <= 2


@pytest.mark.parametrize(
    "new",
    [
        pytest.param(lambda: rows_of([9] * 5, 2), id="five rows"),
        pytest.param(lambda: usual(0, 2), id="none"),
        pytest.param(lambda: usual(50, 2) * np.nan, id="empty rows"),
        pytest.param(lambda: usual(100_000, 2, shift=0.05), id="a trivial difference"),
        pytest.param(lambda: pd.concat([usual(300, 2), *[rows_of([9], 3)] * 200]), id="one odd row, repeated"),
        pytest.param(lambda: pd.concat([usual(40, 2)] * 50), id="all rows repeated"),
        pytest.param(lambda: usual(2000, 1), id="the pool"),
    ],
)
def test_these_raise_no_alarm(reference, new):
    assert reference.unlike(new().reset_index(drop=True)) is None


def test_a_project_is_not_alarmed_by_other_shares_of_its_classes_or_by_its_own_rare_rows():
    sample = sample_of(
        pd.concat([usual(2000, 1), rare := rows_of([9] * 25, 4)], ignore_index=True).sample(frac=1, random_state=0)
    )
    assert sample.unlike(pd.concat([usual(300, 2), rows_of([0] * 200, 3)], ignore_index=True)) is None
    assert sample.unlike(rare) is None


def test_repeats_count_towards_the_share(sample):
    new = pd.concat([*[rows_of([9] * 50, 2)] * 6, usual(300, 3)], ignore_index=True)
    assert sample.unlike(new).share == pytest.approx(0.5, abs=0.06)


def test_columns_that_move_on_by_themselves_are_not_compared():
    generator, places = np.random.default_rng(0), np.arange(300)
    numbers = {
        "size": generator.normal(size=300),
        "pay": generator.lognormal(12, 1, 300).round(),
        "stamp": 1.7e9 + generator.permutation(300) * 60.0,
        "elapsed": places / 7 + generator.normal(size=300),
        "InvoiceNo": generator.integers(50, size=300),
        "opened": generator.integers(20_000, 20_030, 300),
    }
    words = {"colour": np.sort(generator.choice(["red", "blue"], 300)), "run": [f"W{n // 50}" for n in places]}
    types = dict.fromkeys(numbers, "number") | dict.fromkeys(words, "category") | {"opened": {"type": "date"}}
    pool = pd.DataFrame(numbers | words).sample(frac=1, random_state=0)
    assert steady_columns(pool, types) == ["size", "pay", "colour"]


def test_a_pool_that_is_tiny_or_has_only_such_columns_compares_nothing():
    assert sample_of(usual(30, 1)) is None
    assert sample_of(pd.DataFrame({"week": np.arange(300.0)})) is None


def test_a_table_of_few_values_and_a_wide_one_are_compared_too():
    def picked(rows, colours, seed):
        generator = np.random.default_rng(seed)
        return pd.DataFrame(
            {"colour": generator.choice(colours, rows), "size": generator.integers(40, size=rows) * 1.0}
        )

    sample = sample_of(picked(1000, ["red", "blue"], 0), {"colour": "category"})
    assert sample.unlike(picked(1000, ["red", "blue"], 1)) is None
    unlike = sample.unlike(picked(1000, ["red", "blue", "teal"], 1))
    assert unlike.share == pytest.approx(1 / 3, abs=0.1)
    assert all('("colour": "teal"' in example for example in unlike.examples)

    pool, new = (pd.DataFrame({"vector": list(np.random.default_rng(n).normal(size=(n, 800)))}) for n in (300, 100))
    sample = sample_of(pool, {"vector": 800})
    assert sample.unlike(new) is None
    assert sample.unlike(new.map(lambda vector: vector + 3 * (np.arange(800) > 700))).share > 0.9


@pytest.mark.parametrize("rows", [60, 5000])
def test_a_table_whose_common_rows_keep_coming_raises_no_alarm(rows):
    def skewed(rows, seed):
        values = np.random.default_rng(seed).zipf(1.6, (rows, 2)).clip(max=[300, 12])
        return "c" + pd.DataFrame(values, columns=["shop", "item"]).astype(str)

    sample = sample_of(skewed(3000, 0), {"shop": "category", "item": "category"})
    assert [one.unlike(skewed(rows, 1)) for one in (sample, sample.summary())] == [None, None]


@pytest.mark.parametrize("rows", [100, 1000])
def test_blurred_moments_do_not_show_which_rows_they_are_of(rows):
    """The test knows the distribution of the rows exactly, which is more than anyone would."""
    vectors = np.random.default_rng(0).normal(size=(2 * rows, 384)).astype(np.float32)

    def told_apart(moments):
        by_covariance = ((vectors @ (moments.covariance - np.eye(384))) * vectors).sum(1)
        return [roc_auc_score(np.arange(2 * rows) < rows, score) for score in (by_covariance, vectors @ moments.mean)]

    assert told_apart(Moments.of(vectors[:rows]))[0] > 0.99
    assert max(told_apart(Moments.blurred(vectors[:rows]))) < 0.7
