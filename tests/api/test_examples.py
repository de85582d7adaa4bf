import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]


def test_the_notebook_runs_from_a_frame_to_a_pipeline(tmp_path, monkeypatch):
    for name in ("TMPDIR", "IPYTHONDIR", "JUPYTER_DATA_DIR"):  # The last hides any kernel but this environment's.
        monkeypatch.setenv(name, str(tmp_path))
    notebook = nbformat.read(ROOT / "examples" / "dataframe_to_pipeline.ipynb", 4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    NotebookClient(notebook, timeout=900).execute(cwd=tmp_path)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.text for output in outputs if output.output_type == "stream")
    bar = re.compile(r"%, .* left|%\|")  # Ours, and that of the Hub's client, which downloads on a new machine.
    assert [line for line in printed.splitlines() if line.strip() and not bar.search(line)] == []
    assert any("120 labelled" in output.get("data", {}).get("text/html", "") for output in outputs)
    assert float(outputs[-1].data["text/plain"]) > 0.7


@pytest.mark.parametrize(("page", "count"), [("README.md", 1), ("docs/python.md", 3)])
def test_the_manuals_code_works_as_typed(page, count, messages, tmp_path, monkeypatch):
    """The test plays the person who is asked for each label."""
    rows = messages[messages["label"] != "refund"][:80]
    rows[["text"]].to_csv(tmp_path / "messages.csv", index=False)
    monkeypatch.chdir(tmp_path)
    names = {"input": dict(zip(rows["text"] + ": ", rows["label"], strict=True)).get}
    exec("".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[:count]), names)
    assert (names["classified"]["prediction"] == list(rows["label"])).mean() > 0.85
    assert (tmp_path / "model" / "MLmodel").exists()
