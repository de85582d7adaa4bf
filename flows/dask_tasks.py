"""Tasks on Dask's workers: the resource that each asks for, and showing their progress here."""

import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from dask.base import annotate
from distributed import Client, get_worker
from prefect_dask.task_runners import DaskTaskRunner

from bemps_core import progress


class ResourceRunner(DaskTaskRunner):
    resources: dict[str, int]

    def asking_for(self, resources: dict[str, int]) -> "ResourceRunner":
        self.resources = resources
        return self

    def duplicate(self) -> "ResourceRunner":
        return ResourceRunner(address=self.address, client_kwargs=self.client_kwargs).asking_for(self.resources)

    def submit(self, *args: Any, **kwargs: Any) -> Any:
        with annotate(resources=self.resources):
            return super().submit(*args, **kwargs)


_TOPIC = "bemps-progress"


@contextmanager
def mirroring_progress(client: Client, workers: list[str] | None) -> Iterator[None]:
    bars: dict[str, tuple[ExitStack, progress.Advance]] = {}

    def show(event: tuple[float, Any]) -> None:
        key, description, total, done = event[1]
        if key not in bars:
            stack = ExitStack()
            bars[key] = stack, stack.enter_context(progress.bar(description, total))
        if done is None:
            bars.pop(key)[0].close()
        else:
            bars[key][1](done)

    client.subscribe_topic(_TOPIC, show)
    client.run(progress.show_on, _send, workers=workers, on_error="ignore")
    try:
        yield
    finally:
        client.unsubscribe_topic(_TOPIC)
        for stack, _ in list(bars.values()):
            stack.close()


@contextmanager
def _send(description: str, total: float) -> Iterator[progress.Advance]:
    """A worker's bar. It reports what it has done at most once a second, and None at its end."""
    key, unsent, sent_at = uuid.uuid4().hex, 0.0, 0.0

    def advance(done: float) -> None:
        nonlocal unsent, sent_at
        unsent += done
        if time.monotonic() - sent_at >= 1:
            get_worker().log_event(_TOPIC, [key, description, total, unsent])
            unsent, sent_at = 0.0, time.monotonic()

    advance(0)
    try:
        yield advance
    finally:
        get_worker().log_event(_TOPIC, [key, description, total, None])
