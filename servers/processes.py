"""Processes that end with their parent, however it ends: each lives until its standard input closes."""

import atexit
import gc
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from pathlib import Path

import psutil


def start_child(module: str, *arguments: object, env: Mapping[str, str], log: Path) -> "subprocess.Popen[bytes]":
    log.parent.mkdir(exist_ok=True)
    with log.open("a") as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", module, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=env,
            # Out of Ctrl-C's reach, so that a server is still there to record that a flow was interrupted.
            start_new_session=True,
        )


def stop_child(child: "subprocess.Popen[bytes]", patience: float = 60) -> None:
    assert child.stdin
    child.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        child.wait(patience)
    if os.name == "posix":
        with suppress(ProcessLookupError, PermissionError):  # Whatever a child that was killed has left running.
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.wait()


@contextmanager
def out_of_ctrl_cs_reach() -> Iterator[None]:
    """For multiprocessing's children, which would each print a traceback. Whatever starts in here inherits the mask."""
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # Its start would clear the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def when_stopped(action: Callable[[], object]) -> None:
    """In the child: do this once the parent has said stop, or has died."""

    def watch() -> None:
        os.read(0, 1)
        action()

    threading.Thread(target=watch, daemon=True).start()


def end_descendants(patience: float = 10) -> None:
    """It reaps none of them: multiprocessing would then wait for ever for a child that it takes to be alive."""
    descendants = psutil.Process().children(recursive=True)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                end(process)
        deadline = time.monotonic() + patience
        while any(map(_is_alive, descendants)) and time.monotonic() < deadline:
            time.sleep(0.05)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def spare_collections() -> None:
    """Imports make millions of objects that live on. Looking through them for garbage is a fifth of a start."""
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)
