"""Which stages a fit goes through, and how hard it tries in each.

The effort, from 0 to 1, is how hard branches are drawn to their partners, and the mesh relaxed.
That keeps unlike shapes from tangling, and costs like ones some anatomical accuracy.
"""

from dataclasses import replace

import numpy as np

from shapefilters.core.arrays import Floats, lengths
from shapefilters.core.registration.pairing import Pairing
from shapefilters.core.registration.settings import Settings, Stage
from shapefilters.core.registration.surface import PreparedMesh
from shapefilters.core.transform import transform

_NO_TUBES = 0.3  # Normals tell the sides of a tube apart. On bones, so much weight on them misleads.
# The effort grows from none to full as the worst of the aligned ends misses by these many diameters.
_NEAR, _FAR = 0.6, 1.2


def stages_for(source: PreparedMesh, settings: Settings) -> tuple[Stage, ...]:
    """The stages of the settings, and the last of them again on each finer level of the source."""
    last = settings.stages[-1]
    finer = range(last.level + 1, len(source.levels))
    stages = settings.stages + tuple(replace(last, level=depth) for depth in finer)
    if len(source.ends) < 2:
        return tuple(replace(stage, normals=_NO_TUBES * stage.normals) for stage in stages)
    return stages


def effort_for(source: PreparedMesh, pairing: Pairing) -> float:
    """The effort of a first attempt."""
    pairs = [(source.rims[a], pairing.target.rims[b]) for a, b in pairing.rims]
    misses = [np.pi * lengths(transform(pairing.matrix, a.centre) - b.centre) / b.length for a, b in pairs]
    return float(np.interp(max(misses, default=_FAR), (_NEAR, _FAR), (0, 1)))


def at_effort(stage: Stage, any_effort: bool, patience: int) -> Stage:
    """Without effort, a stage searches less. The coarsest stages take `patience` times their steps."""
    if stage.level:
        return replace(stage, search=stage.search if any_effort else 0)
    return replace(stage, search=stage.search if any_effort else stage.steps, steps=patience * stage.steps)


def relaxation_rates(stage: Stage, efforts: Floats) -> Floats:
    """(cases,) the share of its relaxation that a vertex makes in one sweep."""
    return stage.relaxation * (np.ones(len(efforts)) if stage.level else (1 + efforts) / 2)
