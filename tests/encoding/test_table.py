import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from bemps_core.encoding.table import table_vectors


def distances(values):
    frame = pd.DataFrame({"column": values})
    return pdist(table_vectors(frame, frame)["pool"])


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
    assert distances(values) == pytest.approx(expected, abs=1e-6)


def test_an_embedding_keeps_its_geometry():
    vectors = np.random.default_rng(0).normal(size=(6, 5)).astype(np.float32) * [1, 10, 100, 1, 1]
    ratios = distances(list(vectors)) / pdist(vectors)
    assert ratios == pytest.approx(ratios[0], rel=1e-4)


def test_the_test_set_shapes_nothing():
    pool = pd.DataFrame({"n": [1.0, 2, 3], "c": ["a", "b", "a"]})
    strange = table_vectors(pool, pd.DataFrame({"n": [np.nan, 1e300], "c": ["z", None]}))
    assert np.array_equal(strange["pool"], table_vectors(pool, pool)["pool"])
    assert np.isfinite(strange["test"]).all()
