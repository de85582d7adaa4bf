"""Loading a pretrained transformer from a folder, without running its code or opening a pickle."""

from functools import lru_cache
from typing import Any

import torch


def load_model(folder: str, auto_class: str, **options: Any) -> Any:
    """The model in `folder` under the head of a transformers class, such as `AutoModelForMaskedLM`."""
    transformers = _quiet_transformers()
    return getattr(transformers, auto_class).from_pretrained(
        folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32, **options
    )


@lru_cache(maxsize=2)
def load_tokenizer(folder: str) -> Any:
    return _quiet_transformers().AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def _quiet_transformers() -> Any:
    # Imported late because it takes seconds, and a run on cached encodings never needs it.
    import transformers

    # A new head is always missing from the checkpoint, so that report would appear for every member.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers
