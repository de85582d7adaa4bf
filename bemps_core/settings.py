"""The one typed model behind flags, config files and the flows' parameters, and the checks that settings fit."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bemps_core.acquisition.strategies import Options, find_strategy
from bemps_core.data.reading import Reading
from bemps_core.errors import UserError, suggest
from bemps_core.plugins import is_plugin, plugin_source

Preset = Literal["fast", "best", "paper", "forest"]
Format = Literal["xlsx", "csv", "label-studio"]
Ingredient = Literal["layers", "weighting", "ngrams", "names", "self-training", "calibration"]

_FAST: dict[str, Any] = {
    "learner": "probe",
    "kinds": ("text", "table"),
    "own_settings": ("without",),
    "also_reads": ("prior_variance",),
    "follows_language": True,
    "strategies": ["core-mse-joint", "random"],
    "model": "intfloat/e5-small-v2",
    "max_length": 512,
    "start": "typical",
    "all_labels": True,
}
EXTRA_MODELS = ["intfloat/e5-base-v2", "sentence-transformers/all-mpnet-base-v2"]
"""Those that join the default encoder in the `best` preset. They read only English, as that does."""

PRESETS: dict[str, dict[str, Any]] = {
    "fast": _FAST,
    "best": _FAST
    | {"kinds": ("text",), "own_settings": ("without", "extra_models", "tuning_tokens"), "all_labels": False},
    "paper": {
        "learner": "finetune",
        "kinds": ("text",),
        "own_settings": (
            *("ensemble", "validation", "validation_size", "epochs"),
            *("patience", "patience_steps", "learning_rate", "train_batch_size"),
        ),
        "also_reads": ("members",),
        "follows_language": False,
        "strategies": ["core-mse", "random"],
        "model": "distilbert/distilbert-base-uncased",
        "max_length": 128,
        "start": "random",
        "all_labels": False,
    },
    "forest": {
        "learner": "forest",
        "kinds": ("text", "table"),
        "own_settings": ("trees", "classifier", "classifier_options"),
        "also_reads": (),
        "follows_language": True,
        "strategies": ["margin", "random"],
        "model": "intfloat/e5-small-v2",
        "max_length": 512,
        "start": "random",
        "all_labels": True,
    },
}
"""Each preset's learner, the `kinds` of data that it takes, and from `strategies` on the settings that it fills in.

Its `own_settings` mean nothing to the others. It `also_reads` some that otherwise only a strategy would.
If it `follows_language`, texts that are not English get a multilingual model in place of its own.
"""
_FILLED_IN = ("strategies", "model", "max_length", "start", "all_labels")

COLUMNS = ("text_column", "label_column", "id_column", "feature_columns", "suggestion_columns")
READING = ("sheet", "header", "encoding")
SIZES = ("pool_size", "test_size", "test_share")
PROJECT_SETTINGS = (
    "focus",
    "show_columns",
    "show_suggestions",
    "random_share",
    "format",
    "separator",
    "annotators",
    "overlap",
    "enough_answered",
    "cover_all",
)
SIMULATION_SETTINGS = ("seeds", "initial", "start", "rounds", "all_labels", "metric", "validation_size", *SIZES)


def _count(default: int | None, description: str, least: int = 1) -> Any:
    return Field(default=default, ge=least, description=description)


class Settings(BaseModel):
    """A value of None is taken from the preset or from the data."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    preset: Preset | None = Field(default=None, description="fast for text and forest for tables, unless given")
    strategies: list[str] | None = Field(default=None, min_length=1, description="Names, or package.module:name")
    seeds: int = _count(5, "Run seeds 0 to this, less one")
    seed: int | None = _count(None, "Run this seed alone", least=0)
    initial: int = _count(26, "Labels to start from")
    start: Literal["typical", "random"] | None = Field(default=None, description="How the first rows are chosen")
    batch_size: int = _count(50, "Labels a round")
    rounds: int | None = _count(None, "Batches to label: 10, or enough to reach the budget", least=0)
    budget: int | None = _count(None, "Stop at this many labels")
    all_labels: bool | None = Field(default=None, description="Also train on the whole pool, for the dashed line")
    metric: Literal["f1_weighted", "f1_macro", "accuracy", "auroc", "auprc"] = Field(
        default="f1_weighted", description="The metric that leads the report"
    )

    sheet: str | None = Field(default=None, description="The sheet of a workbook to read")
    header: bool | None = Field(default=None, description="Whether the first row names the columns")
    encoding: str | None = Field(default=None, description="The encoding of a text file that is not UTF-8")
    text_column: str | list[str] | None = Field(default=None, description="The column of texts, or several to join")
    label_column: str | None = Field(default=None, description="The column of classes")
    id_column: str | None = Field(default=None, description="The column of row ids")
    feature_columns: list[str] | None = Field(default=None, min_length=1, description="Read these columns as a table")
    suggestion_columns: list[str] = Field(default=[], description="Columns that hold a machine's labels")
    pool_size: int | None = _count(None, "Use a random part of the pool", least=2)
    test_size: int | None = _count(None, "Use a random part of the test set")
    test_share: float = Field(default=0.2, gt=0, lt=1, description="The share held out when there is no test set")

    focus: str | None = Field(default=None, description="The class that matters most")
    show_columns: list[str] = Field(default=[], description="Other columns that annotators may see")
    show_suggestions: bool = Field(default=False, description="Let annotators see suggestions, except on random rows")
    random_share: float = Field(default=0.3, ge=0, le=1, description="The share of a batch that measures accuracy")
    format: Format = Field(default="xlsx", description="Of the batch files")
    separator: Literal[",", ";"] | None = Field(default=None, description="Of CSV batches; or as Excel expects here")
    annotators: int = Field(default=1, ge=1, le=100, description="Files to split a batch into")
    overlap: float = Field(default=0, ge=0, description="Rows that every annotator gets, or below 1 their share")
    cover_all: bool = Field(default=False, description="Choose from the whole pool, however large")
    enough_answered: float = Field(default=0.8, gt=0, le=1, description="The share of a batch that a schedule awaits")

    model: str | None = Field(default=None, min_length=1, description="A Hugging Face Hub name or a folder")
    max_length: int | None = _count(None, "Tokens read from each text", least=8)
    quantise: bool = Field(default=True, description="On a CPU, run a frozen BERT with 8-bit weights")
    language_model: str = Field(default=PRESETS["paper"]["model"], description="The masked language model of alps")
    learner: str | None = Field(default=None, description="A learner of your own, as package.module:Class")
    learner_options: dict[str, Any] = Field(default={}, description="Its fields")
    members: int = _count(5, "Members of the ensemble", least=2)
    prior_variance: float = Field(default=Options.prior_variance, gt=0, description="The linear head's C")
    descriptions: dict[str, str] = Field(default={}, description="What each class means, by its name")
    without: tuple[Ingredient, ...] = Field(default=(), description="Parts of the fast learner to switch off")
    extra_models: list[str] | None = Field(default=None, description="More encoders; the last is fine-tuned")
    tuning_tokens: int = _count(200_000, "Tokens that the best preset fine-tunes on", least=0)

    ensemble: Literal["models", "dropout"] = Field(default="models", description="Separate models, or MC dropout")
    validation: Literal["dynamic", "constant", "fixed", "none"] = Field(
        default="dynamic", description="A split for each member, one for all, a fixed extra set, or none"
    )
    validation_size: int = _count(1000, "Rows in the fixed validation set")
    epochs: int = _count(30, "The most epochs; without validation, exactly this many")
    patience: int = _count(3, "Epochs without a better validation loss before stopping")
    patience_steps: int = _count(24, "And at least this many steps", least=0)
    learning_rate: float = Field(default=2e-5, gt=0, description="AdamW's learning rate")
    train_batch_size: int = _count(16, "Rows in a training step")

    trees: int = _count(100, "Trees in the forest")
    classifier: str | None = Field(default=None, description="A scikit-learn classifier, as package.module:name")
    classifier_options: dict[str, Any] = Field(default={}, description="Its keyword arguments, or the forest's")

    top_fraction: float = Field(default=Options.top_fraction, gt=0, le=1, description="The share that BEMPS clusters")
    estimation_size: int = _count(Options.estimation_size, "Rows in the estimation pool")
    score_alpha: float = Field(default=Options.score_alpha, gt=0, description="α of core-beta")
    score_beta: float = Field(default=Options.score_beta, gt=0, description="β of core-beta")
    dmbal_factor: float = Field(default=Options.dmbal_factor, ge=1, description="dmbal clusters this many batches")

    device: Literal["auto", "cpu", "cuda"] = Field(default="auto", description="Where torch runs")
    workers: int | None = _count(None, "Members trained at once: one a core, or as fit on the GPUs")
    dask_address: str | None = Field(default=None, description="The scheduler of a Dask cluster to train on")

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> "Settings":
        """Like the constructor, with a one-line error."""
        try:
            return cls(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            key = str(problem["loc"][0])
            if problem["type"] == "extra_forbidden":
                raise UserError(f'"{key}" is not a setting. {suggest(key, cls.model_fields)}') from None
            raise UserError(f"{key} cannot be {problem['input']!r}. {problem['msg']}.") from None

    def resolved(self, kind: str) -> "Settings":
        """With the preset's values filled in, for data of this kind ("text" or "table")."""
        preset = self.preset or ("fast" if kind == "text" and not self.classifier else "forest")
        filled = {name: PRESETS[preset][name] for name in _FILLED_IN if getattr(self, name) is None}
        strategies = list(dict.fromkeys(self.strategies or filled["strategies"]))
        return self.model_copy(update=filled | {"preset": preset, "strategies": strategies})

    def without_cluster(self) -> "Settings":
        """For what runs here. With a cluster this machine only encodes, and need not have the GPU that is asked for."""
        return self.model_copy(update={"device": "auto"}) if self.dask_address and self.device == "cuda" else self

    def pick(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    @property
    def options(self) -> Options:
        return Options(**self.pick(*vars(Options())))

    @property
    def reading(self) -> Reading:
        return Reading(**self.pick(*READING))

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.seeds)) if self.seed is None else [self.seed]

    @property
    def reserved(self) -> int:
        """The rows set aside as a fixed validation set, which are neither picked nor counted as labels."""
        return self.validation_size if self.validation == "fixed" else 0

    def label_counts(self, available: int) -> list[int]:
        """The labels that each round trains on, from round 0; the last batch is cut to what is left."""
        most = min(available, self.budget or available)
        enough = math.ceil((most - self.initial) / self.batch_size)
        wanted = self.rounds if self.rounds is not None else enough if self.budget else 10
        return [min(most, self.initial + done * self.batch_size) for done in range(min(wanted, enough) + 1)]


def check_suitable(settings: Settings, kind: str, name: str) -> None:
    """`settings` are resolved for the data called `name`."""
    needs = {strategy: find_strategy(strategy).needs for strategy in settings.strategies or []}
    preset = PRESETS[settings.preset or ""]
    if kind == "table":
        if kind not in preset["kinds"]:
            raise UserError(f"The {settings.preset} preset needs text, and {name} is a table. Use --preset forest.")
        for strategy in needs:
            if "surprisal" in needs[strategy]:
                raise UserError(f"{strategy} needs text, and {name} is a table. Leave that strategy out.")
        if settings.model != preset["model"]:
            raise UserError(f"--model needs text, and {name} is a table. Leave it out, or pass --text-column.")
    for other, facts in PRESETS.items():
        foreign = [setting for setting in facts["own_settings"] if setting not in preset["own_settings"]]
        refuse_changed(settings, foreign, f"belongs to the {other} preset, not to {settings.preset}")
    if settings.classifier and not is_plugin(settings.classifier):
        raise UserError(f'Write the classifier "{settings.classifier}" as module:name, like sklearn.svm:SVC.')
    if settings.learner:
        if not is_plugin(settings.learner):
            raise UserError(f'Write the learner "{settings.learner}" as module:Class, or choose ours by --preset.')
        if settings.preset == "best":
            raise UserError("The best preset has a learner of its own. Leave out either the preset or the learner.")
        refuse_changed(settings, preset["own_settings"], "is not read by a learner of your own")
    else:
        refuse_changed(settings, ["learner_options"], "goes with the setting learner")
    plugin_source(settings.learner or settings.classifier or "")


def check_for_project(settings: Settings) -> None:
    """Refuse what no project can do. `settings` are as the user gave them."""
    if settings.validation == "fixed":
        raise UserError(
            "validation=fixed is for simulations: it needs the labels of rows that nobody was asked about. "
            "Set validation to constant, which holds back the same 30% of the labels from every member."
        )
    refuse_changed(settings, SIMULATION_SETTINGS, "is for simulations")


def check_for_round(settings: Settings) -> None:
    """Refuse what a project that exists cannot do. `settings` are as the user gave them."""
    check_for_project(settings)
    refuse_changed(settings, COLUMNS, "is only for bemps init, which fixes a project's columns")
    refuse_changed(settings, ["descriptions"], "is only for bemps init; later, use bemps classes --describe")


def idle_settings(settings: Settings, kind: str) -> list[str]:
    """A sentence for each setting that a project's round does not read, though with other settings it would.

    `settings` are as the user gave them. These are not refused, since one round can have a strategy of its own.
    """
    resolved = settings.resolved(kind)
    name, *others = resolved.strategies or []
    strategy, also_read = find_strategy(name), PRESETS[resolved.preset or ""]["also_reads"]
    idle = {
        "it is read only by the commands that are given a file": list(READING),
        "the rows are a table, not texts": ["max_length", "quantise"] if kind == "table" else [],
        "validation is none": ["patience", "patience_steps"] if settings.validation == "none" else [],
        "a classifier takes the forest's place": ["trees"] if settings.classifier else [],
        "there is one annotator": ["overlap"] if settings.annotators == 1 else [],
    }
    is_read = {
        "members": "members" in strategy.needs or ("members" in also_read and settings.ensemble == "models"),
        "prior_variance": name in ("core-mse-joint", "core-mse-hybrid") or "prior_variance" in also_read,
        "estimation_size": strategy.gains is not None,
        "top_fraction": strategy.gains is not None and not name.endswith(("-top", "-hybrid")),
        "score_alpha": name == "core-beta",
        "score_beta": name == "core-beta",
        "dmbal_factor": name == "dmbal",
        "language_model": "surprisal" in strategy.needs,
    }
    if not is_plugin(name):  # A plug-in may read any option.
        idle[f"the strategy is {name}"] = [setting for setting in is_read if not is_read[setting]]
    notes = [
        f"The setting {setting} has no effect, because {cause}."
        for cause, names in idle.items()
        for setting in _changed(settings, names)
    ]
    return notes + [f"A project uses only its first strategy, {name}."] * bool(others and settings.strategies)


def refuse_changed(settings: Settings, names: Iterable[str], cause: str) -> None:
    """A setting that would do nothing is a mistake."""
    if changed := _changed(settings, names):
        raise UserError(f"{changed[0]} {cause}. Leave it out.")


def _changed(settings: Settings, names: Iterable[str]) -> list[str]:
    return [name for name in names if getattr(settings, name) != Settings.model_fields[name].default]
