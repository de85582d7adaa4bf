"""Which of the pool's rows the next round gets to see."""

import numpy as np

from bemps_core import progress
from bemps_core.project import coverage
from bemps_core.project.folder import Project
from bemps_core.project.learning import Learning, caught_up
from bemps_core.project.pool import PIECE, Pool
from bemps_core.project.results import classifier
from bemps_core.project.words import holding_words
from bemps_core.rounds.cluster import Cluster
from bemps_core.settings import Settings
from bemps_core.suitability import idle_settings

_UNSURE, _LIKELIEST = 4000, 2000
"""What screening keeps: the rows with the smallest margins, and the likeliest of each class, in all."""


def prepare(
    project: Project, settings: Settings, cluster: Cluster | None = None, search: str | None = None
) -> Learning:
    """Cover more of the pool. Rows that hold the words of a `search` come in from all of it."""
    ledger, also = caught_up(project), []
    if search:
        most = len(ledger.taken) + 4 * settings.batch_size
        also = holding_words(Pool(project.pool).pieces(), ledger.layout, search, most)
    learning = Learning(project, settings, cluster, also, cover := coverage.wanted(ledger, settings))
    for note in idle_settings(settings, ledger.layout.kind):
        progress.log.warning("%s", note)
    unseen = len(learning.beyond)
    if unseen and ledger.can_learn and not search:
        learning, unseen = Learning(project, settings, cluster, _screen(learning), cover), 0
    # Only now, so that Ctrl-C can take back a --cover-all that turns out to take hours.
    if (rows := min(cover, ledger.distinct) - unseen) > ledger.covered:
        with project.journal.writing() as (_, record):
            record("cover", rows=rows)
    return learning


def _screen(learning: Learning) -> list[str]:
    """Of the covered rows that do not fit in memory, those that a strategy or a rare class could want."""
    model, pool, classes = classifier(learning), learning.pool, len(learning.numbers)
    kept, probs = np.zeros(0, np.int64), np.zeros((0, classes), np.float32)
    with progress.bar("Screening the pool", len(learning.beyond)) as advance:
        for piece in np.split(learning.beyond, range(PIECE, len(learning.beyond), PIECE)):
            kept = np.concatenate([kept, piece])
            probs = np.concatenate([probs, model.probabilities(pool.take(piece).inputs)])
            second, first = np.sort(probs)[:, -2:].T
            likeliest = np.argsort(-probs, 0, kind="stable")[: max(1, _LIKELIEST // classes)]
            best = np.union1d(np.argsort(first - second, kind="stable")[:_UNSURE], likeliest)
            kept, probs = kept[best], probs[best]
            advance(len(piece))
    return list(pool.ids[kept])
