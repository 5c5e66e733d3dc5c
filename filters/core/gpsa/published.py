"""The iteration of Pomidor et al. 2016."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shapefilters.core import icp
from shapefilters.core.arrays import Matrix
from shapefilters.core.compute import Map, thread_map
from shapefilters.core.gpsa.analysis import Analysis
from shapefilters.core.gpsa.fit import Fit
from shapefilters.core.gpsa.poses import turn_of
from shapefilters.core.gpsa.specimen import Specimen, placed
from shapefilters.core.gpsa.survey import Survey
from shapefilters.core.gpsa.update import PublishedRule
from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.generalised import spread
from shapefilters.core.procrustes.metric import surface_metric
from shapefilters.core.transform import compose, resizing

_MOST_ROUNDS = 3  # The paper found that more change nothing.
_SETTLED = 1e-4  # Of the radius.


def _superimposed(prototype: icp.Surface, task: tuple[Mesh, Matrix]) -> Matrix:
    """A mesh's pose, improved by the paper's symmetric ICP."""
    return icp.align_as_published(icp.Surface(placed(*task)), prototype, start=np.eye(4)).matrix @ task[1]


def _matched(prototype: Mesh, specimen: Specimen, pose: Matrix) -> Fit:
    match = PublishedRule(prototype).match(placed(specimen.mesh, pose)).transformed(np.linalg.inv(pose))
    return Fit(pose, match.vertices, match.observed, specimen.size, [])


def analyse_as_published(
    specimens: Sequence[Specimen], survey: Survey, *, remove_size: bool, map: Map = thread_map
) -> Analysis:
    """Every vertex counts alike, so the size that is removed is the RMS radius of the vertices."""
    meshes = [specimen.mesh for specimen in specimens]
    sizes = factors = [specimen.size for specimen in specimens]
    if remove_size:
        factors = [np.mean([sizes[i] for i in survey.voters]) / spread(mesh.vertices) for mesh in meshes]
    poses = [resizing(factor) @ turn_of(pose) for factor, pose in zip(factors, survey.poses, strict=True)]
    prototype, changes = placed(meshes[survey.start], poses[survey.start]), []
    for _ in range(_MOST_ROUNDS):
        poses = map(partial(_superimposed, icp.Surface(prototype)), zip(meshes, poses, strict=True))
        rule = PublishedRule(prototype)
        prototype = rule.mean(rule.match(placed(meshes[i], poses[i])) for i in survey.voters)
        changes.append(surface_metric(rule.prototype, prototype, published=True))
        if changes[-1] < _SETTLED * prototype.radius:
            break

    fits = map(lambda i: _matched(prototype, specimens[i], poses[i]), range(len(meshes)))
    found = zip(fits, survey.doubts, survey.rivals, strict=True)
    return Analysis(
        prototype, [replace(fit, doubts=doubts, rival=rival) for fit, doubts, rival in found], changes
    )


def fit_as_published(prototype: Mesh, specimen: Specimen, pose: Matrix, *, remove_size: bool) -> Fit:
    """The fit to a specimen that had no part in the prototype, given its rough pose on that."""
    factor = spread(prototype.vertices) / spread(specimen.mesh.vertices) if remove_size else specimen.size
    start = compose(factor * turn_of(pose)[:3, :3], prototype.centroid)
    return _matched(prototype, specimen, _superimposed(icp.Surface(prototype), (specimen.mesh, start)))
