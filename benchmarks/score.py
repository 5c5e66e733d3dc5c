"""The judge of fits and correspondences. It rests on libigl and MeshLab, and imports nothing of shapefilters.

    python -m benchmarks.score fit REGISTERED TARGET
    python -m benchmarks.score landmarks REGISTERED_FOLDER LANDMARKS.npz

A mesh is a pair of (n, 3) vertices and (m, 3) faces. Distances are in its own unit.
"""

import argparse
import json
from pathlib import Path

import igl
import numpy as np
import pymeshlab
from scipy.spatial import KDTree


def read(path):
    (layers := pymeshlab.MeshSet()).load_new_mesh(str(path))
    return layers[0].vertex_matrix(), layers[0].face_matrix().astype(np.int64)


def to_surface(points, mesh):
    """(k,) distances of (k, 3) points from a mesh's faces."""
    return igl.point_mesh_squared_distance(points, *mesh)[0] ** 0.5


def folds(mesh):
    """How many edges lie between faces that are more than 90° apart."""
    normals, neighbours = igl.per_face_normals(*mesh), igl.triangle_triangle_adjacency(mesh[1])[0]
    opposed = (normals[:, None] * normals[neighbours]).sum(axis=2) < 0
    return int(opposed[neighbours > np.arange(len(normals))[:, None]].sum())


def self_intersections(mesh):
    """How many faces cross another, by MeshLab's test."""
    (layers := pymeshlab.MeshSet()).add_mesh(pymeshlab.Mesh(*mesh))
    layers.compute_selection_by_self_intersections_per_face()
    return layers[0].selected_face_number()


def fit(registered, target):
    """How near two meshes lie, from the vertices of each; and how clean the first is."""
    ways = (registered, target), (target, registered)
    to_faces = [to_surface(own[0], other) for own, other in ways]
    to_vertices = [KDTree(other[0]).query(own[0])[0] for own, other in ways]
    return {
        "mean_distance": np.mean([gaps.mean() for gaps in to_faces]),
        "hausdorff": max(gaps.max() for gaps in to_faces),
        "root_chamfer": sum((gaps**2).mean() for gaps in to_vertices) ** 0.5,
        "folds": folds(registered),
        "self_intersections": self_intersections(registered),
    }


def transfer_misses(registered, landmarks):
    """(N, N, k) how far each landmark of specimen i, carried to specimen j, lands from j's own.

    The N meshes share their faces, and each is in the frame of its row of the (N, k, 3) landmarks.
    """
    faces, shapes = registered[0][1], np.array([vertices for vertices, _ in registered])
    misses = np.empty((len(shapes), *landmarks.shape[:2]))
    for own, points, row in zip(shapes, landmarks, misses, strict=True):
        _, hit, feet = igl.point_mesh_squared_distance(points, own, faces)
        corners = faces[hit].T
        weights = np.nan_to_num(igl.barycentric_coordinates(feet, *own[corners]), nan=1 / 3)
        row[:] = np.linalg.norm((shapes[:, corners] * weights.T[..., None]).sum(axis=1) - landmarks, axis=2)
    return misses


def landmark_transfer(registered, landmarks):
    """The misses between all pairs of different specimens. The radius is the landmarks' mean RMS radius."""
    count = len(landmarks)
    misses = transfer_misses(registered, landmarks)[~np.eye(count, dtype=bool)].reshape(count, -1)
    offsets = landmarks - landmarks.mean(axis=1, keepdims=True)
    radius = np.sqrt((offsets**2).sum(axis=2).mean(axis=1)).mean()
    return {
        "mean": misses.mean(),
        "p95": np.quantile(misses, 0.95),
        "worst_specimen": misses.mean(axis=1).max(),
        "mean_percent_of_radius": 100 * misses.mean() / radius,
    }


def score_folder(folder, landmark_file):
    """`landmark_transfer` of a run's `registered` folder. The file has arrays `names` and `landmarks`."""
    with np.load(landmark_file) as given:
        registered = [read(Path(folder, f"{name}.ply")) for name in given["names"]]
        return landmark_transfer(registered, given["landmarks"].astype(float))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("fit", "landmarks"))
    parser.add_argument("paths", nargs=2, type=Path)
    asked = parser.parse_args()
    print(json.dumps(fit(*map(read, asked.paths)) if asked.what == "fit" else score_folder(*asked.paths)))
