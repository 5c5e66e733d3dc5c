"""The variables of a cohort by name: columns of the user's table, and figures of earlier steps."""

import numbers
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import numpy as np

from shapefilters.catalog.models.corresponded import Corresponded, size_of
from shapefilters.catalog.statistics.columns import Kind, Rows, Unclear, column_in, read_column
from shapefilters.catalog.statistics.variables import Variable
from shapefilters.core.arrays import Floats
from shapefilters.core.errors import BadInput
from shapefilters.document import Document
from shapefilters.io.metadata import INSTRUCTIONS
from shapefilters.io.tables import key_of
from shapefilters.parameters import suggestion
from shapefilters.registry import filters

_ABOUT_A_FILE = {*INSTRUCTIONS, "mirror", "unit", "label"}  # And not about its anatomy.
_ONE_LETTER_OFF = 0.91  # The likeness of two names of a dozen letters. Two real figures differ by more.


def listed(names: str) -> list[str]:
    """The keys of the names in a parameter."""
    return [] if key_of(names) in ("auto", "none") else [key_of(n) for n in names.split(",") if n.strip()]


def _figure_names() -> set[str]:
    """The figures that the filters say they return. Others of their families exist."""
    texts = (spec.help.returns.description or "" for spec in filters().values() if spec.help.returns)
    return {name for text in texts for name in re.findall(r"`(\w{3,})`", text)} | {"size", "pc3"}


def _could_be_figure(key: str, *, exactly: bool) -> bool:
    """Whether some filter says that it returns a figure of this name or, if not `exactly`, of its family."""
    names = _figure_names()
    families = tuple(f"{name.partition('_')[0]}_" for name in names if name[0] != "_")
    return key in names or (not exactly and key.startswith(families))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Unclear as error:
        raise Unclear(f"Column '{name}' is unclear. {error}") from None


def check_name(rows: Rows, name: str, kind: Kind | None = None, *, lenient: bool = False) -> None:
    """Before a run, refuse a column that cannot be tested as this kind, or a name of no column or figure.

    Figures are known only once they are made. If `lenient`, only a slip in a column's name is refused.
    """
    keys, key = {key for row in rows for key in row}, key_of(name)
    key = key if key in keys else key.removeprefix("table_")
    if key not in keys and kind != "groups":
        slip = bool(get_close_matches(key, keys, cutoff=0.8))
        meant = get_close_matches(key, _figure_names(), 1, _ONE_LETTER_OFF)
        if meant and key not in meant and not slip and not key[-1].isdigit():
            raise BadInput(f"There is no column or figure '{key}'. Did you mean '{meant[0]}'?")
        if _could_be_figure(key, exactly=slip) or (lenient and not slip):
            return
    with _naming(key):
        variable = read_column(*column_in(rows, key), kind)
    if len(rows) > 1 and len(set(variable.values[variable.known])) < 2:
        raise BadInput(f"Column '{key}' is empty, or the same for all cases.")


class Variables:
    """All that is known about the cases of a cohort. It remembers how it read each column."""

    def __init__(self, doc: Document, cohort: Corresponded, kinds: Mapping[str, Kind] | None = None) -> None:
        figures = [doc.earlier[name].figures if name in doc.earlier else {} for name in cohort.names]
        names = {key for row in figures for key, value in row.items() if isinstance(value, numbers.Real)}
        self.figures = {key: np.array([row.get(key, np.nan) for row in figures], float) for key in names}
        if "size" not in self.figures:
            sizes = map(size_of, cohort.layers.values(), cohort.shapes)
            self.figures["size"] = np.array([size.radius for size in sizes])
        self.rows = [self.renamed(layer.metadata) for layer in cohort.layers.values()]
        self.keys = list(dict.fromkeys(key for row in self.rows for key in row))
        self.kinds, self.read = kinds or {}, dict[str, Variable]()

    def renamed(self, row: Mapping[str, str]) -> dict[str, str]:
        """A row of the table. As in `cases.csv`, a column with the name of a figure gets a prefix."""
        return {f"table_{key}" if key in self.figures else key: cell for key, cell in row.items()}

    @property
    def sizes(self) -> Floats:
        """(N,) RMS radii before any scaling."""
        if np.isnan(self.figures["size"]).all():
            raise BadInput(
                "The run that scaled these shapes did not keep their sizes. Run its command again."
            )
        return self.figures["size"]

    @property
    def describing(self) -> list[str]:
        """The user's columns that describe the cases."""
        return [key for key in self.keys if key.removeprefix("table_") not in _ABOUT_A_FILE]

    @property
    def used(self) -> list[str]:
        """The columns that were read, by their keys in the user's table."""
        bare = {key: key.removeprefix("table_") for key in self.read}
        return [own if own in self.figures else key for key, own in bare.items()]

    def get(self, name: str, kind: Kind | None = None) -> Variable:
        """A column or figure. A column whose kind was never named may raise Unclear."""
        key = key_of(name)
        kind = kind or self.kinds.get(key)
        if key in self.figures and f"table_{key}" in self.keys:
            raise BadInput(
                f"'{key}' is both a figure of the run and a column of the table. Write 'table_{key}' for "
                "the column, or rename the column to use the figure."
            )
        if key not in self.keys:
            if key in self.figures and kind != "groups":
                return Variable(key, self.sizes if key == "size" else self.figures[key])
            raise BadInput(f"The table has no column '{name}'.{suggestion(key, [*self.keys, *self.figures])}")
        self.read[key] = read_column(*column_in(self.rows, key), kind)
        return self.read[key]

    def named(self, name: str, kind: Kind | None = None) -> Variable:
        """As `get`, with the column's name in any message."""
        with _naming(name):
            return self.get(name, kind)

    def readings(self) -> list[dict[str, Any]]:
        """For the report: what each column that was read was taken to hold."""
        rows = []
        for key, variable in self.read.items():
            values = variable.values[variable.known]
            if variable.levels:
                held = "; ".join(f"{name}: {count}" for name, count in variable.counts().items())
            else:
                held = (
                    f"{values.min():.4g} to {values.max():.4g} {variable.unit}".strip() if len(values) else ""
                )
            kind, missing = "groups" if variable.levels else "numbers", int((~variable.known).sum())
            rows.append(
                {
                    "column": key,
                    "read_as": kind,
                    "values": held,
                    "missing": missing,
                    "remark": variable.remark,
                }
            )
        return rows
