"""Fine-tuning the upper half of an encoder, on the labels and on a teacher's opinion of the other rows.

This is noisy student training (Xie et al. 2020): the teacher reads whole texts, and the network must agree with it on
texts in which some tokens are masked. A few hundred labels alone would teach it less than they teach a linear head.
"""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, one_hot

from bemps_core import progress
from bemps_core.encoders.networks import ChunkSize, Device, load_model, load_tokenizer
from bemps_core.encoders.transformer import Encoder
from bemps_core.features.base import Arrays, Tokens
from bemps_core.learners.base import Labels
from bemps_core.learners.finetune import ONE_AT_A_TIME, batches

_LABELLED, _UNLABELLED = 10, 22
"""The rows of a step."""
_FEWEST_STEPS, _MOST_PASSES = 100, 5
_LEARNING_RATE, _WARM_UP = 1e-4, 0.1
_MASKED, _SHARPNESS, _LABELS_WEIGHT = 0.12, 2.0, 0.5
_FROZEN = 0.5
_CHUNK_TOKENS = {"cpu": 512, "cuda": 16_384}


class Readout(NamedTuple):
    """A linear head on the mean of the last layer's tokens."""

    centre: Tensor
    weights: Tensor

    @classmethod
    def of_class_means(cls, embeddings: Tensor, logits: Tensor) -> "Readout":
        """It starts out like the teacher, so that the first steps do not wreck the encoder."""
        rows = normalize(embeddings - (centre := embeddings.mean(0)))
        means = normalize((_SHARPNESS * logits).softmax(1).T @ rows).T
        return cls(centre, means).as_sure_as(embeddings, _SHARPNESS * logits)

    def as_sure_as(self, embeddings: Tensor, logits: Tensor) -> "Readout":
        return self._replace(weights=self.weights * _spread(logits) / _spread(self(embeddings)))

    def __call__(self, embeddings: Tensor) -> Tensor:
        return normalize(embeddings - self.centre) @ self.weights


@dataclass(frozen=True)
class Lesson:
    tokens: Tokens
    teacher: Tensor
    """Its logits: [rows, classes]."""
    labels: Labels

    def steps(self, budget: int) -> int:
        """As many as read so many tokens. None, if the texts are so long that those would be too few to help."""
        rows = _LABELLED + _UNLABELLED
        steps = int(budget / rows / self.tokens.lengths.mean())
        return min(steps, _MOST_PASSES * len(self.tokens) // rows + 1) if steps >= _FEWEST_STEPS else 0


def fine_tune(
    encoder: Encoder, device: Device, readout: Readout, lesson: Lesson, steps: int, seed: int
) -> tuple[Arrays, Readout] | None:
    """The tensors that have changed, and the new head. A loss that is not finite never yields them."""
    precise = replace(device, precision="float32")
    for attempt in dict.fromkeys([_quickest(device), precise]):
        with ONE_AT_A_TIME:
            if tuned := _Tuning(encoder, attempt, readout, lesson).run(steps, np.random.default_rng([seed, 7])):
                return tuned
    return None


def _quickest(device: Device) -> Device:
    """A CPU that has bfloat16 trains three times as fast in it. float16 would need its gradients scaled."""
    has_it = torch.cpu._is_avx512_bf16_supported() if device.kind == "cpu" else device.precision == "bfloat16"
    return replace(device, precision="bfloat16" if has_it else "float32")


class _Tuning:
    def __init__(self, encoder: Encoder, device: Device, readout: Readout, lesson: Lesson) -> None:
        self.device, self.lesson, self.mask = device, lesson, load_tokenizer(encoder.model.folder).mask_token_id
        # The masks are its only noise, so it stays in the mode that has no dropout.
        self.network = load_model(encoder.model.folder, "AutoModel").to(device.kind).eval().requires_grad_(False)
        self.trained = {name: one.requires_grad_() for name, one in _upper_layers(self.network).items()}
        self.readout = Readout(readout.centre.to(device.kind), readout.weights.to(device.kind, copy=True))
        self.readout.weights.requires_grad_()

    def run(self, steps: int, generator: np.random.Generator) -> tuple[Arrays, Readout] | None:
        lesson, labels, parameters = self.lesson, self.lesson.labels, list(self.trained.values())
        head_rate = 100 * _LEARNING_RATE * float(self.readout.weights.detach().std())
        groups: list[dict[str, Any]] = [
            {"params": parameters},
            {"params": [self.readout.weights], "lr": head_rate, "weight_decay": 0},
        ]
        optimiser = torch.optim.AdamW(groups, _LEARNING_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (_WARM_UP * steps), (steps - step) / (steps - _WARM_UP * steps))
        )
        targets = (_SHARPNESS * lesson.teacher).softmax(1)
        targets[labels.rows] = one_hot(torch.from_numpy(labels.targets), labels.classes).float()
        known = _in_turns(labels.rows, steps, _LABELLED if labels else 0, generator)
        others = _in_turns(np.arange(len(targets)), steps, _UNLABELLED, generator)
        shares = [_LABELS_WEIGHT / _LABELLED] * known.shape[1] + [1 / _UNLABELLED] * _UNLABELLED
        chunks = ChunkSize(_CHUNK_TOKENS[self.device.kind])
        with progress.bar("Fine-tuning", steps) as advance:
            for rows in np.hstack([known, others]):
                masked = self._masked(lesson.tokens[rows], generator)
                chunks.run(partial(self._backward, optimiser, masked, targets[rows], torch.tensor(shares)))
                if not torch.nn.utils.clip_grad_norm_(parameters, 1).isfinite():
                    return None
                optimiser.step()
                schedule.step()
                advance(1)
        changed = {name: one.detach().cpu().numpy() for name, one in self.trained.items()}
        return changed, Readout(*(part.detach().cpu() for part in self.readout))

    def _masked(self, tokens: Tokens, generator: np.random.Generator) -> Tokens:
        places = np.arange(tokens.ids.shape[1])
        is_inner = (places > 0) & (places < tokens.lengths[:, None] - 1)
        is_masked = is_inner & (generator.random(tokens.ids.shape) < _MASKED)
        return tokens if self.mask is None else replace(tokens, ids=np.where(is_masked, self.mask, tokens.ids))

    def _backward(self, optimiser: Any, tokens: Tokens, targets: Tensor, shares: Tensor, budget: int) -> None:
        optimiser.zero_grad(set_to_none=False)
        for chunk, arguments in batches(tokens, np.arange(len(tokens)), budget, self.device.kind):
            with self.device.autocast():
                states = self.network(**arguments).last_hidden_state
            mask = arguments["attention_mask"][..., None]
            logits = self.readout((states.float() * mask).sum(1) / mask.sum(1))
            (shares[chunk].to(logits) @ cross_entropy(logits, targets[chunk].to(logits), reduction="none")).backward()


def _upper_layers(network: Any) -> dict[str, Tensor]:
    """The token embeddings stay as they are, so an export does not show which words the network saw."""
    found = {name: re.search(r"\.(\d+)\.", name) for name, _ in network.named_parameters()}
    depths = {name: int(number[1]) for name, number in found.items() if number}
    first = int(_FROZEN * (max(depths.values()) + 1))
    return {name: one for name, one in network.named_parameters() if depths.get(name, -1) >= first}


def _in_turns(rows: NDArray[np.int64], steps: int, size: int, generator: np.random.Generator) -> NDArray[np.int64]:
    """Each is used once before any is used again: [steps, size]."""
    passes = [generator.permutation(rows) for _ in range(steps * size // max(1, len(rows)) + 1)]
    return np.concatenate(passes)[: steps * size].reshape(steps, size)


def _spread(logits: Tensor) -> Tensor:
    return (logits - logits.mean(1, keepdim=True)).square().mean().sqrt().clamp_min(1e-6)
