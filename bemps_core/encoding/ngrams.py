"""TF-IDF of single tokens and pairs of them. They cover a whole text, however much the encoder reads of it.

The encoder's own tokenizer cuts the words, which suits any script and gives unknown words their pieces.
"""

from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bemps_core.learners.base import Arrays

_VOCABULARY = 2**16


def fit_ngrams(tokens: list[list[int]]) -> Arrays:
    """The commonest n-grams among those in two rows or more, and their inverse document frequencies."""
    rows, codes = _occurrences(tokens)
    distinct, columns = np.unique(codes, return_inverse=True)
    frequencies = np.bincount(_counts(rows, columns, len(tokens), len(distinct)).indices)
    commonest = np.argsort(-frequencies, kind="stable")[:_VOCABULARY]
    kept = np.sort(commonest[frequencies[commonest] >= min(2, frequencies.max())])
    idf = 1 + np.log((1 + len(tokens)) / (1 + frequencies[kept]))
    return {"vocabulary": distinct[kept], "idf": idf.astype(np.float32)}


def weigh_ngrams(fitted: Arrays, tokens: list[list[int]]) -> csr_array:
    """[rows, vocabulary], each row of length 1."""
    vocabulary = fitted["vocabulary"]
    rows, codes = _occurrences(tokens)
    columns = np.searchsorted(vocabulary, codes).clip(max=len(vocabulary) - 1)
    known = vocabulary[columns] == codes
    matrix = _counts(rows[known], columns[known], len(tokens), len(vocabulary))
    matrix.data = (1 + np.log(matrix.data)) * fitted["idf"][matrix.indices]
    matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(1)), np.diff(matrix.indptr))
    return matrix


def _occurrences(tokens: list[list[int]]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each n-gram's row and code. Pairs with the special tokens say how a text begins and ends."""
    ids = np.fromiter(chain.from_iterable(tokens), np.int64)
    rows = np.repeat(np.arange(len(tokens)), [len(row) for row in tokens])
    inside = rows[1:] == rows[:-1]
    pairs = (ids[:-1] + 1 << 32) + ids[1:]
    return np.concatenate([rows, rows[1:][inside]]), np.concatenate([ids, pairs[inside]])


def _counts(rows: NDArray[np.int64], columns: NDArray[np.intp], *shape: int) -> csr_array:
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
