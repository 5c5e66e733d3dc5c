"""Which points two scans share, and where each has gone: with its crown, or else with a smooth field."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, Matrix, Points
from shapefilters.core.compute import thread_map
from shapefilters.core.dental.crowns import nearest_crowns
from shapefilters.core.dental.field import Body, Draft, Field, FieldFitter, draft_field
from shapefilters.core.dental.following import evenly, misfits
from shapefilters.core.icp.robust import robust_weights
from shapefilters.core.icp.surface import Surface
from shapefilters.core.search import Tree
from shapefilters.core.transform import compose, scale_of, transform

# Another start wins if its misfit is this much less, and not by rounding.
_CLEARLY, _ROUNDING = 0.85, 0.005
# If the affine map leaves at most this many times what the field does, the field is held to a trace.
_ONLY_NOISE, _NEGLIGIBLE = 1.25, 0.01
_MATCHED = 0.05  # The weight from which a sample counts as lying on both scans.
_BRIDGED = 3.0  # The field is trusted this far from a match, as over a tooth that was shed.
_ON_CROWN = 0.7  # A sample this near a crown's own is on that crown.
# A crown has moved by itself if it then fits so many times better, and by so many mm.
_ALONE, _TRACE = 1.3, 0.01
REGIONS = 24


@dataclass(frozen=True)
class Correspondence:
    """Points that both scans show, and where each has gone."""

    field: Field
    affine: bool  # Whether the change is affine, to within the scans' noise.
    points: Points
    normals: Points
    moved: Points
    on_crown: Mask  # Those that went with a rigid crown.
    share: float  # Their part of the area that either scan shows.
    regions: Indices
    moved_without: Floats  # (regions, n, 3) where they would go if one region's matches were left out.


def _widening(source: Points, reference: Points) -> Matrix:
    """The stretch between two anatomical frames, from the teeth as far back as both scans reach."""
    teeth = [points[points[:, 2] >= np.median(points[:, 2])] for points in (source, reference)]
    back = max(points[:, 1].min() for points in teeth)
    shared = [points[points[:, 1] >= min(back, np.median(points[:, 1]))] for points in teeth]
    first, second = (np.abs(points[:, 0]).mean() for points in shared)
    return compose(np.diag([second / first, 1, 1]))


def _moved_alone(bodies: list[Body], affine: Matrix, reference: Surface) -> bool:
    """Whether any crown fits clearly better under its own motion than under the affine map."""
    if not bodies:
        return False
    samples, motions = (
        evenly([body.crown.samples for body in bodies], 100),
        np.array([b.motion for b in bodies]),
    )
    own, shared = (
        misfits(samples, poses, reference) for poses in (motions, np.tile(affine, (len(bodies), 1, 1)))
    )
    # No fit is truly closer than the scans' noise, though a crown recovered from the reference seems so.
    return bool((shared > _ALONE * np.maximum(own, np.median(shared)) + _TRACE).any())


def _best_draft(source: Surface, reference: Surface, start: Matrix, bodies: list[Body]) -> tuple[Draft, bool]:
    """The field's draft, and whether the affine start leaves nothing but noise.

    With no crowns to hold it, that start may have slid onto the next cusp or tooth, above all if one scan
    ends before the other. So a plain widening is then tried too, with the front teeth on each other.
    """
    starts = [start] if bodies else [start, _widening(source.samples.points, reference.samples.points)]
    draft, *others = thread_map(partial(draft_field, source, reference, bodies), starts)
    if others and others[0].misfit < _CLEARLY * draft.misfit - _ROUNDING:
        return others[0], False
    return draft, draft.left < _ONLY_NOISE * draft.noise and not _moved_alone(bodies, start, reference)


def find_correspondence(
    source: Surface, reference: Surface, start: Matrix, bodies: list[Body]
) -> Correspondence:
    """Deform the source onto the reference, from an affine start. Both are in their anatomical frames."""
    (field, left, noise, _), affine = _best_draft(source, reference, start, bodies)
    coefficients = field.coefficients
    if affine:
        coefficients, left, bodies = np.zeros_like(coefficients), _NEGLIGIBLE * left, []

    samples, fitter = source.samples, FieldFitter(field, source.samples, reference, bodies)
    pairs, left = fitter.pairs(coefficients), max(left, fitter.pull)
    (weights,) = robust_weights(pairs)
    owners, _ = nearest_crowns([body.crown for body in bodies], samples.points, _ON_CROWN)
    matched = (weights > _MATCHED) | (owners >= 0)
    shared = Tree(samples.points[matched]).nearest(samples.points, within=_BRIDGED).index >= 0
    points = samples.points[shared]
    regions = Tree(points[np.arange(REGIONS) * len(points) // REGIONS]).nearest(samples.points).index
    parts = thread_map(
        partial(fitter.equations, coefficients, pairs, weights), regions == np.arange(REGIONS)[:, None]
    )
    whole = sum(parts[1:], parts[0])
    solutions = thread_map(lambda part: fitter.solve(whole - part, noise, left), [0 * whole, *parts])
    moved = np.stack([fitter.moved(solution)[shared] for solution in solutions])
    for number, body in enumerate(bodies):
        moved[:, owners[shared] == number] = transform(body.motion, points[owners[shared] == number])
    area = shared.mean() * source.mesh.area
    return Correspondence(
        field=replace(field, coefficients=solutions[0]),
        affine=affine,
        points=points,
        normals=samples.normals[shared],
        moved=moved[0],
        on_crown=owners[shared] >= 0,
        share=area / (source.mesh.area + max(reference.mesh.area / scale_of(start) ** 2 - area, 0)),
        regions=regions[shared],
        moved_without=moved[1:],
    )
