"""Groups and covariates of a cohort, from the user's table and from the figures of earlier steps."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shapefilters.catalog.models.corresponded import Corresponded, size_of
from shapefilters.core.arrays import Floats
from shapefilters.core.errors import BadInput, about
from shapefilters.core.statistics.association import indicators
from shapefilters.document import Document
from shapefilters.io.tables import as_numbers, is_missing, key_of
from shapefilters.parameters import suggestion

_INSTRUCTIONS = {"include", "exclude", "inlet", "mirror", "unit"}  # Columns about a file, not its anatomy.
_NO_GROUP = {"", "na", "n/a", "#n/a", "nan", "?"}  # Unlike a number, a group may well be called "none".


@dataclass(frozen=True)
class Variable:
    name: str
    values: Floats  # A number, or the place of the group in `levels`. NaN where it is missing.
    levels: tuple[str, ...] = ()

    def columns(self, cases: np.ndarray) -> Floats:
        """Its part of a design matrix, for some of the cases."""
        return indicators(self.values[cases].astype(np.int64)) if self.levels else self.values[cases, None]


def grouping(name: str, cells: list[str]) -> Variable:
    """Cells as groups. Letter case, spacing and a full stop do not make a new group."""
    own = [key_of(cell).rstrip(".") for cell in cells]
    spelling = {key: cell for key, cell in zip(own[::-1], cells[::-1], strict=True) if key not in _NO_GROUP}
    keys = sorted(spelling)
    places = [keys.index(key) if key in spelling else np.nan for key in own]
    return Variable(name, np.array(places, float), tuple(spelling[key] for key in keys))


class Variables:
    """All that is known about the cases of a cohort, by name."""

    def __init__(self, doc: Document, cohort: Corresponded) -> None:
        figures = [doc.earlier[name].figures if name in doc.earlier else {} for name in cohort.names]
        names = {key for row in figures for key, value in row.items() if isinstance(value, numbers.Real)}
        self.figures = {key: np.array([row.get(key, np.nan) for row in figures], float) for key in names}
        if "size" not in self.figures:
            sizes = map(size_of, cohort.layers.values(), cohort.shapes)
            self.figures["size"] = np.array([size.radius for size in sizes])
        rows = [self.renamed(layer.metadata) for layer in cohort.layers.values()]
        self.cells = {key: [row.get(key, "") for row in rows] for row in rows for key in row}

    def renamed(self, row: Mapping[str, str]) -> dict[str, str]:
        """A row of the table. As in `cases.csv`, a column with the name of a figure gets a prefix."""
        return {f"table_{key}" if key in self.figures else key: cell for key, cell in row.items()}

    @property
    def columns(self) -> list[str]:
        """The user's columns that describe the cases."""
        return [key for key in self.cells if key.removeprefix("table_") not in _INSTRUCTIONS]

    def get(self, name: str, *, as_groups: bool | None = None) -> Variable:
        """A column or figure. Unless told, it is a covariate if it holds numbers and is not called group."""
        key = key_of(name)
        if key in self.figures and f"table_{key}" in self.cells:
            raise BadInput(
                f"'{key}' is both a figure of the run and a column of the table. Write 'table_{key}' for "
                "the column, or rename the column to use the figure."
            )
        if key not in self.cells:
            if key in self.figures and not as_groups:
                return Variable(key, self.figures[key])
            known = [*self.cells, *self.figures]
            raise BadInput(f"The table has no column '{name}'.{suggestion(key, known)}")
        cells = self.cells[key]
        if as_groups or (as_groups is None and "group" in key.split()):
            return grouping(key, cells)
        with about(f"Column '{key}'"):
            if (values := as_numbers(cells)) is not None:
                return Variable(key, values)
        texts = [
            cell for cell in cells if not is_missing(cell) and as_numbers([cell.replace(",", ".")]) is None
        ]
        if texts and (as_groups is False or 2 * len(texts) < sum(not is_missing(cell) for cell in cells)):
            raise BadInput(f"Column '{key}' should hold numbers, but has '{texts[0]}'.")
        return grouping(key, cells)
