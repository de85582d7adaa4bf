"""How a model's authors say that a text becomes one vector, read from the files of sentence-transformers.

Only JSON is read. Whatever would change the vector and cannot be done here is refused.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bemps_core.errors import UserError, one_line

CONFIG, WEIGHTS = "config.json", "model.safetensors"

_POOLINGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
"""Each mode by its switch in the older layout, in the order in which several are joined."""
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "LeakyReLU", "ELU", "GELU", "SiLU", "Mish", "Sigmoid", "Softplus")
_WITH_WEIGHTS = ("Dense", "LayerNorm")


@dataclass(frozen=True)
class Step:
    """A module that follows the pooling."""

    kind: str
    folder: str = ""
    activation: str = "Identity"
    """A class of `torch.nn`."""
    residual: bool = False


@dataclass(frozen=True)
class Specification:
    """By default, the mean of the tokens."""

    max_tokens: int | None = None
    """Where it is not the tokenizer's own limit."""
    keeps_start: bool = True
    """Whether a long text loses its end, rather than its start."""
    lower_case: bool = False
    pooling: tuple[str, ...] = ("mean",)
    pools_prompt: bool = True
    steps: tuple[Step, ...] = ()
    dimensions: int | None = None
    """How many of the vector's first numbers are kept."""

    @property
    def is_plain_mean(self) -> bool:
        return self.pooling == ("mean",) and self.pools_prompt and not self.steps and not self.dimensions


def read_specification(folder: Path) -> Specification:
    try:
        stated_prompt(folder)
        return _specification(folder)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"The model in {folder} has sentence-transformers files that cannot be read ({one_line(error)}). "
            "Copy it again."
        ) from error


def stated_prompt(folder: Path) -> str:
    """The default prompt, or else the one for classification."""
    options = read_options(folder / "config_sentence_transformers.json")
    prompts = {name.lower(): prompt for name, prompt in (options.get("prompts") or {}).items()}
    return str(prompts.get((options.get("default_prompt_name") or "classification").lower()) or "")


def module_files(folder: Path) -> list[Path]:
    """The files in subfolders that the model's modules need, whether or not they are there."""
    files = []
    for kind, path in _modules(folder):
        names = (CONFIG, WEIGHTS) if kind in _WITH_WEIGHTS else (CONFIG,) if kind == "Pooling" else ()
        files += [folder / path / name for name in names if _is_subfolder(path)]
    return files


def read_options(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise UserError(f"The model in {path.parent} has a damaged {path.name}. Copy it again.") from error


def _modules(folder: Path) -> list[tuple[str, str]]:
    """Each one's class and folder. The library's own classes have moved between its versions, and lose their path."""
    try:
        kind = read_options(folder / "config_sentence_transformers.json").get("model_type", "SentenceTransformer")
        listed = read_options(folder / "modules.json") if kind == "SentenceTransformer" else []
        return [(re.sub(r"^sentence_transformers\.(\w+\.)*", "", one["type"]), str(one["path"])) for one in listed]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"The model in {folder} has a damaged modules.json or config_sentence_transformers.json. Copy it again."
        ) from error


def _is_subfolder(path: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*", path))


def _specification(folder: Path) -> Specification:
    tokenizer, modules = read_options(folder / "tokenizer_config.json"), _modules(folder)
    keeps_start = tokenizer.get("truncation_side") != "left"
    if not modules:
        config = read_options(folder / CONFIG)
        is_causal = (config.get("architectures") or [""])[0].endswith("ForCausalLM") and config.get("is_causal", True)
        return Specification(keeps_start=keeps_start, pooling=("lasttoken" if is_causal else "mean",))

    if (kinds := [kind for kind, _ in modules])[:2] != ["Transformer", "Pooling"]:
        raise _refusal(folder, f"is made of {', '.join(kinds)}, not of a Transformer and then its Pooling")
    if modules[0][1] not in ("", "."):
        raise _refusal(folder, f"keeps its transformer in {modules[0][1]}", "Save it again with sentence-transformers")
    if outside := [path for _, path in modules[1:] if not _is_subfolder(path)]:
        raise _refusal(folder, f'has a module at "{outside[0]}", which is not one of its subfolders')

    max_tokens, lower_case = _reading(folder)
    pooling = read_options(folder / modules[1][1] / CONFIG)
    steps = tuple(_step(folder, kind, path) for kind, path in modules[2:] if kind != "Dropout")
    dimensions = read_options(folder / "config_sentence_transformers.json").get("truncate_dim")
    modes, pools_prompt = _modes(folder, pooling), bool(pooling.get("include_prompt", True))
    # The direction is the same either way, and the head's defaults were chosen on means that keep their length.
    if modes == ("mean",) and steps == (Step("Normalize"),) and not dimensions:
        steps = ()
    return Specification(
        max_tokens=int(max_tokens) if max_tokens and max_tokens != tokenizer.get("model_max_length") else None,
        keeps_start=keeps_start,
        lower_case=lower_case,
        pooling=modes,
        pools_prompt=pools_prompt,
        steps=steps,
        dimensions=dimensions and int(dimensions),
    )


def _reading(folder: Path) -> tuple[Any, bool]:
    """The most tokens that the Transformer module reads, and whether it lowers the case."""
    options: Any = next(map(read_options, sorted(folder.glob("sentence_*_config.json"))), {})
    tokenizing = dict(options.get("processor_kwargs") or options.get("tokenizer_args") or {})
    max_tokens = tokenizing.pop("model_max_length", options.get("max_seq_length"))
    modalities = options.get("modality_config") or {"text": {"method_output_name": "last_hidden_state"}}
    output = modalities.get("text", {}).get("method_output_name")
    unusual = {
        "a chat template": "message" in modalities,
        "another output than the last layer": output != "last_hidden_state",
        "options for its tokenizer": tokenizing.keys() - {"padding_side", "trust_remote_code", "use_fast"}
        or options.get("processing_kwargs"),
        "changes to its config": options.get("config_kwargs") or options.get("config_args"),
    }
    if wanted := [what for what, is_wanted in unusual.items() if is_wanted]:
        raise _refusal(folder, f"asks for {wanted[0]} in sentence_bert_config.json")
    return max_tokens, bool(options.get("do_lower_case"))


def _modes(folder: Path, pooling: Any) -> tuple[str, ...]:
    modes = pooling.get("pooling_mode") or [mode for switch, mode in _POOLINGS.items() if pooling.get(switch)] or "mean"
    modes = (modes,) if isinstance(modes, str) else tuple(modes)
    if unknown := [mode for mode in modes if mode not in _POOLINGS.values()]:
        raise _refusal(folder, f'pools its tokens by "{unknown[0]}"')
    return modes


def _step(folder: Path, kind: str, path: str) -> Step:
    if kind not in (*_WITH_WEIGHTS, "Normalize"):
        raise _refusal(folder, f"has a {kind} module")
    options = read_options(folder / path / CONFIG)
    if {options.get("module_input_name"), options.get("module_output_name")} - {None, "sentence_embedding"}:
        raise _refusal(folder, f"has a {kind} module that does not work on the text's vector")
    if kind == "Normalize":
        return Step(kind)
    if missing := [name for name in (CONFIG, WEIGHTS) if not (folder / path / name).exists()]:
        raise UserError(
            f"The model in {folder} lacks {path}/{missing[0]}, which its {kind} module needs. Download it whole. "
            "If it has only a pytorch_model.bin there, which is a pickle, save it again with sentence-transformers."
        )
    if kind == "LayerNorm":
        return Step(kind, path)
    activation = options.get("activation_function", "torch.nn.Tanh")
    if (name := re.sub(r"^torch\.nn\.(\w+\.)*", "", activation)) not in _ACTIVATIONS:
        raise _refusal(folder, f"has the activation {activation}")
    return Step(kind, path, name, bool(options.get("use_residual")))


def _refusal(folder: Path, cause: str, fix: str = "Choose another model") -> UserError:
    return UserError(f"The model in {folder} cannot be run as its authors specify, because it {cause}. {fix}.")
