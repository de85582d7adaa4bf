import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from bemps_core.encoders.hub import find_model, has_language_head
from bemps_core.encoders.networks import Device, load_model, load_tokenizer
from bemps_core.encoders.store import cached_vectors
from bemps_core.encoders.transformer import Encoder
from bemps_core.errors import UserError
from bemps_core.features.text import TextFeaturizer


@pytest.fixture
def cold(tmp_path_factory, monkeypatch):
    return lambda: monkeypatch.setenv("BEMPS_HOME", str(tmp_path_factory.mktemp("cold")))


@pytest.mark.parametrize("quantised", [False, True])
def test_a_rows_vector_does_not_depend_on_its_batch_mates(minilm, messages, cold, quantised):
    encoder, texts = Encoder(minilm, 128, Device(), quantised=quantised), messages["text"].tolist()[:80]
    cold()
    together = np.hstack(encoder.layers(texts))
    cold()
    assert np.array_equal(np.hstack(encoder.layers(texts[::-7])), together[::-7])


def test_the_last_layer_is_the_models_usual_embedding(minilm):
    encoder, text = Encoder(minilm, 128, Device()), "Where is my parcel?"
    ids = torch.tensor(encoder.tokenise([text]))
    expected = load_model(minilm.folder, "AutoModel")(input_ids=ids).last_hidden_state.mean(1).detach()
    np.testing.assert_allclose(encoder.layers([text])[-1], expected, atol=3e-3)


def test_the_other_layers_are_the_mean_activations_inside_blocks(minilm):
    encoder, text = Encoder(minilm, 128, Device()), "Where is it?"
    network = load_model(minilm.folder, "AutoModel")
    states = network(input_ids=torch.tensor(encoder.tokenise([text])), output_hidden_states=True).hidden_states
    for ours, depth in zip(encoder.layers([text]), (2, 3, 5), strict=False):
        layer = network.encoder.layer[depth]
        expected = layer.intermediate(layer.attention(states[depth])[0]).mean(1).detach()
        np.testing.assert_allclose(ours, expected, atol=3e-3)


def test_each_text_is_encoded_once_even_across_an_interruption(cold):
    cold()
    seen = []

    def encode(texts):
        for text in texts:
            if text == "stop":
                raise KeyboardInterrupt
            seen.append(text)
            yield [text], np.array([[len(text)]], np.float16)

    with pytest.raises(KeyboardInterrupt):
        cached_vectors(["a", "bb", "a", "stop"], "one", encode)
    assert cached_vectors(["ccc", "a", "bb", "a"], "one", encode).tolist() == [[3], [1], [2], [1]]
    assert seen == ["a", "bb", "ccc"]
    cached_vectors(["a"], "two", encode)
    assert seen[3:] == ["a"]


def test_the_key_follows_revision_length_and_precision(minilm):
    encoder = Encoder(minilm, 128, Device())
    changes = [
        {},
        {"max_length": 64},
        {"quantised": True},
        {"device": Device("cpu", "bfloat16")},
        {"model": replace(minilm, revision="x")},
    ]
    assert len({replace(encoder, **change).key for change in changes}) == 5


def test_the_test_set_does_not_shape_the_pools_features(tiny_model, messages):
    encoder = Encoder(find_model(tiny_model), 128, Device())
    one, other = (
        TextFeaturizer.fit(encoder, messages[:100], test, ["a", "b"]) for test in (messages[100:], messages[:1])
    )
    for part in ("featurizer", "pool"):
        np.testing.assert_equal(getattr(one, part).arrays(), getattr(other, part).arrays())


@pytest.mark.parametrize(("text", "positions"), [("hi", 1), ("where is it " * 7, 3), ("a " * 500, 9)])
def test_surprisal_is_the_language_models_loss_at_some_tokens(tiny_model, text, positions):
    encoder = Encoder(find_model(tiny_model), 64, Device())
    [vector], ids = encoder.surprisal([text]), torch.tensor(encoder.tokenise([text]))
    logits = load_model(tiny_model, "AutoModelForMaskedLM")(input_ids=ids).logits[0].detach()
    losses = torch.nn.functional.cross_entropy(logits, ids[0], reduction="none")
    [kept] = vector.nonzero()
    assert len(kept) == positions
    assert 0 < kept.min() <= kept.max() < len(losses) - 1
    np.testing.assert_allclose(vector[kept], losses[kept], rtol=1e-3)


def test_a_folder_is_known_by_its_files(tiny_model, minilm, tmp_path):
    copy = shutil.copytree(tiny_model, tmp_path / "copy")
    assert find_model(str(copy)).revision == find_model(tiny_model).revision
    assert (has_language_head(find_model(tiny_model)), has_language_head(minilm)) == (True, False)
    (copy / "config.json").write_text((copy / "config.json").read_text() + " ")
    assert find_model(str(copy)).revision != find_model(tiny_model).revision


@pytest.mark.parametrize(("name", "message"), [(".", "needs a config.json"), ("./no/such/folder", "not a folder")])
def test_a_model_that_is_not_there_is_named(name, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        find_model(name)


def test_a_folder_without_its_vocabulary_is_refused(tiny_model, tmp_path):
    copy = shutil.copytree(tiny_model, tmp_path / "copy", ignore=shutil.ignore_patterns("tokenizer.json", "vocab.*"))
    with pytest.raises(UserError, match="a tokenizer"):
        find_model(str(copy))


def test_eight_bit_vectors_are_close_to_exact_ones_for_short_and_long_texts(minilm, messages):
    texts = messages["text"].tolist()[:40]
    texts += ["", "Grüße, 你好!", *(" ".join(texts[start:]) for start in range(4))]
    quick, exact = (Encoder.choosing(minilm, 512, Device(), quantise).layers(texts) for quantise in (True, False))
    for ours, theirs in zip(quick, exact, strict=True):
        centre = torch.tensor(theirs).float().mean(0)
        assert torch.cosine_similarity(torch.tensor(ours) - centre, torch.tensor(theirs) - centre).min() > 0.98
        assert not np.array_equal(ours, theirs)


def test_an_mpnet_runs_in_eight_bits_with_its_biases_by_distance(minilm, messages, tmp_path):
    from transformers import AutoTokenizer, MPNetConfig, MPNetModel

    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
    network = MPNetModel(MPNetConfig(**sizes, max_position_embeddings=514, initializer_range=0.15))
    torch.nn.init.normal_(network.encoder.relative_attention_bias.weight, std=3)
    network.save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(minilm.folder).save_pretrained(tmp_path)
    texts = messages["text"].tolist()[:20]
    encoders = [Encoder.choosing(find_model(str(tmp_path)), 512, Device(), quantise) for quantise in (True, False)]
    assert encoders[0].quantised
    quick, exact = (torch.tensor(encoder.layers([*texts, " ".join(texts)])[-1]).float() for encoder in encoders)
    assert torch.cosine_similarity(quick - exact.mean(0), exact - exact.mean(0)).min() > 0.98


def test_other_architectures_run_in_torch(tiny_model):
    assert not Encoder.choosing(find_model(tiny_model), 128, Device(), True).quantised


def test_texts_are_cut_into_the_tokens_that_transformers_gives(minilm):
    texts = ["Where is it?", "", "Grüße, 你好!", "a b " * 100]
    expected = load_tokenizer(minilm.folder)(texts, truncation=True, max_length=64)["input_ids"]
    assert Encoder(minilm, 64, Device()).tokenise(texts) == expected


def test_a_tokenizers_options_win_over_its_file(tiny_model, tmp_path):
    copy = shutil.copytree(tiny_model, tmp_path / "cased")
    options = json.loads((path := copy / "tokenizer_config.json").read_text())
    path.write_text(json.dumps(options | {"do_lower_case": False}))
    cased, usual = (Encoder(find_model(str(one)), 64, Device()).tokenise(["House"]) for one in (copy, tiny_model))
    assert cased == load_tokenizer(str(copy))(["House"])["input_ids"] != usual


def test_a_model_is_never_run_with_random_layers(tiny_model, tmp_path):
    config = shutil.copytree(tiny_model, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"n_layers": 3}))
    with pytest.raises(UserError, match="lacks weights"):
        load_model(str(config.parent), "AutoModel")
