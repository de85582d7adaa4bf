"""A labelling job on DataFrames."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import Any, Self, TypeAlias

import pandas as pd
from pandas.api.types import infer_dtype, is_integer_dtype, is_list_like

from bemps.evaluation import Evaluation, gold_source
from bemps.messages import in_python, translated
from bemps.model import Model
from bemps.values import WHOLE, Label, Rows, as_frame, as_settings, class_values, spelt, with_class_values
from bemps_core import trust as trusting
from bemps_core.data.reading import Reading
from bemps_core.data.sources import read_source
from bemps_core.data.write import beside
from bemps_core.errors import UserError
from bemps_core.evaluation.automation import level_of
from bemps_core.project import project as core
from bemps_core.project.answers.intake import Outcome
from bemps_core.project.batches import Request
from bemps_core.project.batches.columns import EARLIER_LABEL
from bemps_core.project.pool import StoredPool
from bemps_core.project.status import summary
from bemps_core.project.suggestions.asking import Question

File: TypeAlias = str | os.PathLike[str]


class Status(dict[str, Any]):
    """Where a project stands, as `bemps status --json` prints it. A notebook shows it as a page."""

    def _repr_html_(self) -> str:
        def paragraphs(lines: Iterable[str]) -> str:
            return "".join(f"<p>{escape(in_python(line))}</p>" for line in lines)

        page = f"<h3>{escape(self['name'])}, round {self['round']}</h3>"
        for _, title, lines, table, notes in summary.sections(self):
            page += f"<h4>{escape(title)}</h4>" * bool(title) + paragraphs(lines)
            page += pd.DataFrame(table[1:], columns=table[0]).to_html(index=False, escape=True) if table else ""
            page += paragraphs(notes)
        return page


class Project:
    """A labelling job in a folder, which the `bemps` command and the labelling page can work on too.

    `Project(path)` opens one, and `Project.create` makes one. Someone else's project that names a plug-in runs no
    round, unless `trust` says that the plug-in may be imported.

    Everything runs in this process. A mistake in the input raises `UserError`, and whatever means that rows were
    left out or may have been misread is a `DataWarning`.
    """

    path: Path
    notes: list[str]
    """What the latest call that changed or trained anything had to say, such as which columns it found."""

    def __init__(self, path: File, *, trust: bool = False) -> None:
        self.path, self.notes = Path(path).expanduser().resolve(), []
        with translated():
            self._core = core.Project(self.path)
            if trust:
                trusting.trust(self.path, trusting.risks(self._core.saved_settings().model_dump()))

    def __repr__(self) -> str:
        return f"bemps.Project({str(self.path)!r})"

    @classmethod
    def create(cls, path: File, data: Rows | File, classes: Iterable[Label] | None = None, **settings: Any) -> Self:
        """Make a project in a new or empty folder. Labels that the rows already have are kept.

        `data` is a DataFrame, a list or Series of texts, a file, a folder, or a name such as "hf:OWNER/NAME".
        `classes` can be added to later. `settings` are those of the reference, such as `text_column`, `label_column`,
        `id_column`, `feature_columns`, `show_columns`, `batch_size`, `budget`, `strategy` and `model`.
        """
        with translated(notes := list[str]()) as told:
            if classes is not None and not is_list_like(classes):
                raise UserError(f'classes cannot be {classes!r}. Give a list, such as ["billing", "login"].')
            rows = _source(data)
            if isinstance(rows, pd.DataFrame) and rows is not data and _holds_texts(rows):
                settings = {"text_column": rows.columns[0]} | settings
            names = [spelt(name) for name in (() if classes is None else classes) if spelt(name)]
            project, outcome = core.Project.create(Path(path).expanduser(), rows, as_settings(settings), names)
            told += outcome.notes + outcome.problems
        job = cls(project.path)
        job.notes = notes
        return job

    @property
    def classes(self) -> list[Label]:
        """In the order in which they were named."""
        with translated():
            return class_values(self._class_names())

    def next_batch(
        self,
        n: int | None = None,
        *,
        new: bool = False,
        search: str | None = None,
        second_look: bool = False,
        audit: int | None = None,
        new_rows: bool = False,
        **settings: Any,
    ) -> pd.DataFrame:
        """The rows that are most worth labelling: `id`, the shown columns and an empty `label`.

        While a batch is open this gives its unanswered rows, whatever `n` is, unless another is asked for: by `new`,
        by `search` for rows with these words or this meaning, or by `second_look` for the labels that the model doubts.
        `audit` asks for so many random rows, to narrow the figures; with `new_rows`, from the latest `add_data`.
        `n` and the `settings` hold for this batch alone. The frame is empty once there is nothing more to ask.
        """
        with translated(self.notes):
            chosen = self._core.settings(as_settings(settings if n is None else settings | {"batch_size": n}))
            request = Request(new, search, second_look, audit=audit, new_rows=new_rows)
            files = self._core.advance(chosen.without_cluster(), request)
            rows = self._typed(self._core.waiting_rows(files, chosen), EARLIER_LABEL)
            return rows.assign(label=pd.Series(None, rows.index, object))

    def add_labels(
        self,
        answers: pd.DataFrame | pd.Series | Mapping[Any, Label] | File | Iterable[File],
        annotator: str | int | None = None,
        *,
        new_classes: bool = False,
        force: bool = False,
        sheet: str | None = None,
        header: bool | None = None,
        encoding: str | None = None,
    ) -> None:
        """Save answers: a DataFrame with `id` and `label`, labels by id in a Series or a dict, or answered files.

        An empty label is no answer, and "skip" takes a row out of the job. The same answers again change nothing,
        and changed ones from the same `annotator`, or from none, correct the earlier ones. The good rows are saved,
        and a `UserError` then lists the bad ones. `new_classes` makes a class of each unknown label. `force` also
        takes answers for rows that were never issued, and those that were retracted.
        """
        with translated(self.notes) as told:
            if isinstance(answers, pd.Series | Mapping):
                answers = pd.DataFrame(list(answers.items()), columns=["id", "label"], dtype=object)
            if isinstance(answers, pd.DataFrame):
                sources = [answers]
            else:
                sources = [Path(one).expanduser() for one in _files(answers)]
            reading = Reading(sheet, header, encoding)
            outcome = self._core.add_labels(sources, spelt(annotator), new_classes, force, reading)
            told += outcome.notes or ["No answers were found."] * (not outcome.problems)
            _refuse(outcome, "Any other answers were saved. Correct these and add them again")

    def add_data(
        self,
        data: Rows | File,
        *,
        suggestion_columns: str | Iterable[str] = (),
        sheet: str | None = None,
        header: bool | None = None,
        encoding: str | None = None,
    ) -> None:
        """Add rows, given as to `create`. Those that the project has already are passed over."""
        with translated(self.notes) as told:
            layout = self._core.journal.read().layout
            rows = _source(data, layout.text, layout.features)
            outcome = self._core.add_data(rows, True, Reading(sheet, header, encoding), _names(suggestion_columns))
            told += outcome.notes
            _refuse(outcome, "The rows were added, with any other labels. Correct these and add them again")

    def add_suggestions(
        self,
        suggestions: pd.DataFrame | pd.Series | Mapping[Any, Any] | File,
        source: str | None = None,
        *,
        column: str | Iterable[str] = (),
        sheet: str | None = None,
        header: bool | None = None,
        encoding: str | None = None,
    ) -> None:
        """Save a machine's labels, from which the model learns as much as people's labels show them to be worth.

        They come by id in a Series or a dict, or in a DataFrame or a file that has the ids or the texts. `column` holds
        them, if that is not obvious, and `source` names them, if the column's name will not do.
        """
        with translated(self.notes) as told:
            if isinstance(suggestions, pd.Series | Mapping):
                name = spelt(getattr(suggestions, "name", None)) or "suggestion"
                suggestions = pd.DataFrame(list(suggestions.items()), columns=["id", name], dtype=object)
            reading = Reading(sheet, header, encoding)
            told += self._core.add_suggestions(_source(suggestions), _names(column), source, reading)

    def drop_suggestions(self, source: str) -> None:
        """Forget all that this source has suggested."""
        with translated(self.notes) as told:
            told.append(self._core.drop_suggestions(source))

    def suggest(
        self,
        url: str,
        llm: str,
        *,
        rows: int = Question.rows,
        source: str | None = None,
        per_minute: float | None = None,
        key: str | None = None,
    ) -> None:
        """Send a random sample of `rows` to the language model `llm` at an OpenAI-compatible `url`, for suggestions.

        It first prints how many rows go to which address. No row is asked twice, so calling it again resumes. `key` is
        that of the environment's BEMPS_LLM_KEY unless it is given, and is never stored.
        """
        with translated(self.notes) as told:
            question = Question(url, llm, rows, source, per_minute, key)
            told += self._core.suggest(question, lambda plan: print(plan, file=sys.stderr))

    def labels(self) -> pd.DataFrame:
        """The labelled rows: `id`, the row's own columns, `label`, `note` and `annotator`."""
        with translated(self.notes) as told:
            self._collect(told)
            return self._typed(self._core.labels(), "label")

    def answers(self) -> pd.DataFrame:
        """Every answer that was ever given: `id`, `label`, `annotator`, `time`, `file`, `note` and `state`."""
        with translated(self.notes) as told:
            self._collect(told)
            return self._typed(self._core.answers(), "label")

    def status(self) -> Status:
        """The progress, the estimated accuracy, and whether to go on."""
        with translated():
            return Status(json.loads(json.dumps(self._core.status())))

    def predict(
        self,
        data: Rows | File | None = None,
        *,
        min_accuracy: float | None = None,
        sheet: str | None = None,
        header: bool | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """The rows of `data` under their own index, with `prediction`, `confidence` and `p_<class>`.

        Without `data` they are the project's rows, in the order in which they were added. A person's label then
        wins, and `prediction_source` says where one did. `min_accuracy`, such as 0.95, adds `decision`: "auto" on the
        rows that have that accuracy with 90% confidence, and "review" on the rest.
        """
        with translated(self.notes) as told:
            level = None if min_accuracy is None else level_of(min_accuracy)
            layout = self._core.journal.read().layout
            rows = None if data is None else _source(data, layout.text, layout.features)
            reading = Reading(sheet, header, encoding).expecting(layout.text, layout.features)
            split = None if rows is None else read_source(rows, reading).train
            told += split.notes if split else ()
            self._collect(told)
            with self._core.trained() as training:
                chunks = training.measured_model.predictions(split, level) if split else training.predictions(level)
                predicted = with_class_values(pd.concat(chunks, ignore_index=True), "prediction", self._class_names())
            return _joined(rows if isinstance(rows, pd.DataFrame) else split.frame, predicted) if split else predicted

    def evaluate(
        self,
        gold: pd.DataFrame | pd.Series | Mapping[Any, Label] | File | None = None,
        *,
        keep: bool = False,
        label_column: str | int | None = None,
        sheet: str | None = None,
        header: bool | None = None,
        encoding: str | None = None,
    ) -> Evaluation:
        """Measure the model on labelled rows, which are never trained on, and say if some are among the labels.

        `gold` has a column of labels, and the columns that the model reads or the project's ids. With `keep` it
        replaces any kept gold set, and each later model is measured on it. Without `gold`, the kept one is measured.
        """
        with translated(self.notes) as told:
            if keep and gold is None:
                raise UserError("keep=True needs the gold set to keep.")
            source = None if gold is None else gold_source(gold, Reading(sheet, header, encoding), label_column)
            self._collect(told)
            facts = Evaluation(self._core.evaluate(source, keep))
            told += facts["notes"]
            return facts

    def drop_gold(self) -> None:
        """Stop keeping a gold set. Its rows can be asked again."""
        with translated(self.notes) as told:
            told.append(self._core.drop_gold())

    def model(self, *, fine_tune: bool = False, base: str | None = None) -> Model:
        """The model of every label so far. `fine_tune` makes it that of the best preset, with `base` if it is named."""
        with translated(self.notes) as told:
            if base and not fine_tune:
                raise UserError("base goes with fine_tune=True.")
            self._collect(told)
            with self._core.trained(fine_tune=fine_tune, base=base) as training:
                return Model(training.measured_model)

    def retract(self, *, annotator: str | int | None = None, file: File | None = None) -> None:
        """Take back a person's answers, or a file's. Those that came in frames have the file "DataFrame"."""
        with translated(self.notes) as told:
            told += self._core.retract(os.fspath(file) if file else None, spelt(annotator))

    def cancel(self, batch: int | None = None, *, queue: bool = False) -> int:
        """End the open batch, the one of this number, or the labelling page's `queue`.

        Its unanswered rows go back to the pool, and their count is returned. Late answers still count.
        """
        with translated(self.notes):
            if queue and batch is not None:
                raise UserError("Pass batch or queue=True, not both.")
            return self._core.cancel_queue() if queue else self._core.cancel(batch)[1]

    def restore(self) -> None:
        """Rebuild a journal that is damaged or missing, from its copies."""
        with translated(self.notes) as told:
            told += self._core.restore()

    def add_class(self, name: Label, description: str = "") -> None:
        """Offer another class."""
        with translated(self.notes):
            self._core.change_classes([spelt(name)], (spelt(name), description) if description else None)

    def describe_class(self, name: Label, description: str) -> None:
        """Say what a class means, for annotators and for the model."""
        with translated(self.notes):
            self._core.change_classes(describe=(spelt(name), description))

    def rename_class(self, name: Label, new: Label) -> None:
        """Answers that still use the old name are understood."""
        with translated(self.notes):
            self._core.change_classes(rename=(spelt(name), spelt(new)))

    def merge_classes(self, name: Label, into: Label) -> None:
        """Count every answer of one class as the other's."""
        with translated(self.notes):
            self._core.change_classes(merge=(spelt(name), spelt(into)))

    def focus_on(self, name: Label | None) -> None:
        """Name the class that matters most, or with None have none."""
        with translated(self.notes):
            self._core.change_classes(focus=spelt(name))

    def _collect(self, told: list[str]) -> None:
        outcome = self._core.collect()
        told += outcome.notes + outcome.problems

    def _class_names(self) -> list[str]:
        return list(self._core.journal.read().classes.names.values())

    def _typed(self, rows: pd.DataFrame, labels: str) -> pd.DataFrame:
        """With ids and classes as numbers where the user's were, so that they can be merged with the user's frames."""
        column, pool = self._core.journal.read().layout.id, StoredPool(self._core.pool)
        if column and is_integer_dtype(pool.take([]).own[column]) and pool.ids.str.fullmatch(f"{WHOLE}|\\d+").all():
            rows = rows.assign(id=pd.to_numeric(rows["id"]))
        return with_class_values(rows, labels, self._class_names()).reset_index(drop=True)


def _source(data: Rows | File, text: Iterable[str] = (), features: Iterable[str] = ()) -> str | pd.DataFrame:
    return os.fspath(data) if isinstance(data, str | os.PathLike) else as_frame(data, list(text), list(features))


def _names(columns: str | Iterable[str]) -> list[str]:
    return [str(name) for name in (columns if is_list_like(columns) else [columns])]


def _holds_texts(frame: pd.DataFrame) -> bool:
    return len(frame.columns) == 1 and infer_dtype(frame.iloc[:, 0].astype(object)) == "string"


def _files(given: File | Iterable[File]) -> list[File]:
    files: list[Any] = [given] if isinstance(given, str | os.PathLike) or not is_list_like(given) else list(given)
    if not all(isinstance(file, str | os.PathLike) for file in files):
        raise UserError("answers must be a DataFrame with id and label, labels by id in a Series or a dict, or files.")
    return files


def _joined(theirs: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """Row by row, since an index may repeat itself. Their column gives way where it is named like one of ours."""
    flat = theirs.set_axis(theirs.columns.to_flat_index(), axis="columns").reset_index(drop=True)
    words = [name for name in flat if isinstance(name, str)]
    flat = flat.rename(columns=dict(zip(words, beside(flat[words], ours), strict=True)))
    return pd.concat([flat, ours], axis="columns").set_axis(theirs.index)


def _refuse(outcome: Outcome, advice: str) -> None:
    if outcome.problems:
        is_unknown = any("is not a class" in problem for problem in outcome.problems)
        raise UserError("\n".join([*outcome.problems, advice + ", or first use add_class()" * is_unknown + "."]))
