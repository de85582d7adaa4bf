"""The learners and strategies that label_efficiency.py runs: ours, the usual recipe, and scikit-activeml's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from skactiveml.base import SkactivemlClassifier
from skactiveml.pool import Badge, DropQuery, Falcun, UncertaintySampling
from sklearn.linear_model import LogisticRegression

import bemps_core
from bemps_core.round.views import load_features

PEERS = {
    "skactiveml-margin": lambda seed: UncertaintySampling("margin_sampling", random_state=seed),
    "skactiveml-falcun": lambda seed: Falcun(random_state=seed),
    "skactiveml-dropquery": lambda seed: DropQuery(cluster_algo_dict={"random_state": seed}, random_state=seed),
    "skactiveml-badge": lambda seed: Badge(random_state=seed),
}


def candidate_limit(strategy, classes):
    """These two take up to half a minute a round on a whole pool, so they choose from a new sample each round."""
    return {"skactiveml-dropquery": 5000, "skactiveml-badge": max(1000, 15_000 // classes)}.get(strategy)


@dataclass
class Outputs:
    test: np.ndarray
    """The test set's probabilities."""
    pool: np.ndarray
    """The pool's, or the members'."""
    features: np.ndarray


def fit_ours(learner, view, labels, seed, member=0):
    fitted = learner.fit(pool := load_features(view), labels, seed, member)
    scores = fitted.score(pool, embed=True)
    return Outputs(fitted.predict_proba(load_features(view, "test")), scores.unlimited, scores.embedding)


def fit_baseline(embeddings, labels):
    model = LogisticRegression(C=100, max_iter=1000).fit(embeddings["pool"][labels.rows], labels.targets)
    probs = {split: np.zeros((len(rows), labels.classes), np.float32) for split, rows in embeddings.items()}
    for split, rows in embeddings.items():
        probs[split][:, model.classes_] = model.predict_proba(rows)
    return Outputs(probs["test"], probs["pool"], embeddings["pool"])


def choose(strategy, n, outputs, rows, seed):
    if strategy not in PEERS:
        probs = np.array(outputs.pool, ndmin=3)
        return bemps_core.select(strategy, n, probs=probs, features=outputs.features, labelled=rows, seed=seed)
    generator = np.random.default_rng([seed, len(rows)])
    free = np.setdiff1d(np.arange(len(outputs.pool)), rows)
    free = np.sort(generator.permutation(free)[: candidate_limit(strategy, outputs.pool.shape[1])])
    model = Scored(outputs.pool[free], outputs.features[free])
    peer = PEERS[strategy](int(generator.integers(2**31)))
    return free[peer.query(model.features, np.full(len(free), np.nan), model, fit_clf=False, batch_size=n)]


class Scored(SkactivemlClassifier):
    """A classifier that has already scored its candidates, as scikit-activeml wants one."""

    def __init__(self, probs, features):
        super().__init__()
        self.probs, self.features = probs, features

    def fit(self, X, y):
        raise NotImplementedError("Query it with fit_clf=False.")

    def predict_proba(self, X):
        return self.probs

    def predict(self, X):
        """DropQuery zeroes features, so the logits must follow them."""
        return (self._logits + (X - self.features) @ self._slopes).argmax(1)

    @cached_property
    def _logits(self):
        return np.log(self.probs.clip(1e-30))

    @cached_property
    def _slopes(self):
        """By least squares, which is exact for the baseline's head."""
        centred = (self.features - self.features.mean(0)).astype(np.float64)
        return np.linalg.solve(centred.T @ centred + 1e-6 * np.eye(centred.shape[1]), centred.T @ self._logits)
