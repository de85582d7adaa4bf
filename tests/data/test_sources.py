import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from bemps_core.data.dataset import load_dataset
from bemps_core.data.sources import read_source
from bemps_core.errors import UserError

TEXTS = [f"this is message {i}" for i in range(10)]
FRAME = pd.DataFrame({"text": TEXTS, "label": ["a", "b"] * 5})


def test_a_folder_gives_its_name_and_both_sets(tmp_path):
    FRAME[:6].to_csv(tmp_path / "Train.csv", index=False)
    FRAME[6:].to_parquet(tmp_path / "test.parquet")
    data = load_dataset(str(tmp_path))
    assert (data.name, data.notes) == (tmp_path.name, [])
    assert data.test.inputs["text"].tolist() == TEXTS[6:]
    assert data.test.ids == ["test-1", "test-2", "test-3", "test-4"]


def test_a_folders_unlabelled_test_file_is_not_used(tmp_path):
    FRAME.to_csv(tmp_path / "train.csv", index=False)
    FRAME[["text"]].to_csv(tmp_path / "test.csv", index=False)
    assert "has no labels" in load_dataset(str(tmp_path)).notes[0]


@pytest.mark.parametrize(("names", "cause"), [([], "no train file"), (["train.csv", "train.json"], "both")])
def test_a_folder_needs_one_train_file(tmp_path, names, cause):
    for name in names:
        (tmp_path / name).touch()
    with pytest.raises(UserError, match=cause):
        load_dataset(str(tmp_path))


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return datasets


@pytest.mark.parametrize(("config", "name"), [("", "news"), (":default", "news-default")])
@pytest.mark.parametrize(("test_labels", "pool_rows"), [([0, 1] * 5, 10), ([-1] * 10, 8)])
def test_a_hub_data_set_has_class_names(tmp_path, datasets, config, name, test_labels, pool_rows):
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["no", "yes"]))
    for split, labels in {"train": [0, 1] * 5, "test": test_labels}.items():
        rows = datasets.Dataset.from_dict({"text": TEXTS, "label": labels}, features)
        rows.to_parquet(tmp_path / "news" / f"{split}.parquet")
    data = load_dataset(f"hf:{tmp_path / 'news'}{config}")
    assert (data.name, data.classes, len(data.pool.ids)) == (name, ["no", "yes"], pool_rows)


def test_a_hub_failure_is_one_line(tmp_path, datasets):
    with pytest.raises(UserError, match=r"\Ahf:.* cannot be loaded .*\Z"):
        load_dataset(f"hf:{tmp_path}")


def test_openml_names_the_label(monkeypatch):
    frame = pd.DataFrame({"x": range(10), "y": range(10), "cover": pd.Categorical(["1", "2"] * 5)})
    found = SimpleNamespace(frame=frame, target_names=["cover"], details={"name": "covertype"})
    monkeypatch.setattr("sklearn.datasets.fetch_openml", lambda data_id, as_frame: {180: found}[data_id])
    data = load_dataset("openml:180")
    assert (data.name, data.classes, list(data.pool.inputs)) == ("covertype", ["1", "2"], ["x", "y"])


def test_imblearn_gives_a_table(monkeypatch):
    found = SimpleNamespace(data=np.eye(10), target=np.array([-1, 1] * 5))
    module = SimpleNamespace(fetch_datasets=lambda filter_data: dict.fromkeys(filter_data, found))
    monkeypatch.setitem(sys.modules, "imblearn.datasets", module)
    data = load_dataset("imblearn:webpage")
    assert (data.kind, data.classes, data.pool.inputs.shape) == ("table", ["-1", "1"], (8, 10))


@pytest.mark.parametrize(
    ("source", "fix"), [("imblearn:webpage", "pip install imbalanced-learn"), ("openml:higgs", "number")]
)
def test_a_catalogue_says_what_it_needs(monkeypatch, source, fix):
    monkeypatch.setitem(sys.modules, "imblearn.datasets", None)
    with pytest.raises(UserError, match=fix):
        load_dataset(source)


def test_reading_data_imports_no_heavy_library():
    code = "import sys, bemps_core.data.dataset; assert not {'torch', 'sklearn', 'datasets'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("declared", [False, True])
def test_a_hub_csv_keeps_the_classes_none_and_na(tmp_path, datasets, declared):
    (folder := tmp_path / "set").mkdir()
    FRAME.assign(label=["None", "NA"] * 4 + ["a", None], n=["NA", *range(9)]).to_csv(folder / "train.csv", index=False)
    if declared:
        features = "  - {name: text, dtype: string}\n  - {name: label, dtype: string}\n  - {name: n, dtype: float64}"
        (folder / "README.md").write_text(f"---\ndataset_info:\n  features:\n{features}\n---\n")
    assert read_source(f"hf:{folder}").train.frame["label"].fillna("").tolist() == ["None", "NA"] * 4 + ["a", ""]


def test_a_parquet_file_gives_the_class_names_in_its_metadata(tmp_path, datasets):
    names = datasets.ClassLabel(names=["None", "yes"])
    features = datasets.Features(label=names, labels=datasets.List(names))
    datasets.Dataset.from_dict({"label": [1, 0, -1], "labels": [[0, 1], [], [1]]}, features).to_parquet(
        path := tmp_path / "a.parquet"
    )
    found = read_source(str(path)).train.frame.fillna("").to_dict("list")
    assert found == {"label": ["yes", "None", ""], "labels": [["None", "yes"], [], ["yes"]]}


@pytest.mark.parametrize(("scheme", "name"), [("", "dev"), ("", "validation"), ("hf:", "validation")])
def test_a_validation_split_is_found(tmp_path, datasets, scheme, name):
    (folder := tmp_path / "set").mkdir()
    for stem, rows in {"train-00000-of-00002": FRAME[:3], "train-00001-of-00002": FRAME[3:6], name: FRAME[6:]}.items():
        rows.to_parquet(folder / f"{stem}.parquet", index=False)
    source = read_source(f"{scheme}{folder}")
    assert (source.train.frame["text"].tolist(), source.validation.frame["text"].tolist()) == (TEXTS[:6], TEXTS[6:])


@pytest.mark.parametrize("name", ["a.csv.gz", "a.tsv.bz2", "a.jsonl.xz", "a.csv.zip", "a.csv.tar.gz"])
def test_a_compressed_file_is_the_file_inside(tmp_path, name):
    if "jsonl" in name:
        FRAME.to_json(tmp_path / name, orient="records", lines=True)
    else:
        FRAME.to_csv(tmp_path / name, index=False)
    source = read_source(str(tmp_path / name))
    assert (source.name, source.train.frame.to_dict()) == ("a", FRAME.to_dict())


def test_a_format_that_needs_seeking_can_be_compressed_too(tmp_path):
    with pa.output_stream(tmp_path / "a.parquet.zst") as file:
        file.write(FRAME.to_parquet())
    assert read_source(str(tmp_path / "a.parquet.zst")).train.frame.to_dict() == FRAME.to_dict()


def folder_of(root, names, archive=None):
    for name in names:
        (root / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "set" / name).write_text(f"The text\nof {name}\n")
    return read_source(shutil.make_archive(root / "set", archive, root / "set") if archive else str(root / "set"))


@pytest.mark.parametrize("archive", [None, "zip", "gztar"])
def test_a_folder_for_each_class_gives_labels(tmp_path, archive):
    names = ["4.txt", "billing/1.txt", "login/2024/1.md", "unlabelled/3"]
    split = folder_of(tmp_path, [*names, "README.md", "login/.DS_Store", "login/a.pdf"], archive).train
    expected = {"id": names, "text": [f"The text\nof {name}" for name in names], "label": ["", "billing", "login", ""]}
    assert split.frame.fillna("").to_dict("list") == expected
    assert '"a.pdf"' in split.notes[0]


@pytest.mark.parametrize("within", ["", "texts/"])
def test_a_folder_of_texts_alone_has_no_labels(tmp_path, within):
    assert list(folder_of(tmp_path, [f"{within}1.txt", f"{within}2.txt"]).train.frame) == ["id", "text"]


def test_train_and_test_folders_are_splits_and_not_classes(tmp_path):
    source = folder_of(tmp_path, [f"all/{split}/{name}/1.txt" for split in ("train", "test") for name in "ab"], "zip")
    assert source.train.frame["label"].tolist() == source.test.frame["label"].tolist() == ["a", "b"]


def test_a_class_may_be_called_train_and_a_text_licence(tmp_path):
    assert folder_of(tmp_path, ["bus/licence.txt", "train/1.txt"]).train.frame["label"].tolist() == ["bus", "train"]
