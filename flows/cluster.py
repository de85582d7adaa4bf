"""An existing Dask cluster: seeing at the start that each of its workers has what it needs."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prefect.settings import get_current_settings

from bemps.servers.listening import without_credentials
from bemps_core import __version__
from bemps_core.errors import UserError
from bemps_core.progress import log
from bemps_core.settings import Settings
from bemps_core.storage.atomic import write_text

if TYPE_CHECKING:
    from distributed import Client

    from bemps_core.round.setup import DaskCluster

_GPU = "GPU"
_CONNECT_SECONDS, _WORKER_SECONDS = 10, 60


def find_cluster(settings: Settings, cache: Path | None) -> "DaskCluster | None":
    """The one at `dask_address`, if that is set. Where some workers offer a GPU, only those are used.

    `cache` is the folder that they must share; a check of the cluster alone has none.
    """
    if not (address := settings.dask_address):
        return None
    from bemps_core.encoders.networks import Device
    from bemps_core.round.setup import DaskCluster

    with connect(address) as client:
        try:
            client.wait_for_workers(1, _WORKER_SECONDS)
        except TimeoutError:
            raise UserError(
                f"The Dask scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from None
        if not client.run_on_scheduler(lambda: all(map(find_spec, ("bemps_core", "prefect_dask")))):
            raise UserError(f"The Dask scheduler at {address} reads the tasks too. Install bemps {__version__} there.")
        workers = client.scheduler_info(-1)["workers"]
        offering = {at: worker for at, worker in workers.items() if worker["resources"].get(_GPU, 0) >= 1}
        workers = offering or workers
        reports = _examine(client, list(workers), cache, settings.device)
    names = {at: at if worker["name"] == at else f"{worker['name']} ({at})" for at, worker in workers.items()}
    if problems := [
        f"The Dask worker {names[at]} {problem}" for at, (_, lacks) in reports.items() for problem in lacks
    ]:
        raise UserError(" ".join(problems))
    devices = {Device(*device): names[at] for at, (device, _) in reports.items()}
    if len(devices) > 1:
        kinds = "; ".join(f"{name} has {device.kind} in {device.precision}" for device, name in devices.items())
        raise UserError(f"Members must all train alike, but {kinds}. Give only one kind the resource {_GPU}=1.")
    [device], resources = devices, {_GPU: 1} if offering else {}
    log.info("Using %d Dask workers at %s, on %s.", len(workers), address, device.kind)
    return DaskCluster(device, cache or Path(), list(workers), resources)


@contextmanager
def naming_killed_workers() -> Iterator[None]:
    """Dask gives up on a task once it has taken four workers with it."""
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker as error:
        raise UserError(
            "Workers were killed again and again, most likely for lack of memory. Use fewer (the setting workers), "
            "and run it again."
        ) from error


def connect(address: str) -> "Client":
    """Dask's own configuration supplies the certificates of a tls:// address."""
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise UserError(f"No Dask scheduler answers at {address}. Start one, or correct the address.") from error


def _examine(client: "Client", workers: list[str], cache: Path | None, wanted: str) -> dict[str, Any]:
    """Each worker's device, and what it lacks."""
    api, version = str(get_current_settings().api.url), __version__
    shown, marker = without_credentials(api), str(cache / f".{uuid.uuid4().hex}.tmp") if cache else ""

    # Nested, and with imports of its own, so that it travels whole to a worker that has none of our code.
    def examine() -> tuple[tuple[str, str] | None, list[str]]:
        import pathlib

        lacks, device = [], None
        try:
            if marker:
                pathlib.Path(marker).open("r+").close()
        except OSError:
            lacks.append(f"cannot write to {pathlib.Path(marker).parent}. Share that folder under the same path.")
        try:
            import httpx
            import prefect_dask  # noqa: F401

            import bemps_core.encoders.networks
        except ImportError as error:
            return None, [*lacks, f"has no {error.name}. Install bemps {version} there."]
        if bemps_core.__version__ != version:
            return None, [*lacks, f"has bemps {bemps_core.__version__}. Install {version} there."]
        try:
            httpx.get(f"{api}/health", timeout=20)
        except httpx.TransportError:
            lacks.append(f"cannot reach Prefect at {shown}. Set PREFECT_API_URL here to a server that it can reach.")
        try:
            found = bemps_core.encoders.networks.find_device(wanted)
            device = found.kind, found.precision
        except ValueError:
            lacks.append("has no GPU that torch can use, and the device is set to cuda.")
        return device, lacks

    async def in_a_thread() -> Any:
        """Importing torch in the worker's event loop would stop its heartbeat."""
        import asyncio

        return await asyncio.to_thread(examine)

    with ExitStack() as stack:
        if marker:
            write_text(Path(marker), "")
            stack.callback(Path(marker).unlink)
        return dict(client.run(in_a_thread, workers=workers))
