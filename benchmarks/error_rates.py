"""False positives and power of the tests, over many generated studies. About 4 minutes.

    python -m benchmarks.error_rates [STUDIES [DESIGN...]]

Each design is run on two kinds of variation: noise that is independent at each vertex, and a few smooth
modes, as real shapes have. Power is compared with that of the plain permutation test of Goodall's F.
"""

import sys

import numpy as np

from benchmarks.timing import row
from shapefilters.core.statistics.association import associate, indicators

VERTICES, PERMUTATIONS = 60, 199
PLACES = np.linspace(0, 1, VERTICES)
MODES = np.sin(
    np.arange(1, 13)[:, None, None] * 3 * PLACES[:, None] + np.random.default_rng(0).uniform(0, 6, (12, 1, 3))
)
MODES *= 0.8 ** np.arange(12)[:, None, None]


def noise(rng, count):
    return rng.normal(size=(count, VERTICES, 3))


def smooth(rng, count):
    return np.tensordot(rng.normal(size=(count, len(MODES))), MODES, 1) + 0.2 * noise(rng, count)


def groups(*counts):
    return np.repeat(np.arange(len(counts)), counts)


def spreads(counts, factors, where=slice(None)):
    def study(rng, vary):
        shapes = vary(rng, sum(counts))
        shapes[:, where] *= np.repeat(factors, counts)[:, None, None]
        return {"shapes": shapes, "term": indicators(groups(*counts))}

    return study


def holes(counts, holed, factors=None):
    def study(rng, vary):
        found, observed = (
            spreads(counts, factors or [1] * len(counts))(rng, vary),
            np.ones((sum(counts), VERTICES), bool),
        )
        observed[holed, :18] = False
        found["shapes"][~observed] += 5  # What fills a hole is no evidence.
        return found | {"observed": observed}

    return study


def repeated(scans, term):
    """Subjects with so many cases each, which are nearly alike, and follow a trend of their own."""

    def study(rng, vary):
        subjects, visit = groups(*scans), np.concatenate([np.arange(count) for count in scans])[:, None]
        shapes = vary(rng, len(scans))[subjects] + 0.3 * vary(rng, len(subjects))
        shapes += 0.3 * visit[..., None] * vary(rng, len(scans))[subjects]
        coin = rng.permutation(np.arange(len(scans)) % 3 == 0)[subjects, None] * 1.0
        if term == "visit":
            return {"shapes": shapes, "term": visit * 1.0, "subjects": subjects}
        if term == "coin":
            return {"shapes": shapes, "term": coin, "subjects": subjects}
        shapes += visit[..., None] * vary(rng, 1)
        return {
            "shapes": shapes,
            "term": coin * visit,
            "adjust": np.hstack([coin, visit]),
            "subjects": subjects,
        }

    return study


def confounded(counts, factors):
    def study(rng, vary):
        found = spreads(counts, factors)(rng, vary)
        age = found["term"] + rng.normal(0, 0.5, found["term"].shape)
        return found | {"shapes": found["shapes"] + 3 * age[..., None] * vary(rng, 1), "adjust": age}

    return study


def both_sides(subjects, scans):
    """Each side of each subject has a shape of its own, and is scanned several times."""

    def study(rng, vary):
        subject, bone = groups(*[2 * scans] * subjects), groups(*[scans] * 2 * subjects)
        shapes = vary(rng, subjects)[subject] + 0.3 * vary(rng, 2 * subjects)[bone]
        return {
            "shapes": shapes + 0.1 * vary(rng, len(bone)),
            "term": bone[:, None] % 2.0,
            "subjects": subject,
        }

    return study


def skewed(rng, shape):
    return rng.lognormal(0, 0.6, shape)


def widening(draw, factor):
    """The spread grows by a factor from the lowest value of a covariate to the highest."""

    def study(rng, vary):
        term = draw(rng, (40, 1))
        spread = 1 + (factor - 1) * (term - term.min()) / np.ptp(term)
        return {"shapes": vary(rng, 40) * spread[..., None], "term": term}

    return study


def slopes(rng, vary):
    found, group = widening(skewed, 3)(rng, vary), indicators(groups(20, 20))
    return found | {"term": found["term"] * group, "adjust": np.hstack([found["term"], group])}


def crossed(rng, vary):
    cell = groups(5, 8, 10, 17)
    first, second = cell[:, None] // 2.0, cell[:, None] % 2.0
    shapes = vary(rng, 40) * np.array([2, 1.5, 1, 1])[cell, None, None] + 2 * first[..., None] * vary(rng, 1)
    return {"shapes": shapes, "term": first * second, "adjust": np.hstack([first, second])}


def outlying(rng, vary):
    return {"shapes": vary(rng, 40) * rng.lognormal(0, 0.5, (40, 1, 1)), "term": indicators(groups(8, 32))}


NULLS = {
    "Two cases of each of 16 subjects": repeated([2] * 16, "coin"),
    "One to four cases of each of 20 subjects": repeated([1, 2, 3, 4] * 5, "coin"),
    "Time within 7 subjects, each with its own trend": repeated([3] * 7, "visit"),
    "Time within 20 subjects, each with its own trend": repeated([2, 3, 4, 4] * 5, "visit"),
    "Group by time, in 24 such subjects": repeated([3] * 24, "both"),
    "Side within 6 subjects, with three scans of each side": both_sides(6, 3),
    "8 and 32, holes in 24 of the 32": holes((8, 32), slice(8, 32)),
    "8 and 32, holes in 5 of the 8": holes((8, 32), slice(0, 5)),
    "Three groups, holes in most of one": holes((8, 12, 20), slice(20, 35)),
    "8 and 32, spreads 2 to 1": spreads((8, 32), (2, 1)),
    "8 and 32, spreads 1 to 2": spreads((8, 32), (1, 2)),
    "8 and 32, spreads 1.3 to 1": spreads((8, 32), (1.3, 1)),
    "8 and 32, spreads 2 to 1 at a tenth of the vertices": spreads((8, 32), (2, 1), slice(6)),
    "8 and 32, spreads 2 to 1, holes in 16 of the 32": holes((8, 32), slice(8, 24), (2, 1)),
    "8 and 32, equal spreads": spreads((8, 32), (1, 1)),
    "8 and 32, with outlying cases": outlying,
    "20 and 20, spreads 2 to 1": spreads((20, 20), (2, 1)),
    "6, 12 and 22, spreads 2, 1.5 and 1": spreads((6, 12, 22), (2, 1.5, 1)),
    "4 and 7, equal spreads": spreads((4, 7), (1, 1)),
    "An interaction in cells of 5 to 17, spreads 2 to 1": crossed,
    "A covariate along which the spread doubles": widening(np.random.Generator.random, 2),
    "A skewed covariate along which the spread trebles": widening(skewed, 3),
    "Two slopes along such a covariate": slopes,
    "A confounder": confounded((20, 20), (1, 1)),
    "A confounder, 8 and 32, spreads 2 to 1": confounded((8, 32), (2, 1)),
}


def rates(name, study, vary, studies, test=None):
    """The shares of studies with a significant whole shape, and with any significant vertex."""
    found = []
    for seed in range(studies):
        made = study(np.random.default_rng([seed, *name.encode()]), vary)
        if test:
            found.append(test(made["shapes"], made["term"], np.random.default_rng(seed)))
        else:
            result = associate(**made, permutations=PERMUTATIONS, seed=seed)
            found.append((result.p, np.nanmin(result.vertex_p)))
    return 100 * np.mean(np.array(found) <= 0.05, axis=0)


def plain_test(shapes, term, rng):
    """The p of the whole shape and of the best vertex, for one column and exchangeable cases."""
    centred, column = shapes - shapes.mean(axis=0), term[:, 0] - term.mean()
    columns = np.vstack([column, rng.permuted(np.tile(column, (PERMUTATIONS, 1)), axis=1)])
    explained = (np.tensordot(columns, centred, 1) ** 2).sum(axis=2)
    both = explained.sum(axis=1), (explained / (centred**2).sum(axis=(0, 2))).max(axis=1)
    return [np.mean(values >= values[0] * (1 - 1e-9)) for values in both]


def with_effect(term_of, size):
    def study(rng, vary):
        term = term_of(rng)
        unit = (term - term.mean()) / np.linalg.norm(term - term.mean())
        shapes = vary(rng, len(term))
        shapes[:, :10] += size * (1 if vary is noise else 1.6) * unit[..., None]
        return {"shapes": shapes, "term": term}

    return study


EFFECTS = {
    "Power, 20 and 20": with_effect(lambda rng: indicators(groups(20, 20)), 1.15),
    "Power, 8 and 32": with_effect(lambda rng: indicators(groups(8, 32)), 1.15),
    "Power, a covariate in 40": with_effect(lambda rng: rng.normal(size=(40, 1)), 1.15),
}

if __name__ == "__main__":
    count, wanted = int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:] or [""]
    print("Whole shape and map with noise; then the same with smooth modes. In per cent.")
    for name, design in (NULLS | EFFECTS).items():
        if any(word in name for word in wanted):
            ours = np.concatenate([rates(name, design, vary, count) for vary in (noise, smooth)])
            shown = ", ".join(f"{rate:.1f}" for rate in ours)
            if name in NULLS:
                row(name, "3 to 7", shown, bool((abs(ours - 5) <= 2 + 1e-9).all()))
            else:
                plain = np.concatenate(
                    [rates(name, design, vary, count, plain_test) for vary in (noise, smooth)]
                )
                row(name, ", ".join(f"{rate:.1f}" for rate in plain), shown, bool((ours >= plain - 3).all()))
