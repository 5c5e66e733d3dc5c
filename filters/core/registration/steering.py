"""Registration that landmarks steer.

The landmarks give the pose. After a fit, the surface is pushed so that they meet their partners, and is
then laid on the target again. How far a push reaches is learnt from the misses: far where they agree
with their neighbours, as when a smooth wall has slid, and not far where each is its own.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from shapefilters.core.arrays import Floats, Points, lengths
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.landmarks import carried
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.registration.settings import PublishedSettings, Settings
from shapefilters.core.registration.surface import PreparedMesh
from shapefilters.core.registration.template import Registration, Template
from shapefilters.core.transform import transform

_PUSHES = 2  # The first leaves a fifth of each miss, and the second a tenth.
_REACHES = (0.3, 0.6, 1.2, 2.4)  # In mean distances from a landmark to its nearest.
_NOISE = 1e-3  # Lets landmarks that nearly coincide disagree.
_SETTLING = 2  # So many of the last stages lay a pushed surface down, and hardly slide it.
_COPLANAR = 0.01  # In radii. Landmarks in one plane fit either way, and miss by less.
_FOLDS, _FEWEST = 4, 5  # Of cross-validation, so that three or more landmarks steer each fit.


def _push(points: Points, knots: Points, offsets: Points, radius: float) -> Points:
    """At some points, the Matérn-3/2 Gaussian process through the offsets that has the likeliest reach."""

    def covariance(at: Points, reach: float) -> Floats:
        distances = np.sqrt(3) / reach * np.column_stack([lengths(at - knot) for knot in knots])
        return (1 + distances) * np.exp(-distances)

    def fitted(reach: float) -> tuple[float, float, Floats]:
        prior = covariance(knots, reach) + _NOISE * np.eye(len(knots))
        weights = np.linalg.solve(prior, offsets)
        variance = np.vdot(weights, offsets) + np.finfo(float).tiny
        return len(knots) * np.log(variance) + np.linalg.slogdet(prior)[1], reach, weights

    spacing = min(np.sort(lengths(knots[:, None] - knots), axis=1)[:, 1].mean(), radius) + _NOISE * radius
    _, reach, weights = min((fitted(share * spacing) for share in _REACHES), key=lambda option: option[0])
    return covariance(points, reach) @ weights


def _settling(settings: Settings | PublishedSettings) -> Settings | PublishedSettings:
    if isinstance(settings, PublishedSettings):
        return replace(settings, scales=settings.scales[-1:])
    first, *others = settings.stages[-_SETTLING:]
    return replace(settings, stages=(replace(first, search=first.steps), *others))


def steered(
    source: Mesh,
    target: PreparedMesh,
    landmarks: Points,
    goals: Points,
    settings: Settings | PublishedSettings,
    *,
    ends: NamedEnds | None = None,
    device: str = "cpu",
    align: bool = True,
) -> Registration:
    """Lay the source on the target so that its (k, 3) landmarks, three or more, come to the target's `goals`.

    Each set is in its own mesh's frame and unit. Without `align`, the source starts from where it is.
    """
    pose = fit_rigid(landmarks, goals, scaling=True) if align else np.eye(4)
    ends = ends and replace(ends, centres=transform(pose, ends.centres))
    fit = Template(source.transformed(pose), settings, ends=ends, device=device).register(target, align=False)
    for _ in range(_PUSHES):
        (reached,) = carried(landmarks, source, [fit.vertices])
        pushed = fit.vertices + _push(fit.vertices, reached, goals - reached, target.mesh.radius)
        template = Template(source.with_vertices(pushed), _settling(settings), device=device)
        again = template.register(target, align=False)
        fit = replace(fit, vertices=again.vertices, surface=again.surface, loss=np.r_[fit.loss, again.loss])
    return fit


def are_mirrored(landmarks: Points, goals: Points, margin: float = 2.0) -> bool:
    """Whether (k, 3) landmarks fit their goals `margin` times as closely when mirrored."""
    as_given, mirrored = (
        lengths(transform(fit_rigid(points, goals, scaling=True), points) - goals).mean()
        for points in (landmarks, -landmarks)
    )
    return bool(as_given > max(margin * mirrored, _COPLANAR * Mesh(goals).radius))


def misses(source: Mesh, fitted: Points, landmarks: Points, goals: Points) -> Floats:
    """(k,) how far the source's landmarks land from their goals, in the target's unit."""
    return lengths(carried(landmarks, source, [fitted])[0] - goals)


def cross_validated(
    source: Mesh, fit: Callable[[Points, Points], Registration], landmarks: Points, goals: Points
) -> Floats:
    """(k,) `misses`, each in a fit that the landmark did not steer. NaN with fewer than five landmarks."""
    found, fold = np.full(len(goals), np.nan), np.arange(len(goals)) % _FOLDS
    for held in (fold == k for k in range(_FOLDS if len(goals) >= _FEWEST else 0)):
        with suppress(DegenerateInput):  # The others lie on a line.
            fitted = fit(landmarks[~held], goals[~held]).vertices
            found[held] = misses(source, fitted, landmarks[held], goals[held])
    return found
