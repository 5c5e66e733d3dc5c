import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from shapefilters.core.errors import BadInput
from shapefilters.io.meshes.label_images import read_segmentation
from shapefilters.pipelines.inputs import find_inputs
from tests.commands import cases, command
from tests.masks import write_nifti
from tests.shapes import random_pose

POSE = random_pose(4) @ np.diag([0.8, 1.1, 2.0, 1])
BOXES = {7: np.s_[1:4, 2:6, 1:3], 52: np.s_[6:12, 3:9, 2:7], 54: np.s_[12:15, 3:9, 2:7]}
LABELS = np.zeros((17, 11, 9), np.uint8)
for value, box in BOXES.items():
    LABELS[box] = value


def is_around(found, voxels):
    """Whether a surface faces outward, and reaches half a voxel beyond some voxels of `POSE`."""
    indices = found.mesh.transformed(np.linalg.inv(POSE)).vertices
    low, high = np.argwhere(voxels).min(axis=0) - 0.5, np.argwhere(voxels).max(axis=0) + 0.5
    return found.mesh.volume > 0 and np.allclose(
        [indices.min(axis=0), indices.max(axis=0)], [low, high], atol=1e-3
    )


def write_by_itk(path, voxels, compress=False):
    image, spacing = sitk.GetImageFromArray(voxels.T), np.linalg.norm(POSE[:3, :3], axis=0)
    image.SetSpacing(spacing)
    image.SetDirection((POSE[:3, :3] / spacing).ravel())
    image.SetOrigin(POSE[:3, 3])
    sitk.WriteImage(image, path, compress)
    return path


def write_slicer(path, *segments):
    """Each segment is a name, a layer, a value and a box."""
    voxels = np.zeros((2, *LABELS.shape), np.uint8)
    header = {
        "space": "right-anterior-superior",
        "kinds": ["list", *3 * ["domain"]],
        "space directions": np.vstack([np.full(3, np.nan), POSE[:3, :3].T * [-1, -1, 1]]),
        "space origin": POSE[:3, 3] * [-1, -1, 1],
    }
    for i, (name, layer, value, box) in enumerate(segments):
        voxels[layer][box] = value
        header |= {f"Segment{i}_Name": name, f"Segment{i}_Layer": layer, f"Segment{i}_LabelValue": value}
    nrrd.write(str(path), voxels, header)
    return path


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"])
@pytest.mark.parametrize(("dtype", "compress"), [("u1", True), ("i2", False), ("f4", True)])
def test_every_format_arrives_at_the_same_place(tmp_path, suffix, dtype, compress):
    found = read_segmentation(write_by_itk(tmp_path / f"a{suffix}", LABELS.astype(dtype), compress), "52")
    assert is_around(found, LABELS == 52) and found.oriented and found.labels == ("52",)


@pytest.mark.parametrize("label", ["52,54", "54 52", " [52, 54] ", "52.0;54;", "52,54,55"])
def test_labels_are_joined_however_they_are_typed(tmp_path, label):
    found = read_segmentation(write_nifti(tmp_path / "a.nii", LABELS, POSE), label)
    assert is_around(found, LABELS > 50) and found.labels == ("52", "54") and not found.mesh.components.any()


@pytest.mark.parametrize("label", ["", "9", "aorta"])
def test_a_missing_choice_lists_the_labels(tmp_path, label):
    with pytest.raises(BadInput, match=r"a\.nii.*7, 52, 54"):
        read_segmentation(write_nifti(tmp_path / "a.nii", LABELS, POSE), label)


def test_probabilities_and_metres_are_read(tmp_path):
    image = nibabel.Nifti1Image(np.where(LABELS == 52, 0.9, 0.1), np.diag([-1e-3, -1e-3, 1e-3, 1]) @ POSE)
    image.header.set_xyzt_units("meter")
    image.set_data_dtype(np.int16)  # With a slope and an intercept.
    nibabel.save(image, tmp_path / "a.nii")
    assert is_around(read_segmentation(tmp_path / "a.nii"), LABELS == 52)


def test_names_choose_among_layers(tmp_path):
    path = write_slicer(
        tmp_path / "a.seg.nrrd", ("Heart", 0, 1, np.s_[2:9, 1:5, 1:5]), ("Aorta", 1, 1, BOXES[52])
    )
    assert is_around(read_segmentation(path), LABELS == 52)
    assert read_segmentation(path, "HEART, aorta").labels == ("Heart", "Aorta")
    with pytest.raises(BadInput, match="Heart, Aorta all have the number 1"):
        read_segmentation(path, "1")
    with pytest.raises(BadInput, match="no label 'haert'"):
        read_segmentation(path, "aorta,haert")


def test_a_dissection_is_both_its_lumens(tmp_path):
    image = nibabel.Nifti1Image(LABELS, np.diag([-1, -1, 1, 1]) @ POSE)
    names = {7: "liver", 52: "aorta_true_lumen", 54: "aorta_false_lumen"}
    table = "".join(f'<Label Key="{key}" Red="1"><![CDATA[{name}]]></Label>' for key, name in names.items())
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, table.encode()))
    nibabel.save(image, tmp_path / "a.nii.gz")
    assert is_around(read_segmentation(tmp_path / "a.nii.gz"), LABELS > 50)


def test_a_header_reaches_nothing_outside_its_folder(tmp_path):
    text = write_by_itk(tmp_path / "a.mhd", LABELS).read_text()
    (tmp_path / "sent").mkdir()
    (tmp_path / "sent/a.mhd").write_text(text.replace("a.raw", "../a.raw"))
    with pytest.raises(BadInput, match=r"sent.a\.raw"):
        read_segmentation(tmp_path / "sent/a.mhd", "52")


def write_patient(folder):
    for name, value in {
        "liver": 7,
        "aorta": 52,
        "brachiocephalic_trunk": 54,
        "subclavian_artery_left": 9,
    }.items():
        write_nifti(folder / f"{name}.nii.gz", value == LABELS, POSE)
    return folder


def test_a_folder_of_masks_is_one_case(tmp_path):
    first, second = write_patient(tmp_path / "p1"), write_patient(tmp_path / "p2/segmentations").parent
    write_nifti(second / "ct.nii.gz", LABELS, POSE)
    for paths in ([tmp_path], [first, second]):
        assert [source.name for source in find_inputs(paths).sources] == ["p1", "p2"]
    assert is_around(read_segmentation(second), LABELS > 50)
    assert is_around(read_segmentation(first, "Liver"), LABELS == 7)
    with pytest.raises(BadInput, match="no mask called '52', but only aorta, brachio"):
        read_segmentation(first, "52")


def test_any_run_takes_a_label_and_notices_a_changed_mask(tmp_path):
    write_patient(tmp_path / "in/p1")
    arguments = (
        "apply",
        "meshing_repair_surface",
        tmp_path / "in",
        "-o",
        tmp_path / "out",
        "--set",
        "label=liver",
    )
    command(*arguments)
    assert cases(tmp_path / "out")["p1"]["labels"] == "liver"
    assert 'value="liver"' in (tmp_path / "out/pipeline.mlx").read_text()
    write_nifti(tmp_path / "in/p1/liver.nii.gz", 0 * LABELS, POSE)
    assert "empty" in command(*arguments).stderr
