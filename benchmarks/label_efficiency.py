"""How many labels the defaults save. Each study resumes if it is run again, then prints its tables.

pip install -r benchmarks/requirements.txt
python benchmarks/label_efficiency.py DATA_FOLDER headline strategies rare ablation paper members suggestions best

It runs the steps of `bemps simulate` in a bare loop, so that the baseline and the peers can take their places.
Curves are kept by name, so delete --out after changing a learner or a strategy.
"""

import argparse
import json
from pathlib import Path

import efficiency_tables
import methods
import pandas as pd
from efficiency_runs import ABLATIONS, Run, prepare, simulate
from joblib import Parallel, delayed

SETS = ["ag_news", "pubmed_rct", "sst5", "trec", "banking77", "imdb"]
TUNING_SETS = ["pubmed_rct", "sst5", "banking77"]
DEFAULT = "core-mse-joint"


def grid(sets, learners, strategies, seeds=5, rounds=10):
    return [Run(d, m, s, seed, rounds) for d in sets for m in learners for s in strategies for seed in range(seeds)]


VALIDATION = [f"{name}+validation" for name in TUNING_SETS]
THINNED = [f"ag_news+rare{k}" for k in range(4)]
CUT = [f"{name}+cut" for name in ("ag_news", "pubmed_rct", "imdb", "sst5")]
SOURCES = {"pubmed_rct": ["gemma", "gemma-1000", "mistral", "random"], "trec": ["yi", "yi-1000", "llama", "random"]}
SUGGESTED = [data for name in SOURCES for data in (name, *(f"{name}+from-{source}" for source in SOURCES[name]))]
STUDIES = {
    "headline": grid(SETS, ["default"], [DEFAULT])
    + grid(SETS, ["baseline"], ["random", "badge", *list(methods.PEERS)[:3]]),
    "strategies": grid(SETS, ["default"], [DEFAULT, "random", *methods.PEERS]),
    "rare": grid(THINNED, ["default"], [DEFAULT, "random"], rounds=4)
    + grid(THINNED, ["baseline"], ["random"], rounds=4),
    "ablation": grid(VALIDATION, ABLATIONS, [DEFAULT], seeds=3)
    + grid(VALIDATION, ["default"], ["random"], seeds=3)
    + grid([f"{name}+digits" for name in TUNING_SETS], ["default"], [DEFAULT], seeds=3),
    "paper": grid(CUT, ["random start"], [DEFAULT, "core-mse", "core-log", "wmocu", "badge", "alps", "random"]),
    "members": grid(CUT, ["random start"], [DEFAULT, "core-mse-hybrid", "core-mse", "badge", "random"]),
    "best": grid(SETS, ["default", "best"], [DEFAULT], seeds=2),
    "suggestions": grid(SUGGESTED, ["default"], [DEFAULT]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds a folder with train.parquet and test.parquet for each set")
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--out", type=Path, default=Path("runs/efficiency"))
    parser.add_argument("--only", nargs="+", default=SETS, metavar="SET", help="run only these sets for now")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--tables-only", action="store_true", help="print what has been run so far")
    arguments = parser.parse_args()
    folder, out = arguments.data, arguments.out
    for study in arguments.studies:
        wanted = [run for run in STUDIES[study] if run.data.partition("+")[0] in arguments.only]
        left = [] if arguments.tables_only else [run for run in wanted if not run.path(out).exists()]
        for data in dict.fromkeys(run.data for run in left):
            prepare(data, folder, out)
            Parallel(arguments.jobs)(delayed(simulate)(run, folder, out) for run in left if run.data == data)
        done = [json.loads(run.path(out).read_bytes()) for run in wanted if run.path(out).exists()]
        print(f"\n{study}: {len(done)} of {len(wanted)} runs\n")
        getattr(efficiency_tables, study)(pd.DataFrame([row for curve in done for row in curve]), out)


if __name__ == "__main__":
    main()
