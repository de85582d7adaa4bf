import numpy as np
import pandas as pd
import pytest

from bemps_core.data.dataset import load_dataset
from bemps_core.data.sources import CATALOGUES, Source, Split
from bemps_core.errors import UserError

N = 30
TEXTS = [f"this is message {i}" for i in range(N)]
LABELS = ["a", "b", "c"] * 10
NUMBERS = [i + 0.25 for i in range(N)]
IDS = [f"{i:03}" for i in range(N)]
VECTORS = [[i, 0.5, -1.0] for i in range(N)]
TEXT = {"text": TEXTS, "label": LABELS}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@pytest.fixture
def save(tmp_path):
    def save(columns, extension="csv", stem="rows"):
        path = tmp_path / f"{stem}.{extension}"
        WRITERS[extension](pd.DataFrame(columns), path)
        return str(path)

    return save


def load_whole(path, **options):
    """The file as its own test set, so that the pool has every row."""
    return load_dataset(path, test=path, **options)


def noted(data, words):
    return any(words in note for note in data.notes)


@pytest.mark.parametrize("extension", WRITERS)
def test_ids_and_classes_stay_as_typed(save, extension):
    data = load_whole(save({"ID": IDS, "Text": TEXTS, "LABEL": ["NA", "None", "01"] * 10}, extension))
    assert (data.name, data.kind, data.classes, data.pool.ids) == ("rows", "text", ["01", "NA", "None"], IDS)
    assert data.pool.inputs.to_dict("list") == {"text": TEXTS}


@pytest.mark.parametrize("extension", WRITERS)
def test_rows_with_gaps_are_dropped_and_leave_the_others_alone(save, extension):
    data = load_whole(save({"text": [" ", *TEXTS[1:]], "label": [1, None, *[1, 2] * 14]}, extension))
    assert (data.classes, data.pool.ids[0]) == (["1", "2"], "row-3")
    assert noted(data, "1 row with no label")
    assert noted(data, "1 row with no text")


@pytest.mark.parametrize("extension", WRITERS)
def test_a_table_is_the_same_from_every_format_and_survives_parquet(save, tmp_path, extension):
    columns = {"x": [None, *NUMBERS[1:]], "city": ["NA", "New York", None] * 10, "member": [True, False] * 15}
    inputs = load_whole(save({**columns, "vector": VECTORS, "label": LABELS}, extension)).pool.inputs
    expected = pd.DataFrame(columns).astype({"member": float})
    inputs.to_parquet(tmp_path / "inputs.parquet")
    for frame in (inputs, pd.read_parquet(tmp_path / "inputs.parquet")):
        pd.testing.assert_frame_equal(frame.drop(columns="vector"), expected, check_index_type=True)
        np.testing.assert_array_equal(np.stack(frame["vector"]), np.float32(VECTORS), strict=True)


@pytest.mark.parametrize(
    ("columns", "options", "inputs"),
    [
        ({"Review": TEXTS, "Sentiment": LABELS}, {}, ["text"]),
        ({"Nachricht": TEXTS, "Klasse": LABELS}, {}, ["text"]),
        ({"message": TEXTS, "day": IDS, "channel": LABELS, "class": LABELS}, {}, ["text"]),
        ({**TEXT, "vector": VECTORS}, {}, ["text"]),
        ({**TEXT, "vector": VECTORS}, {"feature_columns": ["Vector"]}, ["vector"]),
        ({"": range(N), "id": IDS, "u": NUMBERS, "v": sorted(LABELS), "target": LABELS}, {}, ["u", "v"]),
        ({"PassengerId": IDS, "shop_id": [1, 2] * 15, "label": LABELS}, {}, ["shop_id"]),
        ({"x": NUMBERS, "y": NUMBERS, "label": [1, 2, 3] * 10, "label_text": LABELS}, {}, ["x", "y"]),
        ({"x": NUMBERS, "y": NUMBERS, "class": LABELS}, {}, ["x", "y"]),
        ({"x": NUMBERS, "user": [f"u{i}" for i in range(N)], "label": LABELS}, {}, ["x"]),
    ],
)
def test_columns_are_found(save, columns, options, inputs):
    data = load_dataset(save(columns), **options)
    assert (data.kind, list(data.pool.inputs)) == ("text" if inputs == ["text"] else "table", inputs)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["1,5", "1.234,25"], [1.5, 1234.25]),
        (["1,234.5", "−2e3"], [1234.5, -2000]),
        (["1.234", "2"], [1.234, 2]),
        (["N/A", "-inf"], [np.nan, np.nan]),
        (["1e300", "3"], [np.nan, 3]),
    ],
)
def test_numbers_are_read_as_people_write_them(save, cells, first):
    data = load_whole(save({"x": [*cells, *range(N - 2)], "label": LABELS}))
    np.testing.assert_array_equal(data.pool.inputs["x"][:2], first)


def test_other_columns_settle_the_decimal_mark(save):
    data = load_whole(save({"u": ["1,234"] * N, "v": ["1.234"] * N, "w": ["0,5"] * N, "label": LABELS}))
    assert data.pool.inputs.iloc[0].tolist() == [1.234, 1234, 0.5]


def test_the_test_set_takes_the_pools_columns_types_and_spellings(save):
    pool = save({"x": NUMBERS, "size": ["1", "2", "big"] * 10, "label": [" A", *LABELS[1:]]})
    test = save({"Label": ["B", "z"], "SIZE": [1, 2], "X": ["1", "2"]}, "parquet", "test")
    data = load_dataset(pool, test=test)
    assert data.test.inputs.to_dict("list") == {"x": [1.0, 2.0], "size": ["1", "2"]}
    assert (data.classes, data.test.labels) == (["a", "b", "c"], ["b", "z"])
    assert noted(data, "letter case")
    assert noted(data, "pool lacks")
    assert noted(data, "single row")


def test_test_rows_in_the_pool_are_noted(save):
    assert noted(load_whole(save(TEXT)), "30 rows also in the pool")


@pytest.mark.parametrize("inputs", [{"text": TEXTS[:10] * 3}, {"vector": VECTORS[:10] * 3}])
def test_identical_rows_stay_on_one_side(save, inputs):
    data = load_dataset(save({**inputs, "label": LABELS}))
    pool, test = ({(int(id_[4:]) - 1) % 10 for id_ in rows.ids} for rows in (data.pool, data.test))
    assert (len(data.pool.ids), len(data.test.ids), pool & test) == (24, 6, set())
    assert noted(data, "held out")


def test_samples_keep_the_order_and_ignore_the_labels(save):
    one, other = (
        load_dataset(save({"id": IDS, "text": TEXTS, "label": labels}), pool_size=10, test_size=3)
        for labels in (LABELS, sorted(LABELS))
    )
    assert (one.pool.ids, one.test.ids) == (other.pool.ids, other.test.ids)
    assert one.pool.ids == sorted(one.pool.ids) != IDS[:10]
    assert one.pool.inputs["text"].to_dict() == {i: TEXTS[int(id_)] for i, id_ in enumerate(one.pool.ids)}
    assert (len(one.pool.ids), len(one.test.ids)) == (10, 3)


def test_a_cut_keeps_every_class_name(save):
    assert load_dataset(save(TEXT), pool_size=1).classes == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        (TEXT, {"text_column": "txet"}, 'Did you mean "text"'),
        (TEXT, {"feature_columns": ["label"], "label_column": "label"}, "two purposes"),
        ({"text": TEXTS}, {}, "needs labels"),
        ({"some first message": TEXTS, "a": LABELS}, {}, "no header"),
        ({"u": NUMBERS, "v": NUMBERS, "w": LABELS}, {}, "--label-column"),
        ({"text": TEXTS, "topic": LABELS, "intent": LABELS}, {}, "--label-column"),
        ({"subject": TEXTS, "body": TEXTS, "label": LABELS}, {}, "--text-column"),
        ({"name": TEXTS, "u": NUMBERS, "v": NUMBERS, "label": LABELS}, {}, "--feature-column"),
        ({**TEXT, "user_id": IDS, "post_id": IDS}, {}, "--id-column"),
        ({**TEXT, "id": ["007", *IDS[1:]]}, {}, 'data row 8: the id "007" is a duplicate'),
        ({**TEXT, "label": ["a", "A"] * 15}, {}, "only the class"),
        ({**TEXT, "label": [None] * N}, {}, "every row has no label"),
        ({**TEXT, "label": NUMBERS}, {}, "continuous"),
        ({**TEXT, "text": ["same"] * N}, {}, "same inputs"),
        ({"text": TEXTS[:2], "label": LABELS[:2]}, {}, "too few"),
        ({"x": ["1,234"] * N, "label": LABELS}, {}, "decimals or thousands"),
        ({"x": ["About 3", *NUMBERS[1:]], "label": LABELS}, {}, 'data row 1, column "x": "About 3"'),
        ({"v": [*VECTORS[1:], [1.0]], "label": LABELS}, {}, "data row 30.*embedding"),
        ({"v": [*VECTORS[1:], [1e99, 0, 0]], "label": LABELS}, {}, "finite"),
    ],
)
def test_a_mistake_gets_one_line_with_the_file_and_the_cause(save, columns, options, cause):
    with pytest.raises(UserError, match=rf"\A.*rows\.csv.*{cause}.*\Z"):
        load_dataset(save(columns), **options)


def test_several_labels_a_row_are_refused(save):
    with pytest.raises(UserError, match="only one class"):
        load_dataset(save({**TEXT, "label": [["a", "b"]] * N}, "parquet"))


def test_a_test_set_with_other_class_names_is_refused(save):
    with pytest.raises(UserError, match="none of the pool's classes"):
        load_dataset(save(TEXT), test=save({**TEXT, "label": [0, 1] * 15}, stem="test"))


@pytest.mark.parametrize("options", [{"pool_size": 0}, {"test_size": -1}, {"test_share": 1.0}])
def test_a_size_must_make_sense(save, options):
    with pytest.raises(UserError, match="Give"):
        load_dataset(save(TEXT), **options)


def test_a_named_text_column_is_the_one_that_is_read(save):
    columns = {"subject": [f"About {text}" for text in TEXTS], "body": TEXTS, "label": LABELS}
    assert set(load_dataset(save(columns), text_column="BODY").pool.inputs["text"]) <= set(TEXTS)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["a", "b", "NULL", "n/a", "?", "-1"], ["a", "b"]),
        (["0.0", "1.0", "2.0", "-1.0", "NA", "-"], ["0", "1", "2"]),
        (["-1", "1"], ["-1", "1"]),
        (["-1", "0", "1"], ["-1", "0", "1"]),
        (["+", "-", "?"], ["+", "-"]),
        ([".", ",", "?"], [",", ".", "?"]),
        (["card.", "card.", '"card"', "card", "log-in", "log_in"], ["card", "log-in"]),
        (["C", "C#", "C++", "A", "A-", "Sci/Tech"], ["A", "A-", "C", "C#", "C++", "Sci/Tech"]),
        (["a", "b", "b", "a", "a#c", "b, a"], ["a", "b"]),
        (["['a']", '["b"]', "[]", '["a", "c"]', "a"], ["a", "b"]),
    ],
)
def test_only_what_names_one_class_is_a_class(save, labels, classes):
    assert load_whole(save({"text": TEXTS, "label": labels * (N // len(labels))})).classes == classes


def test_a_named_class_is_one_whatever_it_looks_like(save):
    data = load_whole(save({"text": TEXTS, "label": ["a", "b", "a/b", "N/A", "a."] * 6}), classes=["a/b", "N/A"])
    assert data.classes == ["N/A", "a", "a/b", "b"]


@pytest.mark.parametrize(("codes", "words"), [("label", "label_text"), ("target", "target_name")])
def test_names_beside_codes_are_the_classes(save, codes, words):
    path = save({"x": NUMBERS, codes: [0, 1, 2] * 10, words: LABELS})
    data = load_dataset(path)
    assert (data.classes, list(data.pool.inputs)) == (["a", "b", "c"], ["x"])
    assert load_dataset(path, label_column=codes).classes == ["0", "1", "2"]


def test_a_validation_split_is_the_test_set_if_no_other_has_labels(monkeypatch):
    parts = {"train": TEXT, "test": {**TEXT, "label": -1}, "validation": {"text": ["one", "two"], "label": ["a", "b"]}}
    source = Source("set", **{name: Split(name, pd.DataFrame(columns)) for name, columns in parts.items()})
    monkeypatch.setitem(CATALOGUES, "hf", lambda *_: source)
    data = load_dataset("hf:set")
    assert (len(data.pool.ids), data.test.labels) == (N, ["a", "b"])
    assert noted(data, "validation is used as the test set")


@pytest.mark.parametrize("classes", [["*", "**", "***", "****", "*****"], ["--", "-", "0", "+", "++"]])
def test_a_scale_of_marks_keeps_its_steps(tmp_path, classes):
    rows = pd.DataFrame({"text": [f"This is review {n}" for n in range(50)], "label": classes * 10})
    rows.to_csv(tmp_path / "a.csv", index=False)
    assert load_dataset(str(tmp_path / "a.csv")).classes == sorted(classes)
