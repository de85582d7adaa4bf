import csv
import logging
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from prefect import get_client
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter

from bemps import flows
from bemps.flows.embedded import prefect_api
from bemps_core.data.sources import read_split
from bemps_core.data.write import write_output
from bemps_core.errors import UserError
from bemps_core.progress import log
from bemps_core.project.journal import classes
from bemps_core.project.project import Project
from bemps_core.project.rows import create
from bemps_core.settings import Settings

TEXTS = [
    *("=1+1", "+SUM(A1)", "-cmd|' /C calc'!A0", "@home", "＝1", "#N/A", "a\x00b\x1b[2Jc\x07", "one\rtwo", "one\r\n=2"),
    *("_x000D_ and _x0041_", "😀" * 20_000, "long " * 8000),
]
CLASSES = ["=HYPERLINK(1)", "<b>[x](http://127.0.0.1)</b>", "[red]{a}"]


@pytest.fixture
def odd(make):
    rows = pd.DataFrame({"id": [f"={n}" for n in range(len(TEXTS))], "=head": TEXTS, "x": range(len(TEXTS))})
    rows.to_parquet(path := make(rows[["id", "x"]]).folder / "odd.parquet")
    return make(path, CLASSES, feature_columns=["=head", "x"], batch_size=len(TEXTS), trees=3)


@pytest.mark.parametrize("form", ["xlsx", "csv"])
def test_a_batch_holds_no_formula_and_comes_back_whole(odd, form):
    [batch] = odd.next(format=form)
    if form == "xlsx":
        cells = [cell for sheet in openpyxl.load_workbook(batch) for row in sheet.rows for cell in row]
        assert {cell.data_type for cell in cells if isinstance(cell.value, str)} == {"s"}
        assert max(len(str(cell.value).encode("utf-16-le")) for cell in cells) <= 2 * 32_767
        assert sum(bool(cell.comment) for cell in cells) == 2  # Those that a row is too low for.
        odd.fill(batch, lambda row: CLASSES[1])
    else:
        with batch.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.reader(file))
        assert len(rows) == len(TEXTS) + 1
        assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@＝"))]
        with batch.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([rows[0], *([*row[:-2], CLASSES[0], ""] for row in rows[1:])])
    assert not odd.add_files(batch).problems
    assert list(odd.labels.values()) == [CLASSES[form == "xlsx"]] * len(TEXTS)


def test_a_workbook_says_what_it_cut_and_keeps_the_rest(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(log, "propagate", True)
    others = [float("inf"), pd.Timestamp("1850-01-02"), 10**16 + 1]
    write_output([pd.DataFrame({"text": TEXTS[-3:], "other": others})], tmp_path / "out.xlsx")
    back = read_split(tmp_path / "out.xlsx").frame
    assert (back["text"][0], back["text"][1][-2:], back["text"][2][-1]) == (TEXTS[-3], "😀…", "…")
    assert list(back["other"]) == ["inf", "1850-01-02 00:00:00", "10000000000000001"]
    assert "2 cells" in caplog.text


def test_a_class_has_no_control_character_and_a_description_spoils_no_config(odd):
    with odd.project.journal.writing() as (state, record):
        with pytest.raises(UserError, match="control character"):
            classes.add_class(state, record, "a\x1bb")
        classes.add_class(state, record, "$5 to $9")
        classes.describe_class(state, record, CLASSES[0], "bell\x07")
    [tasks] = odd.next(format="label-studio")
    choices = [choice.attrib for choice in ElementTree.parse(tasks.with_suffix(".xml")).iter("Choice")]
    assert [choice.get("alias", choice["value"]) for choice in choices] == [*CLASSES, "$5 to $9", "skip"]
    assert not any("$" in choice["value"] for choice in choices)  # Label Studio would look it up in the task.


def test_no_control_code_reaches_a_terminal(odd, bemps, caplog, monkeypatch):
    (answers := odd.folder / "a\x1b[2J.csv").write_text("id,label,note\n=1,\x1b]0;title\x07," + "a note " * 99)
    done = bemps("add-labels", odd.project.path, answers, "--force", status=2)
    assert "title" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr
    assert "[red]{a}" in bemps("status", odd.project.path).stdout
    monkeypatch.setattr(log, "propagate", True)
    with caplog.at_level(logging.INFO):
        log.warning("%s", "a\x1bb")
    assert caplog.messages == ["a b"]


def test_names_are_only_text_in_runs_artifacts_and_the_report(odd):
    name = "{state} <i>100% & [a](b) 'x\""
    create(folder := odd.folder / name, str(odd.rows), Settings(feature_columns=["x"], batch_size=2), CLASSES)
    odd.project = Project(folder)
    odd.add({f"={n}": CLASSES[n % 3] for n in range(6)})
    with prefect_api():
        flows.advance(folder)
        with get_client(sync_client=True) as client:
            names = [f"{name} · advance", f"{name} · margin · round 1"]
            runs = client.read_flow_runs(flow_run_filter=FlowRunFilter(name={"any_": names}))
            of_runs = ArtifactFilter(flow_run_id={"any_": [run.id for run in runs]})
            [artifact] = client.read_artifacts(artifact_filter=of_runs)
    assert sorted(run.name for run in runs) == names
    shown = MarkdownIt().render(artifact.data)
    assert shown.count("<a ") == 1  # MLflow's.
    for page in (shown, odd.project.report.read_text()):
        assert "&lt;b&gt;[x]" in page
        assert "<b>[x]" not in page
        assert "<i>100" not in page
