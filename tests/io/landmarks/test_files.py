import json

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapefilters.core.errors import BadInput
from shapefilters.io.landmarks import Landmarks, read_landmarks, write_landmarks
from shapefilters.io.landmarks.record import in_one_order
from tests.data import DATA, needs_data

NAN = np.nan
POINTS = np.array([[1.5, -2.25, 3.125], [0.1, 1e-7, -40.0], [NAN, NAN, NAN], [7.0, 8.0, 9.5]])
LABELS = ("nasion", "left,é<1>", "bregma", "4")
WRITABLE = [".pp", ".fcsv", ".mrk.json", ".tps", ".nts", ".pts", ".csv"]
TWO = [[1.5, 2, -3], [4, 5.25, 6]]


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_landmarks(tmp_path / name)


@pytest.mark.parametrize("suffix", WRITABLE)
def test_one_specimen_comes_back_exactly(tmp_path, suffix):
    path = tmp_path / f"skull{suffix}"
    write_landmarks(path, [Landmarks(POINTS, LABELS, "skull")])
    text = path.read_text("utf-8-sig")
    for encoding, end in ("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"):
        (found,) = read(tmp_path, f"skull{suffix.upper()}", text.replace("\n", end), encoding)
        np.testing.assert_array_equal(found.points, POINTS)
        assert found.specimen == "skull"
        assert found.labels == (() if suffix in (".tps", ".nts") else LABELS)


@pytest.mark.parametrize("suffix", [".tps", ".nts", ".csv"])
@pytest.mark.parametrize("dimensions", [2, 3])
def test_many_specimens_come_back(tmp_path, suffix, dimensions):
    sets = [Landmarks(POINTS[:, :dimensions] * k, specimen=f"00{k}") for k in (1, 2, 3)]
    write_landmarks(tmp_path / f"all{suffix}", sets)
    found = read_landmarks(tmp_path / f"all{suffix}")
    assert [landmarks.specimen for landmarks in found] == ["001", "002", "003"]
    np.testing.assert_array_equal([s.points for s in found], [s.points for s in sets])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "1.5,2,-3\n4,5.25,6\n"),
        ("a.txt", "# picked today\n  1.5  2 -3\n\n4 5.25   6"),
        ("a.txt", "1,5 2 -3\n4 5,25 6\n"),
        ("a.txt", "label x y z\np 1.5 2 -3\nq 4 5.25 6\n"),
        ("a.tsv", "left eye\t1.5\t2\t-3\nright eye\t4\t5.25\t6\n"),
        ("a.csv", "label,x,y,z\n,mm,mm,mm\n#1,1.5,2,-3\n#2,4,5.25,6\nMean,2.75,3.6,1.5\n"),
        ("a.csv", "specimen,x,y,z\n,-,-,-\na,1.5,2,-3\nA,4,5.25,6\n"),
        ("a.csv", "x;y;z\n1,500;2,000;-3,000\n4,000;5,250;6,000\n"),
        ("a.fcsv", "# columns = id,x,y,z\nSkull 7,,,\n0,-1.5,-2,-3\n1,-4,-5.25,6\n"),
        ("a.csv", "x10,y10,z10,x9,y9,z9\n4,5.25,6,1.5,2,-3\n"),
        ("a.csv", "1,1.5,2,-3\n2,4,5.25,6\n"),
        ("a.csv", "Skull 7;;;\n\nName;X (mm);Y (mm);Z (mm)\np;1,5;2;−3\n;;;\nq;4;5,25;6\n"),
        ("a.csv", '"","z","x","y"\n"1",-3,1.5,2\n"2",6,4,5.25\n'),
        ("a.csv", "label,r,a,s,defined\np,-1.5,-2,-3,1\nq,-4,-5.25,6,1\n"),
        ("a.csv", "id,sex,X1,Y1,Z1,X2,Y2,Z2\na,f,1.5,2,-3,4,5.25,6\n"),
        ("a.csv", "specimen,apex_x,base_x,apex_y,base_y,apex_z,base_z\na,1.5,4,2,5.25,-3,6\n"),
        ("a.tps", "lm3=2\n3 4 -6\n8 10,5 12\nIMAGE=C:\\scans\\a.jpg\nID=0\nSCALE=0,5\n"),
        ("a.tps", "LM3=1\n1.5 2 -3\nCURVES=1\nPOINTS=1\n4 5.25 6\nOUTLINES=1\nPOINTS=1\n0 0 0\n"),
        ("a.nts", '"one specimen\n1 2 3 0 dim=3\n1.5 2 -3\n4 5.25 6\n'),
        ("a.nts", "1 1B 6 0\na 1.5 2 -3 4\n5.25 6\n"),
        ("a.dta", "'comment\n1 1L 6 1 9999 Dim=3\n\na\n\n1.5 2 -3\n4 5.25 6\n"),
        (
            "a.fcsv",
            "# CoordinateSystem = 0\n0,-1.5,-2,-3,0,0,0,1,1,1,0,p,,\n1,-4,-5.25,6,0,0,0,1,1,1,0,q,,\n",
        ),
        (
            "a_picked_points.pp",
            '<PickedPoints><point z="-3" x="1,5" y="2"/><point x="4" y="5.25" z="6"/></PickedPoints>',
        ),
        (
            "a.json",
            json.dumps(
                {
                    "markups": [
                        {
                            "coordinateSystem": "RAS",
                            "controlPoints": [{"position": [-x, -y, z]} for x, y, z in TWO],
                        }
                    ]
                }
            ),
        ),
    ],
)
def test_what_people_and_programs_write(tmp_path, name, text):
    (found,) = read(tmp_path, name, text)
    np.testing.assert_array_equal(found.points, TWO)
    assert found.specimen == "a"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "label,x,y,z\np,,,\nq,4,5,6\n"),
        ("a.csv", "x,y,z\n1,NA,3\n4,5,6\n"),
        ("a.txt", "9999 9999 9999\n4 5 6\n"),
        ("a.txt", "NA NA NA\n4 5 6\n"),
        ("a.tps", "LM3=2\n-1 -1 -1\n4 5 6\n"),
        ("a.nts", "1 1 6 1 -999 DIM=3\n-999.0 -999 -999 4 5 6\n"),
    ],
)
def test_a_missing_landmark_keeps_its_place(tmp_path, name, text):
    np.testing.assert_array_equal(read(tmp_path, name, text)[0].points, [[NAN] * 3, [4, 5, 6]])


def test_thousands_marks_and_a_later_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [list("xyz"), ["1,204.5", "1.204,5", 1204.5]]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_landmarks(tmp_path / "a.xlsx")[0].points.tolist() == [[1204.5] * 3]


BOMB = '<!DOCTYPE p [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><PickedPoints>&b;</PickedPoints>'


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.pp", BOMB, "entities"),
        ("a.pp", '<PickedPoints><point x="1" y="2" z="3"/>', "not complete"),
        ("a.json", '{"markups": [{"controlPoints": [', "not complete"),
        ("a.json", '{"name": "settings"}', "no Slicer point list"),
        ("a.fcsv", "# CoordinateSystem = IJK\n0,1,2,3,0,0,0,1,1,1,0,p,,\n", "IJK"),
        ("a.fcsv", "0,1,2,3,0,0,0,1,1,1,0,p,,\n1,4,5,6.", "4 of 14"),
        ("a.tps", "LM3=3\n1 2 3\n4 5 6\n", "declares 3"),
        ("a.nts", "1 9000000000 9000000000 0\n1 2 3\n", "promises"),
        ("a.pts", "Version 1.0\n2\nS0 1 2 3\n", "declares 2"),
        ("a.csv", "1,5,2,5,3,5\n4,5,5,5,6,5\n", "not clear"),
        ("a.csv", "x,y,z\n1,2,three\n", "three"),
        ("a.csv", "x,y,z\n1,2,3\n4,5", "2 of 3"),
        ("a.csv", "#DIV/0!,2,3\n4,5,6\n", "DIV"),
        ("a.json", '{"markups": [{"controlPoints": [{"positionStatus": "done"}]}]}', "positionStatus"),
        ("a.csv", 'x,y,z\n"1,204",980,12\n', "1,204.*group thousands"),
        ("a.csv", "x,y,z\n1,2,inf\n", "inf"),
        ("a.csv", "x,y,z\n", "no landmarks"),
        ("a.csv", "", "empty"),
        ("a.doc", "1 2 3", "no landmark file"),
    ],
)
def test_bad_files_are_refused_with_name_and_cause(tmp_path, name, text, cause):
    with pytest.raises(BadInput, match=f"{name}.*{cause}"):
        read(tmp_path, name, text)


@pytest.mark.parametrize("suffix", WRITABLE)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    start=st.integers(0, 700),
    length=st.integers(0, 30),
    junk=st.text('0123456789.,;-e=L \t\n"<>[]{}xyz', max_size=6),
)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, suffix, start, length, junk):
    path = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    write_landmarks(path, [Landmarks(POINTS, LABELS, "a")])
    text = path.read_text("utf-8")
    start %= len(text)
    try:
        found = read(path.parent, path.name, text[:start] + junk + text[start + length :])
    except BadInput as error:
        assert path.name in str(error)
    else:
        assert all(s.points.shape[1] in (2, 3) and len(s.names) == len(s.points) for s in found)


@needs_data
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("4074_S_lm1.fcsv", (1, 55, 3)),
        ("Example_01_UR1.fcsv", (1, 4, 3)),
        ("landmarks.pts", (1, 624, 3)),
        ("landmarks_triangle.tps", (50, 3, 2)),
        ("rsos170685_si_002.nts", (81, 48, 3)),
    ],
)
def test_other_programs_files(name, shape):
    points = np.array([landmarks.points for landmarks in read_landmarks(DATA / "formats" / name)])
    assert points.shape == shape and np.isfinite(points).all()


@needs_data
def test_ras_and_lps_files_hold_the_same_points():
    (ras,), (lps,) = (read_landmarks(DATA / f"formats/Gorilla_template_LM1{s}") for s in (".fcsv", ".json"))
    np.testing.assert_array_equal(ras.points, lps.points)
    assert ras.labels == lps.labels


@pytest.mark.parametrize(("version", "sign"), [("4.10", -1), ("4.6", -1), ("4.11", 1), ("5.6", 1)])
def test_an_fcsv_that_names_no_system_has_that_of_its_version(tmp_path, version, sign):
    text = f"# Markups fiducial file version = {version}\n1,1,2,3,0,0,0,1,1,1,0,a,,\n"
    (tmp_path / "a.fcsv").write_text(text)
    assert read_landmarks(tmp_path / "a.fcsv")[0].points.tolist() == [[sign, 2 * sign, 3]]


def test_names_in_a_dta_may_have_spaces(tmp_path):
    text = "'skulls'\n1 2L 6 1 9999 Dim=3\n\nPan troglodytes 12\nHomo 3\n\n1 2 3\n4 5 6\n\n7 8 9\n1 1 1\n"
    (tmp_path / "a.dta").write_text(text)
    first, second = read_landmarks(tmp_path / "a.dta")
    assert (first.specimen, second.specimen, second.points[0, 0]) == ("Pan troglodytes 12", "Homo 3", 7)
    (tmp_path / "a.dta").write_text(text.removesuffix("1 1 1\n"))  # The names' words now fill the gap.
    with pytest.raises(BadInput):
        read_landmarks(tmp_path / "a.dta")


@pytest.mark.parametrize("names", ["[Names]\nPan 1\nPan 2\n", ""])
def test_morphologika_keeps_its_specimens_apart(tmp_path, names):
    text = f"[individuals]\n2\n[landmarks]\n2\n[dimensions]\n3\n{names}[rawpoints]\n"
    text += "'Pan 1\n1 2 3\n4 5 6\n\n'Pan 2\n7\t8\t9\n1 1 1\n[wireframe]\n1 2\n"
    (tmp_path / "a.txt").write_text(text)
    first, second = read_landmarks(tmp_path / "a.txt")
    assert (first.specimen, second.specimen) == ("Pan 1", "Pan 2")
    assert second.points.tolist() == [[7, 8, 9], [1, 1, 1]]
    (tmp_path / "a.txt").write_text(text.replace("4 5 6\n", ""))
    with pytest.raises(BadInput, match="2 specimens of 2 points"):
        read_landmarks(tmp_path / "a.txt")


def test_labels_order_the_points_however_they_were_typed():
    points = np.arange(9.0).reshape(3, 3)
    first = Landmarks(points, ("nasion", "crête", "left porion"))
    second = Landmarks(points[::-1], ("Left  Porion", "cre\u0302te", "NASION"))
    assert np.array_equal(in_one_order([first, second])[1].points, points)
