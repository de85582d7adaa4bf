"""TF-IDF of single tokens and pairs of them. They cover a whole text, however much the encoder reads of it.

The encoder's own tokenizer cuts the words, which suits any script and gives unknown words their pieces.
"""

from collections.abc import Iterable
from itertools import chain, takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

_VOCABULARY = 2**16
_ROWS = 5
_NEIGHBOURS = 3
_PAIR = 2**32


class Ngrams(NamedTuple):
    vocabulary: NDArray[np.int64]
    """The n-grams' codes, in order."""
    idf: NDArray[np.float32]


def fit_ngrams(tokens: list[list[int]]) -> Ngrams:
    """The commonest n-grams among those that are in free use, and their inverse document frequencies.

    The vocabulary goes into exported models, where the pairs of a passage could be chained back together. So an n-gram
    must be in several rows, and must follow and precede several different tokens. Inside a signature or a pasted
    paragraph it has one neighbour on each side, however many rows repeat it.
    """
    rows, codes = _occurrences(tokens)
    distinct, columns = np.unique(codes, return_inverse=True)
    frequencies = np.bincount(_counts(rows, columns, len(tokens), len(distinct)).indices)
    variety = np.min([np.bincount(np.unique(columns * _PAIR + side) // _PAIR) for side in _neighbours(tokens)], 0)
    free = np.flatnonzero((frequencies >= _ROWS) & (variety >= _NEIGHBOURS))
    kept = np.sort(free[np.argsort(-frequencies[free], kind="stable")[:_VOCABULARY]])
    idf = 1 + np.log((1 + len(tokens)) / (1 + frequencies[kept]))
    return Ngrams(distinct[kept], idf.astype(np.float32))


def weigh_ngrams(ngrams: Ngrams, tokens: list[list[int]]) -> csr_array:
    """[rows, vocabulary], each row of length 1."""
    vocabulary, idf = ngrams
    rows, codes = _occurrences(tokens)
    columns = np.searchsorted(vocabulary, codes)
    known = np.append(vocabulary, -1)[columns] == codes
    matrix = _counts(rows[known], columns[known], len(tokens), len(vocabulary))
    matrix.data = (1 + np.log(matrix.data)) * idf[matrix.indices]
    matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(1)), np.diff(matrix.indptr))
    return matrix


def _occurrences(tokens: list[list[int]]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each n-gram's row and code. Pairs with the special tokens say how a text begins and ends."""
    ids = np.fromiter(chain.from_iterable(tokens), np.int64)
    rows = np.repeat(np.arange(len(tokens)), [len(row) for row in tokens])
    inside = rows[1:] == rows[:-1]
    pairs = (ids[:-1] + 1) * _PAIR + ids[1:]
    return np.concatenate([rows, rows[1:][inside]]), np.concatenate([ids, pairs[inside]])


def _neighbours(tokens: list[list[int]]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The tokens before and after each of `_occurrences`. A text's edge counts as a token that no other row has.

    The edges are whatever all rows begin or end with: the special tokens, and the encoder's prompt.
    """
    lengths = np.array([len(row) for row in tokens])
    ids, rows = np.fromiter(chain.from_iterable(tokens), np.int64), np.repeat(np.arange(len(tokens)), lengths)
    place, edge = np.arange(len(ids)) - (lengths.cumsum() - lengths)[rows], ids.max() + 1 + rows
    start, end = _shared_start(tokens), _shared_start(map(reversed, tokens))
    before = np.where(np.isin(place, [start - 1, start]), edge, np.roll(ids, 1))
    after = np.where(np.isin(lengths[rows] - 1 - place, [end - 1, end]), edge, np.roll(ids, -1))
    inside = rows[1:] == rows[:-1]
    return np.concatenate([before, before[:-1][inside]]), np.concatenate([after, after[1:][inside]])


def _shared_start(tokens: Iterable[Iterable[int]]) -> int:
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*tokens, strict=False))))


def _counts(rows: NDArray[np.int64], columns: NDArray[np.intp], *shape: int) -> csr_array:
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
