import json

import pytest
import xlsxwriter

from rosenblatt.tables.reading import read_table
from rosenblatt.tables.sources import base, extents
from rosenblatt.tables.sources.base import ReadOptions
from rosenblatt.tables.sources.opening import open_source


def workbook(path, **far_cells):
    """A sheet for each keyword, with a small table and one more cell. None only formats it."""
    with xlsxwriter.Workbook(path) as book:
        for name, (place, value) in far_cells.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate([["a", "b"], [1, 2], [3, 4]]):
                sheet.write_row(at, 0, row)
            sheet.write(place, value, book.add_format({"bold": True}))
    return path


@pytest.mark.parametrize(("column", "row"), [("XFD", 1_048_576), ("Z", 1_000_000), ("XFD", 900)])
def test_a_far_cell_is_refused_by_its_place(tmp_path, column, row, any_block_size):
    with pytest.raises(ValueError, match=f"'Data' .* column {column} and row {row:,}.*10,000,000"):
        read_table(workbook(tmp_path / "t.xlsx", Data=(f"{column}{row}", 1)))


def test_far_formatting_and_other_sheets_do_no_harm(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Stray=("XFD1048576", "x"), Data=("XFD1048576", None))
    assert read_table(path, sheet="Data").rows() == [(1, 2), (3, 4)]
    with pytest.raises(ValueError, match=r"'Stray'.*--sheet"):
        read_table(path)


def test_a_full_sheet_has_a_limit_too(tmp_path, monkeypatch):
    monkeypatch.setattr(extents, "MAX_SHEET", 5)
    with pytest.raises(ValueError, match="spans 6 cells"):
        read_table(workbook(tmp_path / "t.xlsx", Data=("B3", 4)))


def sparse_records(path, rows, keys):
    path.write_text("".join(json.dumps({f"k{n % keys}": n, "y": 1}) + "\n" for n in range(rows)))
    return path


def test_records_with_many_different_keys_are_refused_unless_few_are_wanted(tmp_path):
    path = sparse_records(tmp_path / "t.jsonl", 30_000, 15_000)
    with pytest.raises(ValueError, match=r"15,001 different keys .* 10,000,000 cells"):
        read_table(path)
    with open_source(path, ReadOptions()) as source:
        [(frame, _)] = source.blocks(["k7", "y"])
    assert frame.columns == ["k7", "y"]
    assert frame["k7"].drop_nulls().to_list() == [7, 15_007]


def test_sparse_records_come_in_blocks_of_bounded_size(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "BLOCK_SIZE", 10_000)
    path = sparse_records(tmp_path / "t.jsonl", 400, 100)
    with open_source(path, ReadOptions()) as source:
        assert max(len(frame) * frame.width for frame, _ in source.blocks()) < 10_000
    assert read_table(path)["k7"].drop_nulls().to_list() == [7, 107, 207, 307]


def test_an_empty_key_has_one_name(read):
    source, rows = read('{"": 1, "a": 2}\n{"a": 4, "": 3}\n')
    assert (source.names, rows) == (["a", "column_1"], [(2, 1), (4, 3)])
