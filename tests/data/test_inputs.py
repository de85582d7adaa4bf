import json
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from bemps_core.data.inputs import feature_types, read_features
from bemps_core.data.schema import find_columns
from bemps_core.data.sources import Split
from bemps_core.data.values import readings
from bemps_core.errors import UserError

N = 200
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=N)
MARCH_4 = (datetime(2026, 3, 4) - datetime(1970, 1, 1)).days


def table(**columns):
    return Split("rows.csv", pd.DataFrame(columns))


def type_of(cells, **others):
    """As the journal stores it."""
    split = table(x=cells, **others)
    return json.loads(json.dumps(feature_types(split, list(split.frame), [])["x"]))


def read(cells, kind, notes=None):
    return read_features(table(x=cells), {"x": kind}, [] if notes is None else notes)["x"].tolist()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,200.50", "-$3", "($4.25)", "USD 7", "12", "$1.5M"], [1200.5, -3, -4.25, 7, 12, 1.5e6]),
        (["$1,200", "$15"], [1200, 15]),
        (["1.200,50\u00a0€", "4.500 €", "12,- €", "EUR 3"], [1200.5, 4500, 12, 3]),
        (["4.500 €", "12 €"], [4500, 12]),
        (["₹1,23,456", "Rs. 40"], [123456, 40]),
        (["12%", "0,5 %", "-3%", "0"], [0.12, 0.005, -0.03, 0]),
        (["12%", 0.5, "n/a"], [0.12, 0.5, np.nan]),
        (["36 months", "1 month"], [36, 1]),
        (["1,5", 4.125, "4.125", 10**400], [1.5, 4.125, 4125, np.nan]),
        ([*(f"£{n}" for n in range(9)), "on request"], [*range(9), np.nan]),
    ],
)
def test_amounts_become_numbers(cells, numbers):
    np.testing.assert_allclose(read(cells, type_of(cells)), numbers)


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["2026-03-04", "2026-03-05 12:00:00"], [0, 1.5]),
        (["2026-03-04T06:00:00+06:00", "2026-03-04T06:00:00Z", "2026-03-04T06:00"], [0, 0.25, 0.25]),
        (["04/03/2026", "14/03/2026"], [0, 10]),
        (["3/4/26 6:00 PM", "3/14/26 12:00 AM"], [0.75, 10]),
        (["04.03.2026", "05.03.2026"], [0, 1]),
        (["4 Mar 2026", "March 5th, 2026", "06-Mar-26", "Sat, 07 Mar 2026 00:00:00 GMT"], [0, 1, 2, 3]),
        (pd.to_datetime(["2026-03-04", None]), [0, np.nan]),
        ([datetime(2026, 3, 4), "14/03/2026", None], [0, 10, np.nan]),
    ],
)
def test_dates_become_days(cells, days):
    np.testing.assert_allclose(np.array(read(cells, type_of(cells))) - MARCH_4, days, atol=1e-9)


@pytest.mark.parametrize("cells", [["1.2.10", "1.3.11"], ["4G", "5G"], ["1st", "2nd"], ["$5", "5 €"], ["1-2", "3-4"]])
def test_other_things_with_digits_stay_categories(cells):
    assert type_of(cells) == "category"


@pytest.mark.parametrize(
    ("kind", "cell", "value", "others"),
    [
        (type_of(["1,5", "2"]), "4.500", 4500, ["120,5", "120.5"]),
        (type_of(["1.5", "2"]), "4.500", 4.5, ["120,5", "120.5"]),
        (type_of(["1.5", "2"]), "4,500", 4500, ["120,5", "120.5"]),
        (type_of(["1", "2"], y=["1,5", "2"]), "4.500", 4500, ["120,5", "120.5"]),
        (type_of(["25/12/2025"]), "04/03/2026", MARCH_4, ["12/25/2025", "25/12/2025"]),
        (type_of(["12/25/2025"]), "03/04/2026", MARCH_4, ["12/25/2025", "25/12/2025"]),
    ],
)
def test_a_cell_is_read_as_the_first_file_was_whatever_is_beside_it(kind, cell, value, others):
    notes = []
    assert [read([cell, *beside], kind, notes)[0] for beside in ([], others[:1], others[1:])] == [value] * 3
    assert len(notes) == 1
    assert f'"{cell}" is read with' in notes[0]


@pytest.mark.parametrize(
    ("kind", "cell", "value", "other"),
    [("number", "4.500", 4.5, "120,5"), (type_of(["2026-01-01"]), "04.03.2026", MARCH_4, "12/25/2025")],
)
def test_without_a_stored_style_the_usual_one_is_taken_and_said(kind, cell, value, other):
    notes = []
    assert read([cell], kind, notes)[0] == read([cell, other], kind, notes)[0] == value
    assert len(notes) == 2


def test_a_reading_that_nothing_settles_is_said():
    notes = []
    feature_types(table(x=["03/04/2026", "05/04/2026"]), ["x"], notes)
    assert "the month first" in notes[0]


@pytest.mark.parametrize(
    ("first", "cell", "cause"),
    [
        ("$5", "5 €", r"not a number in \$"),
        ("5%", "12", "not a number in %"),
        ("5", "12%", "not a number like"),
        ("2026-03-04", "03/04/2026", "day or the month first"),
        ("2026-03-04", "2026-02-30", "not a date"),
    ],
)
def test_a_later_cell_that_does_not_fit_is_named(first, cell, cause):
    with pytest.raises(UserError, match=f'data row 2, column "x".*{cause}'):
        read([first, cell], type_of([first]))


def test_a_cell_alone_gives_every_number_that_it_could_mean():
    assert [readings(cell) for cell in ("12%", "1,234", "1e3", "soon")] == [{0.12}, {1.234, 1234}, {1000}, set()]


def features(**columns):
    return find_columns(table(noise=NOISE, **columns), needs_label=False).features


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("vorgang", np.arange(N) + 1000),
        ("vorgang", RANDOM.permutation(N).astype(str)),
        ("vorgang", RANDOM.integers(1, 80, N).cumsum()),
        ("X", np.arange(N)[::-1] * 10),
        ("ticket_no", RANDOM.choice(10**8, N, replace=False)),
        ("batch", np.arange(N) // 20),
        ("logged", 1_700_000_000 + RANDOM.geometric(0.001, N).cumsum()),
        ("logged", pd.date_range("2026-01-01", periods=N, freq="7min").astype(str)),
    ],
)
def test_what_only_follows_the_rows_is_no_feature_unless_named(name, cells):
    columns = find_columns(split := table(noise=NOISE, **{name: cells}), needs_label=False)
    assert columns.features == ["noise"]
    assert f'"{name}", which looks like a running number' in columns.notes[0]
    assert find_columns(split, feature_columns=[name], needs_label=False).features == [name]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("gehalt", np.sort(RANDOM.normal(50_000, 15_000, N).round())),
        ("gehalt", np.sort(RANDOM.choice(10**5, N, replace=False))),
        ("alter", np.sort(RANDOM.integers(18, 90, N))),
        ("reading", np.sort(NOISE)),
        ("education-num", np.arange(N) // 20),
        ("age", np.arange(N)),
        ("fee", [f"${n}" for n in range(N)]),
        ("opened", pd.date_range("2026-01-01", periods=N).strftime("%d %B %Y")),
    ],
)
def test_a_measurement_is_a_feature_even_if_the_file_is_sorted_by_it(name, cells):
    assert features(**{name: cells}) == ["noise", name]


@pytest.mark.parametrize(
    ("labelled", "filled", "is_feature"), [(6, N, True), (60, N, True), (6, 6, False), (N - 2, N, False)]
)
def test_a_column_that_the_labels_follow_is_a_copy_only_if_it_comes_with_them(labelled, filled, is_feature):
    smoker, label = pd.Series(["yes", "no"] * (N // 2))[:filled], pd.Series(["ill", "well"] * (N // 2))[:labelled]
    rows = range(N)
    assert ("smoker" in features(smoker=smoker.reindex(rows), label=label.reindex(rows).fillna("NULL"))) == is_feature


def test_six_rows_cannot_show_that_a_column_is_a_copy():
    split = table(smoker=["yes", "no"] * 3, noise=NOISE[:6], label=["ill", "well"] * 3)
    assert find_columns(split).features == ["smoker", "noise"]


def test_a_copy_of_a_rare_label_is_found():
    assert features(flag=np.arange(N) < 4, label=np.where(np.arange(N) < 4, "fraud", "fine")) == ["noise"]


@pytest.mark.parametrize(
    ("name", "values", "is_feature"), [("target", [1, 2], False), ("class", [0, 1], False), ("class", [1, 2], True)]
)
def test_codes_for_the_named_classes_are_no_feature(name, values, is_feature):
    columns = find_columns(table(noise=NOISE, **{name: values * (N // 2)}), needs_label=False, classes=["no", "yes"])
    assert (columns.label, name in columns.features) == (None, is_feature)


@pytest.mark.parametrize(("unit", "top"), [(" years", "10+ years"), ("", "9more")])
def test_bands_with_an_open_end_are_categories(unit, top):
    assert type_of([*(f"{n}{unit}" for n in range(2, 9)), top] * 5) == "category"
