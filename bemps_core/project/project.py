"""Every operation on a labelling job. The command line, the flows, the page and the Python API only call these.

Whatever needs torch, or reads a new data file, is imported when it is first used, so that the rest starts quickly.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec, Self, TypeVar

import pandas as pd

from bemps_core.data.reading import AS_FOUND, Reading
from bemps_core.errors import UserError
from bemps_core.progress import log
from bemps_core.project import answers, batches
from bemps_core.project.answers import drop_folder, export, retract
from bemps_core.project.answers.intake import Outcome
from bemps_core.project.batches import Request
from bemps_core.project.folder import ProjectFolder, restore
from bemps_core.project.journal import classes
from bemps_core.project.journal.state import JournalState
from bemps_core.project.pool import StoredPool
from bemps_core.project.status import reason_to_wait
from bemps_core.project.suggestions.store import SuggestionStore
from bemps_core.report.project import write_project_report
from bemps_core.round.runner import HERE, Runner
from bemps_core.settings import Settings

if TYPE_CHECKING:
    from bemps_core.gold.rows import GoldSource
    from bemps_core.project.suggestions.asking import Question
    from bemps_core.project.training import Training

Pair = tuple[str, str]
P = ParamSpec("P")
T = TypeVar("T")


class Advanced(NamedTuple):
    outcome: Outcome
    """Of taking in what had arrived."""
    files: list[Path]


def _reported(change: Callable[Concatenate["Project", P], T]) -> Callable[Concatenate["Project", P], T]:
    """After this method, a report that exists is brought up to date. A mistake in the settings does not undo it."""

    @wraps(change)
    def changed(project: "Project", /, *arguments: P.args, **options: P.kwargs) -> T:
        result = change(project, *arguments, **options)
        if project.report.exists():
            with suppress(UserError):
                project.status()
        return result

    return changed


class Project(ProjectFolder):
    @classmethod
    def create(
        cls, path: Path, data: str | pd.DataFrame, settings: Settings, classes: Sequence[str] = ()
    ) -> tuple[Self, Outcome]:
        """Make the project, whole or not at all."""
        from bemps_core.project.rows import create

        outcome = create(path, data, settings, classes)
        return cls(path), outcome

    @_reported
    def add_data(
        self,
        data: str | pd.DataFrame,
        new_classes: bool = True,
        reading: Reading = AS_FOUND,
        suggestion_columns: Sequence[str] = (),
    ) -> Outcome:
        """Add the rows that the pool lacks."""
        from bemps_core.project.rows import add_data

        return add_data(self, data, new_classes, reading, suggestion_columns)

    @_reported
    def add_suggestions(
        self, data: str | pd.DataFrame, columns: Sequence[str], source: str | None, reading: Reading = AS_FOUND
    ) -> list[str]:
        from bemps_core.project.suggestions.adding import add_suggestions

        return add_suggestions(self, data, columns, source, reading)

    @_reported
    def drop_suggestions(self, source: str) -> str:
        return SuggestionStore(self).drop(source)

    @_reported
    def suggest(self, question: "Question", confirm: Callable[[str], None]) -> list[str]:
        """Ask a language model for suggestions. `confirm` is first told what will be sent where, and may raise."""
        from bemps_core.project.suggestions.asking import ask

        return ask(self, question, confirm)

    @_reported
    def add_labels(
        self,
        files: Sequence[Path | pd.DataFrame],
        annotator: str = "",
        new_classes: bool = False,
        force: bool = False,
        reading: Reading = AS_FOUND,
    ) -> Outcome:
        return answers.add_labels(self, files, annotator, new_classes, force, reading)

    @_reported
    def collect(self) -> Outcome:
        """Take in whatever is new in inbox/ and batches/."""
        return answers.collect(self)

    @_reported
    def retract(self, file: str | None = None, annotator: str | None = None) -> list[str]:
        return retract.retract(self, file, annotator)

    @_reported
    def restore(self) -> list[str]:
        return restore(self)

    @_reported
    def change_classes(
        self,
        add: Sequence[str] = (),
        describe: Pair | None = None,
        rename: Pair | None = None,
        merge: Pair | None = None,
        focus: str | None = None,
    ) -> JournalState:
        """All of the changes or none. The focus follows its class, and "" ends it."""
        with self.journal.writing() as (state, record):
            before = state.classes.find(self.saved_settings().focus or "")
            for name in add:
                classes.add_class(state, record, name)
            changes = {classes.describe_class: describe, classes.rename_class: rename, classes.merge_classes: merge}
            for change, pair in changes.items():
                if pair:
                    change(state, record, *pair)
            number = before if focus is None else state.classes.require(focus) if focus else None
        if number is not None or focus is not None:
            self.save_settings(focus=None if number is None else state.classes.names[state.classes.current(number)])
        return state

    def open_batch(self, settings: Settings, request: Request, runner: Runner = HERE) -> Advanced:
        """Take in the answers that are waiting. The files are those still open, unless a round is wanted anyway."""
        outcome = runner.run(take_in_answers, self.path)
        return Advanced(outcome, [] if request.needs_round else batches.open_files(self, settings))

    def advance(self, settings: Settings, request: Request, runner: Runner = HERE) -> list[Path]:
        """The files of the open batch, or else of the next. `settings` are what `self.settings` gave."""
        with self.locked():
            outcome, files = self.open_batch(settings, request, runner)
            for line in outcome.notes + outcome.problems:
                log.warning("%s", line)
            return files or self._next_batch(settings, request, runner)

    def keep_up(self, settings: Settings, new: bool, drop_folder: Path | None, runner: Runner = HERE) -> Advanced:
        """Advance if it is time, when nobody is there to judge. The notes say what was done, and quote no row."""
        with self.locked():
            news, files = runner.run(take_in_arrivals, self.path, drop_folder or self.new_rows), []
            batches.open_files(self, settings)  # Writes those that a killed run did not get to.
            if not new and (reason := reason_to_wait(self, settings)):
                news.append(reason)
            else:
                files = self._next_batch(settings, Request(new=True), runner)
                news.append("A batch was issued." if files else "There is nothing more to ask.")
        return Advanced(Outcome(news), files)

    def publish_missed(self, settings: Settings, runner: Runner) -> None:
        """Publish the last round again, if MLflow missed it."""
        if self.mlflow_page.exists() and not self.mlflow_page.read_text():
            from bemps_core.project.training import Snapshot

            with self.locked():
                runner.publish(Snapshot.of(self, settings, runner.cluster(settings, self.cache.resolve())))

    def _next_batch(self, settings: Settings, request: Request, runner: Runner) -> list[Path]:
        from bemps_core.project.advance import next_batch

        return next_batch(self, settings, request, runner)

    def waiting_rows(self, files: Sequence[Path], settings: Settings) -> pd.DataFrame:
        """The rows of these batch files that still await an answer, each once, as annotators see them."""
        state = self.journal.read()
        sheets = [state.sheets[file.name] for file in files]
        return batches.waiting_rows(state, StoredPool(self.pool, state.rows), sheets, settings)

    @_reported
    def cancel(self, batch: int | None = None) -> tuple[int, int]:
        """Return a batch's unanswered rows to the pool. Gives its number, and how many they were."""
        return batches.cancel(self, batch)

    @_reported
    def cancel_queue(self) -> int:
        return batches.cancel_queue(self)

    def status(self) -> dict[str, Any]:
        """It also brings the report up to date."""
        return write_project_report(self, self.saved_settings())

    def labels(self) -> pd.DataFrame:
        return export.labelled_rows(self)

    def left_out(self) -> str:
        """A sentence on the rows that `labels` lacks."""
        return export.left_out(self)

    def answers(self) -> pd.DataFrame:
        return export.all_answers(self)

    @contextmanager
    def trained(self, runner: Runner = HERE, fine_tune: bool = False, base: str | None = None) -> Iterator["Training"]:
        """For its `model` and its `predictions`. Afterwards, the estimate and the report are of that model too.

        `fine_tune` gives any project of texts the model of the `best` preset, which fine-tunes `base` if one is named.
        """
        self.journal.read().require_labels(or_suggestions=True)
        settings = self.settings()
        from bemps_core.gold.kept import record_score
        from bemps_core.project.advance import train
        from bemps_core.project.status.estimate import free_draw, record_estimate
        from bemps_core.project.training import Best

        best = Best(base) if fine_tune or settings.preset == "best" else None
        with self.locked():
            record_estimate(training := train(self, settings, runner, best), free_draw(training))
            yield training
            record_score(training)
            write_project_report(self, settings)
            training.prune()

    @_reported
    def evaluate(self, source: "GoldSource | None", keep: bool = False, runner: Runner = HERE) -> dict[str, Any]:
        """The figures on a gold set, or with None on the kept one. It can be kept before there is a model."""
        from bemps_core.gold import kept

        with self.locked():
            gold = kept.read_for(self, source)
            if keep and source:
                kept.keep(self, gold)
                if not self.journal.read().can_learn:
                    return kept.unmeasured(gold)
            with self.trained(runner) as training:
                facts = kept.evaluate(training, gold, runner)
                if keep or not source:
                    kept.record_score(training, facts)
        return facts

    @_reported
    def drop_gold(self) -> str:
        from bemps_core.gold import kept

        return kept.drop(self)

    def near_in_meaning(self, query: str, most: int) -> list[str]:
        """The ids of free rows."""
        from bemps_core.project.search import search
        from bemps_core.project.training import Snapshot

        with self.locked():
            training = Snapshot.of(self, self.settings().without_cluster()).training
            return list(training.ids[search(training, query, ~training.ids.isin(training.state.taken), most)])

    def doubted(self, most: int, runner: Runner = HERE) -> list[str]:
        """The ids of the labelled rows that a second look would ask."""
        from bemps_core.project.advance import doubted_rows

        with self.locked():
            return doubted_rows(self, self.settings(), most, runner)


def take_in_answers(path: Path) -> Outcome:
    return Project(path).collect()


def take_in_arrivals(path: Path, dropped_in: Path) -> list[str]:
    return drop_folder.take_in(Project(path), dropped_in)
