"""Values per vertex, coordinate systems and the less usual formats, against pyvista and trimesh."""

import struct
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import pyvista
import trimesh

from shapefilters.catalog.landmarks.file_filters import load_case_landmarks, save_case_landmarks
from shapefilters.catalog.mesh.layer_filters import save_layer
from shapefilters.catalog.mesh.reading import read_layer
from shapefilters.core.errors import BadInput, ShapeFiltersError
from shapefilters.core.mesh import Mesh
from shapefilters.document import Document
from shapefilters.io.landmarks import Landmarks, read_landmarks, write_landmarks
from shapefilters.io.meshes import files, read_mesh, read_mesh_file, write_mesh
from tests.io.test_meshes import SHAPE, assert_is_shape, saved
from tests.shapes import random_pose

POINTS, FLIP = SHAPE.vertices, np.array([-1, -1, 1])
PEER = trimesh.Trimesh(POINTS, SHAPE.faces, process=False)


def simulated():
    surface = pyvista.PolyData.from_regular_faces(POINTS, SHAPE.faces, deep=True).compute_normals(
        consistent_normals=False
    )
    surface.point_data.set_scalars(POINTS[:, 0], "Wall Shear (Pa)")
    surface.point_data["OSI"], surface.point_data["velocity"] = POINTS[:, 1], 2 * POINTS
    surface.point_data["paint"] = np.full((len(POINTS), 3), 7, np.uint8)
    surface.cell_data["pressure"] = POINTS[SHAPE.faces, 2].mean(axis=1)
    surface.cell_data["ModelFaceID"] = np.where(surface.cell_data["pressure"] > 0, 5, 1)
    return surface


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("name", ["a.vtp", "a.vtk", "a.vtu", "grid.vtk"])
def test_a_simulation_keeps_its_values_and_its_vertex_order(tmp_path, name, binary):
    surface = simulated()
    data = surface if name in ("a.vtp", "a.vtk") else surface.cast_to_unstructured_grid()
    data.save(tmp_path / name, binary=binary)
    file = read_mesh_file(tmp_path / name)
    assert np.allclose(file.mesh.vertices, POINTS) and np.array_equal(file.mesh.faces, SHAPE.faces)
    assert set(file.scalars) == {"Wall Shear (Pa)", "OSI", "velocity", "pressure", "ModelFaceID"}
    assert np.allclose(file.scalars["Wall Shear (Pa)"], POINTS[:, 0])
    assert np.allclose(file.scalars["velocity"], 2 * np.linalg.norm(POINTS, axis=1))
    assert np.allclose(file.scalars["pressure"], surface.cell_data_to_point_data()["pressure"])
    assert set(file.scalars["ModelFaceID"]) == {1, 5}


def test_a_volume_gives_its_outside_with_the_values_there(tmp_path):
    grid = pyvista.ImageData(dimensions=(4, 4, 4)).cast_to_unstructured_grid().triangulate()
    grid["height"] = grid.points[:, 2]
    grid.save(tmp_path / "a.vtu")
    file = read_mesh_file(tmp_path / "a.vtu")
    assert (file.mesh.area, len(file.mesh.vertices), len(file.mesh.rims)) == (54, 56, 0)
    assert np.array_equal(file.scalars["height"], file.mesh.vertices[:, 2])


@pytest.mark.parametrize("name", ["größe.ply", "größe.vtp"])
def test_values_and_space_come_back_as_written(tmp_path, name):
    values = {"WSS": POINTS[:, 0], 'Δp<"&>': np.where(POINTS[:, 1] > 0, POINTS[:, 1], np.nan)}
    labels, colors = np.arange(len(SHAPE.faces)), np.full((len(POINTS), 4), 9, np.uint8)
    write_mesh(tmp_path / name, SHAPE, scalars=values, face_values={"id": labels}, colors=colors, space="RAS")
    file = read_mesh_file(tmp_path / name)
    assert (list(file.scalars), file.space) == ([*values, "id"], "RAS")
    assert all(np.array_equal(file.scalars[key], values[key], equal_nan=True) for key in values)
    assert np.array_equal(pyvista.read(tmp_path / name).regular_faces, SHAPE.faces)
    if name.endswith("vtp"):
        peer = pyvista.read(tmp_path / name)
        assert peer.active_scalars_name == "WSS" and np.array_equal(peer["WSS"], POINTS[:, 0])
        assert peer["id"].dtype == np.int32 and list(peer.field_data["SPACE"]) == ["RAS"]


def test_any_name_makes_a_valid_ply_and_a_polyline_a_valid_vtp(tmp_path):
    values = {"wall shear": POINTS[:, 0], "x": POINTS[:, 1], "red": POINTS[:, 2]}
    write_mesh(tmp_path / "a.ply", SHAPE, scalars=values)
    assert list(read_mesh_file(tmp_path / "a.ply").scalars) == ["wall_shear", "x_", "red_"]
    assert_is_shape(read_mesh(tmp_path / "a.ply"))
    write_mesh(tmp_path / "a.vtp", Mesh(POINTS[:3]), edges=np.array([[0, 1], [1, 2]]))
    assert pyvista.read(tmp_path / "a.vtp").lines.tolist() == [2, 0, 1, 2, 1, 2]


@pytest.mark.parametrize("kind", ["glb", "3mf"])
def test_a_scene_gives_its_parts_where_they_are_placed(tmp_path, kind):
    scene, pose = trimesh.Scene(), random_pose(1)
    scene.add_geometry(
        trimesh.Trimesh(*trimesh.triangles.to_kwargs(PEER.triangles).values(), process=kind == "3mf")
    )
    scene.add_geometry(PEER, transform=pose)
    data = scene.export(file_type=kind)
    (path := tmp_path / f"a.{kind}").write_bytes(data)
    mesh, moved = read_mesh(path), SHAPE.transformed(pose)
    assert (len(mesh.vertices), mesh.area) == (2 * len(POINTS), pytest.approx(2 * SHAPE.area, rel=1e-4))
    assert np.allclose(mesh.centroid, (SHAPE.centroid + moved.centroid) / 2, atol=1e-3)
    for length in (10, len(data) // 2, len(data) - 8):
        path.write_bytes(data[:length])
        with pytest.raises(BadInput, match="cut off"):
            read_mesh(path)


@pytest.mark.parametrize(("order", "prefix", "extras"), [(">", "", 0), ("<", "", 0), (">", "N", 3)])
def test_binary_off(tmp_path, order, prefix, extras):
    vertices = np.pad(POINTS, [(0, 0), (0, extras)]).astype(f"{order}f4")
    faces = np.pad(SHAPE.faces, [(0, 0), (1, 1)], constant_values=[(0, 0), (3, 0)]).astype(f"{order}i4")
    counts = struct.pack(f"{order}3i", len(vertices), len(faces), 0)
    data = f"{prefix}OFF BINARY\n".encode() + counts + vertices.tobytes() + faces.tobytes()
    (tmp_path / "a.off").write_bytes(data)
    assert_is_shape(read_mesh(tmp_path / "a.off"))
    (tmp_path / "a.off").write_bytes(data[:-20])
    with pytest.raises(BadInput, match="cut off"):
        read_mesh(tmp_path / "a.off")


def test_an_stl_that_did_not_count_its_faces(tmp_path):
    data = saved(tmp_path, "a.stl").read_bytes()
    (tmp_path / "a.stl").write_bytes(data := data[:80] + bytes(4) + data[84:])
    assert_is_shape(read_mesh(tmp_path / "a.stl"))
    (tmp_path / "a.stl").write_bytes(data[:-7])
    with pytest.raises(BadInput, match="cut off"):
        read_mesh(tmp_path / "a.stl")


@pytest.mark.parametrize("kind", ["POLYDATA", "UNSTRUCTURED_GRID"])
def test_a_vtk_of_points_alone_is_a_cloud(tmp_path, kind):
    text = f"# vtk DataFile Version 3.0\na\nASCII\nDATASET {kind}\nPOINTS 2 float\n0 1 2\n3 4 5\n"
    (tmp_path / "a.vtk").write_text(text)
    assert read_mesh(tmp_path / "a.vtk").vertices.ravel().tolist() == [0, 1, 2, 3, 4, 5]


def test_a_file_that_crashes_vtk_is_refused_and_the_next_is_read(tmp_path):
    sound = saved(tmp_path, "ascii.vtk")
    (tmp_path / "b.vtk").write_bytes(sound.read_bytes() + b"POINT_DATA 162\nFIELD f 1\na -3 162 float\n1 2\n")
    with pytest.raises(BadInput, match=r"b\.vtk.*damaged"):
        read_mesh(tmp_path / "b.vtk")
    assert_is_shape(read_mesh(sound))


@pytest.mark.parametrize("error", [ImportError("No module named 'lxml'"), AttributeError("no SetInputArray")])
def test_a_library_that_fails_is_not_blamed_on_the_file(tmp_path, monkeypatch, error):
    def broken(data):
        raise error

    monkeypatch.setitem(files._READERS, ".stl", broken)
    with pytest.raises(ShapeFiltersError, match=f"{error}.*reinstall") as raised:
        read_mesh(saved(tmp_path, "a.stl"))
    assert "damaged" not in str(raised.value).partition(": ")[2]


DEAF_VTK = """
from vtkmodules import vtkIOXML
class Deaf(vtkIOXML.vtkXMLPolyDataReader):
    def SetInputString(self, content): super().SetInputString("")
vtkIOXML.vtkXMLPolyDataReader = Deaf
"""


@pytest.mark.parametrize(
    ("module", "code", "cause"),
    [
        ("vtkmodules", "raise ImportError('libvtk is missing')", "libvtk is missing"),
        ("sitecustomize", DEAF_VTK, "a sound file of our own"),
    ],
    ids=["missing", "refusing every file"],
)
def test_a_broken_vtk_installation_is_named(tmp_path, monkeypatch, module, code, cause):
    path = saved(tmp_path, "a.vtp")
    (tmp_path / f"{module}.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    script = "import sys; from shapefilters.io.meshes import read_mesh; read_mesh(sys.argv[1])"
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert "does not work here" in done.stderr and cause in done.stderr and "damaged" not in done.stderr


def document(folder, *layers):
    doc = Document(dict(enumerate(layers)))
    doc.folder = folder
    return doc


def slicer_file(path, points, space):
    """As 3D Slicer heads each format."""
    surface, header = trimesh.Trimesh(points, SHAPE.faces, process=False), f"3D Slicer output. SPACE={space}"
    if path.suffix == ".stl":
        path.write_bytes(header.encode().ljust(80) + surface.export(file_type="stl")[80:])
    elif path.suffix == ".obj":
        path.write_text(f"# {header}\n{surface.export(file_type='obj')}\n")
    elif path.suffix == ".ply":
        data = surface.export(file_type="ply")
        path.write_bytes(data.replace(b"element", f"comment SPACE={space}\nelement".encode(), 1))
    else:
        (data := pyvista.wrap(surface)).field_data["SPACE"] = [space]
        data.save(path)
    return path


@pytest.mark.parametrize("suffix", [".stl", ".obj", ".ply", ".vtp"])
def test_a_mesh_in_ras_lies_where_its_twin_in_lps_does(tmp_path, suffix):
    for space, points in (("LPS", POINTS), ("RAS", POINTS * FLIP)):
        layer = read_layer(path := slicer_file(tmp_path / f"a{suffix}", points, space))
        assert_is_shape(layer.world)
        for world in (True, False):
            save_layer(document(tmp_path), layer, "saved", world=world)
            assert read_mesh_file(tmp_path / "saved.ply").space == ("LPS" if world else space)
            assert_is_shape(read_mesh(tmp_path / "saved.ply"))
        assert_is_shape(read_mesh(path))


@pytest.mark.parametrize(
    ("mesh_space", "header", "given"),
    [("RAS", "RAS", "a.fcsv"), ("RAS", "RAS", "a.tps"), ("LPS", "LPS", "a.fcsv"), ("RAS", "", "a.fcsv")],
)
def test_landmarks_are_found_on_their_mesh_and_saved_at_the_same_place(tmp_path, mesh_space, header, given):
    in_lps = np.add(POINTS, [3, 4, 0])
    numbers = in_lps * (FLIP if mesh_space == "RAS" else 1)
    layer = read_layer(slicer_file(tmp_path / "a.stl", numbers, header))
    write_landmarks(
        tmp_path / given, [Landmarks((in_lps if given == "a.fcsv" else numbers)[:9], specimen="a")]
    )
    doc = document(tmp_path, replace(layer, case="a"))
    load_case_landmarks(doc, landmarks=tmp_path / given, correctlandmarks=not header)
    for name in ("out.fcsv", "out.tps"):
        save_case_landmarks(doc, landmarkfile=name)
    assert np.allclose(read_landmarks(tmp_path / "out/a.fcsv")[0].points, in_lps[:9])
    assert np.allclose(read_landmarks(tmp_path / "out.tps")[0].points, numbers[:9])
