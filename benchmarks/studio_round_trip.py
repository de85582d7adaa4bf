"""Take a project through a real Label Studio, with one of its projects for every batch.

pip install label-studio   # in an environment of its own
label-studio start --internal-host 127.0.0.1 --user-token TOKEN --enable-legacy-api-token --username ... --password ...
python benchmarks/studio_round_trip.py http://127.0.0.1:8080 TOKEN

For each export format it answers a batch with some mistakes, and then a second look, half at a time. It stops at the
first label or count that is wrong.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import httpx
import pandas as pd

from bemps_core.project.project import Project
from bemps_core.settings import Settings
from bemps_core.simulation.config import SAMPLE

CLASSES = ["billing", "delivery", "login"]
FORMATS = {"JSON": ".json", "JSON_MIN": ".json", "CSV": ".csv"}


class Studio:
    def __init__(self, client, config):
        self.client = client
        self.number = self.call("POST", "projects", json={"title": "bemps", "label_config": config}).json()["id"]

    def call(self, method, path, **options):
        reply = self.client.request(method, f"/api/{path}", **options)
        assert reply.is_success, reply.text
        return reply

    def load(self, path):
        """Import a batch, and give each task's number with its text."""
        tasks = json.loads(path.read_bytes())
        reply = self.call("POST", f"projects/{self.number}/import?return_task_ids=true", json=tasks)
        return list(zip(reply.json()["task_ids"], (task["data"]["text"] for task in tasks), strict=True))

    def annotate(self, task, label):
        result = [{"from_name": "label", "to_name": "text", "type": "choices", "value": {"choices": [label]}}]
        self.call("POST", f"tasks/{task}/annotations", json={"result": result})

    def export(self, form, folder):
        path = folder / f"export-{len(list(folder.iterdir()))}{FORMATS[form]}"
        path.write_bytes(self.call("GET", f"projects/{self.number}/export?exportType={form}").content)
        return path


def round_trip(client, form, folder):
    from bemps.flows import advance

    rows = pd.read_csv(SAMPLE).query("label in @CLASSES").head(120)
    truth = dict(zip(rows["text"], rows["label"], strict=True))
    rows[["text"]].to_csv(folder / "rows.csv", index=False)
    settings = Settings(format="label-studio", model="sentence-transformers/all-MiniLM-L6-v2", random_share=0)
    project, _ = Project.create(folder / "job", str(folder / "rows.csv"), settings, CLASSES)

    def take_in(*forms):
        for one in forms:
            assert not (outcome := project.add_labels([studio.export(one, folder)])).problems, outcome
        return project.labels().set_index("text")["label"], len(project.journal.read().pending)

    [batch] = advance(project.path)
    studio = Studio(client, batch.with_suffix(".xml").read_text())
    for place, (task, text) in enumerate(first := studio.load(batch)):
        studio.annotate(task, CLASSES[CLASSES.index(truth[text]) - (place < 5)])
    labels, pending = take_in(form)
    assert ((labels != labels.index.map(truth)).sum(), len(labels), pending) == (5, len(first), 0)

    [second_look] = advance(project.path, second_look=True)
    assert second_look.with_suffix(".xml").read_text() == batch.with_suffix(".xml").read_text()
    again = studio.load(second_look)
    assert take_in(form)[1] == len(again) > 1, "An old annotation was taken for the second look"
    for done, (task, text) in enumerate(again, 1):
        studio.annotate(task, truth[text])
        if done in (len(again) // 2, len(again)):
            labels, pending = take_in(form)
            assert (labels[text], pending) == (truth[text], len(again) - done)
    labels, _ = take_in(*FORMATS)
    assert all(labels[text] == truth[text] for _, text in again)
    assert len(project.answers()) == len(first) + len(again), "An answer was saved twice"
    print(f"{form}: {len(first)} answers and a second look at {len(again)} came back right, once each.")


def main():
    address, token = sys.argv[1:]
    headers = {"Authorization": f"Token {token}"}
    with (
        tempfile.TemporaryDirectory() as scratch,
        httpx.Client(base_url=address, headers=headers, trust_env=False, timeout=300, follow_redirects=True) as client,
    ):
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
        from bemps.flows.embedded import prefect_api

        with prefect_api():
            for form in FORMATS:
                (folder := Path(scratch, form)).mkdir()
                round_trip(client, form, folder)


if __name__ == "__main__":
    main()
