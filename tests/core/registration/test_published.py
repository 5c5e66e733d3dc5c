import json
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from shapefilters.core.backends.cpu import Cpu
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh.quality import distances
from shapefilters.core.registration import PublishedSettings, Scale, Template, register
from shapefilters.core.registration.chamfer import Loss, Terms
from shapefilters.core.transform import compose
from tests.aortas import wall
from tests.shapes import random_pose, tube


def brute_chamfer(a, b):
    squares = ((a[:, None] - b) ** 2).sum(axis=2)
    return squares.min(axis=1).mean() + squares.min(axis=0).mean()


def brute_loss(source, target, ends, weight):
    return brute_chamfer(source, target) + weight * sum(brute_chamfer(source[a], target[b]) for a, b in ends)


def slopes(function, points, step=1e-6):
    nudges = step * np.eye(points.size).reshape(-1, *points.shape)
    return np.reshape([function(points + n) - function(points - n) for n in nudges], points.shape) / (
        2 * step
    )


def loss_of(source, target, ends, weight):
    own, other = (Terms.of(x, part, weight) for x, *part in zip((source, target), *ends, strict=True))
    return Loss(source, own, [(target, other)], Cpu())


@pytest.fixture
def clouds():
    rng = np.random.default_rng(0)
    ends = [(np.arange(5), np.arange(10, 18)), (np.arange(20, 27), np.arange(4))]
    return rng.normal(size=(60, 3)), rng.normal(size=(75, 3)), ends


@pytest.mark.parametrize("weight", [0.0, 0.1, 1.0])
def test_loss_and_gradient_equal_brute_force(clouds, weight):
    source, target, ends = clouds
    (value,), gradient = loss_of(source + 0.3, target, ends, weight)(source)
    assert value == pytest.approx(brute_loss(source, target, ends, weight))
    assert gradient == pytest.approx(slopes(lambda x: brute_loss(x, target, ends, weight), source), abs=1e-7)


ORACLE = """
import json, sys, torch
from pytorch3d.loss import chamfer_distance
source, target, ends = json.load(sys.stdin)
x, y = torch.tensor([source], requires_grad=True), torch.tensor([target])
loss = chamfer_distance(x, y)[0] + 0.1 * sum(chamfer_distance(x[:, a], y[:, b])[0] for a, b in ends)
loss.backward()
print(json.dumps([loss.item(), x.grad[0].tolist()]))
"""
# Builds of pytorch3d are few, and may be for a Python that this package does not run on.
ORACLE_PYTHON = os.environ.get("PYTORCH3D_PYTHON", sys.executable if find_spec("pytorch3d") else "")


@pytest.mark.skipif(not ORACLE_PYTHON, reason="set PYTORCH3D_PYTHON to a Python that has pytorch3d")
def test_loss_and_gradient_equal_pytorch3d(clouds):
    question = json.dumps(clouds, default=np.ndarray.tolist)
    expected, slope = json.loads(
        subprocess.check_output([ORACLE_PYTHON, "-c", ORACLE], input=question, text=True)
    )
    (value,), gradient = loss_of(*clouds, 0.1)(clouds[0])
    assert value == pytest.approx(expected, rel=1e-5)
    assert gradient == pytest.approx(np.array(slope), abs=1e-6)


def test_steps_equal_a_dense_transcription_of_the_paper():
    rng, source, target = np.random.default_rng(1), tube(1, 3, 7, 5), tube(1.2, 3.2, 8, 6)
    source, target = (
        m.with_vertices(m.vertices + rng.normal(0, 0.03, m.vertices.shape)) for m in (source, target)
    )
    ends = [(np.arange(7), np.arange(8)), (np.arange(28, 35), np.arange(40, 48))]
    unit, links = source.radius / np.sqrt(3), source.graph().toarray()
    smooth = np.linalg.inv(np.eye(35) + 3 * 2 * (np.diag(links.sum(axis=1)) - links))
    rest, goal, (u, first, second) = source.vertices / unit, target.vertices / unit, np.zeros((3, 35, 3))
    for step in range(1, 9):
        gradient = smooth @ slopes(lambda x: brute_loss(x, goal, ends, 0.1), rest + smooth @ u)
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        u = u - 0.02 * first / (1 - 0.9**step) / (1e-8 + np.sqrt(second / (1 - 0.999**step)).max())

    fit = Template(source, PublishedSettings((Scale(np.inf, 3, 0.02, 8),))).register(target, align=False)
    assert fit.vertices == pytest.approx(unit * (rest + smooth @ u), abs=1e-6)
    assert fit.loss[0] == pytest.approx(brute_loss(source.vertices, target.vertices, ends, 0.1))


def test_three_scales_fit_an_aorta_in_another_pose():
    scales = Scale(1000, 30, 0.02, 200), Scale(3000, 20, 0.02, 150), Scale(np.inf, 10, 0.02, 100)
    target = wall(1).transformed(random_pose(0))
    fit = register(wall(0), target, PublishedSettings(scales))
    assert (len(fit.loss), fit.paired_ends) == (450, 5)
    assert distances(fit.surface, target).mean_distance < 0.15


def test_meshes_in_different_units_are_refused():
    with pytest.raises(BadInput, match="one unit"):
        register(tube(), tube().transformed(compose(10 * np.eye(3))), PublishedSettings())
