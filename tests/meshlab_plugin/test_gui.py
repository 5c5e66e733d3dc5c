"""MeshLab's real window, by menu and dialog."""

import os
import signal

import numpy as np

import shapefilters
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.transform import compose, transform
from shapefilters.io.meshes import read_mesh, write_mesh
from shapefilters.io.scripts import Entry, Param, read_script
from tests.cohorts import varied_shapes
from tests.commands import cases, command
from tests.meshlab_plugin.scenes import single
from tests.meshsets import meshset, world
from tests.shapes import blob, random_pose


def recorded(folder, act, *names):
    """Do something to a shapefilters.MeshSet of some files. Returns it, and the script that it saves."""
    ms = shapefilters.MeshSet()
    for name in names:
        ms.load_new_mesh(str(folder / f"{name}.ply"))
    act(ms)
    ms.save_filter_script(folder / "recorded.mlx")
    return ms, read_script(folder / "recorded.mlx")


def test_picked_layers_are_aligned_and_the_saved_script_runs_on_files(meshlab, tmp_path):
    shape, pose = blob(3), random_pose(1)
    window = meshlab(fixed=shape, moved=shape.transformed(pose))
    log = window.apply("Symmetric ICP", sourcemesh=1, referencemesh=0)
    assert "status: ok" in log
    window.focus(window.main)
    window.keys("ctrl+shift+d")  # MeshLab's own Select None.
    window.press_apply(dialog := window.window("^Select None$"))
    window.log_until("Applied filter:? Select None")
    window.close_dialog(dialog)

    dialog = window.choose("Remesh by Clustering", targetvertices="5oo")
    window.press_apply(dialog)
    assert "'targetvertices' must be a whole number, not '5oo'" in window.dismiss_failure()
    window.close_dialog(dialog)
    assert "vertices: 500" in window.apply("Remesh by Clustering", targetvertices=500)
    window.save_script("saved.mlx")

    layers = window.layers()
    assert list(layers) == [0, 1]
    np.testing.assert_allclose(layers[1].matrix, np.linalg.inv(pose), atol=1e-3)
    np.testing.assert_array_equal(layers[0].matrix, np.eye(4))
    done = command("run", "saved.mlx", "fixed.ply", "moved.ply", "-o", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert cases(tmp_path / "out")["fixed"]["vertices"] == "500"
    result = read_mesh(tmp_path / "out/fixed.ply")
    np.testing.assert_allclose(result.centroid, layers[1].world.centroid, atol=5e-3)


def test_a_meshsets_script_replays_on_the_same_layers(meshlab, tmp_path):
    window = meshlab(a=single(blob(3)), b=single(blob(3).transformed(random_pose(5))), c=single(blob(3, 2)))
    ids = {}

    def act(ms):
        ms.set_current_mesh(0)
        ids[0] = ms.meshing_remesh_by_clustering(targetvertices=400)["mesh_id"]
        ms.set_current_mesh(1)
        ms.apply_coord_taubin_smoothing(lambda_=0.4)
        ms.compute_matrix_from_rotation(rotaxis="custom axis", customaxis=[1, 2, 3], angle=70, freeze=False)
        ms.compute_matrix_by_symmetric_icp(sourcemesh=1, referencemesh=ids[0])
        ms.set_current_mesh(2)
        ms.set_current_mesh_visibility(False)
        ms.generate_copy_of_current_mesh()
        ids[3] = ms.current_mesh_id()
        ms.set_matrix(transformmatrix=random_pose(2), freeze=False)

    ms, script = recorded(tmp_path, act, "a", "b", "c")
    window.replay(script)
    layers = window.layers()
    assert (list(layers), window.current, layers[2].visible) == ([0, 1, 2, 3], 3, False)
    for mesh_id, layer in layers.items():
        expected = world(ms, ids.get(mesh_id, mesh_id))
        np.testing.assert_array_equal(layer.mesh.faces, expected.faces)
        np.testing.assert_allclose(layer.world.vertices, expected.vertices, atol=1e-3)


def test_meshlabs_own_filters_and_ours_see_each_others_work(meshlab, tmp_path):
    shape = single(blob(3))
    window = meshlab(a=shape)
    (log,) = window.replay([Entry("Shape: Probe Paint")])
    assert log == ["status: review", "mesh_id: 2", "a: Look at <this>: 100%s."]
    painted, line, template = window.layers().values()
    assert (line.edges.tolist(), line.visible, line.case) == ([[0, 1], [1, 2]], False, "")
    assert (template.case, template.find(NamedEnds)) == ("", "kept")
    assert (painted.case, painted.path) == ("a", tmp_path / "a.ply")
    np.testing.assert_array_equal(painted.selection, shape.vertices[:, 1] > 0)
    np.testing.assert_allclose(painted.landmarks, [*shape.vertices[:2], [np.nan] * 3], atol=1e-6)

    def act(ms):
        ms.compute_new_custom_scalar_attribute_per_vertex(name="twice", expr="0")
        ms.clear_filter_script()
        ms.compute_coord_by_function(x="twice + r", y="q + b", z="z + vsel")
        ms.apply_matrix_freeze()
        ms.compute_selection_by_condition_per_face(condselect="fi == 5")

    window.replay([*recorded(tmp_path, act, "a")[1]])
    (x, y, z), after = shape.vertices.T, window.layers()[0]
    local = np.column_stack([2 * x + 10, z + 30, z + (y > 0)])
    matrix = np.array([[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 2, 3], [0, 0, 0, 1.0]])
    np.testing.assert_allclose(after.mesh.vertices, transform(matrix, local), atol=1e-4)
    np.testing.assert_array_equal(after.matrix, np.eye(4))
    assert set(np.flatnonzero(after.selection)) == {*np.flatnonzero(y > 0), *shape.faces[5]}
    assert not after.scalars  # They were of another geometry.


def test_no_failure_changes_the_layers_or_what_is_known_of_them(meshlab, tmp_path):
    window = meshlab(a=blob(3))
    window.apply("Probe Paint")
    before, first_worker = window.layers(), window.worker

    def assert_unchanged():
        after = window.layers()
        assert list(after) == list(before)
        np.testing.assert_array_equal(after[0].matrix, before[0].matrix)
        assert (after[2].case, after[2].find(NamedEnds)) == ("", "kept")

    reasons = {"refuse": "It cannot be done.", "bug": "ZeroDivisionError", "faces": "does not fit"}
    for how, reason in (reasons | {"die": "Python stopped", "hang": "Cancelled."}).items():
        dialog = window.choose("Probe Fail", how=how)
        window.press_apply(dialog)
        if how == "hang":
            window.wait((tmp_path / "hanging").exists, "start of the filter")
            window.window(r"^Running Shape: Probe Fail$")
            window.keys("Escape")
        assert reason in window.dismiss_failure()
        window.close_dialog(dialog)
        assert_unchanged()
        assert (window.worker == first_worker) == (how in reasons)

    os.kill(window.worker, signal.SIGKILL)
    window.wait(lambda: not os.path.exists(f"/proc/{window.worker}"), "end of the worker")  # noqa: PTH110
    assert_unchanged()


def test_a_script_stops_at_a_filter_that_fails(meshlab, tmp_path):
    window = meshlab(a=blob(2))
    failing = Entry("Shape: Remesh by Clustering", [Param({"name": "size", "type": "RichInt", "value": "9"})])
    window.replay([failing, Entry("Shape: Probe Paint")], wait=False)
    assert "has no parameter 'size'" in window.dismiss_failure()
    assert list(window.layers()) == [0]


def test_a_model_loads_into_an_empty_project_and_each_project_has_its_own(meshlab, tmp_path):
    shapes, faces = varied_shapes(4, subdivisions=2)
    ms = meshset(**{f"case{i}": Mesh(vertices, faces) for i, vertices in enumerate(shapes)})
    shapefilters.generate_shape_model(ms)
    shapefilters.save_shape_model(ms, file=tmp_path / "model.h5")
    window = meshlab()
    window.apply("Load Shape Model", model="model.h5")
    window.apply("Random Shapes")
    assert len(window.layers()) > 1

    window.focus(window.main)
    window.keys("ctrl+n")
    window.window(r"^MeshLab .*Project_2")
    write_mesh(tmp_path / "a.ply", blob(2))
    window.open("a.ply")
    window.press_apply(window.choose("Random Shapes"))
    assert "model" in window.dismiss_failure()


def test_a_map_is_shown_alone_and_centred_and_the_cohort_comes_back(meshlab):
    shapes, faces = varied_shapes(3, subdivisions=2)
    cohort = {f"case{i}": Mesh(vertices, faces) for i, vertices in enumerate(shapes)}
    window = meshlab(**cohort, far=blob(2).transformed(compose(np.eye(3), np.array([300.0, 0, 0]))))
    window.apply("Choose Current and Visible Layers", hidden="3")
    window.apply("Variance Map")

    def painted_share():
        pixels = np.array(window.screen().crop((330, 280, 530, 420)).convert("RGB")).astype(int)
        red, green, _ = np.moveaxis(pixels, 2, 0)
        return np.mean(np.abs(red - green) > 3)  # The ground and the plain layers have as much of both.

    window.wait(lambda: painted_share() > 0.8, "map in the middle of the view")
    assert [layer.visible for layer in window.layers().values()] == [True, True, True, False, True]


def test_a_file_is_chosen_by_its_browse_button(meshlab, tmp_path):
    (tmp_path / "the table.csv").write_text("name,sex\na,f\n")
    window = meshlab(a=blob(2))
    dialog = window.choose("Attach Table of Cases")
    window.browse(dialog, "^Table$", "the table.csv")
    window.press_apply(dialog)
    window.log_until("Applied filter:? Shape: Attach")
    window.close_dialog(dialog)
    assert window.layers()[0].metadata == {"sex": "f"}
