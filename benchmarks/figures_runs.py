"""Simulated projects whose truth is known, with the habits of real labellers. Each leaves its journal."""

import shutil
import tempfile
import warnings
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import bemps
from bemps_core.project import advance
from bemps_core.project.project import Project

POOL, TEST, MOST = 3000, 2400, 10_800
BATCH, AUDIT = 50, 200
NOISE, AMBIGUOUS, NEW_ROWS = 0.08, 0.15, 500


@cache
def all_rows(data, name):
    """Only a set's training rows are used: trec's test set, for one, is easier than its pool."""
    return pd.read_parquet(data / name / "train.parquet").sample(frac=1, random_state=0)[:MOST]


def record_draw(training, draw):
    with training.project.journal.writing() as (_, record):
        record(draw)


class Simulated:
    """A project of `pool`, which is answered from its hidden labels and tested on `test`."""

    def __init__(self, folder, out, pool, test, seed, labelled=0, **settings):
        self.out, self.seed, self.test, self.points = out, seed, test, []
        self.rows = pool.assign(id=[f"n{n}" for n in range(len(pool))]).set_index("id")
        self.answer = self.rows["label"].copy()
        """What a labeller says of each row. `rows` has the truth."""
        given = self.rows.assign(label=self.rows["label"][:labelled]) if labelled else self.rows.drop(columns="label")
        self.job = bemps.Project.create(
            folder, given.reset_index(), sorted(set(pool["label"])), seed=seed, format="csv", **settings
        )

    def ask(self, n=BATCH, **request):
        batch = self.job.next_batch(n, new=True, **request)
        answers = self.answer[batch["id"]]
        self.job.add_labels(answers.dropna())

    def label(self, *sizes, batch=BATCH):
        """Go on to each of these numbers of rows asked, and measure there."""
        for size in sizes:
            # No choice depends on an estimate, so none is made in between.
            with patch.multiple(advance, estimate_folds=lambda *_: (), record_estimate=record_draw):
                while len((state := Project(self.job.path).journal.read()).taken) < size or not state.can_learn:
                    self.ask(batch)
            self.measure()

    def measure(self, stage="", test=None):
        """Keep the model's predictions for the test rows, and the journal as it is with that model."""
        test = self.test if test is None else test
        model = self.job.model()
        probs, name = model.predict_proba(test.drop(columns="label")), f"{len(self.points)}"
        predicted = {"predicted": model.classes_[probs.argmax(1)], "confidence": probs.max(1)}
        test[["label"]].assign(**predicted).to_parquet(self.out / f"{name}.parquet", index=False)
        journal = Project(self.job.path).journal
        shares = self.rows["label"].value_counts(normalize=True).to_dict()
        self.points.append({"name": name, "stage": stage, "events": journal.read().length, "shares": shares})
        journal.snapshot(self.out / ("audit.sqlite" if stage == "audit" else "journal.sqlite"))


def clean(start, pool, test, seed, size):
    """To 1,000 labels, to see what doubling them adds; and from 500, in a copy, an audit."""
    project = start(pool, test)
    project.label(100, 200, 300, 400, 500)
    usual = project.job
    project.job = bemps.Project(shutil.copytree(usual.path, usual.path.with_name("audited")))
    project.ask(None, audit=AUDIT)
    project.measure("audit")
    project.job = usual
    project.label(600, 800, 1000, batch=2 * BATCH)
    return project


def long(start, pool, test, seed, size):
    """Far enough to be told to stop, and then twice as far."""
    (project := start(pool, test)).label(400, 500, 600, 700, 800, 1000, 1200, 1400, batch=2 * BATCH)
    return project


def audited(start, pool, test, seed, size):
    (project := start(pool, test)).label(size)
    project.ask(None, audit=AUDIT)
    project.measure("audit")
    return project


def fifth(start, pool, test, seed, size):
    """With the share of random rows that version 0.1 had."""
    (project := start(pool, test, random_share=0.2)).label(100, 300, 500)
    return project


def skipped(start, pool, test, seed, size, answer="skip"):
    """The labellers do not answer the rows whose class another model, with thousands of labels, believes least."""
    project, is_text = start(pool, test), "text" in pool
    other = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)) if is_text else RandomForestClassifier(30)
    inputs = [rows["text"] if is_text else rows.drop(columns="label") for rows in (test, pool)]
    probs = pd.DataFrame(other.fit(inputs[0], test["label"]).predict_proba(inputs[1]), columns=other.classes_)
    belief = probs.where(pool["label"].to_numpy()[:, None] == other.classes_).sum(axis="columns")
    project.answer[(belief.rank(method="first", pct=True) <= AMBIGUOUS).to_numpy()] = answer
    project.label(size)
    return project


def blank(*arguments):
    return skipped(*arguments, answer=None)


def with_mistakes(labels, share, seed):
    """That share of them is changed to another class."""
    generator, classes = np.random.default_rng([seed, len(labels)]), np.unique(labels)
    other = (classes.searchsorted(labels) + generator.integers(1, len(classes), len(labels))) % len(classes)
    return labels.where(generator.permutation(len(labels)) >= share * len(labels), classes[other])


def noisy(start, pool, test, seed, size, labelled=0):
    """The figure is agreement with the labellers, so the test rows have their mistakes too."""
    pool, test = (rows.assign(label=with_mistakes(rows["label"], NOISE, seed)) for rows in (pool, test))
    (project := start(pool, test, labelled=labelled)).label(size)
    return project


def second_look(start, pool, test, seed, size):
    """The rows come with noisy labels, and the first round asks the doubted ones of someone who is always right."""
    pool = pool[:size]
    rough, test = (rows.assign(label=with_mistakes(rows["label"], NOISE, seed)) for rows in (pool, test))
    project = start(rough, test, labelled=size)
    project.answer[:] = pool["label"].to_numpy()
    for name in sorted(set(pool["label"]) - set(rough["label"])):
        project.job.add_class(name)
    project.ask(second_look=True)
    project.measure()
    return project


def repeated(start, pool, test, seed, size):
    """One row is 80% of the file, and of the test rows."""
    pool, test = (pd.concat([rows, pool.iloc[[0] * 4 * len(rows)]]) for rows in (pool, test))
    (project := start(pool, test)).label(size)
    return project


def rare(start, pool, test, seed, size):
    """One class against the rest, at 3%."""
    name = np.random.default_rng(seed).choice(pool["label"].value_counts().index[:4])

    def thinned(rows):
        is_it = rows["label"] == name
        return rows.assign(label=np.where(is_it, "yes", "no"))[~is_it | (is_it.cumsum() <= (~is_it).sum() * 3 / 97)]

    (project := start(thinned(pool), thinned(test))).label(size)
    return project


def new_topic(start, pool, test, seed, size):
    """A class that the pool lacks is 20% of next month's rows, which are then audited."""
    name = np.random.default_rng(seed).choice(pool["label"].value_counts().index[:4])

    def next_month(rows):
        is_it = rows["label"] == name
        return rows[~is_it | (is_it.cumsum() <= (~is_it).sum() / 4)].sample(frac=1, random_state=seed)

    old, later = pool[:-NEW_ROWS], next_month(test)
    (project := start(old[old["label"] != name], test[test["label"] != name])).label(size // 2, size)
    new = later[:NEW_ROWS].assign(id=[f"new{n}" for n in range(NEW_ROWS)]).set_index("id")
    project.job.add_data(new.drop(columns="label").reset_index())
    project.job.add_class(name)
    project.rows, project.answer = pd.concat([project.rows, new]), pd.concat([project.answer, new["label"]])
    project.ask()
    project.ask(None, audit=BATCH, new_rows=True)
    project.measure("new rows", later[NEW_ROWS:])
    return project


def planted(start, pool, test, seed, size):
    """8 of 150 labels are wrong. Half of the seeds choose their rows, and the others come with them."""
    project = start(pool, test, labelled=150 * (seed % 2))
    while len(labels := project.job.labels().set_index("id")["label"]) < 150:
        project.ask()
    wrong = with_mistakes(labels, 8 / 150, seed)[lambda noisy: noisy != labels]
    mistaken = project.job.labels().set_index("id")[["label", "annotator"]].loc[wrong.index].assign(label=wrong)
    project.job.add_labels(mistaken.reset_index())
    assert (project.job.labels().set_index("id")["label"] != labels).sum() == 8
    doubted = project.job.next_batch(20, second_look=True)["id"]
    project.points.append({"stage": "planted", "found": int(doubted.isin(wrong.index).sum())})
    return project


HABITS = {
    habit.__name__: habit
    for habit in (clean, long, audited, fifth, skipped, blank, noisy, second_look, repeated, rare, new_topic, planted)
}


def run(data, out, habit, name, seed, size):
    """The facts of each point at which the project was measured."""
    rows = all_rows(data, name).sample(POOL + TEST, random_state=seed).reset_index(drop=True)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=bemps.DataWarning):

        def start(pool, test, **settings):
            return Simulated(Path(folder, "job"), out, pool, test, seed, **settings)

        return HABITS[habit](start, rows[:POOL], rows[POOL:], seed, size).points
