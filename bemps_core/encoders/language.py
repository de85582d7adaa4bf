"""An encoder that can read the data's language."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from bemps_core.settings import PRESETS, Settings

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_SAMPLE, _CHARACTERS = 300, 1000
_SHORT, _GROUP = 30, 30
_FOREIGN_SHARE = 0.15


def with_fitting_model(settings: Settings, texts: Sequence[str], notes: list[str]) -> Settings:
    """The settings resolved for these texts. A model that the user named stays, and so does the paper's."""
    resolved = settings.resolved("text")
    english = {preset["model"] for preset in PRESETS.values()}
    if resolved.model not in english or not (languages := foreign_languages(texts)):
        return resolved
    found = f"The texts are not all English ({languages})"
    if settings.model or not PRESETS[resolved.preset or ""]["follows_language"]:
        notes.append(f"{found}, and {resolved.model} reads only English. Name another with --model.")
        return resolved
    notes.append(f"{found}, so the encoder is {MULTILINGUAL}.")
    return resolved.model_copy(update={"model": MULTILINGUAL})


def foreign_languages(texts: Sequence[str]) -> str:
    """Such as "de 70%, en 30%", or nothing if nearly all of a sample is English."""
    sample = random.Random(0).sample(texts, min(len(texts), _SAMPLE))
    words = [" ".join(re.findall(r"[^\s\d]+", text[:_CHARACTERS].lower())) for text in sample]
    words = [text for text in words if any(map(str.isalpha, text))]
    # A word or two could be any language, so short rows are read together.
    short = [text for text in words if len(text.encode()) < _SHORT]
    groups = [[text] for text in words if len(text.encode()) >= _SHORT]
    count = -(-len(short) // _GROUP)
    votes = Counter[str]()
    for group in groups + [short[start::count] for start in range(count)]:
        votes[_identifier().classify(" ".join(group))[0]] += len(group)
    if votes.total() - votes["en"] <= _FOREIGN_SHARE * votes.total():
        return ""
    return ", ".join(f"{language} {count / votes.total():.0%}" for language, count in votes.most_common(3))


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)
