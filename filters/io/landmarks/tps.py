"""The files of Rohlf's tps programs (.tps): for each specimen `LM=` or `LM3=`, its points, then keys."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from shapefilters.core.errors import BadInput
from shapefilters.io.landmarks.record import Landmarks, coordinate, count_of, points_of, spelled
from shapefilters.io.text import read_text

_START = re.compile(r"^[ \t]*(?=LM3?\s*=)", re.IGNORECASE | re.MULTILINE)


def _specimen(block: str) -> Landmarks:
    keys: dict[str, str] = {}
    rows, expected, wanted = [], 0, True
    for line in filter(str.strip, block.splitlines()):
        key, is_key, value = line.partition("=")
        key = key.strip().upper()
        if is_key:
            keys[key] = value.strip()
            # Curves hold semilandmarks, which follow the landmarks. Outlines and variables are not points.
            wanted = key in ("LM", "LM3", "CURVES") or (wanted and key not in ("OUTLINES", "VARIABLES"))
            expected += count_of(value) if wanted and key in ("LM", "LM3", "POINTS") else 0
        elif wanted:
            rows.append(line.split())
    name = keys.get("ID", "")
    if "IMAGE" in keys and (not name or name.isdigit()):  # tpsDig only counts in ID.
        name = PureWindowsPath(keys["IMAGE"]).stem
    if len(rows) != expected:
        raise BadInput(f"Specimen '{name}' declares {expected} points, and has {len(rows)}.")
    points = points_of(rows, 3 if "LM3" in keys or (rows and len(rows[0]) == 3) else 2)
    points[(points == -1).all(axis=1)] = np.nan  # tpsDig's mark for a missing point.
    scale = coordinate(keys.get("SCALE") or "1")
    if not scale > 0:
        raise BadInput(f"Specimen '{name}' has SCALE={keys['SCALE']}, which must be above zero.")
    return Landmarks(points * scale, specimen=name)


def read_tps(path: Path) -> list[Landmarks]:
    """Every specimen, multiplied by its `SCALE=`."""
    return [_specimen(block) for block in _START.split("\n".join(read_text(path).splitlines()))[1:]]


def write_tps(path: Path, sets: Sequence[Landmarks], scales: Sequence[float] = ()) -> None:
    """With `scales`, a reader multiplies each specimen's points by its own."""
    lines = []
    for place, landmarks in enumerate(sets):
        lines.append(f"{'LM3' if landmarks.points.shape[1] == 3 else 'LM'}={len(landmarks.points)}")
        lines += [" ".join(spelled(point, "NA")) for point in landmarks.points]
        lines.append(f"ID={landmarks.specimen}")
        lines += [f"SCALE={scales[place]:.9g}"] if scales else []
    path.write_text("\n".join(lines) + "\n", "utf-8")
