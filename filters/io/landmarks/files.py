"""Which reader and writer each extension has."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from shapefilters.core.errors import BadInput
from shapefilters.io.landmarks import meshlab, morphologika, ntsys, slicer, tables, tps
from shapefilters.io.landmarks.record import Landmarks
from shapefilters.io.text import read_text, replacing

Format = tuple[Callable[[Path], list[Landmarks]], Callable[[Path, Sequence[Landmarks]], None] | None]


def _read_text_file(path: Path) -> list[Landmarks]:
    sections = morphologika.sections_of(read_text(path))
    return morphologika.specimens_in(sections) if sections else tables.read_points(path)


FORMATS: dict[str, Format] = {
    ".pp": (meshlab.read_pp, meshlab.write_pp),
    ".fcsv": (slicer.read_fcsv, slicer.write_fcsv),
    ".json": (slicer.read_markups, slicer.write_markups),
    ".tps": (tps.read_tps, tps.write_tps),
    ".nts": (ntsys.read_nts, ntsys.write_nts),
    ".dta": (ntsys.read_nts, ntsys.write_nts),
    ".pts": (ntsys.read_pts, ntsys.write_pts),
    ".csv": (tables.read_points, tables.write_points),
    ".tsv": (tables.read_points, None),
    ".txt": (_read_text_file, None),
    ".xlsx": (tables.read_points, None),
}
ONE_SPECIMEN = (".pp", ".fcsv", ".json", ".pts")  # The formats that hold no more.


def _format_of(path: Path) -> Format:
    if path.suffix.lower() not in FORMATS:
        raise BadInput(f"{path.name} is no landmark file. Use one of {', '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()]


def specimen_of(path: Path) -> str:
    """The specimen that a file is named after."""
    stem = Path(path.stem)
    return stem.stem if stem.suffix.lower() == ".mrk" else path.stem.removesuffix("_picked_points")


def read_landmarks(path: str | Path) -> list[Landmarks]:
    """Every specimen in a file. One that is alone there and has no name takes the file's."""
    path = Path(path)
    read, _ = _format_of(path)
    try:
        sets = read(path)
        if not any(len(landmarks.points) for landmarks in sets):
            raise BadInput("It holds no landmarks.")
    except (BadInput, csv.Error) as error:
        reason = str(error)
        named = reason if reason.startswith(str(path)) else f"{path}: {reason[0].lower()}{reason[1:]}"
        raise BadInput(named) from None
    return [replace(sets[0], specimen=specimen_of(path))] if len(sets) == 1 and not sets[0].specimen else sets


def write_landmarks(path: str | Path, sets: Sequence[Landmarks]) -> None:
    """Write specimens in the format that the extension names."""
    path = Path(path)
    _, write = _format_of(path)
    if write is None:
        raise BadInput(f"Landmarks cannot be written as {path.suffix}. Use .csv.")
    with replacing(path) as scratch:
        write(scratch, sets)
