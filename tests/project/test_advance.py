import pickle
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from bemps_core.learners.forest import Forest
from bemps_core.project.answers import collect
from bemps_core.project.project import Project
from bemps_core.project.rows import add_data
from bemps_core.project.status.sample import Sample
from bemps_core.project.subset import random_order
from bemps_core.round.runner import Runner


def reasons(job, path):
    return job.state.sheets[path.name].reasons


def test_every_row_is_asked_once_and_a_skip_never_again(make, things, by_size):
    job, asked = make(things[:47], ["big", "small"], trees=10), []
    while files := job.next():
        asked += job.read(files[0])["id"].tolist()
        job.fill(files[0], lambda row: "skip" if row["id"].endswith("3") else by_size(row))
    assert sorted(asked) == sorted(things["id"][:47])
    assert (job.status["labelled"], job.status["skipped"], job.status["round"]) == (42, 5, 5)


def test_the_budget_counts_rows_that_are_out(make, things):
    job = make(things, ["big", "small"], budget=25)
    assert [sum(len(job.read(file)) for file in job.next()) for _ in range(4)] == [10, 10, 5, 0]


@pytest.mark.parametrize("values", [{}, {"strategies": ["core-mse"]}, {"preset": "fast"}, {"focus": "big"}])
def test_it_goes_on_from_one_class_to_two_and_survives_a_move(make, things, by_size, values, tmp_path):
    job = make(things, ["big", "small"], **values)
    job.fill(job.next()[0], lambda row: "big" if by_size(row) == "big" else None)
    for _ in range(2):
        job.fill(job.next()[0], by_size)
    shutil.rmtree(job.project.cache)
    job.project = Project(shutil.move(job.project.path, tmp_path / "moved"))
    [path] = job.next()
    assert Counter(reasons(job, path).values()) == {"random": 3, "chosen": 7}
    assert job.status["estimate"]["n"] >= 4


def test_a_new_batch_avoids_rows_like_those_that_are_out(make, things, by_size):
    twins = pd.concat(
        [things.assign(id=things["id"] + copy, weight=things["weight"] + n / 1e4) for n, copy in enumerate("abc")]
    )
    job = make(twins, ["big", "small"], trees=10, random_share=0)
    job.fill(job.next()[0], by_size)
    first, second = ({row[:-1] for row in job.read(job.next()[0])["id"]} for _ in range(2))
    assert not first & second


def test_the_random_sample_is_the_start_of_one_shuffle_and_is_unmarked(make, things, by_size):
    job, places = make(things, ["big", "small"], trees=10, batch_size=30), set()
    for _ in range(4):
        job.fill(path := job.next()[0], by_size)
        places |= {place for place, reason in enumerate(reasons(job, path).values()) if reason == "random"}
    drawn, training = job.state.drawn, job.training()
    assert drawn == set(training.ids[random_order(training.copies, 0)[: len(drawn)]])
    assert len(drawn) > 24  # Rows that the strategy took first belong to it too.
    assert len(places) > 12


def test_the_estimate_never_sees_the_labels_that_it_is_judged_on(make, things):
    job, coin = make(things, ["a", "b"], batch_size=100, random_share=0.5), np.random.default_rng(0)
    for _ in range(2):
        job.fill(job.next()[0], lambda _: str(coin.choice(["a", "b"])))
    collect(job.project)
    with job.project.trained() as training:
        assert (training.probabilities().argmax(1)[training.labels.rows] == training.labels.targets).mean() > 0.9
    estimate = job.status["estimate"]
    assert estimate["low"] < 0.5 < estimate["high"] < 0.7
    assert estimate["labels"] == 200


def test_a_high_accuracy_does_not_hide_a_class_that_is_never_found(make, things, by_size):
    job = make(things, ["big", "small", "rare"], batch_size=60, random_share=0.5)
    for _ in range(2):
        job.fill(job.next()[0], by_size)
    job.next()
    status = job.status
    assert status["estimate"]["accuracy"] > 0.9
    assert status["by_class"]["rare"] == {"precision": None, "recall": None, "predicted_share": 0}
    assert status["by_class"]["big"]["recall"]["value"] > 0.85
    assert 'under 5 labels: "rare"' in " ".join(status["advice"])


def test_focus_finds_more_of_its_class_and_leads_the_status(make, things):
    def label(row):
        return "rare" if row["weight"] > 1.3 else str(int(row["size"] * 2) % 3)

    found = {}
    for focus in (None, "rare"):
        job = make(things, ["rare", "0", "1", "2"], focus=focus, batch_size=15, trees=20)
        job.add({things["id"][things["weight"].idxmax()]: "rare"})
        for _ in range(3):
            job.fill(job.next()[0], label)
        job.next()
        found[focus] = job.status["classes"]["rare"]
    assert found["rare"] > found[None] + 3
    assert job.status["focus"]["cross_validated"]["n"] == found["rare"]
    assert '"rare"' in " ".join(job.status["advice"])


def test_search_finds_by_words_and_by_meaning_and_stays_out_of_the_estimate(text_job):
    job, truth = text_job
    by_meaning = job.read(path := job.next(search="authentication credentials rejected", batch_size=8)[0])["text"]
    assert (by_meaning.map(truth) == "login").sum() >= 6
    assert (set(reasons(job, path).values()), job.state.drawn) == ({"searched"}, set())
    holding = {text for text in truth if "tuesday" in text.lower()} - set(by_meaning)
    assert holding
    assert holding <= set(job.read(job.next(search="TUESDAY", batch_size=2 * len(holding))[0])["text"])


def test_a_class_that_turns_up_later_is_looked_for_by_its_name(text_job):
    job, truth = text_job
    job.fill(job.next()[0], lambda row: "skip" if truth[row["text"]] == "login" else truth[row["text"]])
    assert (job.read(job.next(batch_size=13)[0])["text"].map(truth) == "login").sum() >= 3


def test_a_second_look_finds_wrong_labels_and_its_answer_replaces_them(job, things, by_size):
    truth = {row["id"]: by_size(row) for _, row in things[:150].iterrows()}
    wrong = things["id"][things["size"][:150].nlargest(60).index[::25]].tolist()
    job.add(truth | dict.fromkeys(wrong, "small"))
    rows = job.read(path := job.next(second_look=True)[0]).set_index("id")
    assert rows.loc[wrong, "earlier label"].tolist() == ["small"] * 3
    job.add_files(job.fill(path, by_size))
    assert job.labels == truth
    assert not {row for file in job.next(second_look=True) for row in job.read(file)["id"]} & set(rows.index)


def test_rows_that_came_with_labels_do_not_flatter_the_estimate(make, things, by_size):
    job = make(
        things.assign(label=[by_size(row) if abs(row["size"]) > 0.5 else None for _, row in things.iterrows()]),
        batch_size=100,
    )
    [path] = job.next()
    assert (job.status["estimate"] or {"n": 0})["n"] < 10
    job.add_files(job.fill(path, lambda row: "small" if by_size(row) == "big" else "big"))
    assert job.status["estimate"]["high"] < 0.85


def test_added_rows_start_the_sample_anew(job, things, by_size, tmp_path):
    for _ in range(3):
        job.fill(job.next(random_share=1, batch_size=30)[0], by_size)
    more = pd.concat(
        [things.assign(id=things["id"] + copy, weight=things["weight"] + n + 1) for n, copy in enumerate("abc")]
    )
    more.to_csv(tmp_path / "more.csv", index=False)
    add_data(job.project, str(tmp_path / "more.csv"))
    assert job.status["estimate"] is None
    job.add_files(job.fill(job.next(random_share=1, batch_size=45)[0], by_size))
    checked = Sample(job.state, job.state.estimates[-1]).rows
    assert 0.6 < np.mean([row[-1] in "abc" for row in checked]) < 0.9


class Watching(Runner):
    """Notes the size of what each step is given, and whether a round is running."""

    def __init__(self):
        self.sizes, self.is_in_round = {}, False

    def run(self, step, *arguments, after=()):
        result = step(*arguments)
        self.sizes[step.__name__] = len(pickle.dumps((arguments, result)))
        return result

    def round(self, *arguments):
        self.is_in_round = True
        result = super().round(*arguments)
        self.is_in_round = False
        return result


@pytest.mark.parametrize("asked", [{}, {"search": "t29"}, {"second_look": True}, {"focus": "big"}, {"to_page": True}])
def test_steps_pass_small_values_and_all_training_is_in_the_round(make, things, monkeypatch, asked):
    job, runner, fits, fit = make(things, ["big", "small"], trees=5), Watching(), [], Forest.fit
    job.add({f"t{n}": ["big", "small"][n % 2] for n in range(250)})
    monkeypatch.setattr(Forest, "fit", lambda *arguments: fits.append(runner.is_in_round) or fit(*arguments))
    job.next(runner=runner, **asked)
    assert len(fits) >= 2
    assert all(fits)
    assert {"cover_pool", "plan_batch", "issue_batch"} <= runner.sizes.keys()
    assert max(runner.sizes.values()) < 8000
