"""Whether settings suit each other and the data, seen before any server or model is loaded."""

from collections.abc import Iterable

from bemps_core.acquisition.strategies import find_strategy
from bemps_core.errors import UserError
from bemps_core.plugins import is_plugin, plugin_source
from bemps_core.settings import OWN_SETTINGS, Settings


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
    plugin_source(settings.classifier or "")


def refuse_changed(settings: Settings, names: Iterable[str], cause: str) -> None:
    """A setting that would do nothing is a mistake."""
    for name in names:
        if getattr(settings, name) != Settings.model_fields[name].default:
            raise UserError(f"{name} {cause}. Leave it out.")
