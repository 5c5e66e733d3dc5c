"""Filters that lay one surface on another."""

import numpy as np

from shapefilters.catalog.alignment.pairing import Start, picked_pairs, selected_part, two_layers
from shapefilters.core import icp
from shapefilters.core.arrays import Floats
from shapefilters.core.compute import thread_map
from shapefilters.core.errors import BadInput, about
from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.metric import posed_metric, surface_metric
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.transform import scale_of
from shapefilters.document import Document, MeshId
from shapefilters.layers import Layer
from shapefilters.parameters import InputFile, Method
from shapefilters.registry import Result, register

_AXIS_COLORS = np.array([[213, 94, 0, 255], [0, 158, 115, 255], [0, 114, 178, 255]], np.uint8)
_AXIS_REACH = 1.5  # In RMS radii, at no stretch: far enough to stand out of the surface.


def _surfaces(layers: tuple[Layer, Layer], onlyselected: bool) -> list[icp.Surface]:
    if onlyselected and all(layer.selection is None for layer in layers):
        raise BadInput("'onlyselected' is set, but nothing is selected on either mesh.")

    def prepare(layer: Layer) -> icp.Surface:
        mesh = selected_part(layer) if onlyselected else layer.world
        with about(f"'{layer.name}'"):
            return icp.Surface(mesh)

    return thread_map(prepare, layers)


def _apply(doc: Document, sourcemesh: MeshId, fit: icp.Fit) -> Result:
    """Move the source, and report how far the pose can be trusted."""
    layer = doc[sourcemesh] = doc[sourcemesh].moved(fit.matrix)
    if not fit.converged:
        doc.doubt(layer, "The alignment did not converge.")
    if fit.loose:
        doc.doubt(layer, "The surfaces can slide along each other, as planes do, so the pose is not fixed.")
    elif fit.ambiguous:
        doc.doubt(layer, "Another pose fits nearly as well. Check the result, or start from landmarks.")
    return {
        "matrix": fit.matrix,
        "converged": fit.converged,
        "ambiguous": fit.ambiguous,
        "score": fit.score,
        "rival_score": fit.rival,
    }


def axes_layer(name: str, centre: Floats, axes: Floats, half_lengths: Floats) -> Layer:
    """Three lines through a centre, along the rows of `axes`: red, green and blue."""
    ends = centre + (axes * half_lengths[:, None])[:, None] * np.array([[-1], [1]])
    edges, colors = np.arange(6).reshape(3, 2), _AXIS_COLORS.repeat(2, axis=0)
    return Layer(name, Mesh(ends.reshape(6, 3)), edges=edges, colors=colors)


@register("Symmetric ICP")
def compute_matrix_by_symmetric_icp(
    doc: Document,
    *,
    sourcemesh: MeshId = MeshId(0),
    referencemesh: MeshId = MeshId(1),
    method: Method = "default",
    scaling: bool = False,
    reflection: bool = False,
    onlyselected: bool = False,
    start: Start = "auto",
    sourcelandmarks: InputFile = InputFile(""),
    referencelandmarks: InputFile = InputFile(""),
) -> Result:
    """Lay the source on the reference, from any pose, by point-to-plane matches in both directions.

    Both may be meshes or point clouds. Only the source's matrix changes.

    Args:
        sourcemesh: The layer that moves.
        referencemesh: The layer that stays.
        method: The default tolerates holes, partial overlap, outliers and uneven sampling. The published
            method (Pomidor et al. 2016) counts every vertex alike.
        scaling: Also fit a uniform scale.
        reflection: Let the search mirror the source, if that fits clearly better.
        onlyselected: Fit the selected region alone, on each layer that has a selection.
        start: Search all poses, start from landmarks, or refine the current pose. Auto takes landmarks if
            both layers have them, and searches otherwise.
        sourcelandmarks: A file of points picked on the source, in place of its own landmarks.
        referencelandmarks: The same points on the reference.

    Returns:
        `matrix`, the 4×4 motion in world coordinates, with its `scale` and whether it is `reflected`; `psm`,
        the Procrustes surface metric between the fitted regions; `converged`; `score` and `rival_score`,
        the relative gap in this pose and in the next best; and `ambiguous`, if those are within 10%, or
        if the surfaces slide along each other.
    """
    layers = two_layers(doc, sourcemesh, referencemesh)
    picked = picked_pairs(layers, (sourcelandmarks, referencelandmarks), start)
    source, reference = _surfaces(layers, onlyselected)
    first = fit_rigid(*picked, scaling=scaling) if picked else np.eye(4) if start == "current" else None
    align = icp.align_as_published if method == "published" else icp.align
    fit = align(
        source, reference, model="similarity" if scaling else "rigid", start=first, reflection=reflection
    )
    if method == "published":
        psm = surface_metric(source.mesh.transformed(fit.matrix), reference.mesh, published=True)
    else:
        trees = thread_map(lambda surface: surface.tree, (source, reference))
        psm = posed_metric((source.mesh, reference.mesh), trees, fit.matrix)
    figures = {"psm": psm, "scale": scale_of(fit.matrix), "reflected": fit.reflected}
    if scaling:
        doc[sourcemesh] = doc[sourcemesh].with_frame(resized=True)
    return _apply(doc, sourcemesh, fit) | figures


@register("Affine ICP")
def compute_matrix_by_affine_icp(
    doc: Document,
    *,
    sourcemesh: MeshId = MeshId(0),
    referencemesh: MeshId = MeshId(1),
    method: Method = "default",
    onlyselected: bool = False,
    start: Start = "auto",
    sourcelandmarks: InputFile = InputFile(""),
    referencelandmarks: InputFile = InputFile(""),
    addaxes: bool = False,
) -> Result:
    """Stretch and move the source onto the reference, and give the stretches with their directions.

    Only the source's matrix changes. Coplanar points, too little overlap, a collapse and a mirror image
    are refused.

    Args:
        sourcemesh: The layer that moves.
        referencemesh: The layer that stays.
        method: The default needs no points, matches both ways and ignores what only one surface has. The
            published method starts from four or more picked pairs, and matches one way, point to point.
        onlyselected: Fit the selected region alone, on each layer that has a selection.
        start: Search all poses, start from landmarks, or refine the current pose. Auto takes landmarks if
            both layers have them, and searches otherwise.
        sourcelandmarks: A file of points picked on the source, in place of its own landmarks.
        referencelandmarks: The same points on the reference.
        addaxes: Add a layer that draws the axes on the reference, each as long as its stretch: red for the
            largest, then green and blue.

    Returns:
        `matrix`, the 4×4 map in world coordinates; `singular_values`, largest first; `source_axes` and
        `reference_axes`, whose row i is the direction of stretch i before and after; `fre`, the RMS distance
        between the last pairs; `overlap`; `converged`, `score`, `rival_score` and `ambiguous` as for
        Symmetric ICP; and `axes_id` if a layer was added.
    """
    layers = two_layers(doc, sourcemesh, referencemesh)
    if method == "published" and start != "current":
        start = "landmarks"
    picked = picked_pairs(layers, (sourcelandmarks, referencelandmarks), start)
    source, reference = _surfaces(layers, onlyselected)
    if method == "published":
        found = icp.align_affine_as_published(
            source, reference, icp.fit_affine(*picked) if picked else np.eye(4)
        )
    else:
        first = fit_rigid(*picked, scaling=True) if picked else np.eye(4) if start == "current" else None
        found = icp.align_affine(source, reference, start=first)
    result = _apply(doc, sourcemesh, found.fit) | {
        "singular_values": found.singular_values,
        "source_axes": found.source_axes,
        "reference_axes": found.reference_axes,
        "fre": found.fre,
        "overlap": found.overlap,
    }
    if addaxes:
        reach = _AXIS_REACH * source.radius * found.singular_values
        axes = axes_layer(f"{layers[0].name} axes", reference.centre, found.reference_axes, reach)
        result["axes_id"] = doc.add(axes, make_current=False)
    return result
