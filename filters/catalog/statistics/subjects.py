"""Which cases are of one person or animal, and so are not independent."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from shapefilters.catalog.statistics.columns import Rows, column_in
from shapefilters.catalog.statistics.titles import any_of, has_word, meaning_of, words_of
from shapefilters.catalog.statistics.variables import ANSWERS, SIDES, Variable, grouping, meanings
from shapefilters.core.arrays import Floats, Indices, Mask
from shapefilters.core.statistics.sample import Sample
from shapefilters.io.tables import key_of

BY_NAME = "file name"  # Stands for a column where the cases' names tell the subjects.

_BEING = (
    "patient(en)?|paciente|paziente|subject|sujet|sujeto|individu(al|um|o)?|person|participant|volunteer|"
    "proband(en)?|donor|cadaver|skeleton|animal|tier|mouse|rat|dog|pig|sheep|fish|child|subj|sub|indiv|ind|"
    "pat|pt|horse|cow|goat|rabbit"
)
_NUMBER = "(id|identifier|no|nr|num|number|nummer|name|code|key|#)"
_ASIDE = r"(study|unique|original|anon\w*|pseudo\w*)?"
# The surest first. A specimen or an id may also be one bone of several.
_TITLES = (
    re.compile(f"{_ASIDE}({_NUMBER}(of)?)?({_BEING})s?{_NUMBER}?{_ASIDE}|mrn|pid|sid|usubjid"),
    re.compile(f"(specimen|case|record|catalog(ue)?){_NUMBER}?|{_ASIDE}id"),
)
_LASTING = any_of("sex gender species genus taxon genotype strain")  # What one subject has only one of.
_WORD_BREAK = re.compile(r"[\W_]+|(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)|(?<=[a-z])(?=[A-Z])")
_FEWEST_REPEATS = 5
_MOST_SCANS = 4  # Of a subject, on average: both sides, twice.
_ALIKE = 0.5  # The variance within groups, as a share of that among all cases.
_SAME = 1e-4  # Of the usual distance between two cases.


def _names_subjects(variable: Variable) -> bool:
    """Whether a column repeats, and holds no groups such as `patient`: yes or no, or `animal`: cat or dog."""
    count, cases = len(variable.levels), variable.known.sum()
    words = {key_of(level) for level in variable.levels}
    few_words = count <= 3 and cases > 4 * count and not any(map(re.compile(r"\d|^.$").search, words))
    coded = words <= meanings(ANSWERS).keys() or (variable.name == "case" and words == {"1", "2"})
    return 1 < count < cases and not (few_words or coded or words & {"control", "healthy"})


def _side_and_rest(name: str) -> tuple[str, str]:
    """The side in a name such as `femur_03_L`, or nothing, and the name without that."""
    words, known = [key_of(word) for word in _WORD_BREAK.split(name) if word], meanings(SIDES)
    sides = [known[word] for word in words if word in known]
    if len(sides) != 1:
        return "", name
    return sides[0], ".".join(word for word in words if word not in known)


def sides_in_names(names: Sequence[str]) -> list[str]:
    """`left`, `right` or nothing, for each case."""
    return [_side_and_rest(name)[0] for name in names]


def _paired_by_name(names: Sequence[str]) -> Variable | None:
    """Cases whose names differ only in the side are of one subject."""
    found = [_side_and_rest(name) for name in names]
    paired = sorted({rest for side, rest in found if side == "left" and ("right", rest) in found})
    values = [paired.index(rest) if side and rest in paired else np.nan for side, rest in found]
    remark = "Cases whose names differ only in the side are one subject. If they are not, set subject=none."
    return Variable(BY_NAME, np.array(values), tuple(paired), remark=remark) if paired else None


def _differing(subjects: Floats, trait: Variable) -> int:
    """How many subjects have several values of a trait."""
    pairs = {(s, v) for s, v in zip(subjects, trait.values, strict=True) if np.isfinite(s + v)}
    return int((np.unique([s for s, _ in pairs], return_counts=True)[1] > 1).sum())


def _told_apart(found: Variable, rows: Rows) -> Variable:
    """Subjects that are numbered anew in each group, such as mouse 1 of each strain, as several."""
    for key in dict.fromkeys(key for row in rows for key in row if has_word(key, _LASTING)):
        trait = grouping(*column_in(rows, key))
        if 2 * (differing := _differing(found.values, trait)) > len(found.levels):
            cells = [
                f"{found.levels[int(s)]}, {trait.levels[int(v)]}" if np.isfinite(s + v) else ""
                for s, v in zip(found.values, trait.values, strict=True)
            ]
            remark = f"Its values recur in each '{key}', so those were taken as different subjects."
            found = replace(grouping(found.name, cells), remark=remark)
        elif differing:
            found = replace(found, remark=f"The cases of {differing} subject(s) differ in '{key}'. Check it.")
    return found


def subjects_of(rows: Rows, subject: str = "auto", names: Sequence[str] = ()) -> Variable | None:
    """Each row's subject, from a column. Auto takes one that repeats and is titled like that, or else pairs
    the left and the right among the cases' `names`.

    A row with no value is a subject of its own, whose number lies beyond the `levels`.
    """
    if key_of(subject) in ("", "none"):
        return None
    if key_of(subject) == "auto":
        keys = dict.fromkeys(key for row in rows for key in row)
        titled = [key for title in _TITLES for key in keys if title.fullmatch("".join(words_of(key)))]
        columns = (replace(grouping(*column_in(rows, key)), remark="") for key in titled)
        found = next(filter(_names_subjects, columns), None) or _paired_by_name(names)
    else:
        found = replace(grouping(*column_in(rows, subject)), remark="")
    if found is None:
        return None
    if found.name != BY_NAME and (unknown := (~found.known).sum()):
        found = replace(
            found, remark=f"{unknown} case(s) have no value in it, and count as one subject each."
        )
    found = _told_apart(found, rows)
    alone = len(found.levels) + np.cumsum(~found.known) - 1
    return replace(found, values=np.where(found.known, found.values, alone))


def unnamed_subjects(rows: Rows, sample: Sample) -> list[str]:
    """A note on a column that may hold subjects, whatever its title: its small groups are alike in shape."""
    values, found = sample.values.reshape(len(rows), -1), []
    for key in dict.fromkeys(key for row in rows for key in row):
        column = grouping(*column_in(rows, key))
        count, groups = int(column.known.sum()), len(column.levels)
        if min(groups, count - groups) >= _FEWEST_REPEATS and count <= _MOST_SCANS * groups:
            parts = (values[column.values == group] for group in range(groups))
            within = sum(len(part) * part.var(axis=0).sum() for part in parts) / (count - groups)
            if within < _ALIKE * values[column.known].var(axis=0, ddof=1).sum():
                found.append((meaning_of(key) == "measure", within, key))
    return [
        f"Cases that share their '{key}' are much alike. If each value is one person or animal, these "
        f"results are wrong until you set subject={key}."
        for *_, key in sorted(found)[:1]
    ]


def identical(sample: Sample) -> Mask:
    """(N, N) whether two cases have the same values, as copies of one file do in any pose or format."""
    rows = sample.values.reshape(len(sample.values), -1)
    products = rows @ rows.T
    squares = np.add.outer(np.diag(products), np.diag(products)) - 2 * products
    usual = np.median(squares[np.triu_indices(len(rows), 1)])
    return squares <= _SAME**2 * usual + 1e-13 * products.max()


def joined(first: Indices, second: Indices) -> Indices:
    """Numbers from 0 that two cases share if either numbering links them."""
    return connected_components((first[:, None] == first) | (second[:, None] == second))[1].astype(np.int64)
