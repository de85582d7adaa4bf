"""Gains at a cost that grows with the number of classes, and not with its square.

A label y of a row x matters only through the shift s = w − 1/E that it gives the members' weights. So
ΔQ(x, ·) = Σ_y p̄(y|x) f(s(x, y)) for one function f of E numbers, which a few thousand exact values pin down.
"""

import numpy as np
import torch
from torch import Tensor

from bemps_core.acquisition.delta_q import Rule, entropy

_EXAMPLES, _HINGES = 3072, 192
_NAMED: dict[str, Rule] = {"log": lambda q: -entropy(q), "mse": lambda q: q.square().sum(-1)}
_CHUNK = {"cpu": 2**19, "cuda": 2**27}


def approximate(
    probs: Tensor, points: Tensor, rule: str | Rule, readout: Tensor, generator: np.random.Generator
) -> Tensor:
    """Nearly ΔQ @ readout: [rows, width]. f is fitted as a quadratic plus hinges in random directions."""
    members, size, classes = probs.shape
    budget = _CHUNK.get(probs.device.type, _CHUNK["cpu"])
    means, shifts = _shifts(probs[:, torch.from_numpy(generator.integers(size, size=_EXAMPLES))])
    labels = (means / torch.from_numpy(generator.standard_exponential(means.shape)).to(means)).argmax(1)
    examples = shifts[torch.arange(_EXAMPLES), labels]

    score, centre = _NAMED[rule] if isinstance(rule, str) else rule, points.mean(0)
    deviations, before = (points - centre).mT.flatten(1), score(centre)
    values = []
    for chunk in examples.split(max(1, 2 * budget // deviations.shape[1])):
        mixtures = torch.addmm(centre.T.flatten(), chunk, deviations).clamp_(0, 1).unflatten(1, centre.T.shape)
        values.append((score(mixtures.mT) - before) @ readout)

    # Each hinge bends at one of the examples, on the side away from no shift, where f is 0.
    directions = torch.from_numpy(generator.standard_normal((members, _HINGES))).to(examples)
    bends = (examples[:_HINGES] * directions.T).sum(1)
    directions, bends = directions * bends.sign(), bends.abs()

    def hinges(of: Tensor) -> Tensor:
        return torch.addmm(-bends, of, directions).relu_()

    # Small shifts are fitted as closely, for their size, as large ones.
    sizes = examples.square().sum(1, keepdim=True).double()
    weights = (sizes + sizes.median() + 1e-30).rsqrt()
    squares = (examples[:, :, None] * examples[:, None]).flatten(1)
    design = torch.cat([hinges(examples), squares, examples], 1) * weights
    gram = design.T @ design
    gram.diagonal().mul_(1 + 1e-6).add_(1e-12)
    # The linear terms are only there to be left out: over a row's labels, the shifts average 0.
    fitted = torch.linalg.solve(gram, design.T @ (torch.cat(values) * weights))[:-members].to(probs)

    results = []
    for chunk in probs.split(max(1, budget // (classes * _HINGES)) * 16, 1):
        means, shifts = _shifts(chunk)
        parts = zip(means[:, None].chunk(16), shifts.chunk(16), strict=True)
        bent = [
            torch.bmm(mean, hinges(shift.flatten(0, 1)).unflatten(0, shift.shape[:2]))[:, 0] for mean, shift in parts
        ]
        squares = ((means[..., None] * shifts).mT @ shifts).flatten(1)
        results.append(torch.cat([torch.cat(bent), squares], 1) @ fitted)
    return torch.cat(results)


def _shifts(probs: Tensor) -> tuple[Tensor, Tensor]:
    """p̄, [rows, classes]; and s, [rows, classes, members]."""
    mean = probs.mean(0)
    return mean, ((probs - mean) / (len(probs) * mean).clamp_min(1e-30)).permute(1, 2, 0).contiguous()
