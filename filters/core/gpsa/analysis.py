"""The whole iteration: match the prototype with every specimen, move it to their mean, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from shapefilters.core.arrays import Matrix, Points, dots
from shapefilters.core.backends.batches import Job, batch_map
from shapefilters.core.compute import Map
from shapefilters.core.errors import BadInput
from shapefilters.core.gpsa import doubts, steering
from shapefilters.core.gpsa.elastic import NO_LANDMARKS, feature_size
from shapefilters.core.gpsa.fit import Fit
from shapefilters.core.gpsa.fitter import PrototypeFitter
from shapefilters.core.gpsa.specimen import MIRROR, Specimen, placed
from shapefilters.core.gpsa.survey import Survey, evenly
from shapefilters.core.gpsa.tidy import uncrossed
from shapefilters.core.gpsa.update import ElasticRule, Match
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.procrustes.generalised import fit_to_mean, spread
from shapefilters.core.procrustes.missing import filled
from shapefilters.core.search import Tree
from shapefilters.core.transform import is_reflection, resizing, transform

_SETTLED = 0.06  # In radii. After a smaller change than this, the next one is below the fits' own error.
_DRAFTED = 16, 32, 32, 32  # Specimens in each round. More would move a prototype by less than `_SETTLED`.
_FEWEST, _MOST = 2_000, 100_000  # Vertices of a prototype, unless the user asks for a number.
_AMPLE = 50_000  # More than so many carry landmarks no better.
_SPANNED = 0.25  # In `feature_size`: so far from what was seen, the fit is a better guess than the cohort.


@dataclass(frozen=True)
class Analysis:
    """The prototype is centred, and lies as the standard starting specimen does."""

    prototype: Mesh
    fits: list[Fit]
    changes: list[float]  # How far each round moved the prototype.
    # For each steered specimen, the cross-validated transfer error, in the standard specimen's unit.
    held_out: dict[int, float] = field(default_factory=dict)


def usual_vertex_count(specimens: Sequence[Specimen]) -> int:
    """A vertex count that makes an even mesh as fine as the specimens.

    Decimation crowds a scan's vertices on its detail, so this goes by the shorter edges of a usual one.
    """
    usual = sorted(specimens, key=lambda specimen: len(specimen.mesh.vertices))[len(specimens) // 2].mesh
    count, edge = len(usual.vertices), np.percentile(usual.edge_lengths, 25)
    even = min(2 * usual.area / (np.sqrt(3) * edge**2), 2 * count, _AMPLE)
    return int(np.clip(max(even, count), _FEWEST, _MOST))


def _in_spatial_order(mesh: Mesh) -> Mesh:
    """Neighbours in space become neighbours in memory, which makes every later pass over them quicker."""
    order = Tree(mesh.vertices).order
    faces = np.argsort(order)[mesh.faces]
    return Mesh(mesh.vertices[order], faces[np.argsort(faces[:, 0], kind="stable")])


def _drafted(rule: ElasticRule, task: tuple[Mesh, Matrix]) -> Job[tuple[Match, Matrix, list[str]]]:
    """A standard specimen's match, the pose that lays what it shows on the prototype, and any doubts."""
    mesh, pose = placed(*task), task[1]
    match = yield from rule.matching(mesh)
    seen = match.observed if rule.share(match) > doubts.LEAST_OBSERVED else None
    onward = fit_to_mean(match.vertices, rule.prototype.vertices, observed=seen, scaling=True)
    return match.transformed(np.linalg.inv(pose)), onward @ pose, doubts.of_match(rule, match, mesh)


def _drafts(
    prototype: Mesh, tasks: list[tuple[Specimen, Matrix]], outside: bool, device: str, map: Map
) -> tuple[ElasticRule, list[tuple[Match, Matrix, list[str]]]]:
    rule = ElasticRule(prototype, True, device, outside)
    posed = [(specimen.compared(outside), pose) for specimen, pose in tasks]
    return rule, map(rule.batched(partial(_drafted, rule), max(len(m.vertices) for m, _ in posed)), posed)


def _prototype(
    specimens: Sequence[Specimen], survey: Survey, vertex_count: int, device: str, map: Map
) -> tuple[Mesh, list[Matrix], list[float]]:
    """Quick drafts free the prototype from the starting specimen, and bring it to the mean size.

    Also each standard specimen's rough pose on it, and how far each draft moved it.
    """
    prototype = start = _in_spatial_order(remesh(specimens[survey.start].mesh, vertex_count))
    poses, changes = list(survey.poses), []
    by_size = sorted(survey.voters, key=lambda i: np.float32(specimens[i].size))
    for most in _DRAFTED:
        chosen = evenly(by_size, most)
        rule, drafts = _drafts(
            prototype, [(specimens[i], poses[i]) for i in chosen], survey.outside, device, map
        )
        matches = {}
        for i, (match, pose, found) in zip(chosen, drafts, strict=True):
            poses[i] = pose
            if not found or all(draft[2] for draft in drafts):
                matches[i] = match
        mean = rule.mean(match.transformed(poses[i]) for i, match in matches.items())
        prototype = mean.with_vertices((mean.vertices - mean.centroid) / mean.radius)
        steps = prototype.vertices - rule.prototype.vertices
        changes.append(float(np.sqrt(prototype.weights @ dots(steps, steps))))
        if changes[-1] < _SETTLED and most >= min(len(by_size), _DRAFTED[-1]):
            break
    prototype = uncrossed(prototype, start)
    ratio = np.mean([spread(match.vertices) for match in matches.values()]) / spread(prototype.vertices)
    factor = float(ratio * np.mean([specimens[i].size for i in by_size]))
    # A model file keeps this precision, and must give later specimens the very same fit.
    prototype = prototype.with_vertices((factor * prototype.vertices).astype(np.float32))
    return prototype, [resizing(factor) @ pose for pose in poses], [factor * change for change in changes]


def _completed(prototype: Mesh, fits: Sequence[Fit]) -> list[Points]:
    """The fits' vertices, with what a specimen lacks estimated from the sound ones."""
    hands = [MIRROR if is_reflection(fit.matrix) else np.eye(4) for fit in fits]
    shapes = filled(
        [transform(hand, fit.vertices) for hand, fit in zip(hands, fits, strict=True)],
        [fit.observed | (fit.share < doubts.LEAST_OBSERVED) for fit in fits],
        prototype.vertices,
        teachers=[i for i, fit in enumerate(fits) if not fit.doubts],
        reach=_SPANNED * feature_size(prototype),
    )
    return [transform(hand, shape) for hand, shape in zip(hands, shapes, strict=True)]


def analyse(
    specimens: Sequence[Specimen],
    survey: Survey,
    *,
    remove_size: bool,
    vertex_count: int,
    steer: bool = False,
    device: str = "cpu",
    map: Map = batch_map,
) -> Analysis:
    """Find the prototype, and lay it on every specimen as on any later one. Landmarks may `steer` that."""
    prototype, poses, changes = _prototype(specimens, survey, vertex_count, device, map)
    given = {i: points for i in survey.voters if steer and (points := specimens[i].landmarks) is not None}
    anchors: Points = NO_LANDMARKS
    guides: dict[int, Points] = {}
    if steer:
        if len(given) < 2:
            raise BadInput(
                "To steer, at least two usable specimens need landmarks. Give them as 'landmarks'."
            )
        _, drafts = _drafts(prototype, [(specimens[i], poses[i]) for i in given], survey.outside, device, map)
        anchors, usable = steering.on_prototype(
            prototype, [d[0].vertices for d in drafts], list(given.values())
        )
        guides = dict(zip(given, usable, strict=True))
    fitter = PrototypeFitter(prototype, anchors, survey.outside, device)
    fitting = fitter.rule.batched(fitter.fitting, max(len(specimen.mesh.vertices) for specimen in specimens))

    def refit(landmarks: Sequence[Points]) -> list[Points]:
        tasks = [(specimens[i], poses[i], points) for i, points in zip(guides, landmarks, strict=True)]
        return [fit.vertices for fit in map(fitting, tasks)]

    errors = steering.held_out_errors(prototype, list(guides.values()), refit).tolist() if steer else []
    fits = map(fitting, [(specimen, poses[i], guides.get(i)) for i, specimen in enumerate(specimens)])
    crushed = doubts.of_crushing(prototype, [fit.vertices for fit in fits])
    for i, fit in enumerate(fits):
        fits[i] = replace(fit, doubts=survey.doubts[i] + (fit.doubts or crushed[i]), rival=survey.rivals[i])
    for i, vertices in enumerate(_completed(prototype, fits)):
        fits[i] = fits[i].on(prototype.vertices, vertices, specimens[i].size, remove_size)
    return Analysis(prototype, fits, changes, dict(zip(guides, errors, strict=True)))
