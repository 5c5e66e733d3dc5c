"""Connectivity of triangles. Half-edge 3f + k runs from corner k of face f to corner k + 1."""

from typing import NamedTuple

import numpy as np

from shapefilters.core.arrays import Faces, Indices
from shapefilters.core.compute import helper, kernel

RIM = -1
NON_MANIFOLD = -2


class Groups(NamedTuple):
    """Lists of integers, packed: list i is `members[starts[i] : starts[i + 1]]`."""

    starts: Indices
    members: Indices


@helper
def next_half_edge(half_edge: int) -> int:
    return half_edge - 2 if half_edge % 3 == 2 else half_edge + 1


@kernel
def group_by(keys: Indices, count: int) -> tuple[Indices, Indices]:
    """The `Groups` fields that list, for each key below `count`, the positions that hold it."""
    starts = np.zeros(count + 2, np.int64)
    for key in keys:
        starts[key + 2] += 1
    for i in range(2, count + 2):
        starts[i] += starts[i - 1]
    members = np.zeros(len(keys), np.int64)
    for position, key in enumerate(keys):
        members[starts[key + 1]] = position
        starts[key + 1] += 1
    return starts[:-1], members


@kernel
def _pair_up(starts: Indices, members: Indices, other_end: Indices, twins: Indices) -> None:
    first = np.zeros(len(starts), np.int64)
    seen_from = np.zeros(len(starts), np.int64)
    for vertex in range(len(starts) - 1):
        for half_edge in members[starts[vertex] : starts[vertex + 1]]:
            end = other_end[half_edge]
            if seen_from[end] != vertex + 1:
                seen_from[end], first[end] = vertex + 1, half_edge
            elif twins[first[end]] == RIM:
                twins[half_edge], twins[first[end]] = first[end], half_edge
            else:
                if twins[first[end]] >= 0:
                    twins[twins[first[end]]] = NON_MANIFOLD
                twins[half_edge] = twins[first[end]] = NON_MANIFOLD


def half_edge_ends(faces: Faces) -> tuple[Indices, Indices]:
    """(3m,) each: the vertex that a half-edge leaves, and the one that it reaches."""
    return faces.ravel(), faces.take([1, 2, 0], axis=1).ravel()


def find_twins(faces: Faces, vertex_count: int) -> Indices:
    """(3m,) the other half-edge on the edge of each, whichever way it runs; or RIM or NON_MANIFOLD."""
    tails, heads = half_edge_ends(faces)
    twins = np.full(len(tails), RIM)
    _pair_up(*group_by(np.minimum(tails, heads), vertex_count), np.maximum(tails, heads), twins)
    return twins


@kernel
def _list_edges(tails: Indices, twins: Indices, edges: Indices) -> int:
    count = 0
    for half_edge in range(len(tails)):  # Each is written, and only some are kept: that spares a branch.
        edges[count, 0], edges[count, 1] = tails[half_edge], tails[next_half_edge(half_edge)]
        count += twins[half_edge] < half_edge
    return count


def list_edges(faces: Faces, twins: Indices) -> Indices:
    """(e, 2) the ends of each half-edge that has no later twin."""
    edges = np.empty((len(twins) - np.count_nonzero(twins >= 0) // 2 + 1, 2), np.int64)
    return edges[: _list_edges(faces.ravel(), twins, edges)]


@kernel
def _number_groups(links: Indices, groups: Indices) -> None:
    for link in range(len(links)):
        for k in range(links.shape[1] - 1):
            a, b = links[link, k], links[link, k + 1]
            while a != b:  # Rem's union-find: both ends climb to the lowest item of their group.
                if groups[a] < groups[b]:
                    a, b = b, a
                parent, groups[a] = groups[a], groups[b]
                a = b if parent in (a, groups[b]) else parent
    count = 0
    for item in range(len(groups)):
        is_first = groups[item] == item
        groups[item] = count if is_first else groups[groups[item]]
        count += is_first


def connected_groups(links: Indices, count: int) -> Indices:
    """(count,) the group of each item, when those in each row of (m, k) `links` belong together.

    Groups are numbered in the order of their first items.
    """
    groups = np.arange(count)
    _number_groups(np.ascontiguousarray(links, np.int64), groups)
    return groups


def linked_groups(first: Indices, second: Indices, count: int) -> Indices:
    """`connected_groups`, when each of (m,) `first` is linked to its `second`."""
    return connected_groups(np.column_stack([first, second]), count)


def rim_loops(faces: Faces, twins: Indices) -> list[Indices]:
    """The vertices of each open end or hole, in the direction of their faces.

    Loops that touch at a vertex are given apart. A rim that does not close, because its faces
    disagree in orientation or meet a non-manifold edge, is given as open chains.
    """
    rim = np.flatnonzero(twins == RIM)
    onward: dict[int, list[int]] = {}
    tails, heads = faces[rim // 3, rim % 3], faces[rim // 3, (rim + 1) % 3]
    for tail, head in zip(tails.tolist(), heads.tolist(), strict=True):
        onward.setdefault(tail, []).append(head)
    loops = []
    for start in onward:
        path, place = [start], {start: 0}
        while onward.get(path[-1]):
            vertex = onward[path[-1]].pop()
            if vertex in place:
                loops.append(np.array(path[place[vertex] :]))
                while path[-1] != vertex:
                    del place[path.pop()]
            else:
                place[vertex] = len(path)
                path.append(vertex)
        if len(path) > 1:
            loops.append(np.array(path))
    return loops
