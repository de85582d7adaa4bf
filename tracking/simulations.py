"""How a simulation's runs are named and described in MLflow."""

from collections.abc import Mapping
from typing import Any

from bemps.tracking.runs import Run


def curve_run(manifest: Mapping[str, Any], strategy: str, seed: int) -> Run:
    return _run(manifest, f"{strategy} · seed {seed}", strategy=strategy, seed=seed)


def report_run(manifest: Mapping[str, Any]) -> Run:
    return _run(manifest, "report")


def _run(manifest: Mapping[str, Any], name: str, **params: Any) -> Run:
    title = " · ".join(filter(None, [manifest["variant"], name]))
    params |= manifest["settings"] | {"data_hash": manifest["data_hash"]}
    return Run(manifest["dataset"], title, manifest["id"], params)
