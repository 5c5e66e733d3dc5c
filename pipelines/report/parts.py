"""What a section of the report is made of. `charts.js` draws a chart from its fields."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from shapefilters.core.arrays import Floats, Indices
from shapefilters.pipelines.report.views import View

_CURVE_POINTS, _ALL_POINTS, _FEWEST_POINTS = 200, 20_000, 24  # Of one curve, and of all in a chart.


def listed(values: Iterable[Any]) -> list[Any]:
    """Texts and numbers as JSON holds them."""
    return [v if isinstance(v, str) else float(f"{v:.6g}") if np.isfinite(v) else None for v in values]


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[Any] | Floats | Indices
    y: Sequence[float] | Floats
    labels: Sequence[str] = ()  # The case behind each point.
    low: Sequence[float] | Floats = ()  # With `high`, an interval about each y.
    high: Sequence[float] | Floats = ()


def curve(name: str, x: Floats | Indices, y: Floats, among: int) -> Series:
    """One of so many curves, with its share of their points. It keeps its highest and its lowest."""
    points = min(len(x), np.clip(_ALL_POINTS // among, _FEWEST_POINTS, _CURVE_POINTS))
    kept = np.union1d(np.linspace(0, len(x) - 1, points).round().astype(int), [np.argmin(y), np.argmax(y)])
    return Series(name, x[kept], y[kept])


@dataclass(frozen=True)
class Chart:
    """A point, bar or curve that bears a case's name opens that case."""

    id: str  # Also the name of its CSV file.
    title: str
    caption: str
    kind: str  # points, lines, curves, bars, steps or boxes
    x_title: str
    y_title: str
    series: Sequence[Series]
    log: bool = False
    wide: bool = False
    # Lets the reader choose what a plot of points shows: its `names`, and its `axes` and `colors`, each with
    # a `title` and `values`. A colour with `levels` holds groups.
    choices: Mapping[str, Any] | None = None

    def rows(self) -> Iterable[dict[str, Any]]:
        for series in self.series:
            for place, (x, y) in enumerate(zip(series.x, series.y, strict=True)):
                case = {"name": series.labels[place]} if len(series.labels) else {}
                interval = {"low": series.low[place], "high": series.high[place]} if len(series.low) else {}
                yield {"series": series.name, **case, self.x_title: x, self.y_title: y, **interval}

    def data(self) -> dict[str, Any]:
        series = [
            {key: value if key == "name" else listed(value) for key, value in vars(series).items()}
            for series in self.series
        ]
        return vars(self) | {"series": series}


@dataclass(frozen=True)
class Grid:
    """A table on the page. Its headings are worded from the keys of its rows."""

    title: str
    caption: str
    rows: Sequence[dict[str, Any]]
    leading: int | None = None  # If given, the columns after so many are shown only on request.

    @property
    def columns(self) -> list[str]:
        """Those that hold anything."""
        filled = {key for row in self.rows for key, cell in row.items() if not is_empty(cell)}
        return [key for key in dict.fromkeys(key for row in self.rows for key in row) if key in filled]

    def is_numeric(self, column: str) -> bool:
        return any(isinstance(row.get(column), Real) for row in self.rows)


def is_empty(cell: Any) -> bool:
    return bool(np.isnan(cell)) if isinstance(cell, float | np.floating) else cell in (None, "")


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    view: View | None = None
    charts: Sequence[Chart] = field(default_factory=list)
    grids: Sequence[Grid] = field(default_factory=list)
    maps: Sequence[View] = field(default_factory=list)  # Smaller views, side by side.
    cases: Mapping[str, Sequence[Grid | Chart]] = field(default_factory=dict)  # For each one's own page.
