import numpy as np
import pytest

from shapefilters.core.errors import BadInput
from shapefilters.io.landmarks import Landmarks, landmarks_by_case, write_landmarks
from shapefilters.io.landmarks.lookup import pair_names
from tests.data import DATA, needs_data


@pytest.mark.parametrize(
    ("cases", "entries", "pairs"),
    [
        (["s1", "s10"], ["S10.ply", "S1"], {0: 1, 1: 0}),
        (["left tooth", "007"], ["7", "Left_Tooth"], {0: 1, 1: 0}),
        (["a", "a_2"], ["a_2", "a_lm"], {0: 1, 1: 0}),
        (["70621_20k", "95465_20k"], ["Cebus_95465_male", "Cebus_70621_male"], {0: 1, 1: 0}),
        (["skull_1", "skull_2"], ["0", "1"], {}),
        (["m_2019_a"], ["m_2019_b", "m_2019_c"], {}),
        (["usnm_123_left"], ["usnm_123_a", "usnm_123_b"], {}),
    ],
)
def test_names_pair_only_where_that_is_clear(cases, entries, pairs):
    assert pair_names(cases, entries) == pairs


def test_a_folder_gives_each_case_its_file_and_ignores_the_rest(tmp_path):
    for k, name in enumerate(["a.mrk.json", "B_picked_points.pp"]):
        write_landmarks(tmp_path / name, [Landmarks(np.eye(3) + k)])
    for name in "notes.txt", "._a.mrk.json":
        (tmp_path / name).write_text("nothing here")
    found = landmarks_by_case(tmp_path, ["b", "a", "c"])
    assert {case: landmarks.points.min() for case, landmarks in found.items()} == {"b": 1, "a": 0}
    assert landmarks_by_case(tmp_path / "a.mrk.json", ["any name"])["any name"].points.min() == 0


def test_flat_or_unmatched_landmarks_are_refused(tmp_path):
    write_landmarks(tmp_path / "flat.tps", [Landmarks(np.eye(2), specimen=name) for name in "ab"])
    with pytest.raises(BadInput, match="two dimensions"):
        landmarks_by_case(tmp_path / "flat.tps", ["a"])
    with pytest.raises(BadInput, match="It has 'a', and a mesh is called 'c'"):
        landmarks_by_case(tmp_path / "flat.tps", ["c"])


@needs_data
@pytest.mark.parametrize(("source", "arrays"), [("cebus.nts", "cebus.npz"), ("mouse", "mouse.npz")])
def test_published_landmarks_reach_their_skulls(source, arrays):
    known = np.load(DATA / "landmarks" / arrays)
    found = landmarks_by_case(DATA / "landmarks" / source, known["names"].tolist())
    np.testing.assert_allclose(
        [landmarks.points for landmarks in found.values()], known["landmarks"], atol=1e-4
    )
