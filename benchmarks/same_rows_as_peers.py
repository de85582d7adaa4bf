"""`select` beside scikit-activeml, small-text, modAL and cardinal, on the same probabilities and features.

pip install -r benchmarks/requirements.txt
python benchmarks/same_rows_as_peers.py
"""

import sys
import warnings
from collections import defaultdict
from importlib.metadata import version
from itertools import product
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from cardinal.batch import RankedBatchSampler
from cardinal.clustering import KCenterGreedy
from cardinal.uncertainty import ConfidenceSampler, EntropySampler, MarginSampler, confidence_score
from cardinal.zhdanov2019 import TwoStepKMeansSampler
from modAL import ActiveLearner
from modAL.batch import uncertainty_batch_sampling
from modAL.uncertainty import entropy_sampling, margin_sampling, uncertainty_sampling
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge, BatchBALD, CoreSet, GreedyBALD, UncertaintySampling
from sklearn.datasets import make_classification
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.random_projection import GaussianRandomProjection
from small_text import BALD, BreakingTies, GreedyCoreset, LeastConfidence, PredictionEntropy

import bemps_core
from bemps_core.acquisition import diversity

ROWS, LABELLED, MEMBERS, BATCH = 1000, 200, 5, 20
SEEDS, CLASSES = range(3), (2, 4, 7)
CONFIGURATIONS = 256
"""`batch-bald` is exact while the rows picked so far have no more label configurations than this."""

IN_ORDER = {"batch-bald", "core-set", "ranked-batch"}
"""Greedy strategies, whose rows must also come in the same order."""

UNIT_LENGTH = "Its default, which scales features to unit length first"
COLD_START = "No labels: it starts at the medoid, we at the row farthest from the mean"
EXPLAINED = {UNIT_LENGTH, COLD_START}
"""The cases that may differ. The case after each removes the cause, and must agree."""


class Problem:
    """A synthetic pool, and a soft vote of linear models that each see their own projection of it."""

    def __init__(self, seed, classes):
        self.x, self.y = make_classification(ROWS, 16, n_informative=8, n_classes=classes, random_state=seed)
        self.classes = classes
        self.labelled = np.random.default_rng(seed).choice(ROWS, LABELLED, replace=False)
        self.free = np.setdiff1d(np.arange(ROWS), self.labelled)
        self.training = self.x[self.labelled], self.y[self.labelled]
        members = [
            (str(member), make_pipeline(GaussianRandomProjection(10, random_state=member), LogisticRegression()))
            for member in range(MEMBERS)
        ]
        self.model = VotingClassifier(members, voting="soft").fit(*self.training)
        self.probs = np.stack([member.predict_proba(self.x) for member in self.model.estimators_])

    def select(self, strategy, n=BATCH, **changes):
        inputs = {"probs": self.probs, "features": self.x, "labelled": self.labelled}
        return bemps_core.select(strategy, n, **inputs | changes)


def scikit_activeml(p):
    """Like each peer's function, this yields (strategy, case, our rows, the peer's rows)."""
    y = np.where(np.isin(np.arange(ROWS), p.labelled), p.y, np.nan)
    model = {"clf": SklearnClassifier(p.model, classes=range(p.classes)), "fit_clf": False}
    ensemble = {"ensemble": model["clf"], "fit_ensemble": False}

    def compare(name, case, strategy, n=BATCH, **inputs):
        return name, case, p.select(name, n), strategy.query(p.x, y, batch_size=n, **inputs)

    yield compare("margin", "", UncertaintySampling("margin_sampling"), **model)
    yield compare("max-entropy", "", UncertaintySampling("entropy"), **model)
    yield compare("least-confidence", "", UncertaintySampling("least_confident"), **model)
    yield compare("bald", "", GreedyBALD(), **ensemble)
    n = max(n for n in range(1, BATCH) if p.classes ** (n - 1) <= CONFIGURATIONS)
    yield compare("batch-bald", "The largest batch that is exact", BatchBALD(CONFIGURATIONS), n, **ensemble)
    yield compare("core-set", "", CoreSet())
    yield compare("badge", "The first row; the rest are random draws", Badge(), 1, **model)


def small_text(p):
    # Its data set is the row numbers here, and the members stand in for its dropout samples.
    model = SimpleNamespace(
        predict_proba=lambda rows, dropout_sampling=0: (
            p.probs[:, rows].swapaxes(0, 1) if dropout_sampling else p.model.predict_proba(p.x[rows])
        ),
        embed=lambda rows, **_: (p.x[rows], None),
    )

    def compare(name, case, strategy, **changes):
        theirs = strategy.query(model, np.arange(ROWS), p.free, p.labelled, p.y[p.labelled], n=BATCH)
        return name, case, p.select(name, **changes), theirs

    yield compare("margin", "", BreakingTies())
    yield compare("max-entropy", "", PredictionEntropy())
    yield compare("least-confidence", "", LeastConfidence())
    yield compare("bald", "", BALD(MEMBERS))
    yield compare("core-set", "`normalize=False`", GreedyCoreset(normalize=False))
    yield compare("core-set", UNIT_LENGTH, GreedyCoreset())
    yield compare("core-set", "Its default, with our features scaled too", GreedyCoreset(), features=normalize(p.x))


def modal(p):
    learner = ActiveLearner(p.model)
    learner.X_training = p.x[p.labelled]  # The constructor would fit the model again.
    for name, strategy in {
        "margin": margin_sampling,
        "max-entropy": entropy_sampling,
        "least-confidence": uncertainty_sampling,
        "ranked-batch": uncertainty_batch_sampling,
    }.items():
        yield name, "", p.select(name), p.free[strategy(learner, p.x[p.free], BATCH)[0]]

    theirs = uncertainty_batch_sampling(ActiveLearner(p.model), p.x, BATCH)[0]
    yield "ranked-batch", COLD_START, p.select("ranked-batch", labelled=[]), theirs
    rest = p.select("ranked-batch", BATCH - 1, labelled=theirs[:1])
    yield "ranked-batch", "No labels: the rest, given its first row", rest, theirs[1:]


def cardinal(p):
    def query(sampler, *weights):
        return p.free[sampler.fit(*p.training).select_samples(p.x[p.free], *weights)]

    samplers = {"margin": MarginSampler, "max-entropy": EntropySampler, "least-confidence": ConfidenceSampler}
    for name, sampler in samplers.items():
        yield name, "", p.select(name), query(sampler(p.model, BATCH, assume_fitted=True))
    yield "core-set", "", p.select("core-set"), query(KCenterGreedy(lambda x: x, BATCH))
    uncertainty = confidence_score(p.model, p.x[p.free])
    yield "ranked-batch", "", p.select("ranked-batch"), query(RankedBatchSampler(BATCH), uncertainty)

    # With row numbers for features, the points that reach our k-means name the rows that passed the filter.
    with patch.object(diversity, "representatives", wraps=diversity.representatives) as clustering:
        p.select("dmbal", features=np.arange(ROWS)[:, None])
    ours = clustering.call_args.args[0][:, 0].long().numpy()
    prefilter, _ = TwoStepKMeansSampler(5, p.model, BATCH, assume_fitted=True).sampler_list
    yield "dmbal", "The rows that go to k-means, whose start is random", ours, query(prefilter)


PEERS = {"scikit-activeml": scikit_activeml, "small-text": small_text, "modAL-python": modal, "cardinal": cardinal}


def main():
    warnings.filterwarnings("ignore", "Default distance metric has changed")
    results = defaultdict(list)
    for seed, classes in product(SEEDS, CLASSES):
        problem = Problem(seed, classes)
        for peer, comparisons in PEERS.items():
            for name, case, ours, theirs in comparisons(problem):
                arrange = list if name in IN_ORDER else sorted
                counts = len(set(ours) & set(theirs)), max(len(ours), len(theirs))
                results[name, peer, case].append((*counts, arrange(ours) != arrange(theirs)))

    print("| Strategy | Peer | Case | Rows in common | Batches |")
    print("| --- | --- | --- | --- | --- |")
    failed = False
    for name, peer, case in sorted(results, key=lambda key: key[0]):
        common, total, differing = np.sum(results[name, peer, case], axis=0)
        if not differing:
            verdict = "same, in order" if name in IN_ORDER else "same"
        elif case in EXPLAINED:
            verdict = "differ, as explained"
        else:
            verdict, failed = f"**{differing} differ**", True
        print(f"| `{name}` | {peer} {version(peer)} | {case} | {common} of {total} | {verdict} |")
    sys.exit("Some batches differ, and nothing explains it." if failed else 0)


if __name__ == "__main__":
    main()
