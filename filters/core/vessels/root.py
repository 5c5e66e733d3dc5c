"""The aortic root: the bulge of the sinuses, between the annulus and the sinotubular junction."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Indices, dots, lengths, normalised
from shapefilters.core.vessels.centring import roundness
from shapefilters.core.vessels.tube import Tube
from shapefilters.core.vessels.wall import Wall

# Lengths are in diameters of the tube's first stretch.
_STEP, _BLUR = 0.02, 0.05
_FARTHEST = 1.6  # Of the junction from the start, when some of the outflow tract was segmented too.
_DENT_REACH = 0.2  # A dent is how far the profile lies below its mean at this distance each way.
_LEAST_DENT, _LEAST_DROP = 0.008, 0.025  # Of the junction, and from the sinuses to it.
_CLEAR_DROP = 0.065  # Without an annulus. A ragged or rounded end gives up to 0.05.
_DILATED = 0.1  # How much an aorta widens within a diameter above a root that is a mere shoulder.
_SINUS_REACH = 0.7  # The sinuses are widest within this of the junction, and of the annulus.
_ROOT_HEIGHT = 0.58  # In the sinuses' diameter. A root is about 0.7 high, so a lower one was cut.
_HIGHEST = 1.2  # From the annulus to the junction, unless the root is an aneurysm.
_NARROW_END = 0.87  # Of the sinuses' diameter. An annulus has about 0.75.
_FACING = 0.7  # Wall that faces the heart by more than this cosine is the valve's, or a lid.
_LEVEL = 0.8  # Such wall that slopes more is the rounded edge between it and the sinuses.


@dataclass(frozen=True)
class Root:
    """Positions along a tube, and the diameter of the circle with the section's area at each."""

    annulus: float | None  # None if the tube starts within the sinuses.
    sinus: float
    junction: float
    diameters: tuple[float | None, float, float]

    def scaled(self, factor: float) -> "Root":
        annulus, (narrowest, widest, waist) = self.annulus, self.diameters
        diameters = narrowest and factor * narrowest, factor * widest, factor * waist
        return Root(annulus and factor * annulus, factor * self.sinus, factor * self.junction, diameters)


def _end_diameter(wall: Wall, tube: Tube, sinus: float, radius: float) -> float:
    """That of a disc as large as the lid, cap or valve that closes the tube before its sinuses."""
    mesh, centre, outward = wall.mesh, tube.point_at(sinus), -tube.tangent_at(sinus / 2)
    offsets = mesh.face_centres - centre
    closing = (mesh.face_normals @ outward > _FACING) & (offsets @ outward > 0)
    closing &= dots(offsets, offsets) < sinus**2 + (1.5 * radius) ** 2
    normals, areas = mesh.face_normals[closing], mesh.face_areas[closing]
    level = normals @ normalised(areas @ normals) > _LEVEL
    return float(np.sqrt(4 / np.pi * lengths(areas[level] @ normals[level])))


def _peaks(values: Floats) -> Indices:
    return np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:])) + 1


def root_of(wall: Wall, tube: Tube) -> Root | None:
    """The root at the start of a tube, in any unit; None if none shows.

    The junction is the deepest dent of the diameter's profile that has a bulge before it. Where the
    aorta above is dilated, that bulge may be a mere shoulder, which counts if the annulus shows too.
    """
    from scipy.ndimage import gaussian_filter1d

    width = 2 * float(np.median(tube.radius_at(np.linspace(0, 4 * tube.radii[0], 20))))
    positions = np.arange(
        _STEP * width / 2, min((_FARTHEST + 2 * _DENT_REACH) * width, tube.length), _STEP * width
    )
    reach, bulge = round(_DENT_REACH / _STEP), round(_SINUS_REACH / _STEP)
    if len(positions) < 4 * reach:
        return None
    sections = wall.across(tube, positions)
    own = roundness(sections)  # A coronary artery is left out.
    diameters = np.sqrt(4 / np.pi * (own * sections.areas + (1 - own) * sections.lumens[1]))
    smooth, dents = (
        gaussian_filter1d(diameters / width, _BLUR / _STEP, mode="nearest"),
        np.zeros(len(positions)),
    )
    dents[reach:-reach] = (smooth[: -2 * reach] + smooth[2 * reach :]) / 2 - smooth[reach:-reach]
    waists = [i for i in _peaks(dents) if dents[i] > _LEAST_DENT]

    def sinus_of(waist: int) -> int:
        first = max(waist - bulge, 0)
        return first + int(smooth[first : waist - reach + 1].argmax())

    for junction in sorted(waists, key=lambda i: smooth[i] - smooth[sinus_of(i)] - dents[i]):
        sinus = sinus_of(junction)
        drop, widest = smooth[sinus] - smooth[junction], float(diameters[sinus])
        if sinus == junction - bulge or positions[junction] > _FARTHEST * width or drop < -_DILATED / 2:
            continue
        below = [i for i in waists if sinus - bulge < i < sinus and diameters[i] < _NARROW_END * widest]
        if below:  # The outflow tract shows.
            lowest = max(below, key=dents.__getitem__)
            annulus, narrowest = float(positions[lowest]), float(diameters[lowest])
        else:
            annulus, narrowest = 0.0, _end_diameter(wall, tube, positions[sinus], widest / 2)
        narrows = narrowest < _NARROW_END * widest
        dilated = smooth[junction : junction + round(1 / _STEP)].max() > smooth[junction] + _DILATED
        height = positions[junction] - annulus
        shows = narrows and height > _ROOT_HEIGHT * min(widest, _HIGHEST * width)
        shoulder = narrows and dilated and height < _HIGHEST * width
        if shoulder or drop > (_LEAST_DROP if shows else _CLEAR_DROP):
            return Root(
                annulus if shows else None,
                float(positions[sinus]),
                float(positions[junction]),
                (narrowest if shows else None, widest, float(diameters[junction])),
            )
    return None
