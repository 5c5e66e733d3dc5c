"""Model formulas, such as `log(size) + sex * species`, as columns for each term.

formulaic runs what stands in a formula as Python, and a formula may come in a script from anyone. So it only
ever sees names of ours, numbers, operators and the functions listed here.
"""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapefilters.catalog.statistics.variables import Variable
from shapefilters.core.arrays import Floats, Mask
from shapefilters.core.errors import BadInput
from shapefilters.io.tables import key_of

_FUNCTIONS = {
    name: name for name in ("log", "log2", "log10", "exp", "sqrt", "abs", "center", "scale", "poly", "bs")
}
_FUNCTIONS |= {"i": "I", "c": "C", "factor": "C", "as.factor": "C", "ln": "log"}
_TOKEN = re.compile(
    r"\s*(?:`(?P<quoted>[^`]+)`|(?P<call>[^\W\d][\w.]*)\s*\(|(?P<option>df|degree)\s*="
    r"|(?P<name>[^\W\d][\w.]*(?: +\w[\w.]*)*)|(?P<plain>\d{1,6}(?:\.\d+)?(?![\w.])|\*\*|[-+*/:^(),]))"
)


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    columns: Floats  # (cases, k)
    factors: frozenset[str]  # Its parts, such as log(size) and sex.
    variables: tuple[str, ...]


class Formula:
    """A checked formula. `names` are the keys of its variables, and `as_groups` those written as C(name)."""

    def __init__(self, text: str) -> None:
        import formulaic

        self.text = text
        self.names: list[str] = []
        self.as_groups: set[str] = set()
        left, _, right = text.rpartition("~")
        if key_of(left) not in ("", "shape", "coords", "y"):
            raise self._refusal("Write only what follows '~'. A field to test goes in 'response'")
        source = self._translated(right.strip())
        try:
            self._parsed: Any = formulaic.Formula(source)
        except (formulaic.errors.FormulaicError, SyntaxError):
            raise self._refusal("An operator or a bracket is out of place") from None
        degrees = [term.degree for term in self._parsed]
        if 0 not in degrees or not any(degrees) or not self.names:
            raise self._refusal("It needs a variable, and must keep its constant")

    def _refusal(self, reason: str) -> BadInput:
        return BadInput(f"The formula '{self.text}' cannot be used. {self._spelled(reason).rstrip('.')}.")

    def _translated(self, text: str) -> str:
        parts, place = [""], 0
        while place < len(text):
            if not (token := _TOKEN.match(text, place)):
                stray = text[place:].strip()[0]
                raise self._refusal(
                    f"'{stray}' is no part of one. Put `backticks` around an odd column title"
                )
            place = token.end()
            if token["call"] and key_of(token["call"]) not in _FUNCTIONS:
                raise self._refusal(f"'{token['call']}' is none of the functions {', '.join(_FUNCTIONS)}")
            if name := key_of(token["quoted"] or token["name"] or ""):
                self.names += [name] * (name not in self.names)
                self.as_groups |= {name} if parts[-1] == "C(" else set()
                parts.append(f"_v{self.names.index(name)}_")
            elif token["call"]:
                parts.append(_FUNCTIONS[key_of(token["call"])] + "(")
            else:
                parts.append(f"{token['option']}=" if token["option"] else token["plain"].replace("^", "**"))
        if re.search(r"\*\* (?!\d(\.\d+)?( [^*]| \* |$))", source := " ".join(parts)):
            raise self._refusal("A power must be a number below 10")
        return source

    def _spelled(self, text: str) -> str:
        return re.sub(r"_v(\d+)_", lambda found: self.names[int(found[1])], text)

    def terms(self, variables: Mapping[str, Variable], cases: Mask) -> list[Term]:
        """The terms for some of the cases, with the main effects first, as in R."""
        import pandas as pd

        frame = pd.DataFrame()
        for place, name in enumerate(self.names):
            values = variables[name].values[cases]
            frame[f"_v{place}_"] = pd.Categorical(values.astype(int)) if variables[name].levels else values
        for factor in (str(factor) for term in self._parsed for factor in term.factors):
            # Some functions would take the groups' places in the alphabet for amounts.
            places = [] if re.fullmatch(r"_v\d+_|C\(.*\)", factor) else re.findall(r"_v(\d+)_", factor)
            for name in (self.names[int(place)] for place in places):
                if variables[name].levels:
                    raise self._refusal(
                        f"'{name}' was read as groups, and {factor} needs numbers. If it holds amounts, "
                        "name it in 'covariates' too"
                    )
        try:
            with warnings.catch_warnings(action="ignore"):  # Of the log of 0, which is refused below.
                matrix = self._parsed.get_model_matrix(
                    frame, context={"sqrt": np.sqrt}, output="numpy", na_action="ignore"
                )
        except Exception as error:
            raise self._refusal(str(error).splitlines()[0][:200]) from None
        terms = []
        for term, place in matrix.model_spec.term_slices.items():
            columns, name = np.asarray(matrix, float)[:, place], self._spelled(str(term))
            if not np.isfinite(columns).all():
                raise self._refusal(f"{name} has no value for some case, as for the log of 0")
            used = tuple(dict.fromkeys(self.names[int(i)] for i in re.findall(r"_v(\d+)_", str(term))))
            factors = frozenset(self._spelled(str(factor)) for factor in term.factors)
            terms += [Term(re.sub(r"\bC\(([^()]*)\)", r"\1", name), columns, factors, used)] * bool(used)
        return terms
