"""Poses from which to start: the ways to lay one shape's principal axes on another's."""

from itertools import permutations, product
from typing import Protocol

import numpy as np

from shapefilters.core.arrays import Floats
from shapefilters.core.icp.loop import compose_all

_ALIKE = 0.75  # Two axes whose spreads have at least this ratio can turn freely between specimens.
_TURNS = 6  # Starts in half a turn about the third axis, when two are alike.

SIGNS = np.array([np.diag([a, b, a * b]) for a, b in product((1.0, -1.0), repeat=2)])
MIRROR = np.diag([1.0, 1.0, -1.0])
_SWAPS = np.array([m * np.linalg.det(m) for m in np.eye(3)[list(permutations(range(3)))]])


class Framed(Protocol):
    """A shape that knows its principal axes."""

    centre: Floats
    axes: Floats  # As the columns of a rotation,
    spreads: Floats  # and the spread along each, largest first.
    radius: float


def _turns_about(axis: int) -> Floats:
    angles = np.arange(1, _TURNS) * np.pi / _TURNS
    angles = angles[~np.isclose(angles, np.pi / 2)]  # The swaps hold that one.
    i, j = (axis + 1) % 3, (axis + 2) % 3
    turns = np.tile(np.eye(3), (len(angles), 1, 1))
    turns[:, i, i] = turns[:, j, j] = np.cos(angles)
    turns[:, i, j], turns[:, j, i] = -np.sin(angles), np.sin(angles)
    return turns


def _products(left: Floats, right: Floats) -> Floats:
    return (left[:, None] @ right).reshape(-1, 3, 3)


def about_centres(linear: Floats, source_centre: Floats, reference_centre: Floats) -> Floats:
    """The (k, 4, 4) poses with these linear parts that take one centre to the other."""
    return compose_all(linear, reference_centre - linear @ source_centre)


def axis_starts(source: Framed, reference: Framed, *, scaling: bool, mirrored: bool) -> Floats:
    """(k, 4, 4) poses: all 24 pairings of the axes, and turns in between where two axes are alike."""
    alike = np.maximum(*(s.spreads[1:] / s.spreads[:-1] for s in (source, reference))) > _ALIKE
    between = [_turns_about(axis) for axis, free in zip((2, 0), alike, strict=True) if free]
    if alike.all():
        between = [_products(_turns_about(axis)[1:2], _SWAPS) for axis in range(3)]
    turns = _products(SIGNS, np.concatenate([_SWAPS, *between]))
    linear = reference.axes @ (turns @ MIRROR if mirrored else turns) @ source.axes.T
    if scaling:
        linear *= reference.radius / source.radius
    return about_centres(linear, source.centre, reference.centre)
