"""Nearest neighbours as Triton kernels.

Distances are sums of squared differences in double precision. A matrix product would be quicker, but it
cancels large numbers, and so loses the answer far from the origin.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from shapefilters.core.backends.stacks import Stack
from shapefilters.core.mesh.topology import Groups

_QUERIES = 32  # For each program.
_TILE = 64  # Consecutive points, which are tried or passed over together.
_BOXES = 64  # Tiles whose boxes are tested at once.
_NEIGHBOURS = 8  # Tried at once in a walk.


@triton.jit
def _costs(
    asked: tl.tensor, queries: tl.tensor, known: tl.tensor, points: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    step = tl.load(asked + queries * WIDTH) - tl.load(known + points * WIDTH)
    total = step * step
    for axis in tl.static_range(1, WIDTH):
        step = tl.load(asked + queries * WIDTH + axis) - tl.load(known + points * WIDTH + axis)
        total += step * step
    return total


@triton.jit(do_not_specialize=["count"])
def _search(
    asked: tl.tensor, known: tl.tensor, lows: tl.tensor, highs: tl.tensor, cases: tl.tensor,
    bounds: tl.tensor, found: tl.tensor, costs: tl.tensor, count: tl.tensor,
    WIDTH: tl.constexpr, QUERIES: tl.constexpr, TILE: tl.constexpr, BOXES: tl.constexpr,
) -> None:  # fmt: skip
    lanes = tl.program_id(0).to(tl.int64) * QUERIES + tl.arange(0, QUERIES)
    rows = tl.minimum(lanes, count - 1)
    case, best = tl.load(cases + rows), tl.load(found + rows)
    low, high = tl.load(bounds + case), tl.load(bounds + case + 1)
    least = _costs(asked, rows, known, best, WIDTH)
    end = tl.max(high)
    first, last = tl.min(low) // TILE, (end + TILE - 1) // TILE
    while first < last:
        tiles = tl.minimum(first + tl.arange(0, BOXES), last - 1)[None, :]
        reach = tl.zeros((QUERIES, BOXES), tl.float64)
        for axis in tl.static_range(3):
            at = tl.load(asked + rows * WIDTH + axis)[:, None]
            gap = tl.maximum(tl.load(lows + tiles * 3 + axis) - at, at - tl.load(highs + tiles * 3 + axis))
            reach += tl.where(gap > 0, gap * gap, 0.0)  # A box that is not a number hides nothing.
        tile = tl.min(tl.where(reach < least[:, None], tiles, last))
        while tile < last:
            points = tile * TILE + tl.arange(0, TILE)[None, :]
            cost = _costs(asked, rows[:, None], known, tl.minimum(points, end - 1), WIDTH)
            cost = tl.where((points >= low[:, None]) & (points < high[:, None]), cost, float("inf"))
            nearest, place = tl.min(cost, 1, return_indices=True)
            best = tl.where(nearest < least, tile * TILE + place, best)
            least = tl.where(nearest < least, nearest, least)
            tile = tl.min(tl.where((reach < least[:, None]) & (tiles > tile), tiles, last))
        first += BOXES
    tl.store(found + lanes, best, lanes < count)
    tl.store(costs + lanes, least, lanes < count)


@triton.jit(do_not_specialize=["count"])
def _walk(
    asked: tl.tensor, known: tl.tensor, starts: tl.tensor, neighbours: tl.tensor, found: tl.tensor,
    count: tl.tensor, WIDTH: tl.constexpr, QUERIES: tl.constexpr, NEIGHBOURS: tl.constexpr,
) -> None:  # fmt: skip
    lanes = tl.program_id(0).to(tl.int64) * QUERIES + tl.arange(0, QUERIES)
    rows, lane = tl.minimum(lanes, count - 1), tl.arange(0, NEIGHBOURS)[None, :]
    best = tl.load(found + rows)
    least = _costs(asked, rows, known, best, WIDTH)
    at, slot, end = best, tl.load(starts + best), tl.load(starts + best + 1)
    while tl.max(end - slot) > 0:
        listed = slot[:, None] + lane < end[:, None]
        points = tl.load(neighbours + slot[:, None] + lane, listed, 0)
        cost = tl.where(listed, _costs(asked, rows[:, None], known, points, WIDTH), float("inf"))
        nearest, place = tl.min(cost, 1, return_indices=True)
        best = tl.where(nearest < least, tl.sum(tl.where(lane == place[:, None], points, 0), 1), best)
        least = tl.where(nearest < least, nearest, least)
        onward = (slot + NEIGHBOURS >= end) & (best != at)
        at = tl.where(onward, best, at)
        slot, end = tl.where(onward, tl.load(starts + at), slot + NEIGHBOURS), tl.load(starts + at + 1)
    tl.store(found + lanes, best, lanes < count)


def search(asked: Tensor, asked_rows: Stack, known: Tensor, rows: Stack, found: Tensor) -> Tensor:
    """Improve guesses in place to each query's nearest in its own case, and give the squared distances.

    The first three columns are positions. Tiles whose boxes lie beyond the best so far are passed over.
    """
    spare = known[-1:, :3].expand(-len(known) % _TILE, 3)
    lows, highs = torch.cat([known[:, :3], spare]).view(-1, _TILE, 3).aminmax(dim=1)
    costs, count = asked.new_empty(len(asked)), len(asked)
    with torch.cuda.device_of(asked):
        _search[(triton.cdiv(count, _QUERIES),)](
            asked.contiguous(), known.contiguous(), lows, highs, asked_rows.case, rows.bounds, found, costs,
            count, asked.shape[1], _QUERIES, _TILE, _BOXES, enable_fp_fusion=True,
        )  # fmt: skip
    return costs


def walk(asked: Tensor, known: Tensor, ring: Groups, found: Tensor) -> None:
    """Move each guess to its nearest neighbour, in place, until none is nearer."""
    with torch.cuda.device_of(asked):
        _walk[(triton.cdiv(len(asked), _QUERIES),)](
            asked.contiguous(), known.contiguous(), *ring, found, len(asked), asked.shape[1], _QUERIES,
            _NEIGHBOURS, enable_fp_fusion=True,
        )  # fmt: skip
