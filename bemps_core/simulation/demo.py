"""The demo: a short simulation on the bundled, model-written sample."""

from pathlib import Path

from bemps_core import data
from bemps_core.settings import Settings
from bemps_core.simulation.case import Case, Origin

SAMPLE = Path(data.__file__).with_name("support_messages.csv")
INTRODUCTION = (
    "The demo hides the labels of 800 support messages and reveals 20 at a time, chosen by the default strategy "
    "or at random. Each seed is one try from another start."
)
NEXT_STEPS = (
    "This sample is small and model-written, and says little about your data. To see what choosing rows gains "
    "there, run bemps simulate FILE --out DIR on a labelled file. To start labelling, run bemps init."
)


def demo_case(out: Path, seeds: int | None = None) -> Case:
    """What `simulate` does by default, with fewer and smaller batches to suit a small pool."""
    settings = Settings.parse({"rounds": 5, "batch_size": 20} | ({} if seeds is None else {"seeds": seeds}))
    return Case(data=str(SAMPLE), out=out, settings=settings, origin=Origin(dataset="model-written support messages"))
