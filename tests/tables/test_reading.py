import csv
import datetime
import gzip
import io
import json
import sys
from compression import zstd

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from rosenblatt.tables.inference import infer_schema
from rosenblatt.tables.reading import read_table, read_typed
from rosenblatt.tables.sources import base

CLEAN = """\
city,price,day,member
São Paulo,1234.5,2024-01-31,yes
Malmö,,2024-02-01,no
"Paris, TX",-7.25,2024-02-02,yes
Malmö,3.0,2024-02-03,no
"""
EXPECTED = pl.DataFrame(
    {
        "city": ["São Paulo", "Malmö", "Paris, TX", "Malmö"],
        "price": [1234.5, None, -7.25, 3.0],
        "day": [datetime.date(2024, 1, 31) + datetime.timedelta(n) for n in range(4)],
        "member": [True, False, True, False],
    }
)
GERMAN = """\
city;price;day;member
São Paulo;1.234,50 €;31.01.2024;YES
Malmö;#N/A;01.02.2024;No
Paris, TX;-7,25 €;02.02.2024;Yes
Malmö;3,00 €;03.02.2024;no
"""


def separated_by(mark):
    return CLEAN.replace(",", mark).replace(f"Paris{mark}", "Paris,")


@pytest.fixture
def save(tmp_path):
    def save(content, name="t[1].csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture(params=[30, base.BLOCK_SIZE], ids=["small blocks", "one block"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(base, "BLOCK_SIZE", request.param)


FORMS = {
    "clean": CLEAN,
    "german": GERMAN.encode("cp1252"),
    "tabs": separated_by("\t"),
    "pipes": separated_by("|"),
    "declared separator": "sep=:\n" + separated_by(":"),
    "padded": separated_by(" , ").replace('" ,', '",'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("yes\n", "yes\r").replace("no\n", "no\r\n"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308", 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "zstandard": zstd.compress(CLEAN.encode()),
    "title": "Sales, by city\n\nExported:,2024-03-01\n" + CLEAN,
    "padded title": "Sales;;;\n;;;\n" + GERMAN,
    "comments": "# made by hand; do not edit\n# second line\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("yes\n", "yes\n\n,,,\n  \n") + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in data": CLEAN.replace("yes\n", "yes,\n").replace("no\n", "no,\n"),
    "trailing separator in header": CLEAN.replace("member", "member,"),
    "json lines": EXPECTED.write_ndjson(),
    "json array": EXPECTED.write_json(),
}


@pytest.mark.filterwarnings("ignore:Guessed")
@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(save, form, any_block_size):
    assert_frame_equal(read_table(save(FORMS[form])), EXPECTED)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(GERMAN.encode("utf-16"))))
    assert_frame_equal(read_table("-"), EXPECTED)


def test_parquet_files_and_folders(tmp_path):
    EXPECTED[:1].write_parquet(tmp_path / "part.2.parquet")
    EXPECTED[1:].write_parquet(tmp_path / "part.10.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert_frame_equal(read_table(tmp_path), EXPECTED)
    assert_frame_equal(read_table(tmp_path / "part.2.parquet"), EXPECTED[:1])


def test_a_workbook_with_a_cover_a_title_and_mixed_cells(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Cover").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "Title")
        sheet.write_row(3, 1, ["x", "day", "region"])
        sheet.write_row(4, 1, [1.23456789012e-7, datetime.date(2024, 1, 2), "NA"])
        sheet.write_row(6, 1, ["?", datetime.date(2024, 1, 3), "EU"])
    assert read_table(path).to_dict(as_series=False) == {
        "x": [1.23456789012e-7, None],
        "day": [datetime.datetime(2024, 1, 2), datetime.datetime(2024, 1, 3)],
        "region": ["NA", "EU"],
    }
    assert read_typed(path).places(1).endswith("row 7")
    with pytest.raises(ValueError, match=r"no sheet 'Date'\. Did you mean 'Data'"):
        read_table(path, sheet="Date")


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ["column_1", "column_2", "column_3"], 2),
        ("1,5;2,5\n3,5;4,5\n", ["column_1", "column_2"], 2),
        ("a,x\nb,y\na,y\nb,x\n", ["column_1", "column_2"], 4),
        ("1,,,\n2,3,4,5\n6,7,8,9\n1,1,1,1\n", [f"column_{n}" for n in (1, 2, 3, 4)], 4),
        ("colour,shape\nred,round\nred,flat\n", ["colour", "shape"], 2),
        ("0,1,2\n0.5,0.1,3\n0.2,0.7,1\n", ["0", "1", "2"], 2),
        ("land,2019,2020,2021\nPeru,5,7,4\nChad,1,8,2\n", ["land", "2019", "2020", "2021"], 2),
        (",a,b\n0,1.5,x\n1,2.5,y\n", ["column_1", "a", "b"], 2),
        (",a\n0,1.5\n1,2.5\n2,3.5\n", ["column_1", "a"], 3),
        (
            "Who,,Size,\nname,age,width,depth\nAl,3,1,2\nBo,4,2,3\n",
            ["name", "age", "width", "depth"],
            2,
        ),
        ("^a,*,[x]\n1,2,3\n", ["^a", "*", "[x]"], 1),
        ("x\n1\n2\n", ["x"], 2),
        ("x\n1,5\n2\n3,25\n", ["x"], 3),
        ("full name\nAl Bo\nCy Do\n", ["full name"], 2),
        ("a  b   c\n 1  2.5 x\n10 12.5 y\n", ["a", "b", "c"], 2),
        ("2020 sales,1st\n1,2\n4,5\n", ["2020 sales", "1st"], 2),
        ('size,note\n1,5" nail\n2,it\'s\n3,6" nail\n', ["size", "note"], 3),
    ],
)
def test_headers_are_told_from_data(save, text, names, rows):
    frame = read_table(save(text))
    assert (frame.columns, len(frame)) == (names, rows)


GOOD = 'a,b,c\n1,"two\nlines",3\n\n' + "1,x,\n" * 20


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "1,x\n1,x,3\n", "line 25: the row has 2 cells, but the table has 3 columns"),
        (GOOD + "1,x,3,4\n", "line 25: the row has 4 cells"),
        ('a,b,c\n1,"x,y",3\n1,"x,y"\n1,x,3\n', "line 3: the row has 2 cells"),
        (GOOD + "oops,x,3\n", "line 25, column 'a': 'oops' is not a number.*--categorical"),
        (GOOD + "inf,x,3\n", "line 25, column 'a': the number is infinite"),
        (GOOD + '1,x,"3\n1,x,3\n', "line 25: a quote is not closed"),
        (GOOD + '1,"x,3\n1,"x",3\n', "line 25: a quote is not closed"),
        ("a;b\n1.234;x\n987;y\n", "line 2, column 'a'.*--decimal"),
        ("a\tb\n1,234\tx\n987\ty\n", "line 2, column 'a'.*--decimal"),
        ("a,b\n01/02/2024,1\n", "line 2, column 'a'.*--date-order"),
        ("a,a\n1,2\n", "More than one column is named 'a'"),
        ("^a$,b\n1,2\n", "Rename it"),
        ("a,b\n", "has no rows of data"),
        ("\n", "is empty"),
        ('{"a": 1}\n\n{"a": }\n', "line 3: this is not a line of JSON"),
        ('{"a": 1}\n{"a": 2}\n{"a": "x"}\n', "line 3, column 'a': 'x' is not a number"),
        (gzip.compress(GOOD.encode())[:-12], "truncated or damaged"),
        (zstd.compress(GOOD.encode())[:-12], "truncated or damaged"),
        (b"PAR1\x15\x00", "as Parquet"),
        (b"PK\x03\x04 no workbook", "as a workbook"),
        (bytes(range(256)) * 9, "is not CSV"),
        ("a," * 20_001 + "\n", "the limit is 20,000"),
        ("a,b\n1," + "x" * 1_000_001, "line 2: a cell has over 1,000,000 characters"),
    ],
    ids=lambda value: ascii(value)[-40:],
)
def test_faults_are_reported_with_their_place(save, text, message, any_block_size):
    with pytest.raises(ValueError, match=message):
        read_table(save(text), strict=True)


def test_other_columns_or_options_settle_what_one_column_leaves_open(save):
    path = save("a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n")
    assert read_table(path).row(0)[:3] == (1234, 0.5, datetime.date(2024, 2, 1))
    path = save("a;b;c;d\n1.234;01/02/2024;tbd;1\n5;01/03/2024;2;x\n")
    frame = read_table(path, decimal=".", date_order="mdy", missing=["TBD"], ignore="d")
    assert frame.row(0) == (1.234, datetime.date(2024, 1, 2), None)
    assert read_table(save("x\ny\n1,2\n"), skip_lines=2, header=False).rows() == [(1, 2)]


def test_a_row_of_totals_is_left_out_aloud(save):
    with pytest.warns(UserWarning, match="row of totals.*line 6"):
        assert_frame_equal(read_table(save(CLEAN + "Total,1230.25,,\n")), EXPECTED)
    assert len(read_table(save("firm,sales\nShell,5\nEni,3\nTotal,4\n"))) == 3


NOTES = st.text("ab ,;\t|\"\n'é", max_size=8).map(lambda text: f"<{text}>")


@given(
    rows=st.lists(
        st.tuples(st.integers(-99, 99), NOTES, st.none() | st.integers(0, 9)), min_size=1
    ),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block_size=st.sampled_from([1, 20, 10_000]),
)
@settings(max_examples=100)
def test_whatever_the_csv_module_writes_comes_back(
    tmp_path_factory, rows, separator, line_end, quoting, block_size
):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=line_end, quoting=quoting)
        writer.writerows([("n", "note", "last"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(base, "BLOCK_SIZE", block_size)
        assert read_table(path).rows() == rows


def test_labels_keep_their_spelling_and_forced_categories_stay(save):
    path = save("a,b,c,d\nYes,007,1.0,1\nno,8,1.0,2\nYES,007,1,1\nYes,8,NA,2\n")
    table = read_typed(path, target="-1", categorical=["d"])
    assert table.target == "d"
    assert table.labels("a").to_list() == ["Yes", "no", "Yes", "Yes"]
    assert table.labels("b").to_list() == ["007", "8", "007", "8"]
    assert table.labels("c").to_list() == ["1.0", "1.0", "1.0", None]
    assert infer_schema(table.frame).columns[3].levels == ("1", "2")


# Yes and no are booleans here. Nothing in a file marks integers as codes, and an ID that
# repeats can carry signal.
AGREEING = {
    "number": {"number"},
    "percent": {"number"},
    "date": {"date"},
    "category": {"category", "boolean"},
    "text": {"text", "category", "ignored"},
    "id": {"category", "number", "ignored"},
}
INTEGER_CODES = {"Day of the week (Monday to Friday)", "period code", "decade code"}
EXCEPTIONS = {name: {"number"} for name in INTEGER_CODES}
EXCEPTIONS["Pollster"] = {"text"}  # its names share words, such as "University"


def test_files_as_published(shared_data):
    folder = shared_data / "as-published"
    for entry in json.loads((folder / "index.json").read_text()):
        table = read_typed(folder / entry["file"])
        assert len(table.frame) == entry["rows"]
        schema = infer_schema(table.frame, spellings=table.spellings)
        for column, listed in zip(schema.columns, entry["columns"], strict=True):
            assert column.name == listed["name"] or not entry["header"]
            kinds = EXCEPTIONS.get(column.name, AGREEING[listed["type"]])
            assert column.kind in ({"ignored"} if listed.get("constant") else kinds), column
            if column.kind in ("number", "date"):
                assert table.frame[column.name].null_count() == listed["missing"]
                assert column.spelling.decimal == entry["decimal"]


def test_clean_tables_read_as_polars_reads_them(shared_data):
    for path in (shared_data / "tables").glob("*.csv.gz"):
        frame = read_table(path)
        numbers = pl.read_csv(path, infer_schema_length=None).select(pl.selectors.numeric())
        for column in numbers:
            assert frame[column.name].equals(column, check_dtypes=True)
