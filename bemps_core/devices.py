"""Where torch runs, and in what precision."""

from dataclasses import dataclass

import torch

from bemps_core.errors import UserError


@dataclass(frozen=True)
class Device:
    kind: str = "cpu"
    precision: str = "float32"

    def autocast(self) -> torch.autocast:
        """Mixed precision for a forward pass; a no-op in float32."""
        if self.precision == "float32":
            return torch.autocast(self.kind, enabled=False)
        return torch.autocast(self.kind, dtype=getattr(torch, self.precision))


def find_device(wanted: str = "auto") -> Device:
    """The CPU in float32, or a GPU in bfloat16 (float16 on cards without it)."""
    if wanted != "cpu" and torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return Device("cuda", "bfloat16" if native else "float16")
    if wanted == "cuda":
        raise UserError("torch finds no GPU on this machine. Pass --device cpu, or install its CUDA build.")
    return Device()
