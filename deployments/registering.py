"""`bemps deploy`: registering the flows on a work pool, and checking its workers."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.objects import DeploymentSchedule, WorkPool
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.states import Cancelled
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from bemps.deployments import forms
from bemps.flows.check import check_worker
from bemps.servers.service import WORK_POOL
from bemps_core import __version__
from bemps_core.errors import UserError, suggest
from bemps_core.project.answers.drop_folder import check_drop_folder
from bemps_core.project.folder import JOURNAL
from bemps_core.project.project import Project

OFF = "off"
SHARED = "bemps"
"""The name of the deployments that belong to no project."""

_WORKER_SECONDS, _RUN_SECONDS = 30, 900
"""For a worker to be online, and for the run, which may have an image and a model to fetch."""
_KEPT = ("schedule", "active", "parameters", "slug")


@dataclass(frozen=True)
class Placement:
    """Where runs go. What is not given stays as it was last deployed."""

    pool: str | None = None
    queue: str | None = None
    variables: dict[str, Any] = field(default_factory=dict)
    """By dotted name, such as `env.BEMPS_HOME`. An empty value removes one."""


@dataclass(frozen=True)
class Timing:
    """When a project advances. What is not given stays as it was last deployed."""

    cron: str | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        if self.timezone and self.cron in (None, OFF):
            raise UserError("--timezone goes with --cron.")
        if self.timezone and self.timezone not in (zones := available_timezones()):
            raise UserError(f'"{self.timezone}" is not a time zone. {suggest(self.timezone, sorted(zones))}')
        self.schedules([])

    def schedules(self, old: list[DeploymentSchedule]) -> list[Any]:
        """Prefect replaces a deployment's schedules with what it is given, so those to keep are given again."""
        if self.cron is None:
            return [DeploymentScheduleCreate(**{name: getattr(one, name) for name in _KEPT}) for one in old]
        zone = self.timezone or next((getattr(one.schedule, "timezone", None) for one in old), None)
        try:
            return [] if self.cron == OFF else [Cron(self.cron, timezone=zone)]
        except ValueError as error:
            raise UserError(
                f'--cron takes five fields, such as "*/10 * * * *", or {OFF}; not "{self.cron}".'
            ) from error


def deploy_shared(
    client: SyncPrefectClient, placement: Placement, dask_address: str | None, if_missing: bool
) -> list[DeploymentResponse]:
    flows: dict[Flow[..., Any], Any] = {
        forms.simulate_data: {"dask_address": dask_address},
        forms.compare_simulations: {},
    }
    return [
        register(client, flow, SHARED, placement, parameters)
        for flow, parameters in flows.items()
        if not (if_missing and _find(client, flow, SHARED))
    ]


def deploy_project(
    client: SyncPrefectClient, project: Project, placement: Placement, timing: Timing, **parameters: str | None
) -> DeploymentResponse:
    state, path = project.journal.read(), project.path.resolve()
    name = "".join(character for character in state.name if character not in "/%&<>") + f"-{state.id[:8]}"
    old = _find(client, forms.advance_project, name)
    if old and (other := Path(old.parameters.get("project", path))) != path and (other / JOURNAL).exists():
        raise UserError(f"This is a copy of {other}, which is deployed. Move that away, or delete its deployment.")
    drop_folder = Path(parameters["drop_folder"] or (old and old.parameters.get("drop_folder")) or project.new_rows)
    check_drop_folder(project, drop_folder)
    drop_folder.mkdir(parents=True, exist_ok=True)
    # The folder's lock is what keeps runs apart, whoever starts them. The limit spares a worker from waiting on it.
    options = {"concurrency_limit": 1, "schedules": timing.schedules(old.schedules if old else [])}
    return register(client, forms.advance_project, name, placement, parameters | {"project": str(path)}, **options)


def register(
    client: SyncPrefectClient,
    flow: Flow[..., Any],
    name: str,
    placement: Placement,
    parameters: dict[str, str | None],
    **options: Any,
) -> DeploymentResponse:
    """A parameter of None is kept as it was, and an empty one is removed."""
    old = _find(client, flow, name)
    pool = find_pool(client, placement.pool or (old and old.work_pool_name) or WORK_POOL)
    check_variables(pool, {key.partition(".")[0] for key in placement.variables})
    kept = old if old and old.work_pool_name == pool.name else None
    given = {key: value for key, value in parameters.items() if value is not None}
    deployment: Any = flow.to_deployment(
        name,
        parameters=_merged(old.parameters if old else {}, given),
        version=__version__,
        tags=["bemps"],
        work_pool_name=pool.name,
        work_queue_name=placement.queue or (kept.work_queue_name if kept else None),
        job_variables=_merged((kept and kept.job_variables) or {}, placement.variables),
        entrypoint_type=EntrypointType.MODULE_PATH,
        **options,
    )
    deployment.entrypoint = f"{flow.fn.__module__}.{flow.fn.__name__}"
    return client.read_deployment(deployment.apply())


def find_pool(client: SyncPrefectClient, name: str) -> WorkPool:
    """Ours is made if it is missing: through the client, because Prefect's command would contact GitHub."""
    try:
        return client.read_work_pool(name)
    except ObjectNotFound:
        if name != WORK_POOL:
            names = {WORK_POOL, *(pool.name for pool in client.read_work_pools())}
            raise UserError(f'Prefect has no work pool "{name}". {suggest(name, sorted(names))}') from None
    template = ProcessWorker.get_default_base_job_template()
    return client.create_work_pool(WorkPoolCreate(name=name, type="process", base_job_template=template))


def check_variables(pool: WorkPool, names: Iterable[str]) -> None:
    """Prefect would ignore a misspelt variable, and the run would go without its image or its GPU."""
    known = pool.base_job_template.get("variables", {}).get("properties", {})
    for name in names:
        if name not in known:
            raise UserError(f'The work pool "{pool.name}" has no job variable "{name}". {suggest(name, known)}')


def online_workers(client: SyncPrefectClient, pool: str) -> list[str]:
    return [worker.name for worker in client.read_workers_for_work_pool(pool) if worker.status.value == "ONLINE"]


def check(client: SyncPrefectClient, like: DeploymentResponse, store_mark: str) -> None:
    """Raises unless a run on the pool and queue of `like`, with its job variables, finds all that it needs."""
    pool, queue = str(like.work_pool_name), like.work_queue_name
    deployment = register(client, check_worker, SHARED, Placement(pool, queue), {})
    parameters = {name: like.parameters.get(name, "") for name in ("project", "drop_folder", "dask_address")} | {
        "store_mark": store_mark
    }
    run = client.create_flow_run_from_deployment(deployment.id, parameters=parameters, job_variables=like.job_variables)
    start = time.monotonic()
    while not (state := client.read_flow_run(run.id).state) or not state.is_final():
        waited = time.monotonic() - start
        is_alone = state and state.is_scheduled() and waited > _WORKER_SECONDS and not online_workers(client, pool)
        if is_alone or waited > _RUN_SECONDS:
            client.set_flow_run_state(run.id, Cancelled(), force=True)
            raise UserError(
                f'No worker finished the check in {waited:.0f} s. Start one: prefect worker start --pool "{pool}"'
            )
        time.sleep(0.5)
    if not state.is_completed():
        _, is_ours, reason = (state.message or state.name or "").rpartition("UserError: ")
        hint = "" if is_ours else " Is bemps installed where the worker runs its flows?"
        raise UserError(f"The check failed. {reason}{hint}")


def _find(client: SyncPrefectClient, flow: Flow[..., Any], name: str) -> DeploymentResponse | None:
    try:
        return client.read_deployment_by_name(f"{flow.name}/{name}")
    except ObjectNotFound:
        return None


def _merged(old: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(old)
    for path, value in changes.items():
        key, _, inner = path.partition(".")
        if inner:
            merged[key] = _merged(merged.get(key) or {}, {inner: value})
        elif value == "":
            merged.pop(key, None)
        else:
            merged[key] = value
    return merged
