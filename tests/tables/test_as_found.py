"""Public files as people train on them are read with no option but the target."""

import pytest

from rosenblatt.tables.inference import infer_schema
from rosenblatt.tables.labelled import Roles, read_labelled
from rosenblatt.tables.sources.base import ReadOptions

# For each file: its target, its rows, the columns of each kind, and part of a note.
FILES = {
    "bengaluru.csv": (
        "price",
        13_320,
        {"number": "size total_sqft bath balcony", "category": "area_type"},
        "'total_sqft', 247 cells",
    ),
    "used_cars.xlsx": (
        "Price",
        6019,
        {"number": "Year Mileage Engine Power Seats New_Price", "category": "Location Fuel_Type"},
        "'Mileage', 66 cells",
    ),
    "googleplaystore.csv": (
        "Rating",
        9367,
        {"number": "Reviews Size Installs Price", "category": "Category"},
        "'3.0M' (line 10474)",
    ),
    "kc_house.csv": ("price", 21_613, {"date": "date", "ignored": "id", "number": "lat long"}, ""),
    "air_quality.csv": (
        "CO(GT)",
        9357,
        {"date": "Date", "number": "Time NMHC(GT) T RH AH"},
        "--missing=-200",
    ),
    "laptops.csv": (
        "Price",
        1303,
        {"ignored": "column_1", "number": "Inches Ram Weight", "category": "Company OpSys"},
        "",
    ),
}


def check(path, options, target, rows, kinds, note):
    table, found = read_labelled(path, options, Roles(target))
    schema = infer_schema(table.part.table, spellings=table.spellings)
    read = {column.name: column.kind for column in schema.columns}
    wanted = {name: kind for kind, names in kinds.items() for name in names.split()}
    assert {name: read[name] for name in wanted} == wanted
    assert (found.task, table.rows) == ("regression", rows)
    assert note in " ".join(table.notes)


@pytest.mark.parametrize("name", FILES)
def test_the_columns_have_their_types_at_the_first_try(shared_data, name):
    check(shared_data / "as-found" / name, ReadOptions(), *FILES[name])


def test_damaged_characters_take_the_option_that_the_message_names(shared_data):
    path = shared_data / "as-found" / "googleplaystore_resaved.csv"
    with pytest.raises(ValueError, match="--encoding utf-8"):
        read_labelled(path, ReadOptions(), Roles("Rating"))
    kinds = {"number": "Reviews Size Installs Price", "category": "Category"}
    check(path, ReadOptions(encoding="utf-8"), "Rating", 9298, kinds, "Replaced")
