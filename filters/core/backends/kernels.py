"""The compiled loops of the CPU back end. `Backend` says what each computes."""

from typing import Any

import numpy as np

from shapefilters.core.arrays import Faces, Floats, Indices, Points
from shapefilters.core.compute import helper, kernel

Row = Any  # An index. An unsigned one spares the compiled code a test for negative values.
TINY = 1e-300
# A vertex whose normal has at least the first cosine with its match's is sound; below the second, folded.
SOUND, FOLDED = 0.8, 0.5
CRUSHED = 0.1  # Below this share of its area at rest, a face's pressure grows only linearly.
UNFOLDING = 0.5  # The share of its relaxation that a folded vertex also makes across the surface.


@helper
def _dot(a: Points, i: Row, b: Points, j: Row) -> float:
    return a[i, 0] * b[j, 0] + a[i, 1] * b[j, 1] + a[i, 2] * b[j, 2]


@helper
def _offset(a: Points, i: Row, b: Points, j: Row) -> tuple[float, float, float]:
    return b[j, 0] - a[i, 0], b[j, 1] - a[i, 1], b[j, 2] - a[i, 2]


@helper
def _add(a: Points, i: Row, x: float, y: float, z: float) -> None:
    a[i, 0] += x
    a[i, 1] += y
    a[i, 2] += z


@helper
def _scale(a: Points, i: Row, factor: float) -> None:
    for axis in range(3):
        a[i, axis] *= factor


@kernel
def normals(points: Points, faces: Faces, out: Points) -> None:
    for face in range(len(faces)):
        a, b, c = np.uint64(faces[face, 0]), np.uint64(faces[face, 1]), np.uint64(faces[face, 2])
        (ux, uy, uz), (vx, vy, vz) = _offset(points, a, points, b), _offset(points, a, points, c)
        for corner in (a, b, c):
            _add(out, corner, uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx)
    for i in range(np.uint64(len(out))):
        _scale(out, i, 1 / np.sqrt(_dot(out, i, out, i) + TINY))


@kernel
def walk(
    queries: Points, query_normals: Points, query_marks: Floats,
    points: Points, normals: Points, marks: Floats,
    turn: float, starts: Indices, neighbours: Indices, found: Indices,
) -> None:  # fmt: skip
    for i in range(np.uint64(len(found))):
        best, at, least = found[i], -1, np.inf
        while best != at:
            first, at = starts[best] - (at < 0), best  # The first round also tries the start itself.
            for k in range(first, starts[at + 1]):
                j = np.uint64(at if k < starts[at] else neighbours[k])
                x, y, z = _offset(queries, i, points, j)
                cost = x * x + y * y + z * z
                if turn > 0:
                    cost -= 2 * turn * turn * _dot(query_normals, i, normals, j)
                for mark in range(marks.shape[1]):
                    cost += (marks[j, mark] - query_marks[i, mark]) ** 2
                if cost < least:
                    best, least = np.int64(j), cost
        found[i] = best


@kernel
def pull(
    points: Points, leeway: Floats, goals: Points, normals: Points, goal_leeway: Floats,
    forward: Indices, backward: Indices, slack: float, out: Points,
) -> float:  # fmt: skip
    count, share = len(forward), len(forward) / len(backward)
    totals, loss = np.zeros(count), 0.0
    for k in range(count + len(backward)):
        ahead = k < count
        i, j = np.uint64(k if ahead else backward[k - count]), np.uint64(forward[k] if ahead else k - count)
        x, y, z = _offset(points, i, goals, j)
        nx, ny, nz = normals[j, 0], normals[j, 1], normals[j, 2]
        weight, squared, across = 1.0 if ahead else share, x * x + y * y + z * z, x * nx + y * ny + z * nz
        loss += weight * squared
        beside = squared - across * across
        if beside <= (goal_leeway[j] if ahead else leeway[i]):
            totals[i] += weight
            whole = weight * (1 - slack / np.sqrt(beside)) if beside > slack * slack else 0.0
            across *= weight - whole
            _add(out, i, whole * x + across * nx, whole * y + across * ny, whole * z + across * nz)
    for row in range(np.uint64(count)):
        _scale(out, row, 1 / max(totals[row], 1.0))
    return loss / count


@kernel
def guides(normals: Points, wanted: Points, forward: Indices, out: Points) -> None:
    for i in range(np.uint64(len(out))):
        j = np.uint64(forward[i])
        trust = min(max((_dot(normals, i, wanted, j) - FOLDED) / (SOUND - FOLDED), 0.0), 1.0)
        for axis in range(3):
            out[i, axis] = trust * normals[i, axis] + (1 - trust) * wanted[j, axis]
        if trust < 1:
            _scale(out, i, np.sqrt((1 - UNFOLDING * (1 - trust)) / (_dot(out, i, out, i) + TINY)))


@kernel
def press(points: Points, faces: Faces, guides: Points, rest_areas: Floats, out: Floats) -> None:
    """Sum for each vertex: opposite sides times pressure (3), stiffness, area, and area at rest."""
    for face in range(len(faces)):
        a, b, c = np.uint64(faces[face, 0]), np.uint64(faces[face, 1]), np.uint64(faces[face, 2])
        (ux, uy, uz), (vx, vy, vz) = _offset(points, a, points, b), _offset(points, a, points, c)
        nx, ny, nz = guides[a, 0] + guides[b, 0], guides[a, 1] + guides[b, 1], guides[a, 2] + guides[b, 2]
        nx, ny, nz = nx + guides[c, 0], ny + guides[c, 1], nz + guides[c, 2]
        area = (uy * vz - uz * vy) * nx + (uz * vx - ux * vz) * ny + (ux * vy - uy * vx) * nz
        area /= 2 * np.sqrt(nx * nx + ny * ny + nz * nz) + TINY
        inverse = 1 / max(area, CRUSHED * rest_areas[face])
        pressure = rest_areas[face] * inverse * (1 - area * inverse / 2)
        stiffness = rest_areas[face] * inverse * inverse / 4
        for i, x, y, z in ((a, vx - ux, vy - uy, vz - uz), (b, -vx, -vy, -vz), (c, ux, uy, uz)):
            _add(out, i, pressure * x, pressure * y, pressure * z)
            out[i, 3] += stiffness * (x * x + y * y + z * z)
            out[i, 4] += abs(area)
            out[i, 5] += rest_areas[face]


@kernel
def relax(
    points: Points, means: Points, bias: Points, guides: Points, rates: Floats,
    pressed: Floats, firmness: float,
) -> None:  # fmt: skip
    for i in range(np.uint64(len(points))):
        x, y, z = _offset(points, i, means, i)
        x, y, z = x - bias[i, 0], y - bias[i, 1], z - bias[i, 2]
        nx, ny, nz = guides[i, 0], guides[i, 1], guides[i, 2]
        across, weight = x * nx + y * ny + z * nz, firmness * pressed[i, 4] / (pressed[i, 5] + TINY)
        px, py, pz = weight * pressed[i, 0], weight * pressed[i, 1], weight * pressed[i, 2]
        rate = rates[i] / (1 + weight * pressed[i, 3])
        points[i, 0] += rate * (x - across * nx + ny * pz - nz * py)
        points[i, 1] += rate * (y - across * ny + nz * px - nx * pz)
        points[i, 2] += rate * (z - across * nz + nx * py - ny * px)


@helper
def _row_times(
    starts: Indices, columns: Indices, values: Floats, row: int, x: Points
) -> tuple[float, float, float]:
    a = b = c = 0.0
    for k in range(starts[row], starts[row + 1]):
        j, value = columns[k], values[k]
        a, b, c = a + value * x[j, 0], b + value * x[j, 1], c + value * x[j, 2]
    return a, b, c


@kernel
def multiply(starts: Indices, columns: Indices, values: Floats, x: Points, out: Points) -> None:
    for row in range(len(out)):
        out[row, 0], out[row, 1], out[row, 2] = _row_times(starts, columns, values, row, x)


@kernel
def substitute(starts: Indices, rows: Indices, values: Floats, pivots: Floats, x: Points) -> None:
    """Solve L·D·Lᵀ in place, given the columns of L below its unit diagonal."""
    for i in range(len(x)):
        a, b, c = x[i, 0], x[i, 1], x[i, 2]
        for k in range(starts[i], starts[i + 1]):
            _add(x, rows[k], -values[k] * a, -values[k] * b, -values[k] * c)
    for i in range(len(x) - 1, -1, -1):
        a, b, c = _row_times(starts, rows, values, i, x)
        x[i, 0], x[i, 1], x[i, 2] = x[i, 0] / pivots[i] - a, x[i, 1] / pivots[i] - b, x[i, 2] / pivots[i] - c
