"""Sparse products and solves on a torch device, which all the cases of a batch share.

A triangular solve is sequential, and so is slow on a GPU. Here the unknowns are cut into compact blocks
and the border between them. With the inverse of each block, and of the border's Schur complement, an exact
solve is three dense products. These hold about 6·n^1.5 numbers.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from shapefilters.core.arrays import Indices, Points
from shapefilters.core.search import Tree

Product = Callable[[Tensor], Tensor]
_WHOLE = 2048  # A matrix of so few rows is inverted as a whole.


def for_each_case(product: Product, count: int) -> Product:
    """A product with `count` rows, applied to a stack of cases by setting them side by side."""

    def apply(values: Tensor) -> Tensor:
        cases, width = len(values) // count, values.shape[1]
        wide = product(values.reshape(cases, count, width).transpose(0, 1).reshape(count, cases * width))
        return wide.reshape(len(wide), cases, width).transpose(0, 1).reshape(-1, width)

    return apply


def sparse_product(matrix: sparse.csr_array, device: torch.device) -> Product:
    """Unlike cuSPARSE, a bag of embeddings always adds in the same order."""
    starts, columns = (
        torch.tensor(x, dtype=torch.int64, device=device) for x in (matrix.indptr, matrix.indices)
    )
    weights = torch.tensor(matrix.data, dtype=torch.float64, device=device)
    return lambda values: torch.nn.functional.embedding_bag(
        columns, values, starts, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


def _inverse(matrices: Tensor) -> Tensor:
    identity = torch.eye(matrices.shape[-1], dtype=matrices.dtype, device=matrices.device)
    half = torch.linalg.solve_triangular(torch.linalg.cholesky(matrices), identity, upper=False)
    return half.mT @ half


def _slots(blocks: Indices, count: int) -> tuple[Indices, int]:
    """For items in the order of their blocks, each one's place in its own, and the most that one holds."""
    sizes = np.bincount(blocks, minlength=count)
    return np.arange(len(blocks)) - (np.cumsum(sizes) - sizes)[blocks], max(int(sizes.max()), 1)


def inverse_product(matrix: sparse.csr_array, points: Points, device: torch.device) -> Product:
    """Multiplication by the inverse of a symmetric positive definite matrix, which links nearby points."""
    size, entries = len(points), matrix.tocoo()
    row, column, value = entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data

    def sent(values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=device)

    def dense(shape: tuple[int, ...], values: np.ndarray, *places: Indices) -> Tensor:
        flat = torch.zeros(int(np.prod(shape)), dtype=torch.float64, device=device)
        flat[sent(np.ravel_multi_index(places, shape))] = sent(values)
        return flat.view(shape)

    if size <= _WHOLE:
        return _inverse(dense((size, size), value, row, column)).matmul

    # Blocks of about √(2n) rows hold as many numbers together as their border does.
    count, order, block = 1 << round(np.log2(size / 2) / 2), Tree(points).order, np.empty(size, np.int64)
    block[order] = ((np.arange(size) + 1) * count - 1) // size
    on_border = np.zeros(size, bool)
    on_border[row[block[row] > block[column]]] = on_border[order[-1]] = True
    inner, border = order[~on_border[order]], np.flatnonzero(on_border)
    slot = np.empty(size, np.int64)
    slot[border] = np.arange(len(border))
    slot[inner], height = _slots(block[inner], count)

    # The border rows that touch each block, and the block's links to them.
    out = ~on_border[row] & on_border[column]
    pairs, pair = np.unique(block[row[out]] * len(border) + slot[column[out]], return_inverse=True)
    toucher, touched = np.divmod(pairs, len(border))
    side, width = _slots(toucher, count)
    links = dense((count, height, width), value[out], block[row[out]], slot[row[out]], side[pair])
    inside, outside = ~on_border[row] & ~on_border[column], on_border[row] & on_border[column]
    blocks = dense(
        (count, height, height), value[inside], block[row[inside]], *slot[[row[inside], column[inside]]]
    )
    blocks.diagonal(dim1=1, dim2=2).masked_fill_(blocks.diagonal(dim1=1, dim2=2) == 0, 1)  # Unused slots.
    blocks = _inverse(blocks)
    extension = -blocks @ links  # Of values on the border into each block.

    # Unused slots add zeros. They are spread out, since sums into one place are made one after another.
    own, around = np.zeros((count, height), np.int64), np.resize(np.arange(len(border)), (count, width))
    own[block[inner], slot[inner]], around[toucher, side] = inner, touched
    own_rows, around_rows, border_rows = sent(own), sent(around), sent(border)
    schur = dense((len(border), len(border)), value[outside], slot[row[outside]], slot[column[outside]])
    schur.index_put_((around_rows[:, :, None], around_rows[:, None]), links.mT @ extension, accumulate=True)
    schur, first = _inverse(schur), torch.cat([blocks, extension.mT], dim=1)
    gathering = np.ones(len(pairs)), (touched, toucher * (height + width) + height + side)
    gather = sparse_product(
        sparse.csr_array(gathering, shape=(len(border), count * (height + width))), device
    )
    place = sent(np.where(on_border, count * height, block * height) + slot)

    def solve(values: Tensor) -> Tensor:
        local = first @ values[own_rows]
        at_border = schur @ (values[border_rows] + gather(local.flatten(0, 1)))
        within = torch.baddbmm(local[:, :height], extension, at_border[around_rows])
        return torch.cat([within.flatten(0, 1), at_border])[place]

    return solve
