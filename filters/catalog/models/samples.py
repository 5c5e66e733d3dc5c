"""A model's shapes as valid surfaces, with their measures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapefilters.catalog.vessels.aorta_layers import identified
from shapefilters.core.arrays import Floats, Indices, Mask, Points, dots, lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.holes import close_holes, rim_centre
from shapefilters.core.mesh.quality import folds
from shapefilters.core.procrustes.generalised import spread
from shapefilters.core.registration.untangle import tangled_faces, untangled
from shapefilters.core.search.crossings import crossing_faces
from shapefilters.core.vessels.aorta import Aorta, Course
from shapefilters.core.vessels.carrying import CourseCarrier
from shapefilters.core.vessels.inlet import starts_at
from shapefilters.core.vessels.measures import measure
from shapefilters.core.vessels.openings import is_pinched, named_rims, with_flat_rims
from shapefilters.core.vessels.profile import profile_of
from shapefilters.core.vessels.tracing import trace_centerline
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document
from shapefilters.io.models import Study
from shapefilters.layers import Layer

_ROUNDS = 3  # Of mending and flattening, each of which may undo a little of the other.
_TOUCH_UP = 0.04  # In RMS radii, 2 mm on an aorta. A shape that must move more is another shape.
_TURNED = 0.01  # With this share of its edges reversed, a part has shrunk through nothing.


@dataclass(frozen=True)
class Untangled:
    """Side data: the layer has been found free of folds and crossings."""


def sound(mesh: Mesh, rims: Sequence[Indices], excused: Mask | None = None) -> tuple[Mesh, int, float]:
    """The mesh with flat rims and untangled, the faulty faces that are left, and the largest mend."""
    spared = np.zeros(len(mesh.faces), bool) if excused is None else excused
    mesh = first = with_flat_rims(mesh, rims)
    for _ in range(_ROUNDS):
        mended, faults = untangled(mesh, lambda: spared)
        if mended is mesh:
            break
        mesh = with_flat_rims(mended, rims)
    else:
        faults = int((tangled_faces(mesh) & ~spared).sum())
    return mesh, faults, float(lengths(mesh.vertices - first.vertices).max())


@dataclass(frozen=True)
class Sample:
    coefficients: Floats
    vertices: Points
    measures: dict[str, float]
    fault: str = ""  # Why it is no valid surface.
    mended: float = 0.0  # The largest move that made it one.


def _carrier(mean: Mesh, inlet: Floats) -> CourseCarrier:
    layer = Layer("mean", mean, metadata={"inlet": " ".join(map(str, inlet))})
    try:
        aorta = identified(Document({}), layer, "mm").side[Aorta]
    except BadInput:
        centerline = trace_centerline(Wall.of(mean))
        trunk = (centerline if starts_at(centerline, inlet) else centerline.reversed()).trunk
        return CourseCarrier(mean, Course(trunk, np.zeros(0)))
    return CourseCarrier(mean, aorta.course, [aorta.centerline.vessels[i] for i in aorta.branches])


class Sampler:
    """A model, prepared to give any number of shapes. Threads can share it."""

    def __init__(self, study: Study) -> None:
        self.model, self.mean = study.model, study.model.mesh()
        if (ends := study.ends_on(self.mean.vertices)) and close_holes(self.mean, self.mean.rims).volume < 0:
            self.mean = self.mean.flipped()
        self.rims = named_rims(self.mean, ends) if ends else {}
        self.carrier = _carrier(self.mean, ends.centres[0]) if ends else None
        lidded = close_holes(self.mean, self.mean.rims)
        self.wall = Wall(lidded, np.arange(len(self.mean.vertices), len(lidded.vertices)))
        self.sides = self._sides(self.mean)
        # A skull has sharp edges and plates that touch. Those of its mean are no fault of a sample.
        self.excused = np.zeros(len(self.mean.faces), bool)
        if sound(self.mean, [])[1]:
            self.excused = tangled_faces(self.mean)
            near = np.bincount(self.mean.faces[self.excused].ravel(), minlength=len(self.mean.vertices))
            self.excused = (self.mean.graph() @ near > 0)[self.mean.faces].any(axis=1)

    def _sides(self, mesh: Mesh) -> Points:
        start, end = self.mean.edges.T
        return mesh.vertices.take(end, axis=0) - mesh.vertices.take(start, axis=0)

    def _mesh(self, coefficients: Floats) -> Mesh:
        return self.mean.with_vertices(self.model.mesh(coefficients * np.sqrt(self.model.variances)).vertices)

    def _wall(self, mesh: Mesh) -> Wall:
        lids = [rim_centre(mesh, rim) for rim in self.mean.rims]
        return self.wall.with_vertices(np.vstack([mesh.vertices, *lids]))

    def measures(self, mesh: Mesh, wall: Wall | None = None) -> dict[str, float]:
        """Those of any surface, and those of a vessel if it is one."""
        measures = {"size": spread(mesh.vertices), "area": mesh.area}
        if self.carrier:
            wall = wall or self._wall(mesh)
            course, centerline = self.carrier(wall, mesh.vertices)
            found = measure(course, profile_of(wall, course, centerline))
            measures |= {name: value for name, value in found.items() if isinstance(value, float)}
        elif not self.mean.rims:
            measures["volume"] = abs(mesh.volume)
        return measures

    def __call__(self, coefficients: Floats) -> Sample:
        """The shape with these (k,) standard deviations along the modes."""
        drawn = self._mesh(coefficients)
        if (dots(self._sides(drawn), self.sides) < 0).mean() > _TURNED:
            return Sample(coefficients, drawn.vertices, {}, "A part of it is turned inside out.")
        rims = list(self.rims.values())
        mesh = flat = with_flat_rims(drawn, rims)
        # Most vessels have no fault, and then one tree serves the check and the measures.
        wall, faults, mended, fault = self._wall(flat) if self.carrier else None, 0, 0.0, ""
        if not wall or len(folds(flat)) or crossing_faces(wall.tree).any():
            mesh, faults, mended = sound(flat, rims, self.excused)
        if faults or mended > _TOUCH_UP * mesh.radius:
            mesh, mended = flat, 0.0
            fault = (
                f"It has {len(folds(mesh))} folds, and {tangled_faces(mesh).sum()} folded or crossing faces."
            )
        elif any(is_pinched(mesh.vertices[rim]) for rim in rims):
            fault = "One of its openings is pinched."
        try:
            measures = self.measures(mesh, wall if mesh is flat else None)
            return Sample(coefficients, mesh.vertices, measures, fault, mended)
        except BadInput as error:
            return Sample(coefficients, mesh.vertices, {}, str(error))
