import numpy as np
import pytest
from scipy import ndimage

from shapefilters.core.mesh.voxels import Grid, depths, parts, without_handles
from tests.shapes import blob, random_pose


def clumps(seed, share):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(20, 24, 18)), 2)
    return np.pad(noise > np.quantile(noise, 1 - share), 2)


@pytest.mark.parametrize("seed", range(3))
def test_depths_and_parts_are_scipys(seed):
    assert depths(solid := clumps(seed, 0.5)) == pytest.approx(ndimage.distance_transform_edt(solid) ** 2)
    labels = ndimage.label(few := clumps(seed, 0.1), np.ones((3, 3, 3)))[0]
    assert [part.sum() for _, part in parts(few, 1)] == sorted(np.bincount(labels[few])[1:], reverse=True)


def test_the_voxels_inside_have_the_meshs_volume():
    mesh = blob().transformed(random_pose(1))
    grid = Grid.around(mesh, mesh.radius / 20, 0, 10**7)
    assert grid.inside(mesh).sum() * grid.size**3 == pytest.approx(mesh.volume, rel=0.005)


def test_a_ring_is_cut_where_it_is_thinnest():
    x, y, z = np.mgrid[-25:26, -25:26, -9:10]
    ring = np.hypot(np.hypot(x, y) - 16, z) < 4.5 - x / 8
    lost = ring & ~without_handles(depths(ring))
    assert 0 < lost.sum() < 60 and (x[lost] > 12).all()
