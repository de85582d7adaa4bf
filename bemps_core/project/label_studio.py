"""Label Studio's tasks and labelling config."""

import json
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import pandas as pd

from bemps_core.data.workbooks import NOT_IN_XML
from bemps_core.project.classes import SKIP

ID = "bemps_id"
"""Its CSV and JSON-MIN exports put their own task number in `id`."""
SHEET = "bemps_batch"
"""One of its projects can hold every batch, and so the same row twice."""


def tasks(rows: pd.DataFrame) -> str:
    """`rows` has `id`, `SHEET`, perhaps `text`, and the columns to show with it."""

    def data(row: dict[str, Any]) -> dict[str, Any]:
        top = {name: row.pop(name) for name in ("id", "text", SHEET) if name in row}
        return top | {ID: top["id"], "fields": row or {"id": top["id"]}}

    records = json.loads(rows.to_json(orient="records", date_format="iso", double_precision=15))
    return json.dumps([{"data": data(row)} for row in records], indent=1, ensure_ascii=False)


def config(columns: list[str], classes: Mapping[str, str]) -> str:
    """It suits every batch of a project, so the table is there even when only a second look would fill it."""
    view, target = Element("View"), "text" if "text" in columns else "fields"
    if "text" in columns:
        SubElement(view, "Text", name="text", value="$text")
    SubElement(view, "Table", name="fields", value="$fields")
    if len(classes) > 10:
        SubElement(view, "Filter", name="filter", toName="label", minlength="1")
    if classes:
        choices = SubElement(view, "Choices", name="label", toName=target, choice="single")
        for name, description in {**classes, SKIP: "Never ask this again"}.items():
            # It takes a $ in a value for a field of the task, and exports an alias in the value's place.
            alias = {"alias": name} if "$" in name else {}
            SubElement(choices, "Choice", alias, value=name.replace("$", "＄"), hint=description)
    else:
        SubElement(view, "TextArea", name="label", toName=target, maxSubmissions="1", placeholder="Class")
    SubElement(view, "TextArea", name="note", toName=target, maxSubmissions="1", editable="true", placeholder="Note")
    indent(view)
    return NOT_IN_XML.sub("", tostring(view, encoding="unicode")) + "\n"
