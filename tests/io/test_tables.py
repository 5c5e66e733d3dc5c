import csv

import numpy as np
import openpyxl
import pytest

from shapefilters.core.errors import BadInput
from shapefilters.io.metadata import read_metadata
from shapefilters.io.tables import as_numbers, read_table, write_table

CLEAN = "name,group,age\nMüller,a,12.5\nb,b,7\n"
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "title and empty rows": ("Study, 2020\n\n" + CLEAN.replace("\nb", "\n,,\n\nb")).encode(),
    "separator hint": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "capitals and spaces": CLEAN.replace("name,group,age", " Case , GROUP,Age ")
    .replace(",a,", ", a ,")
    .encode(),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()).encode(),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
}


def content(path):
    rows = list(read_table(path, [("name", "case")]).rows.values())
    return (
        [row["name"] for row in rows],
        [row["group"] for row in rows],
        as_numbers([row["age"] for row in rows]).tolist(),
    )


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    (tmp_path / "t.csv").write_bytes(SAVED[form])
    assert content(tmp_path / "t.csv") == (["Müller", "b"], ["a", "b"], [12.5, 7])


@pytest.mark.parametrize("odd", "−é°µ–“€ß大")
def test_one_odd_character_does_not_change_the_encoding(tmp_path, odd):
    (tmp_path / "t.csv").write_text(f"name;x\np;{odd}3\n", "utf-8")
    assert read_table(tmp_path / "t.csv", [["name"]]).rows[2]["x"] == f"{odd}3"


def test_a_workbook_reads_the_same(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet()
    for row in [["Study"], [], ["Name", "Group", "Age"], ["Müller", "a", 12.5], ["b", "b", 7]]:
        sheet.append(row)
    book.save(tmp_path / "t.XLSX")
    assert content(tmp_path / "t.XLSX") == (["Müller", "b"], ["a", "b"], [12.5, 7])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a,b\n1,2\n", "no row has the column titles 'name'"),
        ("name,age,Age\nx,1,2\n", "2 columns have the title 'age'"),
        ("name,age\nx,12,5\ny,3\n", "row 2: there are more cells"),
        ('name,group,age\nx,"a,1\ny,b,2\n', "row 2: a quote"),
        ('name,group\nx,"a\ny,b\n', "row 2: a quote"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(BadInput, match=f"t.csv.*{cause}"):
        read_table(tmp_path / "t.csv", [["name"]])


def test_numbers_are_never_guessed():
    assert np.array_equal(as_numbers(["1,5", "NA", "−2", "1,250"]), [1.5, np.nan, -2, 1.25], equal_nan=True)
    assert as_numbers(["1", "two"]) is None
    assert as_numbers(["1,007.25", "1.007,25", "1\u202f007,25", "１００７.２５"]).tolist() == [1007.25] * 4
    for column in (["980", "1,250"], ["9,5", "1.250"]):
        with pytest.raises(BadInput, match=column[1]):
            as_numbers(column)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_table(
        tmp_path / "t.csv", [{"=a": "=1+1", "b": "@SUM(1)", "c": -1.5, "d": "-3", "e": 'é,"x"', "f": np.nan}]
    )
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'=a", *"bcdef"], ["'=1+1", "'@SUM(1)", "-1.5", "-3", 'é,"x"', ""]]


def test_rows_find_their_cases_and_strangers_are_listed(tmp_path):
    (tmp_path / "t.csv").write_text("File,g\nC:\\scans\\A1.STL,1\n7,2\ne\u0301,3\nghost,4\n", "utf-8")
    found = read_metadata(tmp_path / "t.csv", ["a1", "007", "é", "lonely"])
    assert found.rows == {"a1": 2, "007": 3, "é": 4}
    assert "match no case: ghost" in found.notes[0] and "no row in t.csv: lonely" in found.notes[1]
