"""Which end of an aorta is its inlet. No one sign always holds, so several vote."""

import re

import numpy as np

from shapefilters.core.arrays import Floats, Points, lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.vessels.arch import heading
from shapefilters.core.vessels.arch_model import Arch
from shapefilters.core.vessels.centerline import Centerline

_DECISIVE = 0.012  # The arch model's advantage where one limb is far too long for an ascending aorta.
_DISEASED = np.log(1.7)  # Limbs that differ by more have an aneurysm, which either of them can have.
_CLEAR = 1.5  # The least majority that needs no review: more than any one sign that disease can reverse.
_DISSENT = 0.5  # Signs against it may weigh this share of those for it.


def _vote(value: float | np.floating, usual: float, weight: float) -> float:
    return weight * float(np.clip(value / usual, -1, 1))


def votes(centerline: Centerline, arch: Arch, branches: list[int], advantage: float, root: int) -> Floats:
    """How strongly each sign says that the trunk starts at the inlet; negative if it ends there.

    `advantage` is how much less the arch model costs in this direction than in the other. `root` is 1
    if an aortic root shows at the start alone, and −1 if at the end alone.
    """
    trunk, away = centerline.trunk, np.linspace(0.3, 1.2, 20) * arch.span
    before, after = trunk.radius_at(arch.apex - away), trunk.radius_at(arch.apex + away)
    narrowing = np.log(np.percentile(before, 15) / np.percentile(after, 15))
    limbs = np.maximum([arch.apex, trunk.length - arch.apex], arch.span / 100)
    signs = [
        _vote(advantage, _DECISIVE, 6),  # Only the descending aorta is long and straight.
        _vote(np.log(limbs[1] / limbs[0]), 0.7, 0.75),  # It is mostly segmented further, too.
        _vote(narrowing, 0.2, 1.4 if abs(narrowing) < _DISEASED else 0.6),  # It is narrower.
        _vote(root, 1, 1.4),
    ]
    if branches:
        vessels, ostia = [centerline.vessels[i] for i in branches], [centerline.ostium(i) for i in branches]
        gaps = np.maximum(np.diff(ostia), arch.span / 100)
        leans = [heading(vessel) @ trunk.tangent_at(at) for vessel, at in zip(vessels, ostia, strict=True)]
        signs += [
            _vote(np.log(vessels[0].calibre / vessels[-1].calibre), 0.25, 1),  # The first is the widest,
            _vote(np.log(gaps[-1] / gaps[0]), 0.5, 0.75) if len(gaps) else 0,  # and lies nearest to the next.
            _vote(np.mean(leans), 0.3, 1),  # Branches lean with the flow.
        ]
    return np.array(signs)


def is_clear(signs: Floats) -> bool:
    """Whether the votes agree well enough to be trusted."""
    minority, majority = sorted([signs[signs > 0].sum(), -signs[signs < 0].sum()])
    return majority - minority >= _CLEAR and minority <= _DISSENT * majority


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
