"""The `paper` preset on one GPU. It needs only NumPy, SciPy, scikit-learn, torch and transformers, and no network.

python benchmarks/gpu.py

The goals on an H100 are 15 s to train five DistilBERTs on 526 labels, and 10 s to score 100,000 rows with them and
choose a batch. The weights and tokens are random, with the lengths of AG News. As in `bemps simulate`, each member has
a process of its own on the card. `--small` only shows that the script works, on any device.
"""

import argparse
import multiprocessing
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from transformers import DistilBertConfig, DistilBertModel

import bemps_core
from bemps_core.encoders.networks import find_device
from bemps_core.features.base import Tokens
from bemps_core.learners.base import Labels
from bemps_core.learners.finetune import Finetune

MEMBERS, CLASSES, LABELS = 5, 4, 526
EPOCHS = 6
"""Random labels would stop a member at once, so it gets about as many as real ones do."""


@cache
def rows(count):
    generator = np.random.default_rng(0)
    lengths = generator.lognormal(np.log(50), 0.3, count).clip(8, 128).astype(np.int32)
    return Tokens(generator.integers(1000, 30_000, (count, 128), np.int32), lengths)


def train(learner, count, member, labelled=LABELS):
    labels = Labels(np.arange(labelled), np.arange(labelled) % CLASSES, CLASSES)
    save_file(learner.fit(rows(count), labels, 0, member).arrays(), Path(learner.folder, f"{member}.weights"))


def score(learner, count, member):
    return learner.load(load_file(Path(learner.folder, f"{member}.weights")), 0, member).predict_proba(rows(count))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--small", action="store_true")
    small = parser.parse_args().small
    device, count = find_device("auto" if small else "cuda"), 1000 if small else 100_000
    shape = {"dim": 16, "hidden_dim": 32, "n_layers": 1, "n_heads": 2} if small else {}
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, spawn.Pool(MEMBERS, torch.set_num_threads, [1]) as workers:
        DistilBertModel(DistilBertConfig(**shape)).save_pretrained(folder)
        learner = Finetune(folder=folder, device=device, epochs=1 if small else EPOCHS, patience=EPOCHS)
        jobs = [(learner, count, member) for member in range(MEMBERS)]
        workers.starmap(train, [(*job, 26) for job in jobs], 1)  # Workers start once for all rounds.
        bemps_core.select("core-mse", 5, probs=torch.rand(MEMBERS, 1000, CLASSES, device=device.kind).softmax(2))

        start = time.perf_counter()
        workers.starmap(train, jobs, 1)
        trained = time.perf_counter()
        probs = torch.from_numpy(np.stack(workers.starmap(score, jobs, 1))).to(device.kind)
        batch = bemps_core.select("core-mse", 50, probs=probs, labelled=range(LABELS))
        end = time.perf_counter()
    print(f"On {torch.cuda.get_device_name() if device.kind == 'cuda' else 'the CPU'}, in {device.precision}:")
    print(f"Trained {MEMBERS} members on {LABELS} labels in {trained - start:.1f} s.")
    print(f"Scored {count:,} rows and chose {len(batch)} in {end - trained:.1f} s.")


if __name__ == "__main__":
    main()
