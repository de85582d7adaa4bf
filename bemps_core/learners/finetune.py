"""The paper's learner: an ensemble of fine-tuned transformers, each stopped early on its own split."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from bemps_core import progress
from bemps_core.encoders.networks import ChunkSize, Device, load_model
from bemps_core.features.base import Arrays, Featurizer, Floats, Tokens
from bemps_core.learners.base import Fitted, Labels, Learner, Scores, class_ceilings, member_generator, under_ceilings

# A CPU pays for every padded token, so it runs a batch in several short chunks; a GPU takes it whole.
_TRAIN_TOKENS = {"cpu": 256, "cuda": 16_384}
_SCORE_TOKENS = {"cpu": 1024, "cuda": 65_536}
ONE_AT_A_TIME = Lock()
"""torch's random stream belongs to the process, and a Dask worker may have several threads."""


@dataclass(frozen=True, kw_only=True)
class Finetune(Learner):
    folder: str = field(default="", compare=False)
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

    reads: ClassVar[Literal["tokens"]] = "tokens"
    is_network: ClassVar[bool] = True
    learns_features: ClassVar[bool] = True

    @property
    def predictors(self) -> Sequence[int]:
        return [0] if self.ensemble == "dropout" else range(self.members)

    @property
    def committee(self) -> Sequence[int]:
        return range(1, self.members + 1) if self.ensemble == "dropout" else range(self.members)

    def trained_as(self, member: int) -> int:
        return 0 if self.ensemble == "dropout" else member

    def split(self, labels: Labels, seed: int, member: int) -> tuple[Labels, Labels]:
        """A member's training and validation labels."""
        if self.validation in ("fixed", "none"):
            return labels, labels.validation or labels.none()
        return labels.split(member_generator(seed, labels, member if self.validation == "dynamic" else 0))

    def fit(self, features: Tokens, labels: Labels, seed: int, member: int) -> "FittedNetwork":
        with ONE_AT_A_TIME:
            weights = self._train(features, labels, seed, member)
        return FittedNetwork(self, weights, labels.classes, class_ceilings(labels))

    def load(self, arrays: Arrays, seed: int, member: int) -> "FittedNetwork":
        weights = {name: array for name, array in arrays.items() if name not in ("classes", "ceilings")}
        dropout = None if member == self.trained_as(member) else (seed, member)
        return FittedNetwork(self, weights, int(arrays["classes"][0]), arrays.get("ceilings"), dropout)

    def for_export(self, featurizer: Featurizer, members: list[Any]) -> tuple[Learner, Featurizer, list[Any]]:
        """With the table of token embeddings as it was pretrained.

        Training moves only the embeddings of tokens that occur, and those of one text together. So the difference from
        the public model would list the labelled rows' words, names and numbers.
        """
        network = load_model(self.folder, "AutoModel")
        table = network.get_input_embeddings().weight
        name = next(name for name, parameter in network.named_parameters() if parameter is table)
        words = {key: table.detach().numpy() for key in members[0].weights if key.endswith(name)}
        return self, featurizer, [replace(fitted, weights=fitted.weights | words) for fitted in members]

    def _train(self, tokens: Tokens, labels: Labels, seed: int, member: int) -> Arrays:
        training, validation = self.split(labels, seed, member)
        [generator] = member_generator(seed, labels, member).spawn(1)
        torch.manual_seed(int(generator.integers(2**63)))
        network = self.network(labels.classes)
        _accumulate_embeddings_in_place(network)
        optimiser = torch.optim.AdamW(network.parameters(), self.learning_rate, (0.9, 0.999), fused=True)
        scaler = torch.amp.GradScaler(self.device.kind, enabled=self.device.precision == "float16")
        steps = math.ceil(len(training) / self.train_batch_size)
        # With few labels an epoch is a step or two, too few to tell a plateau from a slow start.
        patience = max(self.patience, math.ceil(self.patience_steps / steps))

        chunks = ChunkSize(_TRAIN_TOKENS[self.device.kind])
        best, best_loss, best_epoch = None, math.inf, 0
        with progress.bar(f"Member {member + 1}, up to {self.epochs} epochs", self.epochs * steps) as advance:
            for epoch in range(self.epochs):
                network.train()
                order = generator.permutation(len(training))
                for start in range(0, len(order), self.train_batch_size):
                    batch = training.take(order[start : start + self.train_batch_size])
                    chunks.run(partial(self._accumulate_gradient, network, tokens, batch, scaler))
                    scaler.step(optimiser)
                    scaler.update()
                    advance(1)
                if not len(validation):
                    continue
                logits, _ = self.forward(network, tokens, validation.rows)
                loss = float(cross_entropy(logits, torch.from_numpy(validation.targets).to(logits.device)))
                if loss < best_loss:
                    best = {name: value.to("cpu", copy=True) for name, value in network.state_dict().items()}
                    best_loss, best_epoch = loss, epoch
                elif epoch - best_epoch >= patience:
                    break
        return {name: value.cpu().numpy() for name, value in (best or network.state_dict()).items()}

    def network(self, classes: int) -> Any:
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
        """The gradient of the batch's mean loss, summed over its length-sorted chunks of `budget` tokens."""
        network.zero_grad(set_to_none=False)
        for chunk, arguments in batches(tokens, batch.rows, budget, self.device.kind):
            with self.device.autocast():
                logits = network(**arguments).logits
            targets = torch.from_numpy(batch.targets[chunk]).to(logits.device)
            scaler.scale(cross_entropy(logits.float(), targets, reduction="sum") / len(batch)).backward()

    def forward(self, network: Any, tokens: Tokens, rows: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
        """The rows' logits and the head's inputs, in the order of `rows`."""
        network.eval()
        return ChunkSize(_SCORE_TOKENS[self.device.kind]).run(partial(self._forward_in_chunks, network, tokens, rows))

    def _forward_in_chunks(
        self, network: Any, tokens: Tokens, rows: NDArray[np.int64], budget: int
    ) -> tuple[Tensor, Tensor]:
        chunks, logits, features = [], [], []
        # A clone, because the head's input can be a view that keeps a whole layer's output alive.
        hook = _head(network).register_forward_pre_hook(lambda _, inputs: features.append(inputs[0].clone()))
        bar = progress.bar(f"Scoring {len(rows):,} rows", int(tokens.lengths[rows].sum()))
        with hook, torch.no_grad(), self.device.autocast(), bar as advance:
            for chunk, arguments in batches(tokens, rows, budget, self.device.kind):
                chunks.append(chunk)
                logits.append(network(**arguments).logits)
                advance(int(tokens.lengths[rows[chunk]].sum()))
        order = torch.from_numpy(np.concatenate(chunks).argsort())
        return torch.cat(logits)[order].float(), torch.cat(features)[order].float()


@dataclass(frozen=True)
class FittedNetwork(Fitted):
    learner: Finetune
    weights: Arrays
    classes: int
    ceilings: Floats | None
    """Format 1 has none."""
    dropout: tuple[int, int] | None = None
    """The seed of its masks, if it is an MC-dropout member."""

    def predict_proba(self, features: Tokens) -> Floats:
        return self.score(features, embed=False).probs

    def embed(self, features: Tokens) -> Floats:
        return np.asarray(self.score(features, embed=True).embedding)

    def score(self, features: Any, embed: bool) -> Scores:
        with ONE_AT_A_TIME:
            network = self.learner.network(self.classes)
        network.load_state_dict({name: torch.from_numpy(self.weights[name]) for name in network.state_dict()})
        if self.dropout:
            freeze_dropout(network, np.random.default_rng(self.dropout), features.ids.shape[1])
        logits, inputs = self.learner.forward(network, features, np.arange(len(features)))
        # Of length 1 on average, like the frozen features, so that strategies see one scale.
        embedding = (inputs / inputs.square().sum(1).mean().sqrt().clamp_min(1e-12)).cpu().numpy() if embed else None
        probs = logits.softmax(1).cpu().numpy()
        return Scores(under_ceilings(probs, self.ceilings), probs, embedding)

    def arrays(self) -> Arrays:
        ceilings = {} if self.ceilings is None else {"ceilings": self.ceilings}
        return self.weights | {"classes": np.array([self.classes])} | ceilings


def batches(
    tokens: Tokens, rows: NDArray[np.int64], budget: int, device: str
) -> Iterator[tuple[NDArray[np.int64], dict[str, Tensor]]]:
    """Chunks of at most `budget` tokens (or one row): their positions in `rows`, and a network's inputs."""
    order = np.argsort(-tokens.lengths[rows], kind="stable")
    while len(order):
        width = int(tokens.lengths[rows[order[0]]])
        chunk, order = np.split(order, [max(1, budget // width)])
        ids = torch.from_numpy(tokens.ids[rows[chunk], :width])
        mask = torch.from_numpy(np.arange(width) < tokens.lengths[rows[chunk], None])
        yield (
            chunk,
            {"input_ids": ids.to(device, torch.long), "attention_mask": mask.to(device, torch.long)},
        )


def freeze_dropout(network: nn.Module, generator: np.random.Generator, longest: int) -> None:
    """Give each dropout layer of a network in evaluation mode one mask, the same for every row.

    These are MC-dropout members (Gal and Ghahramani 2016).
    ΔQ relates a member's answers on two rows, so a member must be one function, not a new draw for each row.
    """
    for layer in network.modules():
        if isinstance(layer, nn.Dropout) and 0 < layer.p < 1:
            layer.register_forward_hook(_Mask(int(generator.integers(2**63)), longest))


class _Mask:
    def __init__(self, seed: int, longest: int) -> None:
        self.seed, self.longest = seed, longest
        self.mask: Tensor | None = None

    def __call__(self, layer: Any, inputs: Any, output: Tensor) -> Tensor:
        if output.ndim > 3:  # Attention weights, whose width changes with the batch.
            return output
        if self.mask is None:
            kept = np.random.default_rng(self.seed).random((self.longest, output.shape[-1])) >= layer.p
            self.mask = torch.from_numpy(kept / (1 - layer.p)).to(output)
        return output * (self.mask[: output.shape[1]] if output.ndim == 3 else self.mask[0])


def _head(network: nn.Module) -> nn.Linear:
    return [layer for layer in network.modules() if isinstance(layer, nn.Linear)][-1]


def _accumulate_embeddings_in_place(network: Any) -> None:
    """Spare each chunk of a batch from allocating a gradient the size of the vocabulary."""
    embeddings = network.get_input_embeddings()
    embeddings.sparse, embeddings.weight.grad = True, torch.zeros_like(embeddings.weight)


def _finish_on_first_token(network: Any) -> None:
    """These models' heads read only the first token, so after the last attention the others can be dropped."""
    if network.config.model_type in ("bert", "distilbert", "roberta", "xlm-roberta"):
        norms = [layer for layer in network.base_model.modules() if isinstance(layer, nn.LayerNorm)]
        norms[-2].register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])
