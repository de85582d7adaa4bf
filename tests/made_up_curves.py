"""Simulations' results made from curves, for the tests of comparisons and reports."""

import numpy as np
import pandas as pd
import pytest

from bemps_core.evaluation.curves import STAGES, Results


def simulated(curves, dataset="news", batch_size=50, seeds=None, settings=None, **fields):
    """Results from each strategy's curve, or from its list of curves, one for each seed."""
    rows = [
        {"strategy": strategy, "seed": seed, "round": round_, "n_labels": 100 + batch_size * round_}
        | dict.fromkeys(["f1_weighted", "f1_macro", "accuracy"], value)
        | dict.fromkeys(["brier", "log_loss", "ece"], 1 - value)
        | {f"seconds_{stage}": float(i + round_) for i, stage in enumerate(STAGES)}
        for strategy, runs in curves.items()
        for seed, run in zip(seeds or range(99), [runs] if np.isscalar(runs[0]) else runs, strict=False)
        for round_, value in enumerate(run)
    ]
    return Results(
        dataset=dataset,
        settings={"learner": "probe", "batch_size": batch_size, "initial": 100} | (settings or {}),
        curves=pd.DataFrame(rows).assign(dataset=dataset),
        **{"data_hash": dataset, "pool_rows": 2000, "test_rows": 500, "classes": ["a", "b", "c"]} | fields,
    )


@pytest.fixture
def results():
    return simulated


@pytest.fixture
def line():
    """Eleven points: round 0 and ten rounds."""
    return np.linspace(0.3, 0.8, 11)
