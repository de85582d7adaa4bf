"""One simulation as it was asked for, and the checks that need neither a server nor a model."""

from pathlib import Path

from pydantic import BaseModel

from bemps_core.acquisition.strategies import find_strategy
from bemps_core.data.dataset import Dataset, load_dataset
from bemps_core.encoding.language import with_fitting_model
from bemps_core.errors import UserError, suggest
from bemps_core.plugins import is_plugin, plugin_source
from bemps_core.settings import COLUMNS, OWN_SETTINGS, SIZES, Settings
from bemps_core.simulation.folder import check_writable


class Origin(BaseModel, frozen=True):
    """A simulation's place in a config file's grid."""

    dataset: str | None = None
    variant: str | None = None
    cache: Path | None = None
    """Shared with the rest of the grid, so that equal labels are trained on once."""
    departures: list[str] = []
    paper_strategies: list[str] | None = None
    paper_rows: tuple[int, int] | None = None
    """The sizes of the paper's pool and test set."""


class Case(BaseModel, frozen=True):
    data: str
    out: Path
    settings: Settings = Settings()
    test: str | None = None
    origin: Origin = Origin()

    def read(self) -> tuple[Dataset, Settings]:
        """The data, and the settings resolved for it. Raises for any mistake that can be seen this early."""
        for name in self.settings.strategies or []:
            find_strategy(name)
        check_writable(self.out)
        dataset = load_dataset(self.data, test=self.test, **self.settings.pick(*COLUMNS, *SIZES))
        if dataset.kind == "text":
            settings = with_fitting_model(self.settings, dataset.pool.inputs["text"].tolist(), dataset.notes)
        else:
            settings = self.settings.resolved("table")
        _check_pairings(settings, dataset)
        _check_sizes(settings, dataset)
        return dataset, settings


def _check_pairings(settings: Settings, dataset: Dataset) -> None:
    if dataset.kind == "table":
        if settings.preset == "paper":
            raise UserError(f"The paper preset needs text, and {dataset.name} is a table. Use --preset forest.")
        for name in settings.strategies or []:
            if "surprisal" in find_strategy(name).needs:
                raise UserError(f"{name} needs text, and {dataset.name} is a table. Leave that strategy out.")
        if settings.model != Settings(preset=settings.preset).resolved("table").model:
            raise UserError(f"--model needs text, and {dataset.name} is a table. Leave it out, or pass --text-column.")
    for preset, names in OWN_SETTINGS.items():
        for name in names:
            if preset != settings.preset and getattr(settings, name) != getattr(Settings(), name):
                raise UserError(f"{name} belongs to the {preset} preset, not to {settings.preset}. Change one.")
    if settings.classifier and not is_plugin(settings.classifier):
        raise UserError(f'Write the classifier "{settings.classifier}" as module:name, like sklearn.svm:SVC.')
    plugin_source(settings.classifier or "")
    for name in settings.descriptions:
        if name not in dataset.classes:
            raise UserError(f'"{name}" is described, but is not a class. {suggest(name, dataset.classes)}')
    if settings.metric in ("auroc", "auprc") and len(dataset.classes) != 2:
        raise UserError(f"{settings.metric} needs two classes, and {dataset.name} has {len(dataset.classes)}.")


def _check_sizes(settings: Settings, dataset: Dataset) -> None:
    rows = len(dataset.pool.ids)
    if settings.initial + settings.reserved > rows:
        extra = f" and {settings.reserved:,} to validate on" if settings.reserved else ""
        raise UserError(
            f"The pool of {dataset.name} has {rows:,} rows, too few for {settings.initial:,} initial labels{extra}. "
            f"Lower --initial{' or validation_size' if extra else ''}, or add rows."
        )
    if settings.budget and settings.budget < settings.initial:
        raise UserError(f"The budget of {settings.budget} is below the {settings.initial} initial labels. Raise it.")
