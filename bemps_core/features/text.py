"""Texts as features: for a linear head, a block for each depth of the encoder and n-grams; for a network, tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from bemps_core.encoders.tokenising import tokenise
from bemps_core.encoders.transformer import Encoder
from bemps_core.features.base import Arrays, Featurized, Floats, PoolFeaturizer, TextPrior, Tokens, Vectors, pool_sample
from bemps_core.features.ngrams import Ngrams, fit_ngrams, weigh_ngrams

_WIDTH = 384
_CHUNK = 4096
_NEIGHBOURS, _STEPS, _SHARPNESS = 20, 3, 3.0
"""How `name_weights` moves a class's name towards the rows."""


class Block(NamedTuple):
    """How the encoder's output at one depth becomes columns."""

    centre: Floats
    scale: Floats
    axes: Floats

    @classmethod
    def fit(cls, layer: NDArray[np.float16]) -> Self:
        values = torch.tensor(layer).float()
        centre, spread = values.mean(0), values.std(0, correction=0)
        # Halfway to standardising: loud units would drown the rest, and quiet ones are mostly noise.
        scale = (spread + 1e-3 * spread.mean() + 1e-12).rsqrt()
        return cls(centre.numpy(), scale.numpy(), _principal_axes(normalize((values - centre) * scale)).numpy())

    def project(self, layer: NDArray[np.float16]) -> Tensor:
        centre, scale, axes = map(torch.from_numpy, self)
        return normalize((torch.tensor(layer).float() - centre) * scale) @ axes


@dataclass(frozen=True)
class TextFeaturizer(PoolFeaturizer):
    encoder: Encoder
    ngrams: Ngrams
    blocks: list[Block]

    @classmethod
    def fit(cls, encoder: Encoder, pool: pd.DataFrame, test: pd.DataFrame, classes: Sequence[str]) -> Featurized:
        texts, size, sample = [*pool["text"], *test["text"], *classes], len(pool), pool_sample(len(pool))
        layers = encoder.layers(texts, tokens := tokenise(encoder.model, texts))
        some = slice(0, size, sample.step)
        featurizer = cls(encoder, fit_ngrams(tokens[some]), [Block.fit(layer[some]) for layer in layers])
        rows, rest = featurizer._vectors(tokens, layers), size + len(test)

        blocks = np.repeat(np.arange(len(layers)), [block.axes.shape[1] for block in featurizer.blocks])
        sampled, last = rows.tensor[some], blocks == blocks.max()
        names = torch.zeros(len(blocks), len(classes))
        if classes:
            names[last] = name_weights(rows.tensor[rest:, last], sampled[:, last])
        prior = TextPrior(blocks, names.numpy(), (sampled.T @ sampled).numpy())
        return Featurized(featurizer, replace(rows[:size], prior=prior), rows[size:rest], _cut(encoder, tokens[:size]))

    @classmethod
    def load(cls, encoder: Encoder, arrays: Arrays) -> Self:
        count = sum(name.startswith("axes") for name in arrays)
        blocks = [Block(*(arrays[f"{name}{number}"] for name in Block._fields)) for number in range(count)]
        return cls(encoder, Ngrams(arrays["vocabulary"], arrays["idf"]), blocks)

    def arrays(self) -> Arrays:
        parts = {f"{name}{n}": part for n, block in enumerate(self.blocks) for name, part in block._asdict().items()}
        return self.ngrams._asdict() | parts

    def transform(self, rows: pd.DataFrame) -> Vectors:
        tokens = tokenise(self.encoder.model, texts := rows["text"].tolist())
        return self._vectors(tokens, self.encoder.layers(texts, tokens))

    def with_weights(self, weights: Floats) -> tuple[Self, Floats]:
        """The axes of a small pool span exactly its rows, and would show whether a given text was one of them.

        So the weights are multiplied into the axes, and those that are left only add up the blocks.
        """
        blocks = [
            one._replace(axes=one.axes @ weights[part]) for one, part in zip(self.blocks, self._columns, strict=True)
        ]
        return replace(self, blocks=blocks), np.tile(np.eye(weights.shape[1], dtype=np.float32), (len(blocks), 1))

    def without_ngrams(self) -> Self:
        return replace(self, ngrams=Ngrams(self.ngrams.vocabulary[:0], self.ngrams.idf[:0]))

    @property
    def _columns(self) -> list[slice]:
        sizes = np.array([block.axes.shape[1] for block in self.blocks])
        return [slice(end - size, end) for size, end in zip(sizes, sizes.cumsum(), strict=True)]

    def _vectors(self, tokens: list[list[int]], layers: list[NDArray[np.float16]]) -> Vectors:
        dense = torch.empty(len(tokens), self._columns[-1].stop)
        for block, layer, columns in zip(self.blocks, layers, self._columns, strict=True):
            for start in range(0, len(layer), _CHUNK):
                dense[start : start + _CHUNK, columns] = block.project(layer[start : start + _CHUNK])
        return Vectors(dense.numpy(), weigh_ngrams(self.ngrams, tokens))


@dataclass(frozen=True)
class TokenFeaturizer(PoolFeaturizer):
    """It has nothing to learn."""

    encoder: Encoder

    @classmethod
    def fit(cls, encoder: Encoder, pool: pd.DataFrame, test: pd.DataFrame, classes: Sequence[str]) -> Featurized:
        featurizer, whole = cls(encoder), tokenise(encoder.model, pool["text"].tolist())
        return Featurized(featurizer, Tokens.of(encoder.cut(whole)), featurizer.transform(test), _cut(encoder, whole))

    @classmethod
    def load(cls, encoder: Encoder, arrays: Arrays) -> Self:
        return cls(encoder)

    def arrays(self) -> Arrays:
        return {}

    def transform(self, rows: pd.DataFrame) -> Tokens:
        return Tokens.of(self.encoder.tokenise(rows["text"].tolist()))


def embeddings(encoder: Encoder, texts: list[str]) -> Floats:
    """The model's own, of length 1."""
    return normalize(torch.tensor(encoder.layers(texts)[-1]).float()).numpy()


def name_weights(names: Tensor, pool: Tensor) -> Tensor:
    """Weights that score a row for each class, from embedded names and rows: [width, classes].

    A name is not phrased like a row, so it is moved towards its nearest rows, and then by a few steps of soft
    k-means, tethered to where it began. The scores have a spread of 1 over the pool.
    """
    anchors = normalize(names - names.mean(0))
    nearest = (anchors @ pool.T).topk(min(_NEIGHBOURS, len(pool))).indices
    centres = normalize(normalize(pool[nearest].mean(1)) + anchors)
    for _ in range(_STEPS):
        scores = pool @ centres.T
        members = (_SHARPNESS * scores / _spread(scores)).softmax(1)
        centres = normalize(normalize(members.T @ pool) + anchors / 2)
    weights = (centres - centres.mean(0)).T
    return weights / _spread(pool @ weights)


def _spread(scores: Tensor) -> Tensor:
    return torch.std(scores, correction=0).clamp_min(1e-6)


def _principal_axes(rows: Tensor) -> Tensor:
    if len(rows) < rows.shape[1]:
        axes: Tensor = torch.linalg.svd(rows, full_matrices=False).Vh[:_WIDTH].T
        return axes
    axes = torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -_WIDTH:]
    return axes


def _cut(encoder: Encoder, whole: list[list[int]]) -> int:
    return sum(len(ids) > encoder.limit for ids in whole)
