"""The command of the labelling page."""

import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

import typer
from typer import Option

from bemps.cli.project import Folder
from bemps.cli.service import stop_on_signals
from bemps_core.trust import require_trusted_working_folder

commands = typer.Typer()


@commands.command()
def label(
    project: Folder,
    port: Annotated[int | None, Option(metavar="N", min=0, max=65535, help="Default: 8421, or any if taken.")] = None,
    host: Annotated[str | None, Option(metavar="ADDRESS", help="Listen there, such as 0.0.0.0, for others.")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Label in the browser, while rounds run behind the page."""
    from bemps.cli.display import say, showing_progress
    from bemps.web.server import serve_page
    from bemps_core.listening import LOCAL_NAMES, LOOPBACK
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
