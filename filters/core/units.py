"""Length units. Mesh files carry none, so it is told from the size of the anatomy, here and nowhere else."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

Unit = Literal["auto", "mm", "cm", "m"]
MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0}


class Gauge(NamedTuple):
    """A length of the anatomy as it was measured, and the range in which it must lie once converted."""

    measured: float
    smallest: float
    largest: float


def conversions(gauges: Sequence[Gauge], factors: Iterable[float]) -> list[float]:
    """The factors that bring every gauge into its range; first the one that best centres the first gauge."""
    fitting = [f for f in factors if all(low <= f * measured <= high for measured, low, high in gauges)]
    measured, low, high = gauges[0]
    return sorted(fitting, key=lambda factor: abs(math.log(factor * measured / math.sqrt(low * high))))


def plausible_units(*gauges: Gauge) -> list[str]:
    """The units in which all gauges lie in their ranges of millimetres, likeliest first."""
    names = {factor: name for name, factor in MILLIMETRES.items()}
    return [names[factor] for factor in conversions(gauges, names)]


def to_unit_of(size: float, usual: float, factors: Iterable[float], spread: float) -> float:
    """The factor that brings a size within `spread` times of a cohort's usual one; 1 if none does."""
    return next(iter(conversions([Gauge(size, usual / spread, usual * spread)], factors)), 1.0)
