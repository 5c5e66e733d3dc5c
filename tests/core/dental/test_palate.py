from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.spatial import Delaunay

from shapefilters.core.dental.palate import measure_vault
from shapefilters.core.mesh import Mesh


def tooth(x, y, place):
    """Its gum point, and half its length of 10 mm, in both scans."""
    gum = np.tile([x, y, 0.0], (2, 1))
    return SimpleNamespace(place=place, motion=np.eye(4), gum=gum, centre=gum, mesial=np.add(gum, [0, 5, 0]))


def test_a_parabolic_vault_has_its_known_depth_area_and_volume():
    """It is 30 mm wide and 10 deep, and 35 long from the first teeth to behind the molars."""
    x, y = (grid.ravel() for grid in np.mgrid[-20:20.1:0.5, -45:0.1:0.5])
    mesh = Mesh(
        np.column_stack([x, y, np.minimum(10 * (x / 15) ** 2 - 10, 0)]), Delaunay(np.c_[x, y]).simplices
    )
    teeth = [tooth(x, y, place) for place, y in enumerate((-5, -15, -25, -35), 3) for x in (-15, 15)]
    across = quad(lambda x: np.hypot(1, 20 * x / 15**2), -15, 15)[0]
    vault = measure_vault(mesh, teeth, teeth[-2:], 0)
    assert vault == pytest.approx((10, 35 * across, 35 * 30 * 10 * 2 / 3), rel=0.01)
    holed = measure_vault(
        mesh.submesh(np.hypot(*(mesh.face_centres[:, :2] + [0, 20]).T) > 6)[0], teeth, teeth[-2:], 0
    )
    assert holed.depth == pytest.approx(10, rel=0.01) and np.isnan(holed.volume)
