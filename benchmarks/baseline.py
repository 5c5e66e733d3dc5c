"""The yardstick of registration: the bare steps of the aorta paper's schedule, on the fastest CPU libraries.

Set-up and the terms for the open ends are left out, so the published method cannot be quicker than this.
It imports nothing of shapefilters.
"""

import time

import igl
import numpy as np
from cholespy import CholeskySolverD, MatrixType
from pykdtree.kdtree import KDTree
from scipy.sparse import csgraph, identity

SCHEDULE = {4_000: 700, 18_000: 1_000, 20_000: 1_500}  # The paper's steps, by the vertices of each scale.
STIFFNESS, STEP, DECAYS = 100, 0.6, (0.9, 0.999)  # Of its smoothing and of Adam, for meshes in mm.


def smoother(faces):
    """A function that gives (I + γL)⁻¹ times an (n, 3) array."""
    laplacian = csgraph.laplacian(igl.adjacency_matrix(faces).astype(float))
    matrix = (identity(laplacian.shape[0]) + STIFFNESS * laplacian).tocoo()
    factor = CholeskySolverD(matrix.shape[0], matrix.row, matrix.col, matrix.data, MatrixType.COO)

    def smooth(values):
        factor.solve(values, smoothed := np.empty_like(values))
        return smoothed

    return smooth


def chamfer_gradient(points, goals, among_goals):
    suitors = KDTree(points).query(goals)[1].astype(np.intp)
    drawn = [np.bincount(suitors, column, len(points)) for column in (points[suitors] - goals).T]
    return points - goals[among_goals.query(points)[1]] + np.column_stack(drawn)


def published_seconds(source, target, steps=100):
    """The whole schedule's time, from so many real steps on two aligned (vertices, faces) meshes."""
    start, goals = np.ascontiguousarray(source[0]), np.ascontiguousarray(target[0])
    smooth, among_goals = smoother(source[1]), KDTree(goals)
    latent, mean, square = (np.zeros_like(start) for _ in range(3))
    began = time.perf_counter()
    for taken in range(1, steps + 1):
        gradient = smooth(chamfer_gradient(start + smooth(latent), goals, among_goals))
        mean += (1 - DECAYS[0]) * (gradient - mean)
        square += (1 - DECAYS[1]) * (gradient**2 - square)
        unbiased = [
            moment / (1 - decay**taken) for moment, decay in zip((mean, square.max()), DECAYS, strict=True)
        ]
        latent -= STEP / (np.sqrt(unbiased[1]) + 1e-8) * unbiased[0]
    each_vertex = (time.perf_counter() - began) / (steps * len(start))
    return each_vertex * sum(vertices * count for vertices, count in SCHEDULE.items())
