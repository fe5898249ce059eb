import csv
import io
from contextlib import suppress

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from rosenblatt.tables.reading import read_table
from rosenblatt.tables.sources import base
from rosenblatt.tables.sources.base import ReadOptions
from rosenblatt.tables.sources.layout import find_layout

HEADER = "site,width,speed,mass\n"
BODY = "north,1.5,20,3\nsouth,2.5,30,4\nnorth,3.5,40,5\n"
ROWS = [tuple(line.split(",")) for line in BODY.split()]


@pytest.mark.parametrize(
    "units",
    [",m,m,kg", "-,m,1/min,%", "[text],(°C),[m/s],-", "Unit,m,,", "name,m,km/h,kg", ",m,km/h"],
)
def test_a_row_of_units_belongs_to_the_header(read, units):
    for expected in ((), ("width", "speed")):
        source, rows = read(f"Survey\n{HEADER}{units}\n{BODY}", expected)
        assert (source.names, rows) == (HEADER.strip().split(","), ROWS)
        assert source.notes[-1] == "Left out the row of units (line 3)."


@pytest.mark.parametrize(
    "first",
    [
        "north,m,km/h,kg",
        "east,unknown,unknown,ask",
        ",tbd,20,tbd",
        ",NA,?,-",
        ",5 m,3 km/h,tbd",
        ",inf,inf,",
    ],
)
def test_an_odd_first_row_is_still_data(read, first):
    source, rows = read(f"{HEADER}{first}\n{BODY}")
    assert (len(rows), source.notes) == (4, [])


@pytest.mark.parametrize(
    ("top", "again", "lines"),
    [
        (HEADER, HEADER, "line 5"),
        (HEADER, "\ufeff" + HEADER, "line 5"),
        (HEADER, '\ufeff"site","width","speed","mass"\n', "line 5"),
        (HEADER, HEADER.replace(",", " , "), "line 5"),
        (HEADER + ",m,m/s,kg\n", HEADER + ",m,m/s,kg\n", "lines 6, 7"),
        ("Survey\n" + HEADER, "Survey\n", "line 6"),
        ("Survey,,,\n" + HEADER, "Survey,,,\n" + HEADER, "lines 6, 7"),
        ("Survey of May\n\n" + HEADER, "\nSurvey of June\n\n" + HEADER, "lines 8, 10"),
    ],
)
def test_a_header_or_title_repeated_lower_down(read, top, again, lines, any_block_size):
    source, rows = read(top + BODY + again + BODY)
    assert rows == ROWS * 2
    assert source.notes[-1].endswith(f"repeating the header or title ({lines}).")


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("0,1,2\n0.5,1,3\n0,1,2\n", 2),
        ("word\nsome\nword\nother\n", 3),
        (f"north\n{HEADER}{BODY}", 3),
        (f"Survey\n{HEADER}{BODY}{HEADER}site,1,2,3\n", 4),
    ],
)
def test_data_that_resembles_the_header_stays(read, text, count):
    assert len(read(text, ["width", "speed"], header=True)[1]) == count


def test_a_header_repeated_in_aligned_columns(read):
    page = "   x,   y\n 1.5,  20\n 2.5,  30\n"
    assert [float(x) for x, _ in read(page * 2)[1]] == [1.5, 2.5] * 2


def test_a_sheet_with_units_and_pages(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for page in (0, 1):
            rows = [[f"Page {page}"], ["site", "width"], ["", "m"], ["a", 1 / 3], ["b", page]]
            for at, row in enumerate(rows):
                sheet.write_row(page * 6 + at, 0, row)
    with pytest.warns(UserWarning) as said:
        frame = read_table(tmp_path / "t.xlsx")
    assert frame.rows() == [("a", 1 / 3), ("b", 0), ("a", 1 / 3), ("b", 1)]
    assert [str(note.message)[-15:] for note in said] == [" units (row 3).", "(rows 7, 8, 9)."]


@pytest.mark.parametrize(
    ("written", "cell"),
    [
        (r'"the \"tall\" one, boxed"', 'the "tall" one, boxed'),
        (r'"5\""', '5"'),
        (r'"12\", long"', '12", long'),
        (r'"{\"a\":\"b\",\"c\":1}"', '{"a":"b","c":1}'),
        ('"two\nlines, \\"quoted\\""', 'two\nlines, "quoted"'),
        (r'"C:\new \"x\""', r'C:\new "x"'),
        (r'"C:\new\"', "C:\\new\\"),
        (r'"a\""b"', r"a\"b"),
    ],
)
def test_quotes_escaped_by_a_backslash(read, written, cell, any_block_size):
    _, rows = read("n,item,m\n" + f'1,{written},2\n3,plain,4\n5,"x",6\n' * 2)
    assert rows == [("1", cell, "2"), ("3", "plain", "4"), ("5", "x", "6")] * 2


RAGGED = HEADER + (BODY + "east,1\n" + BODY + "west,1,5,20,3\n") * 11


def test_a_refusal_lists_the_ragged_rows(read, any_block_size):
    message = r"line 5: the row has 2 cells.* 22 rows are ragged: lines 5, 9, 13, .* 81 and 2 more"
    with pytest.raises(ValueError, match=message + ".*--skip-ragged"):
        read(RAGGED)


def test_a_refusal_does_not_read_a_hopeless_file_to_its_end(read):
    with pytest.raises(ValueError, match="At least"):
        read(HEADER + BODY * 40 + "east,1\n" * 50_000)


def test_ragged_rows_are_left_out_on_request(tmp_path, any_block_size):
    (tmp_path / "t.csv").write_text(RAGGED)
    with pytest.warns(UserWarning, match=r"Left out 22 rows with too many .* \(lines 5, 9, "):
        frame = read_table(tmp_path / "t.csv", skip_ragged=True)
    assert frame["speed"].to_list() == [20, 30, 40] * 22


CELLS = st.sampled_from(
    ["", " ", "a", "b", "m", "NA", "0", "1", "2", "1.5", "1/min", "2024-01-31", "٣", "9" * 5000]
)
OPTIONS = st.fixed_dictionaries(
    {"header": st.sampled_from([None, True, False]), "skip_lines": st.none() | st.integers(0, 2)}
)


@given(st.lists(st.lists(CELLS, max_size=5), max_size=8), OPTIONS, st.sets(CELLS, max_size=3))
@settings(max_examples=300)
def test_any_rows_have_a_layout_or_are_refused(rows, options, expected):
    rows = [row for row in rows if "".join(row).strip()] or [["a"]]
    try:
        layout = find_layout(rows, ReadOptions(**options), expected)
    except ValueError as error:
        assert "More than one column" in str(error)
    else:
        assert layout.above <= len(rows)
        assert len(set(layout.names)) == len(layout.names) > 0


PIECES = [*',,,;\t |"\\\r\0\ufeff\u00a0ab12', "\n", "\n", "\n", '\\"', "a,b\n", "1,2\n", "sep=;\n"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), OPTIONS, st.booleans())
@settings(max_examples=300)
def test_any_text_is_a_table_or_is_refused(read, text, options, skip_ragged):
    with suppress(ValueError):
        source, rows = read(text, skip_ragged=skip_ragged, **options)
        assert all(len(row) == len(source.names) for row in rows)


@given(
    notes=st.lists(st.text('a ,"', max_size=6).map("<{}>".format), min_size=1),
    block_size=st.sampled_from([1, 20, 10_000]),
)
@settings(max_examples=100)
def test_what_a_dump_escapes_comes_back(read, notes, block_size):
    rows = [(str(at), note, "end") for at, note in enumerate(notes)]
    text = io.StringIO()
    writer = csv.writer(text, doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL)
    writer.writerows([("n", "note", "last"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(base, "BLOCK_SIZE", block_size)
        assert read(text.getvalue())[1] == rows
