import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from shapefilters.core.arrays import dots
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.holes import close_holes, pinholes
from shapefilters.core.mesh.repair import drop_debris, repair, weld
from tests.faults import half_flipped, plus, soup
from tests.shapes import blob, sphere, tube


def volume(mesh):
    return dots(mesh.face_centres, mesh.face_normals) @ mesh.face_areas / 3


def is_oriented_manifold(mesh):
    tails, paired = mesh.faces.ravel(), mesh.twins >= 0
    rim_vertices = sum(map(len, mesh.rims))
    return (
        (mesh.twins >= -1).all()
        and (tails[mesh.twins] != tails)[paired].all()
        and rim_vertices == mesh.on_rim.sum()
    )


FAULTS = {
    "unwelded": soup,
    "unwelded and rounded": lambda m: soup(m).with_vertices(
        soup(m).vertices + np.random.default_rng(0).normal(0, 1e-7, (m.faces.size, 3))
    ),
    "inside out": Mesh.flipped,
    "mixed normals": half_flipped,
    "duplicate faces": lambda m: plus(m, faces=np.vstack([m.faces[:9], m.faces[20:29, ::-1]])),
    "zero-area faces": lambda m: plus(m, faces=[[0, 0, 1], [4, 4, 4]]),
    "fin": lambda m: plus(m, [[9, 9, 9]], [[*m.faces[7, :2], len(m.vertices)]]),
    "stray vertices": lambda m: plus(m, [[50, 0, 0], [np.nan, 0, 0]]),
    "face to nowhere": lambda m: plus(m, [[np.inf, 0, 0]], [[0, 5, len(m.vertices)]]),
    "island": lambda m: plus(m, sphere(0).vertices / 50 + 4, sphere(0).faces + len(m.vertices)),
    "island on a vertex": lambda m: plus(
        m, m.vertices[0] + [[0.1, 0, 0], [0, 0.1, 0]], [[0, len(m.vertices), len(m.vertices) + 1]]
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("clean", [blob(3), tube()], ids=["closed", "open"])
def test_a_faulty_mesh_gives_the_clean_one(clean, fault):
    mended = drop_debris(repair(FAULTS[fault](clean)), 0.01)
    assert (len(mended.vertices), len(mended.faces)) == (len(clean.vertices), len(clean.faces))
    distances, twin = cKDTree(clean.face_centres).query(mended.face_centres)
    assert distances.max() < 1e-5
    assert dots(mended.face_normals, clean.face_normals[twin]).min() > 0.999


def test_a_clean_mesh_is_left_alone():
    clean = blob(3)
    assert repair(clean) is clean


def test_welding_keeps_the_order_and_equates_the_zeros():
    welded = weld(Mesh([[1, 0.0, 0], [2, 2, 2], [1, -0.0, 0], [0, 0, 3]], [[2, 1, 3]]))
    assert welded.vertices.tolist() == [[1, 0, 0], [2, 2, 2], [0, 0, 3]]
    assert welded.faces.tolist() == [[0, 1, 2]]


@pytest.mark.parametrize("seed", range(30))
def test_any_triangles_become_an_oriented_manifold(seed):
    rng = np.random.default_rng(seed)
    ball = sphere(1)
    faces = np.vstack([ball.faces[rng.random(80) < 0.8], rng.integers(0, 42, (25, 3))])
    assert is_oriented_manifold(repair(half_flipped(Mesh(ball.vertices, faces))))


@pytest.mark.parametrize("seed", range(10))
def test_pieces_are_numbered_as_scipy_does(seed):
    rng = np.random.default_rng(seed)
    mesh = Mesh(np.zeros((300, 3)), rng.integers(0, 300, (20 * seed, 3)))
    assert np.array_equal(mesh.components, connected_components(mesh.graph())[1])


def test_a_mesh_without_a_triangle_is_refused():
    with pytest.raises(DegenerateInput, match="no proper triangle"):
        repair(Mesh(np.eye(3), [[0, 0, 1]]))


def test_pinholes_close_and_open_ends_stay():
    pipe = tube(around=64, along=80)
    holed = pipe.submesh(np.setdiff1d(np.arange(len(pipe.faces)), [1000, 5000, 5001]))[0]
    closed = close_holes(holed, pinholes(holed, 0.1))
    assert (len(holed.rims), len(closed.rims)) == (4, 2)
    assert is_oriented_manifold(closed)
    assert volume(close_holes(closed, closed.rims)) == pytest.approx(6 * np.pi, rel=0.005)
