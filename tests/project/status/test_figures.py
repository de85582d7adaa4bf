"""What status says under the habits of real labellers."""

import re

import numpy as np
import pandas as pd
import pytest

import bemps
from bemps_core.learners.finetune import Finetune
from bemps_core.project.status import summary
from bemps_core.project.status.sample import Sample


def said(job):
    return " ".join(line for section in summary.sections(job.status()) for line in [*section.lines, *section.notes])


def truth_of(rows):
    return pd.Series(np.where(rows["size"] > 0, "big", "small"), rows["id"])


@pytest.fixture
def rows():
    values = np.random.default_rng(0).normal(size=(1000, 2)).round(4)
    return pd.DataFrame({"id": [f"t{n}" for n in range(1000)], "size": values[:, 0], "weight": values[:, 1]})


@pytest.fixture
def create(tmp_path):
    return lambda rows, **values: bemps.Project.create(tmp_path / "job", rows, ["big", "small"], trees=15, **values)


def answer(job, answers, *sizes, **request):
    for size in sizes or [None]:
        job.add_labels(answers[job.next_batch(size, new=True, **request)["id"]].dropna())
    job.model()
    return job.status()


@pytest.mark.parametrize("instead", ["skip", None])
def test_rows_that_nobody_answers_bound_the_accuracy_and_the_line_says_why(create, rows, instead):
    job, is_hard = create(rows, random_share=1), (rows["size"].abs() < 0.4).to_numpy()
    status = answer(job, truth_of(rows).mask(is_hard, instead), 100, 100)
    assert status["estimate"]["low"] < 1 - is_hard.mean()
    assert status["estimate"]["n"] + status["sample"]["unanswered"] > 140
    assert re.match(
        r"Accuracy between \d+% and 100%.* random rows were skipped, left blank", summary.headline(status)[0]
    )
    assert not status["can_stop"]
    assert all(promise["share"] < 0.95 for promise in status["automation"])


def test_the_rest_of_a_half_filled_sheet_is_not_taken_for_blanks(create, rows):
    job = create(rows, random_share=1)
    job.add_labels(truth_of(rows)[job.next_batch(100)["id"][:50]])
    job.model()
    assert (job.status()["estimate"]["n"], job.status()["sample"]["unanswered"]) == (50, 0)


def test_a_second_look_corrects_random_rows_and_does_not_flatter(create, rows):
    rows, truth = rows[:200], truth_of(rows[:200])
    noisy = truth.where(np.arange(200) % 10 > 0, truth.map({"big": "small", "small": "big"}))
    job = create(rows.assign(label=noisy.to_numpy()))
    doubted = job.next_batch(40, second_look=True)["id"]
    before = job.status()["estimate"]
    assert doubted.isin(truth.index[truth != noisy]).sum() >= 18
    job.add_labels(truth[doubted])
    assert job.status()["estimate"] == before
    job.model()
    assert (job.labels()["label"] == truth.to_numpy()).mean() > 0.98
    assert job.status()["estimate"]["low"] < 0.9 < job.status()["estimate"]["high"] < 0.96
    assert f"changed the label of {job.status()['sample']['corrected']} random rows" in said(job)
    assert job.status()["sample"]["corrected"] >= 18


@pytest.mark.parametrize("random_share", [0, 0.3])
def test_a_row_that_is_most_of_the_file_is_asked_first(create, rows, random_share):
    copies = rows.iloc[[999] * 4000].assign(id=[f"c{n}" for n in range(4000)])
    assert "t999" in set(create(pd.concat([rows, copies]), random_share=random_share).next_batch(5)["id"])


def test_rows_weigh_as_they_occur(create, rows):
    coin = pd.Series(np.random.default_rng(1).choice(["big", "small"], 1000), rows["id"])
    copies = rows.iloc[[999] * 4000].assign(id=[f"c{n}" for n in range(4000)])
    job = create(pd.concat([rows, copies]), random_share=1)
    unknown = answer(job, coin.mask(coin.index == "t999"), 100)
    assert unknown["estimate"]["high"] - unknown["estimate"]["low"] > 0.8
    assert "80% of the rows are repeats of rows that have no label" in summary.headline(unknown)[0]

    job.add_labels(coin[["t999"]])
    predicted, status = job.predict(), job.status()
    is_right = job.model().predict(rows[999:])[0] == coin["t999"]
    assert status["estimate"]["low"] < 0.8 * is_right + 0.1 < status["estimate"]["high"] < 0.8 * is_right + 0.14
    assert "makes up 80% of the file. On the rest it is" in said(job)
    assert status["shares"][coin["t999"]]["share"] == pytest.approx(0.9, abs=0.03)
    for name, share in predicted["prediction"].value_counts(normalize=True).items():
        assert status["by_class"][name]["predicted_share"] == pytest.approx(share)


def test_rows_that_are_repeated_a_little_are_drawn_more_often(create, rows):
    copies = pd.concat([rows[:100].assign(id=rows["id"] + f"-{n}") for n in range(8)])
    asked = create(pd.concat([rows, copies.dropna()])).next_batch(audit=40)["id"]
    assert 0.35 < asked.isin(rows["id"][:100]).mean() < 0.65


def test_a_rare_class_has_its_baseline_beside_the_accuracy(create, rows):
    labels = pd.Series(np.where(np.arange(1000) % 25, "small", "big"), rows["id"])
    status = answer(create(rows, random_share=1), labels, 150)
    assert status["shares"]["big"]["low"] < 0.04 < status["shares"]["big"]["high"] < 0.12
    assert re.fullmatch(r'Always answering "small" would score 9\d%, so this does not.*', summary.headline(status)[1])


def test_once_every_row_has_a_label_the_shares_are_counts(create, rows):
    job = create(rows[:60].assign(label=truth_of(rows[:60]).to_numpy()))
    job.model()
    share = (rows["size"][:60] > 0).mean()
    assert job.status()["shares"]["big"] == pytest.approx({"share": share, "low": share, "high": share})


def test_overlap_gives_the_ceiling(create, rows):
    job, truth = create(rows, random_share=1), truth_of(rows)
    ids = job.next_batch(100, annotators=2, overlap=100)["id"]
    job.add_labels(truth[ids], annotator=1)
    job.add_labels(truth[ids].where(np.arange(100) >= 18, truth.map({"big": "small", "small": "big"})), annotator=2)
    job.model()
    assert job.status()["agreement"]["ceiling"] == pytest.approx(0.9)  # 0.9² + 0.1² = 0.82
    assert "a model that was always right would score about 90%" in said(job)


def test_no_figure_is_worded_from_a_few_rows(create, rows):
    job = create(rows)
    status = answer(job, truth_of(rows), 10)
    assert 0 < status["estimate"]["n"] < 10
    assert "%" not in said(job)


def test_an_audit_narrows_the_interval_and_past_points_stay(create, rows):
    job, truth = create(rows, budget=260), truth_of(rows)
    before = answer(job, truth, 50, 50)
    batch = job.next_batch(audit=100)
    job.add_labels(truth[batch["id"]])
    after = job.status()
    assert (len(batch), after["trend"][: len(before["trend"])]) == (100, before["trend"])
    assert after["estimate"]["n"] >= before["estimate"]["n"] + 100
    assert after["estimate"]["low"] > before["estimate"]["low"]
    with pytest.warns(bemps.DataWarning, match="room for only 60"):
        assert len(job.next_batch(audit=100)) == 60


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"audit": 0}, "audit= needs a whole number"),
        ({"audit": 5, "second_look": True}, "only one of"),
        ({"new_rows": True}, "new_rows=True goes with audit="),
        ({"audit": 5, "new_rows": True}, "none have been added"),
    ],
)
def test_an_audit_that_makes_no_sense_is_refused(create, rows, request_, message):
    with pytest.raises(bemps.UserError, match=message):
        create(rows).next_batch(**request_)


@pytest.mark.filterwarnings("ignore::bemps.DataWarning")
def test_new_rows_are_measured_by_themselves(create, rows):
    job, truth = create(rows[:800]), truth_of(rows)
    truth[800:] = np.random.default_rng(0).choice(["big", "small"], 200)
    answer(job, truth, 100, 100, 100)
    job.add_data(rows[800:])
    assert (job.status()["estimate"], job.status()["can_stop"]) == (None, False)
    asked = job.next_batch(audit=60, new_rows=True)["id"]
    assert (len(asked), asked.isin(rows["id"][800:]).all()) == (60, True)
    job.add_labels(truth[asked])
    new = job.status()["new_rows"]["estimate"]
    assert (new["n"], new["low"] < 0.5 < new["high"] < 0.8) == (60, True)
    assert "On the 200 rows added last, the accuracy is" in said(job)

    status, state = answer(job, truth, 200), job._core.journal.read()
    assert pd.Series(Sample(state, state.estimates[-1]).rows).isin(rows["id"][800:]).mean() < 0.33
    assert status["estimate"]["low"] < 0.89 < status["estimate"]["high"]
    assert "does worse on the rows that were added last" in status["advice"][0]


def test_an_ensemble_is_measured_as_an_ensemble(make, messages, tiny_model, monkeypatch):
    job = make(messages[:40], preset="paper", model=tiny_model, members=3, epochs=1)
    fits, fit = [], Finetune.fit
    monkeypatch.setattr(Finetune, "fit", lambda *given: fits.append((len(given[2]), given[4])) or fit(*given))
    job.api.model()
    whole = max(fits)[0]
    assert sorted(member for labels, member in fits if labels < whole) == [0, 0, 1, 1, 2, 2]


def test_the_report_has_the_date_and_what_status_has(create, rows):
    job, truth = create(rows), truth_of(rows)
    answer(job, truth, 50)
    job.add_labels(truth[job.next_batch(audit=30)["id"]])
    report = (job.path / "report.html").read_text()
    assert (headline := summary.headline(job.status())[0]) in report
    assert headline in job.status()._repr_html_()
    assert f"Written on {pd.Timestamp.now():%Y}-" in report


@pytest.mark.filterwarnings("ignore::bemps.DataWarning")
def test_added_rows_do_not_stand_for_the_whole_pool_in_the_shares(create, rows):
    """The model calls all the added rows big, and is wrong about them alone."""
    job, truth = create(rows[:800], random_share=1), truth_of(rows)
    truth[800:] = "small"
    answer(job, truth, 120)
    job.add_data(rows[800:].assign(size=rows["size"].abs() + 1))
    assert not summary.coverage(job.status())
    job.add_labels(truth[job.next_batch(audit=30)["id"]])
    share = job.status()["shares"]["big"]
    assert share["low"] < (truth == "big").mean() < share["high"] < share["low"] + 0.2


def test_the_chosen_rows_of_a_cancelled_audit_are_no_random_sample(create, rows):
    job, truth = create(rows[:300]), truth_of(rows)
    before = answer(job, truth, 40)["estimate"]["n"]
    job.next_batch(audit=200)
    job.cancel()
    job.add_labels(truth[job.next_batch(50, random_share=0)["id"]])
    assert job.status()["estimate"]["n"] <= before + 5


@pytest.mark.filterwarnings("ignore::bemps.DataWarning")
def test_a_repeated_row_weighs_among_the_new_rows_too(create, rows):
    job, truth = create(rows[:800]), truth_of(rows)
    truth["t999"] = "big" if truth["t999"] == "small" else "small"
    answer(job, truth, 100)
    job.add_data(pd.concat([rows[800:], rows.iloc[[999] * 800].assign(id=[f"c{n}" for n in range(800)])]))
    job.add_labels(truth[job.next_batch(audit=30, new_rows=True)["id"]])
    assert job.status()["new_rows"]["estimate"]["high"] <= 0.2


def test_a_merged_class_does_not_take_over_the_figures_of_the_focus(create, rows):
    job = create(rows[:90].assign(label=truth_of(rows[:90]).mask(np.arange(90) < 20, "odd").to_numpy()), focus="big")
    job.add_class("other")
    job.model()
    assert job.status()["focus"]["cross_validated"]
    job.merge_classes("big", "other")
    assert job.status()["focus"] == {"class": "other", "cross_validated": None}


def test_no_audit_is_suggested_that_the_pool_cannot_give(create, rows):
    job, truth = create(rows[:40]), truth_of(rows)
    with pytest.warns(bemps.DataWarning, match="The audit asks only 40 rows"):
        status = answer(job, truth, audit=100)
    assert any(promise["audit"] for promise in status["automation"])
    assert "audit" not in status._repr_html_()
    job.add_data(rows[40:43])
    assert "--new-rows" not in said(job)


def test_without_random_rows_it_says_how_to_get_them_and_does_not_blame_the_model(create, rows):
    job = create(rows, random_share=0)
    answer(job, truth_of(rows), 30)
    assert "use bemps next --audit N" in said(job)
    with pytest.warns(bemps.DataWarning, match=r"Too few random rows .* next_batch\(audit=N\)"):
        job.predict(min_accuracy=0.9)


@pytest.mark.parametrize(("distinct", "words"), [(8, "too few different rows"), (100, "On repeats of labelled rows")])
def test_a_file_of_repeats_is_told_what_the_figure_means(create, rows, distinct, words):
    job = create(pd.concat([rows[:distinct].assign(id=rows["id"] + "-" * n) for n in range(5)]))
    answer(job, truth_of(rows), 60)
    assert words in said(job)


def test_the_report_follows_the_gold_set_and_collected_answers(create, rows):
    job, truth = create(rows), truth_of(rows)
    batch, report = job.next_batch(10), job.path / "report.html"
    job.evaluate(rows[:50].assign(label=truth[:50].to_numpy()), keep=True)
    assert "gold set" in report.read_text()
    job.drop_gold()
    assert "gold set" not in report.read_text()
    batch.assign(label=truth[batch["id"]].to_numpy()).to_csv(job.path / "inbox" / "answers.csv", index=False)
    job.labels()
    assert "10 labelled" in report.read_text()


def test_skipped_rows_are_named_as_why_there_is_no_estimate(create, rows):
    job = create(rows, random_share=1)
    answer(job, truth_of(rows).mask(np.arange(1000) % 8 > 0, "skip"), 40)
    assert "Rows that were skipped, left blank or in conflict do not count." in said(job)
