"""What a filter wants drawn on a case, so that a person can judge the result in a run's report."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points
from shapefilters.layers import Layer


@dataclass(frozen=True)
class Marks:
    """Side data, in the layer's own coordinates. Each key is the label that the reader sees."""

    points: Mapping[str, Floats] = field(default_factory=dict)  # (3,) each, such as a named tooth.
    lines: Mapping[str, Points] = field(default_factory=dict)  # (n, 3) each, such as a measured width.
    # Other poses that were weighed. Each is the motion that takes the layer from its chosen pose to that one.
    poses: Mapping[str, Matrix] = field(default_factory=dict)
    # The usual view of this anatomy: the directions to the reader's right and to the top of the page.
    facing: Floats | None = None  # (2, 3)


def marked(layer: Layer, marks: Marks) -> Layer:
    """The layer with more marks. One with the label of an earlier one replaces it."""
    old = layer.find(Marks) or Marks()
    facing = old.facing if marks.facing is None else np.asarray(marks.facing, float)
    return layer.with_side(
        Marks(
            {**old.points, **marks.points}, {**old.lines, **marks.lines}, {**old.poses, **marks.poses}, facing
        )
    )
