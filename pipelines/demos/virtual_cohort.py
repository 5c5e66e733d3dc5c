"""A small model of generated aortas. Its cases are bent and widened copies of one wall, which correspond."""

from pathlib import Path

import numpy as np

from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.procrustes.generalised import superimpose
from shapefilters.core.statistics.pca import fit_model
from shapefilters.core.transform import transform
from shapefilters.core.vessels.aorta import USUAL_BRANCHES
from shapefilters.io.models import Study, write_model
from shapefilters.pipelines.demos._aortas import GeneratedAorta


def aorta_model(cases: int = 12, vertices: int = 4000) -> Study:
    """The first half of its cases have a wide ascending aorta."""
    aorta, rng = GeneratedAorta(voxel=1.6), np.random.default_rng(0)
    wall = remesh(aorta.mesh(), vertices)
    positions = aorta.trunk.project(wall.vertices)[0]
    ascending = np.exp(-(((positions - 30) / 25) ** 2))[:, None] * (
        wall.vertices - aorta.trunk.point_at(positions)
    )
    shapes = []
    for case in range(cases):
        points = wall.vertices + (0.4 * (case < cases / 2) + rng.normal(0, 0.06)) * ascending
        sway = np.sin(points @ rng.normal(0, 0.015, (3, 3)) + rng.uniform(0, 6, 3)) @ rng.normal(0, 2, (3, 3))
        shapes.append(points * rng.normal(1, 0.05, 3) + sway)
    aligned = np.array(list(map(transform, superimpose(shapes).matrices, shapes)))
    centres = [aorta.trunk.points[0], *(tube.points[-1] for tube in (aorta.trunk, *aorta.branches))]
    ends = NamedEnds(("inlet", "descending", *USUAL_BRANCHES), np.array(centres))
    names = tuple(f"case_{case + 1}" for case in range(cases))
    return Study(fit_model(aligned, wall.faces), names, "mm", template=wall.vertices, ends=ends)


def write_inputs(folder: Path) -> list[Path]:
    write_model(folder / "model.h5", aorta_model())
    return [folder / "model.h5"]
