"""One learning curve of label_efficiency.py."""

import json
import time
from dataclasses import dataclass, replace
from functools import lru_cache

import methods
import numpy as np
import pandas as pd
import torch

from bemps_core.acquisition.strategies import find_strategy
from bemps_core.evaluation.metrics import measure
from bemps_core.learners.base import Labels
from bemps_core.round.setup import best_recipe, make_recipe
from bemps_core.round.views import encode, load_features, load_vectors
from bemps_core.settings import Settings
from bemps_core.simulation.config import Case
from bemps_core.simulation.run import Oracle, ingest
from bemps_core.storage.atomic import write_text
from bemps_core.storage.cache import load_one

ABLATIONS = {
    "default": {},
    **{f"no {part}": {"without": [part]} for part in ("layers", "weighting", "ngrams", "names", "self-training")},
    "no calibration": {"without": ["calibration"]},
    "random start": {"start": "random"},
}


@dataclass(frozen=True)
class Run:
    data: str
    """A set's name, and after a + how it is changed: see `make_case`."""
    learner: str
    """baseline, best, or a name in ABLATIONS."""
    strategy: str
    seed: int
    rounds: int = 10

    def path(self, out):
        return out / "curves" / f"{self.data} {self.learner} {self.strategy} {self.seed}.json"


def make_case(data, folder, out):
    """+validation tests on 30% of the pool, and +digits also numbers the classes.

    +rareK thins class K to 1% of the pool, and +cut keeps 4,000 rows of the pool and 2,000 to test.
    +from-NAME adds that language model's suggestions, or `random` ones; with -1000 after it, on only so many rows.
    """
    name, _, change = data.partition("+")
    source, test, values = folder / name, None, {"test_share": 0.3}
    if change == "cut":
        values = {"pool_size": 4000, "test_size": 2000}
    elif change:
        rows, source = pd.read_parquet(folder / name / "train.parquet"), out / "data" / f"{data}.parquet"
        if change.startswith("from-"):
            rows["suggestion"] = suggestions(rows, folder / "llm_labels" / f"{name}.parquet", *change.split("-")[1:])
            test, values = str(folder / name / "test.parquet"), {"suggestion_columns": ["suggestion"]}
        if change == "digits":
            rows["label"] = pd.factorize(rows["label"], sort=True)[0]
        if change.startswith("rare"):
            rare = rows["label"] == sorted(set(rows["label"]))[int(change[-1])]
            rows, test = rows[~rare | (rare.cumsum() <= (~rare).sum() / 99)], str(folder / name / "test.parquet")
        if not source.exists():
            source.parent.mkdir(parents=True, exist_ok=True)
            rows.to_parquet(source, index=False)
    return Case(data=str(source), test=test, out=out / data, settings=Settings.parse(values))


def suggestions(rows, file, source, count=None):
    if source == "random":
        return np.random.default_rng(0).choice(sorted(set(rows["label"])), len(rows))
    answers = rows["text"].map(pd.read_parquet(file).set_index("text")[source])
    return answers.sample(int(count), random_state=0) if count else answers


@lru_cache(1)
def prepare(data, folder, out):
    ingested = ingest(make_case(data, folder, out))
    view = make_recipe(ingested.settings, "text").inputs
    return ingested, Oracle(ingested), view.encoder, encode(ingested.cache, ingested.corpus, view)


@lru_cache(1)
def usual_embeddings(encoder, corpus):
    """What sentence-transformers gives: the last layer's mean token, of length 1."""
    texts = {split: pd.read_parquet(getattr(corpus, split))["text"].tolist() for split in ("pool", "test")}
    layers = {
        split: replace(encoder, quantised=False).layers(rows)[-1].astype(np.float32) for split, rows in texts.items()
    }
    return {split: rows / np.linalg.norm(rows, axis=1, keepdims=True) for split, rows in layers.items()}


def simulate(run, folder, out):
    torch.set_num_threads(1)
    ingested, oracle, encoder, view = prepare(run.data, folder, out)
    is_baseline = run.learner == "baseline"
    settings = Settings.parse({"start": "random"} if is_baseline else ABLATIONS.get(run.learner, {})).resolved("text")
    ours = "random" if run.strategy in methods.PEERS else run.strategy
    recipe = make_recipe(settings.model_copy(update={"strategies": [ours]}), "text")
    learner, needs, own_view = recipe.learner, find_strategy(ours).needs, recipe.features[ours]
    rows = oracle.initial(run.seed, view if settings.start == "typical" else None)
    test_labels = load_one(oracle.test_labels, "targets")

    best = best_recipe(recipe, settings) if run.learner == "best" else None

    curve = []
    for number in range(run.rounds + 1):
        start = time.perf_counter()
        rows = np.sort(rows)
        labels = Labels(rows, oracle.targets[rows], len(ingested.classes))
        if is_baseline:
            outputs = methods.fit_baseline(usual_embeddings(encoder, ingested.corpus), labels)
        else:
            outputs = methods.fit_ours(learner, view, labels, run.seed)

        if best:
            texts, blend = encode(ingested.cache, ingested.corpus, best.inputs), best.learner
            fitted = (blend if number == run.rounds else blend.for_folds()).fit(
                load_features(texts), labels, run.seed, 0
            )
            outputs.test = fitted.predict_proba(load_features(texts, "test"))

        if number < run.rounds:
            if "members" in needs:
                committee = [methods.fit_ours(learner, view, labels, run.seed, member) for member in learner.committee]
                outputs.pool = np.stack([member.pool for member in committee])
            if own_view:
                outputs.features = load_vectors(encode(ingested.cache, ingested.corpus, own_view)).dense
            batch = methods.choose(run.strategy, settings.batch_size, outputs, rows, run.seed)
            rows = np.concatenate([rows, batch])
        figures = measure(outputs.test, test_labels, None)
        if ingested.corpus.suggestions:
            [named] = load_one(ingested.corpus.suggestions, "named")
            is_wrong = pd.Series(~named[np.arange(len(named)), oracle.targets]).where(named.any(1)).astype(float)
            figures |= {"wrong in pool": is_wrong.mean(), "wrong in batches": is_wrong[labels.rows].mean()}
        curve.append(
            vars(run) | figures | {"round": number, "n_labels": len(labels), "seconds": time.perf_counter() - start}
        )
    write_text(run.path(out), json.dumps(curve))
