"""Whether the figures of `status` hold, in simulated projects. It resumes, and then prints tables.

python benchmarks/figures.py DATA_FOLDER
"""

import argparse
import json
from pathlib import Path

from figures_runs import run
from figures_tables import print_tables
from joblib import Parallel, delayed

from bemps_core.storage.atomic import write_text

SETS = ["ag_news", "trec", "pubmed_rct", "sst5", "banking77", "covertype"]
SIZES = [100, 200, 300]
HABITS = ["skipped", "blank", "noisy", "second_look", "repeated", "rare", "new_topic"]
CLOSEST = ["noisy", "second_look", "rare"]
"""The habits that get three times as many projects, since their intervals held least often in the first 18."""


def cases(seeds):
    """The habit, the data set, the seed and the number of labels of each project."""
    for number, seed in enumerate(seeds):
        for place, name in enumerate(SETS):
            yield from ((habit, name, seed, 500) for habit in ("clean", "fifth"))
            habits = dict.fromkeys(HABITS[number % 2 :: 2], seed)
            for habit, its_seed in [*habits.items(), *((habit, 3000 + 6 * seed + place) for habit in CLOSEST)]:
                if name != "banking77" or habit not in ("rare", "new_topic"):
                    yield habit, name, its_seed, SIZES[(number // 2 + place) % len(SIZES)]
        yield from (("audited", name, 1000 + seed, 500) for name in SETS[:2])
        yield from (("long", "ag_news", 2000 + 100 * step + seed, 700) for step in range(3))
        yield from (("planted", "ag_news", 3 * seed + step, 150) for step in range(3))


def save(data, folder, case):
    write_text(folder / "points.json", json.dumps(run(data, folder, *case)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds a folder with train.parquet for each set")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 6), metavar=("FROM", "BEFORE"))
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=Path("runs/figures"))
    arguments = parser.parse_args()
    folders = {arguments.out / " ".join(map(str, case)): case for case in cases(range(*arguments.seeds))}
    left = [(folder, case) for folder, case in folders.items() if not (folder / "points.json").exists()]
    Parallel(arguments.jobs)(delayed(save)(arguments.data, *one) for one in left)
    print_tables(folders)


if __name__ == "__main__":
    main()
