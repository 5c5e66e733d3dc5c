"""A column is read as it was meant, or left out with the way to name its kind."""

import numpy as np
import pytest

from shapefilters.catalog.statistics.columns import Unclear, read_column, years_of
from shapefilters.catalog.statistics.subjects import subjects_of
from shapefilters.core.errors import BadInput


def rows(**columns):
    cells = zip(*(column.split("|") for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]


@pytest.mark.parametrize(
    ("title", "cells", "counts"),
    [
        ("sex", "M|f|-|n.a.|NULL|unknown|.|NA|?|F|none", {"f": 2, "M": 1}),
        ("gender", "M|male|Female|F|m.", {"Female": 2, "M": 3}),
        ("knee", "L|left|R|Right", {"L": 2, "R": 2}),
        ("smoker", "yes|Y|no|0|TRUE", {"no": 2, "yes": 3}),
        ("shirt", "S|M|L|M", {"L": 1, "M": 2, "S": 1}),
        ("origin", "NA|EU|AS|NA|n.a.", {"AS": 1, "EU": 1, "NA": 2}),
        ("line", "WT|KO|NA|WT", {"KO": 1, "WT": 2}),
        ("marker", "+|-|−|+|", {"+": 2, "-": 2}),
        ("stage", "none|mild|None|-", {"mild": 1, "none": 2}),
        ("age group", "1|1.0|2|10|2,0", {"1": 2, "2": 2, "10": 1}),
        ("site", "1|2|3|01|-999", {"1": 2, "2": 1, "3": 1}),
        ("operated", "0|1|1|0", {"0": 2, "1": 2}),
        ("size class", "1|2|3|1", {"1": 2, "2": 1, "3": 1}),
        ("type of valve", "1|2|3|3", {"1": 1, "2": 1, "3": 2}),
        ("scanner", "1.5|3|3.0|1.5", {"1.5": 2, "3": 2}),
        ("sex", "M|male|F|U|#N/A|other", {"F": 1, "M": 2, "other": 1, "U": 1}),
        ("sex", "M|F|U|not reported", {"F": 1, "M": 1}),
        ("limb", "L|left|both|R", {"both": 1, "L": 2, "R": 1}),
        ("line", "wild type|Wild-type|wildtype|KO_1|KO 1", {"KO_1": 2, "wild type": 3}),
        ("disease", "Crohn's|Crohn’s|none|none\u200b", {"Crohn's": 2, "none": 2}),
        ("pedigree", "1-11|11-1|1-11", {"1-11": 2, "11-1": 1}),
        ("locus", "AA|Aa|aA|aa|NA", {"AA": 1, "Aa": 2, "aa": 1}),
        ("band", "<40|40-60|>60|<40", {"40-60": 1, "<40": 2, ">60": 1}),
    ],
)
def test_groups(title, cells, counts):
    assert read_column(title, cells.split("|")).counts() == counts


@pytest.mark.parametrize(
    ("title", "cells", "values"),
    [
        ("age", "45|n.a.|-|unknown|52,5", [45, np.nan, np.nan, np.nan, 52.5]),
        ("age", "8 y|9 years|45|10y", [8, 9, 45, 10]),
        ("age", "45|-999|99|999|30", [45, np.nan, 99, np.nan, 30]),
        ("years", "0|1|0|1", [0, 1, 0, 1]),
        ("treatment duration", "1|2|3|1|2|3", [1, 2, 3, 1, 2, 3]),
        ("number of teeth", "28|30|32", [28, 30, 32]),
        ("age at diagnosis", "1|2|3|1|2|3", [1, 2, 3, 1, 2, 3]),
        ("weight (kg)", "71|0|80|#DIV/0!", [71, np.nan, 80, np.nan]),
        ("weight change", "2|0|-1|3", [2, 0, -1, 3]),
        ("log mass", "0.5|0|-1|1.2", [0.5, 0, -1, 1.2]),
        ("age", "0|-1|7", [0, np.nan, 7]),
        ("mass", "1,250.5|2,100|980", [1250.5, 2100, 980]),
        ("mass", "1.250,5|2.100|980", [1250.5, 2100, 980]),
        ("x", "1.250|0.980|2", [1.25, 0.98, 2]),
    ],
)
def test_numbers(title, cells, values):
    found = read_column(title, cells.split("|"))
    assert not found.levels and np.array_equal(found.values, values, equal_nan=True)


@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("akte", "00123456|00234567|00345671"),
        ("akte", "7123456|7234567|7345671"),
        ("record no.", "17|230|41"),
        ("scanned", "2020-03-04|2020-03-04|2021-01-02|2021-01-02"),
        ("scan_date", "43894|43894|44198"),
        ("crp", "<5|<5|<5|<5|<5|12|30"),
        ("age", "8 y|9 months|10 y"),
        ("mass", "1.250|980|1.100"),
        ("mass", "1,250|980|1,100"),
        ("abc", "1|2|3|1|2|3"),
        ("akte", "7123456|7123456|7345671|7345671"),
        ("catalog no.", "1987.23|1987.41|2004.12"),
        ("index", "11|12|13|15|16|17"),
        ("comments", "tip broken|tip broken|worn|worn"),
    ],
)
def test_an_unclear_column_is_left_out_and_none_of_its_cells_is_quoted(title, cells):
    with pytest.raises(Unclear, match=r"'covariates'|Write") as refusal:
        read_column(title, cells.split("|"))
    assert not any(cell in str(refusal.value) for cell in cells.split("|"))
    assert read_column(title, cells.split("|"), "groups").levels


@pytest.mark.parametrize("cells", ["43843|44574", "20200113|20220113", "13 Jan 2020|13-January-2022"])
def test_dates_in_other_forms_are_not_taken_for_years(cells):
    assert years_of(rows(scan_date=cells)).values == pytest.approx([0, 2], abs=0.003)


@pytest.mark.parametrize("date", ["date", "scan_date", "studydate", "date_of_ct"])
@pytest.mark.parametrize(
    "other",
    [{"time_point": "1|2"}, {"year": "2020|2021"}, {"age_years": "60|61"}, {"surgery_date": "43000|43000"}],
    ids=str,
)
def test_the_dates_of_the_scans_go_before_whole_years_and_other_dates(other, date):
    table = rows(**other, **{date: "2020-10-01|2021-04-01"})
    assert years_of(table).values == pytest.approx([0, 0.5], abs=0.003)


def test_other_dates_and_pack_years_do_not_replace_a_time():
    assert years_of(rows(surgery_date="43000|43000", years="1|3")).values.tolist() == [1, 3]
    assert years_of(rows(pack_years="20|21", age="60|65")).values.tolist() == [60, 65]


def test_times_are_in_years():
    table = rows(dob="1950-01-01|1950-01-01", months="6|24", scan_date="13.01.2020|13.01.2022")
    assert years_of(table).values.tolist() == [0.5, 2]
    assert years_of(table, "Scan_Date").values == pytest.approx([0, 2], abs=0.003)
    assert years_of(rows(on="01/13/2020|07/13/2020"), "on").values == pytest.approx([0, 0.5], abs=0.003)
    with pytest.raises(BadInput, match="dates are unclear"):
        years_of(rows(on="01/02/2020|07/03/2020"), "on")


@pytest.mark.parametrize(
    "title",
    [
        "patient",
        "subject id",
        "animal_no",
        "patientid",
        "specimen",
        "mrn",
        "pt id",
        "subject id (anon)",
        "patienten-nr.",
    ],
)
def test_a_repeating_column_with_such_a_title_names_the_subjects(title):
    found = subjects_of(rows(sex="M|M|F|F|F|F", **{title: "P1|p1|P2|P2||-"}))
    assert (found.name, found.values.tolist()) == (title, [0, 0, 1, 1, 2, 3])


def test_other_columns_name_no_subjects_unasked():
    table = rows(patient="yes|no|" * 5 + "no", animal="cat|dog|" * 5 + "cat", id="|".join("abcdefghijk"))
    assert subjects_of(table) is None and subjects_of(table, "Animal").levels == ("cat", "dog")
    assert subjects_of(rows(subject="patient|control|control|patient", case="1|2|2|1")) is None


def test_a_slip_in_a_groups_name_is_pointed_out():
    assert "means 'control'" in read_column("arm", ["control"] * 4 + ["contol", "drug"]).remark


def test_animals_that_are_numbered_anew_in_each_strain_are_told_apart():
    table = rows(mouse="1|1|2|2|1|1|2|2", strain="B6|B6|B6|B6|CD1|CD1|CD1|CD1", side="L|R|L|R|L|R|L|R")
    assert subjects_of(table).values.tolist() == [0, 0, 2, 2, 1, 1, 3, 3]
    slip = subjects_of(rows(patient="1|1|2|2|3|3", sex="M|M|F|F|F|M"))
    assert len(slip.levels) == 3 and "1 subject(s) differ in 'sex'" in slip.remark


def test_names_that_differ_only_in_the_side_are_one_subject():
    names = ["P01L", "P01R", "p2 left", "p2_Right", "RightFemur3", "LeftFemur3", "P4_L", "P5_R", "colour"]
    assert subjects_of([{}] * 9, names=names).values.tolist() == [1, 1, 2, 2, 0, 0, 3, 4, 5]
    assert subjects_of([{}] * 9, "none", names) is None and subjects_of([{}] * 3, names=names[6:]) is None
