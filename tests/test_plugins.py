import pytest

from bemps_core import select
from bemps_core.errors import UserError
from bemps_core.plugins import load_plugin, plugin_source, require_source

SOURCE = """
def surest(pool, n):
    return pool.top(pool.mean.amax(1), n)
"""


@pytest.fixture(autouse=True)
def mine(write_module):
    return write_module("mine", SOURCE)


def test_the_hash_follows_the_source(mine):
    before = plugin_source("mine:surest")
    mine.write_text(SOURCE.replace("amax", "amin"))
    assert plugin_source("mine:surest") != before
    assert select("mine:surest", 1, probs=[[1, 0], [0.6, 0.4]]).tolist() == [1]
    with pytest.raises(UserError, match="another version"):
        require_source("mine:surest", before)


def test_the_hash_follows_imports_even_of_a_constant(mine):
    mine.write_text("from my_first import SIGN\n" + SOURCE)
    mine.with_name("my_first.py").write_text("from my_second import SIGN")
    mine.with_name("my_second.py").write_text("SIGN = 1")
    before = plugin_source("mine:surest")
    mine.with_name("my_second.py").write_text("SIGN = -1")
    assert plugin_source("mine:surest") != before


@pytest.mark.parametrize(
    ("source", "helper"),
    [
        ("import math, my_helper as helper", "my_helper.py"),
        ("import math, \\\n    my_helper", "my_helper.py"),
        ("def later():\n    from my_helper import SIGN", "my_helper.py"),
        ("def later():\n    from my_helpers.signs import SIGN", "my_helpers/signs.py"),
    ],
)
def test_any_import_counts_and_another_script_does_not(mine, write_module, source, helper):
    mine.write_text(f"{source}\n{SOURCE}\nfrom subprocess import run")
    (mine.parent / helper).parent.mkdir(exist_ok=True)
    helper = write_module(helper.removesuffix(".py"), "SIGN = 1")
    before = plugin_source("mine:surest")
    write_module("run", "seeds = 5")
    assert plugin_source("mine:surest") == before
    helper.write_text("SIGN = 2")
    assert plugin_source("mine:surest") != before


def test_a_running_process_gets_an_edited_helper_in_a_package(tmp_path, write_module):
    (tmp_path / "my_package").mkdir()
    write_module("my_package/rules", "from .signs import SIGN\ndef sign(): return SIGN")
    for sign in (1, 2):
        write_module("my_package/signs", f"SIGN = {sign}")
        plugin_source("my_package.rules:sign")
        assert load_plugin("my_package.rules:sign")() == sign
