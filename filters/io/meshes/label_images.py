"""Segmentations: one label image, or a patient's folder of masks. Their surface is in LPS and mm."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Indices, Mask, Matrix
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import is_reflection, transform
from shapefilters.io import limits
from shapefilters.io.meshes.image_formats import IMAGE_READERS, Image, data_file
from shapefilters.io.meshes.vtk_arrays import isosurface
from shapefilters.io.text import read_bytes, reading

K = TypeVar("K")
Key = tuple[int, int]  # A segment's layer and value.
Patch = tuple[Indices, Mask]  # The z, y and x of its first voxel, and (y, x) voxels of that slice.

# As TotalSegmentator names them.
_ARCH_BRANCHES = ("brachiocephalic trunk", "common carotid artery left", "subclavian artery left")
_MOST_LABELS = 1000  # An image with more values holds grey levels.
_MOST_LISTED = 30


@dataclass(frozen=True, eq=False)
class Segmentation:
    mesh: Mesh  # The marching-cubes surface, facing outward, in mm.
    oriented: bool  # Whether it is in the patient's LPS. Otherwise it has the array's axes.
    labels: tuple[str, ...]  # The name, or else the number, of each structure that it surrounds.


def image_suffix(path: Path) -> str:
    """Which suffix of a label image a file has, in any letter case; empty if none."""
    return next((suffix for suffix in IMAGE_READERS if path.name.lower().endswith(suffix)), "")


def is_segmentation(path: Path) -> bool:
    return path.is_dir() or bool(image_suffix(path))


def masks_in(folder: Path) -> dict[Path, str]:
    """The images of a patient's folder, with their names. Beside a .seg.nrrd, others are scans."""
    folder = inner if (inner := folder / "segmentations").is_dir() else folder
    images = [p for p in sorted(folder.iterdir()) if image_suffix(p) and p.name[0] != "." and not p.is_dir()]
    images = [path for path in images if path.name.lower().endswith(".seg.nrrd")] or images
    return {path: path.name[: -len(image_suffix(path))].removesuffix(".seg") for path in images}


def has_aorta(folder: Path, *, with_branch: bool = False) -> bool:
    """Whether a folder has a mask that is called aorta and, if asked, one of an arch branch."""
    names = set(map(_plain, masks_in(folder).values()))
    return "aorta" in names and not (with_branch and names.isdisjoint(_ARCH_BRANCHES))


def parts_of(path: Path) -> list[Path]:
    """The other files that a segmentation is read from: a folder's masks, and a header's voxels."""
    if path.is_dir():
        return [file for mask in masks_in(path) for file in (mask, *parts_of(mask))]
    if image_suffix(path) in (".mhd", ".nhdr"):
        with suppress(BadInput, ValueError):  # Reading it will say what is wrong.
            return list(filter(None, [data_file(path, read_bytes(path))]))
    return []


def _plain(name: str) -> str:
    return " ".join(re.split(r"[\W_]+", name.casefold())).strip()


def _words(label: str) -> list[str]:
    """The numbers and names in a list, as people type it."""
    parts = [part.strip(" \"'") for part in re.split("[,;]", label.strip(" []()"))]
    numbers = [re.fullmatch(r"[-\d\s.]+", part) for part in parts]
    words = [word for part, n in zip(parts, numbers, strict=True) for word in (part.split() if n else [part])]
    return [word.removesuffix(".0") for word in words if word]


def _is_number(word: str) -> bool:
    return word.removeprefix("-").isdecimal()


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def _named(names: Mapping[K, str], words: Collection[str]) -> list[K]:
    return [key for key, name in names.items() if _plain(name) in map(_plain, words)]


def _aortic(names: Mapping[K, str]) -> list[K]:
    """The aorta, or else its parts, such as a true and a false lumen; with the arch's branches."""
    aorta = _named(names, ["aorta"]) or [
        key for key, name in names.items() if "aorta" in _plain(name).split()
    ]
    return aorta and aorta + _named(names, _ARCH_BRANCHES)


def _extent(voxels: NDArray) -> slice:
    """Along the first axis, from the first voxel that is not 0 to the last."""
    used = np.flatnonzero(voxels.reshape(len(voxels), -1).any(axis=1))
    return slice(used[0], used[-1] + 1) if len(used) else slice(0, 0)


def _scan(image: Image, wanted: Collection[Key] | None) -> tuple[list[Patch], set[Key]]:
    """The voxels of some segments, or of all; and the segments that the image has.

    Values are rounded, so that a network's probabilities give the voxels above one half.
    """
    patches: list[Patch] = []
    found: set[Key] = set()
    slope, intercept = image.scaling
    for z, stored in enumerate(image.slices()):
        stored = stored if image.scaling == (1, 0) else stored * slope + intercept
        rows = _extent(stored)
        if not rows.stop or len(found) > _MOST_LABELS:
            continue
        columns = _extent(np.asarray(stored[rows].any(axis=0)))
        values = stored[rows, columns]
        values = np.nan_to_num(np.rint(values), posinf=0, neginf=0) if values.dtype.kind == "f" else values
        chosen = np.zeros(values.shape[:2], bool)
        for layer, plane in enumerate(np.moveaxis(values, 2, 0)):
            runs = np.r_[plane[:, 0], plane[:, 1:][plane[:, 1:] != plane[:, :-1]]]  # Few are left to sort.
            present = {(layer, int(value)) for value in np.unique(runs) if value}
            found |= present
            chosen |= (
                plane != 0
                if wanted is None
                else np.isin(plane, [key[1] for key in present.intersection(wanted)], kind="sort")
            )
        if (inner := _extent(chosen)).stop:
            across = _extent(chosen[inner].T)
            corner = np.array([z, rows.start + inner.start, columns.start + across.start])
            patches.append((corner, chosen[inner, across].copy()))
    return patches, found


def _segments(image: Image, words: Sequence[str]) -> list[Key]:
    """The segments that some numbers and names stand for."""
    numbers = [int(word) for word in words if _is_number(word) and not _named(image.names, [word])]
    for number in numbers:
        if len(sharing := [name for key, name in image.names.items() if key[1] == number]) > 1:
            raise ValueError(f"{_listed(sharing)} all have the number {number}. Give 'label' as names")
    every = [(layer, number) for number in numbers for layer in range(image.layers)]
    return every + _named(image.names, words)


def _read_image(path: Path, label: str, usual: str) -> tuple[Image, list[Patch], list[str]]:
    with reading(path, "a label image"):
        image, words = IMAGE_READERS[image_suffix(path)](path), _words(label)
        wanted = _segments(image, words) if words else None
        if not words and len(image.names) > 1:
            wanted = _segments(image, _words(usual)) or _aortic(image.names) or None
        patches, found = _scan(image, wanted)
    if not found:
        return image, [], []
    if len(found) > _MOST_LABELS:
        raise BadInput(
            f"{path}: it has over {_MOST_LABELS:,} values, so it is a scan. Give its segmentation."
        )
    known = _listed(
        [f"{key[1]} ({image.names[key]})" if key in image.names else str(key[1]) for key in sorted(found)]
    )
    if wanted is None and len(found) > 1:
        if usual:
            return _read_image(path, usual, "")
        raise BadInput(
            f"{path}: it has {len(found)} values besides 0: {known}. Choose one or several, as in "
            f"--set label={max(found)[1]}."
        )
    if not (patches or words) and len(found) == 1:
        return _read_image(path, str(min(found)[1]), "")
    unknown = [
        word for word in words if image.names and not (_is_number(word) or _named(image.names, [word]))
    ]
    if unknown or not patches:
        raise BadInput(
            f"{path}: it has no label '{', '.join(unknown or words) or usual or 'aorta'}', but only {known}."
        )
    taken = sorted(found.intersection(found if wanted is None else wanted))
    return image, patches, [image.names.get(key, str(key[1])) for key in taken]


def _read_folder(folder: Path, label: str, usual: str) -> tuple[Image, list[Patch], list[str]]:
    if not (masks := masks_in(folder)):
        raise BadInput(f"{folder}: the folder holds no label image ({', '.join(IMAGE_READERS)}).")
    names = [word for word in _words(label) if not _is_number(word) or _named(masks, [word])]
    if len(masks) == 1 and not _named(masks, names):
        return _read_image(next(iter(masks)), label, usual)
    chosen = _named(masks, names) if label.strip() else _named(masks, _words(usual)) or _aortic(masks)
    if (unknown := [name for name in names if not _named(masks, [name])]) or not chosen:
        raise BadInput(
            f"{folder}: it has no mask called '{', '.join(unknown) or label or 'aorta'}', but only "
            f"{_listed(list(masks.values()))}. Set 'label' to some of these names. If each is a case of its "
            "own, give this folder as an input."
        )
    parts = []
    for path in chosen:
        with reading(path, "a label image"):
            image = IMAGE_READERS[image_suffix(path)](path)
            patches, found = _scan(image, None)
        if len(found) > _MOST_LABELS:
            raise BadInput(f"{path}: it has over {_MOST_LABELS:,} values, so it is a scan, and no mask.")
        parts.append((image, patches))
        if not np.allclose(image.to_world, parts[0][0].to_world, atol=1e-3):
            raise BadInput(
                f"{path}: its voxels lie elsewhere than those of {chosen[0].name}. Export both on one grid."
            )
    labels = [masks[path] for path, (_, patches) in zip(chosen, parts, strict=True) if patches]
    return image, [patch for _, patches in parts for patch in patches], labels


def _surface(patches: Sequence[Patch], to_world: Matrix) -> Mesh:
    corners = np.array([corner for corner, _ in patches])
    low, ends = corners.min(axis=0) - 1, corners + [(1, *voxels.shape) for _, voxels in patches]
    box = np.zeros(ends.max(axis=0) + 1 - low, np.uint8)
    sides = 0
    for (z, y, x), (_, voxels) in zip(corners - low, patches, strict=True):
        box[z, y : y + voxels.shape[0], x : x + voxels.shape[1]] |= voxels
        sides += 6 * int(np.count_nonzero(voxels))
    if 2 * sides > limits.FACES:
        sides = sum(int(np.count_nonzero(np.diff(box, axis=axis))) for axis in range(3))
        limits.require_at_most(2 * sides, limits.FACES, "faces")
    surface = isosurface(box.T, 0.5)
    faces = surface.faces[:, ::-1] if is_reflection(to_world) else surface.faces
    return Mesh(transform(to_world, surface.vertices + low[::-1]), faces)


def read_segmentation(path: str | Path, label: str = "", *, usual: str = "") -> Segmentation:
    """The surface around the structures that `label` lists, by number or name, in an image or a folder.

    Without it, a mask gives its one structure. Of several, the `usual` ones are taken, or else the aorta.
    """
    path = Path(path)
    if not is_segmentation(path):
        raise BadInput(f"{path}: this is not a label image. Use one of {', '.join(IMAGE_READERS)}.")
    image, patches, labels = (_read_folder if path.is_dir() else _read_image)(path, label, usual)
    if not patches:
        raise BadInput(f"{path}: the mask is empty.")
    with reading(path, "a label image"):
        return Segmentation(_surface(patches, image.to_world), image.oriented, tuple(labels))
