"""Transformers in torch: their device and precision, and loading one without running its code."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from bemps_core.errors import UserError, one_line

T = TypeVar("T")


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


@dataclass
class ChunkSize:
    """The size of the chunks in which work is done. It is halved, for good, whenever the GPU's memory runs out."""

    size: int

    def run(self, work: Callable[[int], T]) -> T:
        """`work` takes the size, and must be safe to start again."""
        while self.size:
            try:
                return work(self.size)
            except torch.OutOfMemoryError:
                self.size //= 2
            # Only here has the traceback let go of the failed attempt's tensors.
            torch.cuda.empty_cache()
        raise UserError("The GPU's memory is too small for even one row. Lower max_length, or choose a smaller model.")


def load_model(folder: str, auto_class: str, **options: Any) -> Any:
    """The model in `folder` under the head of a transformers class, such as `AutoModelForMaskedLM`."""
    options |= {"use_safetensors": True, "trust_remote_code": False, "output_loading_info": True}
    try:
        network, found = getattr(_quiet_transformers(), auto_class).from_pretrained(
            folder, dtype=torch.float32, **options
        )
    except ValueError as error:
        raise UserError(f"transformers cannot load {folder} ({one_line(error)}). Choose a plain encoder.") from error
    # It would fill them with random numbers, as it rightly does a new head.
    if lost := [name for name in found["missing_keys"] if re.search(r"(^|\.)(embeddings|layers?)\.", name)]:
        raise UserError(f"The model in {folder} lacks weights ({min(lost)}). Choose a plain encoder.")
    return network


def load_tokenizer(folder: str) -> Any:
    return _quiet_transformers().AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def _quiet_transformers() -> Any:
    # Imported late because it takes seconds, and a run on cached encodings never needs it.
    import transformers

    # A new head is always missing from the checkpoint, so that report would appear for every member.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers
