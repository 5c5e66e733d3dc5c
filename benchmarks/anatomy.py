"""Any arch, cut by its anatomy: python -m benchmarks.anatomy [PART...] [--folder KEPT]

Each part makes cohorts, runs `aorta_ssm` on them with its defaults, and prints its rows.
"""

import argparse
import itertools
import tempfile
from functools import cache
from pathlib import Path

import nibabel
import numpy as np

from benchmarks import phantoms
from benchmarks.aorta_masks import Mask
from benchmarks.timing import row
from shapefilters.catalog.mesh.reading import read_layer
from shapefilters.catalog.mesh.segmentation_filters import unread
from shapefilters.catalog.vessels.aorta_layers import aorta_of
from shapefilters.core.arrays import lengths
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.holes import rim_centre
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document
from shapefilters.io.meshes import read_mesh, write_mesh
from shapefilters.io.meshes.label_images import is_segmentation
from shapefilters.io.tables import write_table
from shapefilters.pipelines.plan import load_pipeline
from tests.commands import cases, command
from tests.data import DATA

AORTAS = DATA / "aorta"
HOSPITAL = {
    "a": {"seed": 1},
    "b": {"seed": 2},
    "root": {"seed": 3, "root": True},
    "no_branches": {"seed": 4, "branches": "none"},
    "bovine": {"seed": 5, "branches": "bovine"},
    "four": {"seed": 6, "branches": "four"},
    "stubs": {"seed": 11, "stubs": 4},
    "ascending_aneurysm": {"seed": 10, "bulges": [(-85, 18, 22)]},
}
COARSELY = "templatevertices=2500", "targetvertices=2500"  # So that 280 walls take minutes.


def write_walls(folder, walls, voxel=1.2):
    """Generate walls of known anatomy, by a program that shares nothing with ours."""
    for name, options in walls.items():
        if not (path := folder / f"{name}.ply").exists():
            write_mesh(path, Mesh(*phantoms.mesh(phantoms.aorta(**options), voxel)))
    return [folder / f"{name}.ply" for name in walls]


def run(out, inputs, *values, table=None):
    options = [f"--set={value}" for value in values]
    if table:
        write_table(out.with_suffix(".csv"), table)
        options += ["--metadata", out.with_suffix(".csv")]
    command("run", "aorta_ssm", *inputs, "-o", out, *options)
    return cases(out)


def all_ok(what, rows, share=1.0):
    good = [r for r in rows.values() if r["status"] == "ok"]
    target = "all" if share == 1 else f"{share:.0%}"
    row(f"{what}, `ok`", target, f"{len(good)} of {len(rows)}", len(good) >= share * len(rows))
    mean, folds = (max(float(r[key]) for r in good) for key in ("mean_distance", "folds"))
    row("Their worst fit", "0.03 mm, no fold", f"{mean:.3f} mm, {folds:.0f}", mean <= 0.03 and not folds)
    for name in (name for name, r in rows.items() if r["status"] != "ok"):
        print(f"  {name}: {rows[name]['reason']}")


def whole_aortas(folder):
    masks = [AORTAS / "masks" / name for name in ("dissection", "flow_mri.mha", "whole_5mm.nii.gz")]
    awkward = [path for path in sorted((AORTAS / "awkward").iterdir()) if path.stem != "flow_mri"]
    walls = write_walls(folder / "hospital", HOSPITAL)
    return [*sorted((AORTAS / "trunks").iterdir()), *awkward, *masks, *walls]


@cache
def prepared(path):
    """A wall in mm as the pipeline's first steps leave it, and its anatomy."""
    doc = Document({0: unread(path) if is_segmentation(path) else read_layer(path)})
    for step in itertools.takewhile(lambda step: not step.cohort, load_pipeline("aorta_ssm")):
        step.spec(doc, step.values)
    return Wall.of(doc.current.world).mesh, aorta_of(doc.current)


def write_masks(folder, paths, voxels, change):
    for seed, (path, voxel) in enumerate(zip(paths, itertools.cycle(voxels))):
        if not (target := folder / f"{path.name.split('.')[0]}.nii.gz").exists():
            change(Mask(*prepared(path), voxel, seed)).save(target)
    return [folder]


def whole(folder):
    all_ok("Whole aortas as they are", run(folder / "whole_out", whole_aortas(folder)))


def masks(folder):
    def cut(mask):
        return mask.cut(mask.aorta.apex * mask.rng.uniform(0.2, 0.4))

    inputs = write_masks(folder / "masks", whole_aortas(folder), [(1, 1, 2.5)], cut)
    all_ok("The same as turned masks of 1×1×2.5 mm, with a flat cut", run(folder / "masks_out", inputs))


def ragged(folder):
    paths = [*whole_aortas(folder), AORTAS / "real/segmented.ply", AORTAS / "hard/atlas_male.ply"]
    voxels = [(1.5, 1.5, 1.5), (3, 3, 3), (2, 2, 3)]
    inputs = write_masks(folder / "ragged", paths, voxels, lambda mask: mask.branchless().ragged())
    all_ok("As ragged, branchless masks of 1.5 to 3 mm", run(folder / "ragged_out", inputs), 0.95)


def broken(folder):
    """Each kind is run beside whole aortas, and its reason must name what is missing."""
    kinds = {
        "arch": lambda m, a: m.without(a.apex - 0.45 * a.span, a.apex + 0.3 * a.span),
        "ascending": lambda m, a: m.cut(a.apex - m.rng.uniform(0.15, 0.4) * a.span),
        "descending": lambda m, a: m.cut(a.apex + m.rng.uniform(0.3, 0.7) * a.span, -1),
    }
    paths, names = [*whole_aortas(folder)[:15], AORTAS / "real/segmented.ply"], {}
    for seed, ((kind, change), path) in enumerate(itertools.product(kinds.items(), paths)):
        names[name := f"no_{kind}_{path.name.split('.')[0]}"] = kind
        if not (target := folder / "broken" / f"{name}.nii.gz").exists():
            mask = Mask(*prepared(path), (2, 2, 2), seed)
            change(mask, mask.aorta).save(target)
    rows = run(folder / "broken_out", [folder / "broken", *paths[:3]], *COARSELY)
    passed = [name for name in names if rows[name]["status"] == "ok"]
    named = sum(kind in rows[n]["reason"] or "or a limb" in rows[n]["reason"] for n, kind in names.items())
    row("Aortas without their arch or a limb, `ok`", "none", f"{len(passed)} of {len(names)}", not passed)
    row("Their reason says so", "", f"{named} of {len(names)}")


def apart(out):
    """The largest mean distance between the corresponding vertices of two cases that share a frame."""
    fits = [read_mesh(path).vertices for path in sorted((out / "registered").iterdir())]
    return max(lengths(a - b).mean() for a, b in itertools.combinations(fits, 2))


def anchors(folder):
    starts = {f"from_{start}": {"seed": 7, "root": True, "start": start} for start in (0, 5, 12, 25)}
    cohorts = {
        "One aorta, begun 0 to 25 mm higher": starts,
        "The same without branches": {name: o | {"branches": "none"} for name, o in starts.items()},
        "One aorta with six branchings": {
            kind: {"branches": kind} for kind in ("none", "one", "two", "bovine", "three", "four")
        },
    }
    found = {what: write_walls(folder / f"one_{k}", walls) for k, (what, walls) in enumerate(cohorts.items())}
    for path in sorted((AORTAS / "trunks").iterdir())[:3]:
        for start in (0, 12, 25):
            mask = Mask(*prepared(path), (1, 1, 1), 0)
            (mask.cut(start) if start else mask).save(folder / f"one_{path.stem}" / f"from_{start}.nii.gz")
        found[f"A real trunk ({path.stem}), begun 0 to 25 mm higher"] = [folder / f"one_{path.stem}"]
    mask = Mask(*prepared(AORTAS / "trunks/case_0008.ply"), (1, 1, 1), 0)
    for length in (220, 160, 125):
        mask.cut(mask.aorta.apex + length, -1).save(folder / "one_ended" / f"to_{length}.nii.gz")
    found["A real trunk, ended 125 to 220 mm after its apex"] = [folder / "one_ended"]
    for k, (what, inputs) in enumerate(found.items()):
        rows = run(folder / f"one_{k}_out", inputs)
        gap, ok = apart(folder / f"one_{k}_out"), all(r["status"] == "ok" for r in rows.values())
        row(f"{what}: corresponding vertices", "≤ 1.5 mm", f"{gap:.2f} mm", gap <= 1.5 and ok)


def site_difference(folder, seed):
    """The p-value between seven aortas with their roots, and seven others that begin 25 mm higher."""
    walls = {f"p{i:02}": {"seed": seed + i, "root": True, "start": 25 * (i % 2)} for i in range(14)}
    table = [{"name": name, "site": "AB"[i % 2]} for i, name in enumerate(walls)]
    run(folder / "out", write_walls(folder, walls, 2.0), *COARSELY, table=table)
    return float(cases(folder / "out", "tests.csv", "variable")["site"]["p"])


def sites(folder):
    false = sum(site_difference(folder / f"sites_{seed}", seed) < 0.05 for seed in range(100, 2100, 100))
    row("Two sites, one begun 25 mm higher: p < 0.05, of 20 cohorts", "≤ 3", f"{false}", false <= 3)


def longer(folder):
    """Each aorta is also run with a longer ascending part, and the registered walls are measured."""
    walls = {}
    for seed, more in itertools.product(range(100, 104), (0, 15)):
        walls[f"p{seed}_{more}"] = {"seed": seed, "root": True, "longer": more}
    run(folder / "longer_out", write_walls(folder / "longer", walls))
    found = {}
    for name, options in walls.items():
        truth, fit = phantoms.aorta(**options), read_mesh(folder / "longer_out/registered" / f"{name}.ply")
        ends = [truth.positions[lengths(truth.centres - rim_centre(fit, rim)).argmin()] for rim in fit.rims]
        found[name] = np.ptp(ends)
    gains = np.diff(list(found.values()))[::2]
    measured = f"{gains.min():.1f} to {gains.max():.1f} mm"
    row(
        "An ascending aorta 15 mm longer: the registered wall",
        "13 to 17 mm",
        measured,
        max(abs(gains - 15)) <= 2,
    )


def one_fold(folder):
    """A whole mask beside two spoilt copies, whose template once left a single fold in every fit."""
    image = nibabel.load(AORTAS / "segmented_label.nii.gz")
    (folder / "one_fold").mkdir(exist_ok=True)
    for name, part in {"whole": np.s_[:0], "gap": np.s_[:, 273:, 195:197], "shaved": np.s_[:, :188]}.items():
        mask = (np.asarray(image.dataobj) > 0).astype("u1")
        mask[part] = 0
        nibabel.save(nibabel.Nifti1Image(mask, image.affine), folder / "one_fold" / f"{name}.nii.gz")
    status = run(folder / "one_fold_out", [folder / "one_fold"])["whole"]["status"]
    row("A whole mask beside two spoilt copies", "`ok`", f"`{status}`", status == "ok")


PARTS = {part.__name__: part for part in (whole, masks, ragged, broken, anchors, longer, one_fold, sites)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--folder", type=Path, help="where to keep the inputs and the runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.parts or PARTS:
            PARTS[name](arguments.folder or Path(scratch))
