"""The simulations behind docs/measurements.md. Each resumes if it is run again, then prints its tables.

python benchmarks/curves.py DATA_FOLDER blog forest-default
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from bemps_core.evaluation.comparison import compare
from bemps_core.report.page import columns, scope
from bemps_core.simulation.folder import find_results

TABLES = ["higgs", "webpage", "fashion_mnist", "covertype"]


def strategies(*names):
    return " ".join(f"--strategy {name}" for name in names)


RUNS = {
    "blog": {name: f"--config batch-mode-{name.replace('_', '-')} --data-folder {{data}}" for name in TABLES},
    # Only the pools are read, with a part of each held out, so that no test set chooses the default.
    "forest-default": {
        name: f"{{data}}/{name}/train.parquet --seeds 3 --pool-size 6000 --test-size 4000 --set all_labels=false "
        f"--batch-size 100 --rounds 5 --set metric={'auprc' if name == 'webpage' else 'f1_weighted'} "
        + strategies("margin", "dmbal", "badge", "core-mse", "random")
        for name in TABLES
    },
    "paper-minilm": {
        "": "{data}/pubmed_rct --config bemps-figure-2 --model sentence-transformers/all-MiniLM-L6-v2 "
        "--set learning_rate=2e-4 --set patience=2 --set patience_steps=16 --set members=3 --set all_labels=false "
        "--pool-size 2500 --test-size 500 --seeds 3 --rounds 5 " + strategies("core-mse", "badge", "random")
    },
    "paper-distilbert": {
        "": "{data}/trec --preset paper --pool-size 400 --test-size 200 --strategy core-mse "
        "--seeds 1 --rounds 2 --batch-size 25"
    },
}


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def print_tables(folder):
    comparison = compare(find_results([folder]))
    print(comparison.verdict)
    for metric, matrix in comparison.matrices.items():
        print(f"The paper's pairwise totals, {metric}: {matrix.totals}")
    for panel in comparison.panels:
        cells, source = columns(panel), next(iter(panel.sources.values()))
        ceiling = f"; all labels {source.all_labels[panel.metric]:.3f}" if source.all_labels else ""
        print(f"\n{panel.title} ({scope(panel)}{ceiling})\n")
        print_row("Strategy", *cells)
        print_row(*["---"] * (len(cells) + 1))
        for name, *row in zip(panel.series, *cells.values(), strict=True):
            print_row(f"`{name}`", *row)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds a folder with train.parquet and test.parquet for each set")
    parser.add_argument("runs", nargs="+", choices=RUNS)
    parser.add_argument("--out", type=Path, default=Path("runs"))
    parser.add_argument("--tables-only", action="store_true", help="print what has been run so far")
    arguments = parser.parse_args()
    for run in arguments.runs:
        for name, line in {} if arguments.tables_only else RUNS[run].items():
            flags = shlex.split(line.format(data=shlex.quote(str(arguments.data))))
            command = [sys.executable, "-m", "bemps.cli", "simulate", *flags, "--out", arguments.out / run / name]
            subprocess.run(command, check=True, stdout=sys.stderr)
        print_tables(arguments.out / run)


if __name__ == "__main__":
    main()
