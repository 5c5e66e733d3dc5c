import h5py
import numpy as np
import pytest

from shapefilters.core.errors import BadInput
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.statistics.pca import fit_model
from shapefilters.io.models import Study, read_model, write_model
from shapefilters.io.tables import write_table
from tests.cohorts import varied_shapes

MODEL = fit_model(*varied_shapes(5, subdivisions=1))
STEPS = ({"filter": "meshing_repair_surface", "values": {"debris": 0.5}},)
STUDY = Study(
    MODEL, tuple("abcdé"), "mm", True, STEPS, MODEL.mean + 1, NamedEnds(("inlet",), np.ones((1, 3)))
)


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "model.h5", STUDY)
    return tmp_path / "model.h5"


def test_the_file_has_the_layout_that_scalismo_reads(path):
    with h5py.File(path) as file:
        layout = {
            "version/majorVersion": ("int32", ()),
            "version/minorVersion": ("int32", ()),
            "representer/points": ("float32", (3, 42)),
            "representer/cells": ("int32", (3, 80)),
            "model/mean": ("float32", (126,)),
            "model/pcaBasis": ("float32", (126, 4)),
            "model/pcaVariance": ("float32", (4,)),
            "modelinfo/scores": ("float32", (1, 1)),
        }
        assert {name: (file[name].dtype.name, file[name].shape) for name in layout} == layout
        assert (file["version/majorVersion"][()], file["version/minorVersion"][()]) == (0, 9)
        assert dict(file["representer"].attrs) == {
            "name": "itkStandardMeshRepresenter",
            "version": "0.1",
            "datasetType": "POLYGON_MESH",
        }
        assert np.allclose(file["model/mean"][3:6], MODEL.mean[1])
        assert np.allclose(file["model/pcaBasis"][()].T @ file["model/pcaBasis"][()], np.eye(4), atol=1e-6)


def write_scores(folder, scores, names=STUDY.names):
    rows = zip(names, scores, strict=True)
    write_table(
        folder / "scores.csv", [{"name": n} | {f"pc{k}": x for k, x in enumerate(s, 1)} for n, s in rows]
    )


def test_the_file_holds_no_name_and_no_score(path):
    with h5py.File(path) as file:
        assert set(file["shapefilters"]) == {"facts", "template", "end_centres"}
        assert b"names" not in bytes(file["shapefilters/facts"][()]).replace(b"end_names", b"")
    back = read_model(path)
    assert (back.names, back.model.scores.shape, back.model.case_count) == ((), (0, 4), 5)
    assert np.allclose(np.cov(back.model.with_stand_ins().scores.T), np.diag(MODEL.variances), atol=1e-6)


def test_only_the_models_own_scores_are_taken(path):
    other = fit_model(*varied_shapes(5, seed=1, subdivisions=1)).scores
    for scores in other, MODEL.scores * 1.001, MODEL.scores[:, :3], MODEL.scores[:, ::-1]:
        write_scores(path.parent, scores)
        assert not read_model(path).names
    write_scores(path.parent, MODEL.scores[::-1], STUDY.names[::-1])  # Sorted, and saved by a German Excel.
    table = path.with_name("scores.csv")
    table.write_text(table.read_text("utf-8-sig").replace(",", ";").replace(".", ","), "cp1252")
    assert read_model(path).names == STUDY.names[::-1]


def test_a_model_comes_back_whole_in_its_runs_folder(path):
    write_scores(path.parent, MODEL.scores)
    back = read_model(path)
    assert (back.names, back.unit, back.scaled, back.steps, back.ends.names) == (
        STUDY.names,
        "mm",
        True,
        STEPS,
        ("inlet",),
    )
    assert np.array_equal(back.template, STUDY.template) and np.array_equal(back.model.faces, MODEL.faces)
    assert np.allclose(
        back.model.mesh(back.model.scores[2]).vertices, MODEL.mesh(MODEL.scores[2]).vertices, atol=1e-6
    )


def test_another_programs_model_opens(path):
    with h5py.File(path, "r+") as file:
        del file["shapefilters"]
    assert np.allclose(read_model(path).model.variances, MODEL.variances)


def test_a_newer_format_is_named(path):
    with h5py.File(path, "r+") as file:
        file["shapefilters"].attrs["format_version"] = 3
    with pytest.raises(BadInput, match=r"model\.h5.*format version 3.*Upgrade"):
        read_model(path)


def test_damage_is_noticed(path):
    data = path.read_bytes()
    place = data.index(MODEL.basis.tobytes()) + 40
    for damaged in (data[: len(data) // 2], b"not a model", data[:place] + b"\x01\x02" + data[place + 2 :]):
        path.write_bytes(damaged)
        with pytest.raises(BadInput, match=r"model\.h5: this model file is damaged"):
            read_model(path)
