"""Registration on a GPU, beside the same machine's CPU: python -m benchmarks.gpu [DEVICE]

It needs only the core's libraries and torch. `tests/gpu/run` runs it without installing the project.
"""

import sys
import time

import numpy as np
import torch

from benchmarks.timing import best_time, row
from shapefilters.core.backends.batches import batch_map
from shapefilters.core.backends.cpu import Cpu
from shapefilters.core.compute import thread_count, thread_map
from shapefilters.core.gpsa.update import ElasticRule
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.quality import distances, folds, self_intersections
from shapefilters.core.registration import PublishedSettings, Template, prepare, register
from shapefilters.core.registration.operators import smoothing_system
from tests.bare import arch, lump, random_pose

CASES = 47


def fresh(mesh):
    """The mesh, with nothing known of it yet."""
    return Mesh(mesh.vertices, mesh.faces)


def timed(function, repeats):
    results = []
    return best_time(lambda: results.append(function()), repeats), results[-1]


def quality(fits, targets):
    gaps = thread_map(lambda pair: distances(pair[0].surface, pair[1]), zip(fits, targets, strict=True))
    faults = sum(len(folds(fit.surface)) + self_intersections(fit.surface).sum() for fit in fits)
    return f"worst mean distance {max(gap.mean_distance for gap in gaps):.4f} mm, {faults} faults"


def apart(first, second):
    return max(np.abs(a.vertices - b.vertices).max() for a, b in zip(first, second, strict=True))


def beside_the_cpu(what, goal, work, device, targets=None, repeats=4):
    (cpu, expected), (ours, fits) = (timed(lambda d=d: work(d), repeats) for d in ("cpu", device))
    measured = f"{ours:.3f} s; CPU {cpu:.3f} s; vertices within {apart(fits, expected):.0e} of the CPU's"
    measured += f"; {quality(fits, targets)}" if targets else ""
    row(what, f"{goal} s" if goal else "", measured, ours <= goal if goal else None)


def plain_published(source, target, device):
    """The seconds of the paper's steps alone, with brute-force torch neighbours and a CPU Cholesky solve."""
    source, target, seconds = prepare(source), prepare(target), 0.0
    unit, ends = source.mesh.radius / np.sqrt(3), PublishedSettings.end_weight
    for scale in PublishedSettings().scales:
        (mesh, rims), (goal, goal_rims) = (s.resampled(scale.vertices) for s in (source, target))
        solve = Cpu().solver(
            smoothing_system(mesh, 2 * scale.gamma, np.ones(len(mesh.vertices))), mesh.vertices
        )
        rest, goals = (
            torch.tensor(m.vertices / unit, dtype=torch.float32, device=device) for m in (mesh, goal)
        )
        terms = [(np.arange(len(rest)), np.arange(len(goals)), 1.0)]
        for rim in rims:
            centre = mesh.vertices[rim].mean(axis=0)
            partner = min(goal_rims, key=lambda r: np.linalg.norm(goal.vertices[r].mean(axis=0) - centre))
            terms.append((rim, partner, ends))
        terms = [(torch.tensor(a, device=device), goals[b], weight) for a, b, weight in terms]
        u, first, second = np.zeros((3, len(rest), 3))
        start = time.perf_counter()
        for step in range(1, scale.iterations + 1):
            points, gradient = rest + torch.from_numpy(solve(u)).to(rest), torch.zeros_like(rest)
            for own, others, weight in terms:
                gaps = torch.cdist(x := points[own], others)
                forward, backward = gaps.argmin(1), gaps.argmin(0)
                gradient.index_add_(0, own, x - others[forward], alpha=2 * weight / len(x))
                gradient.index_add_(0, own[backward], x[backward] - others, alpha=2 * weight / len(others))
            slope = solve(gradient.cpu().double().numpy())
            first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope**2
            u -= scale.step * first / (1 - 0.9**step) / (1e-8 + np.sqrt(second.max() / (1 - 0.999**step)))
        seconds += time.perf_counter() - start
    return seconds


def default(source, targets, device):
    def pair(d):
        return [register(fresh(source), fresh(targets[0]), device=d)]

    def cohort(d):
        return Template(fresh(source), device=d).register_all([fresh(target) for target in targets])

    beside_the_cpu("One pair, from a random pose", 0.25, pair, device, targets[:1], 8)
    beside_the_cpu(f"{len(targets)} pairs", 3, cohort, device, targets, 3)


def published(source, targets, device):
    ours, fit = timed(
        lambda: register(fresh(source), fresh(targets[0]), PublishedSettings(), device=device), 3
    )
    cpu, expected = timed(lambda: register(source, targets[0], PublishedSettings(), device="cpu"), 1)
    plain = plain_published(source, targets[0].transformed(np.linalg.inv(random_pose(1))), device)
    measured = f"{plain / ours:.1f} times: {ours:.2f} s against {plain:.1f} s; CPU {cpu:.1f} s"
    row("The published method, one pair", "10 times", measured, plain / ours >= 10)
    measured = f"{quality([fit], targets[:1])}; CPU {quality([expected], targets[:1])}"
    row("Its fit", "", f"{measured}; vertices within {apart([fit], [expected]):.0e}")
    seconds = best_time(lambda: Template(source, PublishedSettings(), device=device).register_all(targets), 1)
    row(f"The published method, {len(targets)} pairs", "", f"{seconds:.1f} s")


def elastic(device):
    prototype, *specimens = thread_map(lambda seed: lump(seed, 30_000), range(CASES + 1))

    def matches(d):
        rule = ElasticRule(fresh(prototype), device=d)
        return batch_map(rule.batched(rule.matching, 30_000), map(fresh, specimens))

    beside_the_cpu(f"{CASES} elastic fits of GPSA, 30,000 vertices", None, matches, device, repeats=2)


if __name__ == "__main__":
    device = (sys.argv[1:] or ["cuda"])[0]
    print(f"{torch.cuda.get_device_name(device)}, {thread_count()} cores, torch {torch.__version__}")
    walls = thread_map(lambda seed: arch(seed).transformed(random_pose(seed)), range(1, CASES + 1))
    default(arch(0), walls, device)
    published(arch(0), walls, device)
    elastic(device)
