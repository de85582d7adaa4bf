"""Timing calls and commands, and wording the results."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import pandas as pd

from bemps_core.storage.home import MODELS, home


class Result(NamedTuple):
    what: str
    ours: str
    against: str
    ratio: str
    target: str
    is_met: bool


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The most that any one of its processes held."""


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.1f} s" if seconds < 100 else f"{seconds:,.0f} s"


def faster(what, ours, rival, theirs, target):
    ratio = theirs / ours
    return Result(
        what, duration(ours), f"{rival}, {duration(theirs)}", f"{ratio:.1f}× faster", f"{target}×", ratio >= target
    )


def slower(what, ours, rival, theirs, most):
    ratio = ours / theirs
    return Result(
        what, duration(ours), f"{rival}, {duration(theirs)}", f"{ratio:.1f}× as long", f"At most {most}×", ratio <= most
    )


def seconds(call, patience=1.0, clock=time.perf_counter):
    """The median of as many calls as fit in `patience` seconds, and one at least."""
    times = []
    while sum(times) < patience:
        start = clock()
        call()
        times.append(clock() - start)
    return statistics.median(times)


# A child's peak memory starts from its parent's, so a small process stands between this one and the command.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
sys.exit(status)
"""


def python(*arguments, **options):
    """A whole process."""
    with tempfile.TemporaryFile("w+") as messages:
        command = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, arguments)]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=messages, **options)
        messages.seek(0)
        if done.returncode:
            sys.exit(messages.read())
    return Cost(*map(float, done.stdout.split()))


def bemps(*arguments, **options):
    return python("-m", "bemps.cli", *arguments, **options)


def cold(folder):
    """An environment with the models, and no encoded row."""
    return {"HF_HUB_CACHE": str(home() / MODELS)} | os.environ | {"BEMPS_HOME": str(folder)}


def many_texts(texts, count):
    """Distinct texts like these: each is the first half of one, and the second half of another."""
    halves = [
        (" ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])) for words in map(str.split, texts)
    ]
    size = len(halves)
    return pd.Series([f"{halves[n % size][0]} {halves[(n + n // size) % size][1]}" for n in range(count)], name="text")
