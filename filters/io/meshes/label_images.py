"""Label images, as segmentation gives them: the surface around the labelled voxels."""

import bz2
import gzip
import io
import math
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Matrix
from shapefilters.core.transform import compose, is_reflection, transform
from shapefilters.io import limits
from shapefilters.io.meshes.polygons import Polygons
from shapefilters.io.meshes.vtk_arrays import isosurface

_CUT_OFF = "it ends before its last voxel, so it was probably cut off"
_UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
_WIDEST_VOXEL = 8  # Bytes, of a double or of a label as text.
_LEFT_HANDED = ("left-anterior-superior", "las")


def _voxel_count(shape: Any) -> int:
    if len(shape) < 3 or math.prod(map(int, shape[3:])) != 1:
        raise ValueError("it is not one 3D image. Export the structure alone, as a label map")
    limits.require_at_most(count := math.prod(map(int, shape)), limits.VOXELS, "voxels")
    return count


def _require_length(stream: IO[bytes] | gzip.GzipFile, least: int, most: int) -> None:
    """Unpack a stream without keeping it, before any memory is set aside. That also tests its checksum."""
    try:
        length = stream.seek(most + 1) if not isinstance(stream, io.BytesIO) else stream.seek(0, io.SEEK_END)
    except EOFError:
        length = 0
    if not least <= length <= most:
        raise ValueError(_CUT_OFF if length < least else "it holds more voxels than its header says")


def read_nifti(data: bytes) -> Polygons:
    import nibabel

    stream = gzip.open(io.BytesIO(data)) if data.startswith(b"\x1f\x8b") else io.BytesIO(data)  # noqa: SIM115
    is_second = nibabel.Nifti2Header.may_contain_header(stream.read(nibabel.Nifti2Header.sizeof_hdr))
    image: Any = (nibabel.Nifti2Image if is_second else nibabel.Nifti1Image).from_stream(stream)
    end = image.dataobj.offset + _voxel_count(image.shape) * image.get_data_dtype().itemsize
    _require_length(stream, end, end + limits.MEGABYTE)
    # With no orientation given, nibabel would mirror the image, which the standard does not.
    placed = image.header["sform_code"] or image.header["qform_code"]
    to_world = image.affine if placed else compose(np.diag(image.header.get_zooms()[:3]))
    return _surface(np.asarray(image.dataobj), to_world)


def read_nrrd(data: bytes) -> Polygons:
    import nrrd

    header = nrrd.read_header(file := io.BytesIO(data))
    if {"data file", "datafile"} & header.keys():
        raise ValueError("its voxels stand in another file; save it as one file")
    count = _voxel_count(header["sizes"])
    if header["dimension"] != 3 or not {"space directions", "spacings"} & header.keys():
        raise ValueError("it is not one 3D image with a voxel size")
    if int(header.get("line skip", header.get("lineskip", 0))) > len(data):
        raise ValueError(_CUT_OFF)
    unpack = _UNPACKERS.get(header["encoding"], lambda stream: stream)
    _require_length(unpack(io.BytesIO(data[file.tell() :])), count, count * _WIDEST_VOXEL)
    voxels = nrrd.read_data(header, file)
    axes = header["space directions"].T if "space directions" in header else np.diag(header["spacings"])
    to_world = compose(axes, header.get("space origin", 0.0))
    if header.get("space", "").lower() in _LEFT_HANDED:  # As it stands, it would be a mirror image.
        to_world[1] *= -1
    return _surface(voxels, to_world)


def _surface(voxels: NDArray, to_world: Matrix) -> Polygons:
    """The marching-cubes surface, facing outward, in the image's own world coordinates."""
    if not (np.isfinite(to_world).all() and np.linalg.det(to_world)):
        raise ValueError("its voxels have no size")
    voxels = voxels.reshape(voxels.shape[:3])
    labelled = voxels != 0
    labels = np.unique(voxels[labelled])
    if len(labels) != 1:
        raise ValueError(f"it has {len(labels)} values besides 0, and a mask of one structure has one")
    occupied = [np.flatnonzero(labelled.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    box = np.pad(labelled[tuple(slice(along[0], along[-1] + 1) for along in occupied)], 1)
    sides = sum(np.count_nonzero(np.diff(box, axis=axis)) for axis in range(3))
    limits.require_at_most(2 * int(sides), limits.FACES, "faces")

    surface = isosurface(box.astype(np.uint8), 0.5)
    vertices = transform(to_world, surface.vertices + [along[0] - 1 for along in occupied])
    faces = surface.faces[:, ::-1] if is_reflection(to_world) else surface.faces
    return Polygons(vertices, np.full(len(faces), 3), faces.ravel())
