"""`bemps label` in real Chromium, by keyboard alone."""

import re
import subprocess
import sys
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from bemps import Project
from bemps_core.project.folder import ProjectFolder

MARKUP = '<img src=x onerror="window.ran=1"><b>bold</b> &amp;'
INTENTS = [
    f"{thing}_{trouble}"
    for thing in ("card", "transfer", "top_up", "refund")
    for trouble in ("failed", "pending", "fee")
]


@pytest.fixture
def label(tmp_path, eventually):
    """Make a project of these rows in Python, and serve its page."""
    processes = []

    def start(project, port=0):
        command = [sys.executable, "-m", "bemps.cli", "label", project.path, "--no-browser", f"--port={port}"]
        processes.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        address = process.stdout.readline().strip()
        again = lambda: start(project, urlsplit(address).port)  # noqa: E731
        return SimpleNamespace(
            project=project,
            process=process,
            address=address,
            again=again,
            read=ProjectFolder(project.path).journal.read,
        )

    def make(rows, classes, **settings):
        return start(Project.create(tmp_path / "job", rows, classes, **{"batch_size": 10} | settings))

    yield make
    for process in processes:
        process.terminate()
        process.communicate(timeout=60)


@pytest.fixture
def server(label, things):
    return label(things, ["big", "small"], trees=10)


class Person:
    def __init__(self, page):
        self.page, self.press = page, page.keyboard.press

    @property
    def row(self):
        return self.page.locator('#row:not([data-id=""])').get_attribute("data-id")

    def answer(self, key):
        row = self.row
        self.press(key)
        return row

    def enter(self, text):
        self.page.keyboard.type(text)
        self.press("Enter")

    def saved(self):
        expect(self.page.locator("#saved")).to_have_text("Saved")


@pytest.fixture
def visit(browser):
    errors = []

    def visit(address, name="first", **options):
        page = browser.new_context(**options).new_page()
        page.on("pageerror", errors.append)
        page.goto(address)
        expect(page.locator("#name-dialog input")).to_be_focused()
        (person := Person(page)).enter(name)
        person.saved()
        return person

    yield visit
    assert not errors


def test_labelling_goes_on_across_a_rounds_end(label, things, visit, eventually):
    server = label(
        things.assign(label=np.where(things["size"] > 0, "big", "small")[:12].tolist() + [None] * 288),
        [],
        trees=10,
        budget=42,
    )
    eventually(lambda: server.read().round == 1)
    person, sizes, names = visit(server.address), things.set_index("id")["size"], server.read().classes.names
    keys, guessed = {name: str(number + 1) for number, name in names.items()}, {}
    expect(person.page.locator("#guess")).to_be_hidden()
    person.press("g")
    for count in range(30):
        eventually(lambda: len(server.read().pending) > min(5, 29 - count))  # noqa: B023
        row = person.row
        guessed[row] = "The model guesses" in person.page.locator("#guess").inner_text()
        person.press(keys["big" if sizes[row] > 0 else "small"])
        person.saved()
    expect(person.page.locator("#empty")).to_contain_text("budget of 42")
    state = server.read()
    assert state.round == 3
    assert {row: names[state.labels[row]] for row in guessed} == {
        row: "big" if sizes[row] > 0 else "small" for row in guessed
    }
    reasons = {row: state.reason(state.answers[row][0]) for row in guessed}
    assert not any(guessed[row] for row in guessed if reasons[row] == "random")
    assert {reasons[row] for row in guessed if guessed[row]} == {"chosen"}
    assert "random" in reasons.values()

    person.press("p")
    # It takes the last round, which has nothing to ask, to measure the model on enough random rows.
    expect(person.page.locator("#progress")).to_contain_text(re.compile(r"Accuracy \d+% \(\d+% to \d+%\)"))
    expect(person.page.locator("#progress")).to_contain_text("The budget of 42 labels is spent")
    [background] = [one for one in psutil.Process(server.process.pid).children() if "spawn_main" in str(one.cmdline())]
    assert background.nice() > psutil.Process(server.process.pid).nice()


def test_undo_skip_notes_history_and_a_reload(server, visit):
    person = visit(server.address)
    kept, undone = person.answer("1"), person.answer("1")
    person.press("u")
    assert person.row == undone
    person.saved()
    assert server.read().labels == {kept: 0}

    person.press("n")
    person.enter("sure 2")
    person.answer("2")
    skipped, shown = person.answer("s"), person.row
    person.saved()
    person.page.reload()
    assert person.row == shown
    assert (server.read().skipped, server.read().votes(undone)[0].note) == ([skipped], "sure 2")
    person.press("Control+z")
    assert person.row == skipped

    person.press("h")
    expect(person.page.locator("#history .rows > button")).to_have_count(2)
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        person.press(key)
    assert person.answer("2") == kept
    person.saved()
    assert (server.read().labels, server.read().skipped) == ({kept: 1, undone: 1}, [])

    labels = server.project.labels().set_index("id").fillna("")
    assert labels[["label", "note", "annotator"]].T.to_dict("list") == {
        kept: ["small", "", "first"],
        undone: ["small", "sure 2", "first"],
    }
    assert not set(server.project.next_batch()["id"]) & {kept, undone}


def test_no_row_is_answered_unread(server, visit):
    person = visit(server.address)
    clicked = person.row
    person.page.locator("#classes button").first.dblclick()
    person.press("Space")
    shown = person.row
    person.press("n")
    server.project.cancel(queue=True)
    for _ in range(2):
        person.page.wait_for_event("response", lambda response: response.url.endswith("sync"))
    person.enter("is 1")
    assert person.answer("2") == shown
    person.saved()
    assert (server.read().labels, server.read().skipped) == ({clicked: 0, shown: 1}, [])


def test_two_people_never_get_the_same_row_and_a_closed_tab_gives_its_rows_back(server, visit):
    one, other = visit(server.address, "first"), visit(server.address, "second")
    rows = [person.answer("1") for _ in range(12) for person in (one, other)]
    one.saved(), other.saved()
    assert [[answer.who for answer in server.read().answers[row]] for row in rows] == [["first"], ["second"]] * 12
    held = other.row
    other.page.close(run_before_unload=True)
    one.page.wait_for_timeout(500)
    assert held in [one.answer("2") for _ in range(10)]


def test_a_killed_server_loses_no_answer(server, visit):
    person = visit(server.address)
    saved = [person.answer("1") for _ in range(4)]
    person.saved()
    family = psutil.Process(server.process.pid).children(recursive=True)
    server.process.kill()
    server.process.wait()
    assert set(server.read().labels) == set(saved)

    kept = [person.answer("2") for _ in range(2)]
    expect(person.page.locator("#trouble")).to_contain_text("cannot be reached. 2 answers kept")
    expect(person.page.locator("#saved")).to_have_text("2 not saved")
    assert not psutil.wait_procs(family, 60)[1]
    restarted = server.again()
    person.saved()

    # After an orderly stop the address is new, and the browser still has what it kept.
    restarted.process.terminate()
    assert restarted.process.wait(60) == 0
    kept.append(person.answer("2"))
    address = server.again().address
    expect(person.page.locator("#trouble")).to_contain_text("new address")
    person.page.on("dialog", lambda dialog: dialog.accept())
    person.page.goto(address)
    person.saved()
    assert {row: [one.label for one in answers] for row, answers in server.read().answers.items()} == (
        {row: [0] for row in saved} | {row: [1] for row in kept}
    )


def test_markup_stays_text_in_every_view_on_a_narrow_dark_screen(label, tiny_model, visit):
    rows = pd.DataFrame({"text": [f"مرحبا بالعالم {MARKUP} {'x' * 200} {n}" for n in range(30)], MARKUP: MARKUP})
    own = {"model": tiny_model, "text_column": "text", "show_columns": [MARKUP], "descriptions": {MARKUP: MARKUP}}
    server = label(rows, [MARKUP, "other"], **own)
    person = visit(server.address, MARKUP, viewport={"width": 360, "height": 700}, color_scheme="dark")
    page = person.page
    for part in ("#text", "#fields dt", "#fields dd", "#classes .name", "#classes .about", "#who"):
        expect(page.locator(part).first).to_contain_text(MARKUP)
    assert page.evaluate("getComputedStyle(document.querySelector('#text')).direction") == "rtl"
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 19, 23)"
    person.press("n")
    person.enter(MARKUP)
    person.answer("1")
    for key, part in [("l", "#last"), ("h", "#history .said"), ("p", "#progress tbody th")]:
        person.press(key)
        expect(page.locator(part).first).to_contain_text(MARKUP)
        assert page.evaluate("[window.ran, document.querySelector('img, b')]") == [None, None]
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_many_classes_are_typed_and_a_new_one_can_be_added(label, things, visit):
    server = label(things, INTENTS, trees=10, descriptions={"refund_fee": "Charged for getting money back"})
    person = visit(server.address)
    typed = {"pend car": "card_pending", "tuf": "top_up_fee", "money": "refund_fee", "tarnsfer fa": "transfer_failed"}
    expected = {}
    for letters, name in typed.items():
        expected[person.row] = name
        person.enter(letters)
    row = person.row
    person.press("Enter")
    person.enter("zzz")
    expect(person.page.locator("#class-dialog [name=title]")).to_have_value("zzz")
    person.press("Enter")
    expect(person.page.locator("#filter")).to_be_focused()
    person.press("Enter")
    person.page.locator("#row").click()
    person.page.keyboard.type("su")
    expect(person.page.locator("#filter")).to_have_value("su")
    skipped = person.answer("Alt+s")
    person.saved()
    state = server.read()
    assert {row: state.classes.names[number] for row, number in state.labels.items()} == expected | {row: "zzz"}
    assert state.skipped == [skipped]


def test_search_and_review(label, messages, minilm, visit):
    classes = sorted(set(messages["label"]))
    rows = messages.assign(id=[f"m{n}" for n in messages.index], label=messages["label"][:80])
    rows.loc[0, "label"] = next(name for name in classes if name != messages["label"][0])
    server = label(rows, classes, model=minilm.folder)
    server.project.add_labels(pd.DataFrame({"id": "m1", "label": classes[:2], "annotator": ["a", "b"]}), force=True)
    person = visit(server.address)
    page = person.page

    person.press("/")
    person.enter("authentication credentials rejected")
    expect(page.locator("#search .state")).to_contain_text("0 rows with these words, and", timeout=240_000)
    person.press("ArrowDown")
    person.press("Enter")
    found = person.answer(str(classes.index("login") + 1))
    person.saved()
    state = server.read()
    assert (messages["label"][int(found[1:])], state.reason(state.answers[found][0])) == ("login", "searched")

    person.press("r")
    expect(page.locator('#doubted [data-id="m0"]')).to_be_visible(timeout=240_000)
    for part, row in [("disagreements", "m1"), ("doubted", "m0")]:
        page.locator(f'#{part} [data-id="{row}"]').press("Enter")
        assert person.answer("4") == row
        person.saved()
        assert [vote.label for vote in server.read().votes(row)] == [3]
        person.press("r")


def test_a_request_without_the_token_or_from_elsewhere_is_refused(server, browser, bemps):
    def status(address, **headers):
        return httpx.post(f"{address}progress", headers=headers, trust_env=False).status_code

    root = f"http://{urlsplit(server.address).netloc}/"
    page = browser.new_page()
    assert [page.goto(root + path).status for path in ("", "static/main.js", "wrong/")] == [403] * 3
    assert (status(server.address), status(root)) == (200, 403)
    assert status(server.address, Origin="http://127.0.0.1:1") == status(server.address, Host="elsewhere.test") == 403
    assert {one.laddr.ip for one in psutil.Process(server.process.pid).net_connections()} == {"127.0.0.1"}
    assert "running" in bemps("label", server.project.path, "--no-browser", status=2).stderr
