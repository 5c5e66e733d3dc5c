"""Which crown of one scan is which of another, and how it moved. A crown is a rigid body."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, lengths
from shapefilters.core.dental.crowns import Crown
from shapefilters.core.icp.loop import best_motions, compose_all, finite_motions, normal_equations
from shapefilters.core.icp.pairs import Pairs, pair_one_way
from shapefilters.core.icp.robust import robust_weights
from shapefilters.core.icp.surface import Oriented, Surface
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.transform import transform

Carry = Callable[[Oriented], Oriented]

# A misfit is the distance, in mm, within which this share of a body lies. The rest may be a bracket.
_SHARE = 0.7
TIGHT = 0.12  # A mouth's other teeth do not fit so closely.
LOOSE = 0.3  # Nor does one tooth fit so badly, unless its shape has changed.
_TIMES = 2.5  # Between the two, a crown may fit so many times worse than the pair's usual one.
_FARTHEST = 15.0  # No tooth is sought farther from its place in the other scan's frame.
TURNS = np.radians([0, -30, 30])  # The starts of a search, about the direction of the bite.
_SLIPPED = 3.5  # A fit that ends this far from the other crown's centre has found something else.


@dataclass(frozen=True)
class Match:
    """One tooth: its place among the crowns of each scan."""

    first: int
    second: int
    motion: Matrix  # Rigid, from the first scan to the second.
    misfit: float

    def reversed(self) -> "Match":
        return Match(self.second, self.first, np.linalg.inv(self.motion), self.misfit)


def evenly(bodies: list[Oriented], count: int) -> Oriented:
    """(k, count, 3) samples of k bodies. Those of a small body are repeated."""
    picked = [body.at(np.arange(count) * len(body.points) // count) for body in bodies]
    return Oriented(np.stack([body.points for body in picked]), np.stack([body.normals for body in picked]))


def _pairs(bodies: Oriented, poses: Floats, surface: Surface) -> Pairs:
    turns = poses[:, :3, :3].transpose(0, 2, 1)
    points, normals = bodies.points @ turns + poses[:, None, :3, 3], bodies.normals @ turns
    pairs = pair_one_way(Oriented(points.reshape(-1, 3), normals.reshape(-1, 3)), surface.exact)
    return Pairs(pairs.table.reshape(*points.shape[:2], -1))


def misfits(bodies: Oriented, poses: Floats, surface: Surface) -> Floats:
    """How far each of k bodies lies from a surface in its (k, 4, 4) pose, in mm."""
    return np.quantile(_pairs(bodies, poses, surface).distances, _SHARE, axis=1)


def fit_bodies(bodies: Oriented, poses: Floats, surface: Surface, steps: int, first_width: float) -> Floats:
    """Rigid ICP of k bodies of (k, n, 3) samples, each by itself, from (k, 4, 4) poses.

    The robust width starts at `first_width` mm and narrows, so that no part is given up too soon.
    """
    for step in range(steps):
        pairs = _pairs(bodies, poses, surface)
        weights = robust_weights(pairs, first_width * 0.6**step)
        sums = normal_equations(pairs, weights, surface.centre, surface.radius)
        poses = finite_motions(best_motions(sums, "rigid"), surface.centre, surface.radius) @ poses
    return poses


def lay_bodies(
    bodies: list[Oriented], goals: Floats, surface: Surface, turns: Floats
) -> tuple[Floats, Floats]:
    """The best (k, 4, 4) pose of each body near its (k, 3) goal, from these turns, and its misfit in mm."""
    from scipy.spatial.transform import Rotation

    centres = np.array([body.points.mean(axis=0) for body in bodies])
    linear = np.tile(Rotation.from_rotvec(np.outer(turns, [0, 0, 1])).as_matrix(), (len(bodies), 1, 1))
    shifts = (
        goals.repeat(len(turns), axis=0) - (linear @ centres.repeat(len(turns), axis=0)[..., None])[..., 0]
    )
    few = evenly([body for body in bodies for _ in turns], 48)
    poses = fit_bodies(few, compose_all(linear, shifts), surface, 7, 3.0)
    best = misfits(few, poses, surface).reshape(-1, len(turns)).argmin(axis=1)
    many = evenly(bodies, 200)
    poses = fit_bodies(many, poses[len(turns) * np.arange(len(bodies)) + best], surface, 5, 0.5)
    ends = (poses[:, :3, :3] @ centres[..., None])[..., 0] + poses[:, :3, 3]
    return poses, np.where(lengths(ends - goals) < _SLIPPED, misfits(many, poses, surface), np.inf)


class Matcher:
    """Tries crowns of two scans on each other. Both are in their anatomical frames.

    If the first scan is a distorted copy of the second, `carry` undoes that.
    """

    def __init__(
        self, crowns: tuple[list[Crown], list[Crown]], surfaces: tuple[Surface, Surface], carry: Carry | None
    ) -> None:
        self.crowns, self.surfaces, self.carried = crowns, surfaces, carry is not None
        first, second = ([crown.samples for crown in own] for own in crowns)
        self.bodies = list(map(carry, first)) if carry else first, second
        self.centres = [
            np.reshape([body.points.mean(axis=0) for body in own], (-1, 3)) for own in self.bodies
        ]

    def tried(self, couples: list[tuple[int, int]], turns: Floats) -> list[Match]:
        """The smaller of two crowns is laid on the other, since it may be erupting or cut off."""
        found = []
        for own, other in (0, 1), (1, 0):
            chosen = [
                (i, j)
                for i, j in couples
                if own == (not self.carried and self.crowns[0][i].area > self.crowns[1][j].area)
            ]
            if not chosen:
                continue
            bodies = [self.bodies[own][couple[own]] for couple in chosen]
            goals = self.centres[other][[couple[other] for couple in chosen]]
            fits = lay_bodies(bodies, goals, self.surfaces[other], turns)
            for (i, j), body, pose, misfit in zip(chosen, bodies, *fits, strict=True):
                motion = (
                    fit_rigid(self.crowns[0][i].samples.points, transform(pose, body.points))
                    if self.carried
                    else pose
                )
                found.append(Match(i, j, np.linalg.inv(motion) if own else motion, float(misfit)))
        return found

    def best(self) -> list[Match]:
        """Each crown's best partner, however poor. The nearest is tried first, and then all within reach."""
        distances = lengths(self.centres[0][:, None] - self.centres[1])
        if not distances.size:
            return []
        nearest = [
            (i, int(j)) for i, j in enumerate(distances.argmin(axis=1)) if distances[:, j].argmin() == i
        ]
        found = self.tried(nearest, TURNS[:1])
        settled = [match for match in found if match.misfit < TIGHT]
        firsts = set(range(len(distances))) - {match.first for match in settled}
        seconds = set(range(len(distances.T))) - {match.second for match in settled}
        others = [
            (i, j)
            for i, j in product(sorted(firsts), sorted(seconds))
            if distances[i, j] < (_SLIPPED if self.carried else _FARTHEST)
        ]
        kept: list[Match] = []
        for match in sorted(found + self.tried(others, TURNS), key=lambda match: match.misfit):
            if all(match.first != other.first and match.second != other.second for other in kept):
                kept.append(match)
        return kept


def usual_misfit(matches: list[Match]) -> float:
    """That of the better matches, which are right even if most teeth were shed."""
    return float(np.quantile([min(match.misfit, 1) for match in matches] or [1], 0.25))


def same_teeth(matches: list[Match]) -> list[Match]:
    """The matches that fit as one tooth fits itself, given the quality of these scans."""
    limit = np.clip(_TIMES * usual_misfit(matches), TIGHT, LOOSE)
    return [match for match in matches if match.misfit < limit]
