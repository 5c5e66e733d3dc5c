"""The poses in which one specimen could lie on another, and what each costs after an elastic fit."""

from typing import NamedTuple

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, Matrix, dots, normalised
from shapefilters.core.gpsa.sketch import Cells, Matches, Sketch, match
from shapefilters.core.icp.loop import Model, iterate
from shapefilters.core.icp.pairs import Pairs
from shapefilters.core.icp.starts import axis_starts
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.transform import compose, is_reflection, scale_of, transform

_SAME = np.radians(35)  # Poses that differ by a smaller turn are one. A wrong one is off by 90° or more.
_KEPT = 8, 3  # Poses of each side that get more care, after the rough fit and after the middle one.
_CONTROLS, _REACH = 16, 0.6  # The Gaussians that bend a sketch, and their width in radii.
_STIFFNESS = 0.004
_BENDINGS = 5
_STRAIN, _SLIGHT = (
    0.15,
    0.003,
)  # What the logarithm of the strain costs, and a strain as good as none.


class Poses(NamedTuple):
    """k poses, from a source to a reference. They may scale and reflect."""

    matrices: Floats  # (k, 4, 4)
    costs: Floats  # (k,) logarithms of the gap that is left, so 0.1 more is about 10% worse.

    @property
    def reflected(self) -> Mask:
        return np.linalg.det(self.matrices) < 0

    def at(self, chosen: Indices | Mask) -> "Poses":
        return Poses(self.matrices[chosen], self.costs[chosen])


def scales(matrices: Floats) -> Floats:
    return np.cbrt(np.abs(np.linalg.det(matrices)))


def turn_of(matrix: Matrix) -> Matrix:
    """A similarity's turn alone, which leaves standard specimens centred on each other."""
    return compose(matrix[:3, :3] / scale_of(matrix))


def alike(first: Floats, second: Floats, within: float = _SAME) -> Mask:
    """(k, l) whether (k, 4, 4) and (l, 4, 4) similarities are of one side, and differ by a small turn."""
    a, b = (m[:, :3, :3].reshape(-1, 9) / scales(m)[:, None] for m in (first, second))
    return a @ b.T > 1 + 2 * np.cos(within)


def _moved(cells: Cells, matrices: Floats) -> Cells:
    linear = matrices[:, :3, :3].swapaxes(1, 2).copy()
    normals = cells.normals @ (linear / scales(matrices)[:, None, None])
    return Cells(cells.points @ linear + matrices[:, None, :3, 3], normals, cells.weights)


def _refined(
    source: Sketch, reference: Sketch, level: str, starts: Floats, model: Model, steps: int
) -> Poses:
    def matches(matrices: Floats) -> Matches:
        return match(_moved(getattr(source, level), matrices), getattr(reference, level), reference)

    def matcher(matrices: Floats) -> tuple[Pairs, Floats]:
        found = matches(matrices)
        return found.pairs, found.weights

    matrices, _ = iterate(
        starts, matcher, model, reference.centre, reference.radius, steps=steps, tolerance=0.1
    )
    return Poses(matrices, np.log(matches(matrices).gaps(scales(matrices) * source.size / reference.size)))


def _best_distinct(poses: Poses, count: int) -> Poses:
    """Of each side, the best poses that differ from each other."""
    same, sides, kept = alike(poses.matrices, poses.matrices), poses.reflected, []
    free, room = np.ones(len(same), bool), [count, count]
    for k in np.argsort(poses.costs.round(6), kind="stable").tolist():
        if free[k] and room[int(sides[k])]:
            kept.append(k)
            room[int(sides[k])] -= 1
            free &= ~same[k]
    return poses.at(np.array(kept))


def settled(source: Sketch, reference: Sketch, starts: Floats) -> Poses:
    """The poses that (k, 4, 4) starts lead to."""
    return _refined(source, reference, "middle", starts, "similarity", 12)


def polished(source: Sketch, reference: Sketch, matrix: Matrix) -> Matrix:
    """A settled pose, made good enough to start the fit of a prototype from: that of the bent sketch."""
    pose = _refined(source, reference, "fine", matrix[None], "similarity", 20).matrices[0]
    cells, (points,) = source.fine, _bent(source, reference, pose[None])[1]
    return fit_rigid(transform(pose, cells.points), points, weights=cells.weights, scaling=True) @ pose


def search(source: Sketch, reference: Sketch, sides: tuple[bool, ...] = (False, True)) -> Poses:
    """The best few poses of the source, or of its mirror image, from any start."""
    starts = np.concatenate([axis_starts(source, reference, scaling=True, mirrored=side) for side in sides])
    rough = _best_distinct(_refined(source, reference, "rough", starts, "rigid", 5), _KEPT[0])
    return _best_distinct(settled(source, reference, rough.matrices), _KEPT[1])


def bent(source: Sketch, reference: Sketch, poses: Poses) -> Poses:
    """The same poses, at the cost of a smooth deformation and of the gap that it leaves.

    Other proportions, as of another genus, can then be told from another pose.
    """
    return Poses(poses.matrices, _bent(source, reference, poses.matrices)[0])


def _bent(source: Sketch, reference: Sketch, matrices: Floats) -> tuple[Floats, Floats]:
    """The (k,) costs of poses, and the (k, n, 3) places of the source's fine cells when bent from each."""
    cells, centre, radius = source.fine, source.centre, source.radius
    # Beside each cell are two points along its surface, which show how its normal turns.
    first = normalised(np.cross(cells.normals, cells.points - centre + 1e-3 * source.axes[:, 0]))
    step = 1e-3 * radius
    points = cells.points + step * np.stack([0 * first, first, np.cross(cells.normals, first)])
    gaps = (points[:, :, None] - source.rough.points[:_CONTROLS]) / (_REACH * radius)
    basis = np.dstack([np.exp(-dots(gaps, gaps) / 2), (points - centre) / radius, np.ones(points.shape[:2])])
    count, slopes = basis.shape[2], (basis[1:] - basis[0]) * radius / step
    strain = np.kron(np.eye(3), sum((s.T * cells.weights) @ s for s in slopes) + 1e-5 * np.eye(count))
    rest = points @ matrices[:, None, :3, :3].swapaxes(2, 3) + matrices[:, None, None, :3, 3]
    signs, shifts = (
        np.where(np.linalg.det(matrices) < 0, -1, 1)[:, None, None],
        np.zeros((len(rest), 3 * count, 1)),
    )
    for bending in range(_BENDINGS + 1):
        at, a, b = (rest + basis @ shifts.reshape(-1, 1, 3, count).swapaxes(2, 3)).swapaxes(0, 1)
        moved = Cells(at.copy(), signs * normalised(np.cross(a - at, b - at)), cells.weights)
        found = match(moved, reference.fine, reference)
        if bending == _BENDINGS:
            break
        roots = np.sqrt(found.weights)[..., None]
        rows = (roots * found.pairs.normals)[..., None] * basis[0][found.owners][:, :, None]
        rows = rows.reshape(len(rest), -1, 3 * count).swapaxes(1, 2)
        forces = rows @ (roots * found.pairs.residuals[..., None]) - _STIFFNESS * strain @ shifts
        shifts += np.linalg.solve(rows @ rows.swapaxes(1, 2) + _STIFFNESS * strain, forces)
    energy = (shifts * (strain @ shifts)).sum(axis=(1, 2)) / reference.radius**2
    left = found.gaps(scales(matrices) * source.size / reference.size)
    return np.log(left) + _STRAIN * np.log(energy + _SLIGHT), moved.points


def placed_near(source: Sketch, reference: Sketch, near: Matrix, *, mirror: bool = True) -> Matrix:
    """The pose that a search finds near a given one, so the same however that was come by.

    A mirrored one is replaced by the best of the source's own side, unless it may `mirror`.
    """
    reflected = is_reflection(near)
    found = search(source, reference, (reflected and mirror,))
    if mirror or not reflected:
        found = found.at(alike(found.matrices, near[None])[:, 0])
    if len(found.costs) > 1:
        found = bent(source, reference, found)
    return found.matrices[found.costs.argmin()] if len(found.costs) else kept_near(source, reference, near)


def kept_near(source: Sketch, reference: Sketch, near: Matrix) -> Matrix:
    """The pose that a given one leads to, or that itself if it would lead elsewhere."""
    found = settled(source, reference, near[None]).matrices
    return found[0] if alike(found, near[None])[0, 0] else near
