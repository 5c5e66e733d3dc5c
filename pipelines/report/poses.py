"""The side from which the report shows a case, and the one pose of all that are superimposed."""

from collections.abc import Sequence

import numpy as np

from shapefilters.core.arrays import Floats, Matrix
from shapefilters.core.transform import scale_of, transform
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.layers import Layer
from shapefilters.marks import Marks
from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.report.views import facing, upright

_ARCHED = 1.3  # A vessel is an arch if it is so many times as long as the distance between its ends.
_OPEN = 0.05  # A surface has an outer side to show if this share of its area faces one way, on balance.


def is_surface(layer: Layer) -> bool:
    """Whether it is a mesh or a point cloud, with something to draw."""
    return layer.edges is None and np.isfinite(layer.mesh.vertices).all(axis=1).sum() > 2


def turn_of(layers: Sequence[Layer], matrix: Matrix) -> Floats:
    """The usual view of layers that share their own coordinates, as columns in the world of this matrix."""
    for layer in layers:
        if (usual := layer.side.get(Marks, Marks()).facing) is not None:
            return facing(*(usual @ matrix[:3, :3].T))
    for layer in layers:
        if centerline := layer.find(Centerline):
            trunk = transform(matrix, centerline.trunk.points)
            chord = trunk[-1] - trunk[0]
            if np.linalg.norm(np.diff(trunk, axis=0), axis=1).sum() > _ARCHED * np.linalg.norm(chord):
                top = trunk[np.argmax(np.linalg.norm(trunk[:, None] - trunk[[0, -1]], axis=2).sum(axis=1))]
                return facing(chord, top - trunk[[0, -1]].mean(axis=0))  # On its ends, the inlet to the left.
    mesh = layers[0].mesh
    turn = upright(transform(matrix, mesh.vertices[np.isfinite(mesh.vertices).all(axis=1)]))
    faces_away = turn[:, 1] @ matrix[:3, :3] @ (mesh.face_areas @ mesh.face_normals) / scale_of(matrix)
    return turn * [-1, -1, 1] if faces_away > _OPEN * mesh.area else turn


def reference_of(cohort: Cohort) -> Layer | None:
    """The prototype or template: the surface of no case that a step has handed on to the others."""
    handed = [cohort.results.get(key) for key in ("prototypemesh", "templatemesh")]
    return next((cohort.shared[i] for i in handed if i in cohort.shared), None)


def cohort_turn(cohort: Cohort) -> Floats | None:
    """The usual view of the superimposed cases, as columns. None if no step has given them one frame."""
    case = next((case for case in cohort.cases if case.included), None)
    drawn = case and not case.source.files  # From a model, in whose frame it lies.
    if not case or not (cohort.shared or drawn) or len(case.source.files) > 1:
        return None
    work, result = cohort.folder.work, cohort.current_layer(case)
    first = case.first.layer(case.first.current, work)
    kin = [layer for i in sorted(case.scene.layers) if (layer := case.scene.layer(i, work)).case]
    layers = [layer for layer in [result, first, *kin] if layer.case and is_surface(layer)]
    return turn_of(layers, result.matrix) if layers else None
