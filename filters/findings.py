"""The figures and the verdict of one case."""

from dataclasses import dataclass, field
from typing import Any


class Confidential(str):
    """A result for its caller's eyes alone, such as names from the user's table. No record keeps it."""


@dataclass
class Findings:
    """What a filter found out about one case."""

    figures: dict[str, Any] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    failure: str = ""

    def then(self, later: "Findings") -> "Findings":
        """These findings, and those of a later filter."""
        doubts = list(dict.fromkeys(self.doubts + later.doubts))
        return Findings(self.figures | later.figures, doubts, self.failure or later.failure)

    def add(self, later: "Findings") -> None:
        """Take in those of a later filter."""
        vars(self).update(vars(self.then(later)))

    @property
    def status(self) -> str:
        return "failed" if self.failure else "review" if self.doubts else "ok"

    @property
    def reason(self) -> str:
        return " ".join(filter(None, [self.failure, *self.doubts]))
