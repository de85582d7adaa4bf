"""The views of a text data set that learners and strategies read. All are fitted on the pool alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import normalize

from bemps_core.encoding.frozen import Encoder
from bemps_core.encoding.names import name_weights
from bemps_core.encoding.sentences import Sentences
from bemps_core.encoding.tokenising import tokenise
from bemps_core.learners.base import Arrays
from bemps_core.learners.head import pool_sample


@dataclass(frozen=True)
class Texts:
    pool: list[str]
    test: list[str]
    classes: list[str]
    """What each class means, in words."""


def vectors(encoder: Encoder, texts: Texts) -> Arrays:
    """The rows' features, what was fitted to make them, and what a head can learn without labels."""
    sentences, sample = Sentences(encoder, texts.pool + texts.test + texts.classes), pool_sample(len(texts.pool))
    fitted = sentences.fit(slice(0, len(texts.pool), sample.step))
    rows, rest = sentences.features(fitted), len(texts.pool) + len(texts.test)
    pool, last = rows[: len(texts.pool)], fitted["blocks"] == fitted["blocks"].max()
    some = pool.dense[sample]
    names = torch.zeros(len(last), len(texts.classes))
    if texts.classes:
        names[last] = name_weights(rows.dense[rest:, last], some[:, last])
    arrays = fitted | pool.arrays("pool") | rows[len(texts.pool) : rest].arrays("test")
    truncated = _truncated(encoder, sentences.tokens[: len(texts.pool)])
    return arrays | truncated | {"names": names.numpy(), "scatter": (some.T @ some).numpy()}


def embedding(encoder: Encoder, texts: Texts) -> Arrays:
    """The model's own embedding, of length 1."""
    return {"pool": normalize(torch.tensor(encoder.layers(texts.pool)[-1]).float()).numpy()}


def surprisal(encoder: Encoder, texts: Texts) -> Arrays:
    return {"pool": encoder.surprisal(texts.pool).astype(np.float32)}


def tokens(encoder: Encoder, texts: Texts) -> Arrays:
    whole = tokenise(encoder.model, texts.pool)
    arrays = padded(encoder.cut(whole), "pool") | padded(encoder.tokenise(texts.test), "test")
    return arrays | _truncated(encoder, whole)


def padded(rows: list[list[int]], split: str) -> Arrays:
    lengths = np.array([len(ids) for ids in rows], np.int32)
    matrix = np.zeros((len(rows), lengths.max(initial=0)), np.int32)
    matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = [token for ids in rows for token in ids]
    return {split: matrix, f"{split}_lengths": lengths}


def _truncated(encoder: Encoder, whole: list[list[int]]) -> Arrays:
    """How many rows are too long, of how many, and the limit."""
    return {"truncated": np.array([sum(len(ids) > encoder.limit for ids in whole), len(whole), encoder.limit])}


VIEWS: dict[str, Callable[[Encoder, Texts], Arrays]] = {
    view.__name__: view for view in (vectors, embedding, surprisal, tokens)
}
