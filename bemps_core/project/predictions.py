"""A project's own rows, each with a person's label or the model's."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from bemps_core import progress
from bemps_core.data.writing import joined
from bemps_core.project.classifier import prediction_columns
from bemps_core.project.labelled import labels_of
from bemps_core.project.learning import Learning
from bemps_core.project.results import classifier


def classify_pool(learning: Learning) -> Iterator[pd.DataFrame]:
    """The user's rows with a prediction each, piece by piece. A person's label wins, with a probability of 1."""
    ledger, known, model = learning.ledger, learning.probabilities(), cache(lambda: classifier(learning))
    labels = labels_of(ledger, learning.pool).to_numpy()
    with progress.bar("Classifying the pool", len(learning.pool.ids)) as advance:
        for piece in learning.pool.pieces():
            rows, is_readable = learning.rows(piece.asked_as), piece.asked_as.notna().to_numpy()
            probs = np.where(is_readable[:, None], known[rows], np.nan)
            if (is_new := is_readable & (rows < 0)).any():
                probs[is_new] = model().probabilities(piece.inputs[is_new])
            is_labelled = ~np.isnan(given := labels[piece.ids.index])
            probs[is_labelled] = given[is_labelled, None] == learning.numbers
            sources = np.select([is_labelled, piece.asked_as.isin(ledger.skipped)], ["person", "skipped"], "model")
            predictions = prediction_columns(probs, list(ledger.classes.names.values()))
            predictions["prediction_source"] = pd.Series(sources, dtype="str").where(is_readable)
            yield joined(piece.own.reset_index(drop=True), predictions)
            advance(len(rows))
