import itertools

import numpy as np
import pytest
from scipy.stats import entropy


@pytest.mark.parametrize(
    ("name", "rows", "best"),
    [
        ("least-confidence", [2, 1, 0], 0.55),
        ("margin", [0, 2, 1], 1.0),
        ("max-entropy", [1, 2, 0], 1.2568),
    ],
)
def test_the_three_uncertainties_rank_differently(picks, name, rows, best):
    probs = [[0.5, 0.5, 0, 0], [0.48, 0.2, 0.16, 0.16], [0.45, 0.4, 0.15, 0]]
    chosen, scores = picks(name, 3, probs=probs)
    assert chosen == rows
    assert scores[0] == pytest.approx(best, abs=0.005)


def test_bald_wants_disagreement_not_noise(picks):
    probs = [[[0.5, 0.5], [1, 0], [0.9, 0.1]], [[0.5, 0.5], [0, 1], [0.1, 0.9]]]
    assert picks("bald", 3, probs=probs) == ([1, 2, 0], pytest.approx([0.6931, 0.3681, 0], abs=1e-4))


def joint_information(probs, batch):
    labellings = np.array(list(itertools.product(range(probs.shape[2]), repeat=len(batch))))
    by_member = probs[:, batch, labellings].prod(-1)
    return entropy(by_member.mean(0)) - entropy(by_member, axis=1).mean()


@pytest.mark.parametrize("size", [12, 600])
def test_batch_bald_is_greedy_joint_information(picks, ensemble, size):
    probs, batch = ensemble(6, size, 3, zeros=0.2), []
    for _ in range(5):
        batch.append(max(set(range(size)) - set(batch), key=lambda x: joint_information(probs, [*batch, x])))
    rows, scores = picks("batch-bald", 5, probs=probs)
    assert rows == batch
    assert sum(scores) == pytest.approx(joint_information(probs, batch))


def test_batch_bald_stays_close_once_it_samples(picks, ensemble):
    probs = 0.7 / 3 + 0.3 * ensemble(6, 20, 3)
    rows, scores = picks("batch-bald", 9, probs=probs)
    assert sum(scores) == pytest.approx(joint_information(probs, rows), rel=0.02)
