"""Encoders give the vectors that sentence-transformers gives."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import (
    Dense,
    Dropout,
    LayerNorm,
    Normalize,
    Pooling,
    Transformer,
)
from tokenizers import Tokenizer, processors
from transformers import (
    AutoModel,
    AutoTokenizer,
    BertConfig,
    BertModel,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
)

from bemps_core.encoders.hub import find_model
from bemps_core.encoders.language import MULTILINGUAL
from bemps_core.encoders.networks import Device
from bemps_core.encoders.transformer import Encoder
from bemps_core.errors import UserError
from bemps_core.model import Model
from bemps_core.round.setup import DaskCluster
from bemps_core.storage.exported import MANIFEST
from bemps_core.storage.hashing import digest

E5, WIDTH = "intfloat/e5-small-v2", 32
TEXTS = ["Where is my Parcel?", "Hi", " Grüße aus MÜNCHEN, 你好! ", "I was charged twice. " * 30 + "Lost key! " * 200]
PROMPTS = {"prompts": {"query": "Find this: ", "topic": "Name the Topic: "}, "default_prompt_name": "topic"}
MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


@pytest.fixture(scope="module")
def bert(minilm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    shape = {"hidden_size": WIDTH, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    BertModel(BertConfig(**shape, initializer_range=0.1)).save_pretrained(folder)
    AutoTokenizer.from_pretrained(minilm.folder).save_pretrained(folder)
    return folder


@pytest.fixture
def build(bert, tmp_path):
    """Saves the small BERT under these modules, in the current layout."""

    def build(*modules, **options):
        modules = [Transformer(str(bert), max_seq_length=40), *modules]
        SentenceTransformer(modules=modules, **options).save(str(tmp_path / "model"), create_model_card=False)
        return tmp_path / "model"

    return build


def edit(file, **changes):
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | changes))


def embed(name, quantise=False, texts=TEXTS):
    encoder = Encoder.choosing(find_model(str(name)), 512, Device(), quantise, remember=False)
    assert encoder.quantised == quantise
    return torch.tensor(encoder.layers(texts)[-1]).float()


def reference(name, **options):
    return SentenceTransformer(str(name), device="cpu").encode(TEXTS, convert_to_tensor=True, batch_size=1, **options)


def assert_as_specified(folder, in_8_bits=True):
    expected = reference(folder)
    np.testing.assert_allclose(embed(folder), expected, atol=2e-3, rtol=2e-3)
    if in_8_bits:
        assert ((embed(folder, True) - expected).norm(dim=1) / expected.norm(dim=1)).max() < 0.05


@pytest.mark.parametrize(
    ("name", "prompt"), [(E5, "query: "), ("sentence-transformers/all-MiniLM-L6-v2", None), (MULTILINGUAL, None)]
)
def test_published_models_on_short_and_long_texts(name, prompt):
    expected = reference(find_model(name).folder, prompt=prompt)
    assert torch.cosine_similarity(embed(name), expected).min() > 0.9999
    assert torch.cosine_similarity(embed(name, True), expected).min() > 0.98


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize("mode", [*MODES, ("mean", "cls")])
def test_every_pooling_with_and_without_the_prompt(build, mode, include_prompt):
    assert_as_specified(build(Pooling(WIDTH, mode, include_prompt), **PROMPTS))


def test_without_a_default_prompt_nothing_is_added_or_left_out(build):
    assert_as_specified(build(Pooling(WIDTH, "mean", include_prompt=False), prompts=PROMPTS["prompts"]))


def test_a_prompt_for_classification_is_taken_where_there_is_no_default(build):
    folder = build(Pooling(WIDTH), prompts={"query": "Find: ", "Classification": "Classify: "})
    np.testing.assert_allclose(embed(folder), reference(folder, prompt_name="Classification"), atol=2e-3)


@pytest.mark.parametrize(
    "after",
    [
        lambda: [Normalize()],
        lambda: [Dense(WIDTH, 12), Normalize()],
        lambda: [Normalize(), Dense(WIDTH, 50, False, None), Dropout(), Dense(50, 7, True, torch.nn.GELU())],
        lambda: [Dense(WIDTH, WIDTH, use_residual=True), Dense(WIDTH, 9, use_residual=True), LayerNorm(9)],
    ],
)
def test_the_modules_after_the_pooling(build, after):
    assert_as_specified(build(Pooling(WIDTH, "cls"), *after()))


def test_a_vector_that_its_authors_cut_short(build):
    assert_as_specified(build(Pooling(WIDTH), Normalize(), truncate_dim=10))


def test_the_older_layout(build):
    folder = build(Pooling(WIDTH, ("cls", "max")), Dense(2 * WIDTH, 8))
    modules = json.loads((folder / "modules.json").read_text())
    modules = [one | {"type": "sentence_transformers.models." + one["type"].split(".")[-1]} for one in modules]
    switches = {"pooling_mode_max_tokens": True, "pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling/config.json").write_text(json.dumps({"word_embedding_dimension": WIDTH} | switches))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 60, "do_lower_case": True}))
    (folder / "config_sentence_transformers.json").unlink()
    edit(folder / "tokenizer_config.json", do_lower_case=False)
    assert_as_specified(folder)


def test_a_tokenizer_that_keeps_the_end_of_a_text(build):
    edit((folder := build(Pooling(WIDTH))) / "tokenizer_config.json", truncation_side="left")
    assert_as_specified(folder)


def test_a_decoder_without_an_end_mark_is_read_at_its_last_token(minilm, tmp_path):
    shape = {"hidden_size": WIDTH, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    LlamaForCausalLM(LlamaConfig(**shape, vocab_size=30522, max_position_embeddings=50)).save_pretrained(tmp_path)
    tokenizer = Tokenizer.from_file(str(Path(minilm.folder, "tokenizer.json")))
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A", special_tokens=[("[CLS]", 101)])
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]").save_pretrained(tmp_path)
    assert_as_specified(tmp_path, in_8_bits=False)


@pytest.mark.parametrize("quantise", [False, True])
def test_a_pooled_vector_does_not_depend_on_its_batch_mates(build, messages, quantise):
    folder, texts = build(Pooling(WIDTH, "weightedmean"), Dense(WIDTH, 12)), messages["text"].tolist()[:80]
    assert torch.equal(embed(folder, quantise, texts)[::7], embed(folder, quantise, texts[::7]))


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "attention"}, 'pools its tokens by "attention"'),
        ("1_Pooling/config.json", {"pooling_mode": 3}, "cannot be read"),
        ("1_Pooling/config.json", {"pooling_mode": ["cls", "max"]}, "do not fit"),
        ("2_Dense/config.json", {"activation_function": "theirs.Swish"}, "activation theirs.Swish"),
        ("2_Dense/config.json", {"module_input_name": "token_embeddings"}, "not work on the text's vector"),
        ("sentence_bert_config.json", {"modality_config": {"message": {}}}, "chat template"),
        ("sentence_bert_config.json", {"config_args": {"is_decoder": True}}, "changes to its config"),
        ("config_sentence_transformers.json", {"prompts": ["a"]}, "cannot be read"),
    ],
)
def test_what_cannot_be_honoured_is_refused(build, file, changes, message):
    edit((folder := build(Pooling(WIDTH), Dense(WIDTH, 8))) / file, **changes)
    with pytest.raises(UserError, match=message):
        embed(folder)


@pytest.mark.parametrize(
    ("place", "change", "message"),
    [
        (0, {"type": "custom.Transformer"}, "is made of custom.Transformer"),
        (0, {"path": "0_Transformer"}, "keeps its transformer in 0_Transformer"),
        (2, {"type": "sentence_transformers.models.LSTM"}, "LSTM module"),
        (2, {"path": "../elsewhere"}, "not one of its subfolders"),
    ],
)
def test_other_modules_are_refused(build, place, change, message):
    file = build(Pooling(WIDTH), Dense(WIDTH, 8)) / "modules.json"
    modules = json.loads(file.read_text())
    modules[place] |= change
    file.write_text(json.dumps(modules))
    with pytest.raises(UserError, match=message):
        find_model(str(file.parent))


def test_a_modules_pickle_is_never_opened(build):
    weights = build(Pooling(WIDTH), Dense(WIDTH, 8)) / "2_Dense/model.safetensors"
    torch.save(load_file(weights), weights.with_name("pytorch_model.bin"))
    weights.unlink()
    with pytest.raises(UserError, match=r"lacks 2_Dense/model\.safetensors"):
        find_model(str(weights.parents[1]))


def test_a_missing_pooling_file_is_named(build, caplog):
    shutil.rmtree((folder := build(Pooling(WIDTH, "cls"))) / "1_Pooling")
    assert find_model(str(folder)).specification.is_plain_mean
    assert "lacks 1_Pooling/config.json" in caplog.text


def test_a_download_without_its_modules_works_offline_and_is_completed_online(minilm, tmp_path, monkeypatch):
    repository = Path(minilm.folder).parents[1]
    shutil.copytree(repository, tmp_path / repository.name, ignore=shutil.ignore_patterns("1_Pooling"))
    for name in ("HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("bemps_core.encoders.hub.MODELS", tmp_path)
    with monkeypatch.context() as offline:
        offline.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        assert not Path(find_model("sentence-transformers/all-MiniLM-L6-v2").folder, "1_Pooling").exists()
    model = find_model("sentence-transformers/all-MiniLM-L6-v2")
    assert model.revision == minilm.revision
    assert Path(model.folder, "1_Pooling/config.json") in model.files


def test_e5_is_known_by_what_it_is_and_not_by_its_folder(bert, tmp_path):
    original = find_model(E5).folder
    renamed = shutil.copytree(original, tmp_path / "encoder", ignore=shutil.ignore_patterns("README.md"))
    for part in (AutoModel.from_pretrained(original).bfloat16(), AutoTokenizer.from_pretrained(original)):
        part.save_pretrained(tmp_path / "saved")
    other, carded = (shutil.copytree(bert, tmp_path / name) for name in ("e5-small-v2", "carded"))
    (carded / "README.md").write_text('# Each input text should start with "query: " or "passage: ".')
    prefixes = [find_model(str(name)).prefix for name in (E5, renamed, tmp_path / "saved", carded, other)]
    assert prefixes == ["query: "] * 4 + [""]


def test_cached_rows_are_shared_only_where_they_are_the_same(minilm):
    default = find_model(E5)
    assert Encoder(default, 512, Device()).key == digest(default.revision, "query: ", 512, Device())
    assert Encoder(minilm, 512, Device()).key != Encoder(replace(minilm, as_specified=False), 512, Device()).key


def test_a_folders_revision_and_a_clusters_copy_include_its_modules(build, tmp_path):
    model = find_model(str(folder := build(Pooling(WIDTH, "cls"), Dense(WIDTH, 8))))
    shared = DaskCluster(Device(), tmp_path / "cache", [], {}).share(model)
    assert find_model(shared).revision == model.revision
    edit(folder / "1_Pooling/config.json", pooling_mode="max")
    assert find_model(str(folder)).revision != model.revision


def test_an_export_runs_its_encoder_as_it_was_trained(build, make, messages, tmp_path):
    folder = build(Pooling(WIDTH, "cls", include_prompt=False), Dense(WIDTH, 12), **PROMPTS)
    trained = make(messages[:40], model=str(folder)).training().model
    trained.write(saved := tmp_path / "saved")
    shutil.rmtree(folder)
    expected = trained.probabilities(messages[["text"]][:40])
    # An export multiplies the head's weights into the axes, which rounds differently.
    np.testing.assert_allclose(Model.read(saved, False).probabilities(messages[["text"]][:40]), expected, atol=1e-6)

    # A manifest that does not say so is from before the authors' files were followed, or copied.
    facts = json.loads((saved / MANIFEST).read_text())
    del facts["encoder"][0]["as_specified"]
    (saved / MANIFEST).write_text(json.dumps(facts))
    for part in ("1_Pooling", "2_Dense"):
        shutil.rmtree(saved / "encoder" / part)
    encoder = replace(Model.read(saved, False).featurizer.encoder, quantised=False)
    tokens = AutoModel.from_pretrained(saved / "encoder")(torch.tensor(encoder.tokenise(["Hi"]))).last_hidden_state
    np.testing.assert_allclose(encoder.layers(["Hi"])[-1], tokens.mean(1).detach(), atol=3e-3)
