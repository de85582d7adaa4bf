"""`select` beside its peers. All get the same probabilities and features, so no model's time is counted."""

import time
import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from stopwatch import Result, duration, faster, seconds
from threadpoolctl import threadpool_limits

import bemps_core
from bemps_core.acquisition.strategies import STRATEGIES

ROWS, WIDTH, MEMBERS, LABELLED, BATCH = 100_000, 384, 5, 500, 50


class Problem:
    """Clusters with a falling spectrum, like sentence vectors, and linear members around a common one."""

    def __init__(self, rows=ROWS, classes=4, sharpness=10.0):
        generator = np.random.default_rng(0)
        spectrum = (np.arange(WIDTH, dtype=np.float32) + 5) ** -0.5 / 3
        centres = generator.standard_normal((200, WIDTH), np.float32)
        self.x = generator.standard_normal((rows, WIDTH), np.float32)
        for chunk in np.array_split(self.x, 100):
            chunk[:] = (chunk + centres[generator.integers(200, size=len(chunk))]) * spectrum
        weights = generator.standard_normal((WIDTH, classes)) + 0.3 * generator.standard_normal(
            (MEMBERS, WIDTH, classes)
        )
        self.members = torch.from_numpy(self.x @ np.float32(0.3 * sharpness * weights)).softmax(2).numpy()
        self.probs, self.classes = self.members.mean(0), classes
        self.labelled = np.sort(generator.choice(rows, min(LABELLED, rows // 4), replace=False))
        self.free = np.setdiff1d(np.arange(rows), self.labelled)

    def select(self, name):
        needs = STRATEGIES[name].needs
        probs = self.members if "members" in needs else self.probs
        features = self.x if set(needs) - {"probs", "members"} else None
        return bemps_core.select(name, BATCH, probs=probs, features=features, labelled=self.labelled)


class Known(ClassifierMixin, BaseEstimator):
    """A classifier whose answers for the free rows are at hand."""

    def __init__(self, probs):
        self.probs = probs
        self.classes_, self.n_features_in_ = np.arange(probs.shape[1]), None

    def fit(self, *_):
        return self

    def predict_proba(self, X):
        return self.probs[: len(X)]

    def predict(self, X):
        return self.predict_proba(X).argmax(1)


def scikit_activeml(p):
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import Badge, BatchBALD, CoreSet, GreedyBALD, UncertaintySampling

    y = np.where(np.isin(np.arange(len(p.x)), p.labelled), p.probs.argmax(1), np.nan)

    known = Known(p.probs[p.free])
    known.estimators_ = [Known(member[p.free]) for member in p.members]
    model = {"clf": SklearnClassifier(known, classes=range(p.classes)), "fit_clf": False}
    ensemble = {"ensemble": model["clf"], "fit_ensemble": False}

    def call(strategy, x=p.x[:, :1], **inputs):
        return partial(strategy.query, x, y, batch_size=BATCH, **inputs)

    names = {"margin": "margin_sampling", "max-entropy": "entropy", "least-confidence": "least_confident"}
    return {ours: call(UncertaintySampling(theirs), **model) for ours, theirs in names.items()} | {
        "bald": call(GreedyBALD(), **ensemble),
        "batch-bald": call(BatchBALD(256), **ensemble),
        "core-set": call(CoreSet(), p.x),
        "badge": call(Badge(), p.x, **model),
    }


def small_text(p):
    from small_text import BALD, BreakingTies, EmbeddingKMeans, GreedyCoreset, LeastConfidence, PredictionEntropy
    from small_text.integrations.pytorch.query_strategies import BADGE

    members = np.ascontiguousarray(p.members.swapaxes(0, 1))
    model = SimpleNamespace(
        predict_proba=lambda rows, dropout_sampling=0: members if dropout_sampling else p.probs,
        embed=lambda rows, return_proba=False, **_: (p.x, p.probs) if return_proba else p.x,
    )
    strategies = {"margin": BreakingTies(), "max-entropy": PredictionEntropy(), "least-confidence": LeastConfidence()}
    strategies |= {"bald": BALD(MEMBERS), "core-set": GreedyCoreset(normalize=False), "badge": BADGE(p.classes)}
    strategies["embedding-kmeans"] = EmbeddingKMeans(normalize=False)
    inputs = model, np.arange(len(p.x)), p.free, p.labelled, p.probs[p.labelled].argmax(1)
    return {name: partial(strategy.query, *inputs, n=BATCH) for name, strategy in strategies.items()}


def modal(p):
    from modAL import ActiveLearner
    from modAL.batch import uncertainty_batch_sampling
    from modAL.uncertainty import entropy_sampling, margin_sampling, uncertainty_sampling

    learner, free = ActiveLearner(Known(p.probs[p.free])), p.x[p.free]
    learner.X_training = p.x[p.labelled]
    strategies = {"margin": margin_sampling, "max-entropy": entropy_sampling, "least-confidence": uncertainty_sampling}
    strategies["ranked-batch"] = uncertainty_batch_sampling
    return {name: partial(strategy, learner, free, BATCH) for name, strategy in strategies.items()}


def cardinal(p):
    from cardinal.batch import RankedBatchSampler
    from cardinal.clustering import KCenterGreedy, MiniBatchKMeansSampler
    from cardinal.uncertainty import ConfidenceSampler, EntropySampler, MarginSampler
    from cardinal.zhdanov2019 import TwoStepKMeansSampler

    model, free, known = Known(p.probs[p.free]), p.x[p.free], (p.x[p.labelled], p.probs[p.labelled].argmax(1))

    def call(sampler, *weights):
        return lambda: sampler.fit(*known).select_samples(free, *weights)

    samplers = {"margin": MarginSampler, "max-entropy": EntropySampler, "least-confidence": ConfidenceSampler}
    return {name: call(sampler(model, BATCH, assume_fitted=True)) for name, sampler in samplers.items()} | {
        "core-set": call(KCenterGreedy(lambda x: x, BATCH)),
        "embedding-kmeans": call(MiniBatchKMeansSampler(BATCH)),
        "ranked-batch": call(RankedBatchSampler(BATCH), 1 - model.probs.max(1)),
        "dmbal": call(TwoStepKMeansSampler(5, model, BATCH, assume_fitted=True)),
    }


PEERS = {"scikit-activeml": scikit_activeml, "small-text": small_text, "modAL": modal, "cardinal": cardinal}


def cpu_seconds(call, patience=1.0):
    """On one thread, which other work on the machine disturbs least."""
    with threadpool_limits(1):
        return seconds(call, patience, time.process_time)


def against_peers(data, scratch):
    """Each peer is tried on a fiftieth of the rows. Those within four times the best are then timed in full."""
    warnings.simplefilter("ignore")
    small, whole = Problem(ROWS // 50), Problem()
    trials, calls = ({peer: make(problem) for peer, make in PEERS.items()} for problem in (small, whole))
    for name in (name for name in STRATEGIES if any(name in own for own in calls.values())):
        tried = {peer: cpu_seconds(own[name], 0.1) for peer, own in trials.items() if name in own}
        times = {}
        for peer, took in tried.items():
            if took > 1.2:  # Past a minute it is scaled up instead. Caches make that an underestimate.
                times[f"{peer} (scaled)"] = 50 * took
            elif took <= 4 * min(tried.values()):
                times[peer] = cpu_seconds(calls[peer][name])
        best = min(times, key=times.get)
        result = faster(f"`{name}`", cpu_seconds(partial(whole.select, name)), best, times[best], 2)
        yield result if times[best] > 1 else result._replace(target="", is_met=True)


def without_peers(data, scratch):
    """The strategies that no peer has, with 4 classes and with 77."""
    problems = Problem(), Problem(classes=77)
    for name in ("core-mse-joint", "core-mse", "core-log", "core-beta", "mocu", "wmocu"):
        few, many = (duration(cpu_seconds(partial(problem.select, name))) for problem in problems)
        yield Result(f"`{name}`", few, f"77 classes, {many}", "", "", True)
