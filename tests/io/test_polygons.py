"""What other programs and people put in mesh files, beyond plain triangles."""

import struct

import numpy as np
import pytest
import pyvista

from shapefilters.core.errors import BadInput
from shapefilters.io.meshes import read_mesh

STL = "solid {0}\nfacet normal {1}\nouter loop\nvertex 0 0 0\nvertex {2} 0 0\nvertex 0 2 0\n"
STL += "endloop\nendfacet\n{3}"
TRIANGLE = "v 0 0 0\nv 1.5 0 0\nv 0 2 0\n"
PLY = "ply\nformat {} 1.0\nelement vertex {}\n" + "".join(f"property double {axis}\n" for axis in "xyz")


def star_shaped(seed):
    """Flat polygons side by side, many of them concave, far from the origin; and their area."""
    rng, points, polygons, area = np.random.default_rng(seed), [], [], 0
    for place, size in enumerate(rng.choice([3, 4, 4, 5, 9], 12)):
        angles, radii = np.arange(size) * 2 * np.pi / size, rng.uniform(0.2, 1, size)
        polygons.append(list(range(len(points), len(points) + size)))
        points += np.c_[radii * np.cos(angles) + 3 * place, radii * np.sin(angles), 0 * radii].tolist()
        area += radii @ np.roll(radii, 1) * np.sin(2 * np.pi / size) / 2
    return np.array(points) + 1e6, polygons, area


def lines(rows, start=""):
    return "".join(start + " ".join(map(str, row)) + "\n" for row in rows)


def write(path, points, polygons):
    counted = [[len(polygon), *polygon] for polygon in polygons]
    faces = f"element face {len(polygons)}\nproperty uchar a\nproperty list uchar int vertex_indices\n"
    if path.stem in ("little", "big"):
        order = "<" if path.stem == "little" else ">"
        header = PLY.format(f"binary_{path.stem}_endian", len(points)) + faces
        header += "property list ushort float texcoord\nend_header\n"
        records = [struct.pack(f"{order}2B{n}iH{2 * n}f", 7, n, *p, 2 * n, *p, *p) for n, *p in counted]
        path.write_bytes(header.encode() + points.astype(order + "f8").tobytes() + b"".join(records) + b"\n")
    elif path.suffix == ".ply":
        header = PLY.format("ascii", len(points)) + faces + "end_header\n"
        path.write_text(header + lines(points) + lines(counted, "7 "))
    elif path.suffix == ".off":
        path.write_text(f"OFF\n{len(points)} {len(polygons)} 0\n" + lines(points) + lines(counted))
    elif path.stem == "backward":
        path.write_text("".join(lines(points[p], "v ") + lines([range(-len(p), 0)], "f ") for p in polygons))
    elif path.suffix == ".obj":
        path.write_text(lines(points, "v ") + lines([np.add(p, 1) for p in polygons], "f "))
    else:
        pyvista.PolyData(points, np.concatenate(counted)).save(path)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "name", ["little.ply", "big.ply", "text.ply", "a.off", "a.obj", "backward.obj", "a.vtk", "a.vtp"]
)
def test_mixed_and_concave_polygons_keep_their_area_and_side(tmp_path, name, seed):
    points, polygons, area = star_shaped(seed)
    write(tmp_path / name, points, polygons)
    mesh = read_mesh(tmp_path / name)
    assert np.array_equal(mesh.vertices, points) and len(mesh.faces) == len(points) - 2 * len(polygons)
    assert mesh.area == pytest.approx(area) and (mesh.face_normals[:, 2] > 0.99).all()


@pytest.mark.parametrize("seed", range(20))
def test_twisted_polygons_whose_sizes_cancel_leave_no_hole(tmp_path, seed):
    points = np.random.default_rng(seed).normal(size=(12, 3))
    write(tmp_path / "little.ply", points, [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9, 10, 11]])
    mesh = read_mesh(tmp_path / "little.ply")
    assert mesh.components.tolist() == [0] * 4 + [1] * 3 + [2] * 5 and len(mesh.faces) == 6


def test_triangle_strips_face_one_way(tmp_path):
    points = [[x, y, 0.0] for x in range(4) for y in (1, 0)]
    strips = "element tristrips 1\nproperty list int int vertex_indices\nend_header\n"
    (tmp_path / "a.ply").write_text(
        PLY.format("ascii", 8) + strips + lines(points) + "11 0 1 2 3 -1 2 3 4 5 6 7\n"
    )
    pyvista.PolyData(points, strips=[4, 0, 1, 2, 3, 6, 2, 3, 4, 5, 6, 7]).save(tmp_path / "a.vtp")
    for name in ("a.ply", "a.vtp"):
        mesh = read_mesh(tmp_path / name)
        assert mesh.face_areas @ mesh.face_normals[:, 2] == mesh.area == 3


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.stl", STL.format("a", "0 0 1", "1,5", "endsolid")),
        ("a.stl", STL.format("vertex 1 endsolid", "-1.#IND -1.#IND -1.#IND", "1.5", "end solid a\n\0")),
        ("a.stl", STL.format("", "0 0 0", "1.5e+000", "endsolid").upper().replace("\n", "\r")),
        ("a.obj", TRIANGLE.replace(".", ",") + "f 1//1 2//1 3//1 # one\n"),
        ("a.obj", TRIANGLE.replace("v 0 0 0", "\tv\t0 0 0 .5 .5 .5") + "v 1.#QNAN 0 0\nf 1 2 \\\n3\n"),
        ("a.off", "# a part\nCOFF 3 1\n0 0 0 9 9 9 9\n1.5 0 0 9 9 9 9\n\n0 2 0 9 9 9 9\n3 0 1 2 255 0 0\n"),
    ],
)
def test_what_programs_write(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_mesh(tmp_path / name).area == 1.5


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.obj", TRIANGLE + "f 0 1 2\n", "index outside"),
        ("a.obj", TRIANGLE + "f 1 2 -4\n", "index outside"),
        ("a.obj", TRIANGLE + "f 1 2 2.5\n", "no whole number"),
        ("a.obj", TRIANGLE + "f 1 x 3\n", "'x' stands where a number should"),
        ("a.obj", "v 0 0 0\nv 1 0\nv 0 1 0 1\nf 1 2 3\n", "vertex 2 has only 2"),
        ("a.obj", "# Faces: 2\n" + TRIANGLE + "f 1 2 3\n", "cut off"),
        ("a.off", "OFF\n4 2 0\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n4 0 1 2 3\n", "cut off"),
        ("a.off", "OFF\n3 0 0\n0 0 0\n1 0 0\n1 1 0\n3 0 1 2\n", "more than its header"),
        ("a.ply", PLY.format("ascii", 1) + "end_header\n0 0 0\n1 1 1\n", "more than its header"),
        ("a.stl", STL.format("a", "0 0 1", "", "endsolid"), "three coordinates"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match=f"{name}.*{cause}"):
        read_mesh(tmp_path / name)
