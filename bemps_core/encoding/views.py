"""The views of a text data set that learners and strategies read. All are fitted on the pool alone."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn.functional import normalize

from bemps_core.encoding.frozen import Encoder
from bemps_core.learners.base import Arrays

_WIDTH = 384


def vectors(encoder: Encoder, pool: list[str], test: list[str]) -> Arrays:
    """Three layers side by side, each centred and normalised, cut down by PCA."""
    layers = torch.from_numpy(encoder.layers(pool + test).astype(np.float32))
    layers -= layers[: len(pool)].mean(0)
    joined = normalize(layers, dim=2).flatten(1) / 3**0.5
    pool_rows, test_rows = joined[: len(pool)], joined[len(pool) :]
    axes = torch.linalg.eigh((pool_rows.T @ pool_rows).double()).eigenvectors[:, -_WIDTH:].float()
    return {"pool": (pool_rows @ axes).numpy(), "test": (test_rows @ axes).numpy()}


def embedding(encoder: Encoder, pool: list[str], test: list[str]) -> Arrays:
    """The last layer's mean token, of length 1."""
    return {"pool": normalize(torch.from_numpy(encoder.layers(pool)[:, -1].astype(np.float32))).numpy()}


def surprisal(encoder: Encoder, pool: list[str], test: list[str]) -> Arrays:
    return {"pool": encoder.surprisal(pool).astype(np.float32)}


def tokens(encoder: Encoder, pool: list[str], test: list[str]) -> Arrays:
    arrays: Arrays = {}
    for split, texts in (("pool", pool), ("test", test)):
        rows = encoder.tokenise(texts)
        lengths = np.array([len(ids) for ids in rows], np.int32)
        padded = np.zeros((len(rows), lengths.max()), np.int32)
        padded[np.arange(lengths.max()) < lengths[:, None]] = np.concatenate(rows)
        arrays |= {split: padded, f"{split}_lengths": lengths}
    return arrays


VIEWS: dict[str, Callable[[Encoder, list[str], list[str]], Arrays]] = {
    view.__name__: view for view in (vectors, embedding, surprisal, tokens)
}
