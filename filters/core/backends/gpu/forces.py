"""The arithmetic of `kernels` and `patch_kernels` on tensors. `backend` says what each function computes."""

import torch
from torch import Tensor

from shapefilters.core.backends.backend import Patches
from shapefilters.core.backends.kernels import CRUSHED, FOLDED, SOUND, TINY, UNFOLDING
from shapefilters.core.backends.patch_kernels import ALONG


def dot(a: Tensor, b: Tensor) -> Tensor:
    """Of each pair of rows, as a column."""
    return (a * b).sum(-1, keepdim=True)


def scatter(values: Tensor, rows: Tensor, count: int) -> Tensor:
    """`index_add_` would add in an order that changes from run to run."""
    return values.new_zeros(count, *values.shape[1:]).index_put_((rows,), values, accumulate=True)


def pulls(offsets: Tensor, normals: Tensor, leeway: Tensor, slack: float) -> Tensor:
    """For each match: its shortened offset (3), whether it counts, and its squared length."""
    squared, across = dot(offsets, offsets), dot(offsets, normals)
    beside = squared - across * across
    whole = torch.where(beside > slack * slack, 1 - slack * beside.rsqrt(), 0.0)
    counts = beside <= leeway[:, None]
    return torch.cat([counts * torch.lerp(across * normals, offsets, whole), counts, squared], 1)


def guides(normals: Tensor, wanted: Tensor) -> Tensor:
    doubt = ((SOUND - dot(normals, wanted)) / (SOUND - FOLDED)).clamp(0, 1)
    mixed = torch.lerp(normals, wanted, doubt)
    return mixed * ((1 - UNFOLDING * doubt) / (dot(mixed, mixed) + TINY)).sqrt()


def pressures(corners: Tensor, guides: Tensor, rest_areas: Tensor) -> Tensor:
    """For each corner of (cases, faces, 3, 3): its opposite side times the pressure (3), stiffness, area."""
    sides, up = corners.roll(1, 2) - corners.roll(-1, 2), guides.sum(2, keepdim=True)
    area = dot(torch.linalg.cross(sides[:, :, :1], sides[:, :, 1:2]), up)
    area /= 2 * torch.linalg.vector_norm(up, dim=-1, keepdim=True) + TINY
    inverse = 1 / torch.maximum(area, CRUSHED * rest_areas)
    ratio = rest_areas * inverse
    pressure, stiffness = ratio * (1 - area * inverse / 2), ratio * inverse / 4 * dot(sides, sides)
    return torch.cat([pressure * sides, stiffness, area.abs().expand_as(stiffness)], -1)


def relaxation(tension: Tensor, guides: Tensor, pressed: Tensor, firmness: Tensor) -> Tensor:
    """The Newton step of each vertex, given the sums of `pressures`, and firmness over its area at rest."""
    weight = firmness * pressed[..., 4:]
    push = tension - dot(tension, guides) * guides + weight * torch.linalg.cross(guides, pressed[..., :3])
    return push / (1 + weight * pressed[..., 3:4])


def springs(
    own: Patches, other: Patches, found: Tensor, returns: Tensor, trust: Tensor, stray: float, forward: bool
) -> Tensor:
    """For each match, the three rows of its stiffness, and its force."""
    gap, goal_normals = (other.points[found] - own.points) * (1 if forward else -1), other.normals[found]
    across, trip = own.normals + goal_normals, own.points[returns[found]] - own.points
    across *= (dot(across, across) + TINY).rsqrt()
    height, cosine = dot(gap, across), dot(own.normals, goal_normals).clamp(min=0)
    weight = (own.weights * trust)[:, None] * cosine**2 / (1 + dot(trip, trip) / stray**2)
    weight /= (1 + other.on_rim[found, None] * (dot(gap, gap) - height**2) / stray**2) ** 2
    stiffness = across[:, :, None] * across[:, None]
    stiffness.diagonal(dim1=1, dim2=2).add_(ALONG)
    return weight[:, None] * torch.cat([stiffness, (ALONG * gap + across * height)[:, None]], 1)
