import os
import re
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest
from prefect import get_client

from bemps.flows.embedded import pointing_at
from bemps.servers.service import password


@pytest.fixture(scope="module", autouse=True)
def own_home(isolated, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BEMPS_HOME", str(tmp_path_factory.mktemp("service")))
        yield


@pytest.fixture(scope="session")
def serve(eventually):
    """Run `bemps serve` until the block ends, and see that it then leaves no process behind."""

    @contextmanager
    def serving(**env):
        command = [sys.executable, "-m", "bemps.cli", "serve", "--prefect-port=0", "--mlflow-port=0"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | env, **pipes) as process:
            addresses = re.findall(r"http://\S+", process.stdout.readline() + process.stdout.readline())
            assert addresses, process.stderr.read()
            family = psutil.Process(process.pid).children(recursive=True)
            with pointing_at(addresses[0], password()):
                client = get_client(sync_client=True)

            def finished(run):
                return eventually(lambda: (state := client.read_flow_run(run.id).state).is_final() and state)

            try:
                with client:
                    yield SimpleNamespace(
                        process=process, prefect=addresses[0], mlflow=addresses[1], client=client, finished=finished
                    )
            finally:
                process.terminate()
                process.wait(120)
        assert not psutil.wait_procs(family, 30)[1]

    return serving
