"""A classifier's quality on the test set."""

import numpy as np
from numpy.typing import NDArray

METRIC_NAMES = {
    "f1_weighted": "weighted F1",
    "f1_macro": "macro F1",
    "accuracy": "accuracy",
    "brier": "Brier score",
    "log_loss": "log loss",
    "ece": "ECE",
    "auroc": "AUROC",
    "auprc": "AUPRC",
}
LOSSES = ("ece", "brier", "log_loss")
_BINS = 15


def direction(metric: str) -> int:
    """1 where more is better, -1 where less is."""
    return -1 if metric in LOSSES else 1


def measure(probs: NDArray[np.float32], targets: NDArray[np.int64], positive: int | None) -> dict[str, float]:
    """The metrics of [rows, classes] probabilities. `positive` is the rarer of two classes, if there are two.

    A target past the last class is one that the pool lacks, and gets a probability of zero.
    """
    classes = max(probs.shape[1], int(targets.max()) + 1)
    padded = np.pad(probs.astype(np.float64), [(0, 0), (0, classes - probs.shape[1])])
    predicted, confidence = padded.argmax(1), padded.max(1)
    correct, of_target = predicted == targets, padded[np.arange(len(targets)), targets]

    support, claimed = np.bincount(targets, minlength=classes), np.bincount(predicted, minlength=classes)
    f1 = 2 * np.bincount(targets, correct, classes) / np.maximum(support + claimed, 1)
    bins = np.clip(np.ceil(confidence * _BINS).astype(int) - 1, 0, _BINS - 1)
    metrics = {
        "f1_weighted": f1 @ support / len(targets),
        "f1_macro": f1[support + claimed > 0].mean(),
        "accuracy": correct.mean(),
        "brier": (np.square(padded).sum(1) - 2 * of_target + 1).mean(),
        "log_loss": -np.log(np.maximum(of_target, 1e-15)).mean(),
        "ece": np.abs(np.bincount(bins, correct - confidence)).sum() / len(targets),
    }
    if positive is not None:
        metrics |= _ranking(padded[:, positive], targets == positive)
    return {name: float(value) for name, value in metrics.items()}


def _ranking(scores: NDArray[np.float64], truth: NDArray[np.bool_]) -> dict[str, float]:
    from sklearn.metrics import average_precision_score, roc_auc_score

    if truth.all() or not truth.any():
        return {"auroc": np.nan, "auprc": np.nan}
    return {"auroc": roc_auc_score(truth, scores), "auprc": average_precision_score(truth, scores)}
