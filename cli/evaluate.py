"""`evaluate`, and its figures on the terminal."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from bemps.cli.display import out, print_table, say, showing_progress
from bemps.cli.results import with_answers
from bemps.cli.servers import OnDemandRunner
from bemps.cli.status import print_lines
from bemps_core.data.write import check_output, write_output
from bemps_core.errors import UserError, counted
from bemps_core.evaluation.intervals import with_interval
from bemps_core.gold.figures import class_table, evaluate_model
from bemps_core.gold.rows import GoldSource
from bemps_core.gold.summary import WRONG_COLUMNS, headline
from bemps_core.storage.exported import is_model

_MOST_CLASSES, _MOST_PAIRS, _MOST_WRONG = 12, 10, 5
_NAME_WIDTH = 20
"""The least room for the classes' names, beside a matrix."""


def evaluate(
    source: Path,
    gold: GoldSource | None,
    keep: bool,
    as_json: bool,
    wrong: Path | None,
    classes: Path | None,
    force: bool,
) -> None:
    files = [path for path in (wrong, classes) if path]
    named = [path.resolve() for path in files] + ([Path(gold.data).expanduser().resolve()] if gold else [])
    if len(set(named)) < len(named):
        raise UserError("FILE, --out and --by-class must each name a file of its own.")
    for path in files:
        check_output(path, force)
    with ExitStack() as stack:
        project = None if is_model(source) else stack.enter_context(with_answers(source))
        stack.enter_context(showing_progress())
        if project:
            facts = project.evaluate(gold, keep, stack.enter_context(OnDemandRunner()))
        elif gold and not keep:
            from bemps_core.model import Model

            facts = evaluate_model(Model.open(source), gold)
        else:
            raise UserError(f"{source} is a model, and only a project keeps a gold set. Name a FILE, without --keep.")
        if as_json:
            print(json.dumps(facts, indent=2))
        else:
            print_figures(facts)
        if wrong:
            write_output([pd.DataFrame(facts["wrong"] or {name: [] for name in WRONG_COLUMNS})], wrong, force)
            say(f"Wrote {counted(len(facts['wrong']), 'wrong row')} to {wrong.resolve()}")
        if classes:
            write_output([class_table(facts)], classes, force)
            say(f"Wrote the figures by class and the confusion matrix to {classes.resolve()}")


def print_figures(facts: dict[str, Any]) -> None:
    print_lines(*headline(facts), style="bold")
    print_lines(*facts["notes"], style="yellow")
    if not facts["n"]:
        return
    _print_classes({name: one for name, one in facts["by_class"].items() if one["f1"] is not None})
    if wrong := facts["wrong"]:
        _print_confusion(facts["confusion"])
        which = ". These are the ones that it was surest of, and --out FILE writes all" * (len(wrong) > _MOST_WRONG)
        print_lines("", f"It is wrong on {counted(len(wrong), 'row')}{which}:")
        for row in wrong[:_MOST_WRONG]:
            where = f"Data row {row['row']}" + (f", id {row['id']}" if row["id"] else "")
            cells = {name: cell for name, cell in row.items() if name not in WRONG_COLUMNS and cell}
            shown = cells["text"] if list(cells) == ["text"] else ", ".join(map(" ".join, cells.items()))
            print_lines(f'  {where} is "{row["label"]}", and it said "{row["prediction"]}" ({row["confidence"]:.0%}).')
            print_lines(f"    {shown if len(shown) <= 110 else shown[:107] + '...'}", style="dim")


def _print_classes(classes: dict[str, dict[str, Any]]) -> None:
    def worded(share: dict[str, Any] | None) -> str:
        return with_interval(share["value"], share["low"], share["high"]) if share else "-"

    names = list(classes)
    if len(names) > _MOST_CLASSES:
        print_lines(
            "", f"The weakest of the {len(names):,} classes. --by-class FILE writes all, with the whole matrix."
        )
        names = sorted(names, key=lambda name: classes[name]["f1"])[:_MOST_CLASSES]
    rows = [
        [name, f"{one['n']:,}", worded(one["precision"]), worded(one["recall"]), f"{one['f1']:.2f}"]
        for name, one in zip(names, map(classes.__getitem__, names), strict=True)
    ]
    print_table(["Class", "Rows", "Precision", "Recall", "F1"], rows, texts=1)
    print_lines("Precision is how often the model is right when it names a class.", style="dim")
    print_lines("Recall is how many of the class's rows it finds.", style="dim")


def _print_confusion(confusion: dict[str, dict[str, int]]) -> None:
    """The matrix if it fits, with numbers for names if need be; or else its largest cells off the diagonal."""
    matrix = pd.DataFrame(confusion).T
    matrix = matrix.loc[is_met := (matrix.sum(axis="index") + matrix.sum(axis="columns")) > 0, is_met]
    names, digits = list(matrix), max(2, len(f"{matrix.max(axis=None):,}"))
    if len(names) > _MOST_CLASSES or len(names) * (digits + 2) > out.width - _NAME_WIDTH:
        cells = matrix.stack().loc[lambda cells: [label != said for label, said in cells.index]]
        largest = cells[cells > 0].sort_values(ascending=False, kind="stable")[:_MOST_PAIRS]
        print_lines("", f"The commonest confusions, which make up {largest.sum():,} of the {cells.sum():,} mistakes:")
        print_table(["Class", "Taken for", "Rows"], [[*pair, f"{count:,}"] for pair, count in largest.items()], texts=2)
        return
    header = names
    if max(map(len, names)) + sum(max(len(name), digits) + 2 for name in names) > out.width:
        header = [str(number) for number in range(1, len(names) + 1)]
        names = [f"{number:>2} {name}" for number, name in zip(header, names, strict=True)]
    print_lines("", "Each line is a class of the gold set, and each column is what the model said:")
    counts = ([f"{count:,}" if count else "." for count in row] for row in matrix.to_numpy())
    print_table(["Class", *header], [[name, *row] for name, row in zip(names, counts, strict=True)], texts=1)
