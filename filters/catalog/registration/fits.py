"""What the registration filters share: the paper's parameters, and the check of a fit."""

import inspect
import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any, TypeVar

from shapefilters.core.arrays import Floats, Points
from shapefilters.core.backends.devices import chosen_device
from shapefilters.core.errors import BadInput, about
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.quality import distances, folds, self_intersections
from shapefilters.core.registration import (
    PreparedMesh,
    PublishedSettings,
    Registration,
    Scale,
    Settings,
    Template,
    prepare,
)
from shapefilters.core.registration.extension import extended, on_own_wall
from shapefilters.core.transform import transform
from shapefilters.layers import Layer
from shapefilters.parameters import NonNegative, Positive, Range
from shapefilters.registry import Result

F = TypeVar("F", bound=Callable[..., Result])
T = TypeVar("T")
Whole = Annotated[int, Range(0)]
TEMPLATE_NAME = "template"

# A fit is doubted beyond these mean and largest distances, in RMS radii (0.15 and 4 mm in an adult's
# aorta), or beyond these shares of an edge if the source is too coarse to come so close.
_FAR_IN_RADII, _FAR_IN_EDGES = (0.003, 0.08), (0.1, 2.0)

_PAPER, _LEVELS = PublishedSettings(), ("coarse", "middle", "fine")
_Decay = Annotated[float, Range(0, 0.999999)]
_PARAMETERS: dict[str, tuple[Any, Any, str]] = {
    "endweight": (NonNegative, _PAPER.end_weight, "α, the weight of each pair of open ends. 0 drops them."),
    "blendwidth": (Positive, _PAPER.blend_width, "the width of the blend between scales, in RMS radii / √3."),
    "beta1": (_Decay, _PAPER.beta1, "Adam's decay of the mean gradient."),
    "beta2": (_Decay, _PAPER.beta2, "Adam's decay of the mean squared gradient."),
}
for _level, _scale in zip(_LEVELS, _PAPER.scales, strict=True):
    if math.isfinite(_scale.vertices):
        _text = f"the number of vertices at the {_level} scale."
        _PARAMETERS[f"{_level}vertices"] = Annotated[int, Range(12)], _scale.vertices, _text
    _PARAMETERS[f"{_level}gamma"] = NonNegative, _scale.gamma, f"γ, the smoothing at the {_level} scale."
    _PARAMETERS[f"{_level}step"] = Positive, _scale.step, f"η, the step at the {_level} scale."
    _PARAMETERS[f"{_level}iterations"] = Whole, _scale.iterations, f"steps at the {_level} scale. 0 skips it."


def with_published_parameters(function: F) -> F:
    """Declare the paper's hyperparameters in the place of a filter's `**published`."""
    signature = inspect.signature(function)
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default, _) in _PARAMETERS.items()
    ]
    *own, _ = signature.parameters.values()
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *added])
    before, after = inspect.cleandoc(function.__doc__ or "").split("\n\nReturns:")
    entries = "".join(
        f"\n    {name}: Published method only: {text}" for name, (*_, text) in _PARAMETERS.items()
    )
    function.__doc__ = f"{before}{entries}\n\nReturns:{after}"
    return function


def settings_for(method: str, published: dict[str, Any]) -> Settings | PublishedSettings:
    """The settings of a method, from the values of `with_published_parameters`."""
    defaults = {name: default for name, (_, default, _) in _PARAMETERS.items()}
    values = defaults | published
    if method == "default":
        for name in (name for name in defaults if values[name] != defaults[name]):
            raise BadInput(f"'{name}' belongs to the published method. Set method=published to use it.")
        return Settings()
    scales = tuple(
        Scale(
            values.get(f"{level}vertices", math.inf),
            *(values[level + x] for x in ("gamma", "step", "iterations")),
        )
        for level in _LEVELS
    )
    return PublishedSettings(
        scales, values["endweight"], values["blendwidth"], values["beta1"], values["beta2"]
    )


def world_ends(layer: Layer) -> NamedEnds | None:
    """A layer's named ends, in world coordinates."""
    ends = layer.find(NamedEnds)
    return ends.transformed(layer.matrix) if ends else None


def _prepared(layer: Layer, make: Callable[[Mesh, NamedEnds | None], T]) -> T:
    """Something made of a layer's mesh and ends in world coordinates. An error names the layer."""
    with about(f"'{layer.name}'"):
        # A mesh of its own, so that measures of it do not pile up on the layers of a large cohort.
        return make(Mesh(transform(layer.matrix, layer.mesh.vertices), layer.mesh.faces), world_ends(layer))


def surface_of(layer: Layer) -> PreparedMesh:
    """A layer as a target. A tube that stops short of its cut is continued to there."""
    return _prepared(layer, lambda mesh, ends: prepare(*extended(mesh, ends)))


def observed_on(layer: Layer, vertices: Points) -> dict[str, Floats]:
    """`observed` for a fit's world vertices, if some lie beyond an end of the layer that stops short."""
    if not (ends := world_ends(layer)) or ends.goals is None:
        return {}
    return {"observed": on_own_wall(layer.world, ends, vertices).astype(float)}


def template_of(
    layer: Layer, settings: Settings | PublishedSettings, device: str, cases: int = 1
) -> Template:
    """A layer as the source for so many cases."""
    # Chosen here, since a wrong device is no fault of the layer's.
    device = chosen_device(device, settings.work(len(layer.mesh.vertices)), cases)
    return _prepared(layer, lambda mesh, ends: Template(mesh, settings, ends=ends, device=device))


def judged(fit: Registration, target: Mesh, allowed_faults: int) -> tuple[Result, list[str]]:
    """A fit's figures, and the reasons to doubt it."""
    mesh = fit.surface
    gaps = distances(mesh, target)
    folded, crossing = (0, 0) if fit.clean else (len(folds(mesh)), int(self_intersections(mesh).sum()))
    doubts = [fit.doubt] if fit.doubt else []
    if max(folded, crossing) > allowed_faults:
        doubts.append(f"The fitted surface has {folded} folds and {crossing} self-intersecting faces.")
    edge = mesh.even_edge(len(mesh.vertices))
    mean, largest = (
        max(r * target.radius, e * edge) for r, e in zip(_FAR_IN_RADII, _FAR_IN_EDGES, strict=True)
    )
    if gaps.mean_distance > mean or gaps.hausdorff > largest:
        doubts.append(
            f"The fitted surface lies far from this one: {gaps.mean_distance:.2g} on average, "
            f"and up to {gaps.hausdorff:.2g}."
        )
    counts = {"folds": folded, "self_intersections": crossing, "paired_ends": fit.paired_ends}
    return {**asdict(gaps), **counts, "loss": fit.loss}, doubts
