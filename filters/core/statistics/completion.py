"""The whole shape that a part of a surface most likely belongs to.

This is the model's posterior mean given the part's distances from it, with the pose left free. The
noise is the one that best completes each training shape from the same region when it is left out,
and the errors of those completions are the uncertainty. So it includes what the model lacks, as the
posterior's own variance would not.
"""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points, dots
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.search import Tree
from shapefilters.core.statistics.pca import ShapeModel
from shapefilters.core.transform import compose, transform

_ROUNDS = 40
_NOISES = np.geomspace(1, 1e-4, 17)  # Of the largest variance that the region shows.


@dataclass(frozen=True)
class Completion:
    scores: Floats
    matrix: Matrix  # From the part to the model.
    uncertainty: Floats  # The RMS error to expect at each vertex.
    distance: float  # The RMS distance of the part from the completed shape.


def _ridge(scores: Floats, gram: Floats, least_noise: float) -> tuple[float, Floats]:
    """The noise that predicts left-out scores best from features with this Gram matrix, and the errors."""
    squares, axes = np.linalg.eigh(gram)
    trials = []
    for noise in squares[-1] * _NOISES[least_noise <= _NOISES]:
        hat = (axes * (squares / (squares + noise))) @ axes.T + 1 / len(gram)
        trials.append((noise, (scores - hat @ scores) / (1 - np.diag(hat))[:, None]))
    return min(trials, key=lambda trial: (trial[1] ** 2).sum())


def complete(model: ShapeModel, points: Points, start: Matrix, *, scaling: bool = False) -> Completion:
    """Fit the model to (m, 3) points spread over a part, from a matrix that lays them near the mean."""
    from scipy.spatial.transform import Rotation

    if len((model := model.with_stand_ins()).scores) < 3:
        raise DegenerateInput("Completing a surface needs a model of at least 3 shapes.")
    modes = model.basis.reshape(len(model.mean), 3, -1)
    scores: Floats = np.zeros(len(model.variances))
    matrix, tree = start, Tree(model.mesh())
    for least_noise in np.geomspace(_NOISES[0], _NOISES[-1] / 100, _ROUNDS):  # Stiff while matches are poor.
        shape, placed = model.mesh(scores), transform(matrix, points)
        tree.move(shape.vertices)
        match = tree.nearest(placed)
        weights = 1 / np.sqrt(
            1 + (match.distance / (3 * np.median(match.distance) + 1e-9 * shape.radius)) ** 2
        )
        normals, centre = shape.face_normals[match.index] * weights[:, None], placed.mean(axis=0)
        gaps = dots(normals, placed - match.interpolate(model.mean))
        by_mode = np.einsum("mx,mxk->mk", normals, match.interpolate(modes))
        by_pose = np.column_stack(
            [np.cross(placed - centre, normals), normals, dots(placed - centre, normals)]
        )
        by_pose = by_pose[:, : 6 + scaling]
        explain = np.linalg.pinv(by_pose, rcond=1e-4)

        features = model.scores @ (by_mode - by_pose @ (explain @ by_mode)).T
        gram = features @ features.T
        noise, errors = _ridge(model.scores, gram, least_noise)
        scores = model.scores.T @ np.linalg.solve(gram + noise * np.eye(len(gram)), features @ gaps)
        motion = explain @ (by_mode @ scores - gaps)
        linear = Rotation.from_rotvec(motion[:3]).as_matrix() * np.exp(motion[6:].sum())
        matrix = compose(linear, centre + motion[3:6] - linear @ centre) @ matrix

    # The pose is found from the part too, and its error moves the far ends most.
    motions = errors @ (explain @ by_mode).T
    arms, squares = model.mean - centre, np.zeros(len(model.mean))
    for error, motion in zip(errors.astype(np.float32), motions, strict=True):
        miss = (
            (model.basis @ error).reshape(-1, 3)
            - np.cross(motion[:3], arms)
            - motion[3:6]
            - motion[6:].sum() * arms
        )
        squares += dots(miss, miss) / len(errors)
    distance = float(np.sqrt(np.mean(match.distance**2)))
    return Completion(scores, matrix, np.sqrt(squares + distance**2), distance)
