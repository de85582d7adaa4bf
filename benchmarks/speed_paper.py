"""A round of the `paper` preset on the CPU, beside the plain loop."""

import time
from contextlib import contextmanager

import pandas as pd
import torch
from stopwatch import faster, seconds

from bemps_core import progress
from bemps_core.encoders.hub import find_model
from bemps_core.encoders.networks import load_model, load_tokenizer
from bemps_core.settings import PRESETS, Settings

LABELS, MEMBERS, EPOCHS, SCORED = 126, 5, 8, 500
TRAINING = round(0.7 * LABELS)


def paper_round(data, scratch):
    """Ours is a real round that scores 500 rows, with its scoring scaled up. The plain loop is scaled from its steps.

    Both train for exactly 8 epochs, about where members stop by themselves, and validate after each.
    """
    from bemps.flows import simulate

    pool, test = (pd.read_parquet(data / "sst5" / f"{split}.parquet") for split in ("train", "test"))
    moments = {}

    @contextmanager
    def note(description, total):
        start = time.perf_counter()
        yield lambda done: None
        moments.setdefault(description.split()[0], []).append((start, time.perf_counter()))

    progress.show_on(note)
    own = {"epochs": EPOCHS, "patience": EPOCHS, "initial": LABELS, "test_size": SCORED}
    simulate(
        data / "sst5", scratch / "out", Settings(preset="paper", strategies=["core-mse"], seeds=1, rounds=0, **own)
    )
    [figures] = pd.read_parquet(scratch / "out" / "curves.parquet").to_dict("records")
    [(start, end)] = moments["Rounds"]
    workers = min(MEMBERS, torch.get_num_threads())
    ours = end - start + figures["seconds_evaluate"] / workers * ((len(pool) + len(test)) / SCORED - 1)
    yield faster(
        "A `paper` round, 126 labels (scaled)", ours, "The plain loop (scaled)", plain_round(pool, len(test)), 4
    )


def plain_round(pool, test_rows):
    folder = find_model(PRESETS["paper"]["model"]).folder
    network = load_model(folder, "AutoModelForSequenceClassification", num_labels=5)
    inputs = load_tokenizer(folder)(list(pool["text"][:16]), padding="max_length", max_length=128, return_tensors="pt")
    optimiser = torch.optim.AdamW(network.parameters(), 2e-5)

    def step():
        network(**inputs, labels=torch.zeros(16, dtype=torch.long)).loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    network.train()
    step()
    training = seconds(step, 12) * EPOCHS * TRAINING / 16
    with torch.no_grad():
        network.eval()
        a_row = seconds(lambda: network(**inputs), 6) / 16
    return MEMBERS * (training + a_row * (EPOCHS * (LABELS - TRAINING) + len(pool) + test_rows))
