"""Before-and-after pairs with a known truth, simulated from real scans and from generated arches."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from shapefilters.core.dental.cast import prepare_cast
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.mesh.repair import drop_debris, repair
from shapefilters.core.search import Tree
from shapefilters.core.search.signed import signed_distances
from shapefilters.core.transform import compose, transform
from shapefilters.document import Document
from shapefilters.io.meshes import read_mesh
from shapefilters.layers import Layer
from shapefilters.pipelines.demos._arches import generate_arch, on_base, parted
from shapefilters.registry import filters
from tests.data import DATA
from tests.shapes import random_pose

NOISE = 0.05
BASES = ("none", "walls", "ledge", "plinth", "skirt", "open")


@dataclass(frozen=True)
class Patient:
    """An open scan in the anatomical frame, with (2, teeth, 3) crown centres from the midline back."""

    mesh: Mesh
    crowns: np.ndarray
    shares: np.ndarray  # Each vertex's share of the anatomy: none on plaster.
    numbered: bool = True  # Whether no crown is skipped, so that the third is the canine.


@dataclass(frozen=True)
class Pair:
    before: Mesh
    after: Mesh
    poses: tuple  # Of each scan, from the patient's frame.
    expansion: float  # In percent; NaN if the change is not affine.
    move: object  # The true change, as a function of points in the patient's frame.

    def width_change(self, left_and_right):
        return float(
            np.diff([np.linalg.norm(p[0] - p[1]) for p in (left_and_right, self.move(left_and_right))])[0]
        )


@cache
def generated(seed):
    arch = generate_arch(seed, ("mixed", "permanent", "primary")[seed % 3], palate=seed % 4 != 3)
    return Patient(arch.mesh, arch.crowns, arch.mesh.weights)


@cache
def real_arch():
    """The labelled scan. Its frame comes from the labels alone."""
    import pyvista

    data = pyvista.read(DATA / "dental/upper_arch.vtp")
    mesh, labels = Mesh(data.points, data.regular_faces), data["Label"]
    centre = {
        n: np.average(mesh.face_centres[labels == n], 0, mesh.face_areas[labels == n]) for n in range(2, 16)
    }
    crowns = np.array([[centre[n] for n in side] for side in (range(8, 1, -1), range(9, 16))])
    x = (crowns[1] - crowns[0]).sum(axis=0)
    z = np.cross(x, (crowns[:, 0] - crowns[:, 5]).sum(axis=0))
    axes = np.array([axis / np.linalg.norm(axis) for axis in (x, np.cross(z, x), z)])
    frame = compose(axes, -axes @ crowns[:, 0].mean(axis=0) + [0, -3, -3])
    frame[0, 3] -= transform(frame, crowns)[..., 0].mean()
    mesh = drop_debris(repair(mesh.transformed(frame)), 1.0)
    return Patient(mesh, transform(frame, crowns), mesh.weights)


@cache
def real_cast():
    """The plaster cast without its floor and walls. It has no labels, so its frame is the one found on it."""
    mesh = read_mesh(DATA / "dental/upper_cast_with_base.ply")
    cast = prepare_cast(mesh)
    mesh = mesh.transformed(cast.frame)
    anatomy = Tree(mesh.submesh(cast.anatomy)[0].vertices)
    floor = mesh.face_normals[mesh.face_areas.argmax()]
    x, y, _ = mesh.face_centres.T
    top = (mesh.face_normals @ floor < 0.99) & ((x / 28) ** 2 + ((y + 32) / 37) ** 2 < 1) & (y > -42)
    mesh = drop_debris(repair(mesh.submesh(top)[0]), 1.0)
    sides = [mesh.vertices[(side * mesh.vertices[:, 0] > 10)] for side in (-1, 1)]
    crowns = np.array([[side[side[:, 2].argmax()] - [0, 0, 4]] for side in sides])
    shares = mesh.weights * (anatomy.nearest(mesh.vertices).distance == 0)
    return Patient(mesh, crowns, shares / shares.sum(), numbered=False)


def sunk(mesh, centre, share):
    """The mesh with one crown lowered toward a membrane over its neck: shed at 1, and erupting below that."""
    offsets = mesh.vertices - centre
    free = (np.hypot(*offsets[:, :2].T) < 5) & (offsets[:, 2] > -4.5) & ~mesh.on_rim
    graph = mesh.graph()[free]
    laplacian = sparse.diags_array(graph.sum(axis=1) + 1e-9) - graph[:, free]
    vertices = mesh.vertices.copy()
    vertices[free] += share * (spsolve(laplacian.tocsc(), graph[:, ~free] @ vertices[~free]) - vertices[free])
    return mesh.with_vertices(vertices)


def trimmed(mesh, rng):
    """The mesh cut by two random planes, at the gum and at the back, each taking up to 8% of it."""
    heights = [mesh.face_centres @ (axis + rng.normal(0, 0.08, 3)) for axis in np.eye(3)[1:]]
    kept = np.all([h > np.quantile(h, rng.uniform(0, 0.08)) for h in heights], axis=0)
    return mesh.submesh(kept)[0]


def based(mesh, kind, rng):
    if kind == "none":
        return mesh
    flare = {"ledge": rng.uniform(3, 8), "skirt": rng.uniform(12, 18), "open": 4.0}.get(kind, 0.0)
    depth = 0.5 if kind == "skirt" else rng.uniform(2, 12)
    mesh = on_base(mesh, depth, flare=flare, closed=kind not in ("skirt", "open", "plinth"))
    if kind != "plinth":
        return mesh
    import trimesh

    low, high, sides = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0), rng.choice([4, 7, 64])
    block = trimesh.creation.cylinder(rng.uniform(48, 55), 12, sections=sides)
    corners = block.vertices + np.append((low + high)[:2] / 2, low[2] - 5)
    return Mesh(
        np.vstack([mesh.vertices, corners]), np.vstack([mesh.faces, block.faces + len(mesh.vertices)])
    )


def scanned(mesh, rng, base="none", vertices=40_000):
    """Another scan of a surface, with its own trim, mesh, base, noise and pose; and that pose."""
    mesh = drop_debris(repair(trimmed(mesh, rng)), 0.05)
    mesh = based(remesh(mesh, int(vertices * rng.uniform(0.9, 1.1))), base, rng)
    pose = random_pose(rng.integers(1 << 30), 50)
    return mesh.with_vertices(
        transform(pose, mesh.vertices + rng.normal(0, NOISE, mesh.vertices.shape))
    ), pose


def _growth(patient, rng):
    """A smooth displacement of 1 mm RMS, with waves 25 to 60 mm long, and no affine part over the anatomy."""
    mesh = patient.mesh
    waves = rng.normal(size=(3, 20))
    waves *= 2 * np.pi / rng.uniform(25, 60, 20) / np.linalg.norm(waves, axis=0)
    phases, amplitudes, root = (
        rng.uniform(0, 2 * np.pi, 20),
        rng.normal(size=(20, 3)),
        patient.shares[:, None] ** 0.5,
    )

    def wavy(points):
        return np.sin(points @ waves + phases) @ amplitudes

    def padded(points):
        return np.column_stack([points, np.ones(len(points))])

    affine = np.linalg.lstsq(root * padded(mesh.vertices), root * wavy(mesh.vertices))[0]
    size = np.linalg.norm(root * (wavy(mesh.vertices) - padded(mesh.vertices) @ affine))
    return lambda points: (wavy(points) - padded(points) @ affine) / size


def simulate(patient, kind, seed, *, bases=("none", "none"), vertices=40_000, stretch=None):
    """A pair of the kind "same", "affine", "grown" or "parted"."""
    rng = np.random.default_rng(seed)
    across = rng.uniform(0, 0.25) if stretch is None else stretch
    stretches = 1 + np.array([across, *rng.uniform(-0.03, 0.05, 2)]) * (kind != "same")
    before = after = patient.mesh
    teeth = rng.permutation(patient.crowns.reshape(-1, 3))
    opening, tipping, amount = rng.uniform(2, 8), np.radians(rng.uniform(0, 6)), 0.0
    growth = _growth(patient, rng)

    def move(points):
        return (
            parted(points, opening, tipping)
            if kind == "parted"
            else (points + amount * growth(points)) * stretches
        )

    if kind in ("affine", "grown"):
        after = sunk(after, teeth[0], 1.0)
    if kind == "grown":
        before = sunk(before, teeth[1], 1.0)
        for centre in teeth[2:4]:
            before = sunk(before, centre, 0.5)
        amount = 1.0
        for _ in range(3):  # Until the true affine map leaves a mean error of 0.7 mm.
            errors = signed_distances(
                before.vertices[::20] * stretches, after.with_vertices(move(after.vertices))
            )
            amount *= 0.7 / np.nanmean(np.abs(errors))
    first, first_pose = scanned(before, rng, bases[0], vertices)
    second, second_pose = scanned(after.with_vertices(move(after.vertices)), rng, bases[1], vertices)
    return Pair(
        first,
        second,
        (first_pose, second_pose),
        np.nan if kind == "parted" else 100 * (stretches[0] - 1),
        move,
    )


def _layer(name, mesh, picked):
    """The picked points may be a mapping from their labels."""
    if isinstance(picked, dict):
        return Layer(name, mesh, landmarks=np.array(list(picked.values())), landmark_labels=tuple(picked))
    return Layer(name, mesh, landmarks=picked)


def compared(before, after, *, landmarks=(None, None), **options):
    """The result of `get_palatal_expansion` on two meshes, with its status and reason; and its document."""
    meshes = zip(("before", "after"), (before, after), landmarks, strict=True)
    doc = Document(dict(enumerate(_layer(*own) for own in meshes)))
    return doc.with_findings(filters()["get_palatal_expansion"](doc, options), cohort=False), doc


def measured(before, after, **options):
    return compared(before, after, **options)[0]


def named(mesh, landmarks=None):
    """The result of `compute_scalar_by_tooth_number` on a mesh, with its status and reason."""
    doc = Document({0: _layer("scan", mesh, landmarks)})
    return doc.with_findings(filters()["compute_scalar_by_tooth_number"](doc, {}), cohort=False)
