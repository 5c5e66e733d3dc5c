"""The pose of one specimen on another, and how far it can be trusted."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shapefilters.core import icp
from shapefilters.core.arrays import Matrix
from shapefilters.core.compute import thread_map
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.gpsa.specimen import MIRROR, Specimen, placed
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.transform import compose, is_reflection, scale_of, transform

CLEARLY = 1.25  # By chance, one side of a symmetric skull or bone scores up to 10% better than the other.
_BILATERAL = 0.05  # The score of a mirror image on its original: 0.035 for skulls, 0.12 for molars.
_FAR = 3.0  # A part is lacking where the gap is so many times the specimen's own usual gap,
_LEAST_GAP = 0.1  # and at least this, in radii.
_PROBES = 1024
_MOST_STRETCH = 2.5  # The largest ratio between two stretches that leaves the anatomy the same.
_USUALLY_LACKING = 0.12  # Whole bones and teeth lack up to this share of each other.

# Few samples do for a pose that an elastic fit starts from.
_align = partial(icp.align, model="similarity", samples=256)


@dataclass(frozen=True)
class Placement:
    matrix: Matrix  # From the specimen to the reference. It may scale, stretch and reflect.
    certainty: float  # How many times worse the next best pose scores,
    handedness: float  # and the best pose of the other side.
    lacking: float  # The share of the reference that the specimen has nothing near.

    @property
    def reflected(self) -> bool:
        return is_reflection(self.matrix)

    @property
    def rotation(self) -> Matrix:
        """The turn alone, which leaves standard specimens centred on each other."""
        left, _, right = np.linalg.svd(self.matrix[:3, :3])
        return compose(left @ right)

    def then(self, onward: "Placement") -> "Placement":
        """The placement on whatever the reference itself was placed on."""
        return replace(self, matrix=onward.matrix @ self.matrix)


def _surface(specimen: Specimen, matrix: Matrix = np.eye(4)) -> icp.Surface:  # noqa: B008
    return icp.Surface(placed(specimen.mesh, matrix))


def _better_side(proper: icp.Fit, mirrored: icp.Fit) -> icp.Fit:
    if CLEARLY * mirrored.score < proper.score:
        return replace(mirrored, rival=proper.rival, mirror=proper.score)
    return replace(proper, mirror=mirrored.score)


class Reference:
    """A specimen that others are placed on. Threads can share it."""

    def __init__(self, specimen: Specimen) -> None:
        self.specimen, self.surface = specimen, _surface(specimen)

    def _seeded(self, specimen: Specimen, source: icp.Surface, reflection: bool) -> icp.Fit | None:
        """The fit from the landmarks that both have, if those fix a pose."""
        ours, theirs = specimen.landmarks, self.specimen.landmarks
        if ours is None or theirs is None or len(ours) != len(theirs):
            return None
        if (both := np.isfinite(ours + theirs).all(axis=1)).sum() < 3:
            return None
        hands = [np.eye(4), MIRROR] if reflection else [np.eye(4)]
        try:
            starts = [fit_rigid(transform(h, ours[both]), theirs[both], scaling=True) @ h for h in hands]
        except DegenerateInput:
            return None
        fits = [_align(source, self.surface, start=start) for start in starts]
        return _better_side(*fits) if reflection else fits[0]

    def _searched(self, source: icp.Surface, reflection: bool) -> icp.Fit:
        return _align(source, self.surface, reflection=reflection)

    def _lacking(self, source: icp.Surface, matrix: Matrix) -> float:
        ours, theirs = source.samples.spread(_PROBES).points, self.surface.samples.spread(_PROBES).points
        usual = float(np.percentile(self.surface.exact.tree.nearest(transform(matrix, ours)).distance, 75))
        gaps = source.exact.tree.nearest(transform(np.linalg.inv(matrix), theirs)).distance * scale_of(matrix)
        return float(np.mean(gaps > max(_FAR * usual, _LEAST_GAP)))

    def place(self, specimen: Specimen, *, reflection: bool) -> Placement:
        """The best pose: from landmarks if both have them, and else from a search."""
        source = _surface(specimen)
        fit = self._seeded(specimen, source, reflection) or self._searched(source, reflection)
        lacking = self._lacking(source, fit.matrix)
        if fit.rival < CLEARLY * fit.score or lacking > _USUALLY_LACKING:
            # Other proportions, as of another genus, look like either fault until the fit may stretch.
            free = _align(source, self.surface, model="affine", reflection=reflection)
            clear = CLEARLY * free.score < min(fit.score, free.rival)
            if clear and np.linalg.cond(free.matrix[:3, :3]) < _MOST_STRETCH:
                fit, lacking = free, self._lacking(source, free.matrix)
        return Placement(fit.matrix, fit.rival / fit.score, fit.mirror / fit.score, lacking)


class CohortReference(Reference):
    """A reference for many, which first learns its own symmetries."""

    def __init__(self, specimen: Specimen) -> None:
        super().__init__(specimen)
        own, mirrored = thread_map(
            partial(_align, reference=self.surface), [self.surface, _surface(specimen, MIRROR)]
        )
        self.symmetric = own.rival < CLEARLY * own.score  # Some turn leaves it as it was.
        self._mirroring = mirrored.matrix @ MIRROR if mirrored.score < _BILATERAL else None

    def _searched(self, source: icp.Surface, reflection: bool) -> icp.Fit:
        if self.symmetric:  # Only the pose that the files came in can tell one from another.
            return _align(source, self.surface, prefer=np.eye(4))
        if self._mirroring is None or not reflection:
            return super()._searched(source, reflection)
        proper = _align(source, self.surface)  # The other side's best pose then needs no search.
        return _better_side(proper, _align(source, self.surface, start=self._mirroring @ proper.matrix))
