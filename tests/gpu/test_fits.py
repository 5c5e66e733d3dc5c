"""Whole fits on the torch back end, against the numba one. They are unittest cases, to need no pytest."""

import pickle
import unittest
from functools import cache, partial
from unittest import mock

import numpy as np
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.utils._python_dispatch import TorchDispatchMode

from shapefilters.core.backends.batches import batch_map
from shapefilters.core.backends.devices import backend_for
from shapefilters.core.errors import BadInput, ShapeFiltersError
from shapefilters.core.gpsa.update import ElasticRule
from shapefilters.core.mesh.quality import distances, folds
from shapefilters.core.registration import PublishedSettings, Scale, Settings, Template, prepare
from shapefilters.core.registration.cohort import mean_template
from shapefilters.core.registration.flow import Flow
from tests.bare import arch, lump, random_pose

SHORT = PublishedSettings((Scale(800, 30, 0.02, 15), Scale(np.inf, 20, 0.02, 10)))


@cache
def arches():
    """A template, and targets of several sizes and poses. One is far away, and one lacks a branch."""
    targets = [arch(1, 3000), arch(2, 4500).transformed(random_pose(0, 1e5)), arch(3, 2000, branches=2)]
    return arch(0, 3000), [*targets, arch(4, 2600).transformed(random_pose(1))]


def holed(mesh):
    return mesh.submesh(mesh.face_centres[:, 0] < 1.2)[0]


class Fits:
    def assert_same(self, source, targets, settings):
        cpu, ours = (Template(source, settings, device=d).register_all(targets) for d in ("cpu", self.device))
        for expected, fit in zip(cpu, ours, strict=True):
            assert_allclose(fit.vertices, expected.vertices, rtol=0, atol=1e-6)
            assert_allclose(fit.loss, expected.loss, rtol=1e-6)
        return ours

    def test_the_default_method_equals_the_cpu(self):
        fit = self.assert_same(*arches(), Settings())[1]
        assert distances(fit.surface, arches()[1][1]).mean_distance < 0.1
        assert not len(folds(fit.surface))

    def test_the_published_method_equals_the_cpu(self):
        self.assert_same(*arches(), SHORT)

    def test_shapes_without_ends_equal_the_cpu(self):
        for settings in Settings(), SHORT:
            self.assert_same(lump(0, 600), [lump(1, 700), holed(lump(2, 500))], settings)

    def test_elastic_fits_equal_the_cpu(self):
        specimens = [lump(1, 2500), holed(lump(2, 1800)), lump(0, 2000)]
        rules = [ElasticRule(lump(0, 2000), device=device) for device in ("cpu", self.device)]
        cpu, ours = (batch_map(rule.batched(rule.matching, 2500), specimens) for rule in rules)
        for expected, match in zip(cpu, ours, strict=True):
            assert_allclose(match.smooth, expected.smooth, atol=1e-7)
            assert_array_equal(match.observed, expected.observed)

    def test_a_mean_template_equals_the_cpu_one(self):
        cases = [partial(prepare, mesh) for mesh in arches()[1][::3]]
        cpu, ours = (
            mean_template(cases, Settings(), vertex_count=2000, tolerance=0, most_rounds=1, device=device)
            for device in ("cpu", self.device)
        )
        assert (ours.device, ours.used) == (self.device, 2)
        assert_allclose(ours.moves, cpu.moves, rtol=1e-5)

    def test_a_template_that_has_travelled_gives_the_same_bytes(self):
        for settings in Settings(), SHORT:
            template = Template(arches()[0], settings, device=self.device)
            copy = pickle.loads(pickle.dumps(template))
            assert copy.backend.name == self.device
            assert_array_equal(*(t.register(arches()[1][0]).vertices for t in (template, copy)))

    def test_a_cohort_is_one_batch_which_shrinks_when_memory_runs_out(self):
        template, target, fit = Template(lump(0, 200), device=self.device), lump(1, 200), Flow._fit
        expected, sizes = template.register(target).vertices, []

        def cramped(room, flow, aims):
            sizes.append(len(aims))
            if len(aims) > room:
                raise torch.OutOfMemoryError
            return fit(flow, aims)

        with mock.patch.object(Flow, "_fit", lambda *arguments: cramped(3, *arguments)):
            for found in template.register_all([target] * 5):
                assert_allclose(found.vertices, expected, atol=1e-9)
        assert sizes == [5, 1, 2, 2]
        with (
            mock.patch.object(Flow, "_fit", lambda *arguments: cramped(0, *arguments)),
            self.assertRaisesRegex(ShapeFiltersError, "too little free memory"),
        ):
            template.register(target)

    def test_an_absent_device_is_named(self):
        for name in ("cuda:99", "mps", "graphics card"):
            with self.assertRaisesRegex(BadInput, f"'{name}' is not available"):
                Template(lump(0, 100), device=name)


class WithoutTheHost(TorchDispatchMode):
    """Refuses what would read a tensor's values on the host, or make a tensor of the host's."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        masks = function.__name__.startswith("index") and "torch.bool" in str(
            [getattr(index, "dtype", None) for index in arguments[1]]
        )
        assert not masks and not function.__name__.startswith(("_local_scalar", "nonzero", "lift_fresh"))
        return function(*arguments, **(options or {}))


class OnCpu(Fits, unittest.TestCase):
    device = "cpu:0"

    def test_no_step_needs_the_host(self):
        steps = []

        def strict(step):
            def checked():
                with WithoutTheHost():
                    steps.append(step())
                return steps[-1]

            return checked

        with mock.patch.object(backend_for(self.device), "repeated", strict):
            for settings in Settings(), SHORT:
                Template(arch(0, 1000), settings, device=self.device).register_all(
                    [arch(1, 900), arch(2, 1100)]
                )
        assert len(steps) >= 84 + 25


@unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")
class OnCuda(Fits, unittest.TestCase):
    device = "cuda"

    def test_no_step_waits_for_the_host(self):
        def strict(step):
            def checked():
                torch.cuda.set_sync_debug_mode("error")
                try:
                    return step()
                finally:
                    torch.cuda.set_sync_debug_mode("default")

            return checked

        with mock.patch.object(backend_for(self.device), "repeated", strict):
            for settings in Settings(), SHORT:
                self.assert_same(*arches(), settings)

    def test_a_real_shortage_of_memory_changes_no_result(self):
        template, targets = Template(arches()[0], device=self.device), arches()[1][:1] * 60
        expected = template.register(targets[0]).vertices
        torch.cuda.empty_cache()
        room = (torch.cuda.memory_reserved() + 1e8) / torch.cuda.mem_get_info()[1]
        shortages = torch.cuda.memory_stats()["num_ooms"]
        torch.cuda.set_per_process_memory_fraction(room)
        self.addCleanup(torch.cuda.set_per_process_memory_fraction, 1.0)
        for fit in template.register_all(targets):
            assert_allclose(fit.vertices, expected, atol=1e-6)
        assert torch.cuda.memory_stats()["num_ooms"] > shortages
