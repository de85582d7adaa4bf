import subprocess
import sys

ENDING = """
import multiprocessing, time
from bemps.servers.processes import end_descendants
child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[60])
child.start()
end_descendants()
print(child.is_alive())
"""


def test_multiprocessing_learns_that_an_ended_child_has_ended():
    assert subprocess.check_output([sys.executable, "-c", ENDING], text=True, timeout=30).strip() == "False"
