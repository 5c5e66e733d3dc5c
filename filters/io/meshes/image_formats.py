"""The headers of NIfTI, NRRD and MetaImage files: where their voxels lie, and their labels' names."""

import bz2
import gzip
import html
import io
import math
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Matrix
from shapefilters.core.transform import compose
from shapefilters.io import limits
from shapefilters.io.text import read_bytes

_CUT_OFF = "it ends before its last voxel, so it was probably cut off"
_NOT_3D = "it is not one 3D image. Export the structure alone, as a label map"
_MILLIMETRES = {"meter": 1e3, "m": 1e3, "cm": 10.0, "micron": 1e-3, "microns": 1e-3, "um": 1e-3}
_TO_LPS = {"ras": (-1, -1, 1), "las": (1, -1, 1), "lps": (1, 1, 1)}
_META_TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_META_TYPES |= {f"U{name}": f"u{code[1]}" for name, code in _META_TYPES.items()} | {
    "FLOAT": "f4",
    "DOUBLE": "f8",
}
_DATA_FILE = re.compile(rb"^(?:ElementDataFile *=|data ?file:) *(.*?) *\r?(?:\n|\Z)", re.M)


@dataclass(frozen=True, eq=False)
class Image:
    """An image whose voxels are still to be read, which can be done once."""

    stream: Any  # A binary file at the first voxel. The layer changes fastest, then x, y and z.
    dtype: np.dtype
    shape: tuple[int, ...]  # Along x, y and z.
    to_world: Matrix  # From a voxel's indices to mm.
    oriented: bool  # Whether the world is the patient's LPS. Otherwise it has the array's axes.
    names: Mapping[tuple[int, int], str] = field(default_factory=dict)  # By layer and value.
    layers: int = 1  # Slicer puts segments that overlap on several.
    scaling: tuple[float, float] = (1.0, 0.0)  # The slope and intercept from stored numbers to values.

    def __post_init__(self) -> None:
        if len(self.shape) < 3 or math.prod(self.shape[3:]) != 1 or min(*self.shape, self.layers) < 1:
            raise ValueError(_NOT_3D)
        limits.require_at_most(self.layers * math.prod(self.shape), limits.VOXELS, "voxels")
        if not (np.isfinite(self.to_world).all() and np.linalg.det(self.to_world)):
            raise ValueError("its voxels have no size")

    def slices(self) -> Iterator[NDArray]:
        """Each slice's stored numbers as (y, x, layer). The whole image is never in memory."""
        x, y, z = self.shape[:3]
        size = x * y * self.layers * self.dtype.itemsize
        try:
            for _ in range(z):
                if len(data := self.stream.read(size)) < size:
                    raise ValueError(_CUT_OFF)
                yield np.frombuffer(data, self.dtype).reshape(y, x, self.layers)
            if len(self.stream.read(limits.MEGABYTE)) == limits.MEGABYTE:  # This also tests the checksum.
                raise ValueError("it holds more voxels than its header says")
        except EOFError:
            raise ValueError(_CUT_OFF) from None


def data_file(path: Path, header: bytes) -> Path | None:
    """The file that holds the voxels of a detached header."""
    if not (found := _DATA_FILE.search(header)) or found[1].upper() == b"LOCAL":
        return None
    name = Path(found[1].decode(errors="replace").replace("\\", "/"))
    if found[1].startswith(b"LIST") or b"%" in found[1]:
        raise ValueError("each of its slices stands in a file of its own; save it as one file")
    # A header may come from anyone, so it reaches nothing outside its own folder.
    return path.parent / (name.name if name.anchor or ".." in name.parts else name)


def _nifti(path: Path) -> Image:
    import nibabel

    data = read_bytes(path)
    stream = gzip.open(io.BytesIO(data)) if data.startswith(b"\x1f\x8b") else io.BytesIO(data)  # noqa: SIM115
    is_second = nibabel.Nifti2Header.may_contain_header(stream.read(nibabel.Nifti2Header.sizeof_hdr))
    image: Any = (nibabel.Nifti2Image if is_second else nibabel.Nifti1Image).from_stream(stream)
    header, stored = image.header, image.dataobj
    # With no orientation given, nibabel would mirror the image, which the standard does not.
    oriented = bool(header["sform_code"] or header["qform_code"])
    axes = np.diag([*_TO_LPS["ras"], 1]) @ image.affine if oriented else np.diag([*header["pixdim"][1:4], 1])
    unit = nibabel.nifti1.unit_codes.label.get(int(header["xyzt_units"]) % 8)
    # TotalSegmentator and Connectome Workbench name the labels in an extension.
    notes = b"".join(extension.content for extension in header.extensions).decode(errors="replace")
    table = re.findall(r'<Label Key="(\d+)"[^<>]*>(?:<!\[CDATA\[)?([^<>]*?)(?:]]>)?</Label>', notes)
    stream.seek(stored.offset)
    return Image(
        stream,
        stored.dtype,
        image.shape,
        compose(np.eye(3) * _MILLIMETRES.get(str(unit), 1.0)) @ axes,
        oriented,
        {(0, int(value)): html.unescape(name) for value, name in table if int(value)},
        scaling=(float(stored.slope), float(stored.inter)),
    )


def _slicer_segments(header: bytes, layers: int) -> dict[tuple[int, int], str]:
    fields = dict(re.findall(r"^(Segment\d+_\w+):=(.*?)\r?$", header.decode(errors="replace"), re.M))
    names: dict[tuple[int, int], str] = {}
    while (name := fields.get(f"{(segment := f'Segment{len(names)}')}_Name")) is not None:
        # Before version 4.11, each segment had a layer of its own.
        layer = int(fields.get(f"{segment}_Layer", len(names) if layers > 1 else 0))
        if (
            key := (layer, int(fields.get(f"{segment}_LabelValue", len(names) * (layers == 1) + 1)))
        ) in names:
            raise ValueError("two of its segments have the same label")
        names[key] = name
    return names


def _nrrd(path: Path) -> Image:
    import nrrd

    header = nrrd.read_header(stream := io.BytesIO(data := read_bytes(path)))
    text, sizes = data[: stream.tell()], tuple(map(int, header["sizes"]))
    layered = len(sizes) == 4 and (sizes[0] == 1 or b"\nSegment0_" in text)
    if len(sizes) != 3 + layered or not {"space directions", "spacings"} & header.keys():
        raise ValueError("it is not one 3D image with a voxel size")
    axes = (
        header["space directions"][-3:].T
        if "space directions" in header
        else np.diag(header["spacings"][-3:])
    )
    space = header.get("space", "").lower() if "space directions" in header else ""
    space = "".join(word[0] for word in space.split("-")) if "-" in space else space
    unit = _MILLIMETRES.get(header.get("space units", header.get("units", [""]))[-1], 1.0)
    to_world = compose(unit * np.diag(_TO_LPS.get(space, (1, 1, 1)))) @ compose(
        axes, header.get("space origin", 0.0)
    )

    if detached := data_file(path, text):
        stream = io.BytesIO(data := read_bytes(detached))
    for _ in range(min(header.get("line skip", header.get("lineskip", 0)), len(data))):
        stream.readline()
    dtype, encoding = nrrd.reader._determine_datatype(header), header["encoding"].lower()
    body: Any = io.BytesIO(stream.read())
    if encoding in ("ascii", "text", "txt"):
        body = io.BytesIO(np.array(body.read().split(), float).astype(dtype).tobytes())
    elif encoding != "raw":
        body = {"gzip": gzip, "gz": gzip, "bzip2": bz2, "bz2": bz2}[encoding].open(body)
    layers = sizes[0] if layered else 1
    image = Image(body, dtype, sizes[-3:], to_world, space in _TO_LPS, _slicer_segments(text, layers), layers)
    return _skipping(image, header.get("byte skip", header.get("byteskip", 0)))


def _skipping(image: Image, count: int) -> Image:
    """The image with its stream past so many bytes. −1 stands for all that come before the voxels."""
    if count < 0:
        size = image.layers * math.prod(image.shape) * image.dtype.itemsize
        count = max(image.stream.seek(0, io.SEEK_END) - size, 0)
    image.stream.seek(count)
    return image


def _meta_image(path: Path) -> Image:
    data = read_bytes(path)
    if not (last := _DATA_FILE.search(data[: limits.MEGABYTE])):
        raise ValueError("its header names no ElementDataFile")
    text = data[: last.end()]
    header = dict(re.findall(r"^(\w+) *= *(.*?)\s*$", text.decode(errors="replace"), re.M))

    def numbers(*keys: str, default: str) -> NDArray:
        return np.array(next((header[key] for key in keys if key in header), default).split(), float)

    def holds(*keys: str) -> bool:
        return any(header.get(key, "").lower() in ("true", "1") for key in keys)

    shape = tuple(map(int, header["DimSize"].split()))
    if len(shape) != 3 or header.get("ElementNumberOfChannels", "1") != "1":
        raise ValueError(_NOT_3D)
    order = ">" if holds("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    dtype = np.dtype(order + _META_TYPES[header["ElementType"].removeprefix("MET_")])
    axes = numbers("TransformMatrix", "Rotation", "Orientation", default="1 0 0 0 1 0 0 0 1").reshape(3, 3).T
    spacing = numbers("ElementSpacing", "ElementSize", default="1 1 1")
    to_world = compose(axes * spacing, numbers("Offset", "Position", "Origin", default="0 0 0"))

    body = read_bytes(detached) if (detached := data_file(path, text)) else data[len(text) :]
    if holds("CompressedData"):
        limits.require_at_most(math.prod(shape), limits.VOXELS, "voxels")
        body = zlib.decompressobj(wbits=47).decompress(
            body, math.prod(shape) * dtype.itemsize + limits.MEGABYTE
        )
    oriented = bool({"TransformMatrix", "Rotation", "Orientation"} & header.keys())
    return _skipping(
        Image(io.BytesIO(body), dtype, shape, to_world, oriented), int(header.get("HeaderSize", 0))
    )


IMAGE_READERS: dict[str, Callable[[Path], Image]] = {
    ".nii": _nifti,
    ".nii.gz": _nifti,
    ".nrrd": _nrrd,
    ".nhdr": _nrrd,
    ".mha": _meta_image,
    ".mhd": _meta_image,
}
