"""Nearest neighbours as Triton kernels.

Distances are sums of squared differences in double precision. A matrix product would be quicker, but it
cancels large numbers, and so loses the answer far from the origin.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from shapefilters.core.mesh.topology import Groups
from shapefilters.core.registration.stacks import Stack

_SEARCHERS, _WARPS = 8, 1  # Queries and warps of a program that searches. One warp needs no barriers.
_TILE = 32  # So many consecutive points make a tile, and so many tiles a chunk. Each has a box.
_WALKERS, _NEIGHBOURS = 32, 8  # Queries of a program that walks, and the neighbours that each tries at once.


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
def _bound(
    known: tl.tensor, tile_boxes: tl.tensor, chunk_boxes: tl.tensor, count: tl.tensor,
    WIDTH: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    chunk = tl.program_id(0).to(tl.int64)
    tiles = chunk * TILE + tl.arange(0, TILE)
    points = tl.minimum(tiles[:, None] * TILE + tl.arange(0, TILE)[None, :], count - 1)
    for axis in tl.static_range(3):
        values = tl.load(known + points * WIDTH + axis)
        low = tl.min(tl.where(values == values, values, float("inf")), 1)  # A NaN hides no other point.
        high = tl.max(tl.where(values == values, values, -float("inf")), 1)
        tl.store(tile_boxes + tiles * 6 + axis, low)
        tl.store(tile_boxes + tiles * 6 + 3 + axis, high)
        tl.store(chunk_boxes + chunk * 6 + axis, tl.min(low))
        tl.store(chunk_boxes + chunk * 6 + 3 + axis, tl.max(high))


@triton.jit
def _in_reach(
    asked: tl.tensor, rows: tl.tensor, least: tl.tensor, boxes: tl.tensor, which: tl.tensor,
    first: tl.tensor, last: tl.tensor, WIDTH: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """Those of some boxes, from `first` on, that may hold a nearer point for any query. Others are `last`."""
    box = boxes + tl.minimum(which, last - 1)[None, :] * 6
    total = -least[:, None] + tl.zeros(box.shape, tl.float64)
    for axis in tl.static_range(3):
        at = tl.load(asked + rows * WIDTH + axis)[:, None]
        below, above = tl.load(box + axis) - at, at - tl.load(box + 3 + axis)
        gap = tl.where(below > 0, below, tl.where(above > 0, above, 0.0))
        total += gap * gap
    return tl.where((tl.max((total < 0).to(tl.int32), 0) > 0) & (which >= first), which, last)


@triton.jit(do_not_specialize=["count"])
def _search(
    asked: tl.tensor, known: tl.tensor, tile_boxes: tl.tensor, chunk_boxes: tl.tensor, cases: tl.tensor,
    bounds: tl.tensor, found: tl.tensor, costs: tl.tensor, count: tl.tensor,
    WIDTH: tl.constexpr, QUERIES: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    lanes = tl.program_id(0).to(tl.int64) * QUERIES + tl.arange(0, QUERIES)
    rows, span = tl.minimum(lanes, count - 1), tl.arange(0, TILE)
    case, best = tl.load(cases + rows), tl.load(found + rows)
    low, high = tl.load(bounds + case).to(tl.int32), tl.load(bounds + case + 1).to(tl.int32)
    least, end = _costs(asked, rows, known, best, WIDTH), tl.max(high)
    first_tile, last_tile = tl.min(low) // TILE, tl.cdiv(end, TILE)
    first, last = first_tile // TILE, tl.cdiv(last_tile, TILE)
    while first < last:
        chunks = _in_reach(asked, rows, least, chunk_boxes, first + span, first, last, WIDTH)
        chunk = tl.min(chunks)
        while chunk < last:
            tiles = _in_reach(
                asked, rows, least, tile_boxes, chunk * TILE + span, first_tile, last_tile, WIDTH
            )
            tile = tl.min(tiles)
            if tile < last_tile:
                # Each place of a tile keeps its own best, so that they are compared once for all tiles.
                leasts = tl.full((QUERIES, TILE), float("inf"), tl.float64)
                bests = tl.zeros((QUERIES, TILE), tl.int32)
                while tile < last_tile:
                    points = tile * TILE + span[None, :]
                    cost = _costs(
                        asked, rows[:, None], known, tl.minimum(points, end - 1).to(tl.int64), WIDTH
                    )
                    nearer = (cost < leasts) & (points >= low[:, None]) & (points < high[:, None])
                    leasts, bests = tl.where(nearer, cost, leasts), tl.where(nearer, points, bests)
                    tile = tl.min(tl.where(tiles > tile, tiles, last_tile))
                nearest = tl.min(leasts, 1)
                place = tl.min(tl.where(leasts == nearest[:, None], bests, end), 1)
                best, least = (
                    tl.where(nearest < least, place, best),
                    tl.where(nearest < least, nearest, least),
                )
            chunk = tl.min(tl.where(chunks > chunk, chunks, last))
        first += TILE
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

    The first three columns are positions. Boxes that lie beyond the best so far are passed over.
    """
    asked, known, (count, width) = asked.contiguous(), known.contiguous(), asked.shape
    chunks = triton.cdiv(len(known), _TILE**2)
    boxes, costs = (known.new_empty(chunks * _TILE, 6), known.new_empty(chunks, 6)), asked.new_empty(count)
    with torch.cuda.device_of(asked):
        _bound[(chunks,)](known, *boxes, len(known), width, _TILE, enable_fp_fusion=True)
        _search[(triton.cdiv(count, _SEARCHERS),)](
            asked, known, *boxes, asked_rows.case, rows.bounds, found, costs, count, width, _SEARCHERS, _TILE,
            num_warps=_WARPS, enable_fp_fusion=True,
        )  # fmt: skip
    return costs


def walk(asked: Tensor, known: Tensor, ring: Groups, found: Tensor) -> None:
    """Move each guess to its nearest neighbour, in place, until none is nearer."""
    with torch.cuda.device_of(asked):
        _walk[(triton.cdiv(len(asked), _WALKERS),)](
            asked.contiguous(), known.contiguous(), *ring, found, len(asked), asked.shape[1], _WALKERS,
            _NEIGHBOURS, enable_fp_fusion=True,
        )  # fmt: skip
