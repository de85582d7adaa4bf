"""The table of learners."""

from bemps_core.learners.base import Learner
from bemps_core.learners.finetune import Finetune
from bemps_core.learners.forest import Forest
from bemps_core.learners.probe import Probe

LEARNERS: dict[str, type[Learner]] = {"probe": Probe, "finetune": Finetune, "forest": Forest}
