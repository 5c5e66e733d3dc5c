"""Accuracy of the expansion report on simulated pairs: python -m benchmarks.palatal [--rounds N] [--seed N]

A round has one pair of each kind from the real arch, from the real cast and from a generated arch.
"""

import argparse

import numpy as np

from benchmarks.timing import row
from shapefilters.core.errors import BadInput
from tests.casts import BASES, generated, measured, real_arch, real_cast, scanned, simulate
from tests.shapes import random_pose

VERTICES = 30_000


def runs(kind, seeds):
    """(patient, pair, result) for each pair. A third of the scans have no base."""
    for seed in seeds:
        for number, patient in enumerate((real_arch(), real_cast(), generated(seed))):
            rng = np.random.default_rng([seed, number, len(kind)])
            bases = ("none", "none") if (seed + number) % 3 == 0 else rng.choice(BASES[1:], 2)
            pair = simulate(patient, kind, rng.integers(1 << 30), bases=bases, vertices=VERTICES)
            yield patient, pair, measured(pair.before, pair.after)


def worst_of_each(errors):
    return " / ".join(f"{max(errors[number::3]):.3f}" for number in range(3))


def expansion(kind, seeds, target):
    _, pairs, results = zip(*runs(kind, seeds), strict=True)
    truth = np.array([pair.expansion for pair in pairs])
    found, low, high = (
        np.array([r[f"expansion_{key}"] for r in results]) for key in ("percent", "low", "high")
    )
    errors, name = np.abs(found - truth), f"{len(pairs)} {kind} pairs"
    row(f"{name}: error in points, median / worst", target, f"{np.median(errors):.3f} / {errors.max():.3f}")
    if kind == "grown":
        row("  within 1 point", "all", f"{np.sum(errors <= 1)} of {len(errors)}")
    row("  worst on the real arch / real cast / generated arches", "", worst_of_each(errors))
    covered = f"{np.mean((low <= truth) & (truth <= high)):.0%} (median ± {np.median(high - found):.3f})"
    row("  95% intervals that hold the truth", "95%", covered)
    row("  status ok", "all", f"{sum(r['status'] == 'ok' for r in results)} of {len(results)}")
    row("  mean affine error in mm", "", f"{np.mean([r['affine_error'] for r in results]):.2f}")
    row("  least likeness of the gum", "", f"{min(r['gum_likeness'] for r in results):.2f}")
    swapped = [measured(pair.after, pair.before)["expansion_percent"] for pair in pairs[:3]]
    misses = np.abs(1e4 / (100 + np.array(swapped)) - 100 - found[:3])
    row("  swapped: points from the reciprocal, worst", "≤ 0.05", f"{misses.max():.4f}")
    return pairs[0]


def widths(seeds):
    """The truth is at the crowns' known centres. The cast has too few teeth to name, and is left out."""
    errors = {"canine": [], "molar": []}
    for patient, pair, result in runs("parted", seeds):
        if patient.numbered:
            for tooth, place in ("canine", 3), ("molar", min(patient.crowns.shape[1], 6)):
                truth = pair.width_change(patient.crowns[:, place - 1])
                errors[tooth].append(abs(result[f"{tooth}_width_change"] - truth))
    for tooth, misses in errors.items():
        what = f"{len(misses)} parted pairs: {tooth} width in mm, median / worst"
        row(what, "≤ 0.2", f"{np.median(misses):.3f} / {np.max(misses):.3f}", np.max(misses) <= 0.2)


def two_patients(seeds):
    """Generated arches of one dentition share their crowns' forms, so they are more alike than people."""
    rng, results = np.random.default_rng(0), []
    for first, second in [(real_arch(), real_cast()), *((generated(s), generated(s + 3)) for s in seeds)]:
        try:
            results.append(measured(*(scanned(p.mesh, rng, vertices=VERTICES)[0] for p in (first, second))))
        except BadInput:
            results.append({"status": "failed", "gum_likeness": 0.0})
    caught, likeness = sum(r["status"] != "ok" for r in results), max(r["gum_likeness"] for r in results)
    row(
        "Two patients: review or failed", "all", f"{caught} of {len(results)} (gum likeness ≤ {likeness:.2f})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.rounds)
    pair = expansion("affine", seeds, "≤ 0.02 / 0.1")
    expansion("grown", seeds, "≤ 1")
    widths(seeds[: len(seeds) // 2 + 1])
    unchanged = max(abs(result["expansion_percent"]) for *_, result in runs("same", seeds[:1]))
    row("No change: points from zero, worst", "≤ 0.05", f"{unchanged:.3f}")
    posed = [
        (pair.before.transformed(random_pose(s)), pair.after.transformed(random_pose(s + 9)))
        for s in range(4)
    ]
    spread = np.ptp([measured(*meshes)["singular_values"] for meshes in posed], axis=0).max()
    row("Range of σ over poses", "≤ 0.0002", f"{spread:.1e}")
    two_patients(seeds)


if __name__ == "__main__":
    main()
