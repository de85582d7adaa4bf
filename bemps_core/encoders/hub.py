"""Finding a pretrained model: a folder, or a Hub name that is downloaded once.

It is checked for anything that would run code, and recognised if it is an E5 model, which wants a prefix.
"""

import errno
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from bemps_core.encoders.specification import (
    CONFIG,
    Specification,
    module_files,
    read_options,
    read_specification,
    stated_prompt,
)
from bemps_core.errors import UserError
from bemps_core.progress import log
from bemps_core.storage.hashing import digest, digest_file
from bemps_core.storage.home import MODELS, home

_E5_PREFIX = "query: "
_CARD = "README.md"
_E5_NAME = re.compile(r"intfloat/(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?", re.IGNORECASE)
_E5_INSTRUCTION = b'Each input text should start with "query: "'
_E5_TENSOR = "encoder.layer.0.attention.self.query.weight"
_E5_SIGNS = {
    "1cc0953d83be0284a03a": "e5-small-v2",
    "9b85639d758134f87582": "e5-base-v2",
    "6ac42d2742862554fb2d": "e5-large-v2",
}
"""A hash of the signs in that tensor's first row, which stay when a model is saved again or in lower precision."""

_BERT_NAMES = {
    r"^(bert|mpnet)\.": "",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    r"attn\.q\.": "self.query.",
    r"attn\.k\.": "self.key.",
    r"attn\.v\.": "self.value.",
    r"attn\.o\.": "output.dense.",
    r"attention\.LayerNorm": "attention.output.LayerNorm",
}

_MODEL_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
_POINTER = re.compile("auto_map|_implementation|quantization_config|transformers_weights|configuration_files")
"""The keys of a config by which transformers would want code, or open other files."""
_TOKENIZER = re.compile(r"(?!Auto|Rag)\w*Tokenizer(Fast|sBackend)?")
_HARMLESS = (None, True, False, "eager", "sdpa")


@dataclass(frozen=True)
class Pretrained:
    folder: str
    revision: str
    """The Hub's commit, or a hash of a folder's files."""
    width: int
    """Of each layer's output."""
    prefix: str = ""
    """What the model was trained to see before each text."""
    as_specified: bool = False
    """Whether its authors' files are followed. A classifier that was trained without them must go on without them."""

    @cached_property
    def specification(self) -> Specification:
        return read_specification(Path(self.folder)) if self.as_specified else Specification()

    @property
    def config(self) -> Any:
        return _config(Path(self.folder))

    @property
    def is_plain_bert(self) -> bool:
        """Whether `QuantisedBert` can run it."""
        config = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False} | self.config
        kind = [config.get(name) for name in ("model_type", "hidden_act", "position_embedding_type", "is_decoder")]
        path = Path(self.folder, "model.safetensors")
        if kind[0] not in ("bert", "mpnet") or kind[1:] != ["gelu", "absolute", False] or not path.exists():
            return False
        with safe_open(path, "numpy") as weights:
            types = {as_in_bert(name): weights.get_slice(name).get_dtype() for name in weights.keys()}  # noqa: SIM118
        return "encoder.layer.0.attention.self.query.weight" in types and "BF16" not in types.values()

    @property
    def files(self) -> list[Path]:
        return _files(Path(self.folder))


def as_in_bert(name: str) -> str:
    """A tensor's name. MPNet has others for attention, and old checkpoints call a norm's parameters gamma and beta."""
    for theirs, ours in _BERT_NAMES.items():
        name = re.sub(theirs, ours, name)
    return name


def find_model(name: str) -> Pretrained:
    """A downloaded model is used as it is, so that a new commit on the Hub never changes a run halfway."""
    is_local = (folder := Path(name).expanduser()).is_dir()
    folder = folder if is_local else _download(name)
    read_specification(folder)  # First, because its refusal says more than that a file is missing.
    check_model(folder, name)
    config = _config(folder)
    width = config.get("hidden_size") or config.get("dim")
    if config.get("is_encoder_decoder") or not width:
        raise UserError(f'The model "{name}" is not a text encoder. Choose one of the BERT family.')
    is_e5 = _is_e5(folder, "" if is_local else name)
    if not is_e5 and (missing := _missing(folder)):
        log.warning(
            'The model "%s" lacks %s, which says how its tokens are pooled, so their mean is taken. '
            "If its authors specify otherwise, download it whole.",
            name,
            missing[0],
        )
    prompt = stated_prompt(folder) or (_E5_PREFIX if is_e5 else "")
    return Pretrained(str(folder.resolve()), revision_of(folder) if is_local else folder.name, width, prompt, True)


def revision_of(folder: Path) -> str:
    return digest([(file.relative_to(folder).as_posix(), digest_file(file)) for file in _files(folder)])


def check_model(folder: Path, name: str) -> None:
    """That it is all there, and that transformers will find nothing in it but numbers."""
    if not _is_complete(folder):
        raise UserError(
            f'The model "{name}" needs a config.json, safetensors weights and a tokenizer. '
            "Write them with save_pretrained()."
        )
    if damaged := _damaged(folder):
        raise UserError(f'The model "{name}" has a damaged {damaged[0].relative_to(folder)}. Copy it again.')
    pointers = [key for file in folder.glob("*config.json") for key in _pointers(json.loads(file.read_bytes()))]
    pointers += [path.name for path in folder.glob("adapter_config.json")]
    for index in folder.glob("model*.index.json"):
        shards = json.loads(index.read_bytes()).get("weight_map", {}).values()
        pointers += [shard for shard in shards if not re.fullmatch(r"model[\w-]*\.safetensors", str(shard))]
    if pointers:
        raise UserError(f'The model "{name}" asks for other code or files ({pointers[0]}). Choose a plain encoder.')


def has_language_head(model: Pretrained) -> bool:
    architectures = model.config.get("architectures") or []
    return any(name.endswith(("ForMaskedLM", "ForPreTraining")) for name in architectures)


def _is_e5(folder: Path, hub_name: str) -> bool:
    """By its name on the Hub, the name that it was saved from, its card or its weights; never by a folder's name."""
    if any(_E5_NAME.fullmatch(str(name)) for name in (hub_name, read_options(folder / CONFIG).get("_name_or_path"))):
        return True
    if (card := folder / _CARD).is_file() and _E5_INSTRUCTION in card.read_bytes():
        return True
    return any(_signs(file) in _E5_SIGNS for file in folder.glob("model*.safetensors"))


def _signs(file: Path) -> str | None:
    with safe_open(file, "pt") as weights:
        names = [name for name in weights.keys() if name.endswith(_E5_TENSOR)]  # noqa: SIM118
        return digest(weights.get_slice(names[0])[0].signbit().tolist()) if names else None


def _pointers(config: Any) -> Iterator[str]:
    for key, value in config.items() if isinstance(config, dict) else ():
        is_other_class = key == "tokenizer_class" and value and not _TOKENIZER.fullmatch(str(value))
        if is_other_class or (_POINTER.search(key) and value not in _HARMLESS):
            yield key
        yield from _pointers(value)


def _files(folder: Path) -> list[Path]:
    return _own_files(folder) + [file for file in module_files(folder) if file.exists()]


def _own_files(folder: Path) -> list[Path]:
    return sorted(file for pattern in _MODEL_FILES for file in folder.glob(pattern))


def _missing(folder: Path) -> list[str]:
    return [file.relative_to(folder).as_posix() for file in module_files(folder) if not file.exists()]


def _config(folder: Path) -> Any:
    return json.loads((folder / "config.json").read_bytes())


def _is_complete(folder: Path) -> bool:
    # Without its vocabulary a tokenizer still loads, and reads every word as unknown.
    has_vocabulary = any(any(folder.glob(pattern)) for pattern in ("tokenizer.json", "vocab.*", "*.model"))
    has_weights = any((folder / name).exists() for name in ("model.safetensors", "model.safetensors.index.json"))
    return has_vocabulary and has_weights and (folder / "config.json").exists()


def _damaged(folder: Path) -> list[Path]:
    def is_sound(file: Path) -> bool:
        try:
            if file.suffix == ".safetensors":
                with safe_open(file, "numpy"):
                    return True
            return file.suffix != ".json" or isinstance(json.loads(file.read_bytes()), dict | list)
        except (ValueError, SafetensorError):
            return False

    # The files at the top say which others there are.
    damaged = [file for file in _own_files(folder) if not is_sound(file)]
    return damaged or [file for file in module_files(folder) if file.exists() and not is_sound(file)]


def _download(name: str) -> Path:
    """The files at the top, and then those of the modules that they name."""
    cached = _downloaded(name)
    folder = cached or _fetch(name, [*_MODEL_FILES, _CARD], ignore_patterns=["*/*"])
    if (missing := _missing(folder)) and (not cached or _hub_answers(name)):
        _fetch(name, missing, revision=folder.name)
    return folder


def _hub_answers(name: str) -> bool:
    """Asked once, where a download would try again for half a minute."""
    from huggingface_hub import model_info

    try:
        model_info(name, timeout=5)
    except Exception:  # The Hub's client raises its HTTP library's errors as well as its own.
        return False
    return True


def _downloaded(name: str) -> Path | None:
    """Its folder, if it is here and sound. Damaged files are deleted."""
    with suppress(OSError, ValueError, UserError):
        folder = _snapshot(name, _MODEL_FILES, ignore_patterns=["*/*"], local_files_only=True)
        for file in (damaged := _damaged(folder)):
            file.resolve().unlink()
            file.unlink(missing_ok=True)
        if _is_complete(folder) and not damaged:
            return folder
    return None


def _fetch(name: str, patterns: list[str], **options: Any) -> Path:
    try:
        return _snapshot(name, patterns, **options)
    except Exception as error:  # The Hub's client raises its HTTP library's errors as well as its own.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            raise
        raise UserError(
            f'The model "{name}" is not a folder and could not be downloaded from the Hugging Face Hub '
            f"({type(error).__name__}). Check the name and the connection, and set HF_TOKEN if it is gated."
        ) from error


def _snapshot(name: str, patterns: list[str], **options: Any) -> Path:
    from huggingface_hub import snapshot_download

    cache = None if "HF_HOME" in os.environ or "HF_HUB_CACHE" in os.environ else home() / MODELS
    return Path(str(snapshot_download(name, cache_dir=cache, allow_patterns=patterns, **options)))
