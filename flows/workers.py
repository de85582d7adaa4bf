"""Where members train: side by side, with the cores or GPUs divided between them."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from joblib import cpu_count
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner
from threadpoolctl import threadpool_limits

from bemps_core.learners.base import Learner

# Dask's default makes glibc hand back every freed tensor, and a quarter of training goes on page faults.
_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}


@contextmanager
def member_runner(learner: Learner, device: str, workers: int | None) -> Iterator[TaskRunner[Any]]:
    """A task runner for all of a simulation's rounds."""
    cores = cpu_count(only_physical_cores=True)
    gpus = torch.cuda.device_count() if learner.is_network and device == "cuda" else 0
    workers = workers or min(gpus or cores, learner.members)
    if not learner.is_network:
        # Heads and forests are small, and gain nothing from threads of their own.
        with threadpool_limits(1, "blas"):
            yield ThreadPoolTaskRunner(workers)
        return

    # torch's random stream and its thread count belong to a process, so each network gets one.
    import dask
    from distributed import Client, Nanny, Scheduler, Security, SpecCluster
    from prefect_dask.task_runners import DaskTaskRunner

    from bemps.flows.worker_progress import mirroring_progress

    # Whoever can reach a worker can run code on it, so this cluster has a certificate of its own.
    security = Security.temporary()
    loopback = {
        "host": "127.0.0.1",
        "protocol": "tls://",
        "security": security,
        "dashboard_address": "127.0.0.1:0",
        "dashboard": False,
    }
    options = {**loopback, "nthreads": 1, "memory_limit": 0, "silence_logs": logging.ERROR}
    environments = share_out(workers, cores, gpus)
    nannies = {
        number: {"cls": Nanny, "options": {**options, "env": environment}}
        for number, environment in enumerate(environments)
    }
    scheduler = {"cls": Scheduler, "options": {**loopback, "port": 0}}
    threads = {name: value for name, value in environments[0].items() if name.endswith("THREADS")}
    configuration = {"nanny.pre-spawn-environ": _ALLOCATOR | threads, "worker.profile.enabled": False}
    with (
        dask.config.set({f"distributed.{key}": value for key, value in configuration.items()}),
        SpecCluster(nannies, scheduler, security=security, silence_logs=logging.ERROR) as cluster,
        Client(cluster, set_as_default=False) as client,
        mirroring_progress(client),
    ):
        yield DaskTaskRunner(address=cluster.scheduler_address, client_kwargs={"security": security})


def share_out(workers: int, cores: int, gpus: int) -> list[dict[str, str]]:
    """Each worker's environment: an equal share of the cores, and one of the GPUs."""
    threads = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(max(1, cores // workers)))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")
    return [threads | ({"CUDA_VISIBLE_DEVICES": visible[n % gpus]} if gpus else {}) for n in range(workers)]
