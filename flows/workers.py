"""Where members train: side by side, with the cores or GPUs divided between them."""

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from joblib import cpu_count
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner
from threadpoolctl import threadpool_limits

from bemps.flows.cluster import connect, naming_killed_workers
from bemps.servers.listening import LOOPBACK
from bemps.servers.processes import out_of_ctrl_cs_reach
from bemps_core.acquisition.strategies import find_strategy
from bemps_core.round.setup import Recipe
from bemps_core.settings import Settings

# Dask's default makes glibc hand back every freed tensor, and a quarter of training goes on page faults.
_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
_MEMBER_BYTES = 7 * 2**30
_SILENT = logging.CRITICAL + 1
"""A task's failure comes back through its future. The rest is tracebacks of connections cut as the cluster closes."""


class Workers(NamedTuple):
    runner: TaskRunner[Any]
    lanes: int
    """How many rounds it takes to keep them all busy."""


@contextmanager
def member_workers(recipe: Recipe, settings: Settings) -> Iterator[Workers]:
    """For all of a simulation's rounds."""
    learner, cores = recipe.learner, cpu_count(only_physical_cores=True)
    if not recipe.cluster and not learner.is_network:
        # Heads and forests are small, and gain nothing from threads of their own.
        has_members = any("members" in find_strategy(name).needs for name in recipe.features)
        with threadpool_limits(1, "blas"):
            yield Workers(
                ThreadPoolTaskRunner(settings.workers or min(cores, learner.members if has_members else 1)), 1
            )
        return

    from bemps.flows.dask_tasks import ResourceRunner, mirroring_progress

    opened: AbstractContextManager[Any]
    if recipe.cluster:
        assert settings.dask_address
        count, resources, opened = len(recipe.cluster.workers), recipe.cluster.resources, connect(settings.dask_address)
    else:
        gpus = torch.cuda.device_count() if recipe.device.kind == "cuda" else 0
        count = settings.workers or (_gpu_workers(gpus, learner.members) if gpus else min(cores, learner.members))
        resources = {"GPU": 1} if gpus else {}
        opened = _local_cluster(share_out(count, cores, gpus), resources)
    with opened as client, mirroring_progress(client, recipe.cluster.workers if recipe.cluster else None):
        runner = ResourceRunner(address=client.scheduler.address, client_kwargs={"security": client.security})
        # One more round than fills them, for the moments when a round is down to its last task.
        lanes = -(-count // len(learner.predictors)) + (count > 1)
        with naming_killed_workers():
            yield Workers(runner.asking_for(resources), lanes)


def _gpu_workers(gpus: int, members: int) -> int:
    """One for each card at least. A member's small steps leave a card mostly idle, so members share one if they fit."""
    memory: int = min(torch.cuda.get_device_properties(card).total_memory for card in range(gpus))
    return gpus * max(1, min(-(-members // gpus), memory // _MEMBER_BYTES))


@contextmanager
def _local_cluster(environments: list[dict[str, str]], resources: dict[str, int]) -> Iterator[Any]:
    """torch's random stream and its thread count belong to a process, so each network gets one."""
    import dask
    from distributed import Client, Nanny, Scheduler, Security, SpecCluster

    # It logs a traceback at INFO when a stream closes, which `silence_logs` does not always stop.
    logging.getLogger("distributed.batched").setLevel(logging.WARNING)
    # Whoever can reach a worker can run code on it, so this cluster has a certificate of its own.
    security = Security.temporary()
    loopback = {
        "host": LOOPBACK,
        "protocol": "tls://",
        "security": security,
        "dashboard_address": f"{LOOPBACK}:0",
        "dashboard": False,
    }
    options = {**loopback, "nthreads": 1, "memory_limit": 0, "silence_logs": _SILENT, "resources": resources}
    nannies = {
        number: {"cls": Nanny, "options": {**options, "env": environment}}
        for number, environment in enumerate(environments)
    }
    scheduler = {"cls": Scheduler, "options": {**loopback, "port": 0}}
    threads = {name: value for name, value in environments[0].items() if name.endswith("THREADS")}
    configuration = {"nanny.pre-spawn-environ": _ALLOCATOR | threads, "worker.profile.enabled": False}
    with dask.config.set({f"distributed.{key}": value for key, value in configuration.items()}), ExitStack() as stack:
        with out_of_ctrl_cs_reach():
            cluster = stack.enter_context(SpecCluster(nannies, scheduler, security=security, silence_logs=_SILENT))
        yield stack.enter_context(Client(cluster, set_as_default=False))


def share_out(workers: int, cores: int, gpus: int) -> list[dict[str, str]]:
    """Each worker's environment: an equal share of the cores, and one of the GPUs."""
    threads = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(max(1, cores // workers)))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")
    return [threads | ({"CUDA_VISIBLE_DEVICES": visible[n % gpus]} if gpus else {}) for n in range(workers)]
