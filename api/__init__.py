"""Active learning that chooses the rows worth an expert's label.

`Project` runs a labelling job on DataFrames, `load_model` opens a model that was saved or exported, and `Classifier`
is the same learner as a scikit-learn estimator. `select` and `delta_q` work with any model's probabilities.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bemps_core import __version__ as __version__
from bemps_core.telemetry import switch_off_telemetry

switch_off_telemetry()

if TYPE_CHECKING:
    from bemps.classifier import Classifier
    from bemps.evaluation import Evaluation
    from bemps.messages import DataWarning
    from bemps.model import Model, load_model
    from bemps.project import Project, Status
    from bemps_core import delta_q, select
    from bemps_core.errors import UserError
    from bemps_core.learners.base import Fitted, Learner

__all__ = [
    "Classifier",
    "DataWarning",
    "Evaluation",
    "Fitted",
    "Learner",
    "Model",
    "Project",
    "Status",
    "UserError",
    "delta_q",
    "load_model",
    "select",
]

_MODULES = {
    "Classifier": "bemps.classifier",
    "DataWarning": "bemps.messages",
    "Evaluation": "bemps.evaluation",
    "Fitted": "bemps_core.learners.base",
    "Learner": "bemps_core.learners.base",
    "Model": "bemps.model",
    "Project": "bemps.project",
    "Status": "bemps.project",
    "UserError": "bemps_core.errors",
    "delta_q": "bemps_core",
    "load_model": "bemps.model",
    "select": "bemps_core",
}

if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.

    def __getattr__(name: str) -> Any:
        """Load on first use: every command imports this package, and most need neither torch nor scikit-learn."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
