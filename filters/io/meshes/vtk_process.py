"""VTK's readers, as a program of their own: some damage makes them crash, or loop for ever.

It reads pickled (suffix, content) pairs, and answers each with a `Reply`. It imports nothing of ours,
so that it starts quickly.
"""

import faulthandler
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

# "read" with the arrays; "damaged", "empty" or "index" for a bad file; "failed" with the library's error.
Reply = tuple[str, Any]
_SECONDS, _SECONDS_A_BYTE = 60, 2e-6  # A file may take a hundred times what it needs.
_POINT_IDS = "vtkOriginalPointIds"
_SOUND = {  # A VTK that cannot read these is at fault itself, and would call every file damaged.
    ".vtk": b"# vtk DataFile Version 3.0\na\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 1 float\n1 2 3\n"
    b"CELLS 1 2\n1 0\nCELL_TYPES 1\n1\n",
    ".vtp": b'<VTKFile type="PolyData"><PolyData><Piece NumberOfPoints="1"><Points><DataArray type="Float32" '
    b'NumberOfComponents="3" format="ascii">1 2 3</DataArray></Points></Piece></PolyData></VTKFile>',
}


class _Damaged(Exception):
    pass


@contextmanager
def _complaints_raised() -> Iterator[None]:
    """VTK reports a damaged file in its log alone, and returns what it has read so far."""
    from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow

    vtkOutputWindow.SetInstance(log := vtkStringOutputWindow())
    yield
    if log.GetOutput():
        raise _Damaged


def _data_set(suffix: str, content: bytes) -> Any:
    from vtkmodules import vtkIOLegacy, vtkIOXML

    reader: Any
    if suffix == ".vtk":
        reader = vtkIOLegacy.vtkDataSetReader()
        for kind in ("Scalars", "Vectors", "Tensors", "Fields"):  # Otherwise only the first of each is read.
            getattr(reader, f"ReadAll{kind}On")()
        reader.SetBinaryInputString(content, len(content))
    else:
        is_grid = suffix == ".vtu"
        reader = vtkIOXML.vtkXMLUnstructuredGridReader() if is_grid else vtkIOXML.vtkXMLPolyDataReader()
        reader.SetInputString(content)
    reader.ReadFromInputStringOn()
    with _complaints_raised():
        reader.Update()
    return reader.GetOutput()


def _array(values: Any) -> np.ndarray:
    from vtkmodules.util.numpy_support import vtk_to_numpy

    return np.array(vtk_to_numpy(values))


def _cells(cells: Any) -> tuple[np.ndarray, np.ndarray]:
    sizes, corners = np.diff(_array(cells.GetOffsetsArray())), _array(cells.GetConnectivityArray())
    if (sizes < 0).any() or sizes.sum() != len(corners):
        raise _Damaged
    return sizes.astype(np.int64), corners.astype(np.int64)


def _values(attributes: Any, count: int) -> dict[str, np.ndarray]:
    """The arrays of numbers, but for normals and texture coordinates. Names may be in any encoding."""
    found = {}
    for array in map(attributes.GetArray, range(attributes.GetNumberOfArrays())):
        if array is None or array is attributes.GetNormals() or array is attributes.GetTCoords():
            continue
        if array.GetNumberOfTuples() != count:
            raise _Damaged
        name = array.GetName() or "values"
        is_bits = array.IsA("vtkBitArray")
        values = np.array(list(map(array.GetTuple, range(count)))) if is_bits else _array(array)
        found[name.decode("cp1252", "replace") if isinstance(name, bytes) else name] = values
    return found


def _outside(grid: Any) -> Any:
    from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter

    outside = vtkDataSetSurfaceFilter()
    outside.SetInputData(grid)
    outside.PassThroughPointIdsOn()
    with _complaints_raised():
        outside.Update()
    return outside.GetOutput()


def _read(suffix: str, content: bytes) -> Reply:
    data = _data_set(suffix, content)
    if data is None or not data.IsA("vtkPointSet") or not data.GetNumberOfPoints():
        return "empty", None
    named, order = data.GetFieldData().GetAbstractArray("SPACE"), None
    space = str(named.GetValue(0)) if named is not None and named.GetNumberOfValues() else ""
    none = np.empty(0, np.int64), np.empty(0, np.int64)
    polygons = strips = none
    face_values = {}
    if not data.IsA("vtkPolyData") and data.GetNumberOfCells():
        corners = _cells(data.GetCells())[1] if data.IsA("vtkUnstructuredGrid") else none[1]
        if len(corners) and not 0 <= corners.min() <= corners.max() < data.GetNumberOfPoints():
            return "index", data.GetNumberOfPoints()
        data.GetPointData().RemoveArray(_POINT_IDS)
        data = _outside(data)
        order = _array(data.GetPointData().GetArray(_POINT_IDS))
    if data.IsA("vtkPolyData"):
        polygons, strips = _cells(data.GetPolys()), _cells(data.GetStrips())
        others = data.GetNumberOfVerts() + data.GetNumberOfLines()  # They come first.
        cell_values = _values(data.GetCellData(), data.GetNumberOfCells())
        face_values = {name: values[others:] for name, values in cell_values.items()}
    return "read", {
        "vertices": _array(data.GetPoints().GetData()),
        "order": order,
        "polygons": polygons,
        "strips": strips,
        "values": _values(data.GetPointData(), data.GetNumberOfPoints()),
        "face_values": face_values,
        "space": space,
    }


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What VTK prints must not mix with the replies.

    def send(reply: Reply) -> None:
        pickle.dump(reply, replies)
        replies.flush()

    try:
        for suffix, content in _SOUND.items():
            if _read(suffix, content)[0] != "read":
                raise _Damaged
    except Exception as error:
        cause = (
            "a sound file of our own" if isinstance(error, _Damaged) else f"{type(error).__name__}: {error}"
        )
        send(("failed", cause))
        return
    send(("ready", None))
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        suffix, content = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(_SECONDS + _SECONDS_A_BYTE * len(content), exit=True)
        try:
            reply = _read(suffix, content)
        except _Damaged:
            reply = "damaged", None
        except Exception as error:
            reply = "failed", f"{type(error).__name__}: {error}"
        faulthandler.cancel_dump_traceback_later()
        send(reply)


if __name__ == "__main__":
    serve()
