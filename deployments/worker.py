"""The process of the worker that `bemps serve` starts. Its runs end with it."""

import asyncio
import os
import signal
import sys
from contextlib import suppress

from prefect.workers.process import ProcessWorker

from bemps.servers.processes import end_descendants, when_stopped
from bemps.servers.service import WORK_POOL

_MOST_RUNS = 4


def main(name: str) -> None:
    def stop() -> None:
        end_descendants()
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell has its background jobs ignore it.
    when_stopped(stop)
    with suppress(KeyboardInterrupt):
        asyncio.run(ProcessWorker(WORK_POOL, name=name, limit=_MOST_RUNS, prefetch_seconds=1).start())


if __name__ == "__main__":
    main(sys.argv[1])
