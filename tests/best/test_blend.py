from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file

import bemps
from bemps_core.best import blend, tuning
from bemps_core.project.status import summary
from bemps_core.round.runner import HERE
from bemps_core.round.steps import run_round
from bemps_core.round.views import encode
from bemps_core.settings import Settings
from bemps_core.simulation.config import Case, Origin
from bemps_core.simulation.folder import SimulationFolder
from bemps_core.simulation.run import Simulation, ingest


@pytest.fixture
def best(minilm, tiny_model, monkeypatch):
    """Only the tiny model is fine-tuned, and it is kept however little it learns."""
    monkeypatch.setattr(blend, "_LEAST_AGREEMENT", 0)
    return {"preset": "best", "model": minilm.folder, "extra_models": [tiny_model]}


@pytest.fixture
def tuned():
    with patch.object(blend, "fine_tune", wraps=blend.fine_tune) as watched:
        yield watched


def test_rounds_are_the_fast_presets_and_the_effort_goes_into_what_predicts(best, tuned, messages, minilm, tmp_path):
    rows, truth = messages[["text"]].assign(id=messages.index), messages["label"]
    job, fast = (
        bemps.Project.create(tmp_path / name, rows, sorted(set(truth)), **settings)
        for name, settings in (("best", best), ("fast", {"model": minilm.folder}))
    )
    for _ in range(3):
        pd.testing.assert_frame_equal(batch := job.next_batch(25), fast.next_batch(25))
        for project in (job, fast):
            project.add_labels(truth[batch["id"]])
    assert not tuned.called
    assert "not for the best one" in " ".join(summary.headline(quick := job.status()))

    probs = job.predict().query("prediction_source == 'model'").filter(like="p_")
    assert "leave out what its fine-tuned network adds" in " ".join(summary.headline(status := job.status()))
    assert status["forecast"]["gain"] == pytest.approx(quick["forecast"]["gain"], abs=0.02)
    assert job.evaluate(messages)["accuracy"] > 0.6
    job.next_batch(25)
    job.model().save(tmp_path / "model")
    assert tuned.call_count == 1

    exported = bemps.load_model(tmp_path / "model").predict_proba(rows["text"][probs.index])
    np.testing.assert_allclose(exported, probs, atol=1e-3)
    stored = load_file(tmp_path / "model" / "artifacts" / "classifier" / "0.safetensors")
    assert {name.split(".")[3] for name in stored if name.startswith("tuned.")} == {"1"}  # Only its upper layer.
    assert stored["featurizer0.axes0"].shape[1] == len(job.classes)


def test_labelled_rows_beyond_the_sample_count_in_the_pools_covariance(best, messages, monkeypatch):
    """Self-training subtracts the classes' scatter from it, which must not leave less than nothing."""
    monkeypatch.setattr(blend, "_MOST_ROWS", 50)
    monkeypatch.setattr(blend, "_CHECKED_ROWS", 50)
    with patch.object(blend.Probe, "fit", autospec=True, side_effect=blend.Probe.fit) as fit:
        fitted(best, messages[:190], tuning_tokens=0)
    vectors = fit.call_args.args[1]
    assert len(vectors) == 190
    np.testing.assert_allclose(vectors.prior.covariance, vectors.dense.T @ vectors.dense, atol=1e-4)


def test_it_learns_from_suggestions_alone(best, messages, tmp_path):
    job = bemps.Project.create(tmp_path / "job", messages[:150], suggestion_columns="label", tuning_tokens=0, **best)
    job.model().save(tmp_path / "model")
    assert (
        bemps.load_model(tmp_path / "model").predict(messages["text"][150:]) == messages["label"][150:]
    ).mean() > 0.7


def test_a_simulation_evaluates_the_heads_each_round_and_fine_tunes_in_the_last(best, tuned, texts_file, tmp_path):
    def simulate(name, values):
        settings = Settings.parse(values | {"rounds": 2, "seeds": 1, "batch_size": 10, "strategies": ["margin"]})
        data = ingest(Case(data=str(texts_file), out=tmp_path / name, settings=settings))
        simulation = Simulation(data, folder := SimulationFolder(tmp_path / name), Origin())
        for view in simulation.views:
            encode(data.cache, data.corpus, view)
        for state in simulation.rounds("margin", 0):
            simulation.record(state, *run_round(state, HERE))
        return folder

    ours, fast = simulate("best", best), simulate("fast", {"model": best["model"]})
    pd.testing.assert_frame_equal(ours.picks, fast.picks)
    assert list(ours.curves) == list(fast.curves)
    assert (ours.curves["log_loss"] != fast.curves["log_loss"]).all()
    assert [len(call.args[3].labels) for call in tuned.call_args_list] == [46]


def fitted(best, messages, **settings):
    values = {"extra_models": best["extra_models"]} | settings
    return bemps.Classifier(preset="best", model=best["model"], settings=values).fit(
        messages["text"], messages["label"]
    )


def test_fine_tuning_teaches_the_network_and_gives_the_same_one_again(messages, minilm):
    def network():
        model = bemps.Classifier(preset="best", model=minilm.folder).fit(messages["text"][:48], messages["label"][:48])
        encoder, readout = model._model.members[0].network
        return readout(blend._embeddings(encoder, list(messages["text"][48:]))).numpy()

    logits = network()
    assert (np.unique(messages["label"])[logits.argmax(1)] == messages["label"][48:]).mean() > 0.7
    np.testing.assert_array_equal(network(), logits)
    with patch.object(tuning, "_LEARNING_RATE", 0):
        assert np.abs(network() - logits).max() > 0.1


@pytest.mark.parametrize("failures", [1, 2])
def test_a_loss_that_is_not_finite_is_tried_again_in_float32_and_never_yields_a_network(best, messages, failures):
    precisions, backward = [], tuning._Tuning._backward

    def collapsing(self, optimiser, tokens, targets, *arguments):
        precisions.append(self.device.precision)
        backward(self, optimiser, tokens, targets * (torch.nan if len(precisions) <= failures else 1), *arguments)

    with (
        patch.object(torch.cpu, "_is_avx512_bf16_supported", lambda: True),
        patch.object(tuning._Tuning, "_backward", collapsing),
    ):
        model = fitted(best, messages[:40])
    assert precisions[:2] == ["bfloat16", "float32"]
    assert (
        (model._model.members[0].network is None)
        == any("went wrong" in note for note in model.notes_)
        == (failures == 2)
    )
    assert np.isfinite(model.predict_proba(messages["text"])).all()


def test_a_network_that_has_not_learnt_what_the_heads_know_is_left_out(best, messages, monkeypatch):
    monkeypatch.setattr(blend, "_LEAST_AGREEMENT", 0.99)
    with pytest.warns(bemps.DataWarning, match="made of its heads alone"):
        assert fitted(best, messages[:100])._model.members[0].network is None


def test_texts_that_are_too_long_for_the_budget_get_the_heads_alone(best, tuned, messages):
    assert any("too long" in note for note in fitted(best, messages[:40], tuning_tokens=1000).notes_)
    assert not tuned.called


def test_it_is_for_texts_and_its_settings_are_its_own(things, messages, tmp_path):
    for rows, settings, message in [
        (things, {"preset": "best"}, "needs text"),
        (messages, {"tuning_tokens": 5}, "belongs to the best preset"),
        (messages, {"preset": "best", "learner": "a:B"}, "a learner of its own"),
    ]:
        with pytest.raises(bemps.UserError, match=message):
            bemps.Project.create(tmp_path / "job", rows, **settings)
