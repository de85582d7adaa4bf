"""Label rows in Chromium at a steady pace, and time the page while rounds run behind it.

    python benchmarks/page_latency.py DATA/ag_news/train.parquet

Targets: the next row within 100 ms at the 99th percentile, and a queue that never runs dry.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from bemps_core.project.project import Project
from bemps_core.settings import Settings

# From the key's own time stamp to the end of the first frame that has another row; and to the word Saved.
STOPWATCH = """() => {
  window.times = { shown: [], saved: [] };
  const [row, saved] = ["#row", "#saved"].map((name) => document.querySelector(name));
  addEventListener("keydown", ({ timeStamp }) => {
    const before = row.dataset.id;
    const watch = (name, isDone) => requestAnimationFrame(() =>
      isDone() ? setTimeout(() => times[name].push(performance.now() - timeStamp)) : watch(name, isDone));
    watch("shown", () => row.dataset.id && row.dataset.id !== before);
    watch("saved", () => saved.textContent === "Saved");
  }, true);
}"""


def label(project: Project, keys: dict[str, str], rows: int, pace: float) -> dict[str, list[float]]:
    command = [sys.executable, "-m", "bemps.cli", "label", str(project.path), "--no-browser", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(server.stdout.readline().strip())
            page.keyboard.press("Enter")
            page.evaluate(STOPWATCH)
            start = time.monotonic()
            for number in range(1, rows + 1):
                row = page.locator('#row:not([data-id=""])').get_attribute("data-id")
                time.sleep(max(0, start + number * pace - time.monotonic()))
                page.keyboard.press(keys[row])
            page.wait_for_timeout(1000)
            return page.evaluate("times")
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="Parquet with text and label, in at most nine classes")
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--pace", type=float, default=1, help="Seconds a row")
    arguments = parser.parse_args()
    data = pd.read_parquet(arguments.data)
    classes, ids = sorted(set(data["label"])), [f"row{number}" for number in range(len(data))]
    keys = {row: str(classes.index(name) + 1) for row, name in zip(ids, data["label"], strict=True)}
    with tempfile.TemporaryDirectory() as folder:
        data[["text"]].assign(id=ids).to_parquet(rows := Path(folder, "rows.parquet"))
        project, _ = Project.create(Path(folder, "job"), str(rows), Settings(preset="fast"), classes)
        times = label(project, keys, arguments.rows, arguments.pace)
        state = project.journal.read()

    for name, values in times.items():
        middle, high = np.percentile(values, [50, 99])
        print(
            f"{name}: {len(values)} rows, ms: median {middle:.0f}, 99th percentile {high:.0f}, most {max(values):.0f}"
        )
    # The page fills in with random rows when it has no batch, so those show when the queue was dry.
    fillers = [sheet for sheet in state.sheets.values() if set(sheet.reasons.values()) == {"random"}]
    first, later = (
        sum(len(one.reasons) for one in fillers if bool(one.batch) == is_later) for is_later in (False, True)
    )
    print(f"{len(state.labels)} labels and {state.round} rounds on a pool of {len(data):,}.")
    print(f"Random rows filled in: {first} before the first round's batch, and {later} after it.")


if __name__ == "__main__":
    main()
