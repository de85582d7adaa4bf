"""Texts as the features of a linear head: a block for each depth of the encoder, and n-grams."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from bemps_core.encoding.frozen import Encoder
from bemps_core.encoding.ngrams import fit_ngrams, weigh_ngrams
from bemps_core.encoding.tokenising import tokenise
from bemps_core.learners.base import Arrays
from bemps_core.learners.head import Rows

_WIDTH = 384
_PIECE = 4096
_FITTED = ("vocabulary", "idf", "centre", "scale", "axes", "blocks")


class Sentences:
    """Texts as the encoder gives them."""

    def __init__(self, encoder: Encoder, texts: list[str]) -> None:
        self.tokens = tokenise(encoder.model, texts)
        self.layers = encoder.layers(texts, self.tokens)

    def fit(self, sample: slice) -> Arrays:
        """All that `features` needs: each block's centre, scale and principal axes, and the n-grams."""
        fitted, blocks = fit_ngrams(self.tokens[sample]), []
        for block, layer in enumerate(self.layers):
            values = _floats(layer[sample])
            centre, spread = values.mean(0), values.std(0, correction=0)
            # Halfway to standardising: loud units would drown the rest, and quiet ones are mostly noise.
            scale = (spread + 1e-3 * spread.mean() + 1e-12).rsqrt()
            axes = _principal_axes(normalize((values - centre) * scale))
            fitted |= {f"centre{block}": centre.numpy(), f"scale{block}": scale.numpy(), f"axes{block}": axes.numpy()}
            blocks += [block] * axes.shape[1]
        return fitted | {"blocks": np.array(blocks)}

    def features(self, fitted: Arrays) -> Rows:
        dense = torch.empty(len(self.tokens), len(fitted["blocks"]))
        for block, (layer, columns) in enumerate(zip(self.layers, _columns(fitted), strict=True)):
            centre, scale, axes = (torch.from_numpy(fitted[f"{name}{block}"]) for name in ("centre", "scale", "axes"))
            for start in range(0, len(layer), _PIECE):
                piece = slice(start, start + _PIECE)
                dense[piece, columns] = normalize((_floats(layer[piece]) - centre) * scale) @ axes
        return Rows(dense, weigh_ngrams(fitted, self.tokens))


def fitted_part(view: Arrays) -> Arrays:
    """Of a view's arrays, those that `Sentences.fit` made."""
    return {name: view[name] for name in view if name.startswith(_FITTED)}


def with_weights(fitted: Arrays, weights: NDArray[np.float32]) -> tuple[Arrays, NDArray[np.float32]]:
    """The same linear model, with its `weights` [width, classes] multiplied into the axes; and those that are left.

    The axes of a small pool span exactly its rows, so they would show whether any given text was one of them.
    """
    columns, classes = _columns(fitted), weights.shape[1]
    axes = {f"axes{block}": fitted[f"axes{block}"] @ weights[part] for block, part in enumerate(columns)}
    blocks = np.repeat(np.arange(len(columns)), classes)
    return fitted | axes | {"blocks": blocks}, np.tile(np.eye(classes, dtype=np.float32), (len(columns), 1))


def _columns(fitted: Arrays) -> list[slice]:
    sizes = np.bincount(fitted["blocks"])
    return [slice(end - size, end) for size, end in zip(sizes, sizes.cumsum(), strict=True)]


def _principal_axes(rows: Tensor) -> Tensor:
    if len(rows) < rows.shape[1]:
        axes: Tensor = torch.linalg.svd(rows, full_matrices=False).Vh[:_WIDTH].T
        return axes
    axes = torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -_WIDTH:]
    return axes


def _floats(values: NDArray[np.float16]) -> Tensor:
    return torch.tensor(values).float()
