"""From files, folders and tables to the cases of a run."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from shapefilters.catalog.dental import visits
from shapefilters.core.errors import BadInput
from shapefilters.io.meshes import MESH_SUFFIXES, mesh_stem, mesh_suffix
from shapefilters.io.meshes.label_images import has_aorta, masks_in, parts_of
from shapefilters.io.metadata import NAME_TITLES, read_metadata
from shapefilters.io.tables import TABLE_SUFFIXES, Table, TableSource, is_missing, key_of, read_table
from shapefilters.io.text import file_name_for

_OTHER_SCANS = re.compile(
    r"\.(3ds|3dm|am|asc|dae|dcm|dxf|e57|fbx|gii|gltf|hdr|iges|igs|ima|img|inp|las|mgh|mgz"
    r"|mnc|msh|pcd|pts|ptx|raw|step|stp|surf|tif|tiff|u3d|vrml|vti|vtm|wrl|x3d|xyz|zip)"
)
_HOW_TO_READ = "Name a subfolder as an input, and save any other file as PLY, STL, NIfTI or NRRD."
_YES = ("yes", "y", "true", "1", "1.0", "x", "include", "included")
_NO = ("no", "n", "false", "0", "0.0", "exclude", "excluded")


@dataclass(frozen=True)
class Source:
    """One case: its files, and its row of the user's table."""

    name: str
    files: tuple[Path, ...]
    metadata: dict[str, str] = field(default_factory=dict)
    include: bool | None = None  # The user's word on whether it enters the cohort.
    problem: str = ""  # Why it cannot run.
    stored: bool = False  # Whether its files hold whole layers, which MeshLab's menu has stored.


@dataclass(frozen=True)
class Inputs:
    sources: list[Source]
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What the user should know, such as names with no case.
    shareable_notes: list[str] = field(default_factory=list)  # The same, for those who get the report.


def _cases_in(folder: Path) -> list[Path]:
    """A folder's mesh files, and its patients' folders of masks. It may be one of those itself."""
    if has_aorta(folder, with_branch=True):
        return [folder]
    inside = [path for path in sorted(folder.iterdir()) if path.name[0] != "."]
    files = [path for path in inside if mesh_suffix(path) and not path.is_dir()]
    folders = [path for path in inside if path.is_dir() and os.access(path, os.R_OK | os.X_OK)]
    # Beside cases that are files, a folder of images is more likely to hold their scans.
    return sorted(files + list(filter(has_aorta if files else masks_in, folders)))


def _mesh_files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if path.is_dir():
            if not (inside := _cases_in(path)):
                raise BadInput(f"{path}: the folder holds no mesh file ({', '.join(MESH_SUFFIXES)}).")
            files += inside
        elif path.exists():
            files.append(path)
        elif matching := sorted(filter(_looks_like_a_scan, path.parent.glob(path.name))):
            files += matching  # Windows' shells leave `*.stl` to the program.
        else:
            raise BadInput(f"{path}: no such file or folder.")
    return files


def _looks_like_a_scan(path: Path) -> bool:
    name = path.name.lower().removesuffix(".gz")
    return bool(mesh_suffix(name) or _OTHER_SCANS.fullmatch(Path(name).suffix)) and not name.startswith(".")


def _passed_over(folder: Path, cases: set[Path]) -> list[Path]:
    """The entries of a folder that are no cases and no parts of any, though they are or hold scans."""
    used = cases | {part for case in cases for part in parts_of(case)}
    return [
        path
        for path in sorted(folder.absolute().iterdir())
        if not used & {path, folder.absolute()}
        and not path.name.startswith(".")
        and not (path / ".shapefilters").exists()
        and any(map(_looks_like_a_scan, path.rglob("*") if path.is_dir() else [path]))
    ]


def _names(files: Sequence[Path]) -> list[str]:
    """Each file's stem. Those that share one also get their suffix, or their folder, or else a number."""
    forms = [
        (mesh_stem(path), path.name, f"{path.parent.name}_{mesh_stem(path)}", f"{mesh_stem(path)}_{number}")
        for number, path in enumerate(files, 1)
    ]
    uses = Counter(key for names in forms for key in {key_of(file_name_for(name)) for name in names})
    return [
        next((name for name in names if uses[key_of(file_name_for(name))] == 1), names[-1]) for names in forms
    ]


def _word(row: dict[str, str], where: str) -> bool | None:
    """The row's word on inclusion, from a column `include` or `exclude`."""
    for column in ("exclude", "include"):
        if is_missing(cell := row.get(column, "")):
            continue
        if key_of(cell) not in _YES + _NO:
            raise BadInput(f"{where}: '{column}' must be yes, no or empty, not '{cell}'.")
        if column == "include":
            return key_of(cell) in _YES
        if key_of(cell) in (*_YES[:-2], *_NO[-2:]):
            return False
    return None


def _with_row(source: Source, table: Table, number: int, *, without: Sequence[str] = ()) -> Source:
    row = {key: cell for key, cell in table.rows[number].items() if key not in ("name", *without)}
    metadata = source.metadata | row
    if "exclude" not in row and not is_missing(row.get("include", "")):
        metadata.pop("exclude", None)  # A decision from the report overrules the table of pairs.
    return replace(source, metadata=metadata, include=_word(metadata, f"{table.name}, row {number}"))


def _table_of_pairs(given: TableSource, roles: Sequence[str]) -> Table:
    """The table, which may instead have a row for each visit of each patient."""
    try:
        return read_table(given, [NAME_TITLES, *([role] for role in roles)])
    except BadInput as refusal:
        try:
            scans = read_table(given, visits.COLUMNS)
        except BadInput:
            raise refusal from None
    return visits.as_pairs(scans, roles)


def _pairs_in(given: TableSource, roles: Sequence[str]) -> Inputs:
    table = _table_of_pairs(given, roles)
    path = table.path or Path(table.name)  # A DataFrame's files are looked for from the working folder.
    sources: dict[str, Source] = {}
    for number, row in table.rows.items():
        if not any(row[column] for column in ("name", *roles)):  # Such as the units of the other columns.
            continue
        name = row["name"] or f"row {number}"
        if (key := key_of(file_name_for(name))) in sources:
            raise BadInput(f"{path}, row {number}: an earlier row has the name '{name}'. Give each its own.")
        files = tuple(
            (path.parent / PureWindowsPath(row[role].strip('"')).as_posix()).absolute() for role in roles
        )
        problems = [f"Row {number} of {path.name} names no '{role}' file." for role in roles if not row[role]]
        source = Source(name, files, problem=" ".join(problems))
        sources[key] = _with_row(source, table, number, without=roles)
    if not sources:
        raise BadInput(f"{path}: the table has no row under its titles.")
    return Inputs(list(sources.values()), [table])


def _with_metadata(inputs: Inputs, table: TableSource) -> Inputs:
    files = {source.files[0].name: source.name for source in inputs.sources}
    found = read_metadata(table, [source.name for source in inputs.sources], files)
    sources = [
        _with_row(source, found.table, found.rows[source.name]) if source.name in found.rows else source
        for source in inputs.sources
    ]
    counts = {
        "Rows of the table that match no case": len(found.table.rows) - len(found.rows),
        "Cases that have no row in the table": len(sources) - len(found.rows),
    }
    shareable = inputs.shareable_notes + [f"{text}: {count}." for text, count in counts.items() if count]
    return Inputs(sources, [*inputs.tables, found.table], inputs.notes + found.notes, shareable)


def find_inputs(
    paths: Sequence[Any], roles: Sequence[str] = (), metadata: "TableSource | None" = None
) -> Inputs:
    """A case for each mesh file or, where a case has several `roles`, for each row of one table."""
    is_frame = len(paths) == 1 and not isinstance(paths[0], Path)
    if not paths or (is_frame and not roles):
        raise BadInput("Give mesh files or their folder as the inputs, and a table of cases as 'metadata'.")
    if roles and len(paths) == 1 and (is_frame or paths[0].suffix.lower() in TABLE_SUFFIXES):
        inputs = _pairs_in(paths[0], roles)
    elif roles:
        if len(paths) != len(roles) or any(path.is_dir() for path in paths):
            raise BadInput(
                f"This takes {len(roles)} files, {' and '.join(roles)}, "
                f"or one table with the columns name, {', '.join(roles)}."
            )
        inputs = Inputs([Source(mesh_stem(paths[0]), tuple(path.absolute() for path in _mesh_files(paths)))])
    else:
        files = list(dict.fromkeys(path.absolute() for path in _mesh_files(paths)))
        sources = [Source(name, (path,)) for name, path in zip(_names(files), files, strict=True)]
        passed = [path for folder in paths if folder.is_dir() for path in _passed_over(folder, set(files))]
        note = "These look like scans, and were not read"
        notes = [f"{note}: {', '.join(path.name for path in passed)}. {_HOW_TO_READ}"] if passed else []
        inputs = Inputs(sources, [], notes, [f"{note}: {len(passed)} files or folders."] if passed else [])
    return _with_metadata(inputs, metadata) if metadata is not None else inputs
