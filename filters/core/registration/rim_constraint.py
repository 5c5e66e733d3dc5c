"""Keeps the vertices of paired rims on the target's rims, in order and spaced as they were."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapefilters.core.arrays import Floats, Indices
from shapefilters.core.backends.backend import Array, FlowBackend
from shapefilters.core.backends.stacks import Stack, joined
from shapefilters.core.registration.levels import Level
from shapefilters.core.registration.membrane import Membrane
from shapefilters.core.registration.pairing import Pairing
from shapefilters.core.registration.surface import PreparedMesh
from shapefilters.core.transform import transform

_SAMPLES = 1024  # Points at even steps that stand for a rim.
_CHORD = _SAMPLES // 32  # Tangents are taken over so many samples to each side, so a ragged rim does not jam.


def rim_members(level: Level, rims: list[int]) -> Indices:
    """The vertices of a level that lie on some rims."""
    return np.flatnonzero(np.isin(level.rim, rims))


def _curves(surface: PreparedMesh, rims: list[int]) -> np.ndarray:
    """(k, _SAMPLES, 3) points at even steps along some rims."""
    curves = np.empty((len(rims), _SAMPLES, 3))
    for curve, rim in zip(curves, (surface.rims[k] for k in rims), strict=True):
        for axis, values in enumerate(surface.mesh.vertices[rim.vertices].T):
            curve[:, axis] = np.interp(np.arange(_SAMPLES) / _SAMPLES, rim.along, values, period=1)
    return curves


class RimCurves(NamedTuple):
    """The paired rims of one target, in the source's frame."""

    table: Floats  # (k, _SAMPLES, 6) points and tangents
    turns: Floats  # (k,) the sample at which each of the source's rims fits best

    @classmethod
    def of(cls, source: PreparedMesh, pairing: Pairing) -> "RimCurves":
        curves = _curves(pairing.target, [b for _, b in pairing.rims])
        curves = transform(np.linalg.inv(pairing.matrix), curves)
        tangents = (np.roll(curves, -_CHORD, axis=1) - np.roll(curves, _CHORD, axis=1)) / (2 * _CHORD)
        own = np.fft.rfft(_curves(source, [a for a, _ in pairing.rims]), axis=1)
        spectra = (np.fft.rfft(curves, axis=1) * own.conj()).sum(axis=2)  # Of the agreement at every turn.
        return cls(np.dstack([curves, tangents]), np.fft.irfft(spectra).argmax(axis=1).astype(float))


class RimConstraint:
    """A paired rim can only turn as a whole along the target's. All cases pair the same of the source's."""

    def __init__(
        self, source: PreparedMesh, rims: list[int], curves: Sequence[RimCurves], backend: FlowBackend
    ) -> None:
        self._backend, self._rims = backend, rims
        self._along = np.zeros(len(source.mesh.vertices))
        for k in rims:
            self._along[source.rims[k].vertices] = source.rims[k].along * _SAMPLES
        self._rows = Stack([len(rims)] * len(curves), backend)
        self._table, self._turns = (joined(backend, parts) for parts in zip(*curves, strict=True))

    def take(self, membrane: Membrane, rows: Stack) -> None:
        """Go on with a level's rim vertices. They are then the `members`, which belong at `places`."""
        level, rest = membrane.level, membrane.rest
        backend, members, cases = self._backend, rim_members(level, self._rims), rows.cases
        self.members = rows.indices([members] * cases)
        self._which = self._rows.indices([np.searchsorted(self._rims, level.rim[members])] * cases)
        self._by_rim = backend.array((level.rim[members, None] == np.array(self._rims, int)).astype(float))
        self._start = joined(backend, [self._along[level.origin[members]]] * cases)
        self._average = backend.operator(rest.average[members])
        self._bias = joined(backend, [rest.bias[members]] * cases)
        self._state = self._read()
        self.places, self._tangents = self._state[:, :3], self._state[:, 3:]

    def _read(self) -> Array:
        position = self._start + self._turns[self._which]
        sample = self._backend.floor(position)
        before, after = (self._table[self._which, k % _SAMPLES] for k in (sample, sample + 1))
        return before + (position - sample)[:, None] * (after - before)

    def _sums(self, values: Array) -> Array:
        """Over the members of each rim."""
        return (values.sum(1).reshape(self._rows.cases, len(self._by_rim)) @ self._by_rim).ravel()

    def constrain(self, points: Array, pull: Array) -> None:
        """Turn each rim toward where its members would lie among their neighbours, and set their pull."""
        if self._rims:
            lead = self._sums(self._tangents * (self._average(points) - self._bias - self.places))
            self._turns += lead / (self._sums(self._tangents * self._tangents) + np.finfo(float).tiny)
            self._state[:] = self._read()
        pull[self.members] = self.places - points[self.members]
