"""The papers' own rules, on the same loop."""

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points, dots
from shapefilters.core.icp.affine import AffineFit, checked, refuse_coplanar
from shapefilters.core.icp.align import Fit
from shapefilters.core.icp.loop import Model, iterate
from shapefilters.core.icp.pairs import Pairs
from shapefilters.core.icp.robust import SampledPair
from shapefilters.core.icp.slippage import slips
from shapefilters.core.icp.starts import MIRROR, SIGNS, about_centres
from shapefilters.core.icp.surface import Surface, principal_frame
from shapefilters.core.search import Tree
from shapefilters.core.transform import scale_of, transform

_JUDGED = 1024  # Samples that tell whether the surfaces slide.
_STEPS = 75
_AFFINE_STEPS = 300  # Point-to-point steps are short.
_SAMPLES = 2000  # As in MeshLab's ICP, which the palate paper extends.
_SMALL = 5.0  # It keeps pairs at "a small distance", without a value. Here that is so many medians.


def _plain_pairs(sources: Points, references: Points, normals: Points) -> Pairs:
    gaps, ones = references - sources, np.ones(len(sources))
    return Pairs(
        np.column_stack([sources, normals, dots(normals, gaps), np.sqrt(dots(gaps, gaps)), ones, ones])[None]
    )


def align_as_published(
    source: Surface,
    reference: Surface,
    *,
    model: Model = "rigid",
    start: Matrix | None = None,
    reflection: bool = False,
) -> Fit:
    """The symmetric ICP of Pomidor et al. 2016: each vertex to the plane of the nearest vertex, both ways.

    It starts from the signs of the vertices' principal axes that give the lowest PSM. Scores are the
    PSM over the reference's radius.
    """
    a, b = source.exact.vertices, reference.exact.vertices
    in_a, in_b = Tree(a.points), Tree(b.points)

    def match(poses: Floats) -> tuple[Pairs, Floats]:
        (pose,) = poses
        moved = transform(pose, a.points)
        there = in_b.nearest(moved).index
        back = in_a.nearest(transform(np.linalg.inv(pose), b.points)).index
        normals = np.vstack([b.normals[there], a.normals[back] @ pose[:3, :3].T / scale_of(pose)])
        pairs = _plain_pairs(np.vstack([moved, moved[back]]), np.vstack([b.points[there], b.points]), normals)
        return pairs, np.ones_like(pairs.residuals)

    def score(pose: Matrix) -> float:
        there, back = np.split(match(pose[None])[0].distances[0] ** 2, [len(a.points)])
        return float(np.sqrt((there.mean() + back.mean()) / 2) / reference.radius)

    rival = mirror = np.inf
    if start is None:
        (a_centre, a_axes, a_spreads), (b_centre, b_axes, b_spreads) = map(
            principal_frame, (a.points, b.points)
        )
        scale = 1 if model == "rigid" else np.linalg.norm(b_spreads) / np.linalg.norm(a_spreads)
        signs = np.concatenate([SIGNS, SIGNS @ MIRROR]) if reflection else SIGNS
        starts = about_centres(scale * b_axes @ signs @ a_axes.T, a_centre, b_centre)
        scores = np.array([score(pose) for pose in starts])
        start, best = starts[scores.argmin()], scores.min()
        own, *other = sorted(np.sort(scores.reshape(-1, len(SIGNS))).tolist())
        rival, mirror = own[1], other[0][0] if other else np.inf
    poses, converged = iterate(
        start[None],
        match,
        model,
        reference.centre,
        reference.radius,
        steps=_STEPS,
        tolerance=0.01,
    )
    # Rivals are only known at the start, so they are compared there.
    reached = score(poses[0]) if np.isinf(rival) else float(best)
    loose = slips(SampledPair(source, reference, _JUDGED, exact=True), poses[0], model)
    return Fit(poses[0], bool(converged[0]), reached, rival, mirror, loose)


def align_affine_as_published(source: Surface, reference: Surface, start: Matrix) -> AffineFit:
    """The affine ICP of the palate paper: samples of the source to their nearest points, one way."""
    refuse_coplanar(source, reference)
    samples, (tree, vertices, _) = source.samples.spread(_SAMPLES).points, reference.exact
    axes = np.tile(np.eye(3), (len(samples), 1))

    def match(poses: Floats) -> tuple[Pairs, Floats]:
        moved = transform(poses[0], samples)
        nearest = tree.nearest(moved).interpolate(vertices.points)
        pairs = _plain_pairs(moved.repeat(3, axis=0), nearest.repeat(3, axis=0), axes)
        return pairs, (pairs.distances <= _SMALL * np.median(pairs.distances)).astype(float)

    frame = reference.centre, reference.radius
    poses, converged = iterate(start[None], match, "affine", *frame, steps=_AFFINE_STEPS, tolerance=0.002)
    pairs, weights = match(poses)
    fre = float(np.sqrt(np.average(pairs.distances**2, weights=weights)))
    return checked(source, reference, Fit(poses[0], bool(converged[0]), fre / reference.radius), fre)
