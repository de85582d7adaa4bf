import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx
import pandas as pd
import psycopg
import pytest

from bemps_core.storage.home import home


@pytest.fixture
def postgres(program):
    """The folder of the socket of a new server, with a database each for Prefect and MLflow."""
    control = program("PostgreSQL", "pg_ctl", folders=Path("/usr/lib/postgresql").glob("*/bin"))
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*arguments):
            command = [control, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("init", "-o", "--username=bemps --auth=trust --encoding=UTF8 --no-sync")
        run("start", "-l", f"{folder}/log", "-o", f"-k {folder} -c listen_addresses='' -c fsync=off")
        try:
            with psycopg.connect(host=folder, user="bemps", dbname="postgres", autocommit=True) as database:
                database.execute("CREATE DATABASE prefect")
                database.execute("CREATE DATABASE mlflow")
            yield folder
        finally:
            run("stop", "-m", "immediate")


def test_a_project_advances_on_postgresql_and_sigterm_stops_everything(postgres, serve, bemps, new_project):
    def query(name, sql):
        with psycopg.connect(host=postgres, user="bemps", dbname=name) as database:
            return [value for (value,) in database.execute(sql)]

    project = new_project("job")
    with serve(
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"postgresql+asyncpg://bemps@/prefect?host={postgres}",
        MLFLOW_TRACKING_URI=f"postgresql+psycopg://bemps@/mlflow?host={postgres}",
    ) as service:
        first = Path(bemps("next", project.path).stdout.strip())
        pd.read_excel(first).assign(label="big").to_csv(project.inbox / "answers.csv", index=False)
        bemps("deploy", project.path)
        deployment = service.client.read_deployment_by_name(project.deployment)
        assert service.finished(service.client.create_flow_run_from_deployment(deployment.id)).is_completed()
        shown = httpx.get(f"{service.mlflow}/api/2.0/mlflow/experiments/search?max_results=9", trust_env=False).text
    assert service.process.returncode == 0
    assert (project.batches / "batch-002.xlsx").exists()
    assert {"job · margin · round 1", "job · margin · round 2"} <= set(query("prefect", "SELECT name FROM flow_run"))
    assert 40 in query("mlflow", "SELECT step FROM metrics WHERE key = 'accuracy'")
    assert '"job ' in shown
    assert not [*home().glob("mlflow.db"), *home().glob("prefect/prefect.db")]
