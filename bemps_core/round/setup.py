"""From settings to the learner and the views that a round works with."""

import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from bemps_core.acquisition.strategies import find_strategy
from bemps_core.encoders.hub import Pretrained, find_model, has_language_head
from bemps_core.encoders.networks import Device, find_device
from bemps_core.encoders.transformer import Encoder
from bemps_core.errors import UserError
from bemps_core.learners.base import Learner, find_learner
from bemps_core.plugins import plugin_source
from bemps_core.round.views import View
from bemps_core.settings import EXTRA_MODELS, PRESETS, Settings
from bemps_core.storage.atomic import replacing

_UNDESCRIBED = ("folder", "device", "plugin", "rounds_thresholds")
_SURPRISAL_LENGTH = 128
"""ALPS compares texts position by position, over this many tokens, as its paper does."""


@dataclass(frozen=True)
class DaskCluster:
    """Other machines on which members train, as the core knows them."""

    device: Device
    """The workers', which need not be this machine's."""
    cache: Path
    """The one folder that they are known to share with us."""
    workers: list[str]
    resources: dict[str, int]
    """What each task asks for."""

    def share(self, model: Pretrained) -> str:
        """The folder of a copy of the model that the workers can read."""
        folder = self.cache / "models" / model.revision
        for file in model.files:
            copy = folder / file.relative_to(model.folder)
            if not copy.exists() or copy.stat().st_size != file.stat().st_size:
                with replacing(copy) as temporary:
                    shutil.copyfile(file, temporary)
        return str(folder)


@dataclass(frozen=True)
class Recipe:
    learner: Learner
    device: Device
    """Where members train and batches are chosen."""
    cluster: DaskCluster | None
    inputs: View
    features: dict[str, View | None]
    """For each strategy, the view that it reads."""
    start: View | None
    """The view from which the first batch is chosen, unless it is drawn at random."""
    description: dict[str, Any]
    """All that shapes a curve apart from the data, the strategy and the seed."""

    @property
    def views(self) -> list[View]:
        return list(dict.fromkeys(view for view in (self.inputs, self.start, *self.features.values()) if view))


def make_recipe(settings: Settings, kind: str, cluster: DaskCluster | None = None) -> Recipe:
    """`settings` are resolved. Models are downloaded if need be, but none is loaded."""
    assert settings.preset
    assert settings.model
    assert settings.max_length
    name = settings.learner or PRESETS[settings.preset]["learner"]
    here = find_device((settings.without_cluster() if cluster else settings).device)
    device = cluster.device if cluster else here
    encoder = (
        Encoder.choosing(find_model(settings.model), settings.max_length, here, settings.quantise)
        if kind == "text"
        else None
    )

    values: dict[str, Any] = {"device": device, "source": plugin_source(settings.learner or settings.classifier or "")}
    learner = find_learner(name, settings.learner_options)
    # A user's learner may have a field that is named like a setting of ours by chance.
    values = (settings.pick("members") if settings.learner else settings.model_dump()) | values
    if encoder:
        shared = cluster.share(encoder.model) if cluster and learner.is_network else encoder.model.folder
        values |= {"folder": shared, "revision": encoder.model.revision}
    (learner := learner.with_values(values | settings.learner_options)).check()

    def features(strategy: str) -> View | None:
        plugin_source(strategy)  # Loads it anew if it has changed.
        needs = find_strategy(strategy).needs
        if "surprisal" in needs:
            return View("surprisal", _language_encoder(settings, here))
        if "embedding" in needs:
            return View("embedding", encoder)
        return View(learner.reads, encoder) if "features" in needs and not learner.learns_features else None

    description = {"learner": name, **settings.pick("start", "initial", "batch_size", "language_model")}
    description |= asdict(settings.options)
    description |= {key: value for key, value in asdict(learner).items() if key not in _UNDESCRIBED}
    if settings.validation == "fixed":
        description["validation_size"] = settings.validation_size
    if encoder:
        description |= settings.pick("model", "max_length", "descriptions")
        description |= {
            "revision": encoder.model.revision,
            "precision": (device if learner.is_network else encoder).precision,
        }
    views = {strategy: features(strategy) for strategy in settings.strategies or []}
    start = View("vectors", encoder) if settings.start == "typical" else None
    return Recipe(learner, device, cluster, View(learner.reads, encoder), views, start, description)


def best_recipe(quick: Recipe, settings: Settings, base: str | None = None) -> Recipe:
    """For the `best` preset's model, given the recipe that chooses the rows. `base` is the encoder to fine-tune."""
    if not (own := quick.inputs.encoder):
        raise UserError("Only a project of texts can fine-tune a transformer.")
    usual = EXTRA_MODELS if settings.model == PRESETS["best"]["model"] else []
    names = [base] if base else usual if settings.extra_models is None else settings.extra_models
    # The first stays first, and a model that is named twice is read once.
    models = list({model.revision: model for model in (own.model, *map(find_model, names))}.values())
    if cluster := quick.cluster:
        models = [replace(model, folder=cluster.share(model)) for model in models]
    encoders = [Encoder.choosing(model, own.max_length, quick.device, settings.quantise) for model in models]
    options = settings.pick("tuning_tokens", "prior_variance", "without") | {
        "encoder_keys": [one.key for one in encoders]
    }
    learner = find_learner("blend", options | {"encoders": encoders, "device": quick.device, "members": 1})
    description = quick.description | options | {"extra_models": names}
    return replace(quick, learner=learner, inputs=View("texts", own), description=description)


def _language_encoder(settings: Settings, device: Device) -> Encoder:
    model = find_model(settings.language_model)
    if not has_language_head(model):
        raise UserError(
            f'alps needs a masked language model, and "{settings.language_model}" has no such head. '
            "Name one with --set language_model=NAME."
        )
    return Encoder(model, _SURPRISAL_LENGTH, device)
