"""The schedules and weights of the two registration methods."""

import math
from dataclasses import dataclass, replace
from functools import partial

from shapefilters.core.backends.devices import Work


@dataclass(frozen=True)
class Stage:
    """A run of steps of the default method. Lengths are in RMS radii of the source, unless in edges."""

    level: int  # 0 has about 1,500 vertices, and each later one 3.7 times more, up to all of them.
    stiffness: float  # γ: a step is smoothed over about √γ edges,
    passes: int = 1  # this many times. Two passes bend a tube as a whole, and so line up its curves.
    steps: int = 10
    search: int = 0  # All matches are searched for anew every so many steps. The first stage must.
    normals: float = 0.0  # In matching, normals 60° apart count as this distance,
    ends: float = 0.0  # and so does the way from the foot of a branch to its end, at full effort.
    slack: float = 1.0  # A match pulls along the surface only beyond so many edges.
    spring: float = 0.0  # The share of the displacement's roughness that a step takes back.
    relaxation: float = 0.9  # How far a sweep moves each vertex to its old place among its neighbours,
    sweeps: int = 2
    firmness: float = 0.1  # and how much faces resist being crushed by that.


_coarse = partial(Stage, 0, passes=2, search=5, spring=0.03, firmness=0.04)


@dataclass(frozen=True)
class Settings:
    """The default method. The last stage is repeated on every finer level that the source has."""

    stages: tuple[Stage, ...] = (
        _coarse(28.0, normals=0.6, ends=8.0, slack=0.1, sweeps=0),
        _coarse(12.0, normals=0.4, ends=5.0, slack=0.2, relaxation=0.06, sweeps=1),
        _coarse(5.5, normals=0.25, ends=3.0, slack=0.35, relaxation=0.25, sweeps=1),
        _coarse(2.5, normals=0.15, ends=1.7, slack=0.65, relaxation=0.55),
        _coarse(1.1, normals=0.1, ends=1.0, slack=1.2),
        Stage(1, 3.0, steps=12, search=12, normals=0.12, ends=0.3, slack=0.5),
        Stage(1, 3.0, steps=12, normals=0.03),
        Stage(2, 0.0, slack=1.5),
    )
    momentum: float = 0.65
    rim_weight: float = 3.0  # The pull on a vertex of an open end, where any other vertex has 1.

    def work(self, vertex_count: int) -> Work:
        return Work(0.1 + 1e-5 * vertex_count, 0.025 + 2e-6 * vertex_count, 4000 * vertex_count)


@dataclass(frozen=True)
class Scale:
    """One resolution of the published method."""

    vertices: float  # Both surfaces are remeshed to this count, unless the source has no more.
    gamma: float  # γ, for the authors' Laplacian, which is twice the textbook one.
    step: float  # η
    iterations: int


@dataclass(frozen=True)
class PublishedSettings:
    """The paper's method and values. Lengths are in units of the source's RMS radius / √3."""

    scales: tuple[Scale, ...] = (
        Scale(4_000, 120, 0.007, 700),
        Scale(18_000, 80, 0.01, 1000),
        Scale(math.inf, 50, 0.02, 1500),
    )
    end_weight: float = 0.1  # α
    blend_width: float = 0.1  # Of the Gaussian that carries displacements onward: 3 mm in an adult.
    beta1: float = 0.9
    beta2: float = 0.999

    def scales_for(self, vertex_count: int) -> list[Scale]:
        """The scales that a source goes through. Where it is not remeshed, the count is infinite."""
        *coarse, last = self.scales
        scales = [s if s.vertices < vertex_count else replace(s, vertices=math.inf) for s in coarse]
        return [*(scale for scale in scales if scale.iterations), replace(last, vertices=math.inf)]

    def work(self, vertex_count: int) -> Work:
        steps = sum(scale.iterations * min(scale.vertices, vertex_count) for scale in self.scales)
        return Work(4e-7 * steps, 4e-8 * steps, 200 * vertex_count**1.5)
