import csv

import numpy as np
import openpyxl
import pandas as pd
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
    assert read_table(tmp_path / "t.csv", [["=a"]]).rows[2]["b"] == "@SUM(1)"


def test_rows_find_their_cases_and_strangers_are_listed(tmp_path):
    (tmp_path / "t.csv").write_text("File,g\nC:\\scans\\A1.STL,1\n7,2\ne\u0301,3\nghost,4\n", "utf-8")
    found = read_metadata(tmp_path / "t.csv", ["a1", "007", "é", "lonely"])
    assert found.rows == {"a1": 2, "007": 3, "é": 4}
    assert "match no case: ghost" in found.notes[0] and "no row in t.csv: lonely" in found.notes[1]


def matched(tmp_path, text, cases=("1", "2", "3")):
    (tmp_path / "t.csv").write_text(text)
    found = read_metadata(tmp_path / "t.csv", cases)
    return [found.table.rows[found.rows[case]]["sex"] for case in cases]


@pytest.mark.parametrize(
    "text",
    [
        "subject,file,sex\n1,2.ply,b\n2,3.ply,c\n3,1.ply,a\n",
        "subject,file,sex\n1,2,b\n2,3,c\n3,1,a\n",
        "name,scan,sex\n1,2.STL,b\n2,3.STL,c\n3,1.STL,a\n",
        "My study\n\nsex,Inventar,site\nz,9,1\na,1,1\nb,2.0,1\nc,003,2\n",
        ",sex\n1,a\n2,b\n3,c\n",
        '"",id,sex\n1,2,b\n2,3,c\n3,1,a\n',
        "rank,name,sex\n1,2,b\n2,3,c\n3,1,a\n",
        "name,knee,sex\nAnn,1,a\nBo,2,b\nBo,3,c\n",
    ],
)
def test_the_column_that_fits_the_files_decides_the_row(tmp_path, text):
    assert matched(tmp_path, text) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("subject,scan,sex\n1,2,b\n2,3,c\n3,1,a\n", "'subject' and 'scan' both fit"),
        ("left,right,sex\n1.ply,2.ply,b\n2.ply,3.ply,c\n3.ply,1.ply,a\n", "'left' and 'right' both fit"),
        ("id,file,sex\n1,1.ply,a\n2,2.ply,b\n3,2.ply,c\n", "rows 3 and 4 are both about '2'"),
        ("id,Age (y),sex\n101,2,b\n102,3,c\n103,1,a\n", "no name in it"),
        ("1,a\n2,b\n3,c\n", "no titles"),
    ],
)
def test_rows_that_could_go_to_other_cases_are_refused(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        matched(tmp_path, text)


def test_merged_cells_fill_down(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Study"], ["name", "group"], ["a", "x"], ["b"], ["c"], ["d", "y"], ["e"]]:
        book.active.append(row)
    for cells in ("A1:B1", "B3:B4", "B6:B7"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    rows = read_metadata(tmp_path / "t.xlsx", list("abcde")).table.rows.values()
    assert [row["group"] for row in rows] == ["x", "x", "", "y", "y"]


@pytest.mark.parametrize("index", ["column", "named", "unnamed", "both"])
def test_a_dataframe_reads_as_its_file_would(index):
    frame = pd.DataFrame(
        {"scan": ["a", "b"], "Site": [1, None], "age": [0.125, 7], "on": pd.to_datetime(["2020-03-04", None])}
    )
    frame = frame if index == "column" else frame.set_index("scan", drop=index != "both")
    found = read_metadata(frame.rename_axis(None) if index == "unnamed" else frame, ["b", "a"])
    assert [found.table.rows[found.rows[case]] for case in "ab"] == [
        {"name": "a", "site": "1", "age": "0.125", "on": "2020-03-04"},
        {"name": "b", "site": "", "age": "7", "on": ""},
    ]
