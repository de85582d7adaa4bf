"""The mean and covariance of some of the pool's rows: exact, or blurred so that no single row shows in them."""

import hashlib
from typing import NamedTuple, Self

import numpy as np

from bemps_core.features.base import Floats

_BLUR = 2
"""The noise's standard deviation, in units of the most that one row can change the mean or the covariance."""


class Moments(NamedTuple):
    mean: Floats
    covariance: Floats
    rows: int
    noise: float = 0
    """The standard deviation of the noise in the covariance along any one direction."""

    @classmethod
    def of(cls, vectors: Floats) -> Self:
        centred = vectors - (mean := vectors.mean(0))
        return cls(mean, centred.T @ centred / len(vectors), len(vectors))

    @classmethod
    def blurred(cls, vectors: Floats, inside: float = 0.95) -> Self:
        """The Gaussian mechanism (Dwork et al. 2014, "Analyze Gauss"), on rows that are pulled in to one radius.

        `inside` is the share of them that lies within it already.
        The rows seed the noise, so exporting them again gives no second sample of it to average with.
        """
        centre, (rows, width) = vectors.mean(0), vectors.shape
        lengths = np.linalg.norm(vectors - centre, axis=1, keepdims=True)
        radius = float(f"{np.quantile(lengths, inside):.2g}") or 1
        exact = cls.of(centre + (vectors - centre) / np.maximum(1, lengths / radius))
        generator = np.random.default_rng(list(hashlib.sha256(vectors.tobytes()).digest()))
        noise = generator.standard_normal((width + 1, width), np.float32) * (size := _BLUR * radius / rows)
        return cls(
            exact.mean + noise[0], exact.covariance + radius * (noise[1:] + noise[1:].T) / 2, rows, radius * size
        )

    @property
    def noise_in_mean(self) -> float:
        """Its variance along any one direction."""
        return float(_BLUR * self.noise / self.rows)

    def denoised(self) -> Floats:
        """The covariance, made even in all directions in which it cannot be told from the noise."""
        if not self.noise:
            return self.covariance
        values, axes = np.linalg.eigh(self.covariance)
        edge = self.noise * (2 * len(values)) ** 0.5  # Of Wigner's semicircle.
        clear = np.where(values > edge, (values + np.sqrt(abs(values**2 - edge**2))) / 2, 0)
        rest = max(0, values.sum() - clear.sum()) / max(1, (values <= edge).sum())
        return np.asarray((axes * np.maximum(clear, rest)) @ axes.T, np.float32)

    def spread(self, direction: Floats) -> float:
        """The standard deviation along a direction of length 1. The noise never makes it seem nil."""
        return float(np.sqrt(max(0, float(direction @ self.covariance @ direction)) + self.noise))
