"""The iteration of Pomidor et al. 2016."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from shapefilters.core import icp
from shapefilters.core.arrays import Matrix
from shapefilters.core.compute import Map, thread_map
from shapefilters.core.gpsa.analysis import Analysis, sizes_of
from shapefilters.core.gpsa.specimen import Specimen, placed
from shapefilters.core.gpsa.survey import Survey
from shapefilters.core.gpsa.update import Match, PublishedRule
from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.generalised import spread
from shapefilters.core.procrustes.metric import surface_metric
from shapefilters.core.transform import resizing

_MOST_ROUNDS = 3  # The paper found that more change nothing.
_SETTLED = 1e-4  # Of the radius.


def superimposed(prototype: icp.Surface, task: tuple[Mesh, Matrix]) -> Matrix:
    """A mesh's pose, improved by the paper's symmetric ICP."""
    return icp.align_as_published(icp.Surface(placed(*task)), prototype, start=np.eye(4)).matrix @ task[1]


def analyse_as_published(
    specimens: Sequence[Specimen], survey: Survey, *, remove_size: bool, map: Map = thread_map
) -> Analysis:
    """Every vertex counts alike, so the size that is removed is the RMS radius of the vertices."""
    meshes = [specimen.mesh for specimen in specimens]
    _, sizes = sizes_of(specimens, survey.voters, remove_size)
    if remove_size:
        sizes = [size / spread(mesh.vertices) for size, mesh in zip(sizes, meshes, strict=True)]
    poses = [resizing(size) @ turn for size, turn in zip(sizes, survey.turns, strict=True)]
    prototype, changes = placed(meshes[survey.start], poses[survey.start]), []
    for _ in range(_MOST_ROUNDS):
        poses = map(partial(superimposed, icp.Surface(prototype)), zip(meshes, poses, strict=True))
        rule = PublishedRule(prototype)
        prototype = rule.mean(rule.match(placed(meshes[i], poses[i])) for i in survey.voters)
        changes.append(surface_metric(rule.prototype, prototype, published=True))
        if changes[-1] < _SETTLED * prototype.radius:
            break

    def matched(i: int) -> Match:
        return (
            PublishedRule(prototype).match(placed(meshes[i], poses[i])).transformed(np.linalg.inv(poses[i]))
        )

    matches = map(matched, range(len(meshes)))
    return Analysis(prototype, poses, [m.vertices for m in matches], [m.observed for m in matches], changes)
