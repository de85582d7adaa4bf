"""The process of Prefect's server, on the port that it is given. With `ui` it has the UI and the scheduler too."""

import sys
import threading
import time

from filelock import FileLock

from bemps.servers.listening import listen, same_origin
from bemps.servers.processes import spare_collections, when_stopped
from bemps_core.storage.home import home


def main(port: int, has_ui: bool) -> None:
    listener = listen(port)
    spare_collections()

    import uvicorn
    from prefect.server.api.server import create_app

    app = same_origin(create_app(ephemeral=not has_ui, final=True))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=3))
    # Two first starts would race on the database's migrations.
    migrations = FileLock(home() / "prefect.lock", thread_local=False)
    migrations.acquire()

    def watch() -> None:
        while not server.started:
            time.sleep(0.05)
        migrations.release()
        when_stopped(lambda: setattr(server, "should_exit", True))

    threading.Thread(target=watch, daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    main(int(sys.argv[1]), "ui" in sys.argv[2:])
