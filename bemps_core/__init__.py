"""Active learning without the pipeline: `delta_q` and `select` work with any model's probabilities."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bemps_core.acquisition.delta_q import delta_q
    from bemps_core.acquisition.pool import Pool
    from bemps_core.acquisition.select import select
    from bemps_core.acquisition.strategies import needs
    from bemps_core.learners.base import Fitted, Learner

__all__ = ["Fitted", "Learner", "Pool", "delta_q", "needs", "select"]
__version__ = "0.2.0"

_MODULES = {
    "delta_q": "acquisition.delta_q",
    "Pool": "acquisition.pool",
    "select": "acquisition.select",
    "needs": "acquisition.strategies",
    "Fitted": "learners.base",
    "Learner": "learners.base",
}


def __getattr__(name: str) -> Any:
    """Load on first use, so that commands which need no torch do not pay for it."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"bemps_core.{_MODULES[name]}"), name)
