"""Which end of an aorta is its inlet. No one sign always holds, so several vote."""

import re
from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Points, lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.vessels.arch import arch_branches, heading, typical_radius
from shapefilters.core.vessels.arch_model import Arch
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.root import Root

_LONG = (1.65, 2.2)  # In spans from the apex, by both readings. No ascending aorta is longer than the first.
_DISEASED = np.log(1.7)  # Limbs that differ by more have an aneurysm, which either of them can have.
_ROOT_END = 0.8  # A root's end of the trunk has at least this share of the other end's calibre.
_CLEAR = 1.5  # The least majority that needs no review: more than any one sign that disease can reverse.
# Limbs within these spans fit a whole ascending aorta with a stump of the descending as well as the reverse.
_EITHER_WAY, _CLEARER = (0.9, 2.0), 2.2  # Then their lengths and widths alone cannot make a majority.
_DISSENT = 0.5  # Signs against it may weigh this share of those for it.
_UPRIGHT = 0.8  # The least cosine between a lying patient's arch and the image's axis toward the head.
_FRONT_RIGHT = np.array([-0.45, -0.9, 0])  # In LPS, from the descending to the ascending aorta.


@dataclass(frozen=True, eq=False)
class Reading:
    """A vessel tree as an aorta whose trunk starts at the inlet."""

    centerline: Centerline
    arch: Arch
    root: Root | None

    @property
    def limbs(self) -> Floats:
        """The trunk's length before the apex and after it, in spans."""
        return np.array([self.arch.apex, self.centerline.trunk.length - self.arch.apex]) / self.arch.span


def _end_calibre(reading: Reading) -> float:
    """The greatest radius in the first stretch of the trunk, which is as long as an ascending aorta."""
    trunk = reading.centerline.trunk
    return float(trunk.radius_at(np.linspace(0, 5 * typical_radius(trunk), 30)).max())


def _vote(value: float | np.floating, usual: float, weight: float) -> float:
    return weight * float(np.clip(value / usual, -1, 1))


def _branch_signs(centerline: Centerline, arch: Arch) -> list[float]:
    """The first branch is the widest, and the nearest to its neighbour; and branches lean with the flow."""
    if not (branches := arch_branches(centerline, arch)):
        return [0, 0, 0]
    vessels, ostia = [centerline.vessels[i] for i in branches], [centerline.ostium(i) for i in branches]
    gaps = np.maximum(np.diff(ostia), arch.span / 100)
    leans = [heading(v) @ centerline.trunk.tangent_at(at) for v, at in zip(vessels, ostia, strict=True)]
    return [
        _vote(np.log(vessels[0].calibre / vessels[-1].calibre), 0.25, 1),
        _vote(np.log(gaps[-1] / gaps[0]), 0.5, 0.75) if len(gaps) else 0,
        _vote(np.mean(leans), 0.3, 1),
    ]


def _signs(reading: Reading, rival: Reading, lps: bool) -> Floats:
    """What speaks for a reading. A sign that its rival cannot contradict has twice the weight."""
    trunk, arch, root = reading.centerline.trunk, reading.arch, reading.root
    away, limbs = np.linspace(0.2, 1, 20) * arch.span, reading.limbs.clip(0.01)
    narrowing = np.log(np.median(trunk.radius_at(arch.apex - away) / trunk.radius_at(arch.apex + away)))
    across = (trunk.point_at(arch.apex - away) - trunk.point_at(arch.apex + away)).mean(axis=0) / arch.span
    # A flared end of the descending aorta looks like a root that was cut through its sinuses, and a
    # rounded, ragged one like a small whole root.
    rooted = root is not None and root.annulus is not None
    rooted = rooted and _end_calibre(reading) > _ROOT_END * _end_calibre(rival)
    return np.array(
        [
            2 * np.interp((limbs[1] + rival.limbs[0]) / 2, _LONG, [0, 6]),  # Only the descending is long.
            _vote(np.log(limbs[1] / limbs[0]), 0.7, 0.75),  # It is mostly segmented further, too,
            _vote(narrowing, 0.2, 1.4 if abs(narrowing) < _DISEASED else 0.6),  # and is narrower.
            2 * _vote(rooted, 1, 2),
            _vote(across @ _FRONT_RIGHT, 0.4, 2) * (lps and arch.up[2] > _UPRIGHT),
            *_branch_signs(reading.centerline, arch),
        ]
    )


def votes(reading: Reading, rival: Reading, *, lps: bool = False) -> Floats:
    """How strongly each sign favours one reading over that from the trunk's other end.

    With `lps`, the coordinates are the patient's: toward the left, the back and the head.
    """
    return (_signs(reading, rival, lps) - _signs(rival, reading, lps)) / 2


def is_clear(signs: Floats, reading: Reading) -> bool:
    """Whether the votes agree well enough to trust the reading that they chose."""
    least = _CLEARER if (reading.limbs < _EITHER_WAY).all() else _CLEAR
    minority, majority = sorted([signs[signs > 0].sum(), -signs[signs < 0].sum()])
    return majority - minority >= least and minority <= _DISSENT * majority


def parse_points(text: str) -> Points:
    """(k, 3) points as a user writes them; none if the text is anything else."""
    try:
        numbers = np.array([float(word) for word in re.findall(r"[^\s,;()\[\]]+", text.replace("−", "-"))])
    except ValueError:
        numbers = np.zeros(0)
    return (
        numbers.reshape(-1, 3) if len(numbers) % 3 == 0 and np.isfinite(numbers).all() else np.zeros((0, 3))
    )


def parse_point(text: str, what: str = "The inlet") -> Floats:
    """Three coordinates, as a user writes them."""
    if len(points := parse_points(text)) != 1:
        raise BadInput(f"{what} must be a point near it, as 'x y z' in the file's coordinates, not '{text}'.")
    return points[0]


def starts_at(centerline: Centerline, point: Floats) -> bool:
    """Whether a point that is meant to be at one end of the trunk is at its start."""
    distances = lengths(centerline.trunk.points[[0, -1]] - point)
    if distances.min() > distances.max() / 2:
        raise BadInput(
            "The point given as the inlet is near neither end of the trunk. Check its unit and axes."
        )
    return bool(distances[0] < distances[1])
