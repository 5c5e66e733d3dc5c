"""One update of the prototype: where each of its vertices lies on each specimen, and the mean of those."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Mask, Matrix, Points
from shapefilters.core.backends.batches import Fitter, Job, batch_map
from shapefilters.core.backends.devices import Work, backend_for, checked_device, chosen_device
from shapefilters.core.compute import Map
from shapefilters.core.gpsa.contact import contact
from shapefilters.core.gpsa.elastic import DRAFT, FULL, NO_LANDMARKS, Elastic
from shapefilters.core.gpsa.tidy import uncrossed, unfolded
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.repair import repair, weld
from shapefilters.core.search import Tree
from shapefilters.core.transform import transform

_FIT = Work(0.35, 0.04)


def device_for(device: str, method: str, matches: int) -> str:
    """Where so many matches are made, given "auto" or a device. The published rule runs on the CPU alone."""
    checked_device(device)
    return chosen_device(device, _FIT, matches) if method == "default" else "cpu"


@dataclass(frozen=True)
class Match:
    """The prototype's vertices on one specimen."""

    smooth: Points  # Under a smooth deformation,
    vertices: Points  # and then on the surface.
    observed: Mask

    def transformed(self, matrix: Matrix) -> "Match":
        return Match(transform(matrix, self.smooth), transform(matrix, self.vertices), self.observed)


class ElasticRule(Fitter):
    """The default: each specimen is matched by an elastic fit, and has no say over its holes."""

    def __init__(
        self, prototype: Mesh, draft: bool = False, device: str = "cpu", outside: bool = False,
        anchors: Points = NO_LANDMARKS,
    ) -> None:  # fmt: skip
        self.prototype, self.draft, self.outside = prototype, draft, outside
        self.elastic = Elastic(prototype, DRAFT if draft else FULL, device, outside=outside, anchors=anchors)
        super().__init__(self.elastic.backend, len(prototype.vertices))

    def __reduce__(self) -> tuple[type, tuple]:
        elastic = self.elastic
        return ElasticRule, (self.prototype, self.draft, elastic.backend.name, self.outside, elastic.anchors)

    def matching(self, specimen: Mesh, landmarks: Points | None = None) -> Job[Match]:
        """A job, which can run side by side with others. The landmarks steer the anchors."""
        fitted = self.prototype.with_vertices((yield self.elastic.request(specimen, landmarks)))
        found = contact(fitted, specimen)
        observed = found.observed & self.elastic.matched
        offsets = found.offsets * observed[:, None]
        # A draft's matches are only averaged, so their own folds do no harm.
        offsets = offsets if self.draft else unfolded(fitted, offsets, ~observed)
        return Match(fitted.vertices, fitted.vertices + offsets, observed)

    def share(self, match: Match) -> float:
        """How much of the prototype's area that is compared was observed."""
        return float(
            self.prototype.weights @ match.observed / (self.prototype.weights @ self.elastic.matched)
        )

    def mean(self, matches: Iterable[Match]) -> Mesh:
        """Only the fine detail is averaged over the observed alone, so the rim of a hole leaves no step."""
        smooth, detail = np.zeros((2, *self.prototype.vertices.shape))
        votes, count = np.zeros(len(smooth)), 0
        for match in matches:
            smooth += match.smooth
            detail += (match.vertices - match.smooth) * match.observed[:, None]
            votes, count = votes + match.observed, count + 1
        base = self.prototype.with_vertices(smooth / count)
        detail /= np.maximum(votes, 1)[:, None]
        return base.with_vertices(base.vertices + unfolded(base, detail, votes == 0))


class PublishedRule(Fitter):
    """The paper's: each vertex goes to the mean of its nearest vertices."""

    def __init__(self, prototype: Mesh) -> None:
        super().__init__(backend_for("cpu"), len(prototype.vertices))
        self.prototype = prototype

    def match(self, specimen: Mesh) -> Match:
        vertices = specimen.vertices[Tree(specimen.vertices).nearest(self.prototype.vertices).index]
        return Match(vertices, vertices, np.ones(len(vertices), bool))

    def matching(self, specimen: Mesh) -> Job[Match]:
        """`match` as a job that shares nothing with others."""
        yield from ()
        return self.match(specimen)

    def mean(self, matches: Iterable[Match]) -> Mesh:
        """Vertices with the same neighbours become one, and the faces between them go."""
        merged = weld(Mesh(np.mean([match.vertices for match in matches], axis=0), self.prototype.faces))
        a, b, c = merged.faces.T
        return Mesh(merged.vertices, merged.faces[(a != b) & (b != c) & (c != a)])


def updated(
    prototype: Mesh, specimens: Sequence[Mesh], *, device: str = "cpu", map: Map = batch_map
) -> tuple[Mesh, list[float]]:
    """The prototype at the mean of specimens that lie on it, and the share of it that each covers.

    None of the meshes needs to be repaired, and the prototype keeps its faces.
    """
    surface = repair(prototype)
    rule = ElasticRule(surface, device=device)

    def matching(mesh: Mesh) -> Job[Match]:
        return (yield from rule.matching(repair(Mesh(mesh.vertices, mesh.faces))))

    matches = map(rule.batched(matching, max(len(mesh.vertices) for mesh in specimens)), specimens)
    steps = uncrossed(rule.mean(matches), surface).vertices - surface.vertices
    if surface.vertices is not prototype.vertices:
        steps = steps[Tree(surface.vertices).nearest(np.nan_to_num(prototype.vertices)).index]
    shares = [float(surface.weights @ match.observed) for match in matches]
    return prototype.with_vertices(prototype.vertices + steps), shares
