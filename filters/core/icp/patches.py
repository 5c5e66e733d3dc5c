"""Starts for surfaces that overlap only in part, whose centres and axes tell nothing.

The surface around an anchor is binned by radius, height and angle about the anchor's normal. Two
such patches are compared at every angle at once, by Fourier transform.
"""

import numpy as np

from shapefilters.core.arrays import Floats, normalised
from shapefilters.core.icp.loop import compose_all
from shapefilters.core.icp.surface import Oriented, Surface

_RINGS, _LAYERS, _SECTORS = 5, 14, 16
_FEW, _MANY = 32, 768  # Anchors on the smaller and on the larger surface.
_POINTS = 768  # Samples that are binned around each anchor.


def _frames(normals: Floats, hint: Floats) -> Floats:
    """(n, 3, 3) rotations whose last column is the normal."""
    across = normalised(np.cross(normals, hint))
    return np.stack([across, np.cross(normals, across), normals], axis=2)


def _spectra(surface: Surface, anchors: Oriented, reach: float) -> tuple[Floats, Floats]:
    """Each anchor's frame, and its patch as (frequencies, anchors, bins) at unit length."""
    frames = _frames(anchors.normals, surface.axes @ [0.8, 0.5, 0.3])
    points = surface.samples.spread(_POINTS).points - surface.centre
    local = (
        frames.transpose(2, 0, 1) @ points.T
        - np.einsum("ni,nij->jn", anchors.points - surface.centre, frames)[..., None]
    )
    x, y, z = (local / reach).astype(np.float32)
    anchor, point = np.nonzero(x * x + y * y + z * z < 1)
    x, y, z = x[anchor, point], y[anchor, point], z[anchor, point]
    places = (
        np.hypot(x, y) * _RINGS,
        (z + 1) / 2 * (_LAYERS - 1) + 0.5,
        (np.arctan2(y, x) / np.pi + 1) / 2 * _SECTORS,
    )
    shape = len(frames), _RINGS, _LAYERS, _SECTORS
    cells = np.ravel_multi_index((anchor, *(place.astype(int) for place in places)), shape, mode="clip")
    filled = np.zeros((len(frames), _RINGS * _LAYERS, _SECTORS), np.float32)
    filled.ravel()[cells] = 1
    filled /= np.sqrt(filled.sum(axis=(1, 2), keepdims=True) + 1)
    return frames, np.ascontiguousarray(np.fft.rfft(filled).transpose(2, 0, 1))


def patch_starts(source: Surface, reference: Surface, scale: float, *, mirrored: bool) -> Floats:
    """(k, 4, 4) poses at this scale, each of which lays a patch on the one most like it."""
    if scale * source.radius > reference.radius * (1 + 1e-9):
        return np.linalg.inv(patch_starts(reference, source, 1 / scale, mirrored=mirrored))
    few, many = source.samples.spread(_FEW), reference.samples.spread(_MANY)
    # Either side may be out.
    few = Oriented(np.tile(few.points, (2, 1)), np.vstack([few.normals, -few.normals]))
    own_frames, own = _spectra(source, few, source.radius)
    frames, others = _spectra(reference, many, scale * source.radius)
    likeness = np.fft.irfft((own if mirrored else own.conj()) @ others.transpose(0, 2, 1), axis=0)
    sector, other = np.divmod(
        likeness.transpose(1, 0, 2).reshape(len(own_frames), -1).argmax(axis=1), len(frames)
    )
    angles = (sector + mirrored) * 2 * np.pi / _SECTORS
    turns = np.tile(np.eye(3), (len(angles), 1, 1))
    turns[:, :2, :2] = np.array(
        [[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]]
    ).transpose(2, 0, 1)
    linear = scale * frames[other] @ (turns * [1, -1 if mirrored else 1, 1]) @ own_frames.transpose(0, 2, 1)
    return compose_all(linear, many.points[other] - (linear @ few.points[..., None])[..., 0])
