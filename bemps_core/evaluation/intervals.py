"""Proportions with their 95% intervals, and how they are worded."""

from math import sqrt
from typing import Any

Z = 1.959964


def wilson(right: float, n: float) -> dict[str, Any]:
    """A proportion with its 95% interval (Wilson 1927)."""
    centre, half = right + Z**2 / 2, Z * sqrt(max(0, right * (n - right)) / n + Z**2 / 4)
    low, high = (centre - half) / (n + Z**2), (centre + half) / (n + Z**2)
    return {"value": right / n, "low": max(0.0, low), "high": min(1.0, high), "n": n}


def with_interval(value: float, low: float, high: float) -> str:
    return f"{value:.0%} ({low:.0%} to {high:.0%})"
