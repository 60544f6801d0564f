"""Columns of text become 0/1 columns, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest

from formulations.datasets import delimited_file, table
from formulations.errors import InputError


def make_table_text(*cells):
    return "kind,price\n" + "".join(f"{cell},{i % 3}\n" for i, cell in enumerate(cells))


def test_dummies_replace_their_column_in_order(read):
    actual = read("a,region,b,price\n1,South,5,1\n2,East,6,2\n3,North,7,3\n4,South,8,4\n")
    assert actual.features == ("a", "region[North]", "region[South]", "b")
    assert actual.references == {"region": "East"}
    assert actual.X.tolist() == [[1, 0, 1, 5], [2, 0, 0, 6], [3, 1, 0, 7], [4, 0, 1, 8]]


@pytest.mark.parametrize("seed", range(5))
def test_against_pandas(read, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"town": rng.choice(list("pqrst"), 300), "let": rng.random(300) < 0.5})
    frame["price"] = rng.integers(100, size=300)
    frame.loc[rng.random(300) < 0.1, "town"] = None
    actual = read(frame.to_csv(sep=",;\t"[seed % 3]), drop_missing=True)
    expected = pd.get_dummies(frame.dropna(), columns=["town", "let"], drop_first=True, dtype=float)
    assert actual.y.tolist() == expected.pop("price").tolist()
    assert actual.X.tolist() == expected.to_numpy().tolist()


@pytest.mark.parametrize(
    ("cells", "reference", "other", "dummy"),
    [
        (["new  york", "Leeds ", "New York", " LEEDS", "New York"], "Leeds", "New York", [1, 0, 1, 0, 1]),
        (["Zürich", "Bern", "Zu\u0308rich"], "Bern", "Zürich", [1, 0, 1]),
        (["Zug", "aachen", "Zug"], "aachen", "Zug", [1, 0, 1]),
        (["TRUE", "FALSE", "TRUE"], "FALSE", "TRUE", [1, 0, 1]),
        (["Yes", "no", "Y", "NO", "n"], "no", "Yes", [1, 0, 1, 0, 0]),
        (["None", "Some", "None"], "None", "Some", [0, 1, 0]),
        (["18-24", "65+", "65+"], "18-24", "65+", [0, 1, 1]),
    ],
)
def test_spellings(read, cells, reference, other, dummy):
    actual = read(make_table_text(*cells))
    assert (actual.references, actual.features) == ({"kind": reference}, (f"kind[{other}]",))
    assert actual.X[:, 0].tolist() == dummy


@pytest.mark.parametrize("marker", ["", "NA", "n/a", "NaN", "NULL", "-", "?", "#N/A", "#DIV/0!"])
def test_a_missing_value_is_no_level(read, marker):
    text = make_table_text("a", "b", marker, "b")
    with pytest.raises(InputError, match=r'line 4, column "kind": .*(missing value|empty).*--drop-missing'):
        read(text)
    actual = read(text, drop_missing=True)
    assert (actual.features, actual.X.tolist(), actual.dropped) == (("kind[b]",), [[0], [1], [1]], 1)


def test_levels_of_dropped_rows_are_removed(read):
    actual = read("kind,price\na,\nb,1\nc,2\nd,NA\nc,4\n", drop_missing=True)
    assert (actual.references, actual.features) == ({"kind": "b"}, ("kind[c]",))


def test_without_an_intercept_the_first_factor_keeps_every_level(read):
    actual = read("x,kind,let,price\n5,a,no,1\n6,b,yes,2\n7,a,yes,4\n").add_reference_column()
    assert actual.features == ("x", "kind[a]", "kind[b]", "let[yes]")
    assert actual.X.tolist() == [[5, 1, 0, 0], [6, 0, 1, 1], [7, 1, 0, 1]]
    assert actual.references == {"let": "no"}


def test_a_factor_of_one_level_has_no_column(read):
    actual = read("x,kind,price\n5,a,1\n6,a,2\n")
    assert (actual.features, actual.references) == (("x",), {"kind": "a"})
    assert actual.add_reference_column().X.tolist() == [[1, 5], [1, 6]]


@pytest.mark.parametrize("drop_missing", [False, True])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            make_table_text("Ann", "Bo", "Cy", "Di", "Ann"),
            'column "kind": 4 different texts in 5 rows.*--features',
        ),
        (make_table_text("2024-01-01", "2024-01-02", "2024-01-03"), "as with names or dates"),
        (
            make_table_text("a", "b", "7", "a"),
            'line 4, column "kind": the column mixes text, such as "a", with numbers',
        ),
        (make_table_text("$5", "$6", "$5", "$5"), r'line 2, column "kind": "\$5" is not a number'),
        (make_table_text("5%", "6.5 %", "5%", "5%"), '"5%" is not a number'),
        (
            make_table_text("AA", "AA", "Aa", "AA"),
            'line 4, column "kind": "Aa" and "AA" could be one level or two',
        ),
        (make_table_text("NA", "", "NA"), 'column "kind": the column has no values'),
        (make_table_text("a", "\x1b[1ma", "a"), 'line 3, column "kind": a character that is not text'),
        (make_table_text("a", "a"), "nothing to fit on"),
        ("x,price\n1,yes\n2,no\n", "1 and 0 for yes and no"),
        ("k,k[b],price\na,1,2\nb,3,5\n", "names both a column and a level"),
    ],
)
def test_invalid_tables_are_rejected(read, text, message, drop_missing):
    with pytest.raises(InputError, match=message):
        read(text, drop_missing=drop_missing)


def test_too_many_entries(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_DUMMY_ENTRIES", 11)
    with pytest.raises(InputError, match=r'column "kind": with its 3 levels.*limit of 11 entries'):
        read(make_table_text(*"abcabc"))


def test_levels_in_another_encoding_far_down_are_not_merged(read, monkeypatch):
    monkeypatch.setattr(delimited_file, "HEAD_BYTES", 64)
    with pytest.raises(InputError, match=r"line 32.*UTF-8"):
        read(make_table_text(*["Bern"] * 30, "Mål", "Möl"), encoding="cp1252")
