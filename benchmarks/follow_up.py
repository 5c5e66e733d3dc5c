"""Known growth between two visits, through the pipelines' own steps. Each visit has its own mesh and pose.

python -m benchmarks.follow_up [aortas] [bones] [masks]
"""

import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pandas
import pyvista
from scipy import ndimage
from scipy.spatial.transform import Rotation

from benchmarks import phantoms
from benchmarks.timing import row
from shapefilters.core.arrays import lengths
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import transform
from shapefilters.io.meshes import read_mesh, read_mesh_file, write_mesh
from shapefilters.io.scripts import write_script
from shapefilters.pipelines.plan import load_pipeline
from shapefilters.pipelines.results import run_pipeline
from tests.data import DATA
from tests.shapes import random_pose, shuffled

GROWTH, YEARS, TOLERANCE = 2.0, 2, 0.1


def swollen(mesh, place, reach):
    """The mesh with a Gaussian swelling on one side, and its top."""
    top = lengths(mesh.vertices - place).argmin()
    heights = GROWTH * np.exp(-0.5 * (lengths(mesh.vertices - mesh.vertices[top]) / reach) ** 2)
    facing = np.clip(2 * mesh.vertex_normals @ mesh.vertex_normals[top], 0, 1)
    grown = mesh.with_vertices(mesh.vertices + np.outer(heights * facing, mesh.vertex_normals[top]))
    return grown, grown.vertices[top]


def followed(pipeline, table, scratch):
    """The run of a pipeline as far as its change maps."""
    steps = load_pipeline(pipeline)
    steps = steps[: 1 + [step.name for step in steps].index("generate_change_maps")]
    write_script(scratch / "steps.mlx", [step.entry() for step in steps])
    return run_pipeline(
        scratch / "steps.mlx", scratch / "in", scratch / "out", metadata=pandas.DataFrame(table)
    )


def compare(pipeline, subjects, scratch):
    """`subjects` has, by title, the two visits, the true growth, and its place if it has just one."""
    table, poses = [], {}
    for number, (title, (*visits, _, _)) in enumerate(subjects.items()):
        for visit, mesh in enumerate(visits):
            poses[title] = random_pose(2 * number + visit, 100)
            write_mesh(scratch / "in" / f"{number}_{visit}.ply", shuffled(mesh).transformed(poses[title]))
            table.append({"name": f"{number}_{visit}", "patient": f"P{number}", "years": YEARS * visit})
    run = followed(pipeline, table, scratch)
    found = run.table("change.csv").set_index("subject")
    for number, (title, (*_, growth, place)) in enumerate(subjects.items()):
        own = found.loc[f"P{number}"]
        changes = YEARS * read_mesh_file(run.folder / "change" / f"P{number}.ply").scalars["change_per_year"]
        largest = own["growth_max"] if growth else np.nanmax(np.abs(changes))
        measured = f"{largest:.3f} mm, {own['status']}"
        if place is not None:
            top = own[["growth_x", "growth_y", "growth_z"]].to_numpy(float)
            measured += f", {lengths(top - transform(poses[title], place[None])[0]):.1f} mm from the place"
        if "diameter_max_change" in own:
            measured += f", diameter_max {own['diameter_max_change']:+.2f} mm"
        row(title, f"{growth} ± {TOLERANCE} mm", measured, abs(largest - growth) < TOLERANCE)


def aortas(scratch):
    def wall(voxel, added=0.0, bend=0.0, lean=0.0):
        aorta = phantoms.aorta(200, bulges=[(70, 15, 14 + added)])
        aorta.centres += np.outer(lean * np.exp(-0.5 * ((aorta.positions - 70) / 15) ** 2), phantoms.LEFT)
        for line in aorta.centres, *(line for line, _ in aorta.branches):
            line += np.outer(bend * np.sin(line[:, 2] / 70), [0.8, 0.6, 0])
        return Mesh(*phantoms.mesh(aorta, voxel))

    first, again, bent, axis = wall(1.2), wall(1.0), wall(1.2, bend=3), phantoms.aorta(200)
    sac, top = swollen(again, axis.at(-65) + 16 * phantoms.LEFT, 10)
    real = read_mesh(DATA / "aorta" / "real" / "published_template.vtp")
    finer = pyvista.PolyData.from_regular_faces(real.vertices, real.faces).subdivide(1, "butterfly")
    subjects = {
        "An aneurysm that grows all around": (first, wall(1.0, 2 * GROWTH), GROWTH, None),
        "An aneurysm that grows to one side": (first, wall(1.0, GROWTH, lean=GROWTH / 2), GROWTH, None),
        "Growth on one side of the ascending aorta": (first, sac, GROWTH, top),
        "The same, and the aorta bends by 3 mm": (bent, sac, GROWTH, top),
        "No growth": (first, again, 0, None),
        "No growth, and the aorta bends by 3 mm": (bent, again, 0, None),
        "No growth, the aorta paper's template": (real, Mesh(finer.points, finer.regular_faces), 0, None),
    }
    compare("aorta_ssm", subjects, scratch)


def bones(scratch):
    subjects = {}
    for path in sorted((DATA / "femora").glob("*.ply"))[:2]:
        coarse = read_mesh(path)
        smooth = pyvista.PolyData.from_regular_faces(coarse.vertices, coarse.faces).subdivide(2, "loop")
        first, again = (Mesh(m.points, m.regular_faces) for m in (smooth.decimate(0.5), smooth))
        grown, top = swollen(again, again.centroid, 10)
        subjects[f"Growth on the shaft of femur {path.stem}"] = first, grown, GROWTH, top
        subjects[f"No growth, femur {path.stem}"] = first, again, 0, None
    compare("gpsa", subjects, scratch)


def write_mask(path, aorta, voxel, noise, grain, rng):
    """On a tilted grid. The wall errs by an SD of `noise`, in blotches of a Gaussian of `grain` mm."""
    fine, voxel = 1.2, np.array(voxel)
    grid = phantoms.distances(aorta, fine)[0]
    errors = ndimage.gaussian_filter(rng.standard_normal(grid.shape, np.float32), grain / fine, mode="wrap")
    steps = Rotation.from_rotvec(rng.normal(0, 0.05, 3)).as_matrix() * voxel / fine
    shape = (np.array(grid.shape) * fine / voxel).astype(int) + 6
    corner = (grid.shape - steps @ shape) / 2
    grid += noise * errors / errors.std()
    mask = ndimage.affine_transform(grid, steps, corner, tuple(shape), order=1, cval=grid.max()) < 0
    path.parent.mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(mask.astype(np.uint8), np.diag([*voxel, 1])), path)


def masks(scratch, seed=300):
    """Each wall gives two pairs of noisy masks: one unchanged, and one whose aneurysm has grown."""
    scans = [  # The voxels of the earlier and the later, the noise, its grain, and the aneurysm's SD, in mm.
        ((1.5, 1.5, 3), (1, 1, 2), 0.3, 3.6, 18),
        ((1.5, 1.5, 1.5), (1.5, 1.5, 1.5), 0.15, 3.6, 18),
        ((1, 1, 1), (1, 1, 2.5), 0.3, 2, 10),
        ((1, 1, 2), (1.2, 1.2, 1.2), 0.3, 6, 14),
        ((1, 1, 1), (1, 1, 1), 0, 2, 10),
    ]
    rng, table = np.random.default_rng(seed), []
    for number, (earlier, later, noise, grain, width) in enumerate(scans):
        for growth in 0, GROWTH:
            for visit, voxel in enumerate([earlier, later]):
                aorta = phantoms.aorta(seed + number, bulges=[(65, width, 8 + 2 * growth * visit)])
                name = f"{number}_{growth:.0f}_{visit}"
                write_mask(scratch / "in" / f"{name}.nii.gz", aorta, voxel, noise, grain, rng)
                table.append({"name": name, "patient": f"P{name[:-2]}", "years": YEARS * visit})
    for own in followed("aorta_ssm", table, scratch).table("change.csv").itertuples():
        number, growth = map(int, own.subject[1:].split("_"))
        title = "Voxels {} and {}, noise {} mm of grain {} mm".format(*scans[number])
        measured = f"{own.growth_max:.2f} mm, noise {own.growth_noise:.2f} mm, {own.status}"
        row(title, f"{growth} mm", measured, own.growth_detected == bool(growth))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["aortas", "bones", "masks"]:
        with tempfile.TemporaryDirectory() as folder:
            {"aortas": aortas, "bones": bones, "masks": masks}[part](Path(folder))
