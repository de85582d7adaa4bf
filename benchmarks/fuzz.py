"""Fuzz the readers of data and answers: each file must be read as it was written, or refused with a message.

python benchmarks/fuzz.py [--cases 6000] [--seed 0]

A failure prints its case's number, which --seed takes to run it again, and keeps its file.
"""

import argparse
import csv
import io
import json
import random
import shutil
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from pathlib import Path

import pandas as pd
import xlwt

from bemps_core.data.dataset import load_dataset
from bemps_core.data.sources import read_split
from bemps_core.data.values import as_text
from bemps_core.data.write import write_output
from bemps_core.errors import UserError
from bemps_core.project.project import Project
from bemps_core.settings import Settings

CLASSES = ["billing", "delivery", "password"]
WORDS = "my parcel is late and the card was charged twice so please help".split()  # noqa: SIM905
ODD = [*",;|\t\n\"'`~\\ ", '""', "é", "£5", "日本語", "שלום", "😀", "007", "1,5", "NA", "null", "<b>", "_x000D_", "1e5"]
BYTES = [
    b"\0",
    b'"',
    b",",
    b"\n",
    b"\r",
    b"\xff",
    b"{",
    b"]",
    b"<",
    b"&",
    b"-1",
    b"9" * 20,
    b"\\ud800",
    b"\xef\xbb\xbf",
]
VALUES = [None, True, -1, 1e999, 2**70, "", "\ud800", "\0", [], {}, [[1], 2], ["\ud800"], {"a": {"b": []}}, [None]]
FORMATS = [".csv", ".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet"]
ONLY_READ = [".xls", ".ods", ".csv.gz", ".csv.zip"]


def table(chance):
    def text():
        return "".join(chance.choice(ODD) if chance.random() < 0.15 else f"{word} " for word in chance.sample(WORDS, 7))

    rows = [(f"t{chance.getrandbits(40):x}", f"so {text()}", CLASSES[n % 3]) for n in range(chance.randint(6, 30))]
    return pd.DataFrame(rows, columns=["id", "text", "label"])


def save(frame, path, chance):
    """As some program might."""
    if path.suffix in (".gz", ".zip"):
        return frame.to_csv(path, index=False)
    if path.suffix in (".xls", ".ods"):
        return save_other_workbook(frame, path)
    if path.suffix not in (".csv", ".tsv"):
        return write_output([frame], path, force=True)
    writer = csv.writer(
        text := io.StringIO(),
        delimiter="\t" if path.suffix == ".tsv" else chance.choice(",;|\t"),
        quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=chance.choice(["\n", "\r\n"]),
    )
    writer.writerows([*chance.choice([[], [["An export"], []]]), list(frame), *frame.to_numpy().tolist()])
    path.write_bytes(text.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])))


def save_other_workbook(frame, path):
    cells = frame.map(lambda cell: str(cell) if isinstance(cell, list) else cell)
    if path.suffix == ".ods":
        return cells.to_excel(path, index=False, engine="odf")
    sheet = (book := xlwt.Workbook()).add_sheet("Rows")
    for number, row in enumerate([list(cells), *cells.to_numpy().tolist()]):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell)
    book.save(path)


def damaged(content, chance):
    for _ in range(chance.randint(1, 3)):
        at, size = chance.randrange(len(content) + 1), chance.randint(0, 8)
        new = chance.choice([b"", chance.choice(BYTES), chance.randbytes(size), content[at : at + size] * 2])
        content = content[:at] + new + (content[at + size :] if chance.random() < 0.95 else b"")
    return content


def damage_inside(path, chance):
    """So that the damage gets past the format's own checks."""

    def changed(value):
        if chance.random() < 0.02:
            return chance.choice(VALUES)
        if isinstance(value, dict):
            return {key: changed(inner) for key, inner in value.items() if chance.random() > 0.01}
        return list(map(changed, value)) if isinstance(value, list) else value

    if path.suffix == ".json":
        path.write_text(json.dumps(changed(json.loads(path.read_bytes()))))
    elif path.suffix in (".xlsx", ".ods"):
        with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
            hit = chance.choice([*old.namelist(), *["xl/worksheets/sheet1.xml", "content.xml"] * 9])
            for name in old.namelist():
                new.writestr(name, damaged(old.read(name), chance) if name == hit else old.read(name))
    else:
        path.write_bytes(damaged(path.read_bytes(), chance))


def project(frame, folder):
    frame[["id", "text"]].to_parquet(rows := folder / "pool.parquet")
    return Project.create(folder / "job", str(rows), Settings(model="any"), CLASSES)[0]


def whole_data(path, chance):
    save(frame := table(chance), path, chance)
    assert read_split(path).frame.apply(as_text).equals(frame.apply(as_text)), "Misread"


def damaged_data(path, chance):
    frame = table(chance)
    if chance.random() < 0.5:
        frame = frame.drop(columns="text").assign(size=frame.index / 4, vector=[[0.5, n] for n in frame.index])
    save(frame, path, chance)
    damage_inside(path, chance)
    if chance.random() < 0.5:
        return load_dataset(str(path))
    job, _ = Project.create(path.parent / "job", str(path), Settings())
    job.add_data(str(path))
    write_output([job.labels()], path.with_name(f"out{chance.choice(FORMATS)}"), force=True)


def damaged_answers(path, chance):
    job = project(frame := table(chance), path.parent)
    if path.suffix == ".json" and chance.random() < 0.7:
        tasks = [
            {"data": {"id": row, "text": text}, "annotations": [{"result": [{"value": {"choices": [label]}}]}]}
            for row, text, label in frame.to_numpy()
        ]
        path.write_text(json.dumps(tasks))
    else:
        save(frame, path, chance)
    damage_inside(path, chance)
    problems, state = job.add_labels([path], force=True).problems, job.journal.read()
    saved = {(row, state.classes.names[number]) for row, number in state.labels.items()}
    # Parquet has no checksum, so a changed index is simply another file.
    assert path.suffix == ".parquet" or saved <= set(zip(frame["id"], frame["label"], strict=True)), "Misplaced"
    if problems:
        raise UserError(problems[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=6000)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first case")
    arguments, counts, slowest = parser.parse_args(), Counter(), 0
    for number in range(arguments.seed, arguments.seed + arguments.cases):
        chance, target = random.Random(number), [whole_data, damaged_data, damaged_answers][number % 3]
        path, outcome, start = (
            Path(tempfile.mkdtemp(), f"a{chance.choice(FORMATS + ONLY_READ)}"),
            "read",
            time.monotonic(),
        )
        try:
            target(path, chance)
        except UserError:
            outcome = "refused"
        except Exception:
            print(f"Case {number}, {path}: {traceback.format_exc(-2)}", file=sys.stderr)
            outcome = "FAILED"
        if outcome != "FAILED":
            shutil.rmtree(path.parent)
        counts[f"{target.__name__.replace('_', ' ')}, {outcome}"] += 1
        slowest = max(slowest, time.monotonic() - start)
    print(*(f"{name}: {count:,}" for name, count in sorted(counts.items())), f"Slowest: {slowest:.1f} s", sep="\n")
    sys.exit(any("FAILED" in name for name in counts))


if __name__ == "__main__":
    main()
