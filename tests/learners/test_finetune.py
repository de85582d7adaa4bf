from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from bemps_core.encoders.networks import Device, load_model
from bemps_core.encoders.transformer import Encoder
from bemps_core.errors import UserError
from bemps_core.features.text import TokenFeaturizer
from bemps_core.learners import finetune
from bemps_core.learners.base import Labels
from bemps_core.learners.finetune import Finetune
from bemps_core.round.setup import make_recipe
from bemps_core.settings import Settings

DROPOUTS = ("dropout", "attention_dropout", "seq_classif_dropout")


@pytest.fixture(scope="module")
def inputs(minilm, messages):
    return TokenFeaturizer.fit(Encoder(minilm, 128, Device()), messages[:160], messages[160:], [])


@pytest.fixture(scope="module")
def labels(messages):
    return Labels(np.arange(200), pd.factorize(messages["label"])[0], 4)


@pytest.fixture
def learner(tiny_model):
    return Finetune(folder=tiny_model, epochs=2, learning_rate=1e-2)


def test_a_real_model_learns(minilm, inputs, labels):
    learner = Finetune(folder=minilm.folder, epochs=5, learning_rate=2e-4)
    fitted = learner.fit(inputs.pool, labels.take(np.arange(64)), 0, 0)
    probs = fitted.predict_proba(inputs.test)
    assert (probs.argmax(1) == labels.targets[160:]).mean() > 0.65


@pytest.mark.parametrize(("count", "sizes"), [(26, (20, 6)), (100, (70, 30)), (1, (1, 0))])
def test_splits_have_the_papers_sizes(learner, labels, count, sizes):
    training, validation = learner.split(labels.take(np.arange(count)), 0, 0)
    assert (len(training), len(validation)) == sizes
    assert sorted([*training.rows, *validation.rows]) == list(range(count))


@pytest.mark.parametrize(("scheme", "different"), [("dynamic", 5), ("constant", 1)])
def test_only_dynamic_validation_gives_each_member_its_own_split(learner, labels, scheme, different):
    splits = [replace(learner, validation=scheme).split(labels, 0, member)[1] for member in range(5)]
    assert len({frozenset(split.rows) for split in splits}) == different


@pytest.mark.parametrize("architecture", ["bert", "distilbert"])
def test_sorted_pieces_score_as_one_padded_batch_does(minilm, learner, inputs, labels, architecture):
    learner = replace(learner, folder=minilm.folder if architecture == "bert" else learner.folder, epochs=1)
    fitted = learner.fit(inputs.pool, labels.take(np.arange(8)), 0, 0)
    plain = load_model(learner.folder, "AutoModelForSequenceClassification", num_labels=4).eval()
    plain.load_state_dict({name: torch.from_numpy(fitted.weights[name]) for name in plain.state_dict()})
    ids = torch.from_numpy(inputs.test.ids).long()
    expected = plain(input_ids=ids, attention_mask=ids != 0).logits.softmax(1).detach()
    np.testing.assert_allclose(fitted.predict_proba(inputs.test), expected, atol=1e-5)


def test_pieces_add_up_to_the_gradient_of_the_whole_batch(learner, inputs, labels):
    batch, network = labels.take(np.arange(16)), learner.network(4).eval()
    plain = load_model(learner.folder, "AutoModelForSequenceClassification", num_labels=4).eval()
    plain.load_state_dict(network.state_dict())
    ids = torch.from_numpy(inputs.pool.ids[:16]).long()
    plain(input_ids=ids, attention_mask=ids != 0, labels=torch.from_numpy(batch.targets)).loss.backward()

    finetune._accumulate_embeddings_in_place(network)
    learner._accumulate_gradient(network, inputs.pool, batch, torch.amp.GradScaler(enabled=False), 48)

    for ours, theirs in zip(network.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad)


@pytest.mark.parametrize(("patience_steps", "epochs_run"), [(0, 4), (8, 6)])
def test_training_stops_early_and_keeps_the_best_epoch(
    learner, inputs, labels, monkeypatch, patience_steps, epochs_run
):
    heads = []

    def scripted(self, network, tokens, rows):
        heads.append(network.classifier.weight.detach().clone())
        sureness = [1, 3, 2, 2, 1, 1, 1, 1, 1][len(heads) - 1]
        return sureness * torch.eye(4)[labels.targets[rows]], None

    monkeypatch.setattr(Finetune, "forward", scripted)
    learner = replace(learner, epochs=9, patience=2, patience_steps=patience_steps)
    fitted = learner.fit(inputs.pool, labels.take(np.arange(26)), 0, 0)
    assert len(heads) == epochs_run
    assert np.array_equal(fitted.weights["classifier.weight"], heads[1])


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_a_seed_fixes_a_member_in_any_precision(learner, inputs, labels, precision):
    learner, few = replace(learner, device=Device("cpu", precision), epochs=1), labels.take(np.arange(20))
    first, again, second = (learner.fit(inputs.pool, few, 0, member).predict_proba(inputs.test) for member in (0, 0, 1))
    assert first.dtype == np.float32
    assert np.array_equal(first, again)
    assert not np.allclose(first, second)


def test_a_dropout_member_is_one_function_of_the_row(learner, inputs, labels):
    learner = replace(learner, ensemble="dropout")
    assert {learner.trained_as(member) for member in learner.committee} == {0}
    fitted = learner.fit(inputs.pool, labels.take(np.arange(20)), 0, 0)
    twice = inputs.test[[*range(40), *reversed(range(40))]]
    plain, first, second = (learner.load(fitted.arrays(), 0, member).predict_proba(twice) for member in range(3))
    np.testing.assert_allclose(first, first[::-1], atol=1e-6)
    assert not np.allclose(first, second)
    assert not np.allclose(first, plain)


def test_a_fixed_validation_set_leaves_every_label_to_train_on(learner, labels):
    few, extra = labels.take(np.arange(30)), labels.take(np.arange(100, 160))
    training, validation = replace(learner, validation="fixed").split(replace(few, validation=extra), 0, 3)
    assert (list(training.rows), validation) == (list(few.rows), extra)


@pytest.fixture
def small_memory(monkeypatch):
    """Call it to make the last layer run out of memory on chunks of more than so many rows."""

    def limit(rows):
        def check(_, inputs):
            if len(inputs[0]) > rows:
                refused.append(len(inputs[0]))
                raise torch.OutOfMemoryError

        def load(*arguments, **options):
            network = load_model(*arguments, **options, **dict.fromkeys(DROPOUTS, 0.0))
            network.classifier.register_forward_pre_hook(check)
            return network

        refused = []
        monkeypatch.setattr(finetune, "load_model", load)
        return refused

    return limit


def test_running_out_of_memory_changes_the_pieces_and_not_the_result(learner, inputs, labels, small_memory):
    def probs():
        fitted = replace(learner, learning_rate=1e-3).fit(inputs.pool, labels.take(np.arange(64)), 0, 0)
        return fitted.predict_proba(inputs.test)

    small_memory(1000)
    roomy, refused = probs(), small_memory(9)
    np.testing.assert_allclose(probs(), roomy, atol=1e-5)
    assert refused
    small_memory(0)
    with pytest.raises(UserError, match="even one row"):
        probs()


@pytest.mark.skipif(torch.cuda.is_available(), reason="There is a GPU")
def test_asking_for_a_gpu_where_there_is_none_is_an_error():
    with pytest.raises(UserError, match="no GPU"):
        make_recipe(Settings(device="cuda").resolved("table"), "table")
