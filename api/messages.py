"""The core's errors, notes and progress, as a Python caller gets them. The core words them for the command line."""

import logging
import re
import shlex
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from tqdm import tqdm

from bemps_core import progress
from bemps_core.errors import UserError

# The Hub's client imports this too, and in a notebook it asks for widgets that our bars do not need.
with warnings.catch_warnings(action="ignore"):
    import_module("tqdm.auto")


class DataWarning(UserWarning):
    """Some rows or answers were left out or may have been misread, or a setting has no effect."""


_WORD = r"""(?P<word>(?:'[^']*'|"'")+|\S*[^\s.])"""
"""As `shlex.quote` writes one."""
_PHRASES = {
    r"(?:with: )?bemps init .* DATA": "with bemps.Project.create(path, data).",
    r"Add rows with bemps add-data": "Open it with bemps.Project(path), and add rows with its add_data()",
    rf"with: bemps restore {_WORD}": "with bemps.Project({word}).restore()",
    rf"with: bemps trust {_WORD}": "by opening it with trust=True",
    r"with: bemps predict PROJECT DATA": "with the project's predict(data)",
    r"bemps retract and --annotator data": "retract(annotator='data')",
    rf"bemps retract and --file {_WORD}": "retract(), giving file={word} and",
    r"(?:with )?--classes at init, with bemps classes --add, or in a simulation's descriptions": (
        "in the classes of Project.create(), or with add_class()"
    ),
    r"bemps next PROJECT --audit N --new-rows": "next_batch(audit=N, new_rows=True)",
    r"bemps next --audit N --new-rows": "next_batch(audit=N, new_rows=True)",
    r"bemps next --audit (?P<name>N|\d+)": "next_batch(audit={name})",
    r"bemps predict --min-accuracy 0\.95": "predict(min_accuracy=0.95)",
    r"--min-accuracy": "min_accuracy",
    r"--new-rows": "new_rows=True",
    r"--audit N": "audit=N",
    r"bemps next --search WORDS": "next_batch(search=...)",
    r"bemps next --second-look": "next_batch(second_look=True)",
    r"--cover-all to next": "cover_all=True to next_batch()",
    r"bemps classes --add": "add_class()",
    r"bemps classes --describe": "describe_class()",
    r"bemps classes --merge": "merge_classes()",
    r"bemps evaluate --keep": "evaluate(gold, keep=True)",
    r"bemps add-suggestions --drop NAME": "drop_suggestions()",
    rf"--suggestion-column {_WORD}": "suggestion_columns={word}",
    r"--suggestion-column": "suggestion_columns=",
    r"--show-suggestions": "show_suggestions=True",
    r"--per-minute": "per_minute=",
    r"bemps init": "Project.create()",
    r"bemps next": "next_batch()",
    r"bemps add-data": "add_data()",
    r"bemps add-labels": "add_labels()",
    r"bemps cancel": "cancel()",
    r"bemps predict, evaluate and export": "predict(), evaluate() and model()",
    r"bemps evaluate": "evaluate()",
    r"bemps status": "status()",
    r"run the command again": "try again",
    r"pass it twice to join them": "give it a list to join them",
    r"Keep one, or name the files with --test": "Keep one",
    r"--set language_model=NAME": "language_model=...",
    r"--(?P<name>file|annotator) NAME": "{name}=...",
    rf"--annotator {_WORD}": "annotator={word}",
    r"--(?P<name>preset|device|format) (?P<word>forest|cpu|xlsx)": "{name}={word}",
    r"--(?P<name>force|queue|header)": "{name}=True",
    r"--no-header": "header=False",
    r"--second-look": "second_look=True",
    r"--feature-column": "feature_columns=",
    r"--(?P<name>text|label|id)-column": "{name}_column=",
    r"--(?P<name>annotator|audit|classes|column|encoding|llm|model|preset|rows|search|sheet|source|url)": "{name}=",
}
_THEIRS = r"""(?<!\w)".*?"(?=[.,;:?)]*(?:\s|$))|Choose from: .*?(?:\.\s|$)"""
"""The user's own words."""
_NEXT = re.compile(
    "|".join([_THEIRS, *(rf"(?<![\w/\\.-])(?:{re.sub(r'[?]P<[a-z]+>', '?:', one)})(?![\w-])" for one in _PHRASES)])
)

_ROUTINE = re.compile(
    r"(Text|Features|Ids|Labels|Suggestions|Classes|New classes|Also shown to annotators"
    r"|Kept for the output.*?|Not a feature): "
    r"|Added |Took back |Pending again|Restored |The journal (is sound|that was there)|Another annotator disagrees"
    r"|.*: [\d,]+ suggestions? saved|Dropped the suggestions|.* has answered all of the"
    r"|Marked [\d,]+ of the model's"
    r"|Kept .* as the gold set|Kept out of the batches|Dropped the gold set|Measuring on |A model holds none"
    r"|Labels that differ only|The texts are not all English \(.*\), so|The CSV has|"
    r"The texts are too long for|The labels in .* count as people's|Waiting for"
    r"|There is nothing to ask|[\d,]+ of [\d,]+ rows were truncated|If \".*\" holds labels"
    r"|.*: its earlier answers now count|.*: [\d,]+ (answer|label)s? saved(?!.*(out of date|retracted))"
)
"""The notes that mean no loss and no doubt. Any other is also a warning."""
_SLOW_SECONDS = 1.5


def in_python(message: str) -> str:
    """With arguments and methods in place of flags and commands."""

    def reworded(found: re.Match[str]) -> str:
        for phrase, ours in _PHRASES.items():
            if parts := re.compile(phrase).fullmatch(message, *found.span()):
                word = parts.groupdict().get("word")
                return ours.format_map(parts.groupdict() | ({"word": repr(shlex.split(word)[0])} if word else {}))
        return found[0]

    return _NEXT.sub(reworded, message)


@contextmanager
def translated(notes: list[str] | None = None) -> Iterator[list[str]]:
    """Run the core for a Python caller. `notes` ends up with what it logged, and what was added to the yielded list."""
    told, thread, level = list[str](), threading.get_ident(), progress.log.level

    def keep(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            told.append(record.getMessage())
        return record.thread != thread

    progress.show_on(_bar)
    progress.log.addFilter(keep)
    progress.log.setLevel(logging.INFO)
    try:
        yield told
    except UserError as error:
        error.args = ("\n".join(map(in_python, str(error).split("\n"))),)
        raise error.with_traceback(None) from None  # The core's frames would only bury the message.
    finally:
        progress.log.removeFilter(keep)
        progress.log.setLevel(level)
        if notes is not None:
            notes[:] = map(in_python, told)
    for note in dict.fromkeys(told):
        if not _ROUTINE.match(note):
            warnings.warn(in_python(note), DataWarning, stacklevel=4)


@contextmanager
def _bar(description: str, total: float) -> Iterator[progress.Advance]:
    is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    shape = "{desc} {bar} {percentage:.0f}%, {remaining} left"
    # All on one line, because a notebook cannot move the cursor up.
    with tqdm(
        None, description, total, leave=False, position=0, bar_format=shape, delay=_SLOW_SECONDS, disable=not is_watched
    ) as bar:
        yield bar.update
