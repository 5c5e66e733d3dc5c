"""Generated shapes that need nothing beyond the core's own libraries, for a bare GPU machine."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from shapefilters.core.arrays import normalised
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.mesh.repair import repair
from shapefilters.core.transform import compose

ALONG, AROUND = 330, 96


def quads(grid):
    """The triangles of a grid of vertices whose rows are closed rings."""
    a, b, c, d = grid[:-1], np.roll(grid, -1, 1)[:-1], np.roll(grid, -1, 1)[1:], grid[1:]
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


def random_pose(seed, distance=10.0):
    rng = np.random.default_rng(seed)
    return compose(Rotation.random(random_state=rng).as_matrix(), rng.normal(0, distance, 3))


def lump(seed, count=3000):
    """A closed, lumpy ellipsoid, with its vertices on a spiral."""
    rng, heights = np.random.default_rng(seed), (np.arange(count) + 0.5) / count * 2 - 1
    angles, spans = np.arange(count) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - heights**2)
    ball = np.column_stack([spans * np.cos(angles), spans * np.sin(angles), heights])
    ball = Rotation.random(random_state=rng).apply(ball)
    waves = rng.normal([[3, 1, 0], [-1, 4, 2], [2, -2, 5], [0, 3, -3]], 0.3)
    lumps = np.sin(ball @ waves.T + np.arange(4)).mean(axis=1, keepdims=True)
    return repair(Mesh(ball * (1 + 0.3 * lumps) * [1.5, 1.0, 0.7], ConvexHull(ball).simplices))


def _with_branch(mesh, foot, direction, radius, length):
    """A hole around a vertex, with its rim drawn out into a tube."""
    mesh = repair(mesh.submesh(np.linalg.norm(mesh.face_centres - foot, axis=1) > 1.5 * radius)[0])
    rim = min(mesh.rims, key=lambda rim: np.linalg.norm(mesh.vertices[rim].mean(axis=0) - foot))
    spokes, heights = mesh.vertices[rim] - foot, np.arange(0.6, length, 0.6)[:, None, None]
    circle = radius * normalised(spokes - np.outer(spokes @ direction, direction))
    rings = foot + heights * direction + circle + np.exp(-heights / 1.5) * (spokes - circle)
    grid = np.vstack([rim, len(mesh.vertices) + np.arange(rings[..., 0].size).reshape(-1, len(rim))])
    return repair(Mesh(np.vstack([mesh.vertices, *rings]), np.vstack([mesh.faces, quads(grid)])))


def arch(seed, count=20_000, branches=3):
    """An aortic arch in mm, with an inlet, an outlet and its branches."""
    rng, t = np.random.default_rng(seed), np.linspace(0, 1, ALONG)
    turned = np.clip((t - 0.15) / 0.45, 0, 1) * np.pi + 0.25 * rng.normal() * np.maximum(t - 0.6, 0)
    sway = 0.15 * np.sin(5 * t + rng.normal(0, 0.5))
    ahead = normalised(np.column_stack([np.sin(turned), sway, np.cos(turned)]))
    centres = np.cumsum(ahead, axis=0) * rng.uniform(215, 275) / ALONG
    bulge = rng.uniform(-0.5, 6) * np.exp(-(((t - rng.uniform(0.08, 0.2)) / 0.09) ** 2))
    radii = (14 - 4 * t) * rng.uniform(0.9, 1.1) + bulge
    outward = normalised(np.cross(ahead, [0, 1, 0]))
    angles = (np.arange(AROUND) * 2 * np.pi / AROUND)[:, None, None]
    around = np.cos(angles) * outward + np.sin(angles) * np.cross(ahead, outward)
    points = (centres + radii[:, None] * around).transpose(1, 0, 2)
    mesh = Mesh(points.reshape(-1, 3), quads(np.arange(ALONG * AROUND).reshape(ALONG, AROUND)))
    for place, radius in [(0.3, 5.5), (0.375, 3.3), (0.44, 4.2)][:branches]:
        k = int((place + rng.uniform(-0.006, 0.006)) * ALONG)
        direction = normalised(outward[k] + rng.normal(0, 0.1, 3))
        mesh = _with_branch(mesh, points[k, 0], direction, radius * rng.uniform(0.9, 1.1), 18)
    links, inner, vertices = mesh.graph(), ~mesh.on_rim[:, None], mesh.vertices
    for _ in range(6):
        vertices = vertices + inner * (links @ vertices / links.sum(axis=1)[:, None] - vertices) / 2
    return remesh(mesh.with_vertices(vertices), count)
