"""Whether settings suit each other and the data, seen before any server or model is loaded."""

from collections.abc import Iterable

from bemps_core.acquisition.strategies import find_strategy
from bemps_core.errors import UserError
from bemps_core.plugins import is_plugin, plugin_source
from bemps_core.settings import COLUMNS, OWN_SETTINGS, READING, SIMULATION_SETTINGS, Settings


def check_suitable(settings: Settings, kind: str, name: str) -> None:
    """`settings` are resolved for the data called `name`."""
    needs = {strategy: find_strategy(strategy).needs for strategy in settings.strategies or []}
    if kind == "table":
        if settings.preset == "paper":
            raise UserError(f"The paper preset needs text, and {name} is a table. Use --preset forest.")
        for strategy in needs:
            if "surprisal" in needs[strategy]:
                raise UserError(f"{strategy} needs text, and {name} is a table. Leave that strategy out.")
        if settings.model != Settings(preset=settings.preset).resolved("table").model:
            raise UserError(f"--model needs text, and {name} is a table. Leave it out, or pass --text-column.")
    for preset, names in OWN_SETTINGS.items():
        if preset != settings.preset:
            refuse_changed(settings, names, f"belongs to the {preset} preset, not to {settings.preset}")
    if settings.classifier and not is_plugin(settings.classifier):
        raise UserError(f'Write the classifier "{settings.classifier}" as module:name, like sklearn.svm:SVC.')
    if settings.learner:
        if not is_plugin(settings.learner):
            raise UserError(f'Write the learner "{settings.learner}" as module:Class, or choose ours by --preset.')
        refuse_changed(settings, OWN_SETTINGS[settings.preset or ""], "is not read by a learner of your own")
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
    strategy, is_paper = find_strategy(name), resolved.preset == "paper"
    idle = {
        "it is read only by the commands that are given a file": list(READING),
        "the rows are a table, not texts": ["max_length", "quantise"] if kind == "table" else [],
        "validation is none": ["patience", "patience_steps"] if settings.validation == "none" else [],
        "a classifier takes the forest's place": ["trees"] if settings.classifier else [],
        "there is one annotator": ["overlap"] if settings.annotators == 1 else [],
    }
    is_read = {
        "members": "members" in strategy.needs or (is_paper and settings.ensemble == "models"),
        "prior_variance": name == "core-mse-joint" or resolved.preset == "fast",
        "estimation_size": strategy.gains is not None,
        "top_fraction": strategy.gains is not None and not name.endswith("-top"),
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
