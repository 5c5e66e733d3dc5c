"""Symmetric ICP that finds its own start."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, dots
from shapefilters.core.compute import thread_map
from shapefilters.core.icp.loop import Model
from shapefilters.core.icp.patches import patch_starts
from shapefilters.core.icp.robust import SampledPair
from shapefilters.core.icp.slippage import slid
from shapefilters.core.icp.starts import axis_starts
from shapefilters.core.icp.surface import Surface
from shapefilters.core.transform import is_reflection

NEARLY_AS_GOOD = 1.1  # A pose whose score is within this factor of the best is a serious rival.
_SAME_POSE = 0.25  # Poses that put the source's points this close, in RMS radii, are one.
_JUDGED = 1024  # Samples on which poses are scored.
_FEW = 2048  # Samples that bring a pose so near that the many of a dense scan need only a step or two.
# Patches are tried as starts too, unless the axes gave a clear winner, or one that brings
# nearly the whole of both surfaces close together (in radii).
_CLEAR_WIN, _WHOLE, _CLOSE = 1.5, 0.9, 0.1


@dataclass(frozen=True)
class Fit:
    """An alignment. Scores are gaps between the surfaces relative to their size, so lower is better."""

    matrix: Matrix  # (4, 4), from source to reference.
    converged: bool
    score: float
    rival: float = np.inf  # The score of the best other pose of the same handedness, if one was searched for.
    mirror: float = np.inf  # The score of the best pose of the other handedness, likewise.
    loose: bool = False  # Whether the surfaces slide along each other, and no outline holds them.

    @property
    def ambiguous(self) -> bool:
        """Whether another pose fits nearly as well."""
        return self.loose or bool(self.rival < NEARLY_AS_GOOD * self.score)

    @property
    def reflected(self) -> bool:
        return is_reflection(self.matrix)


def _best_distinct(source: Surface, poses: Floats, scores: Floats, count: int) -> tuple[Floats, Floats]:
    """The best poses that differ from each other, best first, and their scores."""
    probes = source.samples.spread(32).points @ poses[:, :3, :3].transpose(0, 2, 1) + poses[:, None, :3, 3]
    sizes = probes.var(axis=1).sum(axis=1)
    kept: list[int] = []
    for k in np.argsort(scores):
        gaps = probes[kept] - probes[k]
        if len(kept) < count and (dots(gaps, gaps).mean(axis=1) > _SAME_POSE**2 * sizes[k]).all():
            kept.append(k)
    return poses[kept], scores[kept]


def _sift(source: Surface, reference: Surface, model: Model, poses: Floats) -> tuple[Floats, Floats]:
    """The best few poses that these starts lead to, and their scores. Ever fewer get ever more care."""
    rough, finer = (SampledPair(source, reference, count, exact=False) for count in (64, 256))
    poses, _ = rough.refine(poses, "rigid", 6, 0.1)
    poses, _ = _best_distinct(source, poses, rough.scores(poses), 6)
    poses, _ = finer.refine(poses, model, 12, 0.1)
    poses, scores = _best_distinct(source, poses, finer.scores(poses), 3)
    close = scores < _CLEAR_WIN * scores[0]
    poses[close], _ = SampledPair(source, reference, 256, exact=True).refine(poses[close], model, 4, 0.2)
    scores[close] = SampledPair(source, reference, _JUDGED, exact=True).scores(poses[close])
    return _best_distinct(source, poses, scores, 2)


def _is_whole(source: Surface, reference: Surface, pose: Matrix) -> bool:
    distances = SampledPair(source, reference, 256, exact=False).pairs(pose[None]).distances
    return (distances < _CLOSE * reference.radius).mean() > _WHOLE


def _search(source: Surface, reference: Surface, model: Model, mirrored: bool) -> tuple[Matrix, float, float]:
    """The best pose of one handedness, its score and its rival's."""
    starts = axis_starts(source, reference, scaling=model != "rigid", mirrored=mirrored)
    poses, scores = _sift(source, reference, model, starts)
    if scores[-1] < _CLEAR_WIN * scores[0] and not _is_whole(source, reference, poses[0]):
        # A part's size does not tell its scale, so only a change of unit is allowed for.
        scale = 1.0 if model == "rigid" else 10.0 ** round(np.log10(reference.radius / source.radius))
        more, theirs = _sift(
            source, reference, model, patch_starts(source, reference, scale, mirrored=mirrored)
        )
        poses, scores = _best_distinct(source, np.concatenate([poses, more]), np.append(scores, theirs), 2)
    return poses[0], float(scores[0]), float(scores[1]) if len(scores) > 1 else np.inf


def _settle(source: Surface, reference: Surface, model: Model, start: Matrix) -> tuple[Matrix, float]:
    """The pose that a given start leads to, and its score."""
    poses, _ = SampledPair(source, reference, 128, exact=False).refine(start[None], model, 30, 0.5)
    poses, _ = SampledPair(source, reference, 512, exact=True).refine(poses, model, 30, 0.3)
    return poses[0], float(SampledPair(source, reference, _JUDGED, exact=True).scores(poses)[0])


def align(
    source: Surface,
    reference: Surface,
    *,
    model: Model = "rigid",
    start: Matrix | None = None,
    prefer: Matrix | None = None,
    reflection: bool = False,
    samples: int | None = None,
) -> Fit:
    """Lay the source on the reference, from `start` or else from any pose.

    The search keeps the pose that `prefer` leads to, unless another is clearly better.
    With `reflection`, the search also tries the mirror image, and takes it if it is clearly better.
    The last steps match all samples of each surface, or only so many `samples`, to the other's exact surface.
    """
    rival = mirror = np.inf
    if start is None:
        hands = [False, True] if reflection else [False]
        proper, *mirrored = thread_map(partial(_search, source, reference, model), hands)
        start, score, rival = proper
        if mirrored:
            other, mirror, other_rival = mirrored[0]
            if mirror < score:  # Settle both first, or a symmetric shape's two hands may differ by chance.
                (start, score), (other, mirror) = (
                    _settle(source, reference, model, p) for p in (start, other)
                )
            if NEARLY_AS_GOOD * mirror < score:
                start, score, rival, mirror = other, mirror, other_rival, score
        if prefer is not None:
            kept, kept_score = _settle(source, reference, model, prefer)
            if kept_score < NEARLY_AS_GOOD * score:
                start, score = kept, kept_score
    else:
        start, score = _settle(source, reference, model, start)
    samples = samples or max(len(source.samples.points), len(reference.samples.points))
    poses = start[None]
    if samples > 2 * _FEW:
        poses, _ = SampledPair(source, reference, _FEW, exact=True).refine(poses, model, 30, 0.1)
    poses, converged = SampledPair(source, reference, samples, exact=True).refine(poses, model, 50, 0.05)
    judged = SampledPair(source, reference, min(samples, _FEW), exact=True)
    pose, loose = slid(judged, settled := poses[0], model)
    if pose is not settled:  # Noise keeps a surface that slides from coming to rest by its planes alone.
        score, converged[0] = float(judged.scores(pose[None])[0]), True
    return Fit(pose, bool(converged[0]), score, rival, mirror, loose)
