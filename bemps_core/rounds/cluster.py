"""Other machines on which members train, as the core knows them."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bemps_core.atomic import replacing
from bemps_core.devices import Device
from bemps_core.encoding.models import Model


@dataclass(frozen=True)
class Cluster:
    device: Device
    """The workers', which need not be this machine's."""
    cache: Path
    """The one folder that they are known to share with us."""
    workers: list[str]
    resources: dict[str, int]
    """What each task asks for."""
    map: Callable[..., Iterable[Any]]
    """Like the built-in, on the workers."""

    def share(self, model: Model) -> str:
        """The folder of a copy of the model that the workers can read."""
        folder = self.cache / "models" / model.revision
        for file in model.files:
            copy = folder / file.relative_to(model.folder)
            if not copy.exists() or copy.stat().st_size != file.stat().st_size:
                with replacing(copy) as temporary:
                    shutil.copyfile(file, temporary)
        return str(folder)
