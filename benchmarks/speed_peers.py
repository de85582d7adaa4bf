"""Whole jobs, beside small-text and sentence-transformers."""

import os
import time

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from stopwatch import Result, bemps, cold, faster, python

from bemps_core.encoders.hub import find_model
from bemps_core.settings import PRESETS

POOL, TEST, NEW = 5000, 1000, 10_000
COUNTS = range(26, 527, 50)

ENCODE = """
import sys, pandas, sentence_transformers
texts = pandas.read_csv(sys.argv[1])["text"]
sentence_transformers.SentenceTransformer(sys.argv[2]).encode(list(texts), prompt="query: ")
"""


def whole_job(data, scratch):
    pool = pd.read_parquet(data / "ag_news" / "train.parquet")[:POOL]
    test = pd.read_parquet(data / "ag_news" / "test.parquet")[:TEST]
    pool.to_csv(scratch / "train.csv", index=False)
    test.to_csv(scratch / "test.csv", index=False)
    flags = "--strategy=core-mse-joint", "--seeds=1", "--set=all_labels=false"
    ours = bemps("simulate", scratch, "--out", scratch / "out", *flags, env=cold(scratch / "home")).seconds
    our_f1 = pd.read_parquet(scratch / "out" / "curves.parquet")["f1_weighted"].iloc[-1]
    theirs, their_f1 = small_text_job(pool, test, scratch)
    yield faster("10 rounds on 5,000 rows, cold", ours, "small-text (scaled)", theirs, 25)
    yield Result("Its F1 at 526 labels", f"{our_f1:.3f}", f"{their_f1:.3f}", "", "No lower", bool(our_f1 >= their_f1))


def small_text_job(pool, test, scratch):
    """Its ten rounds would take over an hour, so it gets its 526 labels in two, and the times are scaled.

    It reads 64 tokens, not its default 512. Its scaled job has no evaluation and no start-up, which ours has.
    """
    import torch
    from small_text import BreakingTies, TransformerBasedClassification, TransformerModelArguments, TransformersDataset
    from transformers import AutoTokenizer

    torch.manual_seed(0)
    np.random.seed(0)
    folder, classes = find_model(PRESETS["paper"]["model"]).folder, sorted(set(pool["label"]))
    tokenizer = AutoTokenizer.from_pretrained(folder)

    def dataset(rows):
        targets = rows["label"].map(classes.index).to_numpy()
        return TransformersDataset.from_arrays(list(rows["text"]), targets, tokenizer, np.arange(len(classes)), 64)

    rows, labelled, training, choosing = dataset(pool), np.arange(26), [], []
    for count, candidates in [(26, 300), (126, 1500), (526, 0)]:
        model = TransformerBasedClassification(TransformerModelArguments(folder), len(classes), cache_dir=str(scratch))
        start = time.perf_counter()
        model.fit(rows[labelled])
        training.append((count, time.perf_counter() - start))
        if candidates:
            free, start = np.setdiff1d(np.arange(POOL), labelled)[:candidates], time.perf_counter()
            picks = BreakingTies().query(model, rows[free], np.arange(candidates), [], [], 100 if count == 26 else 400)
            choosing.append((time.perf_counter() - start) / candidates)
            labelled = np.concatenate([labelled, free[picks]])
    total = np.interp(COUNTS, *zip(*training, strict=True)).sum() + min(choosing) * sum(POOL - n for n in COUNTS[:-1])
    tested = dataset(test)
    return float(total), f1_score(tested.y, model.predict(tested), average="weighted")


def predict(data, scratch):
    """The project has 500 labels. The figure in full precision comes from a twin of it."""
    rows = pd.read_parquet(data / "ag_news" / "train.parquet")
    pool, new = rows[:2000].assign(label=rows["label"][:500]), rows[-NEW:]
    pool.to_csv(scratch / "pool.csv", index=False)
    new[["text"]].to_csv(scratch / "new.csv", index=False)
    times, scores = {}, {}
    for quantise, env in [("true", cold(scratch / "home")), ("false", dict(os.environ))]:
        job, out = scratch / quantise, scratch / f"{quantise}.csv"
        bemps("init", job, scratch / "pool.csv", f"--set=quantise={quantise}", env=env)
        bemps("next", job, env=env)
        times[quantise] = bemps("predict", job, scratch / "new.csv", "--out", out, env=env).seconds
        scores[quantise] = f1_score(new["label"], pd.read_csv(out)["prediction"], average="weighted")
    theirs = python("-c", ENCODE, scratch / "new.csv", PRESETS["fast"]["model"]).seconds
    yield faster("`predict` on 10,000 new texts", times["true"], "sentence-transformers", theirs, 2)
    gap = scores["true"] - scores["false"]
    yield Result(
        "Its F1",
        f"{scores['true']:.4f}",
        f"Full precision, {scores['false']:.4f}",
        f"{gap:+.4f}",
        "Within 0.005",
        bool(abs(gap) <= 0.005),
    )
