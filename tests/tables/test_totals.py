import polars as pl
import pytest

from rosenblatt.model.schema import Column, Schema
from rosenblatt.tables import totals
from rosenblatt.tables.batches import read_batches
from rosenblatt.tables.reading import read_typed
from rosenblatt.tables.sources import base

SCHEMA = Schema((Column("shop", "ignored"), Column("x", "number")))
ROWS = "shop,x,y\n" + "".join(f"s{n},{n},{2 * n}\n" for n in range(1, 41))


@pytest.fixture(params=[1, 60, base.BLOCK_SIZE])
def path(request, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "BLOCK_SIZE", request.param)
    monkeypatch.setattr(totals, "_HELD", request.param)
    return tmp_path / "t.csv"


@pytest.mark.parametrize(
    ("last", "left_out"),
    [
        ("Total,,1640", True),
        ("Grand total:,20.5,1640", True),
        ("Total,,", True),
        (",820,1640", True),
        (",,1640", True),
        ("s41,7,1640", False),
        (",7,1640", False),
        ("Total,7,14", False),
    ],
)
def test_training_and_scoring_leave_out_the_same_row(path, last, left_out):
    path.write_text(ROWS + last + "\n")
    notes = [f"Left out the row of totals ({path}, line 42)."] * left_out
    table = read_typed(path)
    assert (len(table.frame), table.notes) == (41 - left_out, notes)
    batches = list(read_batches(path, SCHEMA, also=[Column("y", "number")], without_totals=True))
    assert pl.concat(batch.frame for batch in batches)["y"].equals(table.frame["y"])
    assert [note for batch in batches for note in batch.notes] == notes
    assert sum(len(batch.frame) for batch in read_batches(path, SCHEMA)) == 41


def test_a_table_too_large_for_memory_loses_its_totals_too(path):
    path.write_text(ROWS + "Total,820,1640\n")
    table = read_typed(path, target="y", budget=1)
    assert (table.overflow.rows, table.frame["y"].max()) == (40, 80)
