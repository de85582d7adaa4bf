"""Rows that are wanted for what they are: like a query, like a class's name, or at odds with their label."""

from collections.abc import Collection
from itertools import chain, zip_longest

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from bemps_core.errors import UserError
from bemps_core.features.base import Vectors
from bemps_core.project.pool import holding_words
from bemps_core.project.training import Training
from bemps_core.round.views import load_featurizer

Positions = NDArray[np.int64]
Mask = NDArray[np.bool_]

_ROWS_A_NAME = 3
_NEIGHBOURS = 5


def search(training: Training, query: str, free: Mask, n: int) -> Positions:
    """Free rows that hold every word of the query, by turns with those that are nearest in meaning."""
    layout, view = training.state.layout, training.vector_view
    covered = training.pool.take(training.pool.ids.get_indexer(training.ids))
    holding = free & training.ids.isin(holding_words([covered], layout, query, len(training.ids)))
    if not layout.text:
        if not holding.any():
            raise UserError(f'No unlabelled row holds "{query}". Try fewer words.')
        return np.random.default_rng(training.seed).permutation(np.flatnonzero(holding))[:n]
    rows, asked = (
        training.vectors,
        load_featurizer(training.view(view), view).transform(pd.DataFrame({"text": [query]})),
    )
    assert rows.prior
    assert isinstance(asked, Vectors)
    meaning = asked.dense[0] * (rows.prior.blocks == rows.prior.blocks.max())
    ranked = np.argsort(-(rows.dense @ meaning), kind="stable")
    return _by_turns([ranked[holding[ranked]][:n], ranked[free[ranked]][:n]], n)


def like_names(training: Training, free: Mask, n: int) -> Positions:
    """For the classes that have no label yet, the rows that sound most like their names. The focus comes first."""
    unseen = np.setdiff1d(np.arange(len(training.numbers)), training.labels.targets).tolist()
    if not unseen or not (prior := (rows := training.vectors).prior):
        return np.zeros(0, np.int64)
    lists = []
    for target in sorted(unseen, key=lambda target: target != training.focus):
        ranked = np.argsort(-(rows.dense @ prior.names[:, target]), kind="stable")
        lists.append(ranked[free[ranked]][: n if target == training.focus else _ROWS_A_NAME])
    return _by_turns(lists, n)


def nearest(training: Training, rows: Positions, free: Mask) -> Positions:
    """The few free rows that are most like each of these."""
    if not len(rows):
        return rows
    points = training.vectors.tensor
    distances = torch.cdist(points[rows], points).masked_fill_(torch.from_numpy(~free), torch.inf)
    return np.unique(distances.topk(min(_NEIGHBOURS, int(free.sum())), largest=False).indices.numpy())


def doubted(training: Training, pending: Collection[str], n: int) -> Positions:
    """The labels that a model trained without them believes least, among those that it would change."""
    state, labels = training.state, training.labels
    probs = training.held_out(labels.rows).probs
    belief = probs[np.arange(len(labels)), labels.targets].astype(np.float64)
    doubt = np.where(belief < probs.max(1), 1 - belief, 0)
    reviewed = [row for row in state.answers if any(state.reason(vote) == "doubted" for vote in state.votes(row))]
    doubt[np.isin(labels.rows, training.rows([*reviewed, *pending]))] = 0
    return labels.rows[np.argsort(-doubt, kind="stable")[: min(n, np.count_nonzero(doubt))]]


def _by_turns(lists: list[Positions], n: int) -> Positions:
    rows = dict.fromkeys(row for row in chain(*zip_longest(*lists)) if row is not None)
    return np.array(list(rows)[:n], np.int64)
