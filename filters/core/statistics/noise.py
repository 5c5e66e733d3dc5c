"""A map of change, freed of the noise that its own roughness shows."""

import numpy as np
from scipy.special import ndtri

from shapefilters.core.arrays import Floats
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.sampling import systematic
from shapefilters.core.mesh.smoothing import low_passed

_SAMPLES = 5000
_ROUGH = 0.1  # In RMS radii, 5 mm on an aorta. What varies within this over most of the surface is noise.
_REACH, _FURTHEST = 3.0, 0.2  # In RMS radii: the reach for each root of the noise, and the longest.
# Detail is given back from the first on, and whole from the second. They are multiples of its 95th
# percentile, and not of its median, because the steps of voxels are high in few places.
_STANDS_OUT = np.array([3.0, 4.0])
# The highest peak of smoothed noise is about 4 of its SDs. Only the rough half of that SD is measured,
# since the smooth half cannot be told from growth.
_PEAK = 8.0
_FACETS = 0.1  # In edges. Two meshes of one surface differ by up to this, at a few creases.


def denoised(mesh: Mesh, change: Floats) -> tuple[Floats, float]:
    """(n,) lengths, smoothed further the noisier they are; and the height that noise alone may reach.

    A clean map stays as it is, and so does a narrow peak that stands out of the noise. A NaN stays.
    """
    if not (known := np.isfinite(change)).any():
        return change, np.nan
    chosen, radius = np.flatnonzero(known)[systematic(mesh.weights[known], _SAMPLES)], mesh.radius

    def spread(detail: Floats) -> float:
        """Its SD, by the median over the area, which a local growth does not raise."""
        return float(np.median(np.abs(detail[chosen])) / ndtri(0.75))

    noise = spread(change - low_passed(mesh, change, _ROUGH * radius))
    reach = min(_REACH * np.sqrt(noise * radius), _FURTHEST * radius)
    smooth = low_passed(mesh, change, reach)
    detail = change - smooth
    kept = np.interp(np.abs(detail), _STANDS_OUT * np.percentile(np.abs(detail[chosen]), 95), (0, 1))
    left = spread(smooth - low_passed(mesh, smooth, reach + _ROUGH * radius))
    return smooth + kept * detail, _PEAK * left + _FACETS * float(np.median(mesh.edge_lengths))
