"""A simulation's folder: what was run, and the tables of results, from which a run resumes."""

import json
import uuid
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from bemps_core import __version__
from bemps_core.errors import UserError
from bemps_core.evaluation.curves import ROUND_KEY, Results
from bemps_core.storage.atomic import replacing, sole, write_text

FORMAT = 1
MANIFEST = "simulation.json"
CURVES, PICKS, REPORT = "curves.parquet", "picks.parquet", "report.html"


def check_writable(folder: Path, marker: str = MANIFEST) -> None:
    """Refuse a folder in which our files would replace someone else's; `marker` is the file that makes it ours."""
    if blocker := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise UserError(f"{blocker} is a file, not a folder. Choose another --out.")
    taken = [name for name in (CURVES, PICKS, REPORT) if (folder / name).exists()]
    if (folder / marker).exists():
        _read_manifest(folder / marker)
    elif taken:
        raise UserError(f"{folder} already has a {taken[0]} that this command did not write. Choose another --out.")


def locked(folder: Path) -> AbstractContextManager[None]:
    return sole(folder / ".lock", lambda: f"Another simulation is running in {folder}. Wait, or choose another --out.")


class SimulationFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = _read_manifest(path / MANIFEST) if (path / MANIFEST).exists() else {}
        self.curves, self.picks = self._read(CURVES), self._read(PICKS)

    def claim(self, sources: dict[str, str], **facts: Any) -> None:
        """Record what runs here, unless the folder holds results that it could not be compared with.

        `sources` has a hash of the code of each strategy, and `facts` are the fields of `Results`.
        """
        old = self.manifest if len(self.curves) else {}
        new = json.loads(json.dumps({"format": FORMAT, "version": __version__, **facts}))
        if old:
            _check_comparable(self.path, old, new)
        else:
            # No round was finished, so any picks are left over from settings that nothing vouches for.
            (self.path / PICKS).unlink(missing_ok=True)
            self.picks = self._read(PICKS)
        ran = {name: source for name, source in old.get("sources", {}).items() if name in self.strategies}
        for name, source in sources.items():
            if ran.get(name, source) != source:
                raise UserError(
                    f"{self.path} holds results of {name}, whose code or model has changed. Choose another --out."
                )
        # MLflow may have a first round that was killed before it was recorded here.
        is_same = all(self.manifest.get(key) == new[key] for key in ("version", "data_hash", "settings"))
        self.manifest = {"id": self.manifest["id"] if is_same else uuid.uuid4().hex, "all_labels": None} | old
        self.update(**new, sources=ran | sources)

    def update(self, **facts: Any) -> None:
        self.manifest |= facts
        write_text(self.path / MANIFEST, json.dumps(self.manifest, indent=2))

    @property
    def strategies(self) -> set[str]:
        return {*self.curves["strategy"], *self.picks.loc[self.picks["round"] > 0, "strategy"]}

    def rows(self, strategy: str, seed: int) -> pd.DataFrame:
        return _of_run(self.curves, strategy, seed)

    def picked(self, strategy: str, seed: int) -> pd.DataFrame:
        return _of_run(self.picks, strategy, seed)

    def add_curve(self, rows: pd.DataFrame) -> None:
        self.curves = self._add(CURVES, self.curves, rows)

    def add_picks(self, rows: pd.DataFrame) -> None:
        self.picks = self._add(PICKS, self.picks, rows)

    def results(self) -> Results:
        facts = {field.name: self.manifest[field.name] for field in fields(Results) if field.name != "curves"}
        facts["settings"] = _settings(self.manifest)
        return Results(curves=self.curves, **facts)

    def _add(self, name: str, table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
        """Add the rows of one round of one run, in place of any that it had."""
        if len(table):
            kept = table[(table[ROUND_KEY] != rows[ROUND_KEY].iloc[0]).any(axis=1)]
            rows = pd.concat([kept, rows]).sort_values(ROUND_KEY, kind="stable", ignore_index=True)
        with replacing(self.path / name) as temporary:
            rows.to_parquet(temporary, index=False)
        return rows

    def _read(self, name: str) -> pd.DataFrame:
        try:
            return pd.read_parquet(self.path / name)
        except FileNotFoundError:
            return pd.DataFrame(columns=[*ROUND_KEY, "id"])
        except PermissionError:
            raise
        except (ValueError, OSError) as error:
            raise UserError(f"{self.path / name} is damaged. Delete it, and simulate again to rebuild it.") from error


def find_results(folders: Sequence[Path]) -> list[Results]:
    """The simulations in these folders, or in a grid below them."""
    found = []
    for folder in folders:
        below = (path for depth in (1, 2, 3) for path in folder.glob("*/" * depth + MANIFEST))
        manifests = [folder / MANIFEST] if (folder / MANIFEST).exists() else sorted(below)
        if not manifests:
            raise UserError(f"{folder} holds no simulation. Give a folder that bemps simulate wrote.")
        found += [SimulationFolder(path.parent).results() for path in manifests]
    return found


def _of_run(table: pd.DataFrame, strategy: str, seed: int) -> pd.DataFrame:
    return table[(table["strategy"] == strategy) & (table["seed"] == seed)]


def _read_manifest(path: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        newer, version = manifest["format"] > FORMAT, manifest["version"]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged, or bemps did not write it. Choose another folder.") from error
    if newer:
        raise UserError(f"{path} was written by a newer bemps ({version}). Upgrade to open it.")
    return manifest


def _settings(manifest: dict[str, Any]) -> dict[str, Any]:
    return {**manifest["settings"], "bemps_version": manifest["version"]}


def _check_comparable(path: Path, old: dict[str, Any], new: dict[str, Any]) -> None:
    before, now = _settings(old), _settings(new)
    if old["data_hash"] != new["data_hash"]:
        raise UserError(f"{path} holds a simulation on other rows of data. Choose another --out.")
    for key in before | now:
        if before.get(key) != now.get(key):
            raise UserError(
                f"{path} holds a simulation with {key} = {before.get(key)}, not {now.get(key)}. "
                "Use the same settings, or choose another --out."
            )
