"""What the filters that question a cohort share: its shapes or a field, in a region, and its subjects."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from shapefilters.catalog.models.corresponded import Corresponded, painted
from shapefilters.catalog.models.regions import region_vertices
from shapefilters.catalog.statistics.subjects import identical, joined, subjects_of, unnamed_subjects
from shapefilters.catalog.statistics.variables import Variable
from shapefilters.core.arrays import Floats, Indices, Mask, dots, lengths
from shapefilters.core.colors import NO_VALUE, diverging
from shapefilters.core.compute import cached
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree
from shapefilters.core.statistics.association import Association
from shapefilters.core.statistics.sample import Sample
from shapefilters.document import Document
from shapefilters.io.meshes import read_mesh
from shapefilters.io.tables import key_of
from shapefilters.layers import Layer
from shapefilters.parameters import suggestion

ALPHA = 0.05


def _field(cohort: Corresponded, name: str) -> Floats:
    """(N, n) values per vertex, NaN for a case that has none of that name."""
    found = [
        {key_of(key): values for key, values in layer.values.items()} for layer in cohort.layers.values()
    ]
    if not any(key_of(name) in values for values in found):
        known = sorted({key for values in found for key in values})
        hint = suggestion(key_of(name), known) or f" They have: {', '.join(known) or 'none'}."
        raise BadInput(f"The cases have no values per vertex called '{name}'.{hint}")
    absent = np.full(cohort.shapes.shape[1], np.nan)
    return np.array([values.get(key_of(name), absent) for values in found], float)


def _region(doc: Document, cohort: Corresponded, mean: Mesh, region: str, path: str) -> Mask:
    if key_of(region) in ("all", "selection", "branches"):
        chosen = region_vertices(key_of(region), doc, mean)
    else:
        chosen = np.nan_to_num(_field(cohort, region)).mean(axis=0) > 0.5
    if path:
        piece, tolerance = read_mesh(path), 0.25 * float(np.median(mean.edge_lengths))
        if np.median(Tree(mean).nearest(piece.vertices).distance) > tolerance:
            raise BadInput(f"{path}: this does not lie on the mean shape. Cut it from this run's mean.ply.")
        chosen = chosen & (Tree(piece).nearest(mean.vertices).distance <= tolerance)
    if not chosen.any():
        raise BadInput("The region holds no vertex.")
    return chosen


@dataclass(frozen=True)
class Responses:
    """What is to be explained, for each case of a cohort."""

    cohort: Corresponded
    mean: Mesh
    region: Mask  # (n,) The vertices of the sample.
    sample: Sample
    subject: Variable | None  # The table's column of subjects.

    @classmethod
    def of(
        cls, doc: Document, subject: str, response: str = "", region: str = "all", regionfile: str = ""
    ) -> "Responses":
        cohort = Corresponded.of(doc)
        mean = cohort.mean
        values = cohort.shapes if key_of(response) in ("", "shape") else _field(cohort, response)[..., None]
        chosen = _region(doc, cohort, mean, region or "all", regionfile)
        part = slice(None) if chosen.all() else chosen
        sample = Sample.of(values[:, part], None if cohort.observed is None else cohort.observed[:, part])
        rows = [layer.metadata for layer in cohort.layers.values()]
        return cls(cohort, mean, chosen, sample, subjects_of(rows, subject, cohort.names))

    @cached
    def shown(self) -> Mask:
        """(N,) whether a case has any value in the region."""
        return np.asarray(self.sample.observed.any(axis=1))

    @cached
    def originals(self) -> Indices:
        """(N,) the case of which each one is a copy, or itself."""
        same = identical(self.sample.condensed) & self.shown
        if self.sample.values.shape[2] == 1:  # Many cases may have one field, such as no plaque anywhere.
            same &= identical(Sample.of(self.cohort.shapes, self.cohort.observed).condensed)
        return (same | np.eye(len(same), dtype=bool)).argmax(axis=1)

    @cached
    def subjects(self) -> Indices:
        """(N,) a number that the cases of one subject share, and copies too."""
        return joined(
            self.originals, self.subject.values.astype(np.int64) if self.subject else self.originals
        )

    def doubts(self, subject: str) -> list[str]:
        """Notes on cases that are taken as independent, unasked, and seem not to be."""
        if self.subject or key_of(subject) != "auto":
            return []
        cases = self.shown & (self.originals == np.arange(len(self.shown)))
        rows = [layer.metadata for layer in compress(self.cohort.layers.values(), cases)]
        return unnamed_subjects(rows, self.sample.condensed.of_cases(cases)) if rows else []

    def on_mean(self, values: Floats) -> Floats:
        """Values at the region's vertices, with NaN at all others."""
        spread = np.full((len(self.region), *values.shape[1:]), np.nan)
        spread[self.region] = values
        return spread

    def outward(self, changes: Floats) -> Floats:
        """For (region, d) displacements, their parts along the mean's normals. A field's changes stay."""
        changes = self.on_mean(changes)
        return changes[:, 0] if changes.shape[1] == 1 else dots(changes, self.mean.vertex_normals)

    def map_of(self, name: str, found: Association) -> Layer:
        """The mean shape, coloured by the effect where that is significant, and grey elsewhere."""
        tested = {"f": self.on_mean(found.vertex_f), "p_familywise": self.on_mean(found.vertex_p)}
        if len(found.effects) > 1:
            layer = painted(name, self.mean, **tested)
        else:
            signed = self.outward(found.effects[0])
            of_shape = {"outward_effect": signed, "effect": self.on_mean(lengths(found.effects[0]))}
            scalars = {"effect": signed} if found.effects.shape[2] == 1 else of_shape
            layer = Layer(name, self.mean, scalars=scalars | tested, colors=diverging(signed))
        colors = np.where((tested["p_familywise"] <= ALPHA)[:, None], np.asarray(layer.colors), NO_VALUE)
        return replace(layer, colors=colors.astype(np.uint8))
