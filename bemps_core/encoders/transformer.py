"""Running a frozen transformer once over each text."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import islice
from threading import Lock
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import Linear

from bemps_core import progress
from bemps_core.encoders.hub import Pretrained
from bemps_core.encoders.networks import ChunkSize, Device, load_model
from bemps_core.encoders.pooling import Pooling
from bemps_core.encoders.specification import Specification
from bemps_core.encoders.store import cached_vectors
from bemps_core.encoders.tokenising import cut, longest_input, marks, tokenise
from bemps_core.storage.hashing import digest

Readout = Callable[[Any, Tensor, Tensor], Tensor]
"""From a network, token ids and their mask, both [rows, width], to a vector for each row."""
Vectors = Iterator[tuple[Sequence[int], NDArray[np.float16]]]
Run = Callable[[list[list[int]]], Vectors]
"""From rows of token ids to their vectors, chunk by chunk, each with its rows' positions."""

_BATCH_TOKENS = {"cpu": 512, "cuda": 16_384}
_QUANTISED_TOKENS, _STORED_AT_ONCE = 256, 16
_ONE_AT_A_TIME = Lock()
"""A server's threads share the network, into which a readout hooks."""
_MOST_LOADED = 4
"""The `best` preset runs so many networks by turns."""
_DEPTHS = (6, 8, 11)
"""In twelfths of the network."""


@dataclass(frozen=True, eq=False)
class Tuned:
    """The tensors of a model that fine-tuning has changed, by their names in the network."""

    weights: dict[str, NDArray[np.float32]]


@dataclass(frozen=True)
class Encoder:
    model: Pretrained
    max_length: int
    device: Device
    remember: bool = True
    """Whether encoded rows are kept in `BEMPS_HOME`."""
    quantised: bool = False
    """Whether `layers` runs with 8-bit weights. `choosing` says where it can."""
    tuned: Tuned | None = None
    """With these, no row is remembered."""

    @classmethod
    def choosing(
        cls, model: Pretrained, max_length: int, device: Device, quantise: bool, remember: bool = True
    ) -> "Encoder":
        return cls(model, max_length, device, remember, quantise and device.kind == "cpu" and model.is_plain_bert)

    @property
    def precision(self) -> str:
        return "int8" if self.quantised else self.device.precision

    @property
    def key(self) -> str:
        """Only what is unusual about a model is named, so that the usual one's rows are never encoded twice."""
        model, device = self.model, replace(self.device, precision=self.precision)
        is_usual = model.specification == Specification() and marks(model)[1] == 1
        return digest(
            model.revision, model.prefix, self.max_length, device, *([] if is_usual else [model.specification])
        )

    @cached_property
    def limit(self) -> int:
        """The tokens that are read of each text."""
        return min(self.max_length, longest_input(self.model))

    def tokenise(self, texts: Sequence[str]) -> list[list[int]]:
        return self.cut(tokenise(self.model, texts))

    def cut(self, whole: list[list[int]]) -> list[list[int]]:
        return [cut(self.model, ids, self.limit) for ids in whole]

    def layers(self, texts: Sequence[str], whole: list[list[int]] | None = None) -> list[NDArray[np.float16]]:
        """The texts at four depths, each [rows, its width]. The last is the embedding that the authors specify.

        The others are the mean activations inside a feed-forward block. They are four times as wide as a layer's
        output and cost nothing more, and they keep the tense, tone and form that the last layers discard.
        `whole` has the texts' tokens, if the caller has them.
        """
        pooling = _pooling(self.model)

        def readout(network: Any, ids: Tensor, mask: Tensor) -> Tensor:
            shares = (mask / mask.sum(1, keepdim=True))[:, None]
            inner: list[Tensor] = []
            with ExitStack() as hooks:
                for layer in network.modules():
                    if isinstance(layer, Linear) and layer.in_features > layer.out_features == self.model.width:
                        hooks.enter_context(layer.register_forward_pre_hook(lambda _, args: inner.append(args[0])))
                last = network(input_ids=ids, attention_mask=mask).last_hidden_state
            states = [inner[block] if inner else last for block in _blocks(len(inner))]
            with torch.autocast(self.device.kind, enabled=False):
                means = [(shares @ state.float())[:, 0] for state in (*states, last)]
                if pooling:
                    rows = zip(last, mask.sum(1).tolist(), strict=True)
                    means[-1] = torch.stack([pooling(row[:length]) for row, length in rows]).to(last.device)
                return torch.cat(means, 1)

        run = self._run_quantised if self.quantised else partial(self._run, "AutoModel", readout)
        joined = self._encode(texts, self.cut(whole) if whole else self.tokenise(texts), "activations", run)
        width = pooling.width if pooling else self.model.width
        return [*np.hsplit(joined[:, :-width], len(_DEPTHS)), joined[:, -width:]]

    def surprisal(self, texts: Sequence[str]) -> NDArray[np.float16]:
        """The language-model loss at 15% of the unmasked tokens, and zero elsewhere: [rows, max_length].

        Yuan, Lin and Boyd-Graber (2020). A text's positions are drawn from its own tokens, so it is encoded once.
        """

        def readout(network: Any, ids: Tensor, mask: Tensor) -> Tensor:
            chosen = torch.zeros_like(mask, dtype=torch.bool)
            for row, length in enumerate(mask.sum(1).tolist()):
                chosen[row, _some_positions(ids[row, :length].tolist())] = True
            # The projection onto the vocabulary is a third of the work, so it gets the chosen positions
            # alone, padded to a count that depends only on the batch's shape.
            count = max(1, round(0.15 * ids.shape[1]))
            positions = chosen.int().argsort(dim=1, descending=True, stable=True)[:, :count]
            with network.get_output_embeddings().register_forward_pre_hook(
                lambda _, inputs: inputs[0].take_along_dim(positions[..., None], 1)
            ):
                logits = network(input_ids=ids, attention_mask=mask).logits.float()
            losses = -logits.log_softmax(-1).gather(-1, ids.gather(1, positions)[..., None])[..., 0]
            vectors: Tensor = losses.new_zeros(len(ids), self.max_length)
            return vectors.scatter(1, positions, losses * chosen.gather(1, positions))

        return self._encode(
            texts, self.tokenise(texts), "surprisal", partial(self._run, "AutoModelForMaskedLM", readout)
        )

    def _encode(self, texts: Sequence[str], tokens: list[list[int]], name: str, run: Run) -> NDArray[np.float16]:
        def encode(missing: list[str]) -> Iterator[tuple[list[str], NDArray[np.float16]]]:
            by_text = dict(zip(texts, tokens, strict=True))
            wanted = [by_text[text] for text in missing]
            with progress.bar(f"{progress.ENCODING} {len(missing):,} texts", sum(map(len, wanted))) as advance:
                for rows, vectors in run(wanted):
                    yield [missing[row] for row in rows], vectors
                    advance(sum(len(wanted[row]) for row in rows))

        return cached_vectors(texts, f"{name} {self.key}", encode, self.remember and not self.tuned)

    def _run(self, head: str, readout: Readout, tokens: list[list[int]]) -> Vectors:
        network = _network(self.model, head, self.device.kind, self.tuned)
        chunks = ChunkSize(_BATCH_TOKENS[self.device.kind])

        def read(ids: Tensor, mask: Tensor, budget: int) -> Tensor:
            parts = (part.to(self.device.kind).split(max(1, budget // ids.shape[1])) for part in (ids, mask))
            return torch.cat([readout(network, *chunk) for chunk in zip(*parts, strict=True)])

        for rows, ids, mask in _fixed_batches(tokens, _BATCH_TOKENS[self.device.kind]):
            with _ONE_AT_A_TIME, torch.inference_mode(), self.device.autocast():
                vectors = chunks.run(partial(read, ids, mask))
            yield rows, vectors[: len(rows)].half().cpu().numpy()

    def _run_quantised(self, tokens: list[list[int]]) -> Vectors:
        network, threads = _quantised(self.model, self.tuned), ThreadPoolExecutor(torch.get_num_threads())
        batches = [rows for _, rows in _by_width(tokens, _QUANTISED_TOKENS, lambda length: length)]
        try:
            # The threads run ahead, and so go on while the caller stores what they have done.
            done = zip(batches, threads.map(lambda rows: network([tokens[row] for row in rows]), batches), strict=True)
            while some := list(islice(done, _STORED_AT_ONCE)):
                yield [row for rows, _ in some for row in rows], np.concatenate([part for _, part in some], dtype="f2")
        finally:
            threads.shutdown(cancel_futures=True)


def _blocks(count: int) -> list[int]:
    return [math.ceil(count * depth / 12) - 1 for depth in _DEPTHS]


@lru_cache(maxsize=_MOST_LOADED)
def _pooling(model: Pretrained) -> Pooling | None:
    """None for the plain mean, which is taken of whole batches along with the other depths'."""
    return None if model.specification.is_plain_mean else Pooling(model)


@lru_cache(maxsize=_MOST_LOADED)
def _quantised(model: Pretrained, tuned: Tuned | None) -> Callable[[list[list[int]]], NDArray[np.float32]]:
    from bemps_core.encoders.int8 import QuantisedBert

    blocks = _blocks(model.config["num_hidden_layers"])
    return QuantisedBert(model, blocks, _pooling(model), tuned.weights if tuned else {})


@lru_cache(maxsize=_MOST_LOADED)
def _network(model: Pretrained, head: str, device: str, tuned: Tuned | None) -> Any:
    network = load_model(model.folder, head)
    if tuned:
        network.load_state_dict({name: torch.from_numpy(one) for name, one in tuned.weights.items()}, strict=False)
    return network.to(device).eval()


def _fixed_batches(tokens: list[list[int]], budget: int) -> Iterator[tuple[list[int], Tensor, Tensor]]:
    """Batches of like length: their rows, token ids and mask.

    Matrix kernels round differently for different shapes, and noise of 1e-6 can change a pick. So a row's
    length alone decides the shape of its batch, and a last, short batch is filled up with repeats.
    """
    for width, rows in _by_width(tokens, budget, lambda length: length + -length % (4 if length <= 64 else 8)):
        filled = [tokens[row] for row in rows + rows[:1] * (max(1, budget // width) - len(rows))]
        padded = torch.tensor([ids + [0] * (width - len(ids)) for ids in filled])
        lengths = torch.tensor([len(ids) for ids in filled])
        yield rows, padded, (torch.arange(width) < lengths[:, None]).long()


def _by_width(tokens: list[list[int]], budget: int, widen: Callable[[int], int]) -> Iterator[tuple[int, list[int]]]:
    """Rows whose lengths `widen` to the same width, `budget` tokens at a time."""
    by_width = defaultdict(list)
    for row, ids in enumerate(tokens):
        by_width[widen(len(ids))].append(row)
    for width, alike in sorted(by_width.items()):
        size = max(1, budget // width)
        for start in range(0, len(alike), size):
            yield width, alike[start : start + size]


def _some_positions(ids: list[int]) -> list[int]:
    """15% of the positions between the two special tokens, and one at least."""
    inner = max(1, len(ids) - 2)
    generator = np.random.default_rng(list(hashlib.sha256(str(ids).encode()).digest()))
    return [1 + int(at) for at in generator.choice(inner, max(1, round(0.15 * inner)), replace=False)]
