import json

from rosenblatt.model.schema import Column, Feature, Schema, Spelling

SCHEMA = Schema(
    (
        Column("id", "ignored", reason="row counter"),
        Column(
            "price", "number", spelling=Spelling(",", "€", missing=("tbd",)), beyond=(-4.0, 8.0)
        ),
        Column("city", "category", ("Oslo", "")),
        Column("day", "date", calendar={"day of year": (), "weekday": (0, 4)}),
    )
)


def test_features_follow_the_columns():
    assert SCHEMA.features == (
        Feature("price", "price", 0),
        Feature("city", "city", 3),
        Feature("day", "day", 0),
        Feature("day (weekday)", "day", 3, "weekday"),
        Feature("day (day of year)", "day", 0, "day of year"),
    )
    assert SCHEMA.columns[3].calendar_codes("weekday") == [1, 0, 0, 0, 2, 0, 0]


def test_a_number_with_levels_has_a_category_for_the_rest_of_its_text():
    assert Column("size", "number", ("", "k")).features == (
        Feature("size", "size", 0),
        Feature("size (rest)", "size", 3, "rest"),
    )


def test_round_trip_through_json():
    assert Schema.from_json(json.loads(json.dumps(SCHEMA.to_json()))) == SCHEMA
