"""The model that a project gives, to predict with or to take away."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bemps_core.encoding.models import find_model
from bemps_core.encoding.sentences import fitted_part
from bemps_core.encoding.table import fit_table
from bemps_core.errors import UserError
from bemps_core.learners.finetune import Finetune
from bemps_core.learners.forest import Forest
from bemps_core.progress import log
from bemps_core.project.classifier import Classifier
from bemps_core.project.learning import Learning
from bemps_core.project.standing import wilson
from bemps_core.rounds.corpus import View
from bemps_core.rounds.holding_out import train_without

_FINE_TUNING: dict[str, Any] = {"members": 1, "validation": "none", "epochs": 10, "learning_rate": 1e-4}


def classifier(learning: Learning) -> Classifier:
    """The model of every label so far."""
    layout, learner, inputs = learning.ledger.layout, learning.recipe.learner, learning.arrays(learning.recipe.inputs)
    if isinstance(learner, Forest):
        weights = [{"rows": inputs["pool"][learning.labels.rows], "targets": learning.labels.targets}]
    else:
        weights = learning.weights()
    if isinstance(learner, Finetune) and (encoder := learning.recipe.inputs.encoder):
        learner = replace(learner, device=encoder.device)  # It may have been trained on a cluster.
    return Classifier(
        classes=list(learning.ledger.classes.names.values()),
        text=layout.text,
        features=learning.pool.feature_types(layout.features),
        encoder=learning.recipe.inputs.encoder,
        scaling={} if layout.text else fit_table(pd.read_parquet(learning.corpus.pool)),
        fitted=fitted_part(inputs),
        learner=learner,
        weights=weights,
        seed=learning.seed,
    )


def fine_tuned(learning: Learning, base: str | None) -> Classifier:
    """A transformer trained on all but the random rows, so that they can say how good it is."""
    if not (usual := learning.recipe.inputs.encoder):
        raise UserError("Only a project of texts can fine-tune a transformer.")
    encoder = replace(usual, model=find_model(base)) if base else usual
    changed = learning.settings.model_dump(exclude_unset=True, include={"epochs", "learning_rate", "train_batch_size"})
    learner = Finetune(folder=encoder.model.folder, device=encoder.device, **_FINE_TUNING | changed)
    labels = learning.labels
    held = np.isin(labels.rows, learning.rows(learning.ledger.drawn))
    held &= held.mean() < 0.5
    inputs = learning.arrays(View("tokens", encoder))
    weights, probs = train_without(learner, inputs, labels, labels.rows[held], learning.seed)
    if held.any():
        right = wilson(int((probs.argmax(1) == labels.targets[held]).sum()), int(held.sum()))
        log.info(
            "The fine-tuned model's accuracy is {value:.0%} ({low:.0%} to {high:.0%}) on {n} random rows that it did "
            "not see. Compare that with bemps status before you choose it.".format(**right)
        )
    layout, classes = learning.ledger.layout, list(learning.ledger.classes.names.values())
    return Classifier(classes, layout.text, {}, encoder, {}, {}, learner, [weights], learning.seed)
