"""The one long-lived process in which the model works, and when it starts the next round."""

import multiprocessing
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from threading import RLock, Thread
from typing import Any, TypeVar

from bemps.servers.processes import out_of_ctrl_cs_reach
from bemps.web import jobs
from bemps_core.errors import UserError, explained
from bemps_core.progress import log
from bemps_core.project.annotation import Annotation, leases
from bemps_core.project.status import is_estimate_stale, reason_to_stop

T = TypeVar("T")

_RETRY_SECONDS = 30


class Background:
    def __init__(self, annotation: Annotation) -> None:
        self._annotation, self._lock, self._spawn = annotation, RLock(), multiprocessing.get_context("spawn")
        self._encoded = self._spawn.Value("d", 0.0, lock=False)
        self._pool: ProcessPoolExecutor | None = None
        self._round: Future[None] | None = None
        self._answer_times = deque[float](maxlen=1000)
        self._seconds, self._not_before = 10.0, 0.0
        """What the last round took, and when a failed one may be tried again."""
        self._idle_at: int | None = None
        """The journal's length when a round last found nothing to add to it."""
        self._error = ""

    def submit(self, job: Callable[..., T], *arguments: Any) -> Future[T]:
        with self._lock:
            self._pool = self._pool or ProcessPoolExecutor(1, self._spawn, jobs.prepare, (self._encoded,))
            try:
                with out_of_ctrl_cs_reach():
                    return self._pool.submit(job, *arguments)
            except BrokenProcessPool:
                self._pool = None
                return self.submit(job, *arguments)

    def keep_ahead(self, answers: int = 0) -> dict[str, Any]:
        """Note new answers, start a round if it is time, and say how things stand."""
        with self._lock:
            self._answer_times.extend([time.monotonic()] * answers)
            if not self._round and time.monotonic() >= self._not_before and self._is_time():
                start, length = time.monotonic(), self._journal_length()
                self._round = self.submit(jobs.next_round, self._annotation.project.path.resolve())
                self._round.add_done_callback(lambda done: self._finish(done, start, length))
            return {"running": bool(self._round), "encoded": self._encoded.value, "error": self._error}

    def _is_time(self) -> bool:
        """A later round learns from more labels, so it waits until the queue holds what two rounds' time uses."""
        with self._annotation.open() as (state, _):
            settings = self._annotation.project.saved_settings()
            if state.length == self._idle_at:
                return False
            if reason_to_stop(state, settings):
                return not leases.waiting(state) and is_estimate_stale(state)
        used = sum(moment > time.monotonic() - self._seconds for moment in self._answer_times)
        return self._annotation.spare() <= max(settings.batch_size // 2, min(2 * used, 2 * settings.batch_size))

    def _finish(self, done: Future[None], start: float, length: int) -> None:
        with self._lock:
            self._round, self._seconds, self._error = None, time.monotonic() - start, ""
            if done.cancelled():
                return
            if error := done.exception():
                self._error = (
                    explained(error) if isinstance(error, UserError | OSError) else f"{type(error).__name__}: {error}"
                )
                self._not_before = time.monotonic() + _RETRY_SECONDS
                if self._pool:
                    log.warning("The round failed, and will be tried again. %s", self._error)
                self.close()  # A new process looks for Prefect anew.
            elif self._journal_length() == length:
                self._idle_at = length

    def _journal_length(self) -> int:
        with self._annotation.open() as (state, _):
            return state.length

    def close(self) -> None:
        with self._lock:
            if self._pool:
                # A broken pool holds its lock while it calls `_finish`.
                Thread(target=self._pool.shutdown, args=[False], kwargs={"cancel_futures": True}, daemon=True).start()
            self._pool = None
