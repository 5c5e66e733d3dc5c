"""A 3D view of the report, and its meshes and maps made small enough for a page. `draw.js` draws it."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from shapefilters.core.arrays import Floats, Indices, Points
from shapefilters.core.colors import color_limit
from shapefilters.core.mesh import Mesh
from shapefilters.core.search.locality import z_order

BONE, BLUE, GREY = "#e3cba8", "#6db3e0", "#9aa5b1"
_STEPS = 4095  # Across a shape or a map, which is finer than a screen.


@dataclass(frozen=True)
class View:
    """Scenes to choose from. z is up, and the eye lies toward `eye`.

    A scene has a `name` and `surfaces`. It may have `lines` (each a `name` and `points`, and `labelled` to
    write the name on it), `points` (each a `name` and where it is `at`), a `note`, and `modes` that sliders
    add to its first surface. A surface has a `color` or a `map`, and a `geometry`: a place in `geometries`,
    or the id of another view, for the first one there. It may have a `name`, a `matrix` and an `opacity`.
    """

    id: str
    caption: str
    geometries: list[dict[str, Any]]
    scenes: list[dict[str, Any]]
    eye: tuple[float, float, float] = (0, -1, 0)
    title: str = ""
    unit: str = ""  # Of its scale bar. Empty for no bar.
    facts: Sequence[tuple[str, str]] = ()  # Headings and values that stand beside it.


def _encoded(codes: Indices) -> str:
    """(n, k) integers as each row's difference from the last, in as few groups of seven bits as hold it."""
    steps = np.diff(codes, axis=0, prepend=0).ravel()
    groups = ((steps << 1) ^ (steps >> 63))[:, None] >> 7 * np.arange(4)  # The sign goes to the lowest bit.
    needed = groups > 0
    needed[:, 0] = True
    return base64.b64encode((groups & 127 | (groups > 127) << 7)[needed].astype(np.uint8).tobytes()).decode()


def packed(values: Floats) -> dict[str, Any]:
    """(n,) or (n, 3) numbers, which take least room if neighbouring rows are alike. The code −1 is NaN."""
    finite = np.isfinite(values)
    known = values[finite]
    low, step = (float(known.min()), float(np.ptp(known)) / _STEPS or 1.0) if known.size else (0.0, 1.0)
    codes = np.where(finite, np.rint((values - low) / step), -1).astype(np.int64)
    return {"low": low, "step": step, "width": 3 if values.ndim > 1 else 1, "codes": _encoded(codes)}


def _z_order(points: Points) -> Indices:
    """The order of Morton's curve, along which neighbours mostly stay together."""
    return z_order(points, np.r_[points.min(axis=0), np.nextafter(points.max(axis=0), np.inf)])


def _clusters(mesh: Mesh, most: int) -> Indices:
    """A number for each vertex, shared with those that it is merged with."""
    count = len(mesh.vertices)
    if count <= most or not mesh.area > 0:
        return np.arange(count)
    cells = ((mesh.vertices - mesh.vertices.min(axis=0)) / np.sqrt(1.45 * mesh.area / most)).astype(np.int64)
    cell = cells @ [1 << 42, 1 << 21, 1]
    tails, heads = mesh.faces.ravel(), np.roll(mesh.faces, 1, axis=1).ravel()
    inside = cell[tails] == cell[heads]
    links = sparse.coo_array((np.ones(inside.sum()), (tails[inside], heads[inside])), (count, count))
    # Only what is joined within a cell is merged, so that the two sides of a thin bone stay apart.
    pieces, piece = connected_components(links, directed=False)
    return piece if pieces < 1.5 * most else np.unique(cell, return_inverse=True)[1]


def thinned(mesh: Mesh, most: int) -> tuple[Mesh, Indices]:
    """A mesh to look at, of about `most` vertices, and for each of them an old vertex that it stands for."""
    if not len(mesh.faces):
        kept = _z_order(mesh.vertices)[:: 1 + len(mesh.vertices) // (3 * most)]
        return Mesh(mesh.vertices[kept]), kept
    cluster = _clusters(mesh, most)
    sums = np.column_stack([np.bincount(cluster, column) for column in mesh.vertices.T])
    centres = sums / np.bincount(cluster)[:, None]
    nearest_last = np.argsort(-((mesh.vertices - centres[cluster]) ** 2).sum(axis=1))
    kept = np.empty(len(centres), np.int64)
    kept[cluster[nearest_last]] = nearest_last
    order = _z_order(centres)
    faces = np.argsort(order)[cluster[mesh.faces]]
    return Mesh(centres[order], faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]), kept[order]


def geometry(mesh: Mesh) -> dict[str, Any]:
    lowest_first = (mesh.faces.argmin(axis=1)[:, None] + np.arange(3)) % 3
    faces = np.take_along_axis(mesh.faces, lowest_first, axis=1)
    return {"vertices": packed(mesh.vertices), "faces": _encoded(faces[np.lexsort(faces.T[::-1])])}


def color_map(
    values: Floats,
    title: str,
    *,
    unit: str = "",
    ends: tuple[str, str] = ("", ""),
    grey: str = "no value",
    kept: Indices | slice = slice(None),
) -> dict[str, Any]:
    """Values to paint on a surface, on the scales of `core.colors`.

    `ends` says what negative and positive values mean, and `grey` what NaN does. The scale and the stated
    range are those of all values, also where a thinned mesh has `kept` only some.
    """
    known, limit = values[np.isfinite(values)], color_limit(values)
    least = float(known.min(initial=limit))
    return {
        "values": packed(values[kept]),
        "title": title + (f" ({unit})" if unit else ""),
        "floor": least if limit / 2 < least < limit else 0.0,  # From 0, a pressure would be all one colour.
        "limit": limit,
        "signed": any(ends) or bool((known < 0).any()),
        "range": [float(known.min()), float(known.max())] if known.size else None,
        "ends": ends,
        "grey": grey if known.size < values.size else "",
    }


def upright(points: Points) -> Floats:
    """The rotation, as columns, that puts a shape's longest axis along z and its shortest along y."""
    centred = points - points.mean(axis=0)
    shortest, _, longest = np.linalg.eigh(centred.T @ centred)[1].T
    longest = longest * -np.copysign(1, ((centred @ longest) ** 3).sum())  # Bulk up.
    shortest = shortest * np.copysign(1, ((centred @ shortest) ** 3).sum())  # The bulging side in front.
    return np.column_stack([np.cross(shortest, longest), shortest, longest])


def facing(right: Floats, up: Floats) -> Floats:
    """The rotation, as columns, that puts one direction along z, and another as near to x as it can."""
    basis, scales = np.linalg.qr(np.column_stack([up, right]))
    up, right = (basis * np.copysign(1, np.diag(scales))).T
    return np.column_stack([right, np.cross(up, right), up])
