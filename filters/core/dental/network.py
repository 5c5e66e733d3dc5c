"""What each patch of an arch is: gum or a kind of crown, and where that crown's centre lies.

A small U-Net (Ronneberger 2015) on patches of four sizes. It sees only how the surface lies and curves
around each patch, along the arch, across it and upward, so neither a tooth's distance from the midline nor
the mesh enters. `benchmarks/crown_network.py` fits its weights.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from shapefilters.core.arrays import Floats, Indices, Points, dots, normalised
from shapefilters.core.dental.patches import gather_patches
from shapefilters.core.icp.surface import Oriented, in_space_order
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.sampling import sample_surface

WEIGHTS = Path(__file__).with_name("crown_network.npz")
PATCH_AREA = 0.5  # mm², of the finest patches.
KINDS = ("gum", "incisor", "canine", "premolar", "molar")
REACH = 4.0  # The unit, in mm, of the way to a crown's centre.
WIDTHS = 16, 32, 40, 40  # Channels for each size of patch,
DOWN, UP = (1, 2, 2, 2), (2, 2, 1)  # and convolutions on the way to the coarsest, and back.
INPUTS, TAPS, OUTPUTS = 8, 5, len(KINDS) + 4
POLE = np.array([0.0, -22.0, 0.0])  # Seen from here, every part of an arch lies in its own direction.
_SAMPLES_PER_PATCH, _MERGED, _NEIGHBOURS = 5, 4, 9
_FEWEST = _NEIGHBOURS * _MERGED ** len(WIDTHS)


class Scale(NamedTuple):
    """The n patches of one size. The matrices are sparse."""

    inputs: Any  # (n, INPUTS)
    taps: Any  # (TAPS · n, n): a value itself, its mean around the patch, and its three slopes.
    pool: Any  # (n, finer n): the mean over the finer patches that each holds.
    parents: Indices  # (finer n,) the patch that holds each finer one.


class Pyramid(NamedTuple):
    """An arch as the network takes it."""

    patches: Points  # (n, 3) the finest.
    samples: Oriented  # One in each of them, on the surface itself.
    axes: Floats  # (n, 3, 3) their `arch_axes`.
    scales: list[Scale]


class Prediction(NamedTuple):
    """For each of n samples."""

    samples: Oriented
    kinds: Floats  # (n, 5) the probability of each of `KINDS`.
    centres: Points  # Of its crown, if it is on one.
    upper: Floats  # The log odds that the arch is an upper one.


def arch_axes(points: Points) -> Floats:
    """(n, 3, 3) rough directions, as rows, at (n, 3) points: along the arch, outward, and toward the bite."""
    x, y, _ = (points - POLE).T
    outward = normalised(np.column_stack([x, 3 * np.logaddexp(y / 3, 0), 0 * x]))
    up = np.broadcast_to([0.0, 0.0, 1.0], outward.shape)
    return np.stack([np.cross(outward, up), outward, up], axis=1)


def _scale(patches: Oriented, parents: Indices, spacing: float) -> Scale:
    from scipy.spatial import cKDTree

    (points, normals), count = patches, len(patches.points)
    lifted = np.hstack([points / spacing, normals / 2])  # Walls that face each other are far apart.
    distances, near = cKDTree(lifted).query(lifted, _NEIGHBOURS)
    weights = np.exp(-(distances**2) / 3)
    weights /= weights.sum(axis=1, keepdims=True)
    axes, offsets = arch_axes(points), (points[near] - points[:, None]) / spacing
    drift = (weights[:, None] @ offsets)[:, 0]
    slopes = 2 * weights[:, None] * (axes @ (offsets - drift[:, None]).transpose(0, 2, 1))
    rows = np.hstack([np.ones((count, 1)), weights, slopes.reshape(count, -1)]).astype(np.float32)
    columns = np.hstack([np.arange(count)[:, None], *[near] * (TAPS - 1)])
    starts = np.append(0, np.cumsum(np.tile([1] + [_NEIGHBOURS] * (TAPS - 1), count)))
    taps = sparse.csr_array((rows.ravel(), columns.ravel(), starts), shape=(TAPS * count, count))

    turns = dots(normals[near] - normals[:, None], offsets)
    inputs = [
        (axes @ normals[..., None])[..., 0],
        np.tanh(points[:, 2] / 10 + 0.5),
        5 * dots(drift, normals),
        3 * dots(weights, turns),
        turns.min(axis=1),
        3 * (1 - dots(normals, normals)),
    ]
    shares = (1 / np.bincount(parents)[parents]).astype(np.float32)
    pool = sparse.csr_array((shares, (parents, np.arange(len(parents)))))
    return Scale(np.column_stack(inputs).astype(np.float32), taps, pool, parents)


def build_pyramid(arch: Mesh) -> Pyramid:
    """Divide an arch, in its anatomical frame and in mm, into patches of each size."""
    count = max(round(arch.area / PATCH_AREA), _FEWEST)
    drawn = sample_surface(arch, _SAMPLES_PER_PATCH * count)
    samples = in_space_order(
        Oriented(drawn.interpolate(arch.vertices), normalised(drawn.interpolate(arch.vertex_normals)))
    )
    levels, scales = [samples], []
    for size in (_MERGED**level for level in range(len(WIDTHS))):
        patches, parents = gather_patches(levels[-1], count // size)
        levels.append(patches)
        scales.append(_scale(patches, parents, np.sqrt(PATCH_AREA * size)))
    finest, parents = levels[1].points, scales[0].parents
    offsets = samples.points - finest[parents]
    order = np.lexsort([dots(offsets, offsets), parents])
    central = order[np.searchsorted(parents[order], np.arange(len(finest)))]
    return Pyramid(finest, samples.at(central), arch_axes(finest), scales)


def forward(scales: Sequence[Scale], weights: Mapping[str, Any]) -> Any:
    """The (n, OUTPUTS) values of the finest patches. The arrays may be numpy's or, for fitting, torch's."""

    def linear(values: Any, name: str) -> Any:
        return values @ weights[name] + weights[f"{name}_bias"]

    def convolved(values: Any, scale: Scale, name: str, times: int) -> Any:
        for i in range(times):
            around = (scale.taps @ values).reshape(len(values), -1)
            values = values + linear(linear(around, f"{name}_{i}").clip(min=0), f"{name}_{i}_mix")
        return values

    found: list[Any] = []
    for level, scale in enumerate(scales):
        values = linear(scale.inputs, f"input{level}")
        if level:
            values = values + linear(scale.pool @ found[-1], f"pool{level}")
        found.append(convolved(values, scale, f"down{level}", DOWN[level]))
    values = found[-1]
    for level in reversed(range(len(UP))):
        values = found[level] + linear(values, f"spread{level}")[scales[level + 1].parents]
        values = convolved(values, scales[level], f"up{level}", UP[level])
    return linear(values, "output")


@cache
def _weights() -> dict[str, Floats]:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored.files}


def predict(arch: Mesh) -> Prediction:
    """Run the network on an arch in its anatomical frame, in mm."""
    from scipy.special import softmax

    pyramid = build_pyramid(arch)
    kinds, votes, upper = np.split(
        forward(pyramid.scales, _weights()).astype(float), [len(KINDS), -1], axis=1
    )
    centres = pyramid.patches + REACH * (votes[:, None] @ pyramid.axes)[:, 0]
    return Prediction(pyramid.samples, softmax(kinds, axis=1), centres, upper[:, 0])
