"""Simulated projects: what --focus and --cover-all gain. It resumes, then prints tables.

python benchmarks/projects.py DATA_FOLDER focus coverage
"""

import argparse
import json
import tempfile
from itertools import product
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from figures_runs import record_draw
from joblib import Parallel, delayed
from sklearn.metrics import f1_score

from bemps_core.data.sources import Split
from bemps_core.evaluation.curves import Interval
from bemps_core.project import advance
from bemps_core.project.batches import Request
from bemps_core.project.project import Project
from bemps_core.settings import Settings
from bemps_core.storage.atomic import replacing, write_text

ARMS = {
    "focus": lambda name: (6, {"focus": name}),
    "random": lambda name: (1, {"random_share": 1, "batch_size": 300}),
}


def run_project(pool, test, rounds, shared, **values):
    """Answer each batch from the hidden labels, through real files. Gives the status and the test predictions."""
    if not (rows := shared / "rows.parquet").exists():
        with replacing(rows) as temporary:
            pool.drop(columns="label").assign(id=[f"n{n}" for n in range(len(pool))]).to_parquet(temporary, index=False)
    with tempfile.TemporaryDirectory() as folder:
        project, _ = Project.create(
            Path(folder), str(rows), Settings(format="csv", **values), sorted(set(pool["label"]))
        )
        # No choice depends on an estimate, so only the last is made.
        with patch.multiple(advance, estimate_folds=lambda *_: (), record_estimate=record_draw):
            for _ in range(rounds):
                [file] = project.advance(project.settings(), Request(new=True))
                ids = pd.read_csv(file)["id"]
                answers = pool["label"].to_numpy()[ids.str[1:].astype(int)]
                pd.DataFrame({"id": ids, "label": answers}).to_csv(file, index=False)
                assert not project.collect().problems
        with project.trained() as training:
            predicted = pd.concat(training.model.predictions(Split("test", test.reset_index(drop=True))))
        return project.status(), predicted["prediction"].to_numpy()


def focus_run(folder, out, number, seed, arm):
    pool, test = (pd.read_parquet(folder / "ag_news" / f"{split}.parquet") for split in ("train", "test"))
    name = sorted(set(pool["label"]))[number]

    def thinned(rows):
        rare = rows["label"] == name
        return ~rare | (rare.cumsum() <= (~rare).sum() * 1.5 / 98.5)

    rounds, values = ARMS[arm](name)
    status, predicted = run_project(pool[thinned(pool)], test, rounds, out / f"rare{number}", seed=seed, **values)
    actual, claimed, kept = test["label"] == name, predicted == name, thinned(test)
    figures = {"thinned": f1_score(actual[kept], claimed[kept]), "whole": f1_score(actual, claimed)}
    return figures | {"class": name, "seed": seed, "arm": arm, "found": status["classes"][name]}


def coverage_run(folder, out, number, seed, cover_all):
    """One class at 1% of the pool, and its F1 on the balanced test set after 300 labels."""
    pool, test = (pd.read_parquet(folder / "ag_news" / f"{split}.parquet") for split in ("train", "test"))
    rare = pool["label"] == (name := sorted(set(pool["label"]))[number])
    pool = pool[~rare | (rare.cumsum() <= (~rare).sum() / 99)]
    status, predicted = run_project(pool, test, 6, out / f"one{number}", seed=seed, cover_all=cover_all)
    figures = {"f1": f1_score(test["label"] == name, predicted == name), "found": status["classes"][name]}
    return figures | {"class": name, "seed": seed, "cover_all": cover_all, "covered": status["covered"]}


def coverage_tables(runs):
    for by in (["class", "cover_all"], ["cover_all"]):
        print(runs.groupby(by)[["covered", "found", "f1"]].mean().round(3))
    paired = runs.pivot(index=["class", "seed"], columns="cover_all", values="f1")
    gap = Interval.over((paired[False] - paired[True]).to_numpy())
    print(f"The growing part against the whole pool: {gap.mean:+.3f} ± {gap.margin:.3f}, over {len(paired)} pairs.")


def focus_tables(runs):
    for by in (["class", "arm"], ["arm"]):
        print(runs.groupby(by)[["found", "thinned", "whole"]].mean().round(3))


STUDIES = {
    "focus": (focus_run, [(k, seed, arm) for seed in range(2) for arm in ARMS for k in range(4)], focus_tables),
    "coverage": (coverage_run, list(product(range(4), range(3), (False, True))), coverage_tables),
}


def save(path, run, *arguments):
    write_text(path, json.dumps(run(*arguments)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds a folder with train.parquet and test.parquet for each set")
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--out", type=Path, default=Path("runs/projects"))
    arguments = parser.parse_args()
    for study in arguments.studies:
        run, cases, print_tables = STUDIES[study]
        paths = {arguments.out / study / f"{' '.join(map(str, case))}.json": case for case in cases}
        left = {path: case for path, case in paths.items() if not path.exists()}
        Parallel(-1)(delayed(save)(path, run, arguments.data, arguments.out, *case) for path, case in left.items())
        print_tables(pd.DataFrame([json.loads(path.read_bytes()) for path in paths]))


if __name__ == "__main__":
    main()
