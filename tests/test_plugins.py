import pytest

from bemps_core import select
from bemps_core.errors import UserError
from bemps_core.plugins import plugin_source, require_source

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
