"""What the commands cost around the work: starting, Prefect, a large pool, and memory."""

import statistics

import numpy as np
import pandas as pd
from stopwatch import Result, bemps, cold, duration, many_texts, python, slower

MILLION = 1_000_000
CLASSES = "--classes=World,Sports,Business,Sci/Tech"

EMPTY_FLOW = """
import os
from bemps.servers.processes import spare_collections
spare_collections()
os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
from bemps.flows.embedded import EmbeddedFlow
EmbeddedFlow(lambda: None, name="empty")()
"""
BARE_LOOP = """
import sys
from bemps.servers.processes import spare_collections
spare_collections()
from bemps_core.round.runner import HERE
from bemps_core.round.steps import run_round
from bemps_core.round.views import encode
from bemps_core.settings import Settings
from bemps_core.simulation.config import Case, Origin
from bemps_core.simulation.folder import SimulationFolder
from bemps_core.simulation.run import Simulation, ingest

case = Case(data=sys.argv[1], out=sys.argv[2], settings=Settings(strategies=["core-mse-joint"], all_labels=False))
simulation = Simulation(data := ingest(case), SimulationFolder(case.out), Origin())
encode(data.cache, data.corpus, simulation.recipe.inputs)
for run in simulation.runs:
    for state in simulation.rounds(*run):
        simulation.record(state, *run_round(state, HERE))
"""
SELECT = """
import sys, time
import numpy as np
import bemps_core
from bemps_core.acquisition.strategies import STRATEGIES

needs, folder = STRATEGIES[sys.argv[1]].needs, sys.argv[2]
probs = np.load(f"{folder}/{'members' if 'members' in needs else 'probs'}.npy")
features = np.load(f"{folder}/x.npy") if "features" in needs else None
times = []
while sum(times[1:]) < 2:
    start = time.perf_counter()
    bemps_core.select(sys.argv[1], 50, probs=probs, features=features, labelled=range(500))
    times.append(time.perf_counter() - start)
open(f"{folder}/seconds", "w").write(str(np.median(times[1:])))
"""


def overhead(data, scratch):
    flags = "--strategy=core-mse-joint", "--set=all_labels=false"
    bemps("simulate", data / "sst5", "--out", scratch / "warm", "--seeds=1", "--rounds=0", *flags)
    start = python("-c", EMPTY_FLOW).seconds
    bare = python("-c", BARE_LOOP, data / "sst5", scratch / "bare").seconds
    ours = bemps("simulate", data / "sst5", "--out", scratch / "ours", *flags).seconds
    extra = (ours - bare - start) / 55
    against = f"A bare loop, {duration(bare)}, and Prefect's start, {duration(start)}"
    yield Result(
        "5 seeds of 10 rounds", duration(ours), against, f"{extra:+.2f} s a round", "At most 0.5 s", extra <= 0.5
    )


def large_pool(data, scratch):
    texts = many_texts(pd.read_parquet(data / "ag_news" / "train.parquet")["text"], MILLION)
    times = []
    for size in (MILLION, 10_000):
        texts[:size].to_csv(rows := scratch / f"{size}.csv", index=False)
        job, env = scratch / str(size), cold(scratch / f"home{size}")
        times.append(bemps("init", job, rows, CLASSES, env=env).seconds + bemps("next", job, env=env).seconds)
    yield slower("`init` and `next` on 1,000,000 texts", times[0], "10,000", times[1], 2)


def start_up(data, scratch):
    rows = pd.read_parquet(data / "ag_news" / "train.parquet").assign(id=lambda rows: "r" + rows.index.astype(str))
    rows.assign(label=rows["label"][:500]).to_csv(scratch / "rows.csv", index=False)
    bemps("init", job := scratch / "job", scratch / "rows.csv")
    bemps("next", job)
    batch = pd.read_excel(job / "batches" / "batch-001.xlsx").assign(label="World")
    batch.to_excel(scratch / "answers.xlsx", index=False)
    batch.to_csv(scratch / "answers.csv", index=False)
    commands = {"`--help`": ["--help"], "`status`": ["status", job]}
    commands |= {f"`add-labels`, {kind}": ["add-labels", job, scratch / f"answers.{kind}"] for kind in ("xlsx", "csv")}
    for name, command in commands.items():
        pairs = [(bemps(*command).seconds, python("-c", "import pandas").seconds) for _ in range(7)]
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        yield slower(name, ours, "importing pandas", theirs, 2)


def memory(data, scratch):
    """Encoding a million texts takes hours, so here the encoder is a tiny one with random weights."""
    news = pd.read_parquet(data / "ag_news" / "train.parquet")
    texts, model = many_texts(news["text"], MILLION).to_frame(), tiny_encoder(scratch / "model")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(MILLION, 20)).round(3)).add_prefix("x")
    kinds = {"texts": (texts, news["label"][:500], "csv"), "table rows": (table, np.sign(table["x0"][:500]), "parquet")}
    costs = {}
    for size in (MILLION // 10, MILLION):
        for kind, (rows, labels, suffix) in kinds.items():
            job, file, env = scratch / f"{kind}{size}", scratch / f"rows.{suffix}", cold(scratch / f"home{size}")
            getattr(rows[:size].assign(label=labels), f"to_{suffix}")(file, index=False)
            bemps("init", job, file, *([f"--model={model}", "--set=max_length=16"] if kind == "texts" else []), env=env)
            costs.setdefault(f"`next` on 1,000,000 {kind}", []).append(bemps("next", job, env=env))
            predicting = bemps("predict", job, file, "--out", scratch / f"out{size}.{suffix}", env=env)
            costs.setdefault(f"`predict` on 1,000,000 {kind}", []).append(predicting)
            covering = bemps("next", job, "--new", "--cover-all", env=cold(scratch / f"cold{size}"))
            costs.setdefault(f"`next --cover-all` on 1,000,000 {kind}", []).append(covering)
    return [_growth(name, *both) for name, both in costs.items()]


def select_memory(data, scratch):
    """A process that holds only what the strategy reads: for `core-mse-joint`, that is 1.5 GB of features."""
    from speed_choosing import Problem

    costs = {"core-mse-joint": []}
    for size in (MILLION // 10, MILLION):
        problem = Problem(size)
        for name in ("x", "members", "probs"):
            np.save(scratch / name, getattr(problem, name))
        for name, both in costs.items():
            cost = python("-c", SELECT, name, scratch)
            both.append(cost._replace(seconds=float((scratch / "seconds").read_text())))
    return [_growth(f"`select` with `{name}` on 1,000,000 rows", *both) for name, both in costs.items()]


def _growth(name, small, large):
    growth = large.seconds / small.seconds, large.gigabytes / small.gigabytes
    ours, against = (f"{duration(cost.seconds)}, {cost.gigabytes:.2f} GB" for cost in (large, small))
    ratio, is_met = f"{growth[0]:.1f}×, {growth[1]:.1f}×", large.gigabytes < 2 and max(growth) <= 12
    return Result(name, ours, f"A tenth: {against}", ratio, "Under 2 GB; at most 12×", is_met)


def tiny_encoder(folder):
    from transformers import AutoTokenizer, BertConfig, BertModel

    from bemps_core.encoders.hub import find_model
    from bemps_core.settings import PRESETS

    BertModel(
        BertConfig(hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=1)
    ).save_pretrained(folder)
    AutoTokenizer.from_pretrained(find_model(PRESETS["fast"]["model"]).folder).save_pretrained(folder)
    return folder
