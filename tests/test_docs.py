import re
from pathlib import Path

import pytest

from bemps_core import select

ROOT = Path(__file__).parents[1]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(("page", "size"), [("README.md", 50), ("docs/strategies.md", 10)])
def test_the_first_example_chooses_a_batch(page, size):
    names = {}
    exec(examples(page)[0], names)
    assert len(set(names["rows"])) == size


@pytest.mark.parametrize("plugin", ["spread", "spherical"])
def test_the_example_plugins_choose_a_batch(plugin):
    names = {}
    exec("".join(examples("docs/strategies.md")), names)
    assert len(set(select(names[plugin], 7, probs=names["probs"]))) == 7
