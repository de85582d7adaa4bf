"""Checking callers' arrays, turning them into tensors, and going through those in chunks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bemps_core.errors import UserError

_FEW_CLASSES = 16
_EXACT_WIDTH, _EXACT_ELEMENTS, _DIRECTIONS = 2048, 2**26, 256
"""Sparse features are kept whole up to the first two, and cut to so many directions past them."""
# Elements in one intermediate: a CPU's should stay in its cache, and a GPU needs enough to keep it busy.
_CHUNK = {"cpu": 2**20, "cuda": 2**27}


def as_floats(values: Any, name: str) -> Tensor:
    """float64 stays; every other type becomes float32."""
    try:
        # torch shares memory with neither read-only nor reversed arrays.
        tensor = values if isinstance(values, Tensor) else torch.from_numpy(np.require(values, None, ["C", "W"]))
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} must be an array of numbers, but this {type(values).__name__} is not.") from error
    return tensor.detach() if tensor.dtype == torch.float64 else tensor.detach().float()


def dense_features(features: Any) -> NDArray[np.floating]:
    """Few dense columns with the inner products of a SciPy sparse matrix's rows, which are all that strategies read.

    If it is both long and wide they are those of its leading singular vectors, as in latent semantic analysis.
    """
    from sklearn.utils.extmath import randomized_svd

    rows, width = features.shape
    features = features.tocsr().astype(np.float64 if features.dtype == np.float64 else np.float32, copy=False)
    finite(as_floats(features.data, "features"), "features")
    if width <= _DIRECTIONS or (width <= _EXACT_WIDTH and rows * width <= _EXACT_ELEMENTS):
        dense = features.toarray()
    elif rows <= _EXACT_WIDTH:
        values, vectors = np.linalg.eigh((features.astype(np.float64) @ features.T).toarray())
        dense = (vectors * np.sqrt(values.clip(0))).astype(features.dtype)
    else:
        # Hashed features have millions of columns, most of them empty.
        used = features[:, np.union1d(features.indices, [0])].astype(np.float32)
        dense = used @ randomized_svd(used, _DIRECTIONS, n_iter=3, random_state=0)[2].T
    return np.asarray(dense)


def finite(tensor: Tensor, name: str) -> Tensor:
    if not tensor.sum().isfinite():
        raise UserError(f"{name} holds NaN or infinite values.")
    return tensor


def as_probs(values: Any, name: str = "probs") -> Tensor:
    """[members, rows, classes]; one model's [rows, classes] counts as one member."""
    probs = as_floats(values, name)
    if probs.ndim == 2:
        probs = probs[None]
    if probs.ndim != 3 or not len(probs):
        raise UserError(f"{name} must be [members, rows, classes], but has the shape {list(probs.shape)}.")
    if is_copy := 0 < probs.shape[2] <= _FEW_CLASSES:
        # Few classes go first in memory, where sums over them vectorise.
        probs = torch.stack(probs.unbind(2), 1).mT
    if not probs.numel():
        return probs
    sums = probs.sum(2, keepdim=True)
    error = max(1 - sums.amin(), sums.amax() - 1)
    if not (probs.amin() >= 0 and error <= 0.02):
        finite(sums, name)
        raise UserError(f"{name} must be probabilities that sum to 1 over classes. Apply a softmax to logits.")
    if is_copy:
        return probs.div_(sums)
    # With many classes a copy can be gigabytes, too much to pay for an error that is only rounding.
    return probs if error <= 8 * torch.finfo(probs.dtype).eps else probs / sums


def as_rows(values: Any, size: int, name: str, device: torch.device) -> Tensor:
    """Row indices, checked against the pool's size."""
    try:
        rows = values if isinstance(values, Tensor) else torch.tensor(np.array(list(values)))
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} must be a list of row indices: whole numbers, counted from 0.") from error
    if len(rows) and (rows.is_floating_point() or rows.dtype == torch.bool or rows.ndim != 1):
        raise UserError(f"{name} must be a list of row indices, not a mask or fractions.")
    if len(rows) and (rows.min() < 0 or rows.max() >= size):
        raise UserError(f"{name} holds an index outside the pool's {size} rows.")
    return rows.to(device, torch.long)


def chunk_rows(probs: Tensor, elements_per_row: int) -> int:
    budget = _CHUNK.get(probs.device.type, _CHUNK["cpu"])
    return max(1, min(probs.shape[-2], budget // max(1, elements_per_row)))


def in_chunks(score: Callable[[Tensor], Tensor], probs: Tensor) -> Tensor:
    """`score(probs)`, from [..., rows, classes] to [rows], with no intermediate as large as the pool."""
    scores, step = probs.new_empty(probs.shape[-2]), chunk_rows(probs, probs[..., :1, :].numel())
    for chunk, place in zip(probs.split(step, -2), scores.split(step), strict=True):
        place.copy_(score(chunk))
    return scores
