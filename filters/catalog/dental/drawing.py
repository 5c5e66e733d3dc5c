"""Named crowns and measured lines as layers. All are in a scan's anatomical frame, in mm."""

from collections.abc import Mapping, Sequence

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Points
from shapefilters.core.colors import Colors
from shapefilters.core.dental.crowns import Crown, nearest_crowns
from shapefilters.core.dental.naming import is_milk
from shapefilters.core.mesh import Mesh
from shapefilters.layers import Layer

FACING = np.eye(3)[:2]  # From the bite, with the front teeth at the top.
_ON_CROWN = 0.65  # A vertex this near a crown's samples, in mm, is on it.
_LIFT = 0.05  # Crowns are drawn this far above the scan, so that they cover it.
_GUM, _UNNAMED = (235, 215, 210), (128, 128, 128)
# For each place from the midline: the palette of Okabe and Ito, with violet for its black.
_PLACES = np.array(
    [
        *((86, 180, 233), (240, 228, 66), (213, 94, 0), (0, 158, 115)),
        *((230, 159, 0), (0, 114, 178), (204, 121, 167), (110, 80, 170)),
    ]
)
_LINES = {"cusp_width": (213, 94, 0), "gum_width": (0, 158, 115), "width": (0, 0, 0), "": (0, 114, 178)}


def painted(points: Points, crowns: list[Crown], numbers: Sequence[int]) -> tuple[Indices, Colors]:
    """The FDI number at each of (n, 3) points, 0 on the gum and -1 on a crown without one; and its colour.

    Each place from the midline has a colour, which is paler on a milk tooth.
    """
    owners = nearest_crowns(crowns, points, _ON_CROWN)[0]
    colors = [
        (_PLACES[n % 10 - 1] + 255 * is_milk(n)) // (1 + is_milk(n)) if n else _UNNAMED for n in numbers
    ]
    opaque = np.column_stack([[*colors, _GUM], np.full(len(colors) + 1, 255)]).astype(np.uint8)
    return np.array([*(number or -1 for number in numbers), 0])[owners], opaque[owners]


def crown_labels(crowns: list[Crown], numbers: Sequence[int]) -> dict[str, Floats]:
    """Where to write each number: above its crown's centre, level with its top."""
    return {
        str(number): np.append(crown.centre[:2], crown.samples.points[:, 2].max())
        for crown, number in zip(crowns, numbers, strict=True)
        if number
    }


def crowns_layer(name: str, arch: Mesh, crowns: list[Crown], numbers: Sequence[int]) -> Layer:
    """The crowns alone, coloured, with their numbers as the value `tooth`."""
    teeth, colors = painted(arch.vertices, crowns, numbers)
    lifted = arch.with_vertices(arch.vertices + _LIFT * arch.vertex_normals)
    mesh, kept = lifted.submesh((teeth[arch.faces] != 0).all(axis=1))
    return Layer(name, mesh, colors=colors[kept], scalars={"tooth": teeth[kept].astype(float)})


def lines_layer(name: str, lines: Mapping[str, Points]) -> Layer:
    """One polyline of all the measured lines: black at the centres, red at the cusps, green at the gum."""
    owners = np.repeat(np.arange(len(lines)), [len(line) for line in lines.values()])
    starts = np.flatnonzero(owners[:-1] == owners[1:])
    colors = [(*next(color for end, color in _LINES.items() if key.endswith(end)), 255) for key in lines]
    return Layer(
        name,
        Mesh(np.vstack(list(lines.values()))),
        edges=np.column_stack([starts, starts + 1]),
        colors=np.array(colors, np.uint8)[owners],
    )
