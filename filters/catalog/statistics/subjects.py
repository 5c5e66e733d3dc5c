"""Which cases are of one person or animal, and so are not independent."""

import re

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform

from shapefilters.catalog.statistics.columns import Rows, column_in
from shapefilters.catalog.statistics.variables import ANSWERS, Variable, grouping, meanings, words_of
from shapefilters.core.arrays import Indices, Mask
from shapefilters.core.statistics.sample import Sample
from shapefilters.io.tables import key_of

_BEING = (
    "patient|subject|individual|person|participant|proband|donor|cadaver|animal|mouse|rat|child|subj|ind|pat"
)
_NUMBER = "(id|no|nr|num|number|name|code|#)"
# The surest first. A specimen or an id may also be one bone of several.
_TITLES = (
    re.compile(f"(study)?({_BEING})s?{_NUMBER}?|mrn|pid"),
    re.compile(f"(specimen|case|record){_NUMBER}?|(study)?id"),
)
_SAME = 1e-4  # Of the usual distance between two cases.


def _names_subjects(variable: Variable) -> bool:
    """Whether a column repeats, and holds no groups such as `patient`: yes or no, or `animal`: cat or dog."""
    count, cases = len(variable.levels), variable.known.sum()
    words = {key_of(level) for level in variable.levels}
    few_words = count <= 3 and cases > 4 * count and not any(map(re.compile(r"\d|^.$").search, words))
    return 1 < count < cases and not few_words and not words <= meanings(ANSWERS).keys()


def subjects_of(rows: Rows, subject: str = "auto") -> Variable | None:
    """Each row's subject, from a column or, for auto, from one that repeats and is titled like that.

    A row with no value is a subject of its own, whose number lies beyond the `levels`.
    """
    if key_of(subject) in ("", "none"):
        return None
    if key_of(subject) == "auto":
        keys = dict.fromkeys(key for row in rows for key in row)
        titled = [key for title in _TITLES for key in keys if title.fullmatch("".join(words_of(key)))]
        found = next(filter(_names_subjects, (grouping(*column_in(rows, key)) for key in titled)), None)
    else:
        found = grouping(*column_in(rows, subject))
    if found is None:
        return None
    alone = len(found.levels) + np.cumsum(~found.known) - 1
    return Variable(found.name, np.where(found.known, found.values, alone), found.levels)


def identical(sample: Sample) -> Mask:
    """(N, N) whether two cases have the same values, as copies of one file do in any pose or format."""
    distances = pdist(sample.values.reshape(len(sample.values), -1))
    return squareform(distances) <= _SAME * np.median(distances)


def joined(first: Indices, second: Indices) -> Indices:
    """Numbers from 0 that two cases share if either numbering links them."""
    return connected_components((first[:, None] == first) | (second[:, None] == second))[1].astype(np.int64)
