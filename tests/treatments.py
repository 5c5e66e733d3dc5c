"""Nine orthodontic treatments of a labelled arch, each as two scans with the true change between them."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from shapefilters.catalog.dental.results import Comparison
from shapefilters.catalog.dental.tooth_figures import TEETH, VISITS
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.transform import compose, transform
from tests.arches import Labelled, extracted, split
from tests.casts import compared
from tests.shapes import random_pose


def outward(arch, places, shift=(0, 0, 0), turn=(0, 0, 0)):
    """The teeth in these places moved: those at +x as given, and those at −x as its mirror image."""
    sides = {n: np.sign(arch.centres[n][0]) for n in arch.at(*places)}
    return arch.moved(
        {
            n: arch.motion(n, np.multiply(shift, [s, 1, 1]), np.multiply(turn, [1, s, s]))
            for n, s in sides.items()
        }
    )


def expanded(arch):
    return split(arch, 2.5, tip=3, fan=1, at=np.mean([arch.centres[n][0] for n in arch.at(1)] or [0]))


def disordered(arch, seed=0, amount=1.0):
    """Each tooth is shifted and turned at random."""
    draws = {n: np.random.default_rng([seed, n]).normal(0, amount, (2, 3)) for n in arch.centres}
    return arch.moved({n: arch.motion(n, *own * [[0.7, 0.7, 0.3], [4, 4, 10]]) for n, own in draws.items()})


def first_premolars(arch):
    """The tooth behind each canine."""
    row = arch.at(*range(1, 9))
    left, right = map(row.index, arch.at(3))
    return [row[left - 1], row[right + 1]]


def _same(arch):
    return arch


def _extract(arch):
    return extracted(arch, first_premolars(arch))


# What each makes of the first scan and of the second.
TREATMENTS = {
    "expand": (_same, expanded),
    "one_side": (_same, lambda arch: split(arch, 4, at=4, shares=(0, 1))),
    "tip": (_same, lambda arch: outward(arch, (4, 5, 6), (2, 0, 0), (0, 8, 0))),
    "align": (_same, lambda arch: outward(disordered(arch), range(1, 9), (0.8, 0, 0))),
    "erupt": (lambda arch: arch.without(arch.at(3, 7, 8)), expanded),
    "high_canines": (lambda arch: outward(arch, (3,), (2.5, 1.5, -3)), expanded),
    "derotate": (_same, lambda arch: outward(arch, (6,), (1.5, 0, 0), (0, 0, -20))),
    "distalise": (_same, lambda arch: outward(arch, (6, 7, 8), (0.8, -3.9, 0))),
    "extract": (_same, _extract),
}


@cache
def _rescanned(arch, vertices):
    return arch.rescanned(vertices)


@dataclass(frozen=True)
class Treated:
    """Both scans are in the arch's frame. The truth comes from how vertices moved, since a face at a crown's
    edge is stretched by the simulation, and would shift the centroid of the labelled faces."""

    sources: tuple[Labelled, Labelled]  # The untreated arch, in the mesh of each scan.
    scans: tuple[Labelled, Labelled]
    expansion: float  # In percent, of the affine map nearest to the movement of all that both scans show.

    @cached_property
    def motions(self):
        """For each scan, the rigid motion of each crown from the untreated arch."""
        return [
            {
                n: fit_rigid(*(arch.mesh.vertices[source.at_vertices == n] for arch in (source, scan)))
                for n in scan.centres
            }
            for source, scan in zip(self.sources, self.scans, strict=True)
        ]

    @cached_property
    def centres(self):
        """For each scan, where each crown's centre has gone."""
        return [{n: transform(m, self.sources[0].centres[n]) for n, m in own.items()} for own in self.motions]

    def width_change(self, numbers):
        before, after = (np.linalg.norm(own[numbers[0]] - own[numbers[1]]) for own in self.centres)
        return after - before

    def measure(self, seed=0, units=(1, 1)):
        """On noisy scans, each in a random pose and in a unit of its own."""
        rng = np.random.default_rng(seed)
        poses = [compose(unit * np.eye(3)) @ random_pose(2 * seed + i, 50) for i, unit in enumerate(units)]
        meshes = [
            scan.noisy(rng).mesh.transformed(pose) for scan, pose in zip(self.scans, poses, strict=True)
        ]
        result, doc = compared(*meshes)
        return Measured(self, result, doc[1].find(Comparison), np.linalg.inv(poses))


@dataclass(frozen=True)
class Measured:
    pair: Treated
    result: dict
    fit: Comparison
    to_arch: np.ndarray  # From each file.

    def centre(self, row, scan):
        """That of a row of `teeth.csv`, in the arch's frame."""
        return transform(self.to_arch[scan], np.array([row[f"{VISITS[scan]}_{axis}"] for axis in "xyz"]))

    @property
    def wrong(self):
        """The numbers that were given to another tooth, or to none."""
        return [
            row["tooth"]
            for row, scan in product(self.result["teeth"], (0, 1))
            if row["tooth"]
            and np.isfinite(centre := self.centre(row, scan)).all()
            and tooth_at(self.pair.centres[scan], centre) != row["tooth"]
        ]

    @property
    def width_errors(self):
        """By place. NaN for a width that was not given, and infinite for one that should not have been."""
        errors = {}
        for place, name in TEETH.items():
            numbers = [n for n in self.pair.scans[0].at(place) if n in self.pair.centres[1]]
            change = self.result[f"{name}_width_change"]
            if len(numbers) == 2:
                errors[place] = abs(change - self.pair.width_change(numbers))
            elif np.isfinite(change):
                errors[place] = np.inf
        return errors

    @property
    def crown_errors(self):
        """For each followed crown, the error of its movement in mm, and that of its rotation in degrees."""
        (first, second), motions, errors = self.pair.centres, self.pair.motions, {}
        scans = zip(self.to_arch, (self.fit.before, self.fit.after), strict=True)
        back = [matrix @ np.linalg.inv(scan.frame) for matrix, scan in scans]
        for tooth, row in zip(self.fit.teeth, self.result["teeth"], strict=True):
            if tooth.motion is not None and (n := tooth_at(first, self.centre(row, 0))) in second:
                miss = (
                    np.linalg.inv(motions[1][n])
                    @ back[1]
                    @ tooth.motion
                    @ np.linalg.inv(back[0])
                    @ motions[0][n]
                )
                errors[n] = (
                    np.linalg.norm(self.centre(row, 1) - self.centre(row, 0) - second[n] + first[n]),
                    np.degrees(Rotation.from_matrix(miss[:3, :3]).magnitude()),
                )
        return errors


def treat(arch, treatment, vertices=9000):
    """The second scan has a mesh of its own, of so many vertices."""
    (earlier, later), again = TREATMENTS[treatment], _rescanned(arch, vertices)
    start, end = earlier(again), later(again)
    shared = (start.at_vertices == again.at_vertices) & (end.at_vertices == again.at_vertices)
    root = np.sqrt(again.mesh.weights * shared)[:, None]
    padded = np.column_stack([start.mesh.vertices, np.ones(len(root))])
    across = np.linalg.lstsq(root * padded, root * end.mesh.vertices)[0][0]
    return Treated((arch, again), (earlier(arch), end), 100 * (np.linalg.norm(across) - 1))


def tooth_at(centres, point):
    """The number of the true crown at a point; 0 if there is none within 3.5 mm."""
    distances = {n: np.linalg.norm(centre - point) for n, centre in centres.items()} | {0: 3.5}
    return min(distances, key=distances.get)
