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
    from sklearn import metrics

    labels = np.arange(max(probs.shape[1], int(targets.max()) + 1, 2))
    padded = np.pad(probs.astype(np.float64), [(0, 0), (0, len(labels) - probs.shape[1])])
    padded /= padded.sum(1, keepdims=True)
    predicted, confidence = padded.argmax(1), padded.max(1)
    bins = np.clip(np.ceil(confidence * _BINS).astype(int) - 1, 0, _BINS - 1)
    found = {
        "f1_weighted": metrics.f1_score(targets, predicted, average="weighted"),
        "f1_macro": metrics.f1_score(targets, predicted, average="macro"),
        "accuracy": metrics.accuracy_score(targets, predicted),
        "brier": metrics.brier_score_loss(targets, padded, labels=labels, scale_by_half=False),
        "log_loss": metrics.log_loss(targets, np.maximum(padded, 1e-15), labels=labels),
        "ece": np.abs(np.bincount(bins, (predicted == targets) - confidence)).sum() / len(targets),
    }
    if positive is not None:
        truth, scores = targets == positive, padded[:, positive]
        for name, rank in (("auroc", metrics.roc_auc_score), ("auprc", metrics.average_precision_score)):
            found[name] = rank(truth, scores) if 0 < truth.mean() < 1 else np.nan
    return {name: float(value) for name, value in found.items()}
