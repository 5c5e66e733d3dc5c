"""The torch back end's searches and solves, against scipy. They are unittest cases, to need no pytest."""

import os
import subprocess
import sys
import unittest
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import cKDTree

from shapefilters.core.backends.backend import Sites
from shapefilters.core.backends.cpu import Cpu
from shapefilters.core.backends.gpu.tensors import Torch
from shapefilters.core.backends.stacks import Stack, joined, stacked
from shapefilters.core.registration import Settings, Stage, prepare
from shapefilters.core.registration.flow import Flow
from shapefilters.core.registration.operators import smoothing_system
from shapefilters.core.registration.pairing import Pairing
from shapefilters.core.search import Tree
from tests.bare import lump


def sites(mesh, shift=0.0):
    return Sites(mesh.vertices + shift, mesh.vertex_normals, mesh.vertices[:, :2] ** 2, mesh.weights)


def features(s):
    return np.hstack([s.points, 0.3 * s.normals, s.marks])


class Searches:
    def setUp(self):
        self.backend = Torch(self.device)

    def own_indices(self, found, queries, known):
        return [part - start for part, start in zip(queries.split(found), known.starts, strict=False)]

    def test_nearest_is_exact_far_from_the_origin_and_keeps_to_its_case(self):
        asked = [sites(lump(k, count), 1e7) for k, count in enumerate([70, 33, 50])]
        known = [sites(lump(5 + k, count), 1e7) for k, count in enumerate([1000, 12, 131])]
        queries, among = stacked(self.backend, asked), stacked(self.backend, known)
        found = self.own_indices(self.backend.nearest(queries, among, 0.3), queries.rows, among.rows)
        for answer, a, b in zip(found, asked, known, strict=True):
            assert_array_equal(answer, cKDTree(features(b)).query(features(a))[1])

    def test_a_searcher_stays_exact_while_it_passes_over_tiles(self):
        rng, backend = np.random.default_rng(0), self.backend
        points = lump(0, 5000).vertices  # More tiles than a kernel tests at once.
        points = points[Tree(points).order]
        queries, rows = points[4050:4120], Stack([len(points)], backend)
        nearest = backend.searcher(backend.array(points), rows, Stack([len(queries)], backend))
        for step in (0.001, 0.03, 0.3):
            points, queries = (x + rng.normal(0, step, x.shape) for x in (points, queries))
            found = nearest(backend.array(queries), backend.array(points))
            assert_array_equal(backend.numpy(found), cKDTree(points).query(queries)[1])

    def test_a_case_that_is_not_a_number_spoils_no_other(self):
        good, backend = sites(lump(0, 40)), self.backend
        both = stacked(backend, [good._replace(points=good.points * np.nan), good])
        broken, sound = self.own_indices(backend.nearest(both, both, 0.3), both.rows, both.rows)
        assert_array_equal(sound, np.arange(40))
        assert 0 <= broken.min() <= broken.max() < 40

    def test_walks_end_where_the_cpu_ones_do(self):
        meshes, asked = [lump(1, 150), lump(2, 90)], [sites(lump(3, 40)), sites(lump(4, 37))]
        # One ring is longer than a kernel tries at once.
        rings = [mesh.neighbours for mesh in meshes]
        rings[1] = type(rings[1])(np.r_[0, rings[1].starts[1:] + 19], np.r_[3:22, rings[1].members])
        queries, among = stacked(self.backend, asked), stacked(self.backend, [sites(m) for m in meshes])
        found = among.rows.firsts(queries.rows)
        self.backend.track(queries, among, 0.3, among.rows.rings(rings), found)
        for k, answer in enumerate(self.own_indices(found, queries.rows, among.rows)):
            Cpu().track(asked[k], sites(meshes[k]), 0.3, rings[k], expected := np.zeros_like(answer))
            assert_array_equal(answer, expected)

    def test_a_short_fit_equals_the_cpu_one(self):
        settings = Settings((Stage(0, 5.0, steps=3, search=3, normals=0.2),))
        source, pairing = prepare(lump(0, 100)), Pairing(prepare(lump(1, 120)), np.eye(4), [])
        requests = [
            Flow(source, settings, backend).request(pairing, 1.0) for backend in (Cpu(), self.backend)
        ]
        cpu, ours = (request.answer([request.question])[0][0] for request in requests)
        assert_allclose(ours, cpu, atol=1e-9)

    def test_the_solver_is_exact_for_each_case_of_a_batch(self):
        rng, backend = np.random.default_rng(0), self.backend
        for count, pieces in ((300, 1), (5000, 1), (1100, 2)):
            mesh = lump(0, count)
            system = sparse.block_diag(
                [smoothing_system(mesh, 240, rng.uniform(1, 3, count))] * pieces, "csr"
            )
            points = np.vstack([mesh.vertices + 10 * k for k in range(pieces)])
            sides = list(rng.normal(size=(3, len(points), 3)))
            solved = backend.numpy(backend.solver(system, points)(joined(backend, sides)))
            assert_allclose(solved, np.vstack([spsolve(system, side) for side in sides]), atol=1e-12)

    def test_medians_and_dots_are_of_each_case_alone(self):
        rng, backend = np.random.default_rng(0), self.backend
        first, second = [rng.normal(size=(n, 3)) for n in (4, 9, 1)], [rng.normal(size=5) for _ in range(3)]
        rows, values = Stack([4, 9, 1], backend), joined(backend, first)
        medians = backend.medians((values[:, 0], rows), (joined(backend, second), Stack([5] * 3, backend)))
        expected = [np.median(np.r_[a[:, 0], b]) for a, b in zip(first, second, strict=True)]
        assert_allclose(backend.numpy(medians), expected)
        assert_allclose(backend.numpy(backend.dots(values, values, rows)), [(a**2).sum() for a in first])


class OnCpu(Searches, unittest.TestCase):
    device = "cpu:0"

    def test_triton_is_used_when_it_is_interpreted(self):
        assert ("triton" in self.backend.searches.__name__) == ("TRITON_INTERPRET" in os.environ)


@unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")
class OnCuda(Searches, unittest.TestCase):
    device = "cuda"


@unittest.skipUnless(find_spec("triton"), "Triton is not installed")
class InTritonsInterpreter(unittest.TestCase):
    def test_the_same_tests_pass(self):
        done = subprocess.run(
            [sys.executable, "-m", "unittest", "tests.gpu.test_searches.OnCpu"],
            env=os.environ | {"TRITON_INTERPRET": "1"},
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
