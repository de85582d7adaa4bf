"""How unusual each new row is, beside what the pool's own rows score when they are treated as new."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri
from scipy.stats import hypergeom

from bemps_core.drift.moments import Moments
from bemps_core.features.base import Floats

_NEIGHBOURS, _FOLDS, _REFITS, _SHRINKAGE = 3, 8, 2, 0.5
_SHOULDER = 0.25
"""The share of the pool that counts as somewhat unusual."""
_CHANCE = 0.005
"""The p-value below which a crowded tail is no accident."""
_LEAST_SHARE = 0.03
_NEAR, _ALIKE = 0.45, 0.9
"""For `keeps_its_shape`: a distance in the rows' own spread, and a cosine."""


class Rule(NamedTuple):
    """How crowded the pool's tail must be. Unlike `_CHANCE`, this gets no easier as the new rows grow in number."""

    tails: tuple[float, ...]
    """The shares of the pool that count as its most unusual rows."""
    ratio: float
    power: int
    """If the shoulder is r times as full as in the pool, the tail must be `ratio` * r ** `power` times as full."""
    errors: float = 2
    """The standard errors by which the mean score must have risen too."""
    counts_copies: bool = False
    """Whether that holds of the mean with the rows' copies as well, since the pool's may be in its scores."""


DISTANCE, DIRECTION = Rule((0.1, 0.05), 1.25, 1), Rule((0.05, 0.02), 1.5, 2)
"""The second asks more, because its direction is chosen to make the tail crowded."""
BLURRED_TEXTS, BLURRED_TABLE = Rule((0.05, 0.02), 1.25, 2), Rule((0.05, 0.02), 2, 2, errors=3.5, counts_copies=True)
"""The second asks more, because a table is far from normal along many directions."""


class Scores(NamedTuple):
    """In the pool's standard deviations from its mean. Higher is more unusual."""

    new: Floats
    pool: Floats
    rule: Rule

    def unlike_share(self, copies: np.ndarray) -> float:
        """About what share of the new rows are unlike the pool, or 0 unless they clearly are.

        `copies` says how often each occurs. That weighs in the share, but is no further evidence.
        """
        error = (self.new.var() / len(self.new) + 1 / len(self.pool)) ** 0.5
        risen = min(self.new.mean(), np.average(self.new, weights=copies if self.rule.counts_copies else None))
        if risen < self.rule.errors * error:
            return 0
        found = max((self._excess(tail, copies) for tail in self.rule.tails if self._is_crowded(tail)), default=0)
        return max(found, self._excess(_SHOULDER, copies)) if found >= _LEAST_SHARE else 0

    @property
    def have_all_risen(self) -> bool:
        """Whether the new rows have moved as one. If only some had, their scores would be spread more widely."""
        return bool(self.new.mean() > 0.6 and self.new.std() < 1.1 + 0.15 * self.new.mean())

    def _beyond(self, tail: float) -> tuple[np.ndarray, np.ndarray]:
        limit = np.quantile(self.pool, 1 - tail) + 1e-3  # Rounding must not part rows that are equal.
        return self.new > limit, self.pool > limit

    def _is_crowded(self, tail: float) -> bool:
        """Whether more new rows lie in the pool's tail than chance or other shares of its classes would put there.

        Rows of a kind that has only become commoner fill the shoulder as much as they do the tail.
        """
        (new, pool), (wide, _) = self._beyond(tail), self._beyond(_SHOULDER)
        chance = hypergeom.sf(new.sum() - 1, len(new) + len(pool), new.sum() + pool.sum(), len(new))
        expected = tail * max(1, (wide.mean() - new.mean()) / (_SHOULDER - tail)) ** self.rule.power
        return bool(chance < _CHANCE and new.mean() > self.rule.ratio * expected)

    def _excess(self, tail: float, copies: np.ndarray) -> float:
        """The share that ordinary rows cannot account for, if they are all that lies short of the tail."""
        new, pool = self._beyond(tail)
        return float(1 - np.average(~new, weights=copies) / (1 - pool.mean()))


def by_distance(new: Floats, pool: Floats) -> Scores:
    """The distance to the nearest rows of the pool, which finds unlike rows of many kinds at once."""
    rows = np.concatenate([pool, new]) - pool.mean(0)
    squares = (rows**2).sum(1)
    distances = squares[:, None] + squares[: len(pool)] - 2 * rows @ rows[: len(pool)].T
    np.fill_diagonal(distances, np.inf)
    nearest = np.sqrt(np.partition(distances, _NEIGHBOURS)[:, :_NEIGHBOURS].clip(0)).mean(1)
    scores = (nearest - nearest[: len(pool)].mean()) / (nearest[: len(pool)].std() + 1e-3)
    return Scores(scores[len(pool) :], scores[: len(pool)], DISTANCE)


def by_direction(new: Floats, halves: list[Moments], rule: Rule, rows: list[Floats] | None = None) -> Scores:
    """The position along the direction that best parts new rows from the pool, which finds a topic that they share.

    No row is scored along a direction that it helped to find: the other new rows and one half of the pool find it,
    and the other half sets its scale. Without the halves' `rows`, the pool is taken to be normal along it.
    """
    scores, pool = np.zeros(len(new), np.float32), []
    for number, (finding, scaling) in enumerate([halves, halves[::-1]]):
        covariance, size = finding.denoised(), scaling.rows
        pool.append(ndtri((np.arange(size, dtype=np.float32) + 0.5) / size))
        for turn, fold in enumerate(range(number, _FOLDS, 2)):
            held, some = slice(fold, None, _FOLDS), slice(turn, None, _FOLDS // 2)
            direction = _direction(np.delete(new, held, 0) - finding.mean, covariance, finding)
            direction /= scaling.spread(direction) + 1e-3
            scores[held] = (new[held] - scaling.mean) @ direction
            if rows:
                pool[-1][some] = (rows[1 - number][some] - scaling.mean) @ direction
    return Scores(scores, np.concatenate(pool), rule)


def keeps_its_shape(new: Floats, halves: list[Moments]) -> bool:
    """Whether the new rows lie near the pool and vary in the ways that it does, as it would if each had a greeting."""
    (ours, also_ours), (theirs, also_theirs) = ([one.covariance for one in pair] for pair in (halves, halves_of(new)))
    is_near = ((new.mean(0) - (halves[0].mean + halves[1].mean) / 2) ** 2).sum() < _NEAR**2 * theirs.trace()
    # The covariances' cosine. Their lengths come from products of two halves, which noise does not inflate.
    product = ((ours + also_ours) * (theirs + also_theirs)).sum() / 4
    return bool(is_near and product**2 > _ALIKE**2 * (ours * also_ours).sum() * (theirs * also_theirs).sum())


def halves_of(vectors: Floats) -> list[Moments]:
    return [Moments.of(vectors[half::2]) for half in (0, 1)]


def _direction(new: Floats, covariance: Floats, pool: Moments) -> Floats:
    """Fisher's discriminant, fitted again to the new rows that lie far along it. They are centred on the pool."""
    shared = (pool.rows * covariance + len(new) * Moments.of(new).covariance) / (pool.rows + len(new))
    # Whitening would magnify the noise in a blurred mean, which is alike in all directions.
    ridge = _SHRINKAGE * shared.diagonal().mean() + len(new) * pool.noise_in_mean + 1e-6
    whitened = new @ np.linalg.inv(shared + ridge * np.eye(len(shared), dtype=np.float32))
    weights, own = np.ones(len(new), np.float32), (whitened * new).sum(1)
    for _ in range(_REFITS):
        along = new @ (weights @ whitened) - weights * own  # Without each row's own part in the direction.
        weights = expit(2 * ((along - along.mean()) / (along.std() + 1e-9) - 1))
    direction = weights @ whitened
    return np.asarray(direction / (np.linalg.norm(direction) + 1e-9))
