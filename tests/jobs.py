"""The fixtures that make projects."""

import warnings
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import openpyxl
import pandas as pd
import pytest

import bemps
from bemps_core.progress import log
from bemps_core.project.batches import Request
from bemps_core.project.project import Project
from bemps_core.project.training import Snapshot
from bemps_core.round.runner import HERE
from bemps_core.settings import Settings


@contextmanager
def core_result(method):
    """Around a call of the Python API: a list that gets what this method of the core's `Project` gave to it.

    The API keeps files and outcomes to itself, and rewords messages. tests/api checks that; here they stay as the
    command line shows them.
    """
    results, original = [], getattr(Project, method)

    def watched(*arguments, **options):
        results.append(original(*arguments, **options))
        return results[-1]

    with (
        patch.object(Project, method, watched),
        patch("bemps.messages.in_python", str),
        warnings.catch_warnings(action="ignore", category=bemps.DataWarning),
    ):
        yield results


class Job:
    """A project driven through `bemps.Project`, which is its `api`. `project` is the core's, to look inside."""

    def __init__(self, folder, rows, classes, values):
        self.folder, self.rows = folder, rows
        with core_result("create") as results:
            bemps.Project.create(folder / "job", rows, classes, **{"batch_size": 10} | values)
        [(self.project, self.outcome)] = results

    @property
    def api(self):
        return bemps.Project(self.project.path)

    def training(self, **flags):
        return Snapshot.of(self.project, self.project.settings(Settings.parse(flags))).training

    def next(self, search=None, second_look=False, runner=HERE, to_page=False, **flags):
        """The files of a new batch."""
        if to_page or runner is not HERE:  # Only the page and the flows can ask for these.
            request = Request(True, search, second_look, to_page)
            return self.project.advance(self.project.settings(Settings.parse(flags)), request, runner)
        with core_result("advance") as results:
            (api := self.api).next_batch(new=True, search=search, second_look=second_look, **flags)
        for note in api.notes:
            log.warning("%s", note)
        return results[0]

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
        with core_result("add_labels") as results:
            try:
                self.api.add_labels(paths, **options)
            except bemps.UserError:
                if not (results and results[0].problems):
                    raise
        return results[0]

    @property
    def state(self):
        return self.project.journal.read()

    @property
    def labels(self):
        state = self.state
        return {row: state.classes.names[number] for row, number in state.labels.items()}

    @property
    def status(self):
        return self.api.status()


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


@pytest.fixture(scope="session")
def new_project(table_file, tmp_path_factory):
    """A project with 30 labels, so that its first batch takes a real round."""

    def make(name, **settings):
        folder, rows = tmp_path_factory.mktemp("projects"), pd.read_csv(table_file)
        rows.assign(id=[f"t{n}" for n in rows.index], label=rows["label"][:30]).to_csv(folder / "rows.csv", index=False)
        settings = {"batch_size": 10} | (settings or {"trees": 10})
        project = Project(bemps.Project.create(folder / name, folder / "rows.csv", **settings).path)
        project.deployment = f"advance/{name}-{project.journal.read().id[:8]}"
        return project

    return make
