"""Small files that claim much are refused, in a process with little memory and time."""

import gzip
import json
import os
import re
import resource
import struct
import subprocess
import sys
import zipfile

import h5py
import nibabel
import openpyxl
import pytest

from shapefilters.io import limits

MEMORY, SECONDS = 2**31, 120
READ_ALL = """
import json, sys
from pathlib import Path
from shapefilters.core.errors import BadInput
from shapefilters.io import landmarks, meshes, models, scripts, tables

def read(path):
    try:
        if meshes.mesh_suffix(path):
            meshes.read_mesh(path)
        elif path.suffix == ".h5":
            models.read_model(path)
        elif path.suffix in tables.TABLE_SUFFIXES:
            tables.read_table(path, [["name"]])
        else:
            (scripts.read_script if path.suffix == ".mlx" else landmarks.read_landmarks)(path)
    except BadInput as error:
        return str(error)

print(json.dumps({path.name: read(path) for path in Path(sys.argv[1]).iterdir()}))
"""
POINTS = "0 0 0\n1 0 0\n0 1 0\n"
LAUGHS = '<!DOCTYPE a [<!ENTITY e0 "ha">' + "".join(
    f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10)
)
LAUGHS += "]>"


def ply(form, faces, body):
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    lists = f"element face {faces}\nproperty list int int vertex_indices\nend_header\n"
    return f"ply\nformat {form} 1.0\nelement vertex 3\n{axes}{lists}".encode() + body


def vtk(cells, kind="POLYDATA", points=3):
    return f"# vtk DataFile Version 3.0\na\nASCII\nDATASET {kind}\nPOINTS {points} float\n{POINTS}{cells}\n"


def vtp(faces=1, corners="0 1 2", components=3):
    array = '<DataArray format="ascii" type="{}" Name="{}" NumberOfComponents="{}">{}</DataArray>'.format
    return (
        f'<VTKFile type="PolyData"><PolyData><Piece NumberOfPoints="3" NumberOfPolys="{faces}">'
        f"<Points>{array('Float32', 'p', components, POINTS)}</Points><Polys>"
        f"{array('Int32', 'connectivity', 1, corners)}{array('Int32', 'offsets', 1, 3)}"
        "</Polys></Piece></PolyData></VTKFile>"
    )


def nifti(side):
    header = nibabel.Nifti1Header()
    header.set_data_shape((side,) * 3)
    header["vox_offset"] = 352
    return header.binaryblock + bytes(1000)


def nrrd(side, encoding, body):
    fields = f"type: double\nendian: little\ndimension: 3\nsizes: {side} {side} {side}\nspacings: 1 1 1"
    return f"NRRD0004\n{fields}\nencoding: {encoding}\n\n".encode() + body


def workbook(sheet):
    """Writes a workbook whose sheet is the given pieces of XML."""

    def write(path):
        openpyxl.Workbook().save(path)
        with zipfile.ZipFile(path) as book:
            parts = {name: [book.read(name)] for name in book.namelist()}
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
            for name, pieces in (parts | {"xl/worksheets/sheet1.xml": sheet}).items():
                with book.open(name, "w") as part:
                    part.writelines(pieces)

    return write


def cells(*places, before=""):
    rows = "".join(f'<row r="{row}"><c r="{column}{row}"><v>1</v></c></row>' for column, row in places)
    space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    return workbook(
        [f'{before}<worksheet xmlns="{space}"><sheetData>{rows}</sheetData></worksheet>'.encode()]
    )


def empty_model(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("version/majorVersion", (10**9,), "f8", chunks=True)


def sparse(size):
    def write(path):
        with path.open("wb") as file:
            file.truncate(size + 1)

    return write


ZEROS = gzip.compress(bytes(2**24), 1) * 256  # 4 GB when unpacked.
FILES = {
    "faces.stl": (bytes(80) + struct.pack("<I", 4_000_000_000) + bytes(100), "cut off"),
    "faces.ply": (ply("binary_little_endian", 4 * 10**9, bytes(60)), "cut off"),
    "text.ply": (ply("ascii", 4 * 10**9, POINTS.encode()), "cut off"),
    "corners.ply": (ply("binary_little_endian", 1, bytes(36) + struct.pack("<i", 2 * 10**9)), "damaged"),
    "faces.off": (f"OFF\n3 4000000000 0\n{POINTS}", "cut off"),
    "corners.off": (f"OFF\n3 1 0\n{POINTS}2000000000 0 1 2\n", "lacks some of its corners"),
    "corners.obj": ("v 0 0 0\nv 1 0 0\nv 0 1 0\nf" + " 1 2 3" * 10**5 + "\n", "limit is 10,000"),
    "faces.vtk": (vtk("POLYGONS 2000000000 8000000000\n3 0 1 2"), "cut off"),
    "points.vtk": (vtk("", points=2 * 10**9), "cut off"),
    "faces.vtp": (vtp(faces=2 * 10**9), "limit is 100,000,000"),
    "components.vtp": (vtp(components=10**8), "limit"),
    "index.ply": (
        ply("binary_little_endian", 1, bytes(36) + struct.pack("<4i", 3, 0, 1, -1)),
        "index outside",
    ),
    "index.vtk": (vtk("POLYGONS 1 5\n4 0 1 2 2000000000"), "index outside"),
    "volume.vtk": (vtk("CELLS 1 5\n4 0 1 2 999999\nCELL_TYPES 1\n10", "UNSTRUCTURED_GRID"), "index outside"),
    "index.vtp": (vtp(corners="0 1 2000000000"), "index outside"),
    "huge.nii.gz": (gzip.compress(nifti(30_000)), "limit is 2,147,483,648"),
    "large.nii.gz": (gzip.compress(nifti(1200)), "cut off"),
    "large.nii": (nifti(1200), "cut off"),
    "endless.nii.gz": (gzip.compress(nifti(5)) + ZEROS, "more voxels"),
    "huge.nrrd": (nrrd(30_000, "gzip", gzip.compress(b"0")), "limit is 2,147,483,648"),
    "large.nrrd": (nrrd(1200, "raw", bytes(99)), "cut off"),
    "endless.nrrd": (nrrd(5, "gzip", ZEROS), "more voxels"),
    "laughs.vtp": (LAUGHS + vtp(corners="&e10;"), "entities"),
    "laughs.mlx": (LAUGHS + '<FilterScript><filter name="&e10;"/></FilterScript>', "entities"),
    "laughs.pp": (LAUGHS + '<PickedPoints><point name="&e10;"/></PickedPoints>', "entities"),
    "laughs.xlsx": (cells(("A", "&e10;"), before=LAUGHS), "cannot be read as a workbook"),
    "corner.xlsx": (cells(("A", 1), ("XFD", 2**20)), "limit of 1,048,576 rows"),
    "rows.xlsx": (cells(("A", 2 * 10**9)), "limit of 1,048,576 rows"),
    "packed.xlsx": (workbook([bytes(limits.MEGABYTE)] * 201), "unpacked.*limit of 200 MB"),
    "rows.csv": ("name\n" + "a\n" * limits.ROWS, "limit of 1,048,576 rows"),
    "cells.csv": ("name" + ",a" * 10**4 + "\na,b" * 10**4, "20,000,000 cells"),
    "count.tps": ("LM3=4000000000\n1 2 3\n", "declares"),
    "count.nts": ("1 4000000000 4000000000 0\n1 2 3\n", "promises"),
    "count.pts": ("Version 1.0\n4000000000\na 1 2 3\n", "declares"),
    "deep.json": ("[" * 10**6, "not complete JSON"),
    "claims.h5": (empty_model, "claims more numbers"),
    "size.stl": (sparse(limits.FILE_BYTES), "limit of 8,192 MB"),
    "memory.stl": (sparse(MEMORY), "does not fit in this computer's memory"),
    "size.csv": (sparse(limits.TEXT_BYTES), "limit of 200 MB"),
    "size.mlx": (sparse(limits.SCRIPT_BYTES), "limit of 10 MB"),
    "pipe.ply": (os.mkfifo, "not an ordinary file"),
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims")
    for name, (content, _) in FILES.items():
        if callable(content):
            content(folder / name)
        else:
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    done = subprocess.run(
        [sys.executable, "-c", READ_ALL, folder],
        capture_output=True,
        text=True,
        timeout=SECONDS,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Each thread sets memory aside.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY)),
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", FILES)
def test_it_is_refused_with_its_name_and_cause(messages, name):
    assert re.search(f"{name}.*{FILES[name][1]}", messages[name] or "")
