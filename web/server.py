"""Serving the page: to those who have its address, and to nobody else."""

import getpass
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil
import uvicorn

from bemps.servers.listening import LOCAL_NAMES, LOOPBACK, App, Scope, header, listen, refuse, same_origin
from bemps.servers.processes import end_descendants
from bemps.web import jobs
from bemps.web.app import create_app
from bemps.web.background import Background
from bemps_core.errors import UserError
from bemps_core.project.annotation import Annotation
from bemps_core.project.project import Project
from bemps_core.storage.atomic import sole, write_secret
from bemps_core.storage.home import home

PORT = 8421
"""A browser keeps unsent answers by address, so the port should be the same each time."""
_EVERYWHERE = "0.0.0.0"
_LARGEST_BODY = 2**22
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


def serve_page(project: Project, host: str, port: int | None, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C. `announce` gets the address."""
    annotation = Annotation(project)
    # Who holds which row is known to one process.
    refusal = f"bemps label is running on {project.path} already. Everyone can use its address."
    with (
        sole(project.path / ".page.lock", lambda: refusal),
        _listener(host, port) as listener,
        _token(annotation.id) as token,
    ):
        background = Background(annotation)
        app = create_app(annotation, background, getpass.getuser() if host == LOOPBACK else "")
        guarded = same_origin(behind_token(app, token), _names(host))
        config = uvicorn.Config(guarded, log_level="critical", lifespan="off", ws="none", timeout_graceful_shutdown=2)
        try:
            background.submit(jobs.warm_up)
            background.keep_ahead()
            announce(
                f"http://{socket.gethostname() if host == _EVERYWHERE else host}:{listener.getsockname()[1]}/{token}/"
            )
            uvicorn.Server(config).run([listener])
        finally:
            background.close()
            end_descendants(3)


def behind_token(app: App, token: str) -> App:
    """The token is the path's first part, so that every request has it. A cookie would go to other ports too."""

    async def guarded(scope: Scope, receive: Any, send: Any) -> None:
        async def send_with_headers(message: dict[str, Any]) -> None:
            await send(message | {"headers": [*message["headers"], *_HEADERS]} if "headers" in message else message)

        if not secrets.compare_digest(scope["path"].split("/")[:2][-1].encode(), token.encode()):
            await refuse(scope, send, 403, "Open the whole address that bemps label printed.")
        elif header(scope, "transfer-encoding") or int(header(scope, "content-length") or 0) > _LARGEST_BODY:
            await refuse(scope, send, 413, "The request is too large.")
        else:
            await app({**scope, "root_path": f"/{token}"}, receive, send_with_headers)

    return guarded


def _listener(host: str, port: int | None) -> socket.socket:
    if port is None:
        with suppress(UserError):
            return listen(PORT, host=host)
    return listen(port or 0, host=host)


@contextmanager
def _token(project_id: str) -> Iterator[str]:
    """A new one for each start, except after a crash: the open tabs must then be able to send their answers."""
    if not (path := home() / "tokens" / project_id).exists():
        write_secret(path, secrets.token_urlsafe(24))
    try:
        yield path.read_text()
    finally:
        path.unlink(missing_ok=True)


def _names(host: str) -> set[str]:
    """By which this machine may be asked for."""
    if host == LOOPBACK:
        return set(LOCAL_NAMES)
    addresses = {one.address for card in psutil.net_if_addrs().values() for one in card if one.family == socket.AF_INET}
    return {name.lower() for name in (*LOCAL_NAMES, *addresses, host, socket.gethostname(), socket.getfqdn())}
