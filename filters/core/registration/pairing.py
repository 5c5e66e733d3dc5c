"""How two surfaces lie to each other, and which open end of one is which of the other."""

from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from shapefilters.core import icp
from shapefilters.core.arrays import Floats, Matrix, Points, dots, lengths
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.icp.align import NEARLY_AS_GOOD
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.registration.surface import PreparedMesh
from shapefilters.core.transform import compose, scale_of, transform

Pairs = list[tuple[int, int]]  # Indices into the source's rims, and into the target's.

_MOST_ENDS = 7  # Up to so many ends, every order of them is tried.
_SHORTLIST = 12
_SIZE_WEIGHT = 0.3  # Of the mismatch in lengths, beside those in the branching and in the positions.
_UNLIKE = 1.2  # Above this mismatch the ends are not the same ends. Aortas of any age stay below 0.9.
_CLOSE_CALL = 0.08  # A rival order within this mismatch of the best leaves doubt.
_TIE = 0.02  # Within this, the shape is symmetric, and the present pose decides.
_NEAR, _SIMILAR = 0.6, 2.5  # Aligned ends pair within this many RMS radii, and this ratio of lengths.
_WIDE_OPEN = 0.2  # With openings of this share of its area, a surface has no sure outside.


@dataclass(frozen=True)
class Pairing:
    """The start of a registration."""

    target: PreparedMesh  # Turned over, if it faced the other way.
    matrix: Matrix  # The similarity that lays the source on the target.
    rims: Pairs
    doubt: str = ""


def rigid_part(similarity: Matrix, centre: Floats) -> Matrix:
    """The rigid motion that turns as a similarity does, and takes a point to the same place."""
    rotation = similarity[:3, :3] / scale_of(similarity)
    return compose(rotation, transform(similarity, centre) - rotation @ centre)


def _centres(surface: PreparedMesh, rims: list[int]) -> Points:
    """The centres of the rims, and the centroid, which weighs half as much as they do together."""
    return np.array([surface.rims[k].centre for k in rims] + [surface.mesh.centroid] * (len(rims) // 2 + 1))


def _fit_ends(source: PreparedMesh, target: PreparedMesh, pairs: Pairs) -> tuple[Matrix, float] | None:
    """The similarity between paired ends and its error in radii, unless they lie nearly on a line."""
    here, there = _centres(source, [a for a, _ in pairs]), _centres(target, [b for _, b in pairs])
    for points in (here, there):
        spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
        if len(pairs) < 2 or spreads[1] <= 0.1 * spreads[0]:
            return None
    try:
        matrix = fit_rigid(here, there)
    except DegenerateInput:
        return None
    linear = matrix[:3, :3] * target.mesh.radius / source.mesh.radius
    matrix = compose(linear, there.mean(axis=0) - linear @ here.mean(axis=0))
    misses = transform(matrix, here) - there
    return matrix, float(np.sqrt(dots(misses, misses).mean())) / target.mesh.radius


def _branching(surface: PreparedMesh) -> tuple[Floats, Floats]:
    """What the ends' geodesic distances say of their order, apart from branch lengths; and log sizes."""
    between = surface.geodesics(surface.ends)[1]
    count, totals = len(between), between.sum(axis=1)
    own = (totals - totals.sum() / 2 / (count - 1)) / (count - 2)
    order = (between - own - own[:, None]) * (1 - np.eye(count))
    sizes = np.log([totals, [surface.rims[k].length for k in surface.ends]])
    return order / (np.linalg.norm(order) + 0.02 * between.mean()), sizes


def _by_branching(source: PreparedMesh, target: PreparedMesh) -> Pairing | None:
    """The order of the target's ends that best repeats the source's branching, sizes and positions."""
    if not 3 <= len(source.ends) == len(target.ends) <= _MOST_ENDS:
        return None
    (order, sizes), (other_order, other_sizes) = _branching(source), _branching(target)
    orders = np.array(list(permutations(range(len(order)))))
    mismatch = np.linalg.norm(other_order[orders[:, :, None], orders[:, None]] - order, axis=(1, 2)) / 2
    mismatch += _SIZE_WEIGHT * (other_sizes[:, orders] - sizes[:, None]).std(axis=2).sum(axis=0)
    options, least = [], np.inf
    for k in np.argsort(mismatch)[:_SHORTLIST]:
        if mismatch[k] >= least + _CLOSE_CALL:
            break
        pairs = [(a, target.ends[b]) for a, b in zip(source.ends, orders[k], strict=True)]
        if fit := _fit_ends(source, target, pairs):
            options.append((mismatch[k] + fit[1], Pairing(target, fit[0], pairs)))
            least = min(least, options[-1][0])
    if least > _UNLIKE:
        return None
    tied = [pairing for cost, pairing in options if cost < least + _TIE]
    best = max(tied, key=lambda pairing: np.trace(pairing.matrix[:3, :3]))  # The one that turns least.
    if sum(cost < least + _CLOSE_CALL for cost, _ in options) > 1:
        return replace(best, doubt="Its open ends pair about equally well in more than one way.")
    return best


def _by_nearness(source: PreparedMesh, target: PreparedMesh, matrix: Matrix) -> Pairs:
    """The ends that lie together once aligned, nearest first. None, unless most ends find a partner."""
    options = []
    for a in source.ends:
        centre, length = transform(matrix, source.rims[a].centre), source.rims[a].length * scale_of(matrix)
        for b in target.ends:
            gap, ratio = lengths(target.rims[b].centre - centre), target.rims[b].length / length
            if gap < _NEAR * target.mesh.radius and 1 / _SIMILAR < ratio < _SIMILAR:
                options.append((gap, a, b))
    pairs: dict[int, int] = {}
    for _, a, b in sorted(options):
        if a not in pairs and b not in pairs.values():
            pairs[a] = b
    return sorted(pairs.items()) if 3 * len(pairs) >= 2 * max(len(source.ends), len(target.ends)) else []


def _by_surfaces(source: PreparedMesh, target: PreparedMesh) -> tuple[PreparedMesh, Matrix]:
    """The target on the side that fits, and the alignment by ICP. The present pose wins a tie."""
    sides = [target]
    if any(sum(rim.opening for rim in s.rims) > _WIDE_OPEN * s.mesh.area for s in (source, target)):
        sides.append(target.flipped())
    scale = target.mesh.radius / source.mesh.radius
    unturned = compose(scale * np.eye(3), target.mesh.centroid - scale * source.mesh.centroid)
    fits = [
        icp.align(source.sketch, s.sketch, model="similarity", prefer=unturned, samples=1024) for s in sides
    ]
    side = int(NEARLY_AS_GOOD * fits[-1].score < fits[0].score)
    return sides[side], fits[side].matrix


def pair_up(source: PreparedMesh, target: PreparedMesh, *, align: bool = True) -> Pairing:
    """Pair the ends by their names, by their branching, or else by nearness, and align the surfaces."""
    shared = sorted(source.names.keys() & target.names.keys())
    pairs = sorted({source.names[name]: target.names[name] for name in shared}.items())
    if pairs and (fit := _fit_ends(source, target, pairs)):
        pairing = Pairing(target, fit[0], pairs)
    elif not pairs and (branching := _by_branching(source, target)):
        pairing = branching
    else:
        side, matrix = _by_surfaces(source, target) if align else (target, np.eye(4))
        pairing = Pairing(side, matrix, pairs or _by_nearness(source, side, matrix))
    counts = len(source.ends), len(target.ends)
    if pairing.rims and len(pairing.rims) < max(counts):
        doubt = "The source has {} open ends and the reference {}, of which {} pair."
        pairing = replace(pairing, doubt=doubt.format(*counts, len(pairing.rims)))
    return pairing if align else replace(pairing, matrix=np.eye(4))
