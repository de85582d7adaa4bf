"""Short, seeded runs of the scripts in benchmarks/."""


def test_kills_lose_nothing(script):
    assert "10 signals" in script("kills.py", "--kills=10", "add-labels", "add-data", "cancel", "next", "simulate")


def test_kills_lose_nothing_even_with_the_journal_deleted_after_each(script):
    assert "6 signals" in script(
        "kills.py", "--kills=6", "--lose-journal", "add-labels", "add-data", "cancel", "retract"
    )


def test_ctrl_c_leaves_no_traceback_and_no_process(script):
    assert "4 signals" in script("kills.py", "--kills=4", "--ctrl-c", "add-labels", "next")


def test_a_fuzzed_file_is_read_as_written_or_refused(script):
    counts = script("fuzz.py", "--cases=240")
    assert all(f"{kind}, read" in counts for kind in ("whole data", "damaged data", "damaged answers"))
