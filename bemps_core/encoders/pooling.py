"""From a text's tokens in the last layer to its embedding, as the model's authors specify."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import layer_norm, linear, normalize

from bemps_core.encoders.hub import Pretrained
from bemps_core.encoders.specification import WEIGHTS, Step
from bemps_core.encoders.tokenising import prompt_length
from bemps_core.errors import UserError


class Pooling:
    def __init__(self, model: Pretrained) -> None:
        self._specification = model.specification
        self._skipped = 0 if self._specification.pools_prompt else prompt_length(model)
        self._weights = {
            step: {name: value.float() for name, value in load_file(Path(model.folder, step.folder, WEIGHTS)).items()}
            for step in self._specification.steps
            if step.folder
        }
        try:
            self.width = len(self(torch.ones(self._skipped + 1, model.width)))
        except (KeyError, RuntimeError) as error:
            raise UserError(f"The model in {model.folder} has modules whose weights do not fit it.") from error

    def __call__(self, tokens: Tensor) -> Tensor:
        """[tokens, the model's width] -> [width], on the CPU. One text at a time, so that no other affects it."""
        start = min(self._skipped, len(tokens) - 1)
        vector = torch.cat([_pool(mode, tokens[start:].float(), start) for mode in self._specification.pooling]).cpu()
        for step in self._specification.steps:
            vector = _apply(step, self._weights.get(step, {}), vector)
        return vector[: self._specification.dimensions]


def _pool(mode: str, tokens: Tensor, start: int) -> Tensor:
    """`start` is the position of the first of these tokens in the text."""
    match mode:
        case "cls":
            return tokens[0]
        case "lasttoken":
            return tokens[-1]
        case "max":
            return tokens.amax(0)
        case "mean_sqrt_len_tokens":
            return tokens.sum(0).div(len(tokens) ** 0.5)
        case "weightedmean":
            places = torch.arange(start + 1, start + 1 + len(tokens)).to(tokens)
            return places @ tokens / places.sum()
    return tokens.mean(0)


def _apply(step: Step, weights: dict[str, Tensor], vector: Tensor) -> Tensor:
    if step.kind == "Normalize":
        return normalize(vector, dim=0)
    if step.kind == "LayerNorm":
        return layer_norm(vector, vector.shape, weights["norm.weight"], weights["norm.bias"])
    output: Tensor = getattr(torch.nn, step.activation)()(
        linear(vector, weights["linear.weight"], weights.get("linear.bias"))
    )
    if not step.residual:
        return output
    return output + (linear(vector, weights["residual.weight"]) if "residual.weight" in weights else vector)
