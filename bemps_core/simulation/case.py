"""One simulation as it was asked for, and the checks that need neither a server nor a model."""

from pathlib import Path

from pydantic import BaseModel

from bemps_core.acquisition.strategies import find_strategy
from bemps_core.data.dataset import Dataset, load_dataset
from bemps_core.encoding.language import with_fitting_model
from bemps_core.errors import UserError
from bemps_core.phrases import suggest
from bemps_core.settings import COLUMNS, PROJECT_SETTINGS, SIZES, Settings
from bemps_core.simulation.folder import check_writable
from bemps_core.suitability import check_suitable, refuse_changed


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
        dataset = load_dataset(
            self.data,
            test=self.test,
            reading=self.settings.reading,
            classes=list(self.settings.descriptions),
            **self.settings.pick(*COLUMNS, *SIZES),
        )
        if dataset.kind == "text":
            settings = with_fitting_model(self.settings, dataset.pool.inputs["text"].tolist(), dataset.notes)
        else:
            settings = self.settings.resolved("table")
        _check_pairings(settings, dataset)
        _check_sizes(settings, dataset)
        return dataset, settings


def _check_pairings(settings: Settings, dataset: Dataset) -> None:
    check_suitable(settings, dataset.kind, dataset.name)
    refuse_changed(settings, PROJECT_SETTINGS, "is for projects")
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
