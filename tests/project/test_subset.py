"""A pool that is larger than what a round looks at."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from bemps_core.encoders import transformer
from bemps_core.project import advance, pool, subset
from bemps_core.project.batches import Request
from bemps_core.project.subset import random_order


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(subset, "_SIZES", dict.fromkeys(["text", "table"], subset._Sizes(60, 20, 100)))
    monkeypatch.setattr(subset, "_BATCHES", 2)
    for module in (pool, advance):
        monkeypatch.setattr(module, "CHUNK", 64)


def test_the_covered_part_is_random_and_grows_to_its_limit(job, by_size):
    order, covered = [f"t{n}" for n in random_order(np.ones(300), 0)], []
    for _ in range(4):
        [path] = job.next()
        covered.append(job.status["covered"])
        assert set(job.read(job.fill(path, by_size))["id"]) <= set(order[: covered[-1]])
    assert covered == [60, 80, 100, 100]


def test_only_covered_rows_are_encoded_and_each_once(make, messages, tiny_model, monkeypatch, tmp_path):
    encoded, run = [], transformer.Encoder._run
    monkeypatch.setenv("BEMPS_HOME", str(tmp_path))
    monkeypatch.setattr(
        transformer.Encoder, "_run", lambda *given: encoded.extend(map(tuple, given[-1])) or run(*given)
    )
    for _ in range(2):
        job = make(messages[["text"]], ["a", "b"], model=tiny_model)
        job.next(), job.next()
    assert len(encoded) == len(set(encoded)) == 80 + 2


def test_a_search_and_a_prediction_reach_every_row(job, things, by_size):
    far = f"t{random_order(np.ones(300), 0)[-1]}"
    assert far in set(job.read(job.fill(job.next(search=far)[0], by_size))["id"])
    for _ in range(3):
        job.fill(job.next()[0], by_size)
    job.next()
    result = pd.concat(job.training().predictions(), ignore_index=True)
    assert result["id"].tolist() == things["id"].tolist()
    assert (result["prediction"] == things.apply(by_size, axis=1)).mean() > 0.9
    assert set(result["id"][result["prediction_source"] == "person"]) == set(job.labels)


def test_covering_all_screens_what_does_not_fit_and_lasts(job, things, by_size, monkeypatch):
    monkeypatch.setattr(advance, "_UNSURE", 20)
    monkeypatch.setattr(advance, "_LIKELIEST", 2)
    for _ in range(3):
        job.fill(job.next()[0], by_size)
    job.next(cover_all=True)
    assert job.status["covered"] == 300
    held, screened = (
        job.training(),
        advance.screen_pool(advance.cover_pool(job.project.path, job.project.settings(), None, Request())).training,
    )
    others = things[~things["id"].isin(held.ids)]
    margins, is_kept = np.ptp(held.model.probabilities(others), axis=1), others["id"].isin(screened.ids)
    assert 20 <= is_kept.sum() <= 22
    assert np.sort(margins[is_kept])[19] <= margins[~is_kept].min()
    assert margins[is_kept].mean() < margins[~is_kept].mean()


def test_an_interrupted_cover_all_leaves_no_debt(job, by_size, monkeypatch):
    job.fill(job.next()[0], by_size)
    with monkeypatch.context() as patch:
        patch.setattr(advance, "screen_pool", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            job.next(cover_all=True)
    job.next()
    assert job.status["covered"] == 80


def test_an_audit_reaches_beyond_the_covered_rows_and_the_shares_allow_for_how_few_those_are(job, things):
    truth = things.set_index("id")["size"].gt(0).map({True: "big", False: "small"})
    asked = job.api.next_batch(audit=150)["id"]
    job.api.add_labels(truth[asked])
    job.api.model()
    share = job.status["shares"]["big"]
    assert (len(asked), job.status["estimate"]["n"]) == (150, 150)
    assert share["low"] < (truth == "big").mean() < share["high"]
    assert share["high"] - share["low"] > 0.15  # Half of the pool is guessed from 21 rows.
