"""A filter's parameters: their kinds, and the check of every value, whether passed or typed."""

import math
import numbers
import os
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from shapefilters.core.errors import BadInput
from shapefilters.document import MeshId


class Range(NamedTuple):
    """Bounds on a number, as `Annotated[float, Range(0, 1)]`."""

    low: float = -math.inf
    high: float = math.inf
    above: bool = False  # Whether `low` itself is excluded.


class InputFile(str):
    """The path of a file that a filter reads; empty for none."""


class InputTable(InputFile):
    """The path of a table. From Python it may instead stand for a DataFrame, and is then empty."""

    frame: Any = None


class OutputFile(str):
    """The path of a file that a filter writes. A run keeps it inside its output folder."""


Auto = Literal["auto"]
Method = Literal["default", "published"]
Positive = Annotated[float, Range(0, above=True)]
NonNegative = Annotated[float, Range(0)]
Count = Annotated[int, Range(1)]
Seed = Annotated[int, Range(0)]

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number", MeshId: "a layer's id"}


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a wrong one, or nothing."""
    close = get_close_matches(name, list(known), n=1, cutoff=0.5)
    return f" Did you mean '{close[0]}'?" if close else ""


@dataclass(frozen=True)
class Parameter:
    """One keyword parameter of a filter."""

    name: str
    kind: type  # bool, int, float, str, MeshId, InputFile, InputTable or OutputFile
    default: Any
    help: str
    choices: tuple[str, ...] = ()
    auto: bool = False  # Whether it also takes "auto".
    bounds: Range = Range()  # noqa: RUF009

    @classmethod
    def declared(cls, name: str, annotation: Any, default: Any, help: str) -> "Parameter":
        """Read a parameter from its annotation."""
        auto = get_origin(annotation) in (Union, UnionType)
        if auto:
            (annotation,) = (part for part in get_args(annotation) if part != Auto)
        if get_origin(annotation) is Literal:
            return cls(name, str, default, help, choices=("auto",) * auto + get_args(annotation))
        kind, bounds = get_args(annotation) if get_origin(annotation) is Annotated else (annotation, Range())
        return cls(name, kind, default, help, auto=auto, bounds=bounds)

    def check(self, value: Any) -> Any:
        """The value as the filter takes it. Text is read as it is typed in a script or a command."""
        word = value.strip().lower() if isinstance(value, str) else None
        if self.auto and word == "auto":
            return "auto"
        if self.choices:
            if word in self.choices:
                return word
            raise self._refusal(value, f"one of {', '.join(self.choices)}")
        if self.kind is InputTable and hasattr(value, "columns"):
            table = InputTable()
            table.frame = value
            return table
        if issubclass(self.kind, str):
            if isinstance(value, str | Path):
                return value if type(value) is self.kind else self.kind(os.fspath(value))
            raise self._refusal(value, "text")
        if self.kind is bool:
            if (truth := _BOOLEANS.get(str(value).strip().lower())) is None:
                raise self._refusal(value, _EXPECTED[bool])
            return truth
        return self._number(value)

    def _number(self, value: Any) -> Any:
        try:
            readable = isinstance(value, str | numbers.Real) and not isinstance(value, bool)
            number = float(value) if readable else math.nan
        except (ValueError, OverflowError):
            number = math.nan
        if not math.isfinite(number) or (self.kind is not float and not number.is_integer()):
            raise self._refusal(value, _EXPECTED[self.kind])
        low, high, above = self.bounds
        if number < low or (above and number == low):
            raise self._refusal(value, f"{'above' if above else 'at least'} {low:g}")
        if number > high:
            raise self._refusal(value, f"at most {high:g}")
        return self.kind(number)

    def _refusal(self, value: Any, expected: str) -> BadInput:
        return BadInput(f"'{self.name}' must be {expected}{' or auto' * self.auto}, not {value!r}.")
