"""A column of categories as features, described without naming any of its values.

A common value has a feature of its own, and is known by a salted hash. Nothing is kept of a rare one, since a hash
would let someone confirm a guess at it. Its features are a pattern of signs that any value, seen or not, gets from its
own text.
"""

import secrets
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_MOST = 64
_COMMON = 10
"""The rows that must share a value before it gets a feature of its own."""
_SIGNS = 32


def fit_categories(column: pd.Series) -> dict[str, Any]:
    counts, salt = column.value_counts(sort=False).sort_values(ascending=False, kind="stable"), secrets.token_hex(16)
    common = counts[counts >= _COMMON].iloc[:_MOST]
    rare = counts.iloc[len(common) :]
    # Signs would be noise if the rare values seldom came again. A single one is known by having no feature.
    needs_signs = len(rare) > 1 and rare[rare > 1].sum() >= rare.sum() / 2
    signs = min(_SIGNS, 12 + len(rare)) if needs_signs else 0
    # The signs are not centred, because their mean is a sum over the rare values.
    sizes = np.array([*common, *[0] * signs, *[column.isna().sum()] * column.hasnans])
    return {
        "salt": salt,
        "hashes": [_hash(value, salt).hex() for value in common.index],
        "signs": signs,
        "has_gaps": bool(column.hasnans),
        "centre": (0.5**0.5 * sizes / len(column)).round(3).tolist(),
    }


def category_features(facts: dict[str, Any], column: pd.Series) -> NDArray[np.float32]:
    """Two different values are about 1 apart, like the ends of a numeric column."""
    codes, values = pd.factorize(column)
    common = np.array([_hash(value, facts["salt"]).hex() for value in values], str)[:, None] == np.array(
        facts["hashes"], str
    )
    bits = np.unpackbits(np.frombuffer(b"".join(map(_hash, values)), np.uint8)).reshape(-1, 64)[:, : facts["signs"]]
    signs = (2.0 * bits - 1) * ~common.any(1, keepdims=True) / max(1, facts["signs"]) ** 0.5
    features = np.pad(np.hstack([common, signs], dtype=np.float32), [(0, 1), (0, 0)])[codes]  # A gap's code is -1.
    return np.column_stack([features, *[codes < 0] * facts["has_gaps"]]).astype(np.float32) * np.float32(0.5**0.5)


def _hash(value: object, salt: str = "") -> bytes:
    return blake2b(str(value).encode(errors="surrogatepass"), digest_size=8, salt=bytes.fromhex(salt)).digest()
