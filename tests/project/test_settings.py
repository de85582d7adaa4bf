"""A project never passes over a setting in silence."""

import pytest

from bemps_core.errors import UserError
from bemps_core.settings import Settings, idle_settings


def test_a_fixed_validation_set_is_refused_before_training(text_job, tiny_model):
    job, _ = text_job
    job.project.save_settings(preset="paper", model=tiny_model, validation="fixed")
    with pytest.raises(UserError, match="validation=fixed is for simulations"):
        job.next()
    assert not job.project.cache.exists()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"rounds": 3}, "rounds is for simulations"),
        ({"start": "random"}, "start is for simulations"),
        ({"pool_size": 50}, "pool_size is for simulations"),
        ({"feature_columns": ["size"]}, "only for bemps init"),
        ({"descriptions": {"big": "Large"}}, "bemps classes --describe"),
    ],
)
def test_what_a_round_cannot_do_is_refused_as_a_flag_and_in_the_file(job, values, message):
    with pytest.raises(UserError, match=message):
        job.next(**values)
    job.project.save_settings(**values)
    with pytest.raises(UserError, match=message):
        job.next()


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ({"max_length": 64}, "table", "max_length has no effect, because the rows are a table"),
        ({"preset": "paper", "validation": "none", "patience": 9}, "text", "patience has no effect"),
        ({"classifier": "sklearn.svm:SVC", "trees": 9}, "table", "trees has no effect"),
        ({"members": 9}, "text", "members has no effect, because the strategy is core-mse-joint"),
        ({"sheet": "May"}, "table", "sheet has no effect"),
        ({"prior_variance": 1}, "table", "prior_variance has no effect"),
        ({"strategies": ["core-mse-top"], "top_fraction": 0.1}, "text", "top_fraction has no effect"),
        ({"strategies": ["badge", "margin"]}, "text", "only its first strategy, badge"),
    ],
)
def test_a_setting_that_others_make_idle_is_named(values, kind, expected):
    [note] = idle_settings(Settings(**values), kind)
    assert expected in note


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"max_length": 64, "prior_variance": 1, "annotators": 2, "overlap": 5},
        {"strategies": ["core-beta"], "members": 9, "score_alpha": 1, "top_fraction": 0.1, "estimation_size": 9},
        {"preset": "paper", "strategies": ["margin"], "members": 2, "patience": 9},
    ],
)
def test_settings_that_are_read_pass_without_a_word(values):
    assert idle_settings(Settings(**values), "text") == []


def test_a_round_names_idle_settings_and_goes_on(job, caplog):
    assert job.next(dmbal_factor=2)
    assert "dmbal_factor has no effect" in caplog.text
