"""Fit the network that finds crowns: python -m benchmarks.crown_network [--steps N]

It learns from half of the labelled arches and from a few generated ones, each disturbed anew as a clinic
would disturb it. `benchmarks.teeth` judges it on the other half.
"""

import argparse
from functools import cache

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn import functional

from shapefilters.core.dental import network
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree
from shapefilters.core.transform import compose
from tests.arches import FITTED, Labelled, extracted, made, real, split

KIND_OF_PLACE = np.array([0, 1, 1, 2, 3, 3, 4, 4, 4])
GENERATED = range(1000, 1009)  # Seeds that no test uses.
POOL, USES = 48, 4  # So many examples are at hand, and each is used so many times.


@cache
def source(name, fine):
    if isinstance(name, str):
        return real(name).rescanned(12_000) if fine else real(name)
    return made(name, ("mixed", "permanent", "primary")[name % 3], spacing=0.6)


def with_brackets(arch, rng):
    mesh, lift = arch.mesh, 0
    for centre in arch.centres.values():
        outside = centre + 6 * network.arch_axes(centre[None])[0, 1]
        spot = mesh.vertices[np.linalg.norm(mesh.vertices - outside, axis=1).argmin()]
        block = np.abs(mesh.vertices - spot).max(axis=1) < rng.uniform(1.2, 1.9)
        lift = lift + np.outer(block, outside - centre) * rng.uniform(0.15, 0.3)
    return arch.with_vertices(mesh.vertices + lift)


def treated(arch, rng):
    """Some of the teeth are lost, erupting, smaller, larger or out of line."""
    if rng.random() < 0.3:
        arch = extracted(
            arch, arch.at(rng.choice([4, 4, 4, 2])), rng.uniform(0.7, 1.1), rng.uniform(0.2, 0.8)
        )
    if rng.random() < 0.3 and arch.at(7):
        arch = arch.without(arch.at(7, 3) if rng.random() < 0.5 else arch.at(7))
    if rng.random() < 0.35:
        count = rng.choice([1, 2, 3, len(arch.centres) // 2])
        arch = arch.without(rng.choice(list(arch.centres), count, replace=False))
    if rng.random() < 0.3:
        for number in rng.choice(list(arch.centres), 2, replace=False):
            arch = arch.erupting(number, rng.uniform(1, 3.5))
    motions, disorder = {}, rng.choice([0, 0.5, 1.2])
    for number, centre in arch.centres.items():
        shift, turn = rng.normal(0, [0.7, 0.7, 0.4]) * disorder, rng.normal(0, [4, 4, 10]) * disorder
        if rng.random() < (0.2 if number % 10 == 3 else 0.04):
            outward = network.arch_axes(centre[None])[0, 1]
            shift, turn = rng.uniform(-2, 4) * outward - [0, 0, rng.uniform(0, 4)], rng.normal(0, [6, 6, 20])
        if number % 10 > 5 and disorder == 0.5:
            shift[1] -= 3.5 * (arch.teeth.sum() % 2)
        motions[number] = arch.motion(number, shift, turn, 1 - 0.2 * rng.random() ** 4)
    arch = arch.moved(motions)
    if rng.random() < 0.35:
        arch = split(arch, rng.uniform(1, 8), tip=rng.uniform(0, 5), fan=rng.uniform(0, 2))
    elif rng.random() < 0.2:  # Growth need not respect the crowns.
        pull = np.clip((arch.mesh.vertices[:, 0] - rng.uniform(-5, 5)) / 6, -0.5, 0.5)
        arch = arch.with_vertices(arch.mesh.vertices + np.outer(pull, [rng.uniform(1, 5), 0, 0]))
    return with_brackets(arch, rng) if rng.random() < 0.1 else arch


def scanned(arch, rng):
    """At another size, of either hand, in a frame that is somewhat off, and trimmed."""
    x, y, z = arch.mesh.face_centres.T
    kept = (y + rng.normal(0, 0.1) * x > -rng.uniform(28, 90)) & (z > -rng.uniform(9, 30))
    arch = arch.part(kept).noisy(rng, rng.uniform(0, 0.06))
    sizes = rng.uniform(0.8, 1.15) * np.exp(rng.normal(0, [0.07, 0.07, 0.1]))
    linear = Rotation.from_rotvec(rng.normal(0, [3, 3, 5]), degrees=True).as_matrix() * sizes
    arch = arch.transformed(compose(linear, rng.normal(0, [1.5, 1.5, 0.7])))
    if rng.random() < 0.5:
        return arch
    return Labelled(Mesh(arch.mesh.vertices * [-1, 1, 1], arch.mesh.faces[:, ::-1]), arch.teeth)


class Product(torch.autograd.Function):
    """scipy's sparse product, which is quicker than torch's."""

    @staticmethod
    def forward(context, matrix, values):
        context.matrix = matrix
        return torch.from_numpy(matrix @ values.detach().numpy())

    @staticmethod
    def backward(context, gradient):
        return None, torch.from_numpy(context.matrix.T @ gradient.numpy())


class Sparse:
    def __init__(self, matrix):
        self.matrix = matrix

    def __matmul__(self, values):
        return Product.apply(self.matrix, values)


def example(rng):
    name = rng.choice(FITTED) if rng.random() < 0.85 else int(rng.choice(GENERATED))
    arch = scanned(treated(source(name, isinstance(name, str) and rng.random() < 0.6), rng), rng)
    pyramid = network.build_pyramid(arch.mesh)
    teeth = arch.teeth[Tree(arch.mesh).nearest(pyramid.patches).index]
    centres = np.full((90, 3), np.nan)
    centres[list(arch.centres)] = list(arch.centres.values())
    ways = (pyramid.axes @ (centres[teeth] - pyramid.patches)[..., None])[..., 0] / network.REACH
    kinds = np.where(
        np.isin(teeth, (55, 65)), 4, KIND_OF_PLACE[teeth % 10]
    )  # A milk molar looks like a molar.
    scales = [
        network.Scale(torch.from_numpy(inputs), Sparse(taps), Sparse(pool), torch.from_numpy(parents))
        for inputs, taps, pool, parents in pyramid.scales
    ]
    return scales, torch.from_numpy(kinds), torch.from_numpy(ways).float(), float(arch.upper)


def losses(weights, scales, kinds, ways, upper):
    found, crown = network.forward(scales, weights), ways[:, 0].isfinite()
    shares = functional.log_softmax(found[:, :5], dim=1)
    of_gum = -torch.where(kinds > 0, shares[:, 1:].logsumexp(dim=1), shares[:, 0]).mean()
    of_ways = ((found[crown, 5:8] - ways[crown]).square().sum(dim=1) + 0.01).sqrt().mean()
    of_jaw = functional.softplus(found[crown, 8] * (1 - 2 * upper)).mean()
    return torch.stack([of_gum, 0.5 * functional.nll_loss(shares, kinds), of_ways, 0.1 * of_jaw])


def first_weights():
    shapes = {"output": (network.WIDTHS[0], network.OUTPUTS)}
    for level, width in enumerate(network.WIDTHS):
        shapes[f"input{level}"] = network.INPUTS, width
        if level:
            shapes[f"pool{level}"] = network.WIDTHS[level - 1], width
            shapes[f"spread{level - 1}"] = width, network.WIDTHS[level - 1]
        for way, times in ("down", network.DOWN), ("up", (*network.UP, 0)):
            for i in range(times[level]):
                shapes[f"{way}{level}_{i}"] = network.TAPS * width, width
                shapes[f"{way}{level}_{i}_mix"] = width, width
    weights = {}
    for name, (rows, columns) in shapes.items():
        weights[name] = torch.randn(rows, columns) * (0.3 if name.endswith("mix") else 0.8) / rows**0.5
        weights[f"{name}_bias"] = torch.zeros(columns)
    return {name: values.requires_grad_() for name, values in weights.items()}


def orthogonal_step(values, momentum, rate):
    """Muon's step (Jordan 2024): the gradient's running mean, with its singular values set to one."""
    momentum.lerp_(values.grad, 0.1)
    left, _, right = torch.linalg.svd(momentum.lerp(values.grad, 0.1), full_matrices=False)
    values.mul_(1 - 0.03 * rate).sub_(rate * left @ right)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--output", default=network.WEIGHTS)
    options = parser.parse_args()
    torch.manual_seed(0)
    rng, weights = np.random.default_rng(0), first_weights()
    hidden = {
        name: torch.zeros_like(values)
        for name, values in weights.items()
        if values.ndim == 2 and not name.startswith(("input", "output"))
    }
    adam = torch.optim.Adam([values for name, values in weights.items() if name not in hidden])
    pool, recent = [example(rng) for _ in range(8)], []
    for step in range(options.steps):
        if step % USES == 0:
            pool = [*pool[1 - POOL :], example(rng)]
        parts = losses(weights, *pool[rng.integers(len(pool))])
        parts.sum().backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        pace = min((step + 1) / 30, 1 - step / options.steps)
        adam.param_groups[0]["lr"] = 0.004 * pace
        adam.step()
        with torch.no_grad():
            for name, momentum in hidden.items():
                orthogonal_step(weights[name], momentum, 0.015 * pace)
        for values in weights.values():
            values.grad = None
        recent.append(parts.detach().numpy())
        if (step + 1) % 100 == 0:
            print(
                f"Step {step + 1}: gum, kind, centre, jaw",
                np.mean(recent[-100:], axis=0).round(3),
                flush=True,
            )
            np.savez(options.output, **{n: w.detach().numpy().astype(np.float16) for n, w in weights.items()})


if __name__ == "__main__":
    main()
