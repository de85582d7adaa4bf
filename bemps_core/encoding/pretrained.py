"""Loading a pretrained transformer from a folder, without running its code or opening a pickle."""

import re
from typing import Any

import torch

from bemps_core.errors import UserError
from bemps_core.phrases import one_line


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
