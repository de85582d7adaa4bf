"""A project's own rows, each with a person's label or the model's."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from bemps_core import progress
from bemps_core.data.writing import joined
from bemps_core.project.classifier import prediction_columns
from bemps_core.project.learning import Learning
from bemps_core.project.results import classifier


def classify_pool(learning: Learning) -> Iterator[pd.DataFrame]:
    """The user's rows with a prediction each, piece by piece. A person's label wins, with a probability of 1."""
    labels, known, model = learning.labels, learning.probabilities(), cache(lambda: classifier(learning))
    known[labels.rows] = np.eye(labels.classes)[labels.targets]
    with progress.bar("Classifying the pool", len(learning.pool.ids)) as advance:
        for piece in learning.pool.pieces():
            rows, is_readable = learning.rows(piece.asked_as), piece.asked_as.notna().to_numpy()
            probs = np.where(is_readable[:, None], known[rows], np.nan)
            if (is_new := is_readable & (rows < 0)).any():
                probs[is_new] = model().probabilities(piece.inputs[is_new])
            sources = pd.Series(np.where(np.isin(rows, labels.rows), "person", "model"), dtype="str").where(is_readable)
            predictions = prediction_columns(probs, list(learning.ledger.classes.names.values()))
            yield joined(piece.own.reset_index(drop=True), predictions.assign(prediction_source=sources))
            advance(len(rows))
