import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from bemps_core.data.dataset import load_dataset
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
