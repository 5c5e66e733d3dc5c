import inspect
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pymeshlab
import pytest

import shapefilters
from shapefilters.core.colors import diverging, sequential
from shapefilters.core.transform import transform
from shapefilters.registry import filters
from shapefilters.session.adapter import lend, write_layer
from tests.meshsets import meshset, world
from tests.shapes import blob, random_pose


def test_a_filter_works_in_world_coordinates_and_keeps_the_layers_name_and_matrix():
    ms, matrix = meshset(first=blob(3), second=blob(2)), random_pose(0) @ np.diag([3, 1, 1, 1])
    ms.set_current_mesh(0)
    ms.set_matrix(transformmatrix=matrix, freeze=False)
    result = shapefilters.meshing_remesh_by_clustering(ms, targetvertices=800)
    assert (ms.current_mesh_id(), ms.mesh_number(), ms.current_mesh().label()) == (
        result["mesh_id"],
        2,
        "first",
    )
    assert type(result["mesh_id"]) is int and np.array_equal(ms.current_mesh().transform_matrix(), matrix)
    edges = world(ms, result["mesh_id"]).edge_lengths
    assert edges.std() < 0.2 * edges.mean()


def test_vertices_move_in_place_and_exactly():
    from shapefilters.core.mesh.staircase import smooth_without_shrinking

    shape = blob(3).with_vertices(transform(random_pose(1, 1e4), blob(3).vertices))
    ms = meshset(a=shape)
    shapefilters.compute_coord_by_staircase_smoothing(ms, when="always")
    assert np.array_equal(ms.mesh(0).vertex_matrix(), smooth_without_shrinking(shape).vertices)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"targetvertices": 2}, "at least 12"),
        ({"targetvertices": 20.5}, "whole number"),
        ({"targetvertices": True}, "whole number"),
        ({"referencearea": np.nan}, "a number or auto"),
        ({"targetverts": 500}, "Did you mean 'targetvertices'"),
    ],
)
def test_a_bad_value_is_named_and_changes_nothing(values, message):
    ms = meshset(a=blob(2))
    with pytest.raises(shapefilters.BadInput, match=message):
        shapefilters.meshing_remesh_by_clustering(ms, **values)
    assert ms.current_mesh_id() == 0 and np.array_equal(ms.mesh(0).vertex_matrix(), blob(2).vertices)


def test_a_missing_layer_is_named():
    with pytest.raises(shapefilters.BadInput, match="no layer with id"):
        shapefilters.meshing_repair_surface(pymeshlab.MeshSet())


@pytest.mark.parametrize("spec", filters().values(), ids=filters())
def test_each_declaration_gives_a_documented_function_and_method(spec):
    function = getattr(shapefilters, spec.name)
    assert getattr(shapefilters.MeshSet, spec.name) is function and not hasattr(pymeshlab.MeshSet, spec.name)
    assert list(inspect.signature(function).parameters) == ["ms", *spec.parameters]
    assert all(p.help and p.name.isalnum() and p.name.islower() for p in spec.parameters.values())
    assert spec.check({}) == {name: p.default for name, p in spec.parameters.items()}
    assert "Returns:" in function.__doc__
    assert [other.title for other in filters().values()].count(spec.title) == 1


def test_importing_the_package_and_its_command_loads_nothing_heavy():
    code = "import sys, shapefilters.pipelines.cli; print({'numpy', 'pymeshlab'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("kind", ["sequential", "diverging", "two", "one", "any"])
@pytest.mark.parametrize("with_values", [True, False])
def test_colours_and_values_arrive_exactly(kind, with_values):
    mesh, rng = blob(4), np.random.default_rng(0)
    values = np.where(rng.random(len(mesh.vertices)) < 0.1, np.nan, rng.normal(size=len(mesh.vertices)))
    painted = {
        "sequential": sequential(abs(values)),
        "diverging": diverging(values),
        "two": np.uint8([[0, 255, 0, 255], [255, 0, 254, 255]])[(values > 0).astype(int)],
        "one": sequential(np.zeros(len(values))),
        "any": np.column_stack([rng.integers(0, 256, (len(values), 3)), np.full(len(values), 255)]),
    }[kind].astype(np.uint8)
    ms = meshset(a=mesh)
    ms.compute_scalar_by_function_per_vertex(q="x")
    old = lend(ms).current
    write_layer(ms, replace(old, colors=painted, scalars={"v": values} if with_values else {}), 0, old)
    assert np.array_equal(np.rint(255 * ms.mesh(0).vertex_color_matrix()), painted)
    expected = values if with_values else mesh.vertices[:, 0]
    assert np.array_equal(ms.mesh(0).vertex_scalar_array(), expected, equal_nan=True)
