"""What a user asks of a model's samples: ranges of measures, and a group of its cases."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from shapefilters.catalog.models.corresponded import run_rows
from shapefilters.core.errors import BadInput
from shapefilters.core.statistics.sampling import Normal
from shapefilters.document import Document
from shapefilters.io.models import Study
from shapefilters.io.tables import key_of
from shapefilters.parameters import suggestion

_NUMBER = r"\d+(?:[.,]\d+)?|\.\d+"
_RANGE = re.compile(
    rf"(?P<name>[a-z_]\w*)\s*(?:(?P<sign>[<>])=?\s*(?P<bound>{_NUMBER})"
    rf"|[=:\s]\s*(?P<low>{_NUMBER})\s*(?:mm)?\s*(?:\.\.+|[-–:…]|to|\s)\s*(?P<high>{_NUMBER}))\s*(?:mm\b)?"
)
_FEWEST = 3  # Cases of a group.


def limits_in(text: str, known: Iterable[str]) -> dict[str, tuple[float, float]]:
    """The least and greatest value of each measure in a text like "diameter_max=45..55, tortuosity<2"."""
    text, known, limits = text.lower().strip("\"' "), list(known), dict[str, tuple[float, float]]()
    if re.sub(r"[\s,;]|\band\b", "", _RANGE.sub("", text)):
        raise BadInput(f"'measures' is '{text}'. Write ranges as NAME=LOW..HIGH, NAME>LOW or NAME<HIGH.")
    for found in _RANGE.finditer(text):
        if (name := found["name"]) not in known:
            raise BadInput(
                f"The shapes have no measure '{name}'.{suggestion(name, known)} They have {', '.join(known)}."
            )
        sides = {
            ">": (found["bound"], "inf"),
            "<": ("-inf", found["bound"]),
            None: found.group("low", "high"),
        }
        low, high = (float(word.replace(",", ".")) for word in sides[found["sign"]])
        earlier = limits.get(name, (low, high))
        limits[name] = low, high = max(low, earlier[0]), min(high, earlier[1])
        if not low < high:
            raise BadInput(f"No '{name}' lies above {low:g} and below {high:g}.")
    return limits


def _rows(doc: Document, study: Study) -> list[Mapping[str, str]]:
    """Each of the model's cases' row of the user's table."""
    rows = {layer.case: layer.metadata for layer in doc.layers.values() if layer.metadata}
    if study.folder:
        rows = run_rows(study.folder) | rows
    return [rows.get(name, {}) for name in study.names]


def distribution_of(group: str, doc: Document, study: Study) -> Normal:
    """That of the whole model, or of the cases of a group, which is given as VALUE or COLUMN=VALUE."""
    if not group.strip():
        return Normal.standard(len(study.model.variances))
    if not study.names:
        raise BadInput("Drawing from a group needs the run's scores.csv and cases.csv beside the model.")
    rows, (column, _, value) = _rows(doc, study), map(key_of, group.rpartition("="))
    having = sorted({key for row in rows for key, cell in row.items() if key_of(cell) == value})
    columns = [key for key in having if key in (column or "group", f"table_{column}")]
    if len(columns := columns or having * (not column)) > 1:
        raise BadInput(
            f"Several columns have '{value}'. Write {' or '.join(f'{c}={value}' for c in columns)}."
        )
    if not columns:
        cells = {cell for row in rows for key, cell in row.items() if column in ("", key)}
        raise BadInput(f"None of the model's cases has '{group}' in the table.{suggestion(value, cells)}")
    members = np.array([key_of(row.get(columns[0], "")) == value for row in rows])
    if members.sum() < _FEWEST:
        raise BadInput(f"The group '{group}' has {members.sum()} of the model's cases, and needs {_FEWEST}.")
    return Normal.of_group(study.model.scores[members], study.model.variances)
