"""Filters that mend a segmented vessel, and notice what cannot be mended."""

from shapefilters.catalog.vessels.vessel_layers import kept
from shapefilters.catalog.vessels.walls import mended, wall_of
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.flaws import flaws_of
from shapefilters.core.vessels.pieces import pieces_of
from shapefilters.core.vessels.tracing import trace_centerline
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document
from shapefilters.marks import Marks, marked
from shapefilters.registry import Result, register

_REASONS = {
    "shaved": "The wall is shaved flat near '{}', as where the field of view cuts it, so the vessel seems "
    "too narrow there. Use a scan that covers it.",
    "ragged": "The wall is too ragged to measure, worst near '{}'. Check the segmentation.",
    "leak": "The segmentation seems to leak into another structure near '{}'. Erase that. If it is an "
    "aneurysm, 'include' lets the case in.",
    "bite": "A part of the vessel seems to be missing from the segmentation near '{}'. Fill it in. If it is "
    "a stenosis, 'include' lets the case in.",
    "lost piece": "The segmentation has a gap that is too wide to bridge, so its piece around '{}' was left "
    "out. Join it to the rest, or erase it if it is another structure.",
}


@register(
    "Mend Vessel Wall",
    methods="{% if count('hollow') %}Of a hollow wall, the inner surface was taken. {% endif %}"
    "{% if count('gaps_bridged') %}Small gaps were bridged in {{ count('gaps_bridged') }} of the walls. "
    "{% endif %}{% if count('slits_filled') %}Slits and tunnels were filled in {{ count('slits_filled') }} "
    "of the walls. {% endif %}{% if count('contacts_parted') %}Vessels that touched were parted in "
    "{{ count('contacts_parted') }} of the walls.{% endif %}",
)
def meshing_mend_vessel_wall(doc: Document) -> Result:
    """Make one surface around the lumen of the current mesh, a raw vessel wall in any pose and unit.

    Of a wall with two surfaces, the inner is taken. Gaps of up to a third of the vessel's width are
    bridged. Cavities, tunnels and a dissection's flap are filled, and vessels that touch are parted.
    Specks are dropped. A wall that needs none of this keeps its vertices; another is drawn anew, with
    closed ends.

    Returns:
        `hollow`, whether an inner surface was taken; `gaps_bridged`, `slits_filled` and `contacts_parted`.
    """
    layer = doc.current
    mesh, figures = mended(layer.mesh)
    if mesh is not layer.mesh:
        doc.current = layer.with_mesh(mesh)
    return figures


@register(
    "Check Vessel Wall",
    methods="Walls were checked for leaks, gaps, ragged stretches and cuts by the field of view.",
)
def get_vessel_wall_flaws(doc: Document) -> Result:
    """Mark the current mesh for review if a fault of its segmentation shows, and say where.

    That is a wall shaved by the field of view, a ragged wall, a leak into another structure, a bite out
    of the lumen, or a piece beyond a gap. A voxel staircase must have been smoothed.

    Returns:
        `flaws`, their kinds.
    """
    layer = doc.current
    centerline = kept(layer, Centerline)
    wall = Wall.of(layer.world) if centerline else wall_of(layer.world)
    pieces = pieces_of(layer.world)[1:] if layer.mesh.components.any() else []
    flaws = flaws_of(wall, centerline or trace_centerline(wall), pieces)
    places = {kind: layer.to_local(place[None])[0] for kind, place in flaws.items()}
    for kind, place in places.items():
        doc.doubt(layer, _REASONS[kind].format(" ".join(f"{x:.4g}" for x in place)))
    if places:
        doc.current = marked(layer, Marks(points={str(kind): place for kind, place in places.items()}))
    return {"flaws": ", ".join(places)}
