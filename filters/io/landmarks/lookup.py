"""Which landmarks, in a file or a folder of files, belong to which mesh."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shapefilters.core.errors import BadInput
from shapefilters.io.landmarks.files import FORMATS, read_landmarks, specimen_of
from shapefilters.io.landmarks.record import Landmarks
from shapefilters.io.meshes import mesh_stem
from shapefilters.io.tables import key_of

_HIDDEN = (".", "~$")  # Excel puts the latter beside a workbook that is open.


def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lstrip("0") or "0" for word in re.findall(r"[^\W_]+", key_of(mesh_stem(name))))


def _holds(longer: tuple[str, ...], shorter: tuple[str, ...]) -> bool:
    if not shorter or re.fullmatch(r"\d{1,2}", "".join(shorter)):  # Such a number may only count the entries.
        return False
    return any(longer[i : i + len(shorter)] == shorter for i in range(len(longer)))


def pair_names(cases: Sequence[str], entries: Sequence[str]) -> dict[int, int]:
    """The entry of each case that has a clear one, by their places.

    Names pair if they are equal, or else if one holds the other as whole words, or else if they share a
    catalogue number that no other name has. Each rule pairs only what it pairs in one way.
    """
    ours, theirs = [_words(name) for name in cases], [_words(name) for name in entries]
    counts = [Counter(word for words in side for word in set(words)) for side in (ours, theirs)]
    numbers = {w for w in counts[0] if counts[0][w] == counts[1][w] == 1 and re.search(r"\d{3}", w)}
    rules = (
        lambda i, j: cases[i] == entries[j],
        lambda i, j: ours[i] == theirs[j] != (),
        lambda i, j: _holds(ours[i], theirs[j]) or _holds(theirs[j], ours[i]),
        lambda i, j: bool(numbers.intersection(ours[i], theirs[j])),
    )
    paired: dict[int, int] = {}
    for rule in rules:
        free = sorted(set(range(len(entries))) - set(paired.values()))
        pairs = [(i, j) for i in range(len(cases)) if i not in paired for j in free if rule(i, j)]
        left, right = Counter(i for i, _ in pairs), Counter(j for _, j in pairs)
        paired |= {i: j for i, j in pairs if left[i] == right[j] == 1}
    return paired


def _in_folder(folder: Path, cases: Sequence[str]) -> list[Landmarks]:
    """The files that are named after a case; or, if none is, all of them."""
    files = [
        f for f in sorted(folder.iterdir()) if f.suffix.lower() in FORMATS and not f.name.startswith(_HIDDEN)
    ]
    stems = [key_of(specimen_of(file)) for file in files]
    for stem, count in Counter(stems).items():
        if count > 1 and pair_names(cases, [stem]):
            raise BadInput(f"{folder}: {count} landmark files are named '{stem}'. Keep one.")
    if named := pair_names(cases, stems):
        files = [files[j] for j in named.values()]
    sets = []
    for file in files:
        found = read_landmarks(file)
        sets += [replace(found[0], specimen=specimen_of(file))] if len(found) == 1 else found
    return sets


def landmarks_by_case(path: str | Path, cases: Sequence[str]) -> dict[str, Landmarks]:
    """The landmarks in three dimensions of those cases that have any, from a file or a folder."""
    path = Path(path)
    sets = _in_folder(path, cases) if path.is_dir() else read_landmarks(path)
    if not sets:
        raise BadInput(f"{path}: there is no landmark file in it ({', '.join(FORMATS)}).")
    alone = len(cases) == len(sets) == 1 and not path.is_dir()
    pairs = {0: 0} if alone else pair_names(cases, [landmarks.specimen for landmarks in sets])
    if not pairs:
        raise BadInput(
            f"{path}: no specimen in it is clearly named after a mesh. It has '{sets[0].specimen}', "
            f"and a mesh is called '{cases[0]}'."
        )
    if any(sets[j].points.shape[1] != 3 for j in pairs.values()):
        raise BadInput(f"{path}: its landmarks have two dimensions, and a surface needs three.")
    return {cases[i]: sets[j] for i, j in sorted(pairs.items())}
