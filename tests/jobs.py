"""The fixtures that make projects."""

from functools import partial

import openpyxl
import pandas as pd
import pytest

from bemps_core.project.batches import Request
from bemps_core.project.project import Project
from bemps_core.project.training import Snapshot
from bemps_core.round.runner import HERE
from bemps_core.settings import Settings


class Job:
    """A project driven without Prefect, which is quick enough to make many."""

    def __init__(self, folder, rows, classes, values):
        self.folder, self.rows = folder, rows
        settings = Settings.parse({"batch_size": 10} | values)
        self.project, self.outcome = Project.create(folder / "job", str(rows), settings, classes)

    def training(self, **flags):
        return Snapshot.of(self.project, self.project.settings(Settings.parse(flags))).training

    def next(self, search=None, second_look=False, runner=HERE, to_page=False, **flags):
        request = Request(True, search, second_look, to_page)
        return self.project.advance(self.project.settings(Settings.parse(flags)), request, runner)

    def read(self, path):
        read = partial(pd.read_excel, engine="openpyxl") if path.suffix == ".xlsx" else pd.read_csv
        return read(path, dtype=str, keep_default_na=False)

    def fill(self, path, label, to=None):
        """Type `label(row)` into a workbook, as an annotator would."""
        book = openpyxl.load_workbook(path)
        header, *rows = book.worksheets[0].rows
        names = [cell.value for cell in header]
        for row in rows:
            row[names.index("label")].value = label(dict(zip(names, (cell.value for cell in row), strict=True)))
        book.save(to or path)
        return to or path

    def add(self, rows, name="answers.csv", **options):
        """Answers for rows that were mostly never issued are forced in, unless the test says otherwise."""
        if isinstance(rows, dict):
            rows = pd.DataFrame(rows.items(), columns=["id", "label"])
        rows.to_csv(self.folder / name, index=False)
        issued = {row for sheet in self.state.sheets.values() for row in sheet.reasons}
        options.setdefault("force", 2 * rows["id"].isin(issued).sum() < len(rows))
        return self.add_files(self.folder / name, **options)

    def add_files(self, *paths, **options):
        return self.project.add_labels(paths, **options)

    @property
    def state(self):
        return self.project.journal.read()

    @property
    def labels(self):
        state = self.state
        return {row: state.classes.names[number] for row, number in state.labels.items()}

    @property
    def status(self):
        return self.project.status()


@pytest.fixture
def make(tmp_path_factory):
    def make(rows, classes=(), **values):
        folder = tmp_path_factory.mktemp("project")
        if isinstance(rows, pd.DataFrame):
            rows.to_csv(folder / "rows.csv", index=False)
            rows = folder / "rows.csv"
        return Job(folder, rows, classes, values)

    return make


@pytest.fixture
def job(make, things):
    return make(things, ["big", "small"], trees=10)


@pytest.fixture
def by_size():
    return lambda row: "big" if float(row["size"]) > 0 else "small"


@pytest.fixture
def text_job(make, messages, minilm):
    """The job, and each text's true class."""
    truth = dict(zip(messages["text"], messages["label"], strict=True))
    return make(messages[["text"]], sorted(set(truth.values())), model=minilm.folder, batch_size=20), truth


@pytest.fixture
def begun(job, by_size):
    """With its first batch answered."""
    job.add_files(job.fill(*job.next(), by_size))
    return job
