"""Active learning without the pipeline: `delta_q` and `select` work with any model's probabilities."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bemps_core.acquisition.delta_q import delta_q
    from bemps_core.acquisition.pool import Pool
    from bemps_core.acquisition.select import select
    from bemps_core.acquisition.strategies import needs

__all__ = ["Pool", "delta_q", "needs", "select"]
__version__ = "0.2.0"

_MODULES = {"delta_q": "delta_q", "Pool": "pool", "select": "select", "needs": "strategies"}


def __getattr__(name: str) -> Any:
    """Load on first use, so that commands which need no torch do not pay for it."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"bemps_core.acquisition.{_MODULES[name]}"), name)
