"""The process of MLflow's UI, on the port that it is given.

`mlflow server` adds routes for an assistant, jobs and a gateway, which can run commands, around a Flask application
that has the UI and the tracking API. This serves that application alone.
"""

import base64
import os
import re
import secrets
import sys
from typing import Any

from bemps.servers.listening import App, Scope, header, listen, refuse, same_origin
from bemps.servers.processes import spare_collections, when_stopped
from bemps.servers.service import password, tracking_uri

_API = r"/(ajax-)?api/\d\.0/mlflow/"
_QUERIES = re.compile(rf"/graphql|{_API}(runs|experiments|logged-models|traces)/search(-datasets)?")
_RECORDS = re.compile(rf"{_API}(runs|experiments|logged-models|registered-models|model-versions)/.*")
_LEFT_OUT = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_DEPLOYMENTS_TARGET": "",
}


def guard(app: App, secret: str) -> App:
    """Anyone on this machine may look. A change needs the password, since an experiment can expose any folder."""
    expected = b"Basic " + base64.b64encode(secret.encode())

    async def guarded(scope: Scope, receive: Any, send: Any) -> None:
        path = scope["path"]
        if scope["method"] in ("GET", "HEAD") or _QUERIES.fullmatch(path):
            await app(scope, receive, send)
        elif not _RECORDS.fullmatch(path):
            await refuse(scope, send, 404, "bemps serve leaves this part of MLflow out.")
        elif secrets.compare_digest(header(scope, "authorization").encode(), expected):
            await app(scope, receive, send)
        else:
            await refuse(
                scope, send, 401, "A change needs the password.", (b"www-authenticate", b'Basic realm="bemps"')
            )

    return same_origin(guarded)


def main(port: int) -> None:
    listener = listen(port)
    spare_collections()
    os.environ |= _LEFT_OUT

    import uvicorn
    from a2wsgi import WSGIMiddleware
    from mlflow.server import app, constants

    from bemps.tracking.store import artifact_root, client

    client()  # Sets the database up, under our lock.
    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = tracking_uri()
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = artifact_root()
    guarded = guard(WSGIMiddleware(app), password())  # type: ignore[arg-type]
    server = uvicorn.Server(uvicorn.Config(guarded, log_level="error", lifespan="off", ws="none"))
    when_stopped(lambda: setattr(server, "should_exit", True))
    server.run([listener])


if __name__ == "__main__":
    main(int(sys.argv[1]))
