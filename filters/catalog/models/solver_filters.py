"""The filter that writes vessels as a flow solver takes them."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np

from shapefilters.catalog.models.outlets import Namer, wall_and_rims
from shapefilters.catalog.models.samples import Untangled, sound
from shapefilters.core.arrays import Floats, Indices, Mask, lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.quality import folds, self_intersections
from shapefilters.core.transform import resizing
from shapefilters.core.units import MILLIMETRES, Unit
from shapefilters.core.vessels.openings import Lumen, Opening, closed, with_flat_rims
from shapefilters.document import Document
from shapefilters.io.meshes import write_mesh
from shapefilters.io.meshes.stl_solids import as_written, write_solids
from shapefilters.io.tables import write_table
from shapefilters.io.text import file_name_for
from shapefilters.layers import Layer
from shapefilters.parameters import OutputFile, Range
from shapefilters.registry import Result, register

Diameters = Annotated[float, Range(0, 50)]
_SHORTER, _TRIES = 0.7, 8  # An extension that runs into something keeps this share, so many times.


def _near_additions(lumen: Lumen) -> Mask:
    """The caps and extensions, and the faces of the wall that could reach them."""
    mesh, near = lumen.mesh, np.zeros(len(lumen.mesh.vertices), bool)
    reach = mesh.edge_lengths.max()
    for k in range(len(lumen.openings)):
        added = mesh.vertices[mesh.faces[lumen.added_at == k].ravel()]
        low, high = added.min(axis=0) - reach, added.max(axis=0) + reach
        near |= np.logical_and.reduce((low[:, None] <= mesh.vertices.T) & (high[:, None] >= mesh.vertices.T))
    return near[mesh.faces[:, 0]]


def _faults(lumen: Lumen, untangled_wall: bool) -> Mask:
    """The faces that cross another, or are folded within their patch. A cap meets the wall at an edge."""
    faulty = np.zeros(len(lumen.patches), bool)
    checked = np.flatnonzero(_near_additions(lumen) if untangled_wall else ~faulty)
    part = lumen.mesh.submesh(checked)[0]
    pairs = checked[folds(part)]
    faulty[checked] = self_intersections(part)
    faulty[pairs[np.equal(*lumen.patches[pairs].T)]] = True
    return faulty


def _lumen(
    given: Mesh, rims: list[Indices], extensions: Floats, untangled: bool
) -> tuple[Lumen, dict[int, float]]:
    """The closed surface, and the share that is left of each extension that had to be shortened."""
    wall, shares = with_flat_rims(given, rims), dict[int, float]()
    for attempt in range(_TRIES):
        lumen = closed(wall, rims, extensions, shares)
        if not (faulty := _faults(lumen, untangled and wall is given)).any():
            return lumen, shares
        if blocked := [k for k in np.unique(lumen.added_at[faulty]) if k >= 0 and extensions[k]]:
            shares |= {k: _SHORTER * shares.get(k, 1) for k in blocked}
        elif attempt < _TRIES - 1 and (mended := sound(wall, rims)[0]) is not wall:
            wall = mended
        else:
            break
    raise BadInput(f"Once closed, it has {faulty.sum()} folded or crossing faces, so no solver can mesh it.")


def _row(opening: Opening, scale: float) -> dict[str, float]:
    vectors = {"centre": scale * opening.centre, "normal": opening.normal}
    row = {f"{title}_{axis}": x for title, xyz in vectors.items() for axis, x in zip("xyz", xyz, strict=True)}
    return row | {"area": scale**2 * opening.area, "diameter": scale * opening.diameter}


@register(
    "Save Surfaces for a Flow Solver",
    cohort=True,
    methods="Each open end was made flat"
    "{% if inletextension or outletextension %}, extended by {{ inletextension | number }} diameters at the "
    "inlet and {{ outletextension | number }} at the outlets,{% endif %} and capped.",
)
def save_solver_surfaces(
    doc: Document,
    *,
    cfdfolder: OutputFile = OutputFile("cfd"),
    unit: Literal["mm", "cm", "m"] = "mm",
    inletextension: Diameters = 0.0,
    outletextension: Diameters = 0.0,
    inputunit: Unit = "auto",
    openings: OutputFile = OutputFile("openings.csv"),
) -> Result:
    """Write each visible vessel as a watertight surface, with a flat, named cap on each open end.

    `<name>.stl` has a solid for each patch, as OpenFOAM takes it, and `<name>.vtp` numbers them in
    `ModelFaceID`, as SimVascular does. Walls that share their vertices still do. The layers do not change.
    A registered wall's openings have the names of its template's, and another aorta's those of its anatomy.

    Args:
        cfdfolder: The folder to write in.
        unit: The unit of the files that are written.
        inletextension: The length of a straight tube before the inlet, in its diameters.
        outletextension: The same after each outlet. One that would run into the vessel is shortened, and
            its case is marked for review.
        inputunit: The unit of the meshes' own coordinates. `auto` takes it from their run, or from an
            aorta's size.
        openings: A CSV file for each opening's centre, outward normal and area. Empty for none.

    Returns:
        `surfaces`, how many were written. Each case has its `lumen_volume` in mm³, and `rim_moved`, the
        farthest in mm that a vertex went to make the ends flat.
    """
    scale, named = 1 / MILLIMETRES[unit], Namer(doc)

    def save(layer: Layer) -> list[dict[str, Any]]:
        layer, ends = named(replace(layer), inputunit)  # A copy, on which measures may pile up.
        wall, rims = wall_and_rims(doc, layer, ends)
        wanted = np.array([inletextension if name == "inlet" else outletextension for name in rims])
        lumen, shares = _lumen(wall, list(rims.values()), wanted, Untangled in layer.side)
        for k, share in shares.items():
            doc.doubt(
                layer, f"The extension of '{list(rims)[k]}' had room for {share * wanted[k]:.2g} diameters."
            )
        moved = lengths(lumen.mesh.vertices[: len(wall.vertices)] - wall.vertices).max()
        doc.note(layer, lumen_volume=lumen.mesh.volume, rim_moved=float(moved))
        # Both files get the same points. MeshLab also sees crossings in a cap that is flat to the last bit.
        mesh, stem = as_written(lumen.mesh.transformed(resizing(scale))), file_name_for(layer.case)
        added = len(mesh.vertices) - len(layer.mesh.vertices)
        values = {name: np.pad(x, (0, added), constant_values=np.nan) for name, x in layer.fields.items()}
        folder, numbers = doc.folder / cfdfolder, {"ModelFaceID": lumen.patches + 1}
        write_solids(folder / f"{stem}.stl", mesh, lumen.patches, ["wall", *rims])
        write_mesh(
            folder / f"{stem}.vtp",
            mesh,
            scalars=values,
            face_values=numbers,
            space=layer.frame.space and "LPS",
        )
        return [
            {"name": layer.case, "opening": name, "ModelFaceID": k + 2, **_row(opening, scale), "unit": unit}
            for k, (name, opening) in enumerate(zip(rims, lumen.openings, strict=True))
        ]

    def attempt(layer: Layer) -> list[dict[str, Any]]:
        try:
            return save(layer)
        except BadInput as error:
            doc.fail(layer, str(error))
            return []

    tables = doc.map(attempt, doc.cohort(at_least=1).values(), "Closing the vessels")
    if openings and any(tables):
        write_table(doc.folder / openings, [row for rows in tables for row in rows])
    return {"surfaces": sum(map(bool, tables))}
