"""The template of a cohort: the shape that is the mean of its own registrations."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapefilters.core.arrays import Floats, Points, lengths
from shapefilters.core.backends.batches import Job, batch_map
from shapefilters.core.backends.devices import chosen_device
from shapefilters.core.compute import Map
from shapefilters.core.errors import BadInput, DegenerateInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.holes import rim_centre
from shapefilters.core.mesh.quality import distances, folds
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.procrustes.generalised import superimpose
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.registration.levels import nominal_count
from shapefilters.core.registration.pairing import pair_up
from shapefilters.core.registration.settings import PublishedSettings, Settings
from shapefilters.core.registration.surface import PreparedMesh
from shapefilters.core.registration.template import Template
from shapefilters.core.registration.untangle import untangled
from shapefilters.core.transform import transform

# A fit has no part in the mean if more than this share of its edges fold, or if its last root
# Chamfer distance is above so many edges. Two samplings of one surface have about 0.6.
_FOLDED, _DISTANT = 0.02, 2.0
# Among large aneurysms the means wander around their limit. Where a move is above this share of the
# one before, the template goes only half as far toward the next mean, which averages that out.
_FALLING = 0.5
_USUAL_ROUNDS = 3
# The mean of so many lies a third as far from the cohort's as a case does, which the fits do not notice.
_SAMPLE = 12
_ROUGH = nominal_count(1)  # The first round only has to leave the first case behind: these vertices do.


@dataclass(frozen=True)
class Outline:
    """What tells a case from the others in any pose, unit and vertex order."""

    topology: tuple[int, int, int]  # Its numbers of ends and of rims, and its Euler characteristic.
    proportions: Floats  # The logarithms of its spreads and of the root of its area, in RMS radii.

    @classmethod
    def of(cls, surface: PreparedMesh) -> "Outline":
        mesh = surface.mesh
        offsets = (mesh.vertices - mesh.centroid) / mesh.radius
        squares = np.r_[np.linalg.eigvalsh((offsets.T * mesh.weights) @ offsets), mesh.area / mesh.radius**2]
        euler = len(mesh.vertices) - len(mesh.edges) + len(mesh.faces)
        return cls((len(surface.ends), len(surface.rims), euler), np.log(squares.clip(1e-6)) / 2)


def most_typical_first(outlines: Sequence[Outline]) -> list[int]:
    """The cases in order: the commonest topology first, and then by how near they are to the rest."""
    topologies, proportions = [o.topology for o in outlines], np.array([o.proportions for o in outlines])
    counts, end_counts = Counter(topologies), np.array(topologies)[:, 0]

    def oddness(k: int) -> tuple:
        ends, rims, euler = topologies[k]
        alike = end_counts == ends
        distance = np.sort(lengths(proportions[alike] - proportions[k])).sum()
        return -alike.sum(), rims - ends, -counts[topologies[k]], -euler, distance, *proportions[k]

    return sorted(range(len(outlines)), key=oddness)


def representatives(outlines: Sequence[Outline]) -> list[int]:
    """The few that shape the template: the first, and others evenly down a `most_typical_first` list."""
    alike = [k for k, outline in enumerate(outlines) if outline.topology[0] == outlines[0].topology[0]]
    return [alike[k * len(alike) // _SAMPLE] for k in range(_SAMPLE)] if len(alike) > _SAMPLE else alike


def ends_named_after(template: PreparedMesh, cases: Sequence[PreparedMesh]) -> NamedEnds | None:
    """The names that most cases give to the template's ends, when these are paired by their geometry."""
    votes = []
    for case in cases:
        if case.names:
            name_of = {rim: name for name, rim in case.names.items()}
            pairs = pair_up(template, case).rims
            votes.append(tuple((a, name_of[b]) for a, b in pairs if b in name_of))
    if not (chosen := max(sorted(votes), key=votes.count, default=())):
        return None
    return NamedEnds(
        tuple(name for _, name in chosen), np.array([template.rims[a].centre for a, _ in chosen])
    )


@dataclass(frozen=True)
class MeanTemplate:
    mesh: Mesh
    ends: NamedEnds | None
    moves: list[float]  # The mean distance between its surfaces before and after each round.
    used: int  # How many cases the last mean is of.
    device: str


def _trusted_fit(template: Template, case: Callable[[], PreparedMesh]) -> Job[tuple[Points, bool] | None]:
    """The template's vertices on a case, and whether the fit is good enough to average.

    A run stores them, so they are centred and in single precision.
    """
    with suppress(BadInput):
        target = case()
        # A mean shows no trace of a few folded faces.
        fit = yield from template.registering(target, untangle=False)
        edge = fit.surface.even_edge(min(len(fit.vertices), len(target.mesh.vertices)))
        close = not len(fit.loss) or np.sqrt(fit.loss[-1]) < _DISTANT * edge
        paired = fit.paired_ends == len(template.surface.ends) and not fit.doubt
        trusted = close and paired and len(folds(fit.surface)) < _FOLDED * len(fit.vertices)
        return (fit.vertices - target.mesh.centroid).astype(np.float32), trusted
    return None


def _moved_ends(before: Mesh, after: Mesh, ends: NamedEnds | None) -> NamedEnds | None:
    if not ends or not before.rims:
        return None
    old, new = (np.array([rim_centre(mesh, rim) for rim in before.rims]) for mesh in (before, after))
    return NamedEnds(ends.names, new[lengths(ends.centres[:, None] - old).argmin(axis=1)])


def mean_template(
    cases: Sequence[Callable[[], PreparedMesh]],
    settings: Settings | PublishedSettings,
    *,
    vertex_count: int,
    tolerance: float,
    most_rounds: int,
    device: str = "auto",
    map: Map = batch_map,
) -> MeanTemplate:
    """Start from the first case, and take the mean of the registrations until it moves less than `tolerance`.

    Each case is a function that gives its surface, so that a large cohort need not stay in memory.
    Every case has the same say in the template's shape, whatever its size.
    """
    first = cases[0]()
    rough = isinstance(settings, Settings) and min(len(cases), most_rounds) > 1 and vertex_count > 2 * _ROUGH
    mesh, ends, used = remesh(first.mesh, _ROUGH if rough else vertex_count), first.named_ends, 0
    moves: list[float] = []
    stride = 1.0
    device = chosen_device(device, settings.work(vertex_count), min(most_rounds, _USUAL_ROUNDS) * len(cases))
    while len(moves) < most_rounds and (len(moves) <= rough or moves[-1] >= tolerance):
        template = Template(mesh, settings, ends=ends, device=device)
        fitted = template.batched(partial(_trusted_fit, template), len(first.mesh.vertices))
        fits = [fit for fit in map(fitted, cases) if fit]
        shapes = [vertices for vertices, trusted in fits if trusted] or [vertices for vertices, _ in fits]
        if not shapes:
            raise DegenerateInput("No case could be registered, so there is no template.")
        points = superimpose(shapes, scaling=True).mean
        points = transform(fit_rigid(points, mesh.vertices), points)
        if len(moves) > 1 and moves[-1] > _FALLING * moves[-2]:
            stride /= 2
        mean = mesh.with_vertices(mesh.vertices + stride * (points - mesh.vertices))
        moves.append(distances(mesh, mean).mean_distance)
        # Vertices also creep along the surface, which changes no shape but would thin the branches out.
        mesh, ends, used = remesh(mean, vertex_count), _moved_ends(mesh, mean, ends), len(shapes)
    if isinstance(settings, Settings):  # A crease between two branches can fold by a hair.
        mesh = untangled(mesh, lambda: np.zeros(len(mesh.faces), bool))[0]
    return MeanTemplate(mesh, ends, moves, used, device)
