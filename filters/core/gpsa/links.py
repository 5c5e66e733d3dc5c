"""All that speaks for the pose of one specimen on another: their surfaces, landmarks, and files."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapefilters.core.arrays import Floats
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.gpsa.poses import Poses, alike, bent, search, settled
from shapefilters.core.gpsa.sketch import Sketch
from shapefilters.core.gpsa.specimen import MIRROR, Specimen
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.registration.steering import are_mirrored
from shapefilters.core.transform import transform

# Differences between costs:
CLEARLY = 0.25  # By chance, one side of a symmetric skull or bone costs up to so much less than the other.
_CONTRADICTED = 0.5  # Landmarks that lead to a pose so much worse than the surfaces' own were mixed up.
# The usual difference between the sides is 0.5 for tali, 0.1 for patellae and 0.02 for skulls. Between these
# two limits, an anatomy has sides unless a specimen is more like its own mirror image than like the others.
_FAINTLY_SIDED, _SIDED = 0.045, 0.12


class Link(NamedTuple):
    """The poses of one specimen on another."""

    poses: Poses
    given: bool  # Whether landmarks or the files chose them, so that each side has one at most.

    @property
    def handedness(self) -> float:
        """How much more the worse side costs."""
        costs, reflected = self.poses.costs, self.poses.reflected
        return abs(costs[reflected].min(initial=np.inf) - costs[~reflected].min(initial=np.inf))

    def favouring_its_side(self) -> "Link":
        """For an anatomy without sides: only a mirror image that is clearly better is then taken."""
        return Link(Poses(self.poses.matrices, self.poses.costs + CLEARLY * self.poses.reflected), self.given)


def seeds(source: Specimen, reference: Specimen) -> Floats:
    """(k, 4, 4) a pose for each side that the landmarks of both allow, or none if those fix no pose."""
    ours, theirs = source.landmarks, reference.landmarks
    if ours is None or theirs is None or len(ours) != len(theirs):
        return np.empty((0, 4, 4))
    if (both := np.isfinite(ours + theirs).all(axis=1)).sum() < 3:
        return np.empty((0, 4, 4))
    try:
        ours, theirs = ours[both], theirs[both]
        hands = [h for h in (np.eye(4), MIRROR) if not are_mirrored(transform(h, ours), theirs)]
        return np.array([fit_rigid(transform(h, ours), theirs, scaling=True) @ h for h in hands])
    except DegenerateInput:
        return np.empty((0, 4, 4))


def is_symmetric(sketch: Sketch) -> bool:
    """Whether some turn leaves a shape as it was."""
    costs = np.sort(bent(sketch, sketch, search(sketch, sketch, (False,))).costs)
    return len(costs) > 1 and costs[1] - costs[0] < CLEARLY


def has_sides(pairs: Sequence[tuple[Sketch, Sketch]]) -> bool:
    """Whether an anatomy has a left and a right, given pairs of specimens that are no close relatives."""
    links = [Link(bent(a, b, search(a, b)), False) for a, b in pairs]
    handedness = np.median([found.handedness for found in links])
    if not _FAINTLY_SIDED < handedness < _SIDED:
        return bool(handedness >= _SIDED)
    on_itself = np.median([mirror_cost(sketch) for sketch, _ in pairs])
    return bool(on_itself > np.median([found.poses.costs.min() for found in links]) - _SIDED)


def mirror_cost(sketch: Sketch) -> float:
    """The cost of a shape's mirror image on itself."""
    return float(bent(sketch, sketch, search(sketch, sketch, (True,))).costs.min())


def link(source: Specimen, reference: Specimen, *, symmetric: bool) -> Link:
    """The poses that landmarks lead to, or else the files' own if the shape is `symmetric`, or else all."""
    ours, theirs, starts = source.sketch, reference.sketch, seeds(source, reference)
    free = bent(ours, theirs, search(ours, theirs))
    if symmetric and not len(starts):
        starts = np.eye(4)[None]
    if len(starts):
        given = bent(ours, theirs, settled(ours, theirs, starts))
        kept = alike(given.matrices, starts).diagonal() & (given.costs < free.costs.min() + _CONTRADICTED)
        if kept.any():
            return Link(given.at(kept), True)
    return Link(free, False)
