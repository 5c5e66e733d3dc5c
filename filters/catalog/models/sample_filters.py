"""The filter that draws virtual cases from a model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np

from shapefilters.catalog.models.corresponded import painted, study_in
from shapefilters.catalog.models.samples import Sample, Sampler, Untangled
from shapefilters.catalog.models.wishes import distribution_of, limits_in
from shapefilters.core.arrays import Floats, lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.statistics.sampling import Forecast
from shapefilters.document import Document
from shapefilters.io.models import Study
from shapefilters.layers import Layer
from shapefilters.parameters import Auto, InputFile, Range, Seed
from shapefilters.registry import Result, register

_PATIENCE = 20  # Draws for each shape that is asked for. There are always as many as for five.
_HOPELESS = 0.2  # With a smaller share of valid shapes, those would no longer stand for the model.
_RARE, _IMPOSSIBLE = 3.0, 10.0  # Standard deviations of a measure.
_NARROWED = 0.9

Make = Callable[[Floats], list[Sample]]  # The shapes of (N, r) standard normal draws.


class _Aim:
    """Draws whose shapes are likely to have their measures within limits. It learns from each batch."""

    def __init__(self, limits: Mapping[str, tuple[float, float]], directions: int, seed: int) -> None:
        self.names, self.limits = list(limits), np.array(list(limits.values())).reshape(-1, 2)
        self.rng, self.directions = np.random.default_rng(seed), directions
        self.draws, self.measures = np.empty((0, directions)), np.empty((0, len(limits)))
        self.forecast: Forecast | None = None

    def _measured(self, sample: Sample) -> Floats:
        return np.array([sample.measures.get(name, np.nan) for name in self.names])

    def is_met_by(self, sample: Sample) -> bool:
        return np.array_equal(np.clip(own := self._measured(sample), *self.limits.T), own)

    def next(self, count: int, make: Make) -> list[Sample]:
        if self.forecast:
            draws = self.forecast.draws_within(self.limits, count, self.rng)
        else:
            draws = self.rng.standard_normal((count, self.directions))
        samples = make(draws)
        if self.names:
            measures = np.array([self._measured(sample) for sample in samples])
            known = np.isfinite(measures).all(axis=1)
            self.draws = np.vstack([self.draws, draws[known]])
            self.measures = np.vstack([self.measures, measures[known]])
            if not len(self.draws):
                raise BadInput(f"The model's shapes could not be measured. {samples[0].fault}")
            self.forecast = Forecast.fit(self.draws, self.measures, Forecast.trials_for(self.directions))
        return samples

    def explore(self, make: Make) -> list[str]:
        """Measure some free draws. Returns a note for each range that the model's cases hardly reach."""
        if self.names:
            self.next(Forecast.trials_for(self.directions), make)
        if not (forecast := self.forecast):
            return []
        notes = []
        for name, usual, sd, rarity in zip(
            self.names, forecast.usual, forecast.spreads, forecast.rarity(self.limits), strict=True
        ):
            text = f"The model's {name} is {usual:.3g} ± {sd:.2g}, and the range is {rarity:.1f} SD away."
            if rarity > _IMPOSSIBLE:
                raise BadInput(f"{text} Ask for a nearer one, or use a model with such cases.")
            if rarity > _RARE:
                notes.append(f"{text} The shapes are extrapolated, and may not be like such patients'.")
        return notes


def _drawn(count: int, aim: _Aim, make: Make) -> tuple[list[Sample], list[Sample]]:
    """The shapes to keep, and all that met the limits. A new draw takes the place of an invalid one."""
    fitting: list[Sample] = []
    tried, valid, patience = 0, 0, _PATIENCE * max(count, 5)
    while valid < count and tried < patience:
        if len(fitting) >= max(count, _PATIENCE) and valid < _HOPELESS * len(fitting):
            return fitting[:count], fitting[:count]
        fitting += filter(aim.is_met_by, aim.next(count - valid, make))
        tried, valid = tried + count - valid, sum(not sample.fault for sample in fitting)
    if len(fitting) < count:
        raise BadInput(f"Only {len(fitting)} of {tried} shapes had such measures. Widen their ranges.")
    spares = (sample for sample in fitting[count:] if not sample.fault)
    return [next(spares, sample) if sample.fault else sample for sample in fitting[:count]], fitting


def _account(kept: list[Sample], drawn: list[Sample]) -> Result:
    """What mending and redrawing did to the distribution."""
    after, before = (np.std([sample.coefficients[:3] for sample in group], axis=0) for group in (kept, drawn))
    shares = after / before if len(kept) > 1 else np.ones(len(after))
    mended, redrawn = [sample.mended for sample in kept if sample.mended], len(drawn) - len(kept)
    notes = [f"{len(mended)} of the shapes were mended, by at most {max(mended):.2g}."] if mended else []
    if redrawn:
        notes.append(
            f"{redrawn} of {len(drawn)} draws were no valid surface, and were drawn again. The first modes "
            f"keep {', '.join(f'{share:.0%}' for share in shares)} of their standard deviations"
            + (", so the shapes vary less than the model's cases." if shares.min() < _NARROWED else ".")
        )
    return {"mended": len(mended), "redrawn": redrawn, "spread_kept": shares, "notes": notes}


def _layer_of(sample: Sample, name: str, study: Study, sampler: Sampler) -> Layer:
    moves = lengths(sample.vertices - study.model.mean)
    layer = painted(name, Mesh(sample.vertices, sampler.mean.faces), displacement=moves)
    if sampler.rims:
        centres = [sample.vertices[rim].mean(axis=0) for rim in sampler.rims.values()]
        layer = layer.with_side(NamedEnds(tuple(sampler.rims), np.array(centres)))
    if not sample.fault and not sampler.excused.any():
        layer = layer.with_side(Untangled())
    return layer.in_millimetres(1.0) if study.unit else layer


@register(
    "Random Shapes",
    cohort=True,
    methods="{{ count }} shapes were drawn from the normal distribution of "
    "{{ 'one group of the cases' if group else 'the model' }}"
    "{{ ', within limits on their measures' if measures }}"
    "{% if mended %}, and {{ mended }} of them had folds or crossings mended{% endif %}."
    "{% if redrawn %} {{ redrawn }} more draws were no valid surface, and were left out.{% endif %}",
)
def generate_model_samples(
    doc: Document,
    *,
    count: Annotated[int, Range(1, 10_000)] = 5,
    seed: Seed = 0,
    model: InputFile = InputFile(""),
    measures: str = "",
    group: str = "",
    ascases: bool | Auto = "auto",
) -> Result:
    """Add random shapes from the model's normal distribution, each with no fold or crossing.

    A small fault is mended, and a shape with a large one is drawn again. A vessel's open ends are made flat.

    Args:
        count: How many.
        seed: The same seed gives the same shapes.
        model: The model file. Empty for the model last built or loaded.
        measures: Ranges that the shapes must lie in, such as "ascending_diameter=45..55, tortuosity<2".
        group: Draw like one group of the model's cases, as VALUE or COLUMN=VALUE of their table.
        ascases: Make the shapes the cohort that later filters work on, and hide the other cases. Auto does
            so when a model file is the input of a run.

    Returns:
        `mesh_ids`; their `coefficients` in standard deviations; how many were `mended` and `redrawn`;
        `spread_kept`, the share of the first three modes' standard deviations that redrawing left; and
        `notes`. Each shape has its `coefficient_1`, …, its measures, and `mended_by`, the largest move.
    """
    study = study_in(doc, model)
    sampler, normal = Sampler(study), distribution_of(group, doc, study)
    aim = _Aim(limits_in(measures, sampler.measures(sampler.mean)), len(normal.axes), seed)
    shapes_of = partial(doc.map, sampler, task="Drawing shapes")

    def make(draws: Floats) -> list[Sample]:
        return shapes_of(normal(draws))

    notes = aim.explore(make)
    kept, drawn = _drawn(count, aim, make)
    if sampler.excused.any():
        notes.append("The model's mean has sharp folds or crossings of its own, which the shapes may share.")
    if ascases == "auto":
        ascases = bool(doc.ids and doc.current.find(Study))
    for mesh_id, layer in doc.cohort(at_least=0).items() if ascases else ():
        doc[mesh_id] = replace(layer, visible=False)
    ids = []
    for number, sample in enumerate(kept, 1):
        layer = _layer_of(sample, f"sample_{number}", study, sampler)
        ids.append(doc.add(replace(layer, case=layer.name) if ascases else layer))
        coefficients = {f"coefficient_{mode}": x for mode, x in enumerate(sample.coefficients, 1)}
        doc.note(layer, **sample.measures, mended_by=sample.mended, **coefficients)
        doc.doubt(layer, *filter(None, [sample.fault]))
    account = _account(kept, drawn)
    coefficients_kept = np.array([sample.coefficients for sample in kept])
    return {"mesh_ids": ids, "coefficients": coefficients_kept, **account, "notes": account["notes"] + notes}
