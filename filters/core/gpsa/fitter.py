"""Laying a finished prototype on a specimen.

A cohort's own specimens and later ones take this one path, which no pose or order of vertices changes. So a
specimen that is projected on its own model gets its own scores.
"""

from dataclasses import replace

import numpy as np

from shapefilters.core.arrays import Matrix, Points
from shapefilters.core.backends.batches import Job
from shapefilters.core.compute import cached
from shapefilters.core.gpsa import doubts
from shapefilters.core.gpsa.consensus import Verdict, vote
from shapefilters.core.gpsa.elastic import NO_LANDMARKS
from shapefilters.core.gpsa.fit import Fit
from shapefilters.core.gpsa.links import is_symmetric, link, mirror_cost
from shapefilters.core.gpsa.poses import placed_near, polished
from shapefilters.core.gpsa.specimen import Specimen, mixed, placed
from shapefilters.core.gpsa.update import ElasticRule
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import is_reflection, transform

_BILATERAL = -3.85  # The cost of a mean skull's mirror image on itself is lower.


class PrototypeFitter:
    """A prototype and its (k, 3) landmarks, prepared for any number of specimens. Threads can share it.

    With `outside`, inner surfaces are left out. They are anyway if just one of a pair has them.
    """

    def __init__(
        self, prototype: Mesh, landmarks: Points = NO_LANDMARKS, outside: bool = False, device: str = "cpu"
    ) -> None:
        self.prototype, self.landmarks, self.outside, self.device = prototype, landmarks, outside, device
        self.reference = Specimen.of(prototype, landmarks)
        self.hidden, self.from_standard = self.reference.hidden, np.linalg.inv(self.reference.standardising)

    def __reduce__(self) -> tuple[type, tuple]:
        return PrototypeFitter, (self.prototype, self.landmarks, self.outside, self.device)

    @cached
    def rule(self) -> ElasticRule:
        return ElasticRule(self.prototype, False, self.device, self.outside, self.landmarks)

    @cached
    def _outer_rule(self) -> ElasticRule:
        return (
            self.rule
            if self.outside
            else ElasticRule(self.prototype, False, self.device, True, self.landmarks)
        )

    @cached
    def _symmetric(self) -> bool:
        return is_symmetric(self.reference.sketch)

    @cached
    def _sided(self) -> bool:
        return mirror_cost(self.reference.sketch) > _BILATERAL

    def judged(self, specimen: Specimen, *, pooled: bool, sided: bool = False) -> tuple[Verdict, list[str]]:
        """The pose on the prototype of a specimen that had no part in it, and any doubts.

        The anatomy has a left and a right if the prototype shows that, or if its cohort was `sided`.
        """
        sided, found = sided or self._sided, link(specimen, self.reference, symmetric=self._symmetric)
        verdict = vote([found if sided else found.favouring_its_side()])
        mirrored = is_reflection(verdict.matrix) and not pooled
        reasons = doubts.of_size(specimen.size / self.prototype.radius)
        reasons += doubts.of_pose(verdict, mirrored=mirrored, sided=sided)
        rival = None
        if verdict.rival is not None and verdict.margin(sided) < doubts.SURE:
            rival = np.linalg.inv(verdict.matrix) @ verdict.rival
        pose = verdict.matrix
        if mirrored:
            pose = placed_near(specimen.sketch, self.reference.sketch, pose, mirror=False)
        return replace(verdict, matrix=self.from_standard @ pose, rival=rival), reasons

    def fitting(self, task: tuple[Specimen, Matrix, Points | None]) -> Job[Fit]:
        """The fit to a standard specimen, given its rough pose, and any landmarks that are to steer."""
        (specimen, near, landmarks), goal = task, self.reference.sketch
        pose = placed_near(specimen.sketch, goal, self.reference.standardising @ near)
        pose = self.from_standard @ polished(specimen.sketch, goal, pose)
        outside = self.outside or mixed([self.hidden, specimen.hidden])
        rule, mesh = self._outer_rule if outside else self.rule, placed(specimen.compared(outside), pose)
        match = yield from rule.matching(mesh, None if landmarks is None else transform(pose, landmarks))
        vertices, found = transform(np.linalg.inv(pose), match.vertices), doubts.of_match(rule, match, mesh)
        return Fit(pose, vertices, match.observed, specimen.size, found, None, outside, rule.share(match))
