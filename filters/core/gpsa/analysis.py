"""The whole iteration: match the prototype with every specimen, move it to their mean, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapefilters.core.arrays import Mask, Matrix, Points, dots
from shapefilters.core.backends.batches import Job, batch_map
from shapefilters.core.compute import Map
from shapefilters.core.gpsa.specimen import Specimen, placed
from shapefilters.core.gpsa.survey import Survey
from shapefilters.core.gpsa.tidy import uncrossed
from shapefilters.core.gpsa.update import ElasticRule, Match
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.search import Tree
from shapefilters.core.transform import resizing, transform

_SETTLED = 0.04  # In radii. After a smaller change than this, the next one is below the fits' own error.
_MOST_DRAFTS = 4
_FEWEST, _MOST = 2_000, 100_000  # Vertices of a prototype, unless the user asks for a number.


@dataclass(frozen=True)
class Analysis:
    """The prototype is centred, and lies as the standard starting specimen does."""

    prototype: Mesh
    matrices: Sequence[Matrix]  # From each standard specimen to the prototype.
    vertices: list[Points]  # The prototype's, on each standard specimen.
    observed: list[Mask]
    changes: list[float]  # How far each round moved the prototype.


def usual_vertex_count(specimens: Sequence[Specimen]) -> int:
    """A vertex count that makes an even mesh as fine as the specimens.

    Decimation crowds a scan's vertices on its detail, so this goes by the shorter edges of a usual one.
    """
    usual = sorted(specimens, key=lambda specimen: len(specimen.mesh.vertices))[len(specimens) // 2].mesh
    count, edge = len(usual.vertices), np.percentile(usual.edge_lengths, 25)
    return int(np.clip(np.clip(2 * usual.area / (np.sqrt(3) * edge**2), count, 2 * count), _FEWEST, _MOST))


def _in_spatial_order(mesh: Mesh) -> Mesh:
    """Neighbours in space become neighbours in memory, which makes every later pass over them quicker."""
    order = Tree(mesh.vertices).order
    faces = np.argsort(order)[mesh.faces]
    return Mesh(mesh.vertices[order], faces[np.argsort(faces[:, 0], kind="stable")])


def onto(prototype: Mesh, vertices: Points, observed: Mask, motion: Matrix) -> Matrix:
    """A motion, and then the rigid one that lays the observed vertices on the prototype's, by their areas."""
    weights = prototype.weights * np.maximum(observed, 1e-6)
    return fit_rigid(transform(motion, vertices), prototype.vertices, weights=weights) @ motion


def _matched(rule: ElasticRule, task: tuple[Mesh, Matrix]) -> Job[tuple[Match, Matrix]]:
    """A standard specimen's match, and the pose that lays that match on the prototype at radius 1."""
    mesh, pose = task
    match = yield from rule.matching(placed(mesh, pose))
    # The match spans the specimen's holes, so they do not alter this size.
    resized = resizing(1 / rule.prototype.with_vertices(match.vertices).radius) @ pose
    match = match.transformed(np.linalg.inv(pose))
    return match, onto(rule.prototype, match.vertices, match.observed, resized)


def sizes_of(
    specimens: Sequence[Specimen], voters: Sequence[int], remove_size: bool
) -> tuple[float, list[float]]:
    """The mean size, and the size that each specimen is to have."""
    mean = float(np.mean([specimens[i].size for i in voters]))
    return mean, [mean if remove_size else specimen.size for specimen in specimens]


def analyse(
    specimens: Sequence[Specimen],
    survey: Survey,
    *,
    remove_size: bool,
    vertex_count: int,
    device: str = "cpu",
    map: Map = batch_map,
) -> Analysis:
    """Quick drafts free the prototype from the starting specimen. A last, full round gives the result."""
    prototype = start = _in_spatial_order(remesh(specimens[survey.start].mesh, vertex_count))
    poses, changes = tuple(survey.turns), []
    meshes, draft = [specimen.mesh for specimen in specimens], True
    while True:
        rule, tasks = ElasticRule(prototype, draft, device), zip(meshes, poses, strict=True)
        matched = rule.batched(partial(_matched, rule), max(len(mesh.vertices) for mesh in meshes))
        matches, poses = zip(*map(matched, tasks), strict=True)
        mean = rule.mean(matches[i].transformed(poses[i]) for i in survey.voters)
        prototype = mean.with_vertices((mean.vertices - mean.centroid) / mean.radius)
        steps = prototype.vertices - rule.prototype.vertices
        changes.append(float(np.sqrt(prototype.weights @ dots(steps, steps))))
        if not draft:
            break
        draft = changes[-1] > _SETTLED and len(changes) < _MOST_DRAFTS

    mean_size, sizes = sizes_of(specimens, survey.voters, remove_size)
    # The fits' own radii differ from 1 where specimens are coarse, or reach further than the prototype.
    fitted = float(np.mean([prototype.with_vertices(matches[i].vertices).radius for i in survey.voters]))
    prototype = uncrossed(prototype, start).transformed(resizing(mean_size * fitted))
    matrices = [
        onto(prototype, match.vertices, match.observed, resizing(size) @ turn)
        for match, size, turn in zip(matches, sizes, survey.turns, strict=True)
    ]
    vertices, observed = [m.vertices for m in matches], [m.observed for m in matches]
    return Analysis(prototype, matrices, vertices, observed, [mean_size * change for change in changes])
