"""The process of the embedded Prefect API. It prints its port, and serves until its standard input closes.

Tying its life to that pipe means that it ends with its parent, however the parent ends.
"""

import socket
import sys
import threading
import time

from filelock import FileLock

from bemps_core.home import home


def main() -> None:
    # asyncio turns off Nagle's delay only on sockets that name their protocol.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    print(listener.getsockname()[1], flush=True)

    import uvicorn
    from prefect.server.api.server import create_app

    server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=True, final=True), log_level="error"))
    # Two first starts would race on the database's migrations.
    migrations = FileLock(home() / "prefect.lock", thread_local=False)
    migrations.acquire()

    def watch() -> None:
        while not server.started:
            time.sleep(0.05)
        migrations.release()
        sys.stdin.read()
        server.should_exit = True

    threading.Thread(target=watch, daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    main()
