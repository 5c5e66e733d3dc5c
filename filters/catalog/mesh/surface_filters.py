"""Filters that clean and resample one surface."""

from typing import Annotated, Literal

from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.holes import close_holes
from shapefilters.core.mesh.holes import pinholes as find_pinholes
from shapefilters.core.mesh.remesh import MOST_VERTICES, remesh
from shapefilters.core.mesh.repair import drop_debris, repair
from shapefilters.core.mesh.shells import drop_far_islands, drop_inner_shells, drop_lining
from shapefilters.core.mesh.staircase import is_staircase, smooth_without_shrinking
from shapefilters.core.vessels.aorta import Course
from shapefilters.core.vessels.profile import Profile
from shapefilters.document import Document
from shapefilters.parameters import Auto, Positive, Range
from shapefilters.registry import Result, register

Share = Annotated[float, Range(0, 1)]
_OF_THE_SHAPE = (NamedEnds, Course, Profile)  # Side data that does not depend on the vertices.


@register(
    "Repair Surface",
    methods="Each surface was welded and oriented."
    "{% if count('pieces_dropped') %} Debris or enclosed pieces were removed from "
    "{{ count('pieces_dropped') }} of them.{% endif %}"
    "{% if lining %} Any hollow wall lost its inner surface.{% endif %}"
    "{% if count('pinholes_closed') %} Holes under {{ (100 * pinholes) | number }}% of the radius were "
    "closed in {{ count('pinholes_closed') }} of the surfaces.{% endif %}",
)
def meshing_repair_surface(
    doc: Document,
    *,
    debris: Share = 0.01,
    pinholes: Share = 0.02,
    shells: bool = True,
    lining: bool = False,
    islands: bool = True,
) -> Result:
    """Weld and orient the current mesh, drop debris and inner shells, and close pinholes.

    Duplicate, degenerate and non-manifold faces go, with stray and non-finite vertices. No vertex moves.

    Args:
        debris: Drop the pieces whose area is below this share of the largest one's. 1 keeps the largest
            alone, and 0 keeps all.
        pinholes: Close the holes whose radius is below this share of the mesh's RMS radius. 0 closes none.
        shells: Drop the pieces that another encloses, such as the cavities that CT finds in a bone.
        lining: Of a hollow tube, whose inner and outer surfaces join at its ends, keep the outer one.
        islands: With the debris, drop far pieces of up to a fifth of the largest one's area. Turn it off
            where a specimen has several parts.

    Returns:
        `pieces_dropped`; `area_dropped`, as a share of the whole; `pinholes_closed` and `mesh_id`.
    """
    layer = doc.current
    whole = mesh = repair(layer.mesh)
    holes = []
    if len(mesh.faces):
        mesh = drop_debris(mesh, debris)
        mesh = drop_far_islands(mesh) if debris and islands else mesh
        mesh = drop_inner_shells(mesh) if shells else mesh
        mesh = drop_lining(mesh) if lining else mesh
        holes = find_pinholes(mesh, pinholes * mesh.radius)
    if (closed := close_holes(mesh, holes)) is not layer.mesh:
        doc.current = layer.with_mesh(closed)
    return {
        "pieces_dropped": 0 if mesh is whole else int(whole.components.max() - mesh.components.max()),
        "area_dropped": 1 - mesh.area / whole.area if mesh is not whole and whole.area else 0.0,
        "pinholes_closed": len(holes),
        "mesh_id": doc.current_id,
    }


@register(
    "Smooth Voxel Staircase",
    methods="{% if count('smoothed') %}The voxel staircase of {{ count('smoothed') }} of the surfaces was "
    "removed by a low-pass filter that does not shrink them.{% endif %}",
)
def compute_coord_by_staircase_smoothing(
    doc: Document, *, when: Literal["staircased", "always"] = "staircased"
) -> Result:
    """Smooth away the steps that voxels leave on a segmented surface, without shrinking it.

    The mesh must be welded and oriented, as Repair Surface leaves it.

    Args:
        when: Smooth only a surface that is found to be staircased, or any surface.

    Returns:
        `smoothed`, whether the vertices moved.
    """
    mesh = doc.current.mesh
    scanned = bool(doc.current.frame.space)
    smoothed = bool(len(mesh.faces)) and (when == "always" or is_staircase(mesh, scanned=scanned))
    if smoothed:
        doc.current = doc.current.with_mesh(smooth_without_shrinking(mesh))
    return {"smoothed": smoothed}


@register(
    "Remesh by Clustering",
    takes={"get_aortic_clip_lengths": ("referencearea",)},
    methods="Each surface was remeshed uniformly to {{ targetvertices }} vertices"
    "{% if referencearea != 'auto' %} for an area of {{ referencearea | number }} mm², and in proportion "
    "to its own, within a factor of two{% endif %}.",
)
def meshing_remesh_by_clustering(
    doc: Document,
    *,
    targetvertices: Annotated[int, Range(12, MOST_VERTICES)] = 20_000,
    referencearea: Positive | Auto = "auto",
) -> Result:
    """Resample the current mesh with evenly spaced vertices, keeping its topology and the size of its rims.

    Args:
        targetvertices: The number of vertices.
        referencearea: If given, the number is that for a mesh of this area, so that a cohort shares one
            density. It then stays between a half and twice `targetvertices`.

    Returns:
        `vertices`, their number, and `mesh_id`.
    """
    layer = doc.current
    share = 1 if referencearea == "auto" else min(max(layer.world.area / referencearea, 0.5), 2)
    remeshed = layer.with_world(remesh(layer.world, round(targetvertices * share)))
    doc.current = remeshed.with_side(*(layer.side[kind] for kind in _OF_THE_SHAPE if kind in layer.side))
    return {"vertices": len(remeshed.mesh.vertices), "mesh_id": doc.current_id}
