"""Laying a finished prototype on a specimen that had no part in it."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core import icp
from shapefilters.core.arrays import Mask, Matrix, Points
from shapefilters.core.backends.batches import Job
from shapefilters.core.gpsa import doubts
from shapefilters.core.gpsa.analysis import onto
from shapefilters.core.gpsa.placement import CohortReference
from shapefilters.core.gpsa.published import superimposed
from shapefilters.core.gpsa.specimen import Specimen, placed
from shapefilters.core.gpsa.update import ElasticRule, PublishedRule
from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.generalised import spread
from shapefilters.core.transform import resizing, transform


@dataclass(frozen=True)
class PrototypeFit:
    matrix: Matrix  # From the standard specimen to the prototype.
    vertices: Points  # The prototype's, on the standard specimen.
    observed: Mask
    doubts: list[str]


class PrototypeFitter:
    """A prototype, prepared for any number of specimens. Threads can share it."""

    def __init__(self, prototype: Mesh, *, published: bool, pooled: bool, device: str = "cpu") -> None:
        self.prototype, self.published, self.pooled = prototype, published, pooled
        standard = Specimen.of(prototype)
        self.reference, self.from_standard = CohortReference(standard), np.linalg.inv(standard.standardising)
        self.rule = PublishedRule(prototype) if published else ElasticRule(prototype, device=device)

    def fitting(self, specimen: Specimen, *, remove_size: bool) -> Job[PrototypeFit]:
        """Find a specimen's pose, judge it as a cohort's are judged, and match the prototype with it."""
        prototype, ratio = self.prototype, specimen.size / self.prototype.radius
        place = self.reference.place(specimen, reflection=True)
        mirrored = place.reflected and not self.pooled
        found = doubts.of_size(ratio) + doubts.of_placement(
            place, mirrored=mirrored, symmetric=self.reference.symmetric
        )
        if mirrored:
            place = self.reference.place(specimen, reflection=False)
        pose = self.from_standard @ place.rotation
        sized = pose @ resizing(1 if remove_size else ratio)
        if self.published:
            factor = spread(prototype.vertices) / prototype.radius / spread(specimen.mesh.vertices)
            start = sized @ resizing(factor) if remove_size else sized
            pose = superimposed(icp.Surface(prototype), (specimen.mesh, start))
        match = yield from self.rule.matching(placed(specimen.mesh, pose))
        vertices = transform(np.linalg.inv(pose), match.vertices)
        matrix = pose if self.published else onto(prototype, vertices, match.observed, sized)
        return PrototypeFit(matrix, vertices, match.observed, found)
