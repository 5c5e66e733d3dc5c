"""The searches of `triton_search` for torch's CPU device, which Triton does not compile for."""

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from shapefilters.core.backends.backend import Sites
from shapefilters.core.backends.cpu import Cpu
from shapefilters.core.backends.stacks import Stack
from shapefilters.core.mesh.topology import Groups


def search(asked: Tensor, asked_rows: Stack, known: Tensor, rows: Stack, found: Tensor) -> Tensor:
    cases = zip(
        asked_rows.split(asked), rows.split(known), asked_rows.split(found), rows.starts, strict=False
    )
    for queries, points, answers, start in cases:
        if np.isfinite(queries).all() and np.isfinite(points).all():
            answers[:] = start + cKDTree(points).query(queries)[1]
    return torch.square(asked - known[found]).sum(1)


def _sites(features: Tensor) -> Sites:
    points, marks = (part.contiguous().numpy() for part in features.tensor_split([3], 1))
    return Sites(points, points, marks, None)  # The normals are among the marks.


def walk(asked: Tensor, known: Tensor, ring: Groups, found: Tensor) -> None:
    Cpu().track(_sites(asked), _sites(known), 0.0, Groups(*map(np.asarray, ring)), found.numpy())
