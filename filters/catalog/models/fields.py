"""The mean and the spread of the inputs' own values per vertex."""

from collections.abc import Iterator

import numpy as np

from shapefilters.catalog.models.corresponded import Corresponded
from shapefilters.core.arrays import Floats
from shapefilters.core.colors import diverging, sequential
from shapefilters.core.mesh import Mesh
from shapefilters.layers import Layer


def _map(name: str, mesh: Mesh, values: Floats, counts: Floats) -> Layer:
    low, high = np.nanmin(values), np.nanmax(values)
    colors = diverging(values) if low < 0 < high else sequential(values - low)
    return Layer(name, mesh, scalars={name: values, "cases": counts}, colors=colors)


def field_maps(cohort: Corresponded) -> Iterator[Layer]:
    """For each field, the mean shape with its mean, and with its SD, over the cases that have a value."""
    layers, mesh = cohort.layers.values(), cohort.mean
    nothing = np.full(len(mesh.vertices), np.nan)
    for name in dict.fromkeys(name for layer in layers for name in layer.fields):
        columns = np.array([layer.fields.get(name, nothing) for layer in layers])
        unknown = ~np.isfinite(columns) | (False if cohort.observed is None else ~cohort.observed)
        values, counts = np.ma.array(columns, mask=unknown), (~unknown).sum(axis=0).astype(float)
        for title, found in ("mean", values.mean(axis=0)), ("sd", values.std(axis=0, ddof=1)):
            if found.count():
                yield _map(f"{name}_{title}", mesh, found.filled(np.nan), counts)
