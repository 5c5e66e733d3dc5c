"""A small registration by each method, in which a back end must repeat the CPU's result.

Drivers, torch and Triton come in more versions than can be tested, and a wrong fit would look plausible.
"""

import numpy as np

from shapefilters.core.arrays import Points
from shapefilters.core.backends.backend import FullBackend
from shapefilters.core.backends.cpu import Cpu
from shapefilters.core.mesh import Mesh
from shapefilters.core.registration.flow import Flow
from shapefilters.core.registration.pairing import Pairing
from shapefilters.core.registration.published import Published
from shapefilters.core.registration.settings import PublishedSettings, Scale, Settings, Stage
from shapefilters.core.registration.surface import PreparedMesh, prepare

_STEPS = 4  # Enough for a recorded step to be replayed twice.
_AROUND, _RINGS = 36, (60, 11, 14)  # The source is large enough to be solved in blocks.


def _tube(rings: int) -> PreparedMesh:
    """An open tube without symmetry, so that no two matches tie."""
    z, angle = np.meshgrid(np.linspace(0, 6, rings), np.arange(_AROUND) * 2 * np.pi / _AROUND, indexing="ij")
    radii = 1 + 0.1 * np.sin(z + angle + rings) + 0.05 * np.sin(2.3 * z - 2 * angle)
    vertices = np.column_stack([x.ravel() for x in (radii * np.cos(angle), radii * np.sin(angle), z)])
    grid = np.arange(len(vertices)).reshape(rings, _AROUND)
    onward = np.roll(grid, -1, axis=1)
    faces = np.stack([grid[:-1], onward[:-1], onward[1:], grid[:-1], onward[1:], grid[1:]], axis=-1)
    return prepare(Mesh(vertices, faces.reshape(-1, 3)))


def _fits(backend: FullBackend, source: PreparedMesh, pairings: list[Pairing]) -> list[Points]:
    flow = Flow(source, Settings((Stage(0, 3.0, steps=_STEPS, search=2, normals=0.1),)), backend)
    published = Published(source, PublishedSettings((Scale(np.inf, 10, 0.02, _STEPS),)), backend)
    batches = [flow.request(pairing, 1.0) for pairing in pairings], [published.request(p) for p in pairings]
    return [points for batch in batches for points, _ in batch[0].answer([r.question for r in batch])]


def repeats_the_cpu(backend: FullBackend) -> bool:
    source, *targets = map(_tube, _RINGS)

    def lower_first(surface: PreparedMesh) -> list[int]:
        return sorted(range(2), key=lambda k: surface.rims[k].centre[2])

    pairings = [
        Pairing(target, np.eye(4), sorted(zip(lower_first(source), lower_first(target), strict=True)))
        for target in targets
    ]
    return np.allclose(_fits(backend, source, pairings), _fits(Cpu(), source, pairings), rtol=0, atol=1e-8)
