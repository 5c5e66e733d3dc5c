"""Clinical measures, and the checks of a segmentation: python -m benchmarks.segmentations [PART...]

Each case goes through the steps of `aorta_ssm` up to its measures, with their defaults.
"""

import argparse
import itertools
import tempfile
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
import pyvista

from benchmarks import phantoms
from benchmarks.aorta_masks import Mask
from benchmarks.phantoms import BACK, UP
from benchmarks.spoilt_masks import BLEMISHES, FAULTS, shaved
from benchmarks.timing import row
from shapefilters.catalog.mesh.reading import read_layer
from shapefilters.catalog.mesh.segmentation_filters import unread
from shapefilters.catalog.vessels.aorta_layers import aorta_of
from shapefilters.catalog.vessels.vessel_layers import kept
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.vessels.profile import Profile
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document
from shapefilters.findings import Findings
from shapefilters.io.meshes.label_images import is_segmentation
from shapefilters.layers import Layer
from shapefilters.pipelines.plan import load_pipeline
from shapefilters.session.applying import apply_to_case
from tests.data import DATA
from tests.shapes import random_pose

AORTAS = DATA / "aorta"
REAL = ("real/segmented.ply", "masks/whole_5mm.nii.gz", "masks/dissection", "awkward/atlas_female.ply")
REAL += ("awkward/flow_mri.ply", "real/published_template.vtp")
ANEURYSMS = {
    "A sac on the descending aorta": lambda: phantoms.aorta(1).add_sac(70, 20 * BACK, 16),
    "A sac on the arch": lambda: phantoms.aorta(2).add_sac(22, 17 * (BACK + UP), 15),
    "A root aneurysm": lambda: phantoms.aorta(3, root=True, bulges=[(-122, 10, 20)]),
    "An aneurysm beyond the modelled stretch": lambda: phantoms.aorta(
        4, descending=260, bulges=[(200, 14, 36)]
    ),
}


def through(case, last="get_vessel_measures"):
    """The layer and the findings of a mesh or a file. The trunk is modelled, whatever the arch."""
    if isinstance(case, Path):
        layer = unread(case) if is_segmentation(case) else read_layer(case)
    else:
        layer = Layer("case", case)
    steps = [step for step in load_pipeline("aorta_ssm") if not step.cohort]
    steps = [
        replace(step, values={"trunkonly": True}) if "trunkonly" in step.parameter_names else step
        for step in steps[: [step.name for step in steps].index(last) + 1]
    ]
    doc, findings = Document({0: replace(layer, case="case")}), Findings()
    try:
        doc = apply_to_case(doc, steps, findings)
    except BadInput as error:
        findings.failure = str(error)
    return doc.current, findings


@cache
def walls():
    """Real walls in mm, with their anatomy."""
    paths = [*sorted((AORTAS / "trunks").iterdir())[5:], *(AORTAS / name for name in REAL)]
    layers = [through(path, "compute_matrix_by_aortic_anatomy")[0] for path in paths]
    return [(Wall.of(layer.world).mesh, aorta_of(layer)) for layer in layers]


def measured(mask, folder):
    mask.save(path := folder / "mask.nii.gz")
    return through(path)[1]


def section(surface, point, normal):
    """The diameter of the circle with the area of VTK's section around a point."""
    loop = surface.slice(normal=normal, origin=point).connectivity("closest", closest_point=point)
    a, b = (loop.points[loop.lines.reshape(-1, 3)[:, k]] - point for k in (1, 2))
    return np.sqrt(2 / np.pi * abs((np.cross(a, b) @ normal).sum()) / np.linalg.norm(normal))


def aneurysms(folder, seed):
    """Against sections at right angles to the true axis, every millimetre, away from the arch branches."""
    for what, make in ANEURYSMS.items():
        truth = make()
        mesh = Mesh(*phantoms.mesh(truth))
        surface, tangents = (
            pyvista.PolyData.from_regular_faces(mesh.vertices, mesh.faces),
            np.gradient(truth.centres, axis=0),
        )
        places = np.flatnonzero((truth.positions < -60) | (truth.positions > 12))[4:-4:2]
        true = max(section(surface, truth.centres[k], tangents[k]) for k in places)
        findings = through(mesh.transformed(random_pose(seed)))[1]
        found = findings.figures["diameter_max"]
        met = abs(found - true) <= 1 and findings.status == "ok"
        row(f"{what}: `diameter_max`", "within 1 mm", f"{found:.1f} mm for {true:.1f}", met)


def voxels(folder, seed):
    keys = [f"{part}_diameter{kind}" for part in ("ascending", "arch", "descending") for kind in ("", "_max")]
    gaps = []
    for k, wall in enumerate(walls()):
        fine, coarse = (measured(Mask(*wall, [size] * 3, seed + k + size), folder).figures for size in (1, 2))
        gaps.append([abs(fine[key] - coarse[key]) for key in ("diameter_max", "diameter_min", *keys)])
    gaps = np.array(gaps)
    for what, part in (("`diameter_max`", gaps[:, 0]), ("Seven other diameters", gaps[:, 1:])):
        found = f"{(part <= 0.5).sum()} of {part.size}; median {np.median(part):.2f}, worst {part.max():.2f}"
        row(
            f"{what} of {len(gaps)} aortas, as masks of 1 and 2 mm", "within 0.5 mm", found, part.max() <= 0.5
        )


def dissection(folder, seed):
    """Against TotalSegmentator's own masks of the two levels, which are thin discs."""
    profile = kept(through(AORTAS / "masks/dissection")[0], Profile)
    for level, name, k in (("annulus", "annulus_proper", 0), ("junction", "sinotubular_junction", 2)):
        image = nibabel.load(AORTAS / f"masks/dissection_levels/{name}.nii.gz")
        points = nibabel.affines.apply_affine(image.affine, np.argwhere(image.get_fdata())) * [-1, -1, 1]
        centre = points.mean(axis=0)
        spreads, axes = np.linalg.eigh(np.cov(points.T))
        true = 4 * np.prod(spreads[1:]) ** 0.25  # A disc's radius is twice its standard deviation.
        gap = abs((profile.course.trunk.point_at(getattr(profile.root, level)) - centre) @ axes[:, 0])
        found = profile.root.diameters[k]
        text = f"{gap:.1f} mm from its plane; {found:.1f} mm wide for {true:.1f}"
        row(f"The {level} of a dissection", "within 4 mm", text, max(gap, abs(found - true)) <= 4)


def spoilt(folder, seed, changes):
    """The findings on each real wall with each change, as ragged masks of 1.5 to 3 mm."""
    for k, (change, wall) in enumerate(itertools.product(changes, walls())):
        mask = Mask(*wall, [(2, 3, 1.5, 3)[k % 4]] * 3, seed + k)
        mask = mask.branchless() if k % 3 else mask
        if change in BLEMISHES or change is shaved:
            change(mask.ragged())
        else:
            change(mask)
            mask.ragged()
        yield change, measured(mask, folder)


def blemishes(folder, seed):
    found = list(spoilt(folder, seed, BLEMISHES))
    ok = sum(findings.status == "ok" for _, findings in found)
    what = "Whole aortas with steps, islands, bumps or a gap of 4 mm, `ok`"
    row(what, "95%", f"{ok} of {len(found)}", ok >= 0.95 * len(found))
    for change, findings in (pair for pair in found if pair[1].status != "ok"):
        print(f"  {change.__name__}: {findings.reason}")


def faults(folder, seed):
    passed, named = Counter(), Counter()
    for change, findings in spoilt(folder, seed, FAULTS):
        passed[change] += findings.status == "ok"
        named[change] += FAULTS[change] in findings.reason
    for change in FAULTS:
        text = f"{passed[change]} of {len(walls())}; the reason names it in {named[change]}"
        row(f"With the fault `{change.__name__}`, `ok`", "none", text, not passed[change])


PARTS = {part.__name__: part for part in (aneurysms, voxels, dissection, blemishes, faults)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=5000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.parts or PARTS:
            PARTS[name](Path(scratch), arguments.seed)
