"""Recognising the E5 models (Wang et al. 2022), whose authors state their prefix only in the model card."""

import re
from pathlib import Path

from safetensors import safe_open

from bemps_core.encoding.specification import CONFIG, read_options
from bemps_core.hashing import digest

PREFIX = "query: "
CARD = "README.md"

_HUB_NAME = re.compile(r"intfloat/(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?", re.IGNORECASE)
_INSTRUCTION = b'Each input text should start with "query: "'
_TENSOR = "encoder.layer.0.attention.self.query.weight"
_SIGNS = {
    "1cc0953d83be0284a03a": "e5-small-v2",
    "9b85639d758134f87582": "e5-base-v2",
    "6ac42d2742862554fb2d": "e5-large-v2",
}
"""A hash of the signs in that tensor's first row, which stay when a model is saved again or in lower precision."""


def is_e5(folder: Path, hub_name: str) -> bool:
    """By its name on the Hub, the name that it was saved from, its card or its weights; never by a folder's name."""
    if any(_HUB_NAME.fullmatch(str(name)) for name in (hub_name, read_options(folder / CONFIG).get("_name_or_path"))):
        return True
    if (card := folder / CARD).is_file() and _INSTRUCTION in card.read_bytes():
        return True
    return any(_signs(file) in _SIGNS for file in folder.glob("model*.safetensors"))


def _signs(file: Path) -> str | None:
    with safe_open(file, "pt") as weights:
        names = [name for name in weights.keys() if name.endswith(_TENSOR)]  # noqa: SIM118
        return digest(weights.get_slice(names[0])[0].signbit().tolist()) if names else None
