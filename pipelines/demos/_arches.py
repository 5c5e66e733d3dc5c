"""Generated upper arches, in millimetres: x runs across, y to the front and z toward the bite."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.ndimage import gaussian_filter

from shapefilters.core.arrays import Floats, Indices, Points
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.repair import drop_debris, repair
from shapefilters.core.search import Tree
from shapefilters.io.meshes.vtk_arrays import isosurface

Dentition = Literal["permanent", "mixed", "primary"]

# From the midline back: each crown's length along the arch, its width across it, and its cusps.
_INCISORS = [(8.6, 7.0, 0), (6.6, 6.2, 0)]
_MILK_TEETH = [(6.9, 6.4, 1), (7.2, 8.6, 2), (9.0, 9.8, 4)]
_TEETH = {
    "permanent": [*_INCISORS, (7.7, 8.0, 1), (7.0, 9.2, 2), (6.7, 9.2, 2), (10.4, 11.2, 4), (9.6, 11.0, 4)],
    "mixed": [*_INCISORS, *_MILK_TEETH, (10.4, 11.2, 4)],
    "primary": [(6.6, 5.2, 0), (5.4, 4.9, 0), *_MILK_TEETH],
}
_MILK_PLACES = {"permanent": (), "mixed": (2, 3, 4), "primary": range(5)}
_GUM = -6.5  # The height of the gum's ridge. The cusps reach about 0.


@dataclass(frozen=True)
class Arch:
    mesh: Mesh
    crowns: Points  # (2, teeth, 3) their centres on the −x and the +x side, from the midline back.
    teeth: Indices  # Each face's FDI number, and 0 on the gum.


def _ripples(rng: np.random.Generator, points: Floats, wavelength: float) -> Floats:
    """A smooth random function of position, with unit variance."""
    waves = rng.normal(0, 2 * np.pi / wavelength / np.sqrt(points.shape[-1]), (points.shape[-1], 12))
    return np.sin((points @ waves + rng.uniform(0, 2 * np.pi, 12)).astype(np.float32)).sum(axis=-1) / np.sqrt(
        6
    )


def _crown(rng: np.random.Generator, local: Floats, length: float, width: float, cusps: int) -> Floats:
    """About the distance to a crown, at positions along the arch, outward and up from its centre."""
    along, out, up = np.moveaxis(local, -1, 0)
    taper = 1 - (0.75 if cusps < 2 else 0.15) * np.clip((up + 2) / 6, 0, 1)
    u, v = along / (0.52 * length), out / (0.5 * width * taper)
    top = 3 + {0: 0.4, 1: 1 - 2.5 * np.abs(u)}.get(cusps, 0.0)
    if cusps > 1:
        top = (
            top
            - 0.8 * np.cos(1.7 * np.pi * v)
            - 0.6 * np.cos(1.7 * np.pi * u) * (1 if cusps == 4 else -1)
            - 1
        )
    side = ((np.abs(u) ** 2.6 + np.abs(v) ** 2.6) ** (1 / 2.6) - 1) * width / 2
    rounded = np.logaddexp(1.5 * side, 1.5 * (up - top)) / 1.5
    return np.maximum(rounded, -up - 6) + 0.2 * _ripples(rng, local, 6.0)


def generate_arch(
    seed: int,
    dentition: Dentition = "mixed",
    *,
    palate: bool = True,
    missing: tuple[tuple[int, int], ...] = (),
    spacing: float = 0.45,
    opening: float = 0.0,
) -> Arch:
    """One patient's open scan. The seed sets the arch's size and form, the vault, the rugae and each crown.

    `missing` lists (side, tooth) as in `Arch.crowns`. Another `spacing` meshes the same surface anew.
    The suture has opened by `opening` mm, as `parted` opens it, but with a space between the incisors.
    """
    rng = np.random.default_rng(seed)
    size, vault = rng.uniform(0.92, 1.12), rng.uniform(7, 14)
    teeth = np.array(_TEETH[dentition]) * [size, size, 1]
    teeth[:, 0] *= rng.normal(1, 0.04, len(teeth))
    steps = np.arange(0, teeth[:, 0].sum() + 12, 0.1)
    turn = np.radians(rng.uniform(76, 86)) * -np.expm1(-((steps / (size * rng.uniform(15, 20))) ** 1.3))
    line = 0.1 * np.cumsum([np.cos(turn), -np.sin(turn), 0 * turn], axis=1).T
    places = np.searchsorted(steps, np.cumsum(teeth[:, 0]) - teeth[:, 0] / 2)

    def closed(points: Floats) -> Floats:
        x = np.abs(points[..., :1])
        x = np.copysign(np.maximum(x - opening / 2, x / (1 + opening / 2)), points[..., :1])
        return np.concatenate([x, points[..., 1:]], axis=-1)

    reach = line[-1, 0] + 10 + opening / 2
    low, high = np.array([-reach, line[-1, 1] + 7, -24]), np.array([reach, 11, 4])
    axes = [np.arange(a, b, spacing) for a, b in zip(low, high, strict=True)]
    floor = closed(np.stack(np.meshgrid(axes[0], axes[1], [0.0], indexing="ij"), axis=-1)[:, :, 0])
    tree = Tree(line)

    def outside(points: Floats) -> Floats:
        folded = np.column_stack([np.abs(points[:, 0]), points[:, 1], 0 * points[:, 2]])
        index = tree.nearest(folded).index
        return ((folded - line[index])[:, :2] * np.column_stack([np.sin(turn), np.cos(turn)])[index]).sum(
            axis=1
        )

    out = outside(floor.reshape(-1, 3)).reshape(floor.shape[:2])
    inward = np.maximum(-out - 2.5, 0) / (9 + 5 * np.exp(floor[..., 1] / 15))
    gum = _GUM + vault * np.expm1(-(inward**1.7)) - 0.55 * np.maximum(out - 2.5, 0) ** 2
    rugae = (
        0.35
        * np.exp(-(((floor[..., 1] + 14) / 8) ** 2))
        * (out < -4)
        * _ripples(rng, floor[..., :2] * [0.5, 1], 5.0)
    )
    gum = (
        gaussian_filter(gum, 1 / spacing, mode="nearest") + rugae + 0.25 * _ripples(rng, floor[..., :2], 12.0)
    )
    slope = np.sqrt(1 + sum(g**2 for g in np.gradient(gum, spacing)))
    field = (axes[2] - gum[..., None]) / slope[..., None]

    crowns = line[places] * [[[-1, 1, 1]], [[1, 1, 1]]] + [0, 0, -3] + rng.normal(0, 0.35, (2, len(teeth), 3))
    crowns = parted(crowns.reshape(-1, 3), opening, 0).reshape(crowns.shape)
    numbers = np.zeros(field.shape, np.int8)
    for side, tooth in np.ndindex(crowns.shape[:2]):
        own = np.random.default_rng([seed, side, tooth])
        if (side, tooth) not in missing:
            angle, sign = turn[places[tooth]] + own.normal(0, 0.1), 2 * side - 1
            frame = [
                [sign * np.cos(angle), sign * np.sin(angle), 0],
                [-np.sin(angle), np.cos(angle), 0],
                [0, 0, 1],
            ]
            box = tuple(
                slice(*np.searchsorted(axis, [c - 9, c + 9]))
                for axis, c in zip(axes, crowns[side, tooth], strict=True)
            )
            grid = np.stack(
                np.meshgrid(*(axis[part] for axis, part in zip(axes, box, strict=True)), indexing="ij"),
                axis=-1,
            )
            length, width, cusps = teeth[tooth]
            crown = _crown(own, (grid - crowns[side, tooth]) @ frame, length, width, int(cusps))
            numbers[box][crown < field[box]] = (
                11 + 10 * side + tooth + 40 * (tooth in _MILK_PLACES[dentition])
            )
            field[box] = np.minimum(field[box], crown)

    mesh = isosurface(-field)
    mesh = mesh.with_vertices(low + spacing * mesh.vertices.astype(np.float32))
    out = outside(closed(mesh.face_centres))
    scanned = ((out < 0) | (mesh.face_centres[:, 2] > -15)) & (palate | (out > -11))
    mesh = drop_debris(repair(mesh.submesh(scanned)[0]), 1.0)
    cells = np.rint((mesh.face_centres - low) / spacing).astype(int)
    return Arch(mesh, crowns, numbers[tuple(cells.T)].astype(np.int64))


def parted(points: Points, opening: float, tipping: float) -> Points:
    """The two halves moved apart by `opening`, each tipped outward by `tipping` radians about the vault."""
    side = np.clip(points[:, 0], -1, 1)  # The suture is 2 mm wide.
    angle, x, z = side * tipping, points[:, 0], points[:, 2] + 20
    x, z = x * np.cos(angle) + z * np.sin(angle), z * np.cos(angle) - x * np.sin(angle)
    return np.column_stack([x + side * opening / 2, points[:, 1], z - 20])


def on_base(mesh: Mesh, depth: float, *, flare: float = 0.0, closed: bool = True) -> Mesh:
    """The scan with a wall from its rim to a floor `depth` beneath it, after a ledge `flare` wide."""
    rim = max(mesh.rims, key=len)
    edge = mesh.vertices[rim]
    outward = (edge - edge.mean(axis=0)) * [1, 1, 0]
    ledge = edge + flare * outward / np.linalg.norm(outward, axis=1, keepdims=True)
    foot = ledge * [1, 1, 0] + [0, 0, mesh.vertices[:, 2].min() - depth]
    rings = [
        *([ledge] if flare else []),
        foot,
        *([np.tile(foot.mean(axis=0), (len(rim), 1))] if closed else []),
    ]
    numbers = np.vstack([rim, len(mesh.vertices) + np.arange(len(rings) * len(rim)).reshape(len(rings), -1)])
    a, b, c, d = (
        numbers[:-1],
        numbers[1:],
        np.roll(numbers[1:], -1, axis=1),
        np.roll(numbers[:-1], -1, axis=1),
    )
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    return Mesh(np.vstack([mesh.vertices, *rings]), np.vstack([mesh.faces, faces]))
