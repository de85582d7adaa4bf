"""The BEMPS paper's formulas in the plainest code, to test the fast forms against."""

import math

import numpy as np


def brier(q):
    return sum(p * p for p in q) - 1


def log_score(q):
    return sum(p * math.log(p) for p in q if p > 0)


def beta_score(q):
    """g'' = p^-0.9 (1 - p)^2, integrated twice by hand."""
    return sum(p**1.1 / (0.1 * 1.1) - 2 * p**2.1 / (1.1 * 2.1) + p**3.1 / (2.1 * 3.1) for p in q)


def algorithm_1(probs, points, G):
    """The paper's Algorithm 1, line by line, for every x and x'."""
    members, rows, classes = probs.shape
    gains = np.zeros((rows, points.shape[1]))
    for x in range(rows):
        for point in range(points.shape[1]):
            qx = sum(probs[e, x] / members for e in range(members))
            for y in range(classes):
                if qx[y] > 0:
                    posterior = [probs[e, x, y] / members / qx[y] for e in range(members)]
                    q = sum(posterior[e] * points[e, point] for e in range(members))
                    gains[x, point] += qx[y] * G(q)
            gains[x, point] -= G(sum(points[e, point] / members for e in range(members)))
    return gains
