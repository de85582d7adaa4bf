"""The Prefect flows. Each can be called from a script or from another flow, with no server set up."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bemps.flows.project import advance
    from bemps.flows.simulation import compare, run_grid, simulate

__all__ = ["advance", "compare", "run_grid", "simulate"]


def __getattr__(name: str) -> Any:
    """Load on first use, so that the server can be starting while torch is imported."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("bemps.flows.project" if name == "advance" else "bemps.flows.simulation"), name)
