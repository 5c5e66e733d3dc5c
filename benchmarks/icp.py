"""ICP against its peers, and the automatic pose: python -m benchmarks.icp [rigid] [affine] [pose] [--slow]

Times are the best of a few warm runs, from arrays to matrix. --slow adds Open3D at a million points.
"""

import argparse
import ctypes
import os
from functools import partial

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from benchmarks.timing import best_time, row
from shapefilters.core import icp
from shapefilters.core.compute import thread_count, thread_map
from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.transform import compose, scale_of, transform
from shapefilters.document import Document
from shapefilters.io.meshes import read_mesh
from shapefilters.layers import Layer
from shapefilters.registry import filters
from tests.casts import measured, real_arch, simulate
from tests.data import DATA
from tests.shapes import random_pose, shuffled

REACH = 5.0  # The peers' largest distance between matches, in mm.


def timed(function, repeats):
    results = []
    return best_time(lambda: results.append(function()), repeats), results[-1]


def ours(source, target):
    return icp.align(*thread_map(icp.Surface, (Mesh(source), Mesh(target))), start=np.eye(4)).matrix


def with_small_gicp(voxel, source, target):
    import small_gicp

    options = {
        "downsampling_resolution": voxel,
        "max_correspondence_distance": REACH,
        "num_threads": thread_count(),
    }
    return small_gicp.align(target, source, **options).T_target_source


def with_open3d(source, target):
    import open3d

    a, b = (open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points)) for points in (source, target))
    b.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(10))
    tools = open3d.pipelines.registration
    return tools.registration_icp(
        a, b, REACH, np.eye(4), tools.TransformationEstimationPointToPlane()
    ).transformation


def with_meshlab(normals, source, target):
    """It needs normals, which it is given for free."""
    import pymeshlab

    ms = pymeshlab.MeshSet()
    for points, own in zip((source, target), normals, strict=True):
        ms.add_mesh(pymeshlab.Mesh(points, v_normals_matrix=own))
    terminal = os.dup(1)
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123  (It prints every step.)
        os.dup2(nowhere.fileno(), 1)
        ms.compute_matrix_by_icp_between_meshes(sourcemesh=0, referencemesh=1, mindistabs=REACH)
        ctypes.CDLL(None).fflush(None)
    os.dup2(terminal, 1)
    os.close(terminal)
    return ms.mesh(0).transform_matrix()


def samplings(path, count, seed):
    """Two random samplings of one skull, 8° apart, with their normals and the true matrix."""
    mesh, rng = read_mesh(path), np.random.default_rng(seed)
    skull, axis = (
        trimesh.Trimesh(mesh.vertices - mesh.centroid, mesh.faces, process=False),
        rng.normal(size=3),
    )
    truth = compose(
        Rotation.from_rotvec(np.radians(8) * axis / np.linalg.norm(axis)).as_matrix(), rng.normal(size=3)
    )
    (a, of_a), (b, of_b) = (trimesh.sample.sample_surface(skull, count, seed=2 * seed + k) for k in (0, 1))
    normals = mesh.face_normals[of_a] @ truth[:3, :3], mesh.face_normals[of_b]
    return transform(np.linalg.inv(truth), np.array(a)), np.array(b), normals, truth


def rigid(slow):
    for count, skulls, repeats in (20_000, 4, 5), (1_000_000, 2, 2):
        figures = {}
        for seed, path in enumerate(sorted((DATA / "cebus").glob("*.ply"))[:skulls]):
            source, target, normals, truth = samplings(path, count, seed)
            methods = {"shapefilters": (ours, repeats + 1)}
            methods |= {
                f"small_gicp, {v} mm voxels": (partial(with_small_gicp, v), repeats) for v in (1.0, 0.5, 0.25)
            }
            methods |= {"Open3D": (with_open3d, 1 if count > 1e5 else 2)} if slow or count < 1e5 else {}
            methods["MeshLab"] = partial(with_meshlab, normals), 1
            for name, (method, runs) in methods.items():
                seconds, matrix = timed(partial(method, source, target), runs)
                error = np.linalg.norm(transform(matrix - truth, source[:5000]), axis=1).mean()
                figures.setdefault(name, []).append((seconds, error))
        (own_time, own_error), *peers = (np.mean(found, axis=0) for found in figures.values())
        row(f"Rigid ICP, {count:,} points", "", f"{own_time:.3f} s, pose error {own_error:.5f} mm")
        for name, (seconds, error) in zip(list(figures)[1:], peers, strict=True):
            found = f"{seconds:.3f} s ({seconds / own_time:.1f} times ours), pose error {error:.5f} mm"
            if seconds == min(time for time, _ in peers):
                row(f"  {name}", "2 times, no better", found, seconds >= 2 * own_time and error >= own_error)
            else:
                row(f"  {name}", "", found)


def affine():
    pair = simulate(real_arch(), "affine", 0, vertices=100_000, stretch=0.1)

    def fresh():
        return [Mesh(mesh.vertices, mesh.faces) for mesh in (pair.before, pair.after)]

    def with_filter():
        doc = Document({i: Layer(str(i), mesh) for i, mesh in enumerate(fresh())})
        return filters()["compute_matrix_by_affine_icp"](doc, {})["singular_values"][0]

    def with_trimesh():
        start = pair.poses[1] @ np.linalg.inv(pair.poses[0])
        return trimesh.registration.icp(pair.before.vertices, pair.after.vertices, start, reflection=False)

    (seconds, sigma), (peer, _) = timed(with_filter, 4), timed(with_trimesh, 1)
    whole = best_time(lambda: measured(*fresh()))
    found = f"{seconds:.3f} s, σ {sigma:.5f} for 1.1"
    row("Affine ICP at 100k vertices, search included", "0.25 s", found, seconds <= 0.25)
    row(
        "  trimesh's ICP, given the start",
        "10 times",
        f"{peer:.1f} s ({peer / seconds:.0f} times ours)",
        peer >= 10 * seconds,
    )
    row("The whole expansion filter", "1 s", f"{whole:.2f} s", whole <= 1)


def degrees_between(a, b):
    turn = (a @ np.linalg.inv(b))[:3, :3]
    return np.degrees(np.arccos(np.clip((np.trace(turn) / scale_of(a) * scale_of(b) - 1) / 2, -1, 1)))


def pose():
    """Each specimen is laid on the first, from three random poses and vertex orders."""
    for name in "cebus", "mouse", "bacula", "molars":
        paths = sorted((DATA / name).glob("*.ply"))
        if (
            name == "molars"
        ):  # They are of both hands, so they may be mirrored, and one of ordinary form leads.
            paths.insert(0, paths.pop(5))
        reference, found = icp.Surface(read_mesh(paths[0])), []
        for number, mesh in enumerate(map(read_mesh, paths[1:])):
            poses = [random_pose(3 * number + k) for k in range(3)]
            sources = (icp.Surface(shuffled(mesh, k).transformed(p)) for k, p in enumerate(poses))
            fits = [icp.align(s, reference, model="similarity", reflection=name == "molars") for s in sources]
            found.append([(fit.matrix @ p, fit.ambiguous) for fit, p in zip(fits, poses, strict=True)])
        same = [max(degrees_between(tries[0][0], matrix) for matrix, _ in tries) < 10 for tries in found]
        line = f"{sum(same)} of {len(found)}"
        line += f"; with a close rival: {sum(any(rival for _, rival in tries) for tries in found)}"
        if (file := DATA / "landmarks" / f"{name}.npz").exists():
            known = np.load(file)
            marks = dict(zip(known["names"], known["landmarks"].astype(float), strict=True))
            truths = [fit_rigid(marks[path.stem], marks[paths[0].stem], scaling=True) for path in paths[1:]]
            worst = max(
                degrees_between(m, truth)
                for tries, truth in zip(found, truths, strict=True)
                for m, _ in tries
            )
            line += f"; at most {worst:.1f}° from the landmarks' pose"
        row(f"Automatic pose, {name}", "the same every time", line, all(same))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--slow", action="store_true")
    options = parser.parse_args()
    parts = {"rigid": partial(rigid, options.slow), "affine": affine, "pose": pose}
    for name in options.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
