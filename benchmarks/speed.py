"""Each speed target, as a ratio of two things timed in one run. Run it on an idle machine.

pip install -r benchmarks/requirements.txt
python benchmarks/speed.py DATA_FOLDER [STUDY...]

A study that has finished is kept in --out and only printed; delete its file to run it again.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import speed_choosing
import speed_commands
import speed_paper
import speed_peers

STUDIES = {
    "job": speed_peers.whole_job,
    "predict": speed_peers.predict,
    "paper": speed_paper.paper_round,
    "choosing": speed_choosing.against_peers,
    "classes": speed_choosing.without_peers,
    "overhead": speed_commands.overhead,
    "large": speed_commands.large_pool,
    "start": speed_commands.start_up,
    "memory": speed_commands.memory,
    "select-memory": speed_commands.select_memory,
}
"""Each takes the data folder and a scratch folder, and yields `Result`s."""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds ag_news/ and sst5/, each with train.parquet and test.parquet")
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--out", type=Path, default=Path("runs/speed"))
    arguments = parser.parse_intermixed_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    print("| What | Ours | Against | Ratio | Target | |\n| --- | --- | --- | --- | --- | --- |")
    missed = False
    for name in arguments.studies or STUDIES:
        if not (path := arguments.out / f"{name}.json").exists():
            with tempfile.TemporaryDirectory() as scratch:
                results = []
                for result in STUDIES[name](arguments.data.resolve(), Path(scratch)):
                    print(f"{result.what}: {result.ours}; {result.against}", file=sys.stderr, flush=True)
                    results.append(result)
            path.write_text(json.dumps(results))
        for *cells, is_met in json.loads(path.read_bytes()):
            print(f"| {' | '.join(cells)} | {'' if is_met else 'Missed'} |", flush=True)
            missed |= not is_met
    sys.exit("A target was missed." if missed else 0)


if __name__ == "__main__":
    main()
