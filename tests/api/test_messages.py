import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import bemps
import bemps_core
from bemps import messages
from bemps.messages import in_python, translated
from bemps_core import progress

CORE = Path(bemps_core.__file__).parent
ONLY_FOR_SIMULATIONS = ("simulation/", "evaluation/", "data/dataset.py", "report/page.py")
COMMANDS = "init|next|add-|retract|restore|cancel|classes|status|predict|export|label|trust|simulate|serve|deploy"
OF_THE_COMMAND_LINE = re.compile(rf"(?<![\w|-])--[a-z]|\bbemps ({COMMANDS})|\bthe command\b")


def strings(node):
    """With a word for each value that stands alone. Docstrings are no messages, and `Withheld` is for Prefect."""
    match node:
        case ast.Expr(value=ast.Constant()) | ast.ClassDef(name="Withheld"):
            return
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr(values=parts):
            whole = "".join(part.value if isinstance(part, ast.Constant) else "\0" for part in parts)
            yield re.sub(r"(?<=\w)\0", "", whole).replace("\0", "text")
        case _:
            for child in ast.iter_child_nodes(node):
                yield from strings(child)


def test_no_message_of_the_core_keeps_a_flag_or_a_command():
    files = [
        file for file in CORE.rglob("*.py") if not file.relative_to(CORE).as_posix().startswith(ONLY_FOR_SIMULATIONS)
    ]
    found = [
        text for file in files for text in strings(ast.parse(file.read_text())) if OF_THE_COMMAND_LINE.search(text)
    ]
    assert len(found) > 50
    assert [ours for text in found if OF_THE_COMMAND_LINE.search(ours := in_python(text))] == []


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ('"use --force" is wrong. Pass --force.', '"use --force" is wrong. Pass force=True.'),
        ('"a "b"c bemps next" is odd. Use bemps next.', '"a "b"c bemps next" is odd. Use next_batch().'),
        ("Choose from: --force, bemps next.", "Choose from: --force, bemps next."),
        ("rows--model.csv and a/--model", "rows--model.csv and a/--model"),
        ("add it again with --annotator 'O'\"'\"'Neil B'.", 'add it again with annotator="O\'Neil B".'),
        ("add it again with --annotator a.csv.", "add it again with annotator='a.csv'."),
    ],
)
def test_the_users_own_words_are_left_alone(theirs, ours):
    assert in_python(theirs) == ours


@pytest.mark.parametrize(
    ("seconds", "is_terminal", "is_drawn"), [(0, True, True), (60, True, False), (0, False, False)]
)
def test_a_bar_is_drawn_for_a_slow_step_that_someone_watches(monkeypatch, capsys, seconds, is_terminal, is_drawn):
    monkeypatch.setattr(messages, "_SLOW_SECONDS", seconds)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    with translated(), progress.bar("Encoding", 2) as advance:
        advance(1)
    assert ("Encoding" in capsys.readouterr().err) == is_drawn


def test_importing_loads_nothing_slow():
    code = "import sys, bemps; assert not {'numpy', 'pandas', 'pydantic', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_public_name_is_there_and_documented():
    public = [getattr(bemps, name) for name in bemps.__all__]
    methods = [one for kind in (bemps.Project, bemps.Model) for name, one in vars(kind).items() if name[0] != "_"]
    assert [one for one in public + methods if not one.__doc__] == []
    assert bemps.select is bemps_core.select
