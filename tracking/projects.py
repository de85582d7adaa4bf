"""How a project is named and described in MLflow."""

from bemps.tracking.runs import Run
from bemps_core.project.ledger import Ledger
from bemps_core.settings import Settings


def project_run(ledger: Ledger, settings: Settings) -> Run:
    params = settings.pick("preset", "model", "batch_size", "random_share", "focus") | {"rows": ledger.rows}
    return Run(f"{ledger.name} {ledger.id[:8]}", ledger.name, ledger.id, params)
