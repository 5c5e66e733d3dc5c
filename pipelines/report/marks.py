"""The lines and labelled points that are drawn on a case."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.transform import transform
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.layers import Layer
from shapefilters.marks import Marks

_LINE_POINTS = 40


def _rounded(values: Floats) -> list[Any]:
    return np.round(values, 5 - int(np.log10(np.abs(values).max() or 1))).tolist()


def _side(layers: Sequence[Layer], kind: type) -> Any:
    """The side data of the first layer that has it."""
    return next((layer.side[kind] for layer in layers if kind in layer.side), None)


def marks_of(layers: Sequence[Layer], matrix: Matrix) -> dict[str, Any]:
    """The lines and labelled points of layers that share their own coordinates, the earliest first."""
    lines: list[tuple[str, Points, bool]] = []
    points: dict[str, Floats] = {}
    if centerline := _side(layers, Centerline):
        lines += [("Centerline", vessel.tube.points, False) for vessel in centerline.vessels]
    for layer in [layer for layer in layers if NamedEnds in layer.side][:1]:
        ends = layer.side[NamedEnds]
        points |= {name.replace("_", " "): at for name, at in zip(ends.names, ends.centres, strict=True)}
        lines += [("Cuts", layer.mesh.vertices[np.r_[rim, rim[0]]], False) for rim in layer.mesh.rims]
    if centerline and not points:
        points["inlet"], points["outlet"] = centerline.trunk.points[[0, -1]]
    for layer in layers:
        if layer.landmarks is not None:
            labels = layer.landmark_labels or map(str, range(1, len(layer.landmarks) + 1))
            points |= dict(zip(labels, layer.landmarks, strict=False))
    found = [layer.side[Marks] for layer in layers if Marks in layer.side]
    points |= {name: at for marks in found for name, at in marks.points.items()}
    lines += [(name, path, True) for name, path in {k: v for m in found for k, v in m.lines.items()}.items()]

    def placed(path: Points) -> list[Any]:
        few = np.linspace(0, len(path) - 1, min(len(path), _LINE_POINTS)).round().astype(int)
        return _rounded(transform(matrix, np.asarray(path, float)[few]))

    return {
        "lines": [
            {"name": name, "points": placed(path), "labelled": labelled}
            for name, path, labelled in lines
            if len(path) and np.isfinite(path).all()
        ],
        "points": [
            {"name": name, "at": placed(np.array([at]))[0]}
            for name, at in points.items()
            if np.isfinite(at).all()
        ],
    }
