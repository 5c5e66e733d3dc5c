"""What passes from one filter to the next."""

import numpy as np
import pymeshlab
import pytest

import shapefilters
from shapefilters.io.meshes import write_mesh
from shapefilters.io.models import Study
from shapefilters.registry import filters
from shapefilters.session.adapter import lend, session_of, write_layer
from shapefilters.session.session import Session
from shapefilters.session.steps import Step
from tests.meshsets import meshset
from tests.shapes import blob


@pytest.mark.parametrize("spec", [spec for spec in filters().values() if spec.takes], ids=lambda s: s.name)
def test_what_a_filter_takes_is_handed_on_and_may_be_auto(spec):
    for giver, keys in spec.takes.items():
        assert filters()[giver].cohort and set(keys) <= set(filters()[giver].hands_on)
        assert all(spec.parameters[key].default == "auto" for key in keys)


def test_auto_takes_what_is_declared_and_nothing_by_its_name_alone():
    handed = {"trunklength": 80.0, "branchlength": 9.0, "unit": "mm"}
    step = Step("meshing_clip_vessel_branches", {"branchlength": 5})
    values = Session(handed={"get_aortic_clip_lengths": handed}).resolved(step).values
    assert [values[key] for key in handed] == [80.0, 5, "auto"]
    assert Session(handed={"another_filter": handed}).resolved(step).values["trunklength"] == "auto"


def test_a_new_study_in_the_same_meshset_takes_nothing_of_the_last():
    ms = meshset(a=blob(2))
    shapefilters.meshing_repair_surface(ms)
    session_of(ms).handed["get_aortic_clip_lengths"] = {"referencearea": blob(2).area / 2}
    assert shapefilters.meshing_remesh_by_clustering(ms, targetvertices=100)["vertices"] == 200
    ms.clear()
    ms.add_mesh(pymeshlab.Mesh(blob(2).vertices, blob(2).faces), "b")
    assert shapefilters.meshing_remesh_by_clustering(ms, targetvertices=100)["vertices"] == 100


def bones(count=4):
    ms = shapefilters.MeshSet()
    for k in range(count):
        ms.add_mesh(
            pymeshlab.Mesh(0.8 * blob(3).vertices + 0.2 * blob(3, k + 1).vertices, blob(3).faces), f"b{k}"
        )
    return ms


def test_a_case_in_doubt_is_left_out_until_it_is_shown_again():
    ms = bones()
    ms.meshing_repair_surface()
    session_of(ms).objections["b1"] = {"some_filter"}
    with pytest.warns(shapefilters.ReviewWarning, match="b1: .* left out"):
        assert ms.generate_shape_model()["names"] == ["b0", "b2", "b3"]
    ms.set_mesh_visibility(1, True)
    assert ms.generate_shape_model()["names"] == ["b0", "b1", "b2", "b3"]


def test_a_model_built_in_python_has_the_recipe_of_its_usual_case():
    ms = bones()
    for k in range(4):
        ms.set_current_mesh(k)
        ms.apply_coord_taubin_smoothing(stepsmoothnum=2)
        ms.compute_coord_by_staircase_smoothing(when="always" if k == 0 else "staircased")
    ms.meshing_repair_surface()  # One case alone.
    ms.generate_cohort_template(templatevertices=400, maxrounds=1)
    ms.generate_registered_cohort()
    ms.compute_matrix_by_generalised_procrustes()
    ms.generate_shape_model()
    steps = session_of(ms).side[Study].steps
    assert [step["filter"] for step in steps] == [
        "apply_coord_taubin_smoothing",
        "compute_coord_by_staircase_smoothing",
        "generate_cohort_template",
        "generate_registered_cohort",
    ]
    assert steps[1]["values"]["when"] == "staircased"


@pytest.mark.parametrize(
    ("change", "facts"),
    [
        (lambda ms: ms.apply_coord_taubin_smoothing(), ("cm", "mm")),
        (lambda ms: ms.apply_matrix_freeze(), ("", "mm")),
        (lambda ms: ms.set_matrix_identity(), ("cm", "")),
    ],
)
def test_a_unit_is_kept_only_while_meshlabs_own_filters_leave_it_true(change, facts):
    ms = meshset(a=blob(3))
    old = lend(ms).current
    write_layer(ms, old.in_millimetres(10), 0, old)
    change(ms)
    frame = lend(ms).current.frame
    assert (frame.unit, frame.world_unit) == facts


@pytest.mark.parametrize("suffix", [".ply", ".vtp"])
def test_our_meshset_loads_whole_files_with_their_values_or_refuses(tmp_path, suffix):
    mesh, path, ms = blob(2), tmp_path / f"a{suffix}", shapefilters.MeshSet()
    write_mesh(path, mesh, scalars={"wss": mesh.vertices[:, 0]})
    ms.load_new_mesh(str(path))
    layer = lend(ms)[0]
    assert (ms.mesh(0).label(), layer.case) == (path.name, "a")
    assert np.array_equal(layer.mesh.vertices, mesh.vertices)
    assert np.allclose(layer.fields["wss"], mesh.vertices[:, 0])
    path.write_bytes(path.read_bytes()[:-400])
    with pytest.raises(shapefilters.BadInput, match=path.name):
        ms.load_new_mesh(str(path))
    assert ms.mesh_number() == 1
