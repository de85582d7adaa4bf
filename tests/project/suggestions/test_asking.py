import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psutil
import pytest

import bemps
from bemps_core.project.suggestions import server as servers
from bemps_core.project.suggestions.store import SuggestionStore

KEY = "sk-not-to-be/kept-0123456789"


@pytest.fixture
def truth(messages):
    return dict(zip(messages["text"], messages["label"], strict=True))


@pytest.fixture
def job(messages, tmp_path):
    rows = messages.assign(label=messages["label"][:30], secret="only for us")
    return bemps.Project.create(tmp_path / "job", rows, descriptions={"login": "Passwords and codes"})


@pytest.fixture
def mock(truth, monkeypatch):
    """It answers rightly, unless `reply(number, row, request)` gives an answer, or a status, a body and headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            row = request["messages"][-1]["content"]
            with lock:
                server.requests.append({"row": row, "time": time.monotonic(), "headers": str(self.headers), **request})
                reply = server.reply(len(server.requests), row, request) or truth[row]
            if isinstance(reply, str):
                server.answered.append(row)
                reply = 200, json.dumps({"choices": [{"message": {"role": "assistant", "content": reply}}]}), {}
            self.send_response(reply[0])
            for name, value in ({"content-type": "application/json", "retry-after-ms": "1"} | reply[2]).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply[1].encode())

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        lock, server.requests, server.answered, server.reply = threading.Lock(), [], [], lambda *_: None
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def saved(job, source="tiny"):
    """Each text's suggested classes."""
    state, pool = job._core.journal.read(), bemps.project.StoredPool(job._core.pool).whole()
    texts = dict(zip(pool.ids, pool.inputs["text"], strict=True))
    named = SuggestionStore(job._core).of(state, texts).get(source, {})
    return {texts[row]: [state.classes.names[number] for number in numbers] for row, numbers in named.items()}


def holding(words, *folders):
    return [
        path
        for folder in folders
        for path in Path(folder).rglob("*")
        if path.is_file() and words.encode() in path.read_bytes()
    ]


def test_it_says_what_goes_where_and_never_asks_twice(job, mock, truth, bemps):
    def run(rows):
        env = {servers.KEY: KEY, "OPENAI_API_KEY": "theirs", "OPENAI_ORG_ID": "theirs", "OPENAI_LOG": "debug"}
        return bemps("suggest", job.path, "--url", mock.url, "--llm", "tiny", "--rows", rows, env=env, input="")

    done = run(25)
    assert f'25 rows, and 8 labelled rows as examples, will be sent to "tiny" at {mock.url}.' in " ".join(
        done.stderr.split()
    )
    assert saved(job) == {row: [truth[row]] for row in mock.answered}
    first, _, *examples, _ = mock.requests[0]["messages"]
    assert first["role"] == "user"
    assert "- login: Passwords and codes" in first["content"]
    assert [truth[one["content"]] for one in examples[::2]] == [one["content"] for one in examples[1::2]]
    assert f"Bearer {KEY}" in mock.requests[0]["headers"]
    assert not any(word in json.dumps(mock.requests) for word in ("only for us", "theirs"))
    assert KEY not in done.stdout + done.stderr
    assert holding(KEY, job.path, os.environ["BEMPS_HOME"]) == []

    assert "has answered all of the 25 rows" in run(25).stdout
    run(40)
    assert len(mock.requests) == len(set(mock.answered)) == job.status()["suggestions"]["tiny"]["rows"] == 40
    assert job.status()["labelled"] == 30
    assert "Missing option '--url'" in bemps("suggest", job.path, "--llm", "tiny", status=2).stderr


def test_it_waits_when_it_is_told_to_and_outlasts_failures(job, mock):
    replies = {1: (429, "{}", {"retry-after": "1"}), 5: (500, "oops", {}), 6: (503, "", {})}
    mock.reply = lambda number, *_: replies.get(number)
    job.suggest(mock.url, "tiny", rows=12)
    assert mock.requests[1]["time"] - mock.requests[0]["time"] >= 1
    assert len(saved(job)) == len(mock.answered) == 12

    start = time.monotonic()
    job.suggest(mock.url, "tiny", rows=18, per_minute=600)
    assert mock.requests[-1]["time"] - start >= 0.5


def test_it_resumes_after_a_server_gives_out(job, mock):
    mock.reply = lambda number, *_: (
        (401, json.dumps({"error": f"bad key {KEY}"}).replace("/", "\\/"), {}) if number > 10 else None
    )
    with pytest.raises(bemps.UserError, match=r"answered 401.*bad key the key.*10 answers came first"):
        job.suggest(mock.url, "tiny", rows=30, key=KEY)
    assert job.status()["suggestions"]["tiny"]["rows"] == 10
    mock.reply = lambda *_: None
    job.suggest(mock.url, "tiny", rows=30)
    assert list(Counter(mock.answered).values()) == [1] * 30


def test_it_resumes_after_a_kill(job, mock, eventually):
    command = [
        sys.executable,
        "-m",
        "bemps.cli",
        "suggest",
        job.path,
        "--url",
        mock.url,
        "--llm",
        "tiny",
        "--rows",
        "30",
    ]
    with subprocess.Popen([*command, "--per-minute", "0.1"], stdin=subprocess.DEVNULL) as process:
        eventually(lambda: SuggestionStore(job._core).answered("tiny"))
        with pytest.raises(bemps.UserError, match="being asked"):
            job.suggest(mock.url, "tiny")
        process.kill()
    job.suggest(mock.url, "tiny", rows=30)
    assert len(mock.requests) == len(saved(job)) == 30


def test_nothing_is_kept_of_an_answer_but_one_class(job, mock):
    replies = {
        2: "login'); DROP TABLE suggestions; -- PWNED",
        3: "PWNED " * 100_000,
        4: "billing or login",
        5: (200, "<html>PWNED</html>", {"content-type": "text/html"}),
        6: (200, '{"choices": []}', {}),
        7: (200, '{"choices": [{"message": {"content": null}}]}', {}),
        8: (400, '{"error": {"message": "PWNED is too long"}}', {}),
        9: "a new class",
    }
    mock.reply, classes = lambda number, *_: replies.get(number), job.classes
    with pytest.warns(bemps.DataWarning, match="No class could be read in 4 other answers|3 rows got no answer"):
        job.suggest(mock.url, "tiny", rows=15)
    assert saved(job)[mock.requests[1]["row"]] == ["login"]
    assert (len(saved(job)), job.classes, holding("PWNED", job.path)) == (8, classes, [])
    job.suggest(mock.url, "tiny", rows=15)
    assert (len(mock.requests), len(saved(job))) == (18, 11)


@pytest.mark.parametrize(
    ("reply", "message", "is_spent"),
    [
        ("Hello!", "No class was named in 20 answers running", True),
        ((200, "<html>", {}), "does not answer as an OpenAI-compatible server does", False),
        ((400, "{}", {}), "answered 400", False),
        ((200, '{"choices": [{"finish_reason": "length", "message": {}}]}', {}), "tokens on thinking", False),
        ((404, "{}", {}), "often ends in /v1", False),
        ((307, "", {"location": "/elsewhere"}), "answered 307", False),
        ((429, "{}", {"retry-after": "3600", "retry-after-ms": "3600000"}), "Wait, or pass per_minute=", False),
    ],
)
def test_it_gives_up_early_on_a_server_that_is_of_no_use(job, mock, reply, message, is_spent):
    mock.reply = lambda *_: reply
    with pytest.raises(bemps.UserError, match=message):
        job.suggest(mock.url, "tiny")
    assert len(mock.requests) < 25
    assert bool(job.status()["suggestions"]) == is_spent


def test_an_option_that_the_model_refuses_is_left_out(job, mock):
    refusal = 400, json.dumps({"error": {"message": "no", "param": "temperature"}}), {}
    mock.reply = lambda number, row, request: refusal if "temperature" in request else None
    job.suggest(mock.url, "tiny", rows=5)
    assert (len(saved(job)), len(mock.requests)) == (5, 6)


def test_an_address_that_cannot_work_is_named(job, deaf_port, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(servers, "_RETRIES", 0)
    for url, message in [
        (f"127.0.0.1:{deaf_port}", "whole address"),
        (f"http://me:secret@127.0.0.1:{deaf_port}/v1", "cannot hold a password"),
        (f"http://127.0.0.1:{deaf_port}/v1", "does not answer"),
    ]:
        with pytest.raises(bemps.UserError, match=message) as error:
            job.suggest(url, "tiny")
        assert "secret" not in str(error.value)


def test_a_real_server_with_a_small_instruction_model(job, eventually, monkeypatch, tmp_path):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    name, program = "HuggingFaceTB/SmolLM2-135M-Instruct", Path(sys.executable).with_name("transformers")
    command = [
        program,
        "serve",
        name,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--device",
        "cpu",
        "--dtype",
        "float32",
    ]

    def is_up():
        assert process.poll() is None, (tmp_path / "log").read_text()
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            eventually(is_up, 900)
            job.suggest(f"http://127.0.0.1:{port}/v1", name, rows=4, source="tiny")
        finally:
            for part in [*psutil.Process(process.pid).children(recursive=True), process]:
                part.kill()
    source = job.status()["suggestions"]["tiny"]
    assert source["rows"] + source["unread"] == 4
    assert source["rows"] > 0
