"""`model.h5`: the Statismo layout that Scalismo reads, and our own data in a group beside it."""

import io
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Points
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.statistics.pca import ShapeModel
from shapefilters.io.text import read_bytes, replacing

FORMAT_VERSION = 1
_OURS = "shapefilters"
_STATISMO = ("representer/points", "representer/cells", "model/mean", "model/pcaBasis", "model/pcaVariance")
_MOST_NUMBERS = 1 << 30
_BEST_PACKING = 1100  # HDF5's compression reaches about a thousand to one.


@dataclass(frozen=True, eq=False)
class Study:
    """A model, with what is needed to treat a new case as its own cases were."""

    model: ShapeModel
    names: tuple[str, ...] = ()  # Of the training cases.
    unit: str = ""  # "mm", or empty for the unit of the input files.
    scaled: bool = False  # Whether the cases were brought to one size.
    # The run's steps up to the one that laid the template on each case, as {"filter": …, "values": …}.
    steps: tuple[Mapping[str, Any], ...] = ()
    template: Points | None = None
    ends: NamedEnds | None = None  # Of the template.


def _checksum(arrays: Mapping[str, NDArray], facts: str) -> int:
    checksum = zlib.crc32(facts.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(np.ascontiguousarray(arrays[name]).data, checksum)
    return checksum


def write_model(path: str | Path, study: Study) -> None:
    import h5py

    model = study.model
    statismo = (model.mean.T, model.faces.T, model.mean.ravel(), model.basis, model.variances)
    arrays = {
        name: np.asarray(array, np.int32 if name.endswith("cells") else np.float32)
        for name, array in zip(_STATISMO, statismo, strict=True)
    }
    ours = {
        "scores": model.scores,
        "template": study.template,
        "end_centres": study.ends and study.ends.centres,
    }
    arrays |= {f"{_OURS}/{name}": np.asarray(array) for name, array in ours.items() if array is not None}
    facts = {"names": study.names, "unit": study.unit, "scaled": study.scaled, "steps": study.steps}
    text = json.dumps(facts | {"end_names": study.ends.names if study.ends else []})
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.update(arrays)
        file["version/majorVersion"], file["version/minorVersion"] = np.int32(0), np.int32(9)
        file["model/noiseVariance"] = np.float32(0)
        file["representer"].attrs.update(name="itkStandardMeshRepresenter", datasetType="POLYGON_MESH")
        file[f"{_OURS}/facts"] = np.bytes_(text)
        file[_OURS].attrs.update(format_version=np.int32(FORMAT_VERSION), crc32=_checksum(arrays, text))


def _array(file: Any, name: str) -> NDArray:
    if name not in file:
        raise ValueError(f"/{name} is missing")
    if file[name].size > _MOST_NUMBERS or file[name].external or file[name].is_virtual:
        raise ValueError(f"/{name} is too large, or stands in another file")
    if file[name].nbytes > _BEST_PACKING * file[name].id.get_storage_size():
        raise ValueError(f"/{name} claims more numbers than the file holds")
    return file[name][()]


def _model(arrays: Mapping[str, NDArray]) -> ShapeModel:
    points, cells, mean, basis, variances = (arrays[name] for name in _STATISMO)
    scores = arrays.get(f"{_OURS}/scores", np.empty((0, variances.size)))
    size, modes = points.size, variances.size
    shapes = points.shape[0], cells.shape[0], mean.shape, basis.shape, scores.shape[1:]
    if shapes != (3, 3, (size,), (size, modes), (modes,)):
        raise ValueError("the sizes of its arrays disagree")
    if cells.size and not 0 <= cells.min() <= cells.max() < size // 3:
        raise ValueError("a face names a vertex that it does not have")
    if not all(np.isfinite(array).all() for array in arrays.values()) or not (variances > 0).all():
        raise ValueError("it has numbers that are not finite, or a variance that is not positive")
    faces, basis = np.ascontiguousarray(cells.T, np.int64), basis.astype(np.float32, copy=False)
    return ShapeModel(mean.reshape(-1, 3).astype(float), faces, basis, variances.astype(float), scores)


def _study(file: Any) -> Study:
    if (
        np.ravel(_array(file, "version/majorVersion"))[0],
        np.ravel(_array(file, "version/minorVersion"))[0],
    ) != (0, 9):
        raise ValueError("it is not in the layout of Statismo 0.9")
    arrays = {name: _array(file, name) for name in _STATISMO}
    if _OURS not in file:
        return Study(_model(arrays))
    text = bytes(_array(file, f"{_OURS}/facts")).decode()
    arrays |= {f"{_OURS}/{name}": _array(file, f"{_OURS}/{name}") for name in file[_OURS] if name != "facts"}
    if _checksum(arrays, text) != file[_OURS].attrs["crc32"]:
        raise ValueError("its content does not match its checksum")
    facts, template = json.loads(text), arrays.get(f"{_OURS}/template")
    ends = (
        NamedEnds(tuple(facts["end_names"]), arrays[f"{_OURS}/end_centres"]) if facts["end_names"] else None
    )
    names, steps = tuple(facts["names"]), tuple(facts["steps"])
    return Study(_model(arrays), names, facts["unit"], facts["scaled"], steps, template, ends)


def read_model(path: str | Path) -> Study:
    """One of our models, or another program's in the same layout, which then has no training scores."""
    import h5py

    data = io.BytesIO(read_bytes(path))
    try:
        with h5py.File(data) as file:
            version = int(file[_OURS].attrs["format_version"]) if _OURS in file else FORMAT_VERSION
            if version <= FORMAT_VERSION:
                return _study(file)
    except Exception as error:
        cause = error if isinstance(error, ValueError) else "it is cut off, or no HDF5 file of a model"
        raise BadInput(f"{path}: this model file is damaged: {cause}.") from error
    raise BadInput(
        f"{path}: this model has format version {version}, and this shapefilters reads up to "
        f"{FORMAT_VERSION}. Upgrade shapefilters."
    )
