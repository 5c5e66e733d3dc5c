"""Principal components of N shapes with n corresponding points, through their N×N Gram matrix."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Faces, Floats, Points
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.mesh import Mesh

_NEGLIGIBLE = 1e-11  # Of the first variance. Below it, a Gram matrix holds only rounding errors.
_BLOCK = 4096  # Coordinates centred at a time, so that the data are never copied whole.


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Shapes as mean + basis · scores. The basis has the precision of the model file."""

    mean: Points
    faces: Faces
    basis: NDArray[np.float32]  # (3n, k), orthonormal
    variances: Floats  # (k,), falling
    scores: Floats  # (N, k), of the training shapes; (0, k) if they are not known
    cases: int = 0  # How many there were, if that alone is known.

    @property
    def case_count(self) -> int:
        return len(self.scores) or self.cases or len(self.variances) + 1

    def with_stand_ins(self) -> "ShapeModel":
        """The model with scores: its own, or else random ones with exactly its mean and covariance."""
        if len(self.scores):
            return self
        draws = np.random.default_rng(0).standard_normal((self.case_count, len(self.variances)))
        axes = np.linalg.qr(draws - draws.mean(axis=0))[0]
        return replace(self, scores=axes * np.sqrt((len(draws) - 1) * self.variances))

    def mesh(self, scores: Floats | None = None) -> Mesh:
        """The shape with these scores on the first modes; without them, the mean."""
        if scores is None:
            return Mesh(self.mean, self.faces)
        offsets = self.basis[:, : len(scores)] @ scores.astype(np.float32)
        return Mesh(self.mean + offsets.reshape(-1, 3), self.faces)

    def project(self, shape: Points) -> Floats:
        """The scores of a shape that is already superimposed on the mean."""
        return np.einsum("ik,i->k", self.basis, (shape - self.mean).ravel())

    @property
    def compactness(self) -> Floats:
        """The share of the variance in the first 1, 2, … k modes."""
        return np.cumsum(self.variances) / self.variances.sum()

    def modes_for(self, share: float) -> int:
        """How many modes hold a share of the variance."""
        return min(int(np.searchsorted(self.compactness, share)) + 1, len(self.variances))


def _centred_blocks(shapes: Floats) -> Iterator[tuple[slice, Floats]]:
    rows = shapes.reshape(len(shapes), -1)
    for start in range(0, rows.shape[1], _BLOCK):
        block = rows[:, start : start + _BLOCK]
        yield slice(start, start + _BLOCK), block - block.mean(axis=0)


def gram_matrix(shapes: Floats) -> Floats:
    """The inner products of (N, n, 3) shapes, less their mean."""
    return sum((block @ block.T for _, block in _centred_blocks(shapes)), np.zeros((len(shapes),) * 2))


def principal_scores(gram: Floats) -> Floats:
    """The (N, k) scores of the shapes that have a Gram matrix.

    Each mode points the way that its scores are skewed, which no pose or order of the shapes changes.
    """
    squares, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(squares > _NEGLIGIBLE * squares[-1])[::-1][: len(gram) - 1]
    vectors = vectors[:, kept]
    skew = (vectors**3).sum(axis=0) + 1e-9 * vectors[0]
    return vectors * np.copysign(np.sqrt(squares[kept]), skew)


def fit_model(shapes: Floats, faces: Faces) -> ShapeModel:
    """The model of (N, n, 3) superimposed shapes. Variances have N − 1 degrees of freedom."""
    mean, gram = shapes.mean(axis=0), gram_matrix(shapes)
    if not np.trace(gram) > 1e-20 * len(shapes) * (mean**2).sum():
        raise DegenerateInput("The shapes are all the same, so there is no variation to model.")
    scores = principal_scores(gram)
    squares = (scores**2).sum(axis=0)
    basis = np.empty((mean.size, len(squares)), np.float32)
    for rows, block in _centred_blocks(shapes):
        basis[rows] = block.T @ (scores / squares)
    return ShapeModel(mean, faces, basis, squares / (len(shapes) - 1), scores)
