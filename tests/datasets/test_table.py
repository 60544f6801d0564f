"""The table reader: the right numbers from files as people save them, or a message that names the cause."""

import csv
import gzip
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from formulations.datasets import cells, delimited_file
from formulations.datasets.number_parsing import parse_both_ways
from formulations.datasets.table import read_table
from formulations.errors import InputError

DATA = Path(__file__).parents[2] / "data"
PLAIN = "size,age,price\n1.5,2,1030.25\n-4,5,60\n"
SEEDED = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def assert_plain(actual):
    assert actual.X.tolist() == [[1.5, 2], [-4, 5]]
    assert actual.y.tolist() == [1030.25, 60]


@pytest.mark.parametrize(
    ("name", "target", "rows"), [("stackloss", "stackloss", 21), ("engel", "foodexp", 235)]
)
def test_shipped_tables(name, target, rows):
    actual = read_table(DATA / f"{name}.csv", target)
    frame = pd.read_csv(DATA / f"{name}.csv")
    assert len(actual.y) == rows
    np.testing.assert_allclose(actual.y, frame.pop(target), rtol=1e-15)
    np.testing.assert_allclose(actual.X, frame, rtol=1e-15)
    assert actual.features == tuple(frame.columns)


FORMS = {
    "plain": PLAIN,
    "no last newline": PLAIN.strip(),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "spaces": PLAIN.replace(",", " , "),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + PLAIN.replace(",", ";"),
    "blank rows": "\n" + PLAIN.replace("\n", "\n\n,,\n"),
    "title": "price\nSales, by size\nYear,2024\n\n" + PLAIN,
    "padded title": "Sales,,\nTarget,price,\n,,\n" + PLAIN,
    "title over two lines": '"Sales\nof 2024"\n' + PLAIN,
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "trailing separators on data": "size,age,price\n1.5,2,1030.25,\n-4,5,60,\n",
    "many separators far down": PLAIN.replace("-4", "\n" * 200 + ",,,,,,\n-4").replace("60", "60,,"),
    "empty first column": ",size,age,price\n,1.5,2,1030.25\n,-4,5,60\n",
    "pandas index": ",size,age,price\n7,1.5,2,1030.25\n3,-4,5,60\n",
    "pandas index saved twice": "Unnamed: 0,size,age,price\n0,1.5,2,1030.25\n1,-4,5,60\n",
    "R row names": '"","size","age","price"\n"Leeds",1.5,2,1030.25\n"York",-4,5,60\n',
    "quoted": '"size", "age","price"\n"1.5","2","1,030.25"\n"-4","5","60"\n',
    "quoted decimal commas": 'size,age,price\n"1,5",2,"1030,25"\n-4,5,60\n',
    "points in thousands": "size;age;price\n1,5;2;1.030,25\n-4;5;60\n",
    "spaces in thousands": "size;age;price\n1,5;2;1\u202f030,25\n−4;5;60\n",
    "exponents": "size,age,price\n15E-1,+2.,1.03025e+03\n-.4e1,5,60\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(read, form):
    actual = read(FORMS[form])
    assert_plain(actual)
    assert (actual.features, actual.target, actual.dropped) == (("size", "age"), "price", 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_encodings(read, encoding):
    actual = read(PLAIN.replace("size,age", "Größe m²,año"), encoding=encoding)
    assert_plain(actual)
    assert actual.features == ("Größe m²", "año")


@pytest.mark.parametrize("shift", range(3))
def test_a_character_across_the_end_of_the_encoding_sample(read, monkeypatch, shift):
    monkeypatch.setattr(delimited_file, "HEAD_BYTES", 64)
    text = f"größe,price,note\n1,2,{'a' * shift}{'東京' * 20}\n"
    assert read(text, features=["größe"]).y.tolist() == [2]


@pytest.mark.parametrize(
    "level", ["霖啊旧尔霖", "北京", "서울", "Москва", "Łódź", "İzmir", "€", "°C", "Ä", "½"]
)
@pytest.mark.parametrize("head_bytes", [64, delimited_file.HEAD_BYTES])
def test_utf8_is_not_decoded_as_windows_1252(read, monkeypatch, level, head_bytes):
    monkeypatch.setattr(delimited_file, "HEAD_BYTES", head_bytes)
    rows = [f"{'East' if index < 20 else level},{index * 5.5}" for index in range(30)]
    assert read("\n".join(["region,price", *rows])).levels == {"region": ("East", level)}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_file_longer_than_the_encoding_sample(read, monkeypatch, encoding):
    monkeypatch.setattr(delimited_file, "HEAD_BYTES", 64)
    assert read("größe,price\n" + "1,2\n" * 50, encoding=encoding).features == ("größe",)


def test_names_ignore_case_and_spaces_but_keep_the_spelling_of_the_file(read):
    actual = read(PLAIN.replace("price", '" Sale\nPrice "'), "sale price", features=["AGE ", "size"])
    assert (actual.features, actual.target) == (("age", "size"), "Sale\nPrice")
    assert actual.X.tolist() == [[2, 1.5], [5, -4]]


def test_an_exact_name_takes_precedence_over_another_case(read):
    assert read("T,t,x\n1,2,3\n", "t").y.tolist() == [2]


def test_unused_columns_may_hold_anything(read):
    text = 'day,size,note,age,price,note\n1.2.2024,1.5,"a, ""b""\nc",2,1030.25,\n,-4,6" pipe,5,60,x;y\n'
    assert_plain(read(text, features=["size", "age"]))


@pytest.mark.parametrize(
    ("text", "prices"),
    [
        ("x,price\n1,1.234\n", [1.234]),
        ("x;price\n1;1.234\n2,5;7\n", [1234, 7]),
        ("x;price\n1;1.234\n2.5;7\n", [1.234, 7]),
        ("x;price\n1;1,234\n2;0,125\n", [1.234, 0.125]),
        ("x\tprice\n1\t1,234\n2\t1,234,567\n", [1234, 1234567]),
    ],
)
def test_other_cells_determine_the_decimal_mark(read, text, prices):
    assert read(text).y.tolist() == prices


@pytest.mark.parametrize(
    "cell", ["1_0", "0x10", "1.2.3", "1,23,4", "1 2", "1e400", "nan", "-inf", "True", "."]
)
def test_not_numbers(cell):
    assert parse_both_ways(cell) == {}


SIX_ROWS = "".join(f"{i},{i * i}\n" for i in range(1, 7))
INVALID_TABLES = [
    ("Title\n\nx,price\n1,2\n\n3,n/a\n", 'line 6, column "price": "n/a" is not a number. Fix the cell, or'),
    ('"x\nin m",price\n1,2\n3,\n', 'line 4, column "price": the cell is empty'),
    ("x,price\n1,2\ninf,4\n", 'line 3, column "x": "inf" is not a number'),
    ("x,price\n1,2\n3\n", "line 3: only 1 of the header's 2 cells"),
    ("x,price\n1,2\nx,price\n3,4\n", 'line 3, column "x": "x" is not a number'),
]
INVALID_EVEN_WITH_DROP_MISSING = [
    ("x;price\n1;2\n3;1.234\n", 'line 3, column "price": "1.234" could be 1.234 or 1234'),
    ('x,price\n1,"1,234"\n', 'line 2, column "price": "1,234" could be 1.234 or 1234'),
    ("x;price\n1,5;2\n3;4.5\n", '"4.5" does not fit the decimal comma'),
    ("x,price\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells, but the header has 2"),
    ("x,price\n1,5,2,5\n3,5,4,5\n", "line 2: 4 cells, but the header has 2"),
    ("x,price\n1,$2\n", 'column "price": .* Write plain numbers.* or choose another --target'),
    ("x,,price\n1,,3\n4,5,6\n", "line 3, column 2: a value in a column with no name"),
    (",x,price\n0.5,1,3\n1.5,5,6\n", "line 2, column 1: a value in a column with no name"),
    ("x,x,price\n1,2,3\n", 'line 1: columns 1 and 2 are both named "x"'),
    ("price,x,price\n1,2,3\n", 'line 1: columns 1 and 3 are both named "price"'),
    ("Sales\nx;prise\n1,5;2\n", 'line 2: Unknown column "price". Did you mean "prise"'),
    ("1,2\n3,4\n", "line 1: numbers where the column names should be"),
    ("1,2\n3,4\nx,price\n5,6\n", "line 1: numbers where the column names should be"),
    (f"x,price\n{SIX_ROWS}21,91\n", "line 8: this looks like a row of totals"),
    (",x,price\na,1,2\nb,3,4\nMean,2,3\n", "line 4: this looks like a row of totals"),
    (",x,price\na,1,2\nb,3,4\nc,3,4\nAverage:,2.33,3.3\n", "line 5: this looks like a row of totals"),
    (",x,price\na,1,2\nb,3,4\nTotal,9,9\n", "line 4: this looks like a row of totals"),
    ("x,price\na,1\nb,2\nTotal,3\na,4\nb,5\nTotal,9\n", "line 7: this looks like a row of totals"),
    ("x,price\n1,\n,2\n", "the cell is empty|every row has a missing cell"),
    ("x,price\n", "line 1: no rows below the column names"),
    ("x price\n1 2\n", "two or more columns"),
    ("", "the file is empty"),
    (gzip.compress(PLAIN.encode(), mtime=0), "save it as CSV"),
]


@pytest.mark.parametrize(("text", "message"), INVALID_TABLES + INVALID_EVEN_WITH_DROP_MISSING)
def test_invalid_tables_are_rejected(read, text, message):
    with pytest.raises(InputError, match=rf"sales\.csv.*({message})"):
        read(text)


@pytest.mark.parametrize(("text", "message"), INVALID_EVEN_WITH_DROP_MISSING)
def test_drop_missing_hides_no_other_error(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, drop_missing=True)


@pytest.mark.parametrize(
    ("text", "features", "message"),
    [
        (PLAIN, ["sise"], 'Did you mean "size"'),
        (PLAIN, ["age", "Price"], "the target cannot also be a feature"),
        (PLAIN, ["age", "AGE"], "named twice"),
        (PLAIN, [], "no feature"),
        ('x,price,note\n1,2,"open\n3,4,b\n5,6,"c"\n7,8,d\n', ["x"], "line 2: a quote is not closed"),
        ("x,price,note\n1,2,\n3,5,4,\n5,6,\n", ["x"], "line 3: 4 cells"),
        ("x,price,note\n1,2,a\n4,7\n5,6,c\n", ["x"], "line 3: only 2"),
    ],
)
def test_invalid_features_are_rejected(read, text, features, message):
    with pytest.raises(InputError, match=message):
        read(text, features=features)


@pytest.mark.parametrize(
    "notes", ["good poor average", "average good average", "good poor Mean", "total partial total"]
)
@pytest.mark.parametrize("features", [["x"], None])
def test_a_word_in_the_last_row_does_not_make_it_a_summary(read, notes, features):
    first, second, last = notes.split()
    text = f"x,price,note\n1,2,{first}\n2,5,{second}\n3,4,{first}\n4,7,{first}\n5,8,{last}\n"
    assert read(text, features=features).y.tolist() == [2, 5, 4, 7, 8]


def test_dropped_rows_are_counted_and_blank_ones_are_not(read):
    actual = read(PLAIN + "NA,1,2\n\n,,\n1,,2\nNA,NA,NA\n1,2,inf\nSource: our own\n", drop_missing=True)
    assert_plain(actual)
    assert actual.dropped == 5


def test_non_text_files_are_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    for name, message in [
        ("book.xlsx", "save it as CSV"),
        (".", "a directory"),
        ("no.csv", "Check the path"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / name, "price")


def test_limits(read, monkeypatch):
    with pytest.raises(InputError, match="line 2: longer than the limit"):
        read("x,price\n" + "1," * delimited_file.MAX_LINE_LENGTH)
    monkeypatch.setattr(delimited_file, "MAX_BYTES", len(PLAIN) - 1)
    with pytest.raises(InputError, match="larger than the limit"):
        read(PLAIN)


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "encoding": "utf-16"}])
def test_a_large_regular_file_is_not_read_cell_by_cell(tmp_path, monkeypatch, options):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 3)), columns=["a", "b", "y"])
    frame.loc[[5, 15_000], "b"] = np.nan
    frame.assign(town="Leeds").to_csv(tmp_path / "large.csv", **options)
    monkeypatch.delattr(cells, "_find_short_rows")
    actual = read_table(tmp_path / "large.csv", "y", ["a", "b"], drop_missing=True)
    np.testing.assert_allclose(np.column_stack([actual.X, actual.y]), frame.dropna(), rtol=1e-11)
    assert actual.dropped == 2


def test_text_cells_and_blank_rows_keep_the_fast_path(tmp_path, monkeypatch):
    lines = ["x,y,town", *(f"{i}.5,{-i},Leeds" for i in range(70_000)), ",,", ",,"]
    lines[60_001], lines[500] = "n/a,3,York", ",,"
    path = tmp_path / "large.csv"
    path.write_text("\n".join(lines))
    monkeypatch.delattr(cells, "_find_short_rows")
    actual = read_table(path, "y", ["x"], drop_missing=True)
    assert (actual.dropped, len(actual.y), actual.X[-1, 0]) == (1, 69_998, 69_999.5)
    with pytest.raises(InputError, match='line 60002, column "x": "n/a" is not a number'):
        read_table(path, "y", ["x"])


@SEEDED
@given(
    rows=st.lists(st.tuples(*[st.floats(-1e12, 1e12)] * 2), max_size=4),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", ",,"]),
    spelling=st.sampled_from(["{!r}", "{:.17e}", "{:_}"]),
)
def test_numbers_round_trip_in_any_format(read, rows, marks, spelling):
    separator, mark = marks
    rows = [(0.5, 0.25), *rows]
    local = str.maketrans({".": mark, "_": "," if mark == "." else "."})
    lines = [separator.join(f'"{spelling.format(value).translate(local)}"' for value in row) for row in rows]
    actual = read("\n".join([f"x{separator}price", *lines]))
    np.testing.assert_allclose(np.column_stack([actual.X, actual.y]), rows, rtol=1e-11, atol=1e-300)


CELLS = ["1", "25", "-3", "7"] * 6 + [
    "2.5",
    "1.234",
    '"1,5"',
    '"1,234"',
    "",
    " ",
    "NA",
    "inf",
    "nan",
    "True",
    "1 000",
    "a",
    "\t",
]


@settings(SEEDED, max_examples=300)
@given(
    rows=st.lists(
        st.lists(st.sampled_from(CELLS), min_size=3, max_size=3) | st.lists(st.just("4"), max_size=4)
    ),
    separator=st.sampled_from(",;"),
    features=st.sampled_from([None, ["x"]]),
    drop_missing=st.booleans(),
)
def test_values_and_errors_belong_to_their_own_line(tmp_path, rows, separator, features, drop_missing):
    """Against a plain reading of each line. The decimal point is settled by the first rows."""
    lines = [separator.join(row) for row in [["x", "y", "z"], *[["0.5", "-2.5", "3"]] * 3, *rows]]
    path = tmp_path / "mixed.csv"
    path.write_text("\n".join(lines))
    expected, faulty = [], []
    for line, row in enumerate(csv.reader(lines[1:], delimiter=separator), 2):
        if any(row := [cell.strip() for cell in row]):
            values = [parse_both_ways(cell).get(".") for cell in row[: 2 if features else 3]]
            if len(row) == 3 and None not in values:
                expected.append(values)
            else:
                faulty.append(line)
    try:
        with mock.patch.object(delimited_file, "HEAD_ROWS", 4):
            actual = read_table(path, "y", features, drop_missing)
    except InputError as error:
        actual = str(error)
    if isinstance(actual, str):
        assert any(f"line {line}{end}" in actual for line in faulty for end in ",:")
    else:
        assert np.insert(actual.X, 1, actual.y, axis=1).tolist() == expected
        assert actual.dropped == len(faulty) * drop_missing == len(faulty)
