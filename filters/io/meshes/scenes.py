"""GLB and 3MF, which hold scenes of placed parts. trimesh reads them."""

import io
import json
import zipfile

import numpy as np

from shapefilters.io import limits
from shapefilters.io.meshes.polygons import CUT_OFF, Polygons, checked_corners

_GLB_JSON = 20  # The byte at which it starts. Its length stands 8 before, and the file's 12 before.
_PACKED = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")


def _joined(data: bytes, kind: str) -> Polygons:
    """All parts where the scene puts them. Loose points count only if there is no surface."""
    import trimesh

    scene = trimesh.load_scene(io.BytesIO(data), file_type=kind, process=False, skip_materials=True)
    parts = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh | trimesh.PointCloud)]
    surfaces = [part for part in parts if isinstance(part, trimesh.Trimesh)]
    starts = np.cumsum([0, *(len(part.vertices) for part in surfaces)])
    corners = [
        start + checked_corners(np.ravel(part.faces), len(part.vertices))
        for start, part in zip(starts, surfaces, strict=False)
    ]
    vertices = np.vstack([np.empty((0, 3)), *(part.vertices for part in surfaces or parts)])
    return Polygons(vertices, np.full(sum(map(len, corners)) // 3, 3), np.concatenate([starts[:0], *corners]))


def read_glb(data: bytes) -> Polygons:
    if not data.startswith(b"glTF"):
        raise ValueError("it does not start with 'glTF'")
    whole, length = (int.from_bytes(data[at : at + 4], "little") for at in (_GLB_JSON - 12, _GLB_JSON - 8))
    if len(data) < max(whole, _GLB_JSON):
        raise ValueError(CUT_OFF)
    contents = json.loads(data[_GLB_JSON : _GLB_JSON + length])
    if set(_PACKED) & set(contents.get("extensionsRequired", ())):
        raise ValueError("its geometry is compressed. Export it again without Draco or meshopt compression")
    for accessor in contents.get("accessors", ()):
        limits.require_at_most(accessor["count"], len(data), "numbers")
    return _joined(data[:whole], "glb")


def read_3mf(data: bytes) -> Polygons:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
            limits.require_at_most(unpacked, limits.FILE_BYTES, "bytes when unpacked")
            models = [archive.read(name) for name in archive.namelist() if name.lower().endswith(".model")]
    except zipfile.BadZipFile:
        raise ValueError("it is no whole ZIP archive, so it is damaged or cut off") from None
    if any(b"<!ENTITY" in model for model in models):
        raise ValueError("it declares XML entities, which the format forbids")
    if not models:
        raise ValueError("it holds no surface")
    return _joined(data, "3mf")
