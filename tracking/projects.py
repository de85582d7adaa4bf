"""How a project is named and described in MLflow."""

from bemps.tracking.runs import Run
from bemps_core.project.training import Training


def project_run(training: Training) -> Run:
    ledger, settings = training.ledger, training.settings
    params = {name: value for name, value in training.recipe.description.items() if name not in ("start", "initial")}
    params |= settings.pick("preset", "random_share", "focus", "budget")
    params |= {"strategy": training.strategy, "seed": training.seed}
    params |= {"rows": ledger.rows, "data_hash": training.data_hash}
    return Run(f"{ledger.name} {ledger.id[:8]}", ledger.name, ledger.id, params)
