"""What else does a filter's job. MeshLab's filters take a MeshSet, and the others a Document's arrays."""

from itertools import permutations

import numpy as np


def _arrays(doc):
    return [(layer.mesh.vertices, layer.mesh.faces) for layer in doc.layers.values()]


def _polydata(doc):
    import pyvista

    return pyvista.PolyData.from_regular_faces(*_arrays(doc)[0])


def meshlab_repair(ms):
    ms.meshing_remove_duplicate_vertices()
    ms.meshing_remove_duplicate_faces()
    ms.meshing_remove_null_faces()
    ms.meshing_repair_non_manifold_edges()
    ms.meshing_re_orient_faces_coherently()
    ms.meshing_remove_connected_component_by_face_number()
    ms.meshing_close_holes()


def meshlab_taubin(ms):
    ms.apply_coord_taubin_smoothing(stepsmoothnum=32)  # Two passes a step: the degree of our polynomial.


def vtk_windowed_sinc(doc):
    _polydata(doc).smooth_taubin(n_iter=64)


def pyacvd(doc):
    from pyacvd import Clustering

    clustering = Clustering(_polydata(doc))
    clustering.cluster(20_000)
    clustering.create_mesh()


def trimesh_icp(doc):
    import trimesh

    (source, _), (target, _) = _arrays(doc)
    trimesh.registration.icp(source, target, reflection=False)


def igl_signed_distance(doc):
    import igl

    reference, (points, _) = _arrays(doc)
    igl.signed_distance(points, *reference, igl.SIGNED_DISTANCE_TYPE_PSEUDONORMAL)


def meshlab_distance(ms):
    ms.compute_scalar_by_distance_from_another_mesh_per_vertex(measuremesh=1, refmesh=0)


def igl_distances(doc):
    import igl

    meshes, trees = _arrays(doc), [igl.AABB() for _ in doc.ids]
    for tree, mesh in zip(trees, meshes, strict=True):
        tree.init(*mesh)
    for a, b in permutations(range(len(meshes)), 2):
        trees[a].squared_distance(*meshes[a], meshes[b][0])


def small_gicp_and_igl(doc):
    """The filter also gives the distance that is left, which is most of its time."""
    from benchmarks.icp import with_small_gicp

    (source, _), (target, _) = _arrays(doc)
    doc[0] = doc[0].with_mesh(doc[0].mesh.transformed(with_small_gicp(1.0, source, target)))
    igl_distances(doc)


def vtk_procrustes(doc):
    import pyvista
    from vtkmodules.vtkFiltersHybrid import vtkProcrustesAlignmentFilter

    alignment = vtkProcrustesAlignmentFilter()
    alignment.SetInputData(pyvista.MultiBlock([pyvista.PolyData(points) for points, _ in _arrays(doc)]))
    alignment.GetLandmarkTransform().SetModeToRigidBody()
    alignment.Update()


def _rows(doc):
    return np.array([points.ravel() for points, _ in _arrays(doc)])


def sklearn_pca(doc):
    from sklearn.decomposition import PCA

    PCA().fit_transform(_rows(doc))


def sklearn_refits(doc):
    from benchmarks.statistics import refitted_generalisation

    refitted_generalisation(_rows(doc), range(len(doc.ids)))


def meshlab_save(ms):
    ms.save_current_mesh("saved.ply")


# The peers of registration and of the vessel filters need the public scans or an environment of their own,
# so `registration` and `homogenising` compare those.
PEERS = {
    "compute_coord_by_staircase_smoothing": (vtk_windowed_sinc, meshlab_taubin),
    "compute_matrix_by_affine_icp": (trimesh_icp,),
    "compute_matrix_by_generalised_procrustes": (vtk_procrustes,),
    "compute_matrix_by_symmetric_icp": (small_gicp_and_igl,),
    "compute_scalar_by_signed_distance": (igl_signed_distance, meshlab_distance),
    "generate_shape_model": (sklearn_pca,),
    "get_model_quality": (sklearn_refits,),
    "get_procrustes_surface_metric": (igl_distances,),
    "get_procrustes_surface_metric_matrix": (igl_distances,),
    "meshing_remesh_by_clustering": (pyacvd,),
    "meshing_repair_surface": (meshlab_repair,),
    "save_case_mesh": (meshlab_save,),
}
