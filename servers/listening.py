"""Listening on a port, and refusing the pages of other sites."""

import errno
import os
import re
import socket
from collections.abc import Awaitable, Callable, Collection, MutableMapping
from typing import Any

from bemps_core.errors import UserError

LOOPBACK = "127.0.0.1"
LOCAL_NAMES = (LOOPBACK, "localhost", "[::1]")

Scope = MutableMapping[str, Any]
App = Callable[[Scope, Any, Any], Awaitable[None]]
"""An ASGI application."""


def listen(port: int, option: str = "--port", host: str = LOOPBACK) -> socket.socket:
    """Port 0 is any that is free."""
    # asyncio turns off Nagle's delay only on sockets that name their protocol.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    # A restart must not wait for the old connections to time out. On Windows the option would share the port.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
    try:
        listener.bind((host, port))
        listener.listen()
    except OSError as error:
        listener.close()
        if error.errno == errno.EADDRINUSE:
            raise UserError(f"Port {port} is in use. Stop what is using it, or pass {option} N.") from error
        raise UserError(f"Cannot listen on {host}, port {port} ({error.strerror}).") from error
    return listener


def bypass_proxies() -> None:
    """A proxy could not reach our servers, and must not see their password."""
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if LOOPBACK not in bypassed and bypassed != "*":
        os.environ["no_proxy"] = f"{bypassed},{LOOPBACK}".lstrip(",")


def same_origin(app: App, names: Collection[str] = LOCAL_NAMES) -> App:
    """Refuse what another site's page asks for, and a Host not in `names`, which is how DNS rebinding arrives.

    The Host's port is free, so that an SSH tunnel works. Following a link is allowed.
    """

    async def guarded(scope: Scope, receive: Any, send: Any) -> None:
        host, origin, site = (header(scope, name) for name in ("host", "origin", "sec-fetch-site"))
        is_link = scope.get("method") == "GET" and header(scope, "sec-fetch-dest") == "document"
        is_foreign = (origin and origin.partition("://")[2] != host) or (site.endswith("-site") and not is_link)
        name = host if host.endswith("]") else host.rpartition(":")[0] or host
        if scope["type"] != "lifespan" and (is_foreign or name.lower() not in names):
            await refuse(scope, send, 403, "Requests from other sites, or for other hosts, are refused.")
        else:
            await app(scope, receive, send)

    return guarded


def header(scope: Scope, name: str) -> str:
    return str(dict(scope.get("headers", ())).get(name.encode(), b"").decode("latin-1"))


async def refuse(scope: Scope, send: Any, status: int, reason: str, *headers: tuple[bytes, bytes]) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})
        return
    plain = (b"content-type", b"text/plain; charset=utf-8")
    await send({"type": "http.response.start", "status": status, "headers": [plain, *headers]})
    await send({"type": "http.response.body", "body": reason.encode()})


def without_credentials(address: str) -> str:
    """A server's address, fit to print."""
    return re.sub(r"//[^/]*@|\?.*", lambda match: "//" if match[0].startswith("//") else "", address)
