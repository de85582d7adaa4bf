"""The commands that serve: the labelling page, and bemps for a team."""

import signal
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from bemps.cli import options
from bemps.cli.project import Folder
from bemps_core.errors import UserError
from bemps_core.trust import require_trusted_working_folder

if TYPE_CHECKING:
    from prefect.client.schemas.responses import DeploymentResponse

commands = typer.Typer()

Port = Annotated[int | None, Option(metavar="N", min=0, max=65535, help="0 takes any that is free.")]


@commands.command()
def label(
    project: Folder,
    port: Annotated[int | None, Option(metavar="N", min=0, max=65535, help="Default: 8421, or any if taken.")] = None,
    host: Annotated[str | None, Option(metavar="ADDRESS", help="Listen there, such as 0.0.0.0, for others.")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Label in the browser, while rounds run behind the page."""
    from bemps.cli.display import say, showing_progress
    from bemps.servers.listening import LOCAL_NAMES, LOOPBACK
    from bemps.web.server import serve_page
    from bemps_core.project.project import Project

    def announce(address: str) -> None:
        print(address, flush=True)
        if host and host not in LOCAL_NAMES:
            say("This is plain HTTP: anyone who can watch the network can read the rows and the address.", "yellow")
        say("Whoever has this address can read the rows and label them. Stop with Ctrl-C.")
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    require_trusted_working_folder()
    stop_on_signals()
    with suppress(KeyboardInterrupt), showing_progress():
        serve_page(Project(project), host or LOOPBACK, port, announce)


@commands.command()
def serve(prefect_port: Port = None, mlflow_port: Port = None) -> None:
    """Run Prefect's server and UI, a worker, and MLflow's UI, until Ctrl-C. The other commands then use them."""
    from bemps.cli.display import say

    require_trusted_working_folder()
    stop_on_signals()
    with suppress(KeyboardInterrupt):
        say("Starting Prefect, its worker and MLflow.", "dim")
        from bemps.deployments.serving import serving
        from bemps.servers.service import MLFLOW_PORT, PREFECT_PORT, password_file

        ports = (
            PREFECT_PORT if prefect_port is None else prefect_port,
            MLFLOW_PORT if mlflow_port is None else mlflow_port,
        )
        with serving(*ports) as (service, children):
            print(
                f"Prefect:  {service.prefect}\nMLflow:   {service.mlflow}\nPassword: in {password_file()}", flush=True
            )
            say("Ready. Register the flows with bemps deploy [PROJECT], and stop with Ctrl-C.")
            while True:
                children.check()
                time.sleep(0.5)
    say("Stopped.")


@commands.command()
def deploy(
    project: Annotated[Path | None, Argument(metavar="[PROJECT]", help="Also deploy this project's advance.")] = None,
    cron: Annotated[str | None, Option(metavar="WHEN", help='Such as "*/10 * * * *", or off.')] = None,
    timezone: Annotated[str | None, Option(metavar="NAME", help="Of --cron. Default: UTC.")] = None,
    drop_folder: Annotated[Path | None, Option(metavar="DIR", help="For new rows. Default: new-rows/.")] = None,
    register_as: options.RegisterAs = None,
    work_pool: Annotated[str | None, Option(metavar="NAME", help="Default: that of bemps serve.")] = None,
    work_queue: Annotated[str | None, Option(metavar="NAME")] = None,
    job_variable: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Repeatable. Such as image=NAME or env.NAME=VALUE.")
    ] = None,
    dask_address: options.DaskAddress = None,
    check: Annotated[bool, Option("--check", help="Run a small flow, to see that workers have all they need.")] = False,
) -> None:
    """Register the flows with Prefect, to be started from its UI, its API or a schedule.

    What you leave out stays as it was last deployed.
    """
    if not project and (cron or drop_folder or register_as):
        raise UserError("--cron, --drop-folder and --register-as need a PROJECT.")
    require_trusted_working_folder()
    from bemps.cli.display import say
    from bemps.cli.servers import prefect_client
    from bemps.deployments.registering import Placement, Timing, deploy_project, deploy_shared
    from bemps.flows.embedded import is_embedded
    from bemps_core.project.project import Project
    from bemps_core.storage.exported import check_registry_name

    check_registry_name(register_as)
    placement = Placement(work_pool, work_queue, options.assignments(job_variable or [], "--job-variable"))
    timing, drop = Timing(cron, timezone), str(drop_folder.resolve()) if drop_folder else None
    if project:
        Project(project).settings()
    with prefect_client() as client:
        if check and is_embedded():
            raise UserError("--check needs a server with a worker. Start bemps serve, or set PREFECT_API_URL.")
        deployments = []
        if project:
            own = {"drop_folder": drop, "register_as": register_as, "dask_address": dask_address}
            deployments.append(deploy_project(client, Project(project), placement, timing, **own))
        deployments += deploy_shared(client, placement, dask_address, if_missing=bool(project))
        for deployment in deployments:
            print(_describe(client.read_flow(deployment.flow_id).name, deployment), flush=True)
        if is_embedded():
            say("They will run once bemps serve does.")
        if check:
            from bemps.deployments import registering
            from bemps.tracking.store import store_mark

            say("Waiting for a worker to run the check.", "dim")
            registering.check(client, deployments[0], store_mark())
            print(f"The worker sees {'the project, ' if project else ''}the model and MLflow.")


def _describe(flow: str, deployment: "DeploymentResponse") -> str:
    crons = [f' at "{getattr(one.schedule, "cron", "other times")}"' for one in deployment.schedules]
    return f"{flow}/{deployment.name} on {deployment.work_pool_name}/{deployment.work_queue_name}{','.join(crons)}"


def stop_on_signals() -> None:
    """As on Ctrl-C, which a shell has its background jobs ignore."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
