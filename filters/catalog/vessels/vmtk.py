"""Centerlines by VMTK (Antiga et al. 2008), which is optional."""

import numpy as np

from shapefilters.core.arrays import Points, lengths
from shapefilters.core.errors import BadInput, DegenerateInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.vessels.centerline import Centerline, Vessel
from shapefilters.core.vessels.centring import leaving, smoothed
from shapefilters.core.vessels.tube import Tube, joined
from shapefilters.core.vessels.wall import Wall
from shapefilters.io.meshes.vtk_arrays import poly_data

_RADIUS = 10.0  # VMTK's tolerances are absolute, and suit an adult in millimetres.
_SHAKE = 0.01  # Of an edge. VMTK stalls on vertices that share a sphere, as those from a voxel grid do.
_ARRIVED = 3.0  # In radii. A path that stops further from its end has stalled.
_LOST = "VMTK did not find a path to every end. Use the default method."
_PARTED = 0.1  # In radii. A path is a branch from where it is this far from its parent's.


def vmtk_paths(closed: Mesh, source: Points, targets: Points) -> list[Tube]:
    """VMTK's path from the vertex nearest to a source to that nearest to each target, on a closed wall."""
    try:
        from vmtk import vtkvmtk
    except ImportError as error:
        raise BadInput(
            "The method 'vmtk' needs Python 3.12 and, in the checkout: pip install '.[vmtk]'"
        ) from error
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkCommonCore import vtkIdList

    surface = poly_data(closed.vertices, np.full(len(closed.faces), 3), closed.faces.ravel())
    finder = vtkvmtk.vtkvmtkPolyDataCenterlines()
    for seeds, give in ((source, finder.SetSourceSeedIds), (targets, finder.SetTargetSeedIds)):
        ids = vtkIdList()
        for seed in seeds:
            ids.InsertNextId(int(lengths(closed.vertices - seed).argmin()))
        give(ids)
    finder.SetInputData(surface)
    finder.SetRadiusArrayName("radius")
    finder.SetCostFunction("1/R")
    finder.Update()
    lines = finder.GetOutput()
    if lines.GetNumberOfCells() != len(targets):
        raise DegenerateInput(_LOST)
    positions = vtk_to_numpy(lines.GetPoints().GetData()).astype(float)
    radii = vtk_to_numpy(lines.GetPointData().GetArray("radius")).astype(float)
    members, starts = (
        vtk_to_numpy(a) for a in (lines.GetLines().GetConnectivityArray(), lines.GetLines().GetOffsetsArray())
    )
    return [Tube(positions[path], radii[path]) for path in np.split(members, starts[1:-1])]


def _ending_as(path: Tube, own: Tube) -> Tube:
    """A path, which stops a radius short of the wall, led on to the end of our own."""
    reached = own.project(path.points[-1:])[0][0]
    return joined(path, own.at(np.linspace(reached, own.length, 4)[2:])) if reached < own.length else path


def retrace_by_vmtk(wall: Wall, centerline: Centerline) -> Centerline:
    """The same tree, with VMTK's path for each vessel."""
    scale = np.diag([*3 * [_RADIUS / wall.radius], 1])
    scale[:3, 3] = -scale[:3, :3] @ wall.mesh.centroid
    ours = centerline.transformed(scale)
    ends = np.array([vessel.tube.points[-1] for vessel in ours.vessels])
    mesh = wall.mesh.transformed(scale)
    shake = np.random.default_rng(0).normal(0, _SHAKE * np.median(mesh.edge_lengths), mesh.vertices.shape)
    paths = vmtk_paths(mesh.with_vertices(mesh.vertices + shake), ours.trunk.points[:1], ends)
    vessels: list[Vessel] = []
    for path, own in zip(paths, ours.vessels, strict=True):
        misses = lengths(path.points[[0, -1]] - [ours.trunk.points[0], own.tube.points[-1]])
        if (misses > _ARRIVED * np.array([ours.trunk.radii[0], own.tube.radii[-1]])).any():
            raise DegenerateInput(_LOST)
        tube = _ending_as(smoothed(path), own.tube)
        if own.parent < 0:
            vessels.append(Vessel(_ending_as(tube.reversed(), own.tube.reversed()).reversed()))
            continue
        parent = vessels[own.parent].tube
        positions, gaps = parent.project(tube.points)
        offsets = gaps / parent.radius_at(positions) + 1
        tube = tube.between(tube.along[offsets <= max(_PARTED, offsets.min())][-1], tube.length)
        origin = leaving(tube, parent)
        free = tube.project(own.tube.point_at(own.free)[None])[0][0]
        vessels.append(Vessel(tube, own.parent, min(origin, free), free))
    return Centerline(tuple(vessels)).transformed(np.linalg.inv(scale))
