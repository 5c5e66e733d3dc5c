"""Generated aortas that several tests share, and the steps that they take on them."""

from dataclasses import replace
from functools import cache

import numpy as np

from shapefilters.catalog.vessels.aorta_filters import meshing_clip_vessel_branches
from shapefilters.catalog.vessels.stretch_filters import CLIP_VALUES, get_aortic_clip_lengths
from shapefilters.core.arrays import lengths
from shapefilters.core.vessels.aorta import find_aorta
from shapefilters.core.vessels.tracing import trace_centerline
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document
from shapefilters.layers import Layer
from shapefilters.pipelines.demos._aortas import ARCHES, Swelling, Twig, random_aorta

USUAL = ARCHES[3]
CORONARIES = (Twig(-70, 2.0, 20, -10, 30), Twig(-68, 2.2, 22, 0, 150))
INTERCOSTALS = tuple(Twig(70 + 20 * k, 1.6, 14, 0, 40 * (-1) ** k) for k in range(5))
ABDOMINAL = (Twig(230, 4, 25, 0, 180), Twig(265, 3, 30, 0, 90), Twig(267, 3, 30, 0, -90))

# Each has a usual arch, and must pass without a doubt.
SOUND = {
    "open": {},
    "capped": {"ends": "capped"},
    "closed": {"ends": "closed"},
    "staircased": {"staircase": True},
    "coarse": {"voxel": 2.6},
    "ascending aneurysm": {"swellings": (Swelling(-62, 35, 20),), "width": 95, "height": 48, "ascending": 50},
    "capped root aneurysm": {"swellings": (Swelling(-55, 35, 18),), "ends": "capped"},
    "arch aneurysm": {"swellings": (Swelling(0, 30, 22),), "width": 100, "height": 50},
    "descending aneurysm": {"swellings": (Swelling(85, 35, 22),)},
    "saccular aneurysm": {"twigs": (*USUAL, Twig(55, 16, 3, 0)), "ends": "closed"},
    "coarctation": {"swellings": (Swelling(38, 1.8, 7),), "voxel": 1.0},
    "gothic": {"width": 52, "height": 48},
    "side branches": {"twigs": USUAL + CORONARIES + INTERCOSTALS, "voxel": 1.0},
    "ductus": {"twigs": (*USUAL, Twig(28, 3.5, 14, -20, 180))},
    "abdominal": {"twigs": USUAL + ABDOMINAL, "descending": 380},
    "forked": {"twigs": (replace(USUAL[0], fork=32, length=50), *USUAL[1:])},
    "stubs": {"twigs": tuple(replace(twig, length=9) for twig in USUAL), "ends": "capped"},
    "short ascending": {"ascending": 1},
    "short descending": {"ascending": 60, "descending": 20},
}


@cache
def generated(seed=0, **fixed):
    """An aorta's truth, and its mesh."""
    truth = random_aorta(seed, **{"voxel": 1.5, **fixed})
    return truth, truth.mesh()


def handed(seed, hand):
    """A wall whose limbs both bend out of the arch's plane: as a left arch's do at 1, and mirrored at −1."""
    _, mesh = generated(seed)
    x, y, z = mesh.vertices.T
    bent = mesh.with_vertices(np.column_stack([x, y - 0.4 * np.logaddexp(0, (10 - z) / 5) * 5, z]))
    return bent.transformed(np.diag([1.0, hand, 1, 1]))


@cache
def recognised(seed=0, **fixed):
    """An aorta's truth, its wall, and what was found in it."""
    truth, mesh = generated(seed, **fixed)
    wall = Wall.of(mesh)
    return truth, wall, find_aorta(wall, trace_centerline(wall))


def off_axis(points, tubes):
    """How far each point lies from the nearest of some tubes' axes, in local radii."""
    offsets = []
    for tube in tubes:
        positions = tube.project(points)[0]
        offsets.append(lengths(points - tube.point_at(positions)) / tube.radius_at(positions))
    return np.min(offsets, axis=0)


def document(*meshes, **fields):
    return Document(
        {i: Layer(f"case {i}", mesh, case=f"case {i}", **fields) for i, mesh in enumerate(meshes)}
    )


def reasons(doc):
    return " ".join(found.reason for found in doc.findings.values()).strip()


def clip_all(doc, **options):
    """The cohort's choice, and each case's result and status."""
    choice = get_aortic_clip_lengths(doc, **options)
    results = []
    for mesh_id in doc.ids:
        doc.current_id = mesh_id
        result = meshing_clip_vessel_branches(doc, **{name: choice[name] for name in CLIP_VALUES})
        found = doc.findings.get(doc.current.case)
        results.append(result | {"reason": found.reason if found else ""})
    return choice, results
