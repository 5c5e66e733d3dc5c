"""Why a specimen should be looked at before it is used. An unusual shape alone is no reason."""

from collections.abc import Sequence

import numpy as np

from shapefilters.core.arrays import Points
from shapefilters.core.compute import thread_map
from shapefilters.core.gpsa.consensus import Verdict
from shapefilters.core.gpsa.elastic import feature_size
from shapefilters.core.gpsa.specimen import PART
from shapefilters.core.gpsa.update import ElasticRule, Match
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree

_OTHER_UNIT = 6.0  # A baboon's skull is 3 times a saki's, and the next unit makes any skull 10 times.
SURE = 0.1  # The least by which another pose must cost more.
# Shares of the prototype:
LEAST_OBSERVED = 0.4  # A specimen that meets less is something else.
_FRAGMENT = 0.65  # One that meets less says too little of its size and pose.
_CRUSHED, _SQUEEZED = 0.04, 0.5  # So much must not be squeezed to under the second share of its area,
_STRAINED = 3.5  # in a fit with so many times the usual strain. The most unusual of 56 molars has 2.3.
_MET = 0.15  # A separate part must lie so near to the fit, in `feature_size`.
_REMEDY = "Check it, or give it and any other specimen three landmarks."


def of_size(ratio: float) -> list[str]:
    """Given the ratio of its size to the usual one."""
    if 1 / _OTHER_UNIT < ratio < _OTHER_UNIT:
        return []
    return [f"Its size is {ratio:.3g} times the others'. Check its unit."]


def of_pose(verdict: Verdict, *, mirrored: bool, sided: bool) -> list[str]:
    """Given whether it is `mirrored` though sides are not pooled, and whether the anatomy has sides."""
    if verdict.certainty < SURE:
        return [f"Its pose is doubtful: another fits nearly as well. {_REMEDY}"]
    if verdict.handedness < SURE and (sided or mirrored):
        return [f"Its side is doubtful: it fits about as well when mirrored. {_REMEDY}"]
    if mirrored:
        return [
            "It is mirrored: its mirror image fits the others better. To pool both sides, set mirror=always."
        ]
    return []


def _strange_pieces(specimen: Mesh, fitted: Points) -> float:
    """The share of a specimen's area that is in separate pieces which a fit has not reached."""
    if not specimen.components.any():
        return 0.0
    missed = Tree(fitted).nearest(specimen.vertices, within=_MET * feature_size(specimen)).index < 0
    areas, far = (np.bincount(specimen.components, specimen.weights * w) for w in (1, missed))
    return float(areas[(areas >= PART) & (far > areas / 2)].sum())


def of_match(rule: ElasticRule, match: Match, specimen: Mesh) -> list[str]:
    """Given the prototype's fit to a specimen that lies on it."""
    share = rule.share(match)
    if share < LEAST_OBSERVED:
        return [f"Only {share:.0%} of the prototype meets it. Check that it is the same anatomy."]
    if share < _FRAGMENT:
        return [f"It seems broken or incomplete: it lacks {1 - share:.0%} of a typical specimen's surface."]
    if strange := _strange_pieces(specimen, match.vertices):
        return [
            f"It has a separate part, {strange:.0%} of its surface, that the others lack or have elsewhere. "
            "Delete that part or, if it is debris far from the rest, set islands=true."
        ]
    return []


def of_crushing(prototype: Mesh, fitted: Sequence[Points]) -> list[list[str]]:
    """For each of a cohort's fits. Where a break was closed over, the lost part is squeezed in."""

    def measured(vertices: Points) -> tuple[float, float]:
        ratios = np.log((prototype.with_vertices(vertices).weights + 1e-30) / (prototype.weights + 1e-30))
        return prototype.weights @ (ratios < np.log(_SQUEEZED)), np.sqrt(prototype.weights @ ratios**2)

    shares, strains = np.transpose(thread_map(measured, fitted))
    reason = (
        "It seems broken, with the break closed over: {:.0%} of a typical specimen's surface has no room on "
        "it. Delete the faces of the break."
    )
    crushed = (shares > _CRUSHED) & (strains > _STRAINED * np.median(strains))
    return [[reason.format(share)] if found else [] for share, found in zip(shares, crushed, strict=True)]
