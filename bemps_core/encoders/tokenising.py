"""Texts as token ids."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, normalizers

from bemps_core.encoders.hub import Pretrained
from bemps_core.encoders.networks import load_tokenizer
from bemps_core.encoders.specification import read_options
from bemps_core.errors import UserError

_AT_ONCE = 2000
_BERT_OPTIONS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


def tokenise(model: Pretrained, texts: Sequence[str]) -> list[list[int]]:
    """Whole, however long."""
    tokenizer, ids = _tokenizer(model), []
    for start in range(0, len(texts), _AT_ONCE):
        prefixed = [model.prefix + text for text in texts[start : start + _AT_ONCE]]
        ids += [encoded.ids for encoded in tokenizer.encode_batch_fast(prefixed)]
    return ids


def cut(model: Pretrained, ids: list[int], limit: int) -> list[int]:
    """The marks that the tokenizer puts around a text stay."""
    if len(ids) <= limit:
        return ids
    before, after = marks(model)
    start = limit - after if model.specification.keeps_start else before
    return ids[:start] + ids[len(ids) - (limit - start) :]


@lru_cache(maxsize=4)
def marks(model: Pretrained) -> tuple[int, int]:
    """How many special tokens come before a text, and how many after it."""
    if not model.as_specified:
        return 1, 1
    is_special = _tokenizer(model).encode("a").special_tokens_mask
    return is_special.index(0), is_special[::-1].index(0)


def prompt_length(model: Pretrained) -> int:
    """In tokens, with the marks before it."""
    return len(tokenise(model, [""])[0]) - marks(model)[1] if model.prefix else 0


def longest_input(model: Pretrained) -> int:
    stated = model.specification.max_tokens or _options(model.folder).get("model_max_length", 1e30)
    return int(min(stated, model.config.get("max_position_embeddings", 1e9)))


def _options(folder: str) -> Any:
    return read_options(Path(folder, "tokenizer_config.json"))


@lru_cache(maxsize=4)
def _tokenizer(model: Pretrained) -> Any:
    """transformers takes seconds to import, and is needed only to convert an old kind of vocabulary."""
    folder = model.folder
    tokenizer: Any
    if (path := Path(folder, "tokenizer.json")).exists():
        tokenizer = Tokenizer.from_file(str(path))
    elif not (tokenizer := getattr(load_tokenizer(folder), "backend_tokenizer", None)):
        raise UserError(f"The model in {folder} has no tokenizer.json, and none can be made. Choose another model.")
    # As in transformers, the options win where the two files disagree.
    for option, name in _BERT_OPTIONS.items():
        if isinstance(tokenizer.normalizer, normalizers.BertNormalizer) and option in (options := _options(folder)):
            setattr(tokenizer.normalizer, name, options[option])
    if model.specification.lower_case:
        others = [tokenizer.normalizer] if tokenizer.normalizer else []
        tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *others])
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
