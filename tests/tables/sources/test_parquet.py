import datetime

import dask.dataframe as dd
import pandas as pd
import polars as pl
import pytest

from rosenblatt.tables.reading import read_table, read_typed

FRAME = pd.DataFrame({"x": [1.5, 2.5, 3.5], "y": [0, 1, 0]}, index=[7, 3, 9])
NOON = datetime.datetime(2024, 1, 31, 12)


def save(folder, parts):
    for name, cells in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame({"x": cells}).write_parquet(folder / name)
    return folder


def test_a_stored_index_is_no_column(tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet")
    dd.from_pandas(FRAME, 2, sort=False).to_parquet(tmp_path / "dask")
    # The index of one part only counts its rows, and so is not stored.
    (tmp_path / "mixed").mkdir()
    FRAME[:2].to_parquet(tmp_path / "mixed/0.parquet")
    FRAME[2:].reset_index(drop=True).to_parquet(tmp_path / "mixed/1.parquet")
    for name in ("t.parquet", "dask", "mixed"):
        assert read_table(tmp_path / name).to_dict(as_series=False) == FRAME.to_dict("list")


def test_a_named_index_is_read_when_it_is_asked_for(tmp_path):
    path = tmp_path / "t.parquet"
    FRAME.rename_axis("shop").to_parquet(path)
    with pytest.warns(UserWarning, match="Left out the stored index 'shop'"):
        assert read_table(path).columns == ["x", "y"]
    assert read_table(path, categorical=["shop"])["shop"].to_list() == ["7", "3", "9"]
    assert read_typed(path, target="shop").frame["shop"].to_list() == [7, 3, 9]


def noon(unit, zone=None):
    return pl.Series([NOON], dtype=pl.Datetime(unit)).dt.replace_time_zone(zone)


@pytest.mark.parametrize(
    ("first", "second", "both"),
    [
        ([1], [2.5], [1, 2.5]),
        (pl.Series([1], dtype=pl.Int8), [2**40], [1, 2**40]),
        (pl.Series([0.5], dtype=pl.Float32), [0.1], [0.5, 0.1]),
        (pl.Series([1], dtype=pl.UInt64), [-1], [1, -1]),
        (noon("ms"), noon("ns"), [NOON, NOON]),
        ([NOON.date()], [NOON], [NOON.replace(hour=0), NOON]),
        (
            noon("us", "UTC"),
            noon("ns", "Asia/Tokyo"),
            [NOON.replace(hour=hour, tzinfo=datetime.UTC) for hour in (12, 3)],
        ),
        ([None], ["a"], [None, "a"]),
        (pl.Series([None], dtype=pl.Float64), [NOON], [None, NOON]),
        (pl.Series([None], dtype=pl.String), [1.5], [None, 1.5]),
        (pl.Series(["a"], dtype=pl.Categorical), ["b"], ["a", "b"]),
        ([1], ["a"], ["1", "a"]),
    ],
)
def test_parts_whose_types_differ(read, tmp_path, first, second, both):
    for order in (1, -1):
        save(tmp_path, dict(zip(["0.parquet", "1.parquet"], [first, second][::order], strict=True)))
        assert read(tmp_path)[1] == [(cell,) for cell in both[::order]]


def test_parts_that_cannot_be_one_table(tmp_path):
    for other in ([5], noon("us", "UTC")):
        with pytest.raises(ValueError, match=r"disagree about 'x'.*0\.parquet.*1\.parquet"):
            read_table(save(tmp_path, {"0.parquet": [NOON], "1.parquet": other}))
    pl.DataFrame({"x": [NOON], "z": [1]}).write_parquet(tmp_path / "1.parquet")
    with pytest.raises(ValueError, match=r"different columns.*1\.parquet has 'z'"):
        read_table(tmp_path)


@pytest.mark.parametrize(("zone", "seconds"), [("+05:30", 19800), ("-03:30", -12600)])
def test_a_time_zone_that_is_an_offset(tmp_path, capfd, zone, seconds):
    times = pd.to_datetime([f"2024-01-31 12:00:00.25{zone}", None])
    pd.DataFrame({"at": times, "n": [1, 2]}).to_parquet(tmp_path / "t.parquet")
    table = read_typed(tmp_path / "t.parquet")
    assert table.frame["at"].to_list() == [times[0], None]
    assert table.spellings["at"].utc_offset == seconds
    assert capfd.readouterr().err == ""


def test_only_folders_below_the_given_one_are_columns(tmp_path):
    names = ["01234", "1234", "__HIVE_DEFAULT_PARTITION__", "a%2Fb"]
    parts = {f"year=2024/zip={name}/0.parquet": [at, at] for at, name in enumerate(names)}
    folder = save(tmp_path / "run=7", parts)
    frame = read_table(folder)
    assert frame.columns == ["x", "year", "zip"]
    assert frame.rows()[::2] == [
        (0, 2024, "01234"),
        (1, 2024, "1234"),
        (2, 2024, None),
        (3, 2024, "a/b"),
    ]
    assert read_table(folder / "year=2024/zip=1234").columns == ["x"]


def test_parts_are_found_whatever_their_suffix(tmp_path):
    save(tmp_path, {"1.pq": [1], "2.PARQUET": [2], "3_0": [3], "4.parquet.bak": [4], "_5.pq": [5]})
    (tmp_path / "README").write_text("About these files")
    assert read_table(tmp_path)["x"].to_list() == [1, 2, 3]
