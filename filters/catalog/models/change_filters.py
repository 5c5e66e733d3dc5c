"""The filter that follows each subject over its visits."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shapefilters.catalog.mesh.layer_filters import MeshFormat, save_layer
from shapefilters.catalog.registration.fits import world_ends
from shapefilters.catalog.statistics.columns import Rows, first_times, scan_dates, years_of
from shapefilters.catalog.statistics.subjects import subjects_of
from shapefilters.catalog.statistics.variables import SIDES, Variable, meanings
from shapefilters.core.arrays import Floats
from shapefilters.core.colors import diverging
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.holes import close_holes
from shapefilters.core.statistics.change import Bends, outward_change
from shapefilters.core.statistics.noise import denoised
from shapefilters.core.transform import is_reflection, resizing
from shapefilters.core.units import to_unit_of
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.inlet import starts_at
from shapefilters.core.vessels.tracing import trace_centerline
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document, MeshId
from shapefilters.io.tables import key_of, write_table
from shapefilters.layers import Layer
from shapefilters.parameters import OutputFile
from shapefilters.registry import Result, register

# Other lengths, and the volumes, tell only where a vessel was cut or its segmentation stopped.
_CLINICAL = re.compile(
    r"(?!.*_position$)(.*(diameter|caliper|tortuosity|curvature)|arch_(length|height|width)$)"
)
_UNIT_FACTORS, _SIZES = (1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3), 4.0
_EXTREMES = ("growth_max_per_year", "growth_min_per_year")
_COMPARED = 0.7  # The least share of the last visit's area that the others must show.
_INWARD = 0.02  # In RMS radii, 1 mm on an aorta. A twentieth of the surface seldom sinks further.
_UNCHANGED = 0.5  # The share of the surface that must have stayed, for that to be a local shrinkage.


@dataclass(frozen=True)
class _Visit:
    mesh_id: MeshId
    layer: Layer
    years: float
    mesh: Mesh  # In the cohort's unit, facing outward.
    measures: Mapping[str, float]
    outside: str  # What is known to lie outside the mesh, since that was clipped.


def _visit(doc: Document, mesh_id: MeshId, years: float, usual_radius: float) -> _Visit:
    layer = doc[mesh_id]
    if layer.frame.resized:
        raise BadInput(
            f"'{layer.name}' has been resized, which hides its growth. Map the change before that."
        )
    mesh = layer.world.flipped() if is_reflection(layer.matrix) else layer.world
    if not layer.frame.world_unit:
        mesh = mesh.transformed(resizing(to_unit_of(mesh.radius, usual_radius, _UNIT_FACTORS, _SIZES)))
    mesh = mesh.flipped() if close_holes(mesh, mesh.rims).volume < 0 else mesh
    figures = doc.earlier[layer.case].figures if layer.case in doc.earlier else {}
    measures = {name: x for name, x in figures.items() if isinstance(x, float) and _CLINICAL.match(name)}
    plain = {"size": mesh.radius, "area": mesh.area} | ({} if mesh.rims else {"volume": mesh.volume})
    return _Visit(mesh_id, layer, years, mesh, measures or plain, figures.get("aneurysm_outside", ""))


def _courses(
    doc: Document, layers: Mapping[MeshId, Layer], subjects: Variable, times: Variable
) -> tuple[dict[str, list[_Visit]], list[str]]:
    """The visits of each subject, or of each of its sides, in order; and notes on those that are left out."""
    usual = float(np.median([layer.world.radius for layer in layers.values()]))
    found = defaultdict[str, list[tuple[float, MeshId]]](list)
    for (mesh_id, layer), number, years in zip(layers.items(), subjects.values, times.values, strict=True):
        if number < len(subjects.levels):
            side = meanings(SIDES).get(key_of(layer.metadata.get("side", "")), "")
            found[f"{subjects.levels[int(number)]} {side}".strip()].append((years, mesh_id))
    courses, notes = {}, []
    for label, scans in found.items():
        dated = sorted(scan for scan in scans if np.isfinite(scan[0]))
        distinct, names = len({years for years, _ in dated}), ", ".join(doc[i].case for _, i in scans)
        if distinct == len(dated) > 1:
            courses[label] = [_visit(doc, mesh_id, years, usual) for years, mesh_id in dated]
        elif distinct > 1:
            notes.append(f"No change was mapped among {names}: two are of one subject at one time.")
        if len(scans) > len(dated) > 0:
            notes.append(f"Of {names}, those without a time are left out of the change between visits.")
    included = {layer.case for layer in layers.values()}
    if courses and (absent := [case for case in doc.earlier if case not in included]):
        notes.append(f"{len(absent)} scans are not included, so the change between visits is without them.")
    return courses, notes


def _centerline(visit: _Visit) -> Centerline | None:
    """That of a vessel, from its inlet."""
    if ends := world_ends(visit.layer):
        with suppress(BadInput):
            centerline = trace_centerline(Wall.of(visit.mesh))
            return centerline if starts_at(centerline, ends.centres[0]) else centerline.reversed()
    return None


def _doubts(last: Mesh, outward: Floats) -> list[str]:
    if (share := last.weights @ np.isfinite(outward)) < _COMPARED:
        return [f"Only {share:.0%} of the last visit's surface could be compared."]
    limit = _INWARD * last.radius
    # A treated aneurysm shrinks and leaves the rest as it was. Another subject also stands out somewhere.
    shrunk = np.nanmax(outward) < limit and last.weights @ (np.abs(outward) < limit / 2) > _UNCHANGED
    if (sunk := -np.nanpercentile(outward, 5)) > limit and not shrunk:
        return [f"Much of the surface moved inward, by {sunk:.2g} or more. Are all scans of one subject?"]
    return []


def _unread(rows: Rows) -> list[str]:
    """A note on each column of dates that could not be taken for the time."""
    return [
        f"The change between visits cannot use '{key}'. Write its dates as 2020-03-24."
        for key in scan_dates(rows)
        if not first_times(rows, [key])
    ]


def _counts_visits(times: Variable) -> bool:
    """Whether numbers with no unit run 0, 1, … or 1, 2, …."""
    values = np.unique(times.values[times.known])
    return not times.unit and any(np.array_equal(values, first + np.arange(len(values))) for first in (0, 1))


def _follow(given: Sequence[str], visits: Sequence[_Visit]) -> tuple[dict[str, Any], Floats]:
    """One subject's row of the table, and the outward change per year at the last visit's vertices.

    `given` are the doubts that hold for all subjects.
    """
    *earlier, last = visits
    centerline, years = _centerline(last), np.array([visit.years for visit in visits])
    bends = Bends.of(last.mesh, centerline) if centerline else None
    changes = [outward_change(visit.mesh, last.mesh, bends) for visit in earlier]
    slope = (years - years.mean()) / (len(years) * years.var())  # Weighs the visits to a least-squares rate.
    span = float(np.ptp(years))
    outward = -span * slope[:-1] @ np.array([change.outward for change in changes])
    growth, noise = denoised(last.mesh, outward)
    rate = growth / span
    doubts = ["One visit is a mirror image of another."] * any(change.mirrored for change in changes)
    doubts += ["The visits fit about as well in another pose."] * any(change.ambiguous for change in changes)
    doubts += [*_doubts(last.mesh, outward), *given]
    doubts += [f"{last.outside} The measures include its growth, but the map does not."] * bool(last.outside)
    row: dict[str, Any] = {"status": "review" if doubts else "ok", "reason": " ".join(doubts)}
    row |= {"visits": len(visits), "first": visits[0].layer.case, "last": last.layer.case, "years": span}
    if (known := np.isfinite(rate)).any():
        top = int(np.nanargmax(rate))
        row |= {"growth_max_per_year": rate[top], "growth_max": growth[top], "growth_noise": noise}
        row["growth_detected"] = bool(growth[top] > noise)
        row |= dict(zip(("growth_x", "growth_y", "growth_z"), last.layer.mesh.vertices[top], strict=True))
        if centerline:
            row["growth_position"] = centerline.trunk.project(last.mesh.vertices[[top]])[0][0]
        row["growth_mean_per_year"] = np.average(rate[known], weights=last.mesh.weights[known])
        row["growth_min_per_year"] = np.nanmin(rate)
    for name in last.measures:
        values = np.array([visit.measures.get(name, np.nan) for visit in visits])
        row |= {f"{name}_change": values[-1] - values[0], f"{name}_per_year": slope @ values}
    return row, rate


@register(
    "Change between Visits",
    cohort=True,
    methods="{% if followed %}For {{ followed }} subjects, each earlier scan was registered to the last by "
    "least absolute distances, and the outward distance between the surfaces was regressed on time. "
    "Each map was smoothed over a reach that grew with its own noise."
    "{% endif %}",
)
def generate_change_maps(
    doc: Document,
    *,
    subject: str = "auto",
    time: str = "auto",
    changefolder: OutputFile = OutputFile(""),
    changetable: OutputFile = OutputFile(""),
    meshformat: MeshFormat = "ply",
) -> Result:
    """Map how each subject's surface moves outward per year, from its visits among the visible layers.

    The visits may be in any pose, and are registered to each other, not to a template. A clipped vessel
    may bend between them. The last visit gets the map, as its field `change_per_year`. A column `side`
    keeps left and right apart. Without a column of subjects and one of times, nothing is done.

    Args:
        subject: The table's column that tells whose scan a case is. `auto` looks for one; `none` is none.
        time: Its column of dates, ages or times. Numbers are years, unless its title names another unit.
        changefolder: A folder for each subject's map, on the last visit in its file's frame. Empty for none.
        changetable: A CSV file with a row for each subject. Empty for none.
        meshformat: The format of the maps.

    Returns:
        `change_rows`, one for each subject, with its largest growth, the place of that, and the change of
        each measure; `followed`, their number; the `columns` that were read; and `notes`.
    """
    layers = doc.cohort(at_least=0)
    rows = [layer.metadata for layer in layers.values()]
    if not (subjects := subjects_of(rows, subject)):
        return {"followed": 0, "notes": []}
    unread = _unread(rows) if time == "auto" else []
    if not (times := years_of(rows, time)):
        unnamed = subject != "auto" and time == "auto"
        hint = ["To map each subject's change, name a column as 'time'."] * unnamed
        return {"followed": 0, "notes": unread or hint}
    courses, notes = _courses(doc, layers, subjects, times)
    doubt = f"'{times.name}' may only count the visits. If it holds years, name it as 'time'."
    follow = partial(_follow, [doubt] * (time == "auto" and _counts_visits(times)))
    followed = list(doc.map(follow, courses.values(), "Comparing the visits"))
    limit = max((abs(row.get(key, 0)) for row, _ in followed for key in _EXTREMES), default=0)
    table = []
    for (label, visits), (row, rate) in zip(courses.items(), followed, strict=True):
        last = visits[-1].layer
        doc[visits[-1].mesh_id] = replace(last, fields={**last.fields, "change_per_year": rate})
        if changefolder:
            shown = replace(last, scalars={"change_per_year": rate}, fields={}, colors=diverging(rate, limit))
            save_layer(doc, shown, label, folder=changefolder, world=False, meshformat=meshformat)
        table.append({"subject": label, **row})
        notes += [f"The change up to {last.case} is in doubt. {row['reason']}"] * bool(row["reason"])
    if changetable and table:
        write_table(doc.folder / changetable, table)
    columns = [subjects.name, times.name, "side"] if table else []
    return {"change_rows": table, "followed": len(table), "columns": columns, "notes": unread + notes}
