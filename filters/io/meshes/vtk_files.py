"""VTK's own files: `.vtp`, `.vtu` and legacy `.vtk`. `vtk_process` reads them, at a safe distance."""

import atexit
import codecs
import os
import pickle
import re
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Floats, Indices
from shapefilters.core.mesh import Mesh
from shapefilters.io import limits
from shapefilters.io.meshes import vtk_process
from shapefilters.io.meshes.polygons import CUT_OFF, Polygons, at_vertices, checked_corners, with_strips
from shapefilters.io.meshes.vtk_arrays import poly_data
from shapefilters.io.text import LibraryFault

_DAMAGED = "it is damaged or cut off"
_VERDICTS = {
    "damaged": _DAMAGED,
    "empty": "it holds no surface",
    "crashed": "VTK stopped on it, so it is damaged, or too large for this computer's memory",
}
_COMPONENTS = 10_000  # Of one array. A tensor has nine.
_LEGACY_COUNTS = re.compile(
    rb"\n[ \t]*(?:points|vertices|lines|polygons|triangle_strips|cells|cell_types|point_data|cell_data)"
    rb"[ \t]+(\d{1,30})(?:[ \t]+(\d{1,30}))?",
    re.IGNORECASE,
)
_NO_MEASURE = re.compile(r"(?i:normals?|t_?coords|texture ?coordinates|rgba?)|vtk[A-Z]\w+")


class _Reader:
    """Keeps one `vtk_process` running, and starts another after any file that was not sound."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._process: Any = None
        atexit.register(self._stop, os.getpid())

    def _stop(self, owner: int) -> None:
        if self._process and owner == os.getpid():
            process, self._process = self._process, None
            process.kill()
            with suppress(OSError), process:
                pass

    def _reply(self, *request: object) -> vtk_process.Reply:
        try:
            if request:
                pickle.dump(request, self._process.stdin)
                self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            return ("crashed", None) if request else ("failed", "its process did not start")

    def read(self, suffix: str, content: bytes) -> vtk_process.Reply:
        with self._turn:
            reply: vtk_process.Reply = "ready", None
            try:
                if not self._process or self._process.poll() is not None:
                    self._stop(os.getpid())
                    self._process = subprocess.Popen(
                        [sys.executable, "-P", vtk_process.__file__],
                        stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE,
                        stderr=subprocess.DEVNULL,
                        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                    )
                    reply = self._reply()
                if reply[0] == "ready":
                    reply = self._reply(suffix, content)
                return reply
            finally:
                if reply[0] != "read":
                    self._stop(os.getpid())


@cache
def _reader_of(process_id: int) -> _Reader:
    """A forked worker must not share its parent's."""
    return _Reader()


def _measures(arrays: Mapping[str, NDArray]) -> dict[str, Floats]:
    """One column for each name. A vector or tensor gives its magnitude, which no change of pose alters."""
    columns = {}
    for name, array in arrays.items():
        values = array.reshape(len(array), int(np.prod(array.shape[1:]))).astype(float)
        width = values.shape[1]
        if _NO_MEASURE.fullmatch(name) or (array.dtype == np.uint8 and width in (3, 4)):
            continue
        if width in (1, 3, 9):
            columns[name] = values[:, 0] if width == 1 else np.linalg.norm(values, axis=1)
        else:
            columns |= {f"{name}_{k}": column for k, column in enumerate(values.T)}
    return columns


def _polygons(suffix: str, data: bytes) -> Polygons:
    """The polygons and strips of a data set; of a volume mesh, its outside."""
    verdict, found = _reader_of(os.getpid()).read(suffix, data.removeprefix(codecs.BOM_UTF8))
    if verdict == "failed":
        raise LibraryFault(f"vtk failed with {found}")
    if verdict == "index":
        raise ValueError(f"a cell has a vertex index outside its {found:,} vertices")
    if verdict != "read":
        raise ValueError(_VERDICTS[verdict])
    count = len(found["vertices"])
    # Taking the outside renumbers the points, and files that correspond rely on their order.
    order = np.arange(count) if found["order"] is None else np.argsort(found["order"], kind="stable")
    (sizes, corners), (strip_sizes, strips) = (
        (part[0], np.argsort(order, kind="stable")[checked_corners(part[1], count)])
        for part in (found["polygons"], found["strips"])
    )
    cells = Polygons(found["vertices"][order], np.r_[sizes, strip_sizes], np.r_[corners, strips])
    values = {name: column[order] for name, column in _measures(found["values"]).items()}
    values |= {
        k: v for k, v in at_vertices(cells, _measures(found["face_values"])).items() if k not in values
    }
    polygons = replace(cells, sizes=sizes, corners=corners, values=values, space=found["space"])
    return with_strips(polygons, strip_sizes, strips)


def read_vtk_xml(data: bytes) -> Polygons:
    head, _, rest = data.partition(b"<VTKFile")
    if b"<!ENTITY" in head:
        raise ValueError("it declares XML entities, which VTK never writes")
    if b"</VTKFile>" not in data[-200:]:
        raise ValueError(_DAMAGED)
    for things, count in re.findall(rb"NumberOf([A-Za-z]{1,20})\s*=\s*[\"']\s*(\d{1,30})", data):
        limit = _COMPONENTS if things == b"Components" else limits.FACES
        limits.require_at_most(int(count), limit, things.decode().lower())
    return _polygons(".vtu" if b"UnstructuredGrid" in rest[:1000].partition(b">")[0] else ".vtp", data)


def read_vtk(data: bytes) -> Polygons:
    if not re.search(rb"# vtk DataFile Version \d\.\d+\s", data[:100]):
        raise ValueError("it does not start with '# vtk DataFile Version' and a number")
    if any(int(count or 0) > len(data) for counts in _LEGACY_COUNTS.findall(data) for count in counts):
        raise ValueError(CUT_OFF)
    # Where text ends within a number, VTK 9.7 leaves the rest of its array unset, and does not complain.
    return _polygons(".vtk", data + b"\n" * bool(re.search(rb"(?im)^\s*ascii", data[:1000])))


def write_vtp(
    path: Path,
    mesh: Mesh,
    values: Mapping[str, Floats],
    face_values: Mapping[str, NDArray],
    colors: NDArray[np.uint8] | None,
    edges: Indices | None,
    space: str,
) -> None:
    """The first of `values` is the active one, which ParaView shows. Integers are written as Int32."""
    from xml.sax.saxutils import quoteattr

    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonCore import vtkStringArray
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    stand_ins: dict[str, str] = {}  # VTK would write a name's quotes and ampersands as they are.

    def cells(rows: Indices) -> Any:
        return poly_data(mesh.vertices, np.full(len(rows), rows.shape[1]), rows.ravel().astype(np.int64))

    def add(attributes: Any, arrays: Mapping[str, NDArray]) -> None:
        for name, column in arrays.items():
            kind = np.uint8 if column is colors else np.int32 if column.dtype.kind in "iub" else float
            array = numpy_to_vtk(np.ascontiguousarray(column, kind), deep=True)
            array.SetName(stand_ins.setdefault(name, f"@{len(stand_ins)}"))
            attributes.AddArray(array)
        if arrays:
            attributes.SetActiveScalars(stand_ins[next(iter(arrays))])

    surface, writer = cells(mesh.faces), vtkXMLPolyDataWriter()
    if edges is not None:
        surface.SetLines(cells(edges).GetPolys())
    elif not len(mesh.faces):  # A point that is in no cell is not drawn.
        surface.SetVerts(cells(np.arange(len(mesh.vertices))[:, None]).GetPolys())
    add(surface.GetPointData(), {**values, **({} if colors is None else {"RGBA": colors})})
    add(surface.GetCellData(), face_values)
    if space:
        named = vtkStringArray()
        named.SetName("SPACE")
        named.InsertNextValue(space)
        surface.GetFieldData().AddArray(named)
    writer.SetInputData(surface)
    writer.WriteToOutputStringOn()  # So that a full disk is an OSError, and no line in VTK's log.
    writer.SetCompressorTypeToNone()  # The lightest compression takes four times as long, to save half.
    surface.GetPolys().ConvertTo32BitStorage()
    writer.Write()
    names = [quoteattr(name) for name in stand_ins]
    path.write_bytes(
        re.sub(r'"@(\d+)"', lambda found: names[int(found[1])], writer.GetOutputString()).encode()
    )
