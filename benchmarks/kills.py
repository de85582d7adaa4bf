"""Kill each writing command at random moments, and check what is left and that the work goes on.

python benchmarks/kills.py [--kills 200] [--seed 0] [--ctrl-c] [--lose-journal] [COMMAND...]

It stops at the first acknowledged answer that is lost or doubled, batch that is half issued, lock that is stuck,
process that is left behind, or resumed simulation that differs from an unbroken one.
"""

import argparse
import io
import os
import random
import signal
import subprocess
import sys
import tempfile
import uuid
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import cached_property
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
from interrupting import Interrupter
from stopwatch import cold

from bemps_core.data.sources import read_split
from bemps_core.project.pool import StoredPool
from bemps_core.project.project import Project
from bemps_core.simulation.config import SAMPLE

SHARES = {
    **{"add-labels": 40, "next": 30, "simulate": 25, "add-data": 20, "label": 15, "init": 15, "classes": 10},
    **{"cancel": 10, "export-labels": 10, "predict": 10, "export-model": 5, "compare": 5, "first-run": 5},
    **{"retract": 5, "restore": 5},
}
SIMULATION = [
    *("simulate", SAMPLE, "--model=sentence-transformers/all-MiniLM-L6-v2", "--pool-size=150", "--test-size=50"),
    *("--strategy=core-mse", "--strategy=core-mse-joint", "--seeds=1", "--rounds=2", "--batch-size=10"),
]


class World:
    """One project and one simulation, which live through all the kills. A method is one try at a command."""

    def __init__(self, folder, number, seed, loses_journal):
        self.loses_journal = loses_journal
        self.folder, self.random, self.kills = folder, random.Random(seed), Counter()
        self.interrupter = Interrupter(folder, number, self.random)
        self.interrupter.usual["label"] = 0, 20
        self.truth, self.acknowledged, self.unsent = {}, set(), []
        self.job, self.resumed = folder / "job", self.path()
        self.finish("init", self.job, self.rows(4000), "--classes=low,high", "--set=trees=10", "--batch-size=20")
        self.project = Project(self.job)
        self.finish("add-labels", self.job, self.answers(self.free(30)), "--force")

    def path(self, suffix=""):
        return self.folder / f"{uuid.uuid4().hex[:8]}{suffix}"

    def rows(self, count):
        values = np.random.default_rng(len(self.truth)).normal(size=(count, 2)).round(4)
        ids = [f"r{len(self.truth) + n}" for n in range(count)]
        self.truth |= dict(zip(ids, (values[:, 0] > 0).astype(int).tolist(), strict=True))
        pd.DataFrame({"id": ids, "a": values[:, 0], "b": values[:, 1]}).to_csv(path := self.path(".csv"), index=False)
        return path

    def free(self, count):
        taken = self.state.taken | {action["row"] for action in self.unsent}
        return self.random.sample([row for row in StoredPool(self.project.pool).ids if row not in taken], count)

    def answers(self, rows, path=None):
        frame = pd.DataFrame({"id": rows, "label": [["low", "high"][self.truth[row]] for row in rows]})
        frame.to_csv(path := path or self.path(".csv"), index=False)
        return path

    @property
    def state(self):
        return self.project.journal.read()

    def interrupt(self, *arguments, **options):
        is_hit = self.interrupter.run(self.kind, arguments, **options)
        self.kills[self.kind] += is_hit
        if self.loses_journal or self.kind == "restore":
            self.project.journal.path.unlink(missing_ok=True)
            self.finish("restore", self.job)
        self.check()
        return is_hit

    def finish(self, *arguments):
        """In this process, which has done its imports."""
        from bemps.cli.app import app

        with redirect_stdout(io.StringIO()), redirect_stderr(said := io.StringIO()):
            assert not app(list(map(str, arguments)), standalone_mode=False), said.getvalue()

    def both(self, *arguments):
        self.interrupt(*arguments)
        self.finish(*arguments)

    def check(self):
        state = self.state
        assert self.acknowledged <= state.labels.keys(), "An answer was lost"
        assert all(len(answers) == 1 for answers in state.answers.values()), "An answer was doubled"
        assert all(self.truth[row] == label for row, label in state.labels.items()), "An answer was misplaced"
        assert sum(map(len, map(state.waiting, state.open_sheets))) == len(state.pending), "A row is out twice"

    def add_labels(self):
        path = self.answers(rows := self.free(30))
        is_hit = self.interrupt("add-labels", self.job, path, "--force")
        assert len(self.state.labels.keys() & rows) in ((0, 30) if is_hit else (30,))
        self.finish("add-labels", self.job, path, "--force")
        self.acknowledged.update(rows)

    def retract(self):
        self.finish("add-labels", self.job, path := self.answers(rows := self.free(30)), "--force")
        is_hit = self.interrupt("retract", self.job, "--file", path.name)
        assert len(self.state.labels.keys() & rows) in ((0, 30) if is_hit else (0,))

    def restore(self):
        self.project.journal.path.unlink()
        self.interrupt("restore", self.job)

    def next(self, env=None):
        rows = [row for sheet in self.state.open_files for row in self.state.waiting(sheet)]
        if rows:
            self.answers(rows, self.project.inbox / self.path(".csv").name)
        before, form = self.state.round, self.random.choice(["xlsx", "csv"])
        command = "next", self.job, "--annotators=2", f"--format={form}"
        self.interrupt(*command, env=env)
        if env:
            done = subprocess.run(
                [sys.executable, "-m", "bemps.cli", *command], env=env, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            assert "MLflow did not" not in done.stderr
        else:
            self.finish(*command)
        self.acknowledged.update(rows)
        state = self.state
        assert (state.round, len(state.open_files)) == (before + 1, 2)
        for sheet in state.open_files:
            assert list(read_split(self.project.batches / sheet.name).frame["id"]) == list(sheet.reasons), "Half issued"

    def first_run(self):
        self.next(cold(self.path()))

    def add_data(self):
        rows = read_split(path := self.rows(40)).frame
        labelled = list(rows["id"][:5])
        rows.merge(read_split(self.answers(labelled)).frame, "left").to_csv(path, index=False)
        self.both("add-data", self.job, path)
        self.acknowledged.update(labelled)
        assert self.state.rows == len(self.truth)
        assert list(StoredPool(self.project.pool).ids) == list(self.truth)

    def label(self):
        def answer(page):
            address = page.stdout.readline().decode().strip()
            with suppress(httpx.TransportError), httpx.Client(trust_env=False, timeout=60) as client:
                while address:
                    asked = {"tab": "the only tab", "who": "me", "actions": self.unsent, "hand": [], "found": []}
                    reply = client.post(f"{address}sync", json=asked).raise_for_status().json()
                    assert not reply["refused"]
                    self.acknowledged.update(action["row"] for action in self.unsent)
                    self.unsent = [
                        {"kind": "answer", "key": uuid.uuid4().hex, "who": "me", "row": card["id"]}
                        | {"label": self.truth[card["id"]], "sheet": card["sheet"]}
                        for card in reply["hand"][:1]
                    ]
                    with suppress(subprocess.TimeoutExpired):
                        page.wait(0.1)

        self.interrupt("label", self.job, "--no-browser", "--port=0", meanwhile=answer)

    def init(self):
        values = [self.random.random() for _ in range(500)]
        (rows := self.path(".csv")).write_text("a,label\n" + "".join(f"{n:.6f},c{n < 0.5}\n" for n in values))
        self.interrupt("init", job := self.path(), rows)
        if not job.exists():
            self.finish("init", job, rows)
        assert len(Project(job).journal.read().labels) == len(StoredPool(job / "pool.parquet").ids) == 500

    def classes(self):
        old, new = self.state.classes.names[0], f"low {uuid.uuid4().hex[:8]}"
        self.both("classes", self.job, "--rename", old, new, "--focus", old)
        assert self.state.classes.names[0] == self.project.settings().focus == new

    def cancel(self):
        if not self.state.open_files:
            self.finish("next", self.job, "--annotators=2")
        before = self.state.open_files
        self.interrupt("cancel", self.job)
        assert self.state.open_files in ([], before)

    def export_labels(self):
        self.both("export", self.job, "--labels", out := self.folder / "labels.xlsx")
        assert set(read_split(out).frame["id"]) == self.state.labels.keys()

    def predict(self):
        self.both("predict", self.job, "--out", out := self.folder / "predicted.csv")
        assert len(read_split(out).frame) == len(self.truth)

    def export_model(self):
        self.both("export", self.job, "--model", model := self.folder / "model")
        (rows := self.path(".csv")).write_text("a,b\n3,0\n")
        self.finish("predict", model, rows, "--out", out := self.path(".csv"))
        assert list(read_split(out).frame["prediction"]) == ["high"]

    @cached_property
    def unbroken(self):
        """With a home of its own, so that the others have rows to encode."""
        self.interrupter.run("simulate", [*SIMULATION, "--out", out := self.path()], cold(self.path()))
        return out

    def simulate(self):
        assert self.unbroken
        if not self.interrupt(*SIMULATION, "--out", self.resumed) or self.random.random() < 0.3:
            self.end_simulation()

    def end_simulation(self):
        from bemps.tracking.store import client

        self.finish(*SIMULATION, "--out", self.resumed)
        for name in ("picks.parquet", "curves.parquet"):
            ours, theirs = (pd.read_parquet(folder / name) for folder in (self.resumed, self.unbroken))
            assert ours.filter(regex="^(?!seconds)").equals(theirs.filter(regex="^(?!seconds)")), f"{name} differs"
        experiment = client().get_experiment_by_name(SAMPLE.stem).experiment_id
        for run in client().search_runs([experiment], "params.strategy LIKE '%'"):
            assert sorted(one.step for one in client().get_metric_history(run.info.run_id, "accuracy")) == [26, 36, 46]
        self.resumed = self.path()

    def compare(self):
        self.both("compare", self.unbroken, "--out", out := self.path())
        assert (out / "report.html").read_text().rstrip().endswith("</html>")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commands", nargs="*", metavar="COMMAND", help=", ".join(SHARES))
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ctrl-c", action="store_true", help="in place of SIGKILL")
    parser.add_argument("--lose-journal", action="store_true", help="delete it after each kill, and restore it")
    arguments = parser.parse_args()
    shares = {name: SHARES[name] for name in arguments.commands or SHARES}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= cold(Path(scratch, "home")) | {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
        from bemps.flows.embedded import prefect_api

        with prefect_api():
            number = signal.SIGINT if arguments.ctrl_c else signal.SIGKILL
            world = World(Path(scratch), number, arguments.seed, arguments.lose_journal)
            while world.kills.total() < arguments.kills:
                world.kind = min(shares, key=lambda name: world.kills[name] / shares[name])
                getattr(world, world.kind.replace("-", "_"))()
                world.check()
                print(world.kills.total(), world.kind, file=sys.stderr, flush=True)
            if world.resumed.exists():
                world.end_simulation()
    print(f"{world.kills.total()} signals: {', '.join(f'{name} {count}' for name, count in world.kills.items())}.")
    print(f"All {len(world.acknowledged):,} acknowledged answers are there, once each.")
    print(f"Every process had ended within {world.interrupter.slowest:.0f} s.")


if __name__ == "__main__":
    main()
