"""Limits on the probability of classes that have too few labels to vouch for it.

A class's name, or a single label that may be a slip, can claim a whole cluster of rows that no other label is near.
Calibration cannot see that, because it has no labels there either.
"""

import numpy as np
from numpy.typing import NDArray

from bemps_core.learners.base import Arrays, Labels

Floats = NDArray[np.float32]

_FEW = 2
_SLOPE = 0.1
"""The part of a ceiling that still rises with the probability, so that the rows under it can be ranked."""


def class_ceilings(labels: Labels) -> Floats:
    """The highest probability that each class may get: [classes].

    A class with n labels, where n is few and under half of an even share, gets (n + 1) / (n + 2). Those with none
    get less if the labels suggest that they are rare: the chance that the next row is of any of them is about the
    share of labels that are alone in their class (Good 1953), and that is set against their even share.
    """
    counts = np.bincount(labels.targets, minlength=labels.classes)
    ceilings = np.where((counts <= _FEW) & (counts < counts.mean() / 2), (counts + 1) / (counts + 2), 1)
    if (unseen := counts == 0).any():
        missing = ((counts == 1).sum() + 1) / (len(labels) + 1)
        ceilings[unseen] = min(0.5, missing / unseen.mean())
    return ceilings.astype(np.float32)


def under_ceilings(probs: Floats, ceilings: Floats | None) -> Arrays:
    """`probs` as they are reported, and where that differs, `unlimited` as they came: [rows, classes] each.

    What is cut off is spread by the room that each class has left, so that no other class becomes sure instead.
    """
    if ceilings is None or ceilings.min() == 1:
        return {"probs": probs}
    kept = np.minimum(probs, ceilings * (1 - _SLOPE * (1 - probs)))
    room = ceilings - kept
    return {"probs": kept + room * ((probs - kept).sum(1) / room.sum(1))[:, None], "unlimited": probs}
