import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

from bemps_core import select
from bemps_core.acquisition.arrays import dense_features
from bemps_core.acquisition.strategies import FEATURES, STRATEGIES
from bemps_core.errors import UserError

READERS = [name for name, strategy in STRATEGIES.items() if set(FEATURES) & set(strategy.needs)]


def words(rows, width, topics=5):
    """Like TF-IDF: row r has 10 of the 30 words of topic r % topics, and 10 of any."""
    generator = np.random.default_rng(0)
    topical = np.arange(rows)[:, None] % topics * 30 + generator.integers(30, size=(rows, 10))
    columns = np.hstack([topical, generator.integers(width, size=(rows, 10))]).ravel()
    places = np.arange(rows).repeat(20), columns
    return normalize(sparse.csr_array((generator.uniform(0.5, 1, 20 * rows), places), (rows, width)))


@pytest.mark.parametrize("name", [*READERS, "margin", "random"])
@pytest.mark.parametrize("width", [200, 50_000])
def test_sparse_features_give_the_batch_of_dense_ones(ensemble, name, width):
    # Rows with no word in common are equally far apart. A word that all have, more or less, breaks those ties.
    features = sparse.hstack([words(60, width), np.linspace(0.1, 1, 60)[:, None]])
    dense = features.toarray()
    arguments = {"probs": ensemble(3, 60, 3), "labelled": range(5)}
    expected = select(name, 3, features=dense[:, dense.any(0)], **arguments)
    assert select(name, 3, features=features, **arguments).tolist() == expected.tolist()


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix, sparse.lil_matrix])
@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
@pytest.mark.parametrize("width", [200, 3000])
def test_any_kind_of_sparse_matrix_keeps_its_inner_products(kind, dtype, width):
    counts = (10 * words(20, width).toarray()).astype(dtype)
    dense = dense_features(kind(counts))
    np.testing.assert_allclose(dense @ dense.T, counts.astype(float) @ counts.T, atol=1e-3)


def test_a_large_sparse_matrix_keeps_its_topics_in_little_memory():
    features = words(4000, 2**20)
    tracemalloc.start()
    rows = select("embedding-kmeans", 5, features=features)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sorted(rows % 5) == [0, 1, 2, 3, 4]
    assert peak < 400e6


@pytest.mark.parametrize("shape", [(5, 3000), (3000, 3000)])
def test_rows_without_a_word_are_harmless(shape):
    assert len(select("core-set", 3, features=sparse.csr_array(shape))) == 3


def test_a_sparse_matrix_gives_the_size_of_the_pool():
    assert len(select("random", 9, features=sparse.eye(4, 10**6))) == 4


@pytest.mark.parametrize(("features", "message"), [(sparse.eye(4) * np.nan, "NaN"), (sparse.eye(3), "4 rows")])
def test_bad_sparse_features_are_named(ensemble, features, message):
    with pytest.raises(UserError, match=f"^features .*{message}"):
        select("badge", 2, probs=ensemble(1, 4, 2), features=features)
