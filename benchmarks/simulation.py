"""Virtual patients from a model of the four real and ten SynthAorta walls, judged by other programs.

python -m benchmarks.simulation [samples] [volumes] [real] [flow]

`volumes` and `real` need gmsh. `flow` needs OpenFOAM's programs on the PATH, and is not in the default.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyvista

from benchmarks import score
from benchmarks.measure import cost_of
from benchmarks.runs import AORTAS, synthetic
from benchmarks.timing import row
from shapefilters.core.procrustes.generalised import fit_to_mean
from shapefilters.core.transform import transform
from shapefilters.io.models import read_model
from shapefilters.pipelines.results import open_run

COUNT, MESHED = 1000, 20


def modelled(scratch):
    if not (scratch / "model").exists():
        shutil.copytree(AORTAS / "real", synthetic(scratch / "walls", 10), dirs_exist_ok=True)
        cost_of("run", "aorta_ssm", scratch / "walls", "-o", scratch / "model")
    return scratch / "model"


def drawn(scratch, count, *settings):
    out, options = scratch / f"virtual_{count}", [f"--set={text}" for text in (f"count={count}", *settings)]
    return cost_of("run", "virtual_cohort", modelled(scratch) / "model.h5", "-o", out, *options), out


def cap_depth(surface):
    """How far any cap's vertex lies from that cap's best plane."""
    patches, faces = surface["ModelFaceID"], surface.regular_faces
    caps = (surface.points[np.unique(faces[patches == k])] for k in np.unique(patches)[1:])
    offsets = [cap - cap.mean(axis=0) for cap in caps]
    return max(np.abs(cap @ np.linalg.svd(cap, full_matrices=False)[2][2]).max() for cap in offsets)


def samples(scratch):
    cost, out = drawn(scratch, COUNT)
    row(
        f"{COUNT} virtual patients",
        "120 s",
        f"{cost.seconds:.0f} s, {cost.gigabytes:.1f} GB",
        cost.seconds < 120,
    )
    model, run = read_model(scratch / "model" / "model.h5").model, open_run(out)
    faulty, depths, scores = 0, [], []
    for name in run.names:
        wall, closed = score.read(out / "walls" / f"{name}.ply"), pyvista.read(out / "cfd" / f"{name}.vtp")
        faulty += bool(score.folds(wall) or score.self_intersections((closed.points, closed.regular_faces)))
        depths.append(cap_depth(closed))
        scores.append(model.project(transform(fit_to_mean(wall[0], model.mean), wall[0]))[:3])
    row("With a fold or a crossing", "none", f"{faulty} of {len(run.names)}", not faulty)
    row("Caps flat to", "0.01 mm", f"{max(depths):.1g} mm", max(depths) < 0.01)
    shares = np.std(scores, axis=0, ddof=1) / np.sqrt(model.variances[:3])
    measured = ", ".join(f"{share:.0%}" for share in shares)
    row("SD of the first three modes", "90 to 110%", measured, (abs(shares - 1) < 0.1).all())
    print(f"The model has {model.case_count} cases.", *run.record["notes"])


def tetrahedra_fill(path):
    """Whether gmsh fills an STL as it is, with tetrahedra that have its volume."""
    import gmsh

    gmsh.initialize()
    try:
        gmsh.option.setNumber("General.Terminal", 0)
        gmsh.option.setNumber("Mesh.MeshSizeExtendFromBoundary", 0)
        gmsh.merge(str(path))
        patches = [tag for _, tag in gmsh.model.getEntities(2)]
        gmsh.model.geo.addVolume([gmsh.model.geo.addSurfaceLoop(patches)])
        gmsh.model.geo.synchronize()
        gmsh.model.mesh.generate(3)
        volumes = gmsh.model.mesh.getElementQualities(gmsh.model.mesh.getElementsByType(4)[0], "volume")
    except Exception:  # gmsh raises nothing finer.
        return False
    finally:
        gmsh.finalize()
    whole = pyvista.read(path.with_suffix(".vtp")).volume
    return len(volumes) > 0 and volumes.min() > 0 and np.isclose(volumes.sum(), whole, rtol=1e-4)


def report_volumes(title, out):
    filled = [tetrahedra_fill(path) for path in sorted((out / "cfd").glob("*.stl"))]
    row(f"Volume meshes by gmsh, {title}", "all", f"{sum(filled)} of {len(filled)}", all(filled))


def volumes(scratch):
    report_volumes("virtual patients", drawn(scratch, MESHED)[1])


def real(scratch):
    out = scratch / "real"
    cost_of("apply", "save_solver_surfaces", modelled(scratch) / "registered", "-o", out)
    statuses = open_run(out).cases["status"]
    row("Registered cases closed", "all", f"{(statuses == 'ok').sum()} of {len(statuses)}")
    faces = {pyvista.read(path).regular_faces.tobytes() for path in (out / "cfd").glob("*.vtp")}
    row("Their faces", "shared", "shared" if len(faces) == 1 else "differ", len(faces) == 1)
    report_volumes("registered cases", out)


def flow(scratch):
    """By the steps in docs/simulation.md."""
    out, case = drawn(scratch, 1, "inletextension=1", "outletextension=3")[1], scratch / "case"
    prepare = Path(__file__).parents[1] / "docs" / "openfoam" / "prepare.py"
    subprocess.run([sys.executable, prepare, out, "sample_1", case], check=True)
    _, _, checked, solved = (
        subprocess.run(command.split(), cwd=case, check=True, capture_output=True, text=True).stdout
        for command in ("blockMesh", "snappyHexMesh -overwrite", "checkMesh", "simpleFoam")
    )
    cells, passed = re.search(r"cells:\s+(\d+)", checked)[1], "Mesh OK" in checked
    row(f"checkMesh, {cells} cells", "passes", "passes" if passed else "fails", passed)
    tables = case.glob("postProcessing/flowRatePatch*/0/*.dat")
    flows = {re.search(r"name=(\w+)", str(path))[1]: np.loadtxt(path)[-1, 1] for path in tables}
    lost, converged = (
        abs(sum(flows.values()) / flows["inlet"]),
        re.search(r"converged in \d+ iterations", solved),
    )
    row("Inflow less outflow", "0", f"{lost:.1g} of the inflow, {converged and converged[0]}", lost < 1e-3)
    print(*(f"{patch}: {-x / flows['inlet']:.0%}" for patch, x in flows.items() if patch != "inlet"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[1:] or ["samples", "volumes", "real"]:
            {"samples": samples, "volumes": volumes, "real": real, "flow": flow}[part](Path(folder))
