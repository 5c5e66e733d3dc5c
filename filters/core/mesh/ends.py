"""What the open ends of a surface are called."""

from dataclasses import dataclass

from shapefilters.core.arrays import Matrix, Points
from shapefilters.core.transform import transform


@dataclass(frozen=True)
class NamedEnds:
    """A name for the rim nearest to each centre. Registration pairs the rims that share a name."""

    names: tuple[str, ...]
    centres: Points
    goals: Points | None = None  # If a tube stops short: where each centre would be, had they all gone on.

    def transformed(self, matrix: Matrix) -> "NamedEnds":
        goals = None if self.goals is None else transform(matrix, self.goals)
        return NamedEnds(self.names, transform(matrix, self.centres), goals)
