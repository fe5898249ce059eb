from datetime import datetime

import polars as pl
import pytest

from rosenblatt.tables.errors import refuse
from rosenblatt.tables.parsing import measured, parse_booleans
from rosenblatt.tables.spelling import detect_types


def read(cells, **options):
    text, errors = pl.Series("c", cells), []
    [(kind, spelling)] = detect_types([text], errors, **options)
    refuse(errors)
    if kind in ("category", "boolean"):
        return kind if kind == "category" else parse_booleans(text).to_list()
    values, _, found = measured(text, kind, spelling)
    found.check(strict=True)
    return values.to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2.5", "+3e2", ".5", "NA", "?", "#N/A", "nan"], [1, -2.5, 300, 0.5] + [None] * 4),
        (["1,5", "2", "1.234,5"], [1.5, 2, 1234.5]),
        (["1,234", "987", "1,234,567.5", "12,34,567"], [1234, 987, 1234567.5, 1234567]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1 234,5", "1\u00a0000", "2\u202f000"], [1234.5, 1000, 2000]),
        (["1'234.50", "3"], [1234.5, 3]),
        (["81.5%", "-2 %", "0"], [0.815, -0.02, 0]),
        (["$1,200", "-$3", "($4.50)", "$ 5", "6", "$  -", "-"], [1200, -3, -4.5, 5, 6, 0, None]),
        (["1,50 €", "2 €"], [1.5, 2]),
        (["(12)", "12-", "−12", "１２"], [-12, -12, -12, 12]),
        (["12 kg", "3.5 kg"], [12, 3.5]),
        (["10:30", "1:00 PM", "12:00:05 am"], [37800, 46800, 5]),
        (["Rs. 4,25,000", "Rs. 1,10,00,000", "Rs. 900"], [425_000, 11_000_000, 900]),
        (["8GB", "16GB", "4GB"], [8, 16, 4]),
        (["10,000+", "500+", "0"], [10_000, 500, 0]),
        (["1h 5m", "45m", "2 hrs 1 min", "PT1H30S", "1.5 days"], [3900, 2700, 7260, 3630, 129_600]),
        (["1 days 00:00:05", "-1 days +23:00:00"], [86_405, -3600]),
        (["90 min", "45 min"], [90, 45]),
        (["Yes", "NO", "y", "n/a"], [True, False, True, None]),
        (["TRUE", "false"], [True, False]),
    ],
)
def test_numbers_and_booleans(cells, values):
    assert read(cells) == values


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31",
        "2024/1/31",
        "20240131T000000",
        "20240131T0100+0100",
        "31.01.2024",
        "31.01.24",
        "31/01/2024",
        "1/31/24",
        "31-Jan-24",
        "31 January 2024",
        "Jan 31, 2024",
        "Wednesday, January 31st, 2024",
        "2024年1月31日",
        "2024-01-31T00:00:00.000Z",
        "2024-01-31 05:30:00+05:30",
        "2024-01-30T19:00-0500",
        "1/31/2024 12:00 AM",
        "2024-01-31 00:00 CET",
        "Wed, 31 Jan 2024 00:00:00 GMT",
    ],
)
def test_dates(cell):
    assert read([cell, "NA"]) == [datetime(2024, 1, 31), None]


def test_months_fractions_and_two_digit_years():
    assert read(["2024-03", "2024-12"]) == [datetime(2024, 3, 1), datetime(2024, 12, 1)]
    assert read(["Mar 2024", "03/2024"]) == [datetime(2024, 3, 1)] * 2
    assert read(["2024-01-31 23:59:58.123456"]) == [datetime(2024, 1, 31, 23, 59, 58, 123456)]
    assert read(["13/1/69", "13/1/68"]) == [datetime(1969, 1, 13), datetime(2068, 1, 13)]


def test_one_date_settles_the_order_of_all():
    assert read(["01/02/2024", "13/02/2024"])[0] == datetime(2024, 2, 1)
    assert read(["01/02/2024", "02/13/2024"])[0] == datetime(2024, 1, 2)
    assert read(["01/02/2024"], date_order="mdy") == [datetime(2024, 1, 2)]
    with pytest.raises(ValueError, match="row 1: '01/02/2024' may have the day or the month"):
        read(["01/01/2024", "01/02/2024"])
    with pytest.raises(ValueError, match="'02/13/2024' is not a date with the day first"):
        read(["13/02/2024", "14/02/2024", "02/13/2024"])


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12", "100"],
        ["None", "NA", "Brick"],
        ["0", "1", "2", "3+"] * 5,
        [str(n) for n in range(1, 17)] * 4 + ["16a", "16b", "11a", "11b"],
        ["1.2.10", "1.3.11", "2.0.1"],
        ["10-19", "20-29", "30-39"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["F", "F"],
        ["yes", "no", "maybe"],
        ["May", "June"],
        ["1st", "2nd", "3rd"],
        ["12 Main St", "14 High St", "3 Elm Rd"],
        [f"{n} High Street" for n in range(1, 60)],
        [f"Intel Core i5 {n / 10}GHz" for n in range(10, 40)],
        [f"{2**n}GB SSD" for n in range(12)],
        ["1Story", "2Story", "2Story", "1Story", "1.5Fin", "2.5Fin"],
        [f"{year}{'FAIL' if year % 3 else 'PASS'}" for year in range(1970, 2014)],
        [f"{n}.1" for n in range(200, 400)] + [f"V{n}" for n in range(50, 58)],
    ],
)
def test_codes_and_words_stay_categories(cells):
    assert read(cells) == "category"


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        (["1", "2", "abc", "4"], "abc"),
        (["1.5", "2.5", "3,5"], "3,5"),
        (["1", "2", "3", "4", "1O"], "1O"),
        (["$1", "$2", "€3"], "€3"),
        (["10%", "20%", "30"], "30"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], "2024-02-30"),
        ([f"{n}.5" for n in range(30)] + ["not taken"] * 60, "not taken"),
    ],
)
def test_an_odd_cell_does_not_retype_its_column(cells, stray):
    with pytest.raises(ValueError, match=f"row {cells.index(stray)}: '{stray}' is not"):
        read(cells)


def test_declared_markers_are_missing():
    assert read(["1", "TBD", "-999.0"], missing=("tbd", "-999")) == [1, None, None]
