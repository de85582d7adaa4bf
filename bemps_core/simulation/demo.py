"""The demo: a short simulation on the bundled, model-written sample."""

from pathlib import Path

from bemps_core import data
from bemps_core.settings import PRESETS, Settings
from bemps_core.simulation.case import Case, Origin

SAMPLE = Path(data.__file__).with_name("support_messages.csv")


def demo_case(out: Path) -> Case:
    # core-mse goes through every task of the pipeline.
    strategies = ["core-mse", *PRESETS["fast"]["strategies"]]
    settings = Settings(strategies=strategies, seeds=2, rounds=5, batch_size=20)
    return Case(data=str(SAMPLE), out=out, settings=settings, origin=Origin(dataset="model-written support messages"))
