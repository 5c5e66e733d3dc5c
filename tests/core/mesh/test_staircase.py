import numpy as np
import pytest

from shapefilters.core.mesh.repair import repair
from shapefilters.core.mesh.staircase import is_staircase, smooth_without_shrinking
from shapefilters.io.meshes import read_mesh
from tests.masks import write_nifti
from tests.shapes import blob, random_pose, sphere, tube


def voxel_torus(folder, tube_radius, spacing):
    """The marching-cubes surface of a tilted ring of radius 25, and its points' distance from the core."""
    axis = np.array([0.3, 0.5, 0.81]) / np.linalg.norm([0.3, 0.5, 0.81])

    def from_core(points):
        height = (points - 40) @ axis
        return np.hypot(np.sqrt(((points - 40) ** 2).sum(axis=-1) - height**2 + 1e-9) - 25, height)

    grid = np.stack(np.meshgrid(*(np.arange(0, 80, step) for step in spacing), indexing="ij"), axis=-1)
    mask = (from_core(grid) < tube_radius).astype(np.uint8)
    return repair(read_mesh(write_nifti(folder / "ring.nii", mask, np.diag([*spacing, 1])))), from_core


@pytest.mark.parametrize(("radius", "spacing"), [(10, (1, 1, 1)), (8, (0.7, 0.7, 2)), (2.5, (1, 1, 1))])
def test_steps_go_and_the_radius_stays(tmp_path, radius, spacing):
    stepped, from_core = voxel_torus(tmp_path, radius, spacing)
    assert is_staircase(stepped.transformed(random_pose(1)))
    smooth = smooth_without_shrinking(stepped)
    assert not is_staircase(smooth)
    before, after = from_core(stepped.vertices), from_core(smooth.vertices)
    assert np.average(after, weights=smooth.weights) == pytest.approx(radius, abs=0.04)
    assert after.std() < 0.45 * before.std()


@pytest.mark.parametrize("shape", [blob(), blob(1), sphere(0), tube(around=6)])
def test_smooth_shapes_are_no_staircases_however_coarse(shape):
    assert not is_staircase(shape)


def test_open_ends_do_not_retreat():
    assert np.ptp(smooth_without_shrinking(tube()).vertices[:, 2]) == pytest.approx(6, abs=1e-3)
