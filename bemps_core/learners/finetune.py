"""The paper's learner: an ensemble of fine-tuned transformers, each stopped early on its own split."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from bemps_core import progress
from bemps_core.devices import Device, PieceSize
from bemps_core.learners.base import Arrays, Labels, Learner, Split, model_generator
from bemps_core.learners.batching import Tokens
from bemps_core.learners.ceilings import class_ceilings, under_ceilings
from bemps_core.learners.dropout import freeze_dropout
from bemps_core.learners.pretrained import load_model

# A CPU pays for every padded token, so it runs a batch in several short pieces; a GPU takes it whole.
_TRAIN_TOKENS = {"cpu": 256, "cuda": 16_384}
_SCORE_TOKENS = {"cpu": 1024, "cuda": 65_536}
_ONE_AT_A_TIME = Lock()
"""torch's random stream belongs to the process, and a Dask worker may have several threads."""


@dataclass(frozen=True, kw_only=True)
class Finetune(Learner):
    folder: str = field(compare=False)
    """Where this machine has the model. What it is, `revision` says."""
    revision: str = ""
    device: Device = field(default_factory=Device)
    ensemble: str = "models"
    validation: str = "dynamic"
    epochs: int = 30
    patience: int = 3
    patience_steps: int = 24
    learning_rate: float = 2e-5
    train_batch_size: int = 16

    reads: ClassVar[str] = "tokens"
    is_network: ClassVar[bool] = True
    learns_features: ClassVar[bool] = True

    @property
    def classifier_models(self) -> Sequence[int]:
        return [0] if self.ensemble == "dropout" else range(self.members)

    @property
    def member_models(self) -> Sequence[int]:
        return range(1, self.members + 1) if self.ensemble == "dropout" else range(self.members)

    def trained_as(self, model: int) -> int:
        return 0 if self.ensemble == "dropout" else model

    def split(self, labels: Labels, extra: Labels, seed: int, model: int) -> tuple[Labels, Labels]:
        """A member's training and validation labels."""
        if self.validation in ("fixed", "none"):
            return labels, extra
        return labels.split(model_generator(seed, labels, model if self.validation == "dynamic" else 0))

    def train(self, inputs: Arrays, labels: Labels, extra: Labels, seed: int, model: int) -> Arrays:
        with _ONE_AT_A_TIME:
            return self._train(inputs, labels, extra, seed, model)

    def _train(self, inputs: Arrays, labels: Labels, extra: Labels, seed: int, model: int) -> Arrays:
        training, validation = self.split(labels, extra, seed, model)
        [generator] = model_generator(seed, labels, model).spawn(1)
        torch.manual_seed(int(generator.integers(2**63)))
        network, tokens = self._network(labels.classes), Tokens.of(inputs, "pool")
        _accumulate_embeddings_in_place(network)
        optimiser = torch.optim.AdamW(network.parameters(), self.learning_rate, (0.9, 0.999), fused=True)
        scaler = torch.amp.GradScaler(self.device.kind, enabled=self.device.precision == "float16")
        steps = math.ceil(len(training) / self.train_batch_size)
        # With few labels an epoch is a step or two, too few to tell a plateau from a slow start.
        patience = max(self.patience, math.ceil(self.patience_steps / steps))

        pieces = PieceSize(_TRAIN_TOKENS[self.device.kind])
        best, best_loss, best_epoch = None, math.inf, 0
        with progress.bar(f"Member {model + 1}, up to {self.epochs} epochs", self.epochs * steps) as advance:
            for epoch in range(self.epochs):
                network.train()
                order = generator.permutation(len(training))
                for start in range(0, len(order), self.train_batch_size):
                    batch = training.take(order[start : start + self.train_batch_size])
                    pieces.run(partial(self._accumulate_gradient, network, tokens, batch, scaler))
                    scaler.step(optimiser)
                    scaler.update()
                    advance(1)
                if not len(validation):
                    continue
                logits, _ = self._forward(network, tokens, validation.rows)
                loss = float(cross_entropy(logits, torch.from_numpy(validation.targets).to(logits.device)))
                if loss < best_loss:
                    best = {name: value.to("cpu", copy=True) for name, value in network.state_dict().items()}
                    best_loss, best_epoch = loss, epoch
                elif epoch - best_epoch >= patience:
                    break
        weights = {name: value.cpu().numpy() for name, value in (best or network.state_dict()).items()}
        return weights | {"classes": np.array([labels.classes]), "ceilings": class_ceilings(labels)}

    def score(self, weights: Arrays, inputs: Arrays, split: Split, seed: int, model: int) -> Arrays:
        with _ONE_AT_A_TIME:
            network, tokens = self._network(int(weights["classes"][0])), Tokens.of(inputs, split)
        network.load_state_dict({name: torch.from_numpy(weights[name]) for name in network.state_dict()})
        if model != self.trained_as(model):
            freeze_dropout(network, np.random.default_rng([seed, model]), tokens.ids.shape[1])
        logits, features = self._forward(network, tokens, np.arange(len(tokens.ids)))
        # Of length 1 on average, like the frozen features, so that strategies see one scale.
        features = features / features.square().sum(1).mean().sqrt().clamp_min(1e-12)
        scored = under_ceilings(logits.softmax(1).cpu().numpy(), weights.get("ceilings"))
        return scored | {"features": features.cpu().numpy()}

    def _network(self, classes: int) -> Any:
        network = load_model(
            self.folder,
            "AutoModelForSequenceClassification",
            num_labels=classes,
            ignore_mismatched_sizes=True,
        )
        # The head is new even when the checkpoint has one of the right size.
        nn.init.normal_(_head(network).weight, std=0.02)
        _finish_on_first_token(network)
        return network.to(self.device.kind)

    def _accumulate_gradient(self, network: Any, tokens: Tokens, batch: Labels, scaler: Any, budget: int) -> None:
        """The gradient of the batch's mean loss, summed over its length-sorted pieces of `budget` tokens."""
        network.zero_grad(set_to_none=False)
        for piece, arguments in tokens.batches(batch.rows, budget, self.device.kind):
            with self.device.autocast():
                logits = network(**arguments).logits
            targets = torch.from_numpy(batch.targets[piece]).to(logits.device)
            scaler.scale(cross_entropy(logits.float(), targets, reduction="sum") / len(batch)).backward()

    def _forward(self, network: Any, tokens: Tokens, rows: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
        """The rows' logits and the head's inputs, in the order of `rows`."""
        network.eval()
        return PieceSize(_SCORE_TOKENS[self.device.kind]).run(partial(self._forward_in_pieces, network, tokens, rows))

    def _forward_in_pieces(
        self, network: Any, tokens: Tokens, rows: NDArray[np.int64], budget: int
    ) -> tuple[Tensor, Tensor]:
        pieces, logits, features = [], [], []
        # A clone, because the head's input can be a view that keeps a whole layer's output alive.
        hook = _head(network).register_forward_pre_hook(lambda _, inputs: features.append(inputs[0].clone()))
        bar = progress.bar(f"Scoring {len(rows):,} rows", int(tokens.lengths[rows].sum()))
        with hook, torch.no_grad(), self.device.autocast(), bar as advance:
            for piece, arguments in tokens.batches(rows, budget, self.device.kind):
                pieces.append(piece)
                logits.append(network(**arguments).logits)
                advance(int(tokens.lengths[rows[piece]].sum()))
        order = torch.from_numpy(np.concatenate(pieces).argsort())
        return torch.cat(logits)[order].float(), torch.cat(features)[order].float()


def _head(network: nn.Module) -> nn.Linear:
    return [layer for layer in network.modules() if isinstance(layer, nn.Linear)][-1]


def _accumulate_embeddings_in_place(network: Any) -> None:
    """Spare each piece of a batch from allocating a gradient the size of the vocabulary."""
    embeddings = network.get_input_embeddings()
    embeddings.sparse, embeddings.weight.grad = True, torch.zeros_like(embeddings.weight)


def _finish_on_first_token(network: Any) -> None:
    """These models' heads read only the first token, so after the last attention the others can be dropped."""
    if network.config.model_type in ("bert", "distilbert", "roberta", "xlm-roberta"):
        norms = [layer for layer in network.base_model.modules() if isinstance(layer, nn.LayerNorm)]
        norms[-2].register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])
