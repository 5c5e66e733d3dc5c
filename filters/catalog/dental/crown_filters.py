"""The filter that finds and names the teeth of one scan."""

from dataclasses import replace

import numpy as np

from shapefilters.catalog.dental.drawing import FACING, crown_labels, painted
from shapefilters.catalog.dental.picks import picked_teeth, points_file
from shapefilters.catalog.dental.scans import scan_of
from shapefilters.core.arrays import normalised
from shapefilters.core.dental.crowns import find_crowns
from shapefilters.core.dental.naming import SURE, can_be_named, certainly, count_teeth, name_crowns
from shapefilters.core.transform import transform
from shapefilters.core.units import Unit
from shapefilters.document import Document
from shapefilters.marks import Marks, marked
from shapefilters.parameters import InputFile
from shapefilters.registry import Result, register


@register(
    "Segment and Name Teeth",
    methods="Crowns were segmented by a neural network, and numbered by their kinds and relative sizes.",
)
def compute_scalar_by_tooth_number(
    doc: Document, *, unit: Unit = "auto", landmarks: InputFile = InputFile("")
) -> Result:
    """Find the crowns of the current dental scan, and give each its FDI number.

    The scan may be of either jaw, in any pose and with any base. Its vertices are coloured by tooth, and get
    the value `tooth`: the number, 0 on the gum, and -1 on a crown whose number is not sure. A picked point
    that is labelled with a number names its tooth, and the others follow. A scan with a crown that is not
    surely named is marked for review.

    Args:
        unit: The unit of the mesh's own coordinates. Auto tells it from the size.
        landmarks: A file of picked points. By default they are the layer's landmarks, or the `.pp` file of
            its name beside its file.

    Returns:
        `arch`, upper or lower; `crown_count`; and `teeth`, their numbers as text. For each crown along the
        arch: `numbers`, with 0 where it is not sure, its `certainty`, and its `centres` in world coordinates.
    """
    layer = doc.current
    scan = scan_of(layer, unit)
    crowns = find_crowns(scan.arch)
    picks = picked_teeth(layer, points_file(layer, landmarks), scan, crowns)
    naming = name_crowns(crowns, {index: certainly(number) for index, number in picks.items()})
    certainty = naming.chances.max(axis=(1, 2))
    numbers = (naming.numbers * (certainty >= SURE) * can_be_named(crowns, picks)).tolist()
    if not can_be_named(crowns, picks):
        doc.doubt(
            layer, f"{count_teeth(crowns)} crowns are too few to name. Pick points on teeth to name them."
        )
    elif unsure := numbers.count(0):
        doc.doubt(
            layer, f"{unsure} of the crowns are not surely named. Pick points on the grey ones to name them."
        )

    teeth, colors = painted(transform(scan.frame, layer.world.vertices), crowns, numbers)
    scalars = {"tooth": teeth.astype(float)} | {k: v for k, v in layer.scalars.items() if k != "tooth"}
    to_own = np.linalg.inv(scan.frame @ layer.matrix)
    labels = {text: transform(to_own, point) for text, point in crown_labels(crowns, numbers).items()}
    marks = Marks(points=labels, facing=normalised(FACING @ to_own[:3, :3].T))
    doc.current = marked(replace(layer, scalars=scalars, colors=colors), marks)
    return {
        "arch": "upper" if naming.upper >= 0.5 else "lower",
        "crown_count": len(crowns),
        "teeth": " ".join(str(number or "?") for number in numbers),
        "numbers": numbers,
        "certainty": certainty.tolist(),
        "centres": transform(
            np.linalg.inv(scan.frame), np.reshape([crown.centre for crown in crowns], (-1, 3))
        ),
    }
