import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest

from bemps_core import select
from bemps_core.acquisition.strategies import STRATEGIES
from bemps_core.data import limits
from bemps_core.settings import Settings

ROOT = Path(__file__).parents[1]


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(("page", "place", "size"), [("README.md", -1, 50), ("docs/strategies.md", 0, 10)])
def test_the_example_of_select_chooses_a_batch(page, place, size):
    names = {}
    exec(examples(page)[place], names)
    assert len(set(names["rows"])) == size


@pytest.mark.parametrize("plugin", ["spread", "spherical"])
def test_the_example_plugins_choose_a_batch(plugin):
    names = {}
    exec("".join(examples("docs/strategies.md")), names)
    assert len(set(select(names[plugin], 7, probs=names["probs"]))) == 7


def test_the_readmes_commands_work_as_typed(messages, tmp_path):
    """The test plays the colleagues, who answer each workbook that is printed."""
    rows = messages[messages["label"] != "refund"]
    truth = dict(zip(rows["text"], rows["label"], strict=True))
    rows[["text"]].to_csv(tmp_path / "messages.csv", index=False)
    rows[:80].to_csv(tmp_path / "tickets.csv", index=False)
    (tmp_path / "returned").mkdir()
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "BROWSER": "true"}
    lines = [line for block in examples("README.md", "sh") for line in block.splitlines() if line.startswith("bemps")]
    for line in lines:
        with subprocess.Popen(
            f"exec {line}", shell=True, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True
        ) as run:
            if line.startswith("bemps label"):
                assert httpx.get(run.stdout.readline().strip(), trust_env=False, timeout=60).is_success
                run.terminate()
            printed = run.stdout.read().splitlines()
        assert run.returncode == 0, line
        for path in (Path(one) for one in printed if "batches/" in one):
            batch = pd.read_excel(path)
            batch.assign(label=batch["text"].map(truth)).to_excel(tmp_path / "returned" / path.name, index=False)

    assert (pd.read_excel(tmp_path / "classified.xlsx")["prediction"] == list(truth.values())).mean() > 0.9
    assert len(pd.read_csv(tmp_path / "labels.csv")) == 50
    assert (tmp_path / "model" / "MLmodel").exists()
    curves = pd.read_parquet(tmp_path / "runs" / "tickets" / "curves.parquet")
    assert set(curves["strategy"]) == {"core-mse-joint", "random", "badge", "margin"}


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_setting_limit_and_strategy_is_listed():
    files, reference, strategies = (
        (ROOT / "docs" / f"{name}.md").read_text() for name in ("files", "reference", "strategies")
    )
    stated = [f"{one.most:,} {one.unit}" for one in vars(limits).values() if isinstance(one, limits.Limit)]
    assert [one for one in stated if one not in files] == []
    assert [name for name in Settings.model_fields if f"`{name}`" not in reference] == []
    assert [name for name in STRATEGIES if f"`{name}`" not in strategies] == []
