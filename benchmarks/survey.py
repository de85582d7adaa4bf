"""The seconds that each strategy, learner and command takes, at 1,000, 100,000 and 1,000,000 rows.

python benchmarks/survey.py DATA_FOLDER [strategies] [learners] [commands]

It is for finding the worst gap, and has no targets. What would take longer than --patience is scaled up from the
smaller sizes, and marked ≈. Finished rows are kept in --out.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from speed_choosing import Problem
from speed_commands import tiny_encoder
from stopwatch import bemps, cold, duration, many_texts, seconds

import bemps_core
from bemps_core.acquisition.strategies import STRATEGIES
from bemps_core.encoders.hub import find_model
from bemps_core.encoders.networks import find_device
from bemps_core.encoders.transformer import Encoder
from bemps_core.features.base import Vectors
from bemps_core.features.text import TextFeaturizer, TokenFeaturizer
from bemps_core.learners.base import Labels
from bemps_core.learners.finetune import Finetune
from bemps_core.learners.forest import Forest
from bemps_core.learners.probe import Probe
from bemps_core.settings import PRESETS

SIZES, CLASSES, LABELS = (1000, 100_000, 1_000_000), (2, 77), 300
TEXTS = {"short texts": "banking77", "long texts": "imdb"}


def timings(measure, patience, first):
    """For each size, the seconds and whether they were measured. The `first` sizes always are."""
    known, cells = [(size, measure(size)) for size in first], []
    for size in SIZES:
        (small, quick), (large, slow) = [(0, 0), *known][-2:]
        guess = slow + (size - large) * max(0, slow - quick) / (large - small)
        if size > large and guess <= patience:
            known.append((size, measure(size)))
        cells.append([dict(known).get(size, guess), size in dict(known)])
    return cells


def strategies(data, scratch, patience):
    for classes in CLASSES:
        problem = cache(partial(Problem, classes=classes))

        def row(call, problem=problem):
            def measure(size):
                return seconds(partial(call, problem(size)), 0.3)

            call(problem(200))  # Imports.
            return timings(measure, patience, (1000, 4000))

        for name in STRATEGIES:
            yield f"`select`, `{name}`, {classes} classes", partial(row, partial(Problem.select, name=name))
        for rule in ("mse", "log"):
            yield f"`delta_q`, {rule}, {classes} classes", partial(row, partial(_gains, rule))


def _gains(rule, problem):
    return bemps_core.delta_q(problem.members, problem.members[:, :100], rule)


def learners(data, scratch, patience):
    """With the presets' real models."""
    for classes in CLASSES:
        labels = Labels(np.arange(LABELS), np.arange(LABELS) % classes, classes)

        def fit_and_score(learner, features, size, labels=labels):
            rows = features(size)
            return seconds(lambda: learner.fit(rows, labels, 0, 0).score(rows, learner.learns_features))

        texts = partial(_vectors, data, classes)
        for name, learner, features in (("`fast`", Probe(), texts), ("`forest`", Forest(), _table)):
            measure = partial(fit_and_score, learner, features)
            yield f"{name}, train and score, {classes} classes", partial(timings, measure, patience, SIZES[:2])
    for kind in TEXTS:
        for name, measure in (("`fast`, encode", _encoding), ("`paper`, one member scores", _scoring)):
            yield f"{name} {kind}", partial(timings, partial(measure, data, kind), patience, [200])


def _encoder(preset, quantise=False):
    model, length = find_model(PRESETS[preset]["model"]), PRESETS[preset]["max_length"]
    return Encoder.choosing(model, length, find_device(), quantise, remember=False)


def _texts(data, kind):
    return pd.read_parquet(data / TEXTS[kind] / "train.parquet")["text"]


def _encoding(data, kind, size):
    encoder, texts = _encoder("fast", True), list(many_texts(_texts(data, kind), size))
    encoder.layers(texts[:1])
    return seconds(partial(encoder.layers, texts))


def _scoring(data, kind, size):
    encoder, labels = _encoder("paper"), Labels(np.arange(4), np.arange(4) % 2, 2)
    tokens = TokenFeaturizer(encoder).transform(many_texts(_texts(data, kind), size).to_frame())
    learner = Finetune(folder=encoder.model.folder, device=encoder.device, epochs=1)
    return seconds(partial(learner.fit(tokens, labels, 0, 0).predict_proba, tokens))


@cache
def _view(data, classes):
    rows = _texts(data, "short texts")[:2000].to_frame()
    return TextFeaturizer.fit(_encoder("fast", True), rows, rows[:0], list(rows["text"][:classes])).pool


def _vectors(data, classes, size):
    pool = _view(data, classes)
    return replace(pool[np.arange(size) % len(pool)], prior=pool.prior)


def _table(size):
    return Vectors.of(np.random.default_rng(0).standard_normal((size, 20), np.float32))


def commands(data, scratch, patience):
    """With a tiny encoder, so that they show all but the encoding, which is under `learners`."""
    model = tiny_encoder(scratch / "model")
    for kind, classes in product([*TEXTS, "a table"], CLASSES):

        @cache
        def job(size, kind=kind, classes=classes):
            return Job(data, Path(tempfile.mkdtemp(dir=scratch)), kind, classes, size, model)

        for name in COMMANDS:
            yield (
                f"`{name}`, {kind}, {classes} classes",
                partial(timings, partial(_run, job, name), patience, SIZES[:2]),
            )


def _run(job, name, size):
    return job(size).time(name)


COMMANDS = {
    "init": "init new rows.parquet {model}",
    "next": "next job --new",
    "add-labels": "add-labels job answers.csv --force",
    "status": "status job",
    "classes": "classes job --add another",
    "add-data": "add-data job more.parquet",
    "label": "label job --no-browser --port=0",
    "predict": "predict job --out classified.parquet",
    "export": "export job --labels labels.csv --model exported",
    "simulate": "simulate labelled.parquet --out run --seeds=1 --rounds=1 --test-size=1000 {model}",
}


class Job:
    def __init__(self, data, folder, kind, classes, size, model):
        self.folder, self.env = folder, cold(folder.parent / "home")
        self.model = f"--model={model} --set=max_length=16" if kind in TEXTS else ""
        if kind in TEXTS:
            rows = many_texts(_texts(data, kind), size + 100).to_frame()
        else:
            rows = pd.DataFrame(_table(size + 100).dense).add_prefix("x")
        rows = rows.assign(id="r" + rows.index.astype(str), label=(rows.index % classes).astype(str))
        rows[:size].to_parquet(folder / "labelled.parquet")
        rows[:size].assign(label=rows["label"][:LABELS]).to_parquet(folder / "rows.parquet")
        rows[size:].drop(columns="label").to_parquet(folder / "more.parquet")
        rows[["id", "label"]][LABELS : LABELS + 50].to_csv(folder / "answers.csv", index=False)
        self.to_make = self._run(COMMANDS["init"].replace("new", "job"))

    def time(self, name):
        if name != "label":
            return self.to_make if name == "init" else self._run(COMMANDS[name])
        start, command = time.perf_counter(), [sys.executable, "-m", "bemps.cli", *COMMANDS[name].split()]
        with subprocess.Popen(
            command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as page:
            assert page.stdout.readline()  # Its address.
            ready = time.perf_counter()
            page.terminate()
        return ready - start

    def _run(self, command):
        return bemps(*command.format(model=self.model).split(), env=self.env, cwd=self.folder).seconds


PARTS = {part.__name__: part for part in (strategies, learners, commands)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds banking77/ and imdb/, each with train.parquet")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--only", default="", metavar="TEXT", help="the rows with this in their name")
    parser.add_argument("--patience", type=float, default=600, metavar="SECONDS")
    parser.add_argument("--out", type=Path, default=Path("runs/survey.json"))
    arguments = parser.parse_intermixed_args()
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    done = json.loads(arguments.out.read_bytes()) if arguments.out.exists() else {}
    print(f"| What | {' | '.join(f'{size:,}' for size in SIZES)} |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.parts or PARTS:
            for name, measure in PARTS[part](arguments.data.resolve(), Path(scratch), arguments.patience):
                if arguments.only in name:
                    done[name] = done.get(name) or measure()
                    arguments.out.write_text(json.dumps(done))
                    cells = (("" if is_real else "≈ ") + duration(value) for value, is_real in done[name])
                    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
