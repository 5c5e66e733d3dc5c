"""The two-way Chamfer energy between oriented patches, point to plane, as a quadratic for each patch."""

from shapefilters.core.backends.backend import Array, ElasticBackend, Patches

_WIDTH = 3.0  # A match this many median distances long keeps a quarter of its weight.
_LEAST_WIDTH = 0.05  # In patch spacings, for surfaces that coincide nearly everywhere.
_ROUND_TRIP = 1.5  # A match whose return lands so many spacings from its start has half its weight.


def pull(
    backend: ElasticBackend, source: Patches, target: Patches, spacing: float, turn: float,
    forward: Array, backward: Array,
) -> tuple[Array, Array]:  # fmt: skip
    """Renew the matches of both directions in place, and give the (n, 3, 3) stiffness and the force.

    Moving source patch i by u changes the energy by uᵀ·stiffnessᵢ·u − 2·forceᵢ·u.
    """
    there, back = backend.match(source, target, turn, forward), backend.match(target, source, turn, backward)
    medians = backend.medians((there, source.rows), (back, target.rows))
    widths, stray = _WIDTH**2 * medians + (_LEAST_WIDTH * spacing) ** 2, _ROUND_TRIP * spacing
    force = backend.xp.zeros_like(source.points)
    stiffness = backend.xp.stack([force] * 3, 1)
    for own, other, costs, found, returns in (
        (source, target, there, forward, backward),
        (target, source, back, backward, forward),
    ):
        trust = (1 + costs / widths[own.rows.case]) ** -2
        backend.springs(own, other, found, returns, trust, stray, own is source, stiffness, force)
    return stiffness, force
