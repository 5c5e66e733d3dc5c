import numpy as np
import pytest

from shapefilters.core.dental.cast import prepare_cast
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import compose, transform
from shapefilters.io.meshes import read_mesh
from shapefilters.pipelines.demos._arches import generate_arch
from tests.casts import BASES, based, generated, real_arch
from tests.data import DATA, needs_data
from tests.shapes import blob, random_pose, tube


def degrees_off(frame):
    """The angle between each axis that was found and the true one."""
    return np.degrees(np.arccos(np.diag(frame)[:3].clip(-1, 1)))


@pytest.mark.parametrize("seed", range(12))
def test_the_frame_and_the_anatomy_are_found_on_any_base_in_any_pose(seed):
    arch, rng, pose = generated(seed % 4).mesh, np.random.default_rng(seed), random_pose(seed, 100)
    scan = based(arch, BASES[seed % 6], rng)
    noisy = scan.with_vertices(transform(pose, scan.vertices + rng.normal(0, 0.05, scan.vertices.shape)))
    cast = prepare_cast(noisy)
    assert (degrees_off(cast.frame @ pose) < [1.5, 4, 4]).all()
    own = len(arch.faces)
    if BASES[seed % 6] == "none":
        assert cast.anatomy.all()
    assert cast.anatomy[:own][arch.face_centres[:, 2] > -6].mean() > 0.99
    assert arch.face_areas @ cast.anatomy[:own] > 0.75 * arch.area
    assert scan.face_areas[own:] @ cast.anatomy[own:] < 0.15 * arch.area


def test_an_inside_out_scan_has_the_same_frame():
    assert (degrees_off(prepare_cast(generated(0).mesh.flipped()).frame) < [1.5, 4, 4]).all()


def test_a_hollow_model_loses_its_inner_wall():
    outer = based(generated(0).mesh, "open", np.random.default_rng(0))
    smooth = generate_arch(0, missing=tuple(np.ndindex(2, 6)), spacing=0.8).mesh
    inner = Mesh(smooth.vertices * [0.9, 0.9, 1] - [0, 2, 4], smooth.faces[:, ::-1])
    both = Mesh(
        np.vstack([outer.vertices, inner.vertices]),
        np.vstack([outer.faces, inner.faces + len(outer.vertices)]),
    )
    cast = prepare_cast(both)
    assert (degrees_off(cast.frame) < [1.5, 4, 4]).all()
    assert cast.anatomy[len(outer.faces) :].mean() < 0.1


@pytest.mark.parametrize("shape", [blob().transformed(compose(20 * np.eye(3))), tube(15, 60)])
def test_other_shapes_are_refused(shape):
    with pytest.raises(BadInput, match="arch"):
        prepare_cast(shape)


def test_a_snout_is_refused():
    with pytest.raises(BadInput, match="too long and narrow"):
        prepare_cast(generated(1).mesh.transformed(compose(np.diag([0.7, 1.8, 1]))))


@needs_data
@pytest.mark.parametrize("name", ["133585", "546259"])
def test_a_skull_is_refused(name):
    with pytest.raises(BadInput, match="jaw"):
        prepare_cast(read_mesh(DATA / f"cebus/{name}_20k.ply"))


@needs_data
def test_the_real_arch_passes_through():
    patient = real_arch()
    cast = prepare_cast(patient.mesh)
    assert cast.anatomy.all() and degrees_off(cast.frame)[0] < 1.5


@needs_data
def test_the_real_cast_loses_its_floor_and_walls():
    mesh = read_mesh(DATA / "dental/upper_cast_with_base.ply")
    cast = prepare_cast(mesh)
    floor = mesh.face_normals[mesh.face_areas.argmax()]
    height = (mesh.vertices @ floor).max() - mesh.face_centres @ floor
    base = (height < 8) & (mesh.face_normals @ floor > -0.2)  # Low, and facing sideways or down.
    assert mesh.face_areas @ base > 0.35 * mesh.area
    assert mesh.face_areas @ (base & cast.anatomy) < 0.005 * mesh.area
    assert 0.3 < mesh.face_areas @ cast.anatomy / mesh.area < 0.5
    assert cast.frame[2, :3] @ floor < -0.9
