"""Arches whose faces carry FDI numbers, and what treatment, growth and a new scan do to them."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.search import Tree
from shapefilters.core.transform import compose, transform
from shapefilters.pipelines.demos._arches import generate_arch
from tests.data import DATA

# The labelled arches of MeshSegNet (MIT licence). Every fitted number comes from the first half.
FITTED = [f"{jaw}_{n:02}" for jaw in ("upper", "lower") for n in (1, 3, 5, 9, 21, 22, 24, 25)]
HELD_OUT = [f"{jaw}_{n:02}" for jaw in ("upper", "lower") for n in (2, 4, 6, 7, 8, 10, 23, 26)]
# The labels count the crowns along the arch. In four arches, that is not their place from the midline, so
# there the places are model-labelled. They are negative on the side where the count starts.
_PLACES = (-7, -6, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 6, 7)
IRREGULAR = {
    "upper_02": (-8, -7, -6, -5, -3, -2, -1, 1, 2, 3, 5, 6, 7, 8),
    "upper_23": (-7, -6, -4, -3, -2, -1, 1, 2, 3, 4, 5, 6, 7, 8),
    "lower_07": (-8, -7, -6, -5, -3, -2, -1, 1, 2, 3, 5, 6, 7, 8),
    "lower_08": (-8, *_PLACES, 8),
}


@dataclass(frozen=True, eq=False)
class Labelled:
    """In mm, with x across, y to the front and z toward the bite, from the tips of the front teeth."""

    mesh: Mesh
    teeth: np.ndarray  # Each face's FDI number, and 0 on the gum.

    @cached_property
    def centres(self):
        mesh = self.mesh
        numbers = [int(n) for n in np.unique(self.teeth) if n and mesh.face_areas @ (self.teeth == n) > 5]
        return {n: np.average(mesh.face_centres, 0, mesh.face_areas * (self.teeth == n)) for n in numbers}

    @cached_property
    def at_vertices(self):
        """The number that most of each vertex's faces have."""
        votes = sparse.coo_array(
            (np.ones(self.mesh.faces.size), (self.mesh.faces.ravel(), self.teeth.repeat(3)))
        )
        return votes.toarray().argmax(axis=1)

    @property
    def upper(self):
        return self.teeth.max() // 10 in (1, 2, 5, 6)

    def at(self, *places):
        """The numbers of the teeth in these places, from −x to +x."""
        return sorted((n for n in self.centres if n % 10 in places), key=lambda n: self.centres[n][0])

    def with_vertices(self, vertices):
        return replace(self, mesh=self.mesh.with_vertices(vertices))

    def transformed(self, matrix):
        return self.with_vertices(transform(matrix, self.mesh.vertices))

    def part(self, faces):
        return Labelled(self.mesh.submesh(faces)[0], self.teeth[faces])

    def rescanned(self, vertices):
        mesh = remesh(self.mesh, vertices)
        return Labelled(mesh, self.teeth[Tree(self.mesh).nearest(mesh.face_centres).index])

    def noisy(self, rng, noise=0.03):
        return self.with_vertices(self.mesh.vertices + rng.normal(0, noise, self.mesh.vertices.shape))

    def _membrane(self, values, free):
        """The values, with those of the free vertices replaced by the smoothest that meet the rest."""
        links, values = self.mesh.graph()[free], values.copy()
        system = sparse.diags_array(links.sum(axis=1) + 1e-6) - links[:, free]
        values[free] = spsolve(system.tocsc(), links[:, ~free] @ values[~free] + 1e-6 * values[free])
        return values

    def moved(self, motions):
        """Each crown under its own 4×4 matrix. The gum within 4 mm of any crown follows."""
        vertices, own = self.mesh.vertices, self.at_vertices
        shifts = np.zeros_like(vertices)
        for number, motion in motions.items():
            shifts[own == number] = transform(motion, vertices[own == number]) - vertices[own == number]
        near = Tree(vertices[own > 0]).nearest(vertices, within=4).index >= 0
        return self.with_vertices(vertices + self._membrane(shifts, near & (own == 0)))

    def motion(self, number, shift=(0, 0, 0), turn=(0, 0, 0), size=1.0):
        """The matrix that turns a crown about its centre, by a rotation vector in degrees, and shifts it."""
        linear, centre = size * Rotation.from_rotvec(turn, degrees=True).as_matrix(), self.centres[number]
        return compose(linear, centre + shift - linear @ centre)

    def without(self, numbers):
        """Gum spans the places of these crowns."""
        vertices = self._membrane(self.mesh.vertices, np.isin(self.at_vertices, numbers))
        return Labelled(
            self.mesh.with_vertices(vertices), np.where(np.isin(self.teeth, numbers), 0, self.teeth)
        )

    def erupting(self, number, depth):
        """One crown lies so much deeper, and the gum covers all but its top."""
        own, gum = self.at_vertices == number, self.without([number]).mesh.vertices
        lowered = self.mesh.vertices - np.outer(own, [0, 0, depth])
        level = gum[own][Tree(gum[own] * [1, 1, 0]).nearest(lowered * [1, 1, 0]).index, 2]
        covered = own & (lowered[:, 2] < level)
        hidden = covered[self.mesh.faces].sum(axis=1) > 1
        return Labelled(
            self.mesh.with_vertices(self._membrane(lowered, covered)), np.where(hidden, 0, self.teeth)
        )


@cache
def real(name):
    """One of the labelled arches, in a frame that comes from its labels alone."""
    import pyvista

    scan = pyvista.read(DATA / f"dental/arches/{name}.vtp").clean()
    mesh, labels = Mesh(scan.points, scan.regular_faces), np.ravel(scan["Label"]).astype(int)
    centres = Labelled(mesh, labels).centres
    places = IRREGULAR.get(name, _PLACES)
    at = {place: centres[label] for label, place in enumerate(places, 1) if abs(place) <= 6}
    crowns, front = np.array(list(at.values())), (at[-1] + at[1]) / 2
    up = np.linalg.svd(crowns - crowns.mean(axis=0))[2][2]
    up *= np.sign(up @ (mesh.face_areas @ mesh.face_normals))
    across = np.cross(front - crowns[[0, -1]].mean(axis=0), up)
    across /= np.linalg.norm(across)
    axes = np.array([across, np.cross(up, across), up])
    mesh = mesh.transformed(compose(axes, -axes @ front - [0, 3, 0]))
    mesh = mesh.with_vertices(mesh.vertices - [0, 0, np.quantile(mesh.face_centres[labels > 0, 2], 0.99)])
    quadrants = (10, 20) if name.startswith("upper") else (30, 40)
    first, second = quadrants if across @ (crowns[-1] - crowns[0]) > 0 else quadrants[::-1]
    numbers = [abs(place) + (first if place < 0 else second) for place in places]
    return Labelled(mesh, np.array([0, *numbers])[labels])


@cache
def made(seed, dentition="mixed", **options):
    """A generated upper arch."""
    arch = generate_arch(seed, dentition, **options)
    return Labelled(arch.mesh, arch.teeth)


def split(arch, gap, *, tip=0.0, fan=0.0, at=0.0, shares=(0.5, 0.5), width=3.0):
    """The halves `gap` apart, and tipped and fanned out by so many degrees. The tissue at x = `at` gives."""
    vertices, own, pivot = arch.mesh.vertices, arch.at_vertices, np.array([0, -28.0, -18.0])
    right = np.clip(0.5 + (vertices[:, 0] - at) / (2 * width), 0, 1)
    for number, centre in arch.centres.items():
        right[own == number] = centre[0] > at
    right = arch._membrane(right, (own == 0) & (Tree(vertices[own > 0]).nearest(vertices).distance < 1.5))
    halves = [
        Rotation.from_rotvec(2 * side * share * np.array([0, tip, -fan]), degrees=True).apply(
            vertices - pivot
        )
        + pivot
        + [side * share * gap, 0, 0]
        for side, share in zip((-1, 1), shares, strict=True)
    ]
    return arch.with_vertices(halves[0] + right[:, None] * (halves[1] - halves[0]))


def extracted(arch, numbers, closed=1.0, forward=0.4):
    """The teeth are gone, and this share of each gap is closed, so much of it from behind."""
    motions = {}
    for number in numbers:
        side = {n % 10: n for n in arch.centres if n // 10 % 4 == number // 10 % 4}
        place = number % 10
        ahead, behind = max(p for p in side if p < place), min(p for p in side if p > place)
        way = closed * (arch.centres[side[ahead]] - arch.centres[side[behind]]) * [0.46, 0.46, 0]
        for other, n in side.items():
            share = forward if other > place else (forward - 1) * np.array([min(other / 3, 1) ** 3, 1, 1])
            motions[n] = arch.motion(n, share * way)
    arch = arch.without(numbers)
    return arch.moved({n: motion for n, motion in motions.items() if n not in numbers})
