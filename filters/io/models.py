"""`model.h5`: the Statismo layout that Scalismo reads, and our own data in a group beside it.

The file is what gets published, so it holds nothing of single cases. That stays in the run's folder, and
is taken from there when the model is read.
"""

import io
import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Floats, Points, lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.holes import rim_centre
from shapefilters.core.statistics.pca import ShapeModel
from shapefilters.io.meshes import read_mesh
from shapefilters.io.tables import plain_number, read_table
from shapefilters.io.text import read_bytes, replacing

FORMAT_VERSION = 2
_OURS = "shapefilters"
_STATISMO = ("representer/points", "representer/cells", "model/mean", "model/pcaBasis", "model/pcaVariance")
_MOST_NUMBERS = 1 << 30
_BEST_PACKING = 1100  # HDF5's compression reaches about a thousand to one.
_SAME = 1e-5  # Scores belong to a model if their covariance is its own within this share.


@dataclass(frozen=True, eq=False)
class Study:
    """A model, with what is needed to treat a new case as its own cases were."""

    model: ShapeModel
    names: tuple[str, ...] = ()  # Of the training cases, if their scores are known.
    unit: str = ""  # "mm", or empty for the unit of the input files.
    scaled: bool = False  # Whether the cases were brought to one size.
    # The run's steps up to the one that laid the template on each case, as {"filter": …, "values": …}.
    steps: tuple[Mapping[str, Any], ...] = ()
    template: Points | None = None  # None if the mean must stand in for it.
    ends: NamedEnds | None = None  # Of the template, or else of the mean.
    private_template: bool = False  # Whether the template may be one person's surface, and so is not saved.
    folder: Path | None = None  # Of the run, if the scores were found there.

    def ends_on(self, vertices: Points) -> NamedEnds | None:
        """The named ends of any shape with the model's (n, 3) vertices."""
        own = Mesh(self.model.mean if self.template is None else self.template, self.model.faces)
        if not self.ends or not own.rims:
            return None
        meshes = own, own.with_vertices(vertices)
        old, new = (np.array([rim_centre(mesh, rim) for rim in own.rims]) for mesh in meshes)
        return NamedEnds(self.ends.names, new[lengths(self.ends.centres[:, None] - old).argmin(axis=1)])


def _checksum(arrays: Mapping[str, NDArray], facts: str) -> int:
    checksum = zlib.crc32(facts.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(np.ascontiguousarray(arrays[name]).data, checksum)
    return checksum


def _fingerprint(template: Points) -> int:
    return _checksum({"": template.astype(np.float32)}, "")


def write_model(path: str | Path, study: Study) -> None:
    """Write a model without its cases' names and scores, and without a private template."""
    import h5py

    model, template, ends = study.model, study.template, study.ends
    statismo = (model.mean.T, model.faces.T, model.mean.ravel(), model.basis, model.variances)
    arrays = {
        name: np.asarray(array, np.int32 if name.endswith("cells") else np.float32)
        for name, array in zip(_STATISMO, statismo, strict=True)
    }
    facts = {"cases": model.case_count, "unit": study.unit, "scaled": study.scaled, "steps": study.steps}
    if study.private_template:
        facts["withheld_template"] = None if template is None else _fingerprint(template)
        template, ends = None, study.ends_on(model.mean)
    ours = {"template": template, "end_centres": ends and ends.centres}
    arrays |= {f"{_OURS}/{name}": np.asarray(array) for name, array in ours.items() if array is not None}
    text = json.dumps(facts | {"end_names": ends.names if ends else []})
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.update(arrays)
        file["version/majorVersion"], file["version/minorVersion"] = np.int32(0), np.int32(9)
        file["model/noiseVariance"] = np.float32(0)
        file["modelinfo/scores"] = np.zeros((1, 1), np.float32)  # How Statismo says that there are none.
        file["representer"].attrs.update(
            name="itkStandardMeshRepresenter", version="0.1", datasetType="POLYGON_MESH"
        )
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


def _are_scores_of(model: ShapeModel, scores: Floats) -> bool:
    if scores.shape != (model.case_count, len(model.variances)):
        return False
    standard = scores / np.sqrt(model.variances)
    return np.allclose(standard.T @ standard / (len(scores) - 1), np.eye(scores.shape[1]), atol=_SAME)


def _with_scores(study: Study, folder: Path) -> Study:
    """The study with the cases in the folder's `scores.csv`, if that table is this model's."""
    titles = [f"pc{mode + 1}" for mode in range(len(study.model.variances))]
    with suppress(BadInput, KeyError, ValueError):
        rows = read_table(folder / "scores.csv", [["name"], ["pc1"]]).rows.values()
        scores = np.array([[float(plain_number(row[t]).replace(",", ".")) for t in titles] for row in rows])
        if _are_scores_of(study.model, scores):
            names = tuple(row["name"].removeprefix("'") for row in rows)
            return replace(study, model=replace(study.model, scores=scores), names=names, folder=folder)
    return study


def _with_template(study: Study, folder: Path, fingerprint: int | None) -> Study:
    """The study with the template that its file lacks, if that is among the run's shapes."""
    for path in sorted([*folder.glob("shapes/template.*"), *folder.glob("shapes/prototype.*")]):
        with suppress(BadInput):
            if _fingerprint(vertices := read_mesh(path).vertices) == fingerprint:
                return replace(study, template=vertices, ends=study.ends_on(vertices))
    return study


def _study(file: Any, folder: Path) -> Study:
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
    model, private = replace(_model(arrays), cases=facts.get("cases", 0)), "withheld_template" in facts
    names, steps = tuple(facts.get("names", ())), tuple(facts["steps"])
    study = Study(model, names, facts["unit"], facts["scaled"], steps, template, ends, private)
    if private:
        study = _with_template(study, folder, facts["withheld_template"])
    return _with_scores(study, folder)


def read_model(path: str | Path) -> Study:
    """One of our models, with its cases if it lies in its run's folder; or another program's, without."""
    import h5py

    data = io.BytesIO(read_bytes(path))
    try:
        with h5py.File(data) as file:
            version = int(file[_OURS].attrs["format_version"]) if _OURS in file else FORMAT_VERSION
            if version <= FORMAT_VERSION:
                return _study(file, Path(path).absolute().parent)
    except Exception as error:
        cause = error if isinstance(error, ValueError) else "it is cut off, or no HDF5 file of a model"
        raise BadInput(f"{path}: this model file is damaged: {cause}.") from error
    raise BadInput(
        f"{path}: this model has format version {version}, and this shapefilters reads up to "
        f"{FORMAT_VERSION}. Upgrade shapefilters."
    )
