"""GPSA's sides and poses, in random subsets of specimens that were each turned and perhaps mirrored.

python -m benchmarks.gpsa_pose [--specimens 240] [SET ...]

The truth is the landmarks' pose. For tali and patellae it is the side in the file's name, with the pose that
the whole set gives, and for bacula the files' own pose. Skulls and bacula have no side, and are not mirrored.
"""

import argparse

import numpy as np

from benchmarks.timing import row
from shapefilters.core.arrays import Floats
from shapefilters.core.gpsa.specimen import Specimen, placed
from shapefilters.core.gpsa.survey import survey
from shapefilters.core.mesh import Mesh
from shapefilters.io.meshes import read_mesh
from tests.data import DATA
from tests.shapes import random_pose

WRONG = np.radians(50)  # A wrong pose is off by 90° or more.
SETS = "landmarked_molars", "tali", "patellae", "femora", "cebus", "bacula"
UNSIDED = "cebus", "bacula"
MIRROR = np.diag([-1.0, 1, 1, 1])


def orthogonal(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix[:3, :3])
    return left @ right


def turns_of(meshes: list[Mesh], poses: list[Floats], pooling: str) -> tuple[Floats, np.ndarray]:
    """The (n, 3, 3) turn or mirroring from each stored mesh to a common frame, and whether it is ok."""
    specimens = [Specimen.of(placed(mesh, pose)) for mesh, pose in zip(meshes, poses, strict=True)]
    found = survey(specimens, pooling=pooling)
    whole = zip(found.poses, specimens, poses, strict=True)
    turns = np.array([orthogonal(onward @ s.standardising @ pose) for onward, s, pose in whole])
    return turns, np.array([not doubts for doubts in found.doubts])


def truth_of(name: str, meshes: dict[str, Mesh]) -> Floats:
    if (file := DATA / "landmarks" / f"{name.removeprefix('landmarked_')}.npz").exists():
        known = dict(zip(*(np.load(file)[key] for key in ("names", "landmarks")), strict=True))
        sets = [known[case] - known[case].mean(axis=0) for case in meshes]
        mean = np.mean([points @ orthogonal(points.T @ sets[0]) for points in sets], axis=0)
        return np.array([orthogonal(mean.T @ points) for points in sets])
    if name in UNSIDED:
        return np.tile(np.eye(3), (len(meshes), 1, 1))
    hands = [MIRROR if case.endswith("_l") else np.eye(4) for case in meshes]
    return turns_of(list(meshes.values()), hands, "never")[0]


def main(sets: list[str], specimens: int) -> None:
    print("| What | Target | Measured |\n|---|---|---|")
    for name in sets or SETS:
        meshes = {path.stem: read_mesh(path) for path in sorted((DATA / name).glob("*.ply"))}
        truth, rng, sided = truth_of(name, meshes), np.random.default_rng(1), name not in UNSIDED
        wrong, doubted, total = [], [], 0
        while total < specimens:
            chosen = rng.permutation(len(meshes))[: rng.integers(6, min(len(meshes), 30) + 1)]
            names = np.array(list(meshes))[chosen]
            hands = [MIRROR if sided and rng.random() < 0.5 else np.eye(4) for _ in chosen]
            poses = [random_pose(total + k) @ hand for k, hand in enumerate(hands)]
            turns, ok = turns_of([meshes[case] for case in names], poses, "always" if sided else "auto")
            frames = (turns @ truth[chosen].swapaxes(1, 2)).reshape(-1, 9)
            agree = frames @ frames.T > 1 + 2 * np.cos(WRONG)
            wrong += names[ok & ~agree[(agree & ok).sum(axis=1).argmax()]].tolist()
            doubted, total = doubted + names[~ok].tolist(), total + len(chosen)
        measured = (
            f"{len(wrong)} of {total} {wrong or ''}; {len(doubted) / total:.1%} {sorted({*doubted}) or ''}"
        )
        row(
            f"{name}: wrong and ok; in review",
            "0; ≤ 3%",
            measured,
            not wrong and len(doubted) <= 0.03 * total,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--specimens", type=int, default=240, help="how many to try of each set")
    main(**vars(parser.parse_args()))
