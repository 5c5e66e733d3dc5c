import gzip

import nibabel
import nrrd
import numpy as np
import pymeshlab
import pytest
from scipy.spatial import cKDTree
from vtkmodules.vtkIOLegacy import vtkPolyDataWriter
from vtkmodules.vtkIOPLY import vtkPLYReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from shapefilters.core.errors import BadInput
from shapefilters.io.meshes import read_mesh, write_mesh
from tests.core.mesh.test_repair import volume
from tests.shapes import blob, random_pose

SHAPE = blob(2)
JUNK = [b"", b"\n", b" -1 ", b" nan ", b"4294967295", b"1e999", b"#", b"/", b" list ", b"\xff\xff"]
FORMATS = [
    "a.stl",
    "ascii.stl",
    "a.ply",
    "ascii.ply",
    "a.obj",
    "a.off",
    "a.vtp",
    "ascii.vtp",
    "a.vtk",
    "ascii.vtk",
]


def saved(folder, name):
    """SHAPE, as MeshLab or VTK writes it."""
    path, text = folder / name, name.startswith("ascii")
    ms = pymeshlab.MeshSet()
    ms.add_mesh(pymeshlab.Mesh(SHAPE.vertices, SHAPE.faces))
    if path.suffix in (".vtp", ".vtk"):
        ms.save_current_mesh(str(folder / "source.ply"), binary=False)
        reader, writer = (
            vtkPLYReader(),
            vtkXMLPolyDataWriter() if path.suffix == ".vtp" else vtkPolyDataWriter(),
        )
        reader.SetFileName(str(folder / "source.ply"))
        writer.SetInputConnection(reader.GetOutputPort())
        writer.SetFileName(str(path))
        if path.suffix == ".vtk":
            writer.SetFileType(1 if text else 2)
        elif text:
            writer.SetDataModeToAscii()
        writer.Write()
    else:
        ms.save_current_mesh(str(path), **({"binary": not text} if path.suffix in (".stl", ".ply") else {}))
    return path


def assert_is_shape(mesh):
    assert (mesh.vertices.shape, mesh.faces.shape) == (SHAPE.vertices.shape, SHAPE.faces.shape)
    assert np.allclose(mesh.vertices[mesh.faces], SHAPE.vertices[SHAPE.faces], atol=1e-5)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_reads_under_any_name(tmp_path, name):
    path = saved(tmp_path, name)
    assert_is_shape(read_mesh(path.rename(tmp_path / f"Crâne 大动脉 v1.2{path.suffix.upper()}")))


@pytest.mark.parametrize("name", ["ascii.stl", "ascii.ply", "a.obj", "a.off"])
@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.rstrip(),
        lambda data: data + b"\n\n",
        lambda data: (
            data.replace(b"VCGLIB", b"M\xfcller")
            .replace(b"vcg", b"M\xfcller")
            .replace(b"Meshlab", b"M\xfcller")
        ),
    ],
    ids=["windows", "bom", "no last newline", "empty lines", "latin-1 comment"],
)
def test_text_files_read_as_editors_save_them(tmp_path, name, resave):
    path = saved(tmp_path, name)
    path.write_bytes(resave(path.read_bytes()))
    assert_is_shape(read_mesh(path))


@pytest.mark.parametrize("name", FORMATS)
def test_a_cut_off_file_never_loads_in_part(tmp_path, name):
    path = saved(tmp_path, name)
    data = path.read_bytes()
    for length in [0, 30, *np.random.default_rng(0).integers(100, 0.9 * len(data), 25)]:
        path.write_bytes(data[:length])
        with pytest.raises(BadInput, match=name):
            read_mesh(path)


@pytest.mark.parametrize("name", ["ascii.ply", "a.off", "ascii.vtk"])
def test_a_cut_in_the_very_last_index_is_seen(tmp_path, name):
    path = saved(tmp_path, name)
    whole = path.read_bytes().rstrip()
    path.write_bytes(whole[:-1])
    with pytest.raises(BadInput, match="cut off"):
        read_mesh(path)


@pytest.mark.parametrize("name", FORMATS[:6])
def test_damaged_bytes_give_a_mesh_or_a_clear_error(tmp_path, name):
    path, rng = saved(tmp_path, name), np.random.default_rng(1)
    data = path.read_bytes()
    for _ in range(150):
        start = rng.integers(0, rng.choice([300, len(data)]))
        junk = JUNK[rng.integers(len(JUNK))] if rng.random() < 0.5 else rng.bytes(2)
        path.write_bytes(data[:start] + junk + data[start + rng.integers(4) :])
        try:
            mesh = read_mesh(path)
        except BadInput as error:
            assert name in str(error) and isinstance(error.__cause__, ValueError | None)
        else:
            assert 0 <= mesh.faces.min(initial=0) <= mesh.faces.max(initial=0) < len(mesh.vertices)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.stl", bytes(80) + b"\xff\xff\xff\xf0" + bytes(100), "cut off"),
        (
            "a.ply",
            b"ply\nformat binary_little_endian 1.0\nelement vertex 9000000000\n"
            b"property float x\nend_header\n0",
            "cut off",
        ),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n", "index"),
        ("a.off", b"OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 7\n", "index"),
        ("a.pdf", b"%PDF", "not a mesh file"),
    ],
)
def test_false_counts_and_indices_are_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BadInput, match=f"{name}.*{cause}"):
        read_mesh(tmp_path / name)


def test_polygons_parts_and_texture_indices_leave_one_surface_in_file_order(tmp_path):
    corners = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 2 0 0\n"
    (tmp_path / "a.obj").write_text(
        f"{corners}vt 0 0\nvt 1 1\nusemtl a\nf 1/1 2/1 3/1 4/1\ng b\nusemtl b\nf 2/2 5/2 3/2\n"
    )
    mesh = read_mesh(tmp_path / "a.obj")
    assert (mesh.area, len(mesh.rims), mesh.vertices[:, 0].tolist()) == (1.5, 1, [0, 1, 1, 0, 2])


def test_meshlab_reads_what_we_write_exactly(tmp_path):
    far, values = SHAPE.with_vertices(SHAPE.vertices + 1e7), np.arange(162.0)
    write_mesh(tmp_path / "a.ply", far, scalars={"radius": values}, colors=np.full((162, 4), 51, np.uint8))
    ms = pymeshlab.MeshSet()
    ms.load_new_mesh(str(tmp_path / "a.ply"))
    assert np.array_equal(ms.current_mesh().vertex_matrix(), far.vertices)
    assert np.array_equal(ms.current_mesh().vertex_scalar_array(), values)
    assert np.allclose(ms.current_mesh().vertex_color_matrix(), 0.2)
    assert np.array_equal(read_mesh(tmp_path / "a.ply").vertices, far.vertices)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd"])
@pytest.mark.parametrize("handedness", [1, -1])
def test_a_label_image_keeps_its_spacing_and_orientation(tmp_path, name, handedness):
    to_world = random_pose(2) @ np.diag([0.5 * handedness, 0.7, 1.2, 1])
    points = np.moveaxis(np.indices((50, 40, 25)), 0, -1) @ to_world[:3, :3].T + to_world[:3, 3]
    centre = points[22, 21, 11]
    voxels = 7 * (np.linalg.norm(points - centre, axis=-1) < 9).astype(np.uint8)
    if name.endswith("nrrd"):
        header = {
            "space": "left-posterior-superior",
            "space directions": to_world[:3, :3].T,
            "space origin": to_world[:3, 3],
        }
        nrrd.write(str(tmp_path / name), voxels, header)
    else:
        nibabel.save(nibabel.Nifti1Image(voxels, np.diag([-1, -1, 1, 1]) @ to_world), tmp_path / name)
    mesh = read_mesh(tmp_path / name)
    assert np.abs(cKDTree([centre]).query(mesh.vertices)[0] - 9).max() < 0.7
    assert volume(mesh) == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.02)


def test_an_image_is_never_mirrored_by_how_it_names_its_axes(tmp_path):
    voxels = np.pad(np.ones((2, 2, 2), np.uint8), [(5, 1), (3, 1), (1, 1)])
    nibabel.save(nibabel.Nifti1Image(voxels, None), tmp_path / "unplaced.nii")
    las = {"space": "left-anterior-superior", "space directions": np.diag([1, -1, 1])}
    nrrd.write(str(tmp_path / "las.nrrd"), voxels, las)
    for name in ("unplaced.nii", "las.nrrd"):
        assert np.allclose(read_mesh(tmp_path / name).centroid, [5.5, 3.5, 1.5])


def test_an_image_of_several_labels_or_a_cut_one_is_refused(tmp_path):
    nibabel.save(
        nibabel.Nifti1Image(np.arange(64, dtype=np.uint8).reshape(4, 4, 4), np.eye(4)), tmp_path / "a.nii"
    )
    with pytest.raises(BadInput, match="63 values besides 0"):
        read_mesh(tmp_path / "a.nii")
    (tmp_path / "b.nii.gz").write_bytes(gzip.compress((tmp_path / "a.nii").read_bytes()[:-9]))
    with pytest.raises(BadInput, match=r"b\.nii\.gz"):
        read_mesh(tmp_path / "b.nii.gz")
