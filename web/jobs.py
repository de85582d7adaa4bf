"""What needs the model, as it runs in the background process. Each job imports what it needs there."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from bemps.servers.processes import end_descendants, spare_collections
from bemps_core import progress
from bemps_core.project.annotation import LISTED
from bemps_core.project.project import Project

_NICENESS = 10
_for_life = ExitStack()


def prepare(encoded: Any) -> None:
    """`encoded` is a shared number, for the share of the new rows that the encoder has read."""

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        end_descendants()
        os._exit(1)

    @contextmanager
    def bar(description: str, total: float) -> Iterator[progress.Advance]:
        def advance(done: float) -> None:
            encoded.value += done / total if description.startswith(progress.ENCODING) else 0

        yield advance
        encoded.value = 0

    threading.Thread(target=end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    progress.show_on(bar)
    spare_collections()


def next_round(project: Path) -> None:
    warm_up()
    from bemps.flows import advance

    advance(project, new=True, to_page=True)


@cache
def warm_up() -> None:
    """Start Prefect and load the libraries, so that the first round is as quick as the rest."""
    from bemps.flows.embedded import prefect_api

    _for_life.enter_context(prefect_api())
    import bemps.flows.project
    import bemps.flows.workers  # noqa: F401
    import bemps_core.project.advance  # noqa: F401


def near_in_meaning(path: Path, query: str) -> list[str]:
    return Project(path).near_in_meaning(query, 2 * LISTED)


def doubted(path: Path) -> list[str]:
    warm_up()
    from bemps.flows.embedded import wait_for_api
    from bemps.flows.round import PrefectRunner

    wait_for_api()
    return Project(path).doubted(LISTED, PrefectRunner())
