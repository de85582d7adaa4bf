"""One `bemps serve`, used as a team would. Its tests run in order, and the last one ends it."""

import os
import re
import socket
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import httpx
import mlflow.pyfunc
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter

from bemps.servers.service import find_service, password, password_file, tracking_uri
from bemps_core.acquisition.strategies import STRATEGIES
from bemps_core.storage.home import home

SECRET = "a private sentence"


@pytest.fixture(scope="module")
def earlier(own_home, bemps, table_file, tmp_path_factory):
    """A simulation from before the service started."""
    out = tmp_path_factory.mktemp("runs") / "earlier"
    bemps("simulate", table_file, "--out", out, "--seeds=1", "--rounds=2", "--set", "trees=10")
    return out


@pytest.fixture(scope="module")
def service(earlier, serve):
    with serve() as running:
        yield running


@pytest.fixture(scope="module")
def scheduled(service, bemps, new_project):
    project = new_project("nightly")
    bemps("deploy", project.path, "--cron", "* * * * *", "--timezone=Europe/Berlin")
    done = bemps("deploy", project.path)  # Which must keep it.
    assert f'{project.deployment} on bemps/default at "* * * * *"' in done.stdout
    return project


@pytest.fixture(scope="module")
def job(service, bemps, new_project):
    project = new_project("job")
    assert "sees the project, the model and MLflow" in bemps("deploy", project.path, "--check").stdout
    return project


def trigger(service, name, **parameters):
    deployment = service.client.read_deployment_by_name(name)
    return service.client.create_flow_run_from_deployment(deployment.id, parameters=parameters)


def artifact(service, run):
    [one] = service.client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id={"any_": [run.id]}))
    return one.data


def named(service, name):
    return service.client.read_flow_runs(flow_run_filter=FlowRunFilter(name={"any_": [name]}))


def ask(method, address, **options):
    return httpx.request(method, address, trust_env=False, timeout=60, **options)


def test_it_is_safe_as_it_starts(service, scheduled):
    family = psutil.Process(service.process.pid).children(recursive=True)
    listening = {one.laddr.ip for child in family for one in child.net_connections() if one.status == "LISTEN"}
    assert listening == {"127.0.0.1"}
    assert {stat.S_IMODE(file.stat().st_mode) for file in (password_file(), home() / "service.json")} == {0o600}

    auth, api = tuple(password().split(":")), f"{service.mlflow}/api/2.0/mlflow"
    for address, without in [
        (f"{service.prefect}/api/admin/version", 401),
        (f"{api}/experiments/get?experiment_id=0", 200),
    ]:
        assert ask("GET", address).status_code == without
        assert ask("GET", address, auth=auth).status_code == 200
        for foreign in ({"Origin": "http://127.0.0.1:1"}, {"Host": "elsewhere.test"}, {"Sec-Fetch-Site": "same-site"}):
            assert ask("GET", address, auth=auth, headers=foreign).status_code == 403
    assert ask("POST", f"{api}/experiments/create", json={"name": "mine"}).status_code == 401
    assert ask("POST", f"{api}/experiments/create", json={"name": "mine"}, auth=auth).status_code == 200
    for method, path in [("GET", "mlflow/assistant/config"), ("POST", "mlflow/assistant/message"), ("POST", "jobs/")]:
        assert ask(method, f"{service.mlflow}/ajax-api/3.0/{path}", auth=auth).status_code == 404


def test_two_triggers_and_a_command_at_once_give_one_batch(service, job, bemps):
    runs = [trigger(service, job.deployment) for _ in range(2)]
    done = bemps("next", job.path)
    assert all(service.finished(run).is_completed() for run in runs)
    assert [path.name for path in job.batches.iterdir()] == [Path(done.stdout.strip()).name] == ["batch-001.xlsx"]
    assert f"Using bemps serve at {service.prefect}" in done.stderr
    assert len(named(service, "job · margin · round 1")) == 1


def test_a_schedule_fires_and_the_worker_issues_a_batch(service, scheduled, bemps, eventually):
    eventually((scheduled.batches / "batch-001.xlsx").exists)
    assert any(run.auto_scheduled for run in named(service, "nightly · advance"))
    assert " at " not in bemps("deploy", scheduled.path, "--cron=off").stdout


def test_a_run_takes_in_what_has_arrived_and_says_what_to_do(service, job):
    rows = pd.read_excel(job.batches / "batch-001.xlsx").assign(label=["big"] * 9 + [SECRET])
    rows.to_csv(job.inbox / "answers.csv", index=False)
    (job.new_rows / "more.csv").write_text(f"id,size,weight,colour\nn1,1.5,2.5,{SECRET}\n")
    run = trigger(service, job.deployment, batch_size=4, register_as="things")
    assert service.finished(run).is_completed()
    assert len(pd.read_excel(job.batches / "batch-002.xlsx")) == 4
    assert SECRET in (job.set_aside / "answers.csv.reason.txt").read_text()
    text = artifact(service, run)
    assert all(part in text for part in ["1 new row and 9 answers", str(job.batches / "batch-002.xlsx"), "39 labelled"])

    store = mlflow.MlflowClient(tracking_uri(), tracking_uri())
    [experiment] = re.findall(rf"{service.mlflow}/#/experiments/(\d+)/", text)
    [logged] = store.search_runs([experiment])
    assert (logged.data.params["rows"], logged.data.tags["latest.rows"]) == ("300", "301")
    model = mlflow.pyfunc.load_model(store.get_model_version("things", "1").source)
    assert model.predict(pd.DataFrame({"size": [1.0], "weight": 0.0, "colour": "red"}))["prediction"][0] == "hot"


def test_with_nothing_new_a_run_changes_nothing(service, job):
    def state():
        return {path: path.stat().st_mtime_ns for path in job.path.rglob("[!.]*") if path.is_file()}

    before, run = state(), trigger(service, job.deployment)
    assert service.finished(run).is_completed()
    assert state() == before
    assert "Batch 2 has 0 of its 4 answers" in artifact(service, run)


def test_a_round_is_started_from_the_form(service, job, browser, eventually):
    page = browser.new_page()
    page.goto(service.prefect)
    page.locator("input[type=password]").fill(password())
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Deployments").click()
    page.get_by_text(job.deployment.removeprefix("advance/")).click()
    page.wait_for_url("**/deployment/**")
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_text("Custom run").click()
    page.get_by_role("switch", name="new").click()
    page.get_by_role("button", name="Select strategy").click()
    page.get_by_role("option", name="badge").click()
    page.get_by_role("spinbutton", name="batch_size").fill("6")
    page.get_by_role("button", name="Submit").click()
    link = page.get_by_role("link", name="View run").get_attribute("href")
    # The run's page draws without a pause, which would leave the run no processor.
    eventually(lambda: service.client.read_flow_run(link.rpartition("/")[2]).state.is_final())
    page.goto(service.prefect + link)
    expect(page.get_by_text("Completed").first).to_be_visible()
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_text("job, round 3").first).to_be_visible()
    assert len(pd.read_excel(job.batches / "batch-003.xlsx")) == 6
    assert named(service, "job · badge · round 3")


def test_an_earlier_simulation_shows_in_both_and_compares_as_curves(service, browser):
    assert named(service, "things · margin · seed 0 · round 2")
    page = browser.new_page()
    experiment = mlflow.MlflowClient(tracking_uri()).get_experiment_by_name("things").experiment_id
    page.goto(f"{service.mlflow}/#/experiments/{experiment}/runs?workflowType=machine_learning")
    for name in ("margin · seed 0", "random · seed 0"):
        page.get_by_role("row").filter(has_text=name).get_by_role("checkbox").first.click()
    page.get_by_role("button", name="Compare", exact=True).click()
    page.get_by_role("link", name="f1_weighted").click()
    page.locator(".scatterlayer .trace").first.wait_for(state="attached")
    steps = page.evaluate("document.querySelector('.js-plotly-plot').data.map(line => line.x)")
    assert [line for line in steps if line][-2:] == [[26, 76, 126]] * 2


def test_the_yaml_deploys_and_its_flows_simulate_and_compare(service, earlier, table_file, tmp_path):
    env = {"PREFECT_API_URL": f"{service.prefect}/api", "PREFECT_API_AUTH_STRING": password()}
    yaml = str(files("bemps.deployments") / "prefect.yaml")
    command = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--prefect-file", yaml, "--all"]
    subprocess.run(command, env=os.environ | env, cwd=tmp_path, check=True, capture_output=True)
    paper = service.client.read_deployment_by_name("simulate/paper")
    fields = paper.parameter_openapi_schema["properties"]
    assert paper.parameters["preset"] == "paper"
    assert (fields["preset"]["enum"], len(fields["strategies"]["items"]["enum"])) == (
        ["default", "fast", "best", "paper", "forest"],
        len(STRATEGIES),
    )
    assert all(field["description"] and field["type"] for field in fields.values())

    own = {"strategies": ["margin"], "rounds": 2, "others": {"trees": 10, "seed": 1}}
    run = trigger(service, "simulate/default", data=str(table_file), out=str(tmp_path / "later"), **own)
    (tmp_path / "bad.csv").write_text(f"{SECRET},b\nmore words here,a\nand again more,c\n")
    bad = trigger(service, "simulate/bemps", data=str(tmp_path / "bad.csv"), out=str(tmp_path / "bad"))
    assert "bad.csv" in service.finished(bad).message
    assert service.finished(run).is_completed()
    run = trigger(service, "compare/bemps", folders=[str(earlier), str(tmp_path / "later")], out=str(tmp_path / "all"))
    assert service.finished(run).is_completed()
    assert str(tmp_path / "all" / "report.html") in artifact(service, run)
    assert set(pd.read_parquet(tmp_path / "all" / "curves.parquet")["seed"]) == {0, 1}


def test_neither_server_was_given_a_rows_text(service, job):
    assert SECRET in (job.set_aside / "answers.csv.reason.txt").read_text()
    for path in (home() / "prefect" / "prefect.db", home() / "mlflow.db"):
        with closing(sqlite3.connect(path)) as database:
            dump = "\n".join(database.iterdump())
        assert job.journal.read().id[:8] in dump
        assert SECRET not in dump


def test_a_teams_pool_gets_the_queue_and_the_variables(service, job, bemps):
    template = {"job_configuration": {"image": "{{ image }}", "env": "{{ env }}"}}
    template["variables"] = {"properties": {"image": {"type": "string"}, "env": {"type": "object"}}}
    service.client.create_work_pool(WorkPoolCreate(name="gpus", type="docker", base_job_template=template))
    env = {"PREFECT_API_URL": f"{service.prefect}/api", "PREFECT_API_AUTH_STRING": password()}
    variables = ["--job-variable=image=bemps:1", "--job-variable=env.OMP_NUM_THREADS=4"]
    bemps("deploy", "--work-pool=gpus", "--work-queue=fast", *variables, env=env)
    assert 'Did you mean "image"?' in bemps("deploy", "--job-variable=imgae=x", env=env, status=2).stderr
    deployment = service.client.read_deployment_by_name("simulate/bemps")
    assert (deployment.work_pool_name, deployment.work_queue_name) == ("gpus", "fast")
    assert deployment.job_variables == {"image": "bemps:1", "env": {"OMP_NUM_THREADS": "4"}}


def test_the_check_names_a_worker_with_another_mlflow(service, job, bemps, tmp_path):
    done = bemps(
        "deploy", job.path, "--check", "--work-pool=bemps", f"--job-variable=env.BEMPS_HOME={tmp_path}", status=2
    )
    assert "another MLflow store" in done.stderr


def test_a_second_service_and_a_busy_port_are_named(service, bemps, tmp_path):
    assert f"running already, with Prefect at {service.prefect}" in bemps("serve", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = bemps("serve", "--prefect-port=0", f"--mlflow-port={port}", env={"BEMPS_HOME": str(tmp_path)}, status=2)
    assert f"Port {port} is in use" in done.stderr


def test_a_dead_child_is_named_and_ends_the_rest(service, job, eventually):
    [worker] = [one for one in psutil.Process(service.process.pid).children() if "worker" in str(one.cmdline())]
    with job.locked():
        trigger(service, job.deployment)
        runs = eventually(lambda: worker.children(recursive=True))
        worker.kill()
        assert not psutil.wait_procs(runs, 120)[1]
    assert service.process.wait(120) == 2
    assert "The worker was killed by signal 9" in service.process.stderr.read()
    assert find_service() is None
