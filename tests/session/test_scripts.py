"""Saved scripts: reading them, running MeshLab's own filters from them, and recording them."""

import numpy as np
import pymeshlab
import pytest
import trimesh

import shapefilters
from shapefilters.core.errors import BadInput
from shapefilters.document import Document
from shapefilters.findings import Findings
from shapefilters.io.meshes import read_mesh, write_mesh
from shapefilters.io.scripts import read_script, write_script
from shapefilters.layers import Layer
from shapefilters.registry import filters
from shapefilters.session import stock
from shapefilters.session.applying import apply_to_case
from shapefilters.session.steps import Step, read_steps
from tests.commands import script
from tests.meshsets import world
from tests.shapes import blob, random_pose

# As a person would type them, with most parameters left out.
STOCK_SCRIPTS = {
    "smooth and simplify": [
        ("apply_coord_taubin_smoothing", {"lambda_": 0.4, "stepsmoothnum": 3}),
        ("meshing_decimation_quadric_edge_collapse", {"targetfacenum": 300, "preservenormal": True}),
    ],
    "defaults that depend on the mesh": [
        ("meshing_isotropic_explicit_remeshing", {"iterations": 1}),
        ("meshing_decimation_quadric_edge_collapse", {}),
    ],
    "selection": [
        ("compute_selection_by_condition_per_face", {"condselect": "x0 > 0.3"}),
        ("meshing_remove_selected_vertices_and_faces", {}),
        ("meshing_close_holes", {"maxholesize": 200}),
    ],
    "normals": [("compute_coord_by_function", {"x": "x + 0.1*nx", "y": "y + 0.1*ny"})],
    "matrix": [("compute_matrix_from_rotation", {"rotaxis": "Y axis", "angle": 31.5, "freeze": False})],
    "new layer": [("generate_convex_hull", {}), ("meshing_surface_subdivision_midpoint", {"iterations": 1})],
}


@pytest.fixture(params=["ply", "stl", "obj"])
def scan(request, tmp_path):
    mesh, path = blob(3), tmp_path / f"scan.{request.param}"
    trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).export(path)
    return path


def opened(*paths, kind=pymeshlab.MeshSet):
    ms = kind()
    for path in paths:
        ms.load_new_mesh(str(path))
    return ms


def as_a_case(steps, path):
    doc = Document({0: Layer("scan", read_mesh(path), path=path, case="scan")})
    return apply_to_case(doc, steps, Findings()).current


def assert_same(mesh, expected, tolerance=1e-9):
    np.testing.assert_array_equal(mesh.faces, expected.faces)
    np.testing.assert_allclose(mesh.vertices, expected.vertices, rtol=0, atol=tolerance)


@pytest.mark.parametrize("steps", STOCK_SCRIPTS.values(), ids=STOCK_SCRIPTS)
def test_a_typed_stock_script_gives_what_pymeshlab_gives(steps, scan, tmp_path):
    ms = opened(scan)
    for name, values in steps:
        ms.apply_filter(name, **values)
    result = as_a_case(read_steps(script(tmp_path / "typed.mlx", *steps)), scan)
    assert_same(result.world, world(ms, ms.current_mesh_id()))


@pytest.mark.parametrize("name", ["smooth and simplify", "selection", "matrix"])
def test_a_script_that_pymeshlab_saved_gives_what_it_gave(name, scan, tmp_path):
    ms = opened(scan)
    for step, values in STOCK_SCRIPTS[name]:
        ms.apply_filter(step, **values)
    ms.save_filter_script(str(tmp_path / "saved.mlx"))
    assert_same(as_a_case(read_steps(tmp_path / "saved.mlx"), scan).world, world(ms, 0))


def test_stock_filters_see_the_files_colours_until_its_geometry_changes(tmp_path):
    mesh, path = blob(3), tmp_path / "painted.ply"
    colors = np.where(mesh.vertices[:, :1] > 0, [255, 0, 0, 255], [0, 0, 255, 255]).astype(np.uint8)
    write_mesh(path, mesh, colors=colors)
    cut = [("compute_selection_by_condition_per_vertex", {"condselect": "r > 200"})]
    cut += [("meshing_remove_selected_vertices", {})]
    result = as_a_case(read_steps(script(tmp_path / "cut.mlx", *cut)), path)
    assert len(result.mesh.vertices) == (mesh.vertices[:, 0] <= 0).sum()
    assert (result.colors == [0, 0, 255, 255]).all()

    moved = [("compute_coord_by_staircase_smoothing", {"when": "always"}), ("set_selection_none", {})]
    steps = read_steps(script(tmp_path / "moved.mlx", *moved))
    assert_same(as_a_case(steps, path).world, as_a_case(steps[:1], path).world, 0)


def test_every_stock_filter_is_known_and_can_be_read_as_pymeshlab_saves_it():
    assert set(stock.stock_names().values()) == set(pymeshlab.filter_list())
    for name, method in stock.FORMER_NAMES.values():
        assert not method or stock.argument(name, "method", {"value": method}) == int(method)
        assert name in stock.stock_names().values()


def test_a_script_in_the_words_of_meshlab_2020_runs(scan, tmp_path):
    (tmp_path / "old.mlx").write_text("""<!DOCTYPE FilterScript><FilterScript>
        <filter name="Re-Orient all faces coherentely"/>
        <filter name="Remove T-Vertices by Edge Flip">
         <Param name="Threshold" type="RichFloat" value="2"/>
        </filter>
        <filter name="Simplification: Clustering Decimation">
         <Param name="Threshold" type="RichAbsPerc" value="0.3" min="0" max="4"/>
         <Param name="Selected" type="RichBool" value="false"/>
        </filter>
        <filter name="Transform: Translate, Center, set Origin">
         <Param name="traslMethod" type="RichEnum" value="3"/>
         <Param name="newOrigin" type="RichPoint3f" x="1" y="2" z="3"/>
        </filter></FilterScript>""")
    ms = opened(scan)
    ms.meshing_remove_t_vertices(method="Edge Flip", threshold=2)
    ms.meshing_decimation_clustering(threshold=pymeshlab.PureValue(0.3))
    result = as_a_case(read_steps(tmp_path / "old.mlx"), scan).world
    np.testing.assert_allclose(result.centroid, world(ms, 0).centroid - [1, 2, 3], atol=1e-9)
    assert len(result.faces) == ms.current_mesh().face_number()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            '<filter name="Shape: Remesh by Clusterin"/>',
            "line 3: .*Did you mean 'Shape: Remesh by Clustering'",
        ),
        ('<filter name="Laplacian Smoth"/>', "line 3: .*Did you mean 'Laplacian Smooth'"),
        (
            '<filter name="Taubin Smooth">\n<Param name="stepSmothNum" value="1"/></filter>',
            "4: .*'stepsmoothnum'",
        ),
        (
            '<filter name="Taubin Smooth">\n<Param name="mu" value="1,5"/></filter>',
            "4: 'mu' must be a number",
        ),
        ('<filter name="Transform: Rotate"><Param name="rotAxis" value="W"/></filter>', "3: 'rotaxis'.*'W'"),
        ('<filter name="Transform: Rotate"><Param name="rotAxis" value="9"/></filter>', "3: 'rotaxis'.*'9'"),
        ('<filter name="save_case_mesh"><Param name="wrld" value="1"/></filter>', "Did you mean 'world'"),
        ('<filter name="save_case_mesh"><Param name="world" value="2"/></filter>', "true or false"),
        ('<filter name="save_case_mesh"><Param name="world"/></filter>', "'world' has no value"),
        (
            '<filter name="save_case_mesh">' + '<Param name="world" value="1"/>' * 2 + "</filter>",
            "given twice",
        ),
        ('<filter name="save_case_mesh"><Param name="folder" value="../x"/></filter>', "inside the output"),
        ('<filter name="save_case_mesh"><Param name="folder" value="/x"/></filter>', "inside the output"),
        (
            '<filter name="load_shape_model">\n<Param name="model" value="a.h5"/></filter>',
            "line 4: .*a.h5 does not exist",
        ),
        ('<filter name="Export to Sketchfab"/>', "line 3: .*may not run"),
        ('<filter name="save_abstract_domain"/>', "line 3: .*(may not run|no filter)"),
        (
            '<filter name="Quality Mapper applier"><Param name="csvFileName" value="a"/></filter>',
            "3: .*opens a file",
        ),
        ('<filter name="Depth complexity"/>', "only in MeshLab's window"),
        ('<group><filter name="Taubin Smooth"/></group>', "line 3: found <group>"),
        ("<filter/>", "line 3: this <filter> has no name"),
        ('<filter name="Taubin Smooth">', "line 4: this is not valid XML"),
    ],
)
def test_a_fault_is_named_with_its_line(body, message, tmp_path):
    (tmp_path / "bad.mlx").write_text(
        f'<FilterScript>\n<filter name="Select None"/>\n{body}\n</FilterScript>'
    )
    with pytest.raises(BadInput, match=message):
        read_steps(tmp_path / "bad.mlx")


def test_no_stock_filter_that_names_a_file_to_write_may_run(tmp_path):
    writers = [name for name in pymeshlab.filter_list() if {"save", "export", "nxs"} & set(name.split("_"))]
    assert len(writers) >= 4
    for name in writers:
        with pytest.raises(BadInput, match="may not run"):
            read_steps(script(tmp_path / "writer.mlx", (name, {})))


@pytest.mark.parametrize("entity", ['"Select None"', 'SYSTEM "name.txt"'])
def test_xml_entities_are_refused(entity, tmp_path):
    (tmp_path / "name.txt").write_text("Select None")
    (tmp_path / "bad.mlx").write_text(
        f'<!DOCTYPE FilterScript [<!ENTITY e {entity}>]><FilterScript><filter name="&e;"/></FilterScript>'
    )
    with pytest.raises(BadInput, match="no entities"):
        read_steps(tmp_path / "bad.mlx")


def test_a_stock_filter_on_a_missing_layer_fails_with_a_message(scan, tmp_path):
    steps = read_steps(
        script(tmp_path / "s.mlx", ("get_hausdorff_distance", {"sampledmesh": 0, "targetmesh": 4}))
    )
    with pytest.raises(BadInput, match="4"):
        as_a_case(steps, scan)


@pytest.mark.parametrize("spec", filters().values(), ids=filters())
def test_each_of_our_filters_survives_saving_with_its_defaults(spec, tmp_path):
    write_script(tmp_path / "one.mlx", [Step(spec.name).entry()])
    assert read_steps(tmp_path / "one.mlx") == [Step(spec.name, spec.check({}))]


@pytest.fixture
def three(tmp_path):
    paths = [tmp_path / f"{name}.ply" for name in "abc"]
    for seed, path in enumerate(paths):
        write_mesh(path, blob(3, seed))
    return paths


def by_label(ms):
    return {
        mesh.label(): world(ms, mesh.id()) for mesh in (ms.mesh(i) for i in range(50) if ms.mesh_id_exists(i))
    }


def test_a_recorded_script_replays_on_the_layers_that_it_was_recorded_on(three, tmp_path):
    ms = opened(*three, kind=shapefilters.MeshSet)
    ms.set_current_mesh(0)
    remeshed = ms.meshing_remesh_by_clustering(targetvertices=400)["mesh_id"]  # In PyMeshLab, a new id.
    ms.set_current_mesh(1)
    ms.set_matrix(transformmatrix=random_pose(3), freeze=False)
    ms.generate_copy_of_current_mesh()
    ms.apply_coord_taubin_smoothing(lambda_=0.123456789)
    ms.compute_matrix_by_symmetric_icp(sourcemesh=ms.current_mesh_id(), referencemesh=remeshed)
    ms.set_current_mesh(2)
    ms.set_current_mesh_visibility(False)
    ms.set_current_mesh(remeshed)
    ms.compute_matrix_from_translation(traslmethod="Set new Origin", neworigin=np.array([1 / 3, 0, 2]))
    ms.save_filter_script(tmp_path / "recorded.mlx")

    replay = opened(*three, kind=shapefilters.MeshSet)
    replay.load_filter_script(tmp_path / "recorded.mlx")
    replay.apply_filter_script()
    assert by_label(replay).keys() == by_label(ms).keys()
    assert not replay.is_mesh_visible(2)

    layers = {i: Layer(path.stem, read_mesh(path), path=path, case=path.stem) for i, path in enumerate(three)}
    run = apply_to_case(Document(layers), read_steps(tmp_path / "recorded.mlx"), Findings())
    for mesh_id, label in enumerate(["a.ply", "b.ply", "c.ply", "b.ply_copy"]):
        assert_same(by_label(replay)[label], by_label(ms)[label])
        assert_same(run[mesh_id].world, by_label(ms)[label])


def test_a_script_of_stock_filters_on_one_layer_is_saved_so_that_stock_pymeshlab_replays_it(three, tmp_path):
    ms = opened(three[0], kind=shapefilters.MeshSet)
    ms.apply_coord_taubin_smoothing()
    ms.compute_matrix_from_rotation(rotaxis="custom axis", customaxis=[1, 2, 3], angle=20)
    ms.save_filter_script(tmp_path / "recorded.mlx")
    assert [entry.name for entry in read_script(tmp_path / "recorded.mlx")] == [
        "Taubin Smooth",
        "Transform: Rotate",
    ]
    replay = opened(three[0])
    replay.load_filter_script(str(tmp_path / "recorded.mlx"))
    replay.apply_filter_script()
    assert_same(world(replay, 0), world(ms, 0), 1e-6)


def test_a_filter_that_fails_is_not_recorded(three, tmp_path):
    ms = opened(three[0], kind=shapefilters.MeshSet)
    ms.set_selection_none()
    with pytest.raises(BadInput):
        ms.meshing_remesh_by_clustering(targetvertices=1)
    with pytest.raises(pymeshlab.PyMeshLabException):
        ms.get_hausdorff_distance(sampledmesh=0, targetmesh=0)
    ms.set_selection_all()
    ms.save_filter_script(tmp_path / "recorded.mlx")
    assert [step.name for step in read_steps(tmp_path / "recorded.mlx")] == [
        "set_selection_none",
        "set_selection_all",
    ]
