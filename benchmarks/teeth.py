"""Naming and following teeth: python -m benchmarks.teeth [PART ...] [--fitted]

The parts are naming, treatments, patients and speed.

The real arches are the half that no number was fitted on, or with --fitted the other half. `sizes` prints
the table of crown sizes in `core/dental/naming.py`, and so always takes the fitted half.
"""

import argparse
from collections import defaultdict
from contextlib import suppress
from itertools import pairwise, product

import numpy as np

from benchmarks.timing import best_time, row
from shapefilters.core.dental.crowns import find_crowns
from shapefilters.core.errors import BadInput
from shapefilters.core.transform import compose, transform
from tests.arches import FITTED, HELD_OUT, extracted, made, real
from tests.casts import BASES, based, measured, named
from tests.shapes import random_pose
from tests.treatments import TREATMENTS, disordered, expanded, first_premolars, tooth_at, treat

UNITS = 1, 0.1, 0.001


def resized(arch, size):
    return arch.transformed(compose(size * np.eye(3)))


def plain(names):
    for name, size, shorter in product(names, (0.9, 1.0, 1.1), (False, True)):
        arch = real(name)
        yield name, resized(arch.without(arch.at(7, 8)) if shorter else arch, size), "none"


def disturbed(names):
    """Crowded; with two teeth missing; with two erupting; after extractions; and as a cast."""
    for seed, name in enumerate(names):
        arch, rng = real(name), np.random.default_rng(seed)
        two, others = rng.choice(arch.at(*range(1, 8)), (2, 2), replace=False)
        for changed, base in (
            (disordered(arch, seed, 1.5), "none"),
            (arch.without(two), "none"),
            (arch.erupting(others[0], 2.5).erupting(others[1], 2.5), "none"),
            (extracted(arch, first_premolars(arch)), "none"),
            (arch, BASES[1 + seed % 5]),
        ):
            yield name, resized(changed, rng.uniform(0.9, 1.1)), base


def children():
    for seed in range(24):
        rng = np.random.default_rng(seed)
        shed = tuple((int(rng.integers(2)), int(rng.integers(5))) for _ in range(seed % 3))
        yield (
            f"child {seed}",
            made(seed, ("mixed", "primary")[seed % 2], missing=shed, spacing=0.6),
            BASES[seed // 4],
        )


def judged(arch, base, seed):
    """Whether all canines and first molars are named, and the crowns that were given a wrong number."""
    rng, pose = np.random.default_rng(seed), compose(UNITS[seed % 3] * np.eye(3)) @ random_pose(seed, 50)
    try:
        result = named(based(arch.noisy(rng).mesh, base, rng).transformed(pose))
    except BadInput:
        return False, []
    truths = [tooth_at(arch.centres, point) for point in transform(np.linalg.inv(pose), result["centres"])]
    given = [(number, truth) for number, truth in zip(result["numbers"], truths, strict=True) if number]
    return all((n, n) in given for n in arch.at(3, 6)), [(n, truth) for n, truth in given if n != truth]


def naming(names):
    for title, scans in (
        ("real scans, 0.9 to 1.1 of their size, with and without second molars", plain(names)),
        ("real scans, crowded, with teeth missing or erupting, or on a base", disturbed(names)),
        ("generated children", children()),
    ):
        outcomes = [(name, *judged(arch, base, seed)) for seed, (name, arch, base) in enumerate(scans)]
        right, wrong = sum(o[1] for o in outcomes), [o for o in outcomes if o[2]]
        row(f"{len(outcomes)} {title}: canines and first molars named", "97%", str(right))
        row("  scans in which any crown has a wrong number", "0", str(len(wrong)), not wrong)
        for index, (name, complete, errors) in enumerate(outcomes):
            if errors or not complete:
                print(f"    {index}, {name}: {'named' if complete else 'not named'}; given and true {errors}")


def outcome(pair, seed):
    """What is counted of one pair. Each value is a list."""
    found = pair.measure(seed, (UNITS[seed % 3], UNITS[seed // 3 % 3]))
    result, widths = found.result, np.array(list(found.width_errors.values()))
    if result["status"] != "ok":
        return {"ok": [False]}
    movements, turns = zip(*found.crown_errors.values(), strict=True)
    return {
        "ok": [True],
        "right": [not found.wrong],
        "given": (~np.isnan(widths)).tolist(),
        "width": widths[~np.isnan(widths)].tolist(),
        "followed": [len(turns) / len(pair.centres[0].keys() & pair.centres[1].keys())],
        "movement": movements,
        "turn": turns,
        "percent": [abs(result["expansion_percent"] - pair.expansion)],
        "held": [result["expansion_low"] <= pair.expansion <= result["expansion_high"]],
        "margin": [result["expansion_high"] - result["expansion_percent"]],
    }


def treatments(names):
    tallies = defaultdict(lambda: defaultdict(list))
    for seed, (name, treatment) in enumerate(product(names, TREATMENTS)):
        for key, values in outcome(treat(real(name), treatment), seed).items():
            for total in treatment, "all":
                tallies[total][key] += values
            if key in ("ok", "right", "given", "held") and not all(values):
                print(f"    {name}, {treatment}: {key} {values}")
    print(
        "| Treatment | `ok` | With a wrong number | Widths given | Width, worst (mm) | Crowns followed "
        "| Movement, 95%; worst (mm) | Turn, 95%; worst (°) | Expansion, worst (points) "
        "| Intervals that hold |"
    )
    for treatment in (*TREATMENTS, "all"):
        own = tallies[treatment]
        ok, given, held = (f"{sum(own[key])} of {len(own[key])}" for key in ("ok", "given", "held"))
        moves, turns = (
            "{:.2f}; {:.2f}".format(*np.quantile(own[k], [0.95, 1])) for k in ("movement", "turn")
        )
        print(
            f"| {treatment} | {ok} | {own['right'].count(False)} | {given} | {max(own['width']):.2f} "
            f"| {np.mean(own['followed']):.1%} | {moves} | {turns} | {max(own['percent']):.2f} "
            f"| {held}, ± {np.median(own['margin']):.1f} |"
        )


def patients(names):
    statuses = []
    for first, second in pairwise(map(real, names)):
        with suppress(BadInput):
            statuses.append(measured(first.mesh, second.mesh)["status"])
    row(f"{len(names) - 1} pairs of two patients that are ok", "0", str(statuses.count("ok")))


def speed(names):
    arch = real(names[1])
    meshes = [arch.rescanned(100_000).mesh, expanded(arch.rescanned(101_000)).mesh]
    seconds = best_time(lambda: measured(*(m.transformed(random_pose(i)) for i, m in enumerate(meshes))))
    row("One pair of 100,000 vertices, teeth included", "1.5 s", f"{seconds:.2f} s", seconds <= 1.5)


def sizes(_):
    found = defaultdict(list)
    for arch in map(real, FITTED):
        for crown in find_crowns(arch.mesh):
            found[not arch.upper, tooth_at(arch.centres, crown.centre) % 10].append(crown.size)
    for lower in False, True:
        print([np.median(found[lower, place], axis=0).round(1).tolist() for place in range(1, 8)])


def main():
    parts = {part.__name__: part for part in (naming, treatments, patients, speed, sizes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["naming", "treatments", "patients", "speed"])
    parser.add_argument("--fitted", action="store_true")
    options = parser.parse_args()
    for part in options.parts:
        parts[part](FITTED if options.fitted else HELD_OUT)


if __name__ == "__main__":
    main()
