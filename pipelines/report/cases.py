"""Each case as a 3D view, from its layers alone: the input, the result, their distance, and what is marked.

Every surface keeps its own coordinates, and has a matrix that places it. A point that the reader picks on
the input is then in the coordinates of its file.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Matrix
from shapefilters.core.compute import thread_map
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree
from shapefilters.core.search.signed import signed_distances
from shapefilters.core.transform import compose, scale_of
from shapefilters.layers import Layer
from shapefilters.marks import Marks
from shapefilters.pipelines.cohort import Case, Cohort
from shapefilters.pipelines.report.marks import marks_of
from shapefilters.pipelines.report.poses import cohort_turn, is_surface, reference_of, turn_of
from shapefilters.pipelines.report.views import BLUE, BONE, GREY, View, color_map, geometry, thinned
from shapefilters.pipelines.wording import FILE_UNITS, GROWTH, ends_of, label_of, unit_of

REFERENCE = "reference"  # The id of the view that holds the cohort's prototype or template.
_ALL_VERTICES = 750_000  # Shared among all surfaces, which keeps 100 cases with their maps under 25 MB.
_FEWEST, _MOST = 350, 16_000  # Of one surface.
_DOUBTED = 4  # A case that is not ok gets so many shares.
_MOST_MAPS = 6
# The bounds of a distance scale, in RMS radii: noise must not look like a misfit, nor a far branch hide one.
_DISTANCES = 0.01, 0.08

Scene = dict[str, Any]


def _finite(mesh: Mesh) -> tuple[Mesh, Indices]:
    """A file that has failed may hold vertices that lie nowhere."""
    good = np.isfinite(mesh.vertices.sum(axis=1))
    if good.all():
        return mesh, np.arange(len(good))
    faces = (np.cumsum(good) - 1)[mesh.faces[good[mesh.faces].all(axis=1)]]
    return Mesh(mesh.vertices[good], faces), np.flatnonzero(good)


@dataclass
class _Meshes:
    """The thinned meshes of one view, each held once."""

    most: int
    geometries: list[dict[str, Any]] = field(default_factory=list)
    known: dict[Layer, tuple[int, Indices]] = field(default_factory=dict)

    def _of(self, layer: Layer) -> tuple[int, Indices]:
        if layer not in self.known:
            whole, good = _finite(layer.mesh)
            mesh, kept = thinned(whole, self.most)
            self.known[layer] = len(self.geometries), good[kept]
            self.geometries.append(geometry(mesh))
        return self.known[layer]

    def surface(self, layer: Layer, matrix: Matrix, **look: Any) -> dict[str, Any]:
        return {"geometry": self._of(layer)[0], "matrix": matrix[:3].ravel().tolist(), **look}

    def painted(self, layer: Layer, matrix: Matrix, values: Floats, title: str, **legend: Any) -> Scene:
        painting = color_map(values, title, kept=self._of(layer)[1], **legend)
        return {"name": title, "surfaces": [self.surface(layer, matrix, map=painting)]}


def _maps(meshes: _Meshes, layer: Layer, matrix: Matrix, unit: str) -> Iterator[Scene]:
    """A scene for each of a layer's values per vertex. The unit of the input's own values is not known."""
    varied = [(key, values) for key, values in layer.values.items() if key != "observed"]
    for key, values in varied[:_MOST_MAPS]:
        if key in layer.scalars or key == GROWTH:
            ends = ends_of(key)
            yield meshes.painted(layer, matrix, values, label_of(key), unit=unit_of(key, unit), ends=ends)
        else:
            yield meshes.painted(layer, matrix, values, key)


@dataclass(frozen=True)
class _Viewer:
    cohort: Cohort
    unit: str
    share: float  # The vertices of one surface of a case that is ok.
    turn: Floats | None  # Of all superimposed cases.
    reference: Layer | None

    def view(self, place: int) -> View:
        case, work = self.cohort.cases[place], self.cohort.folder.work
        share = self.share * (1 if case.findings.status == "ok" else _DOUBTED)
        meshes = _Meshes(int(np.clip(share, _FEWEST, _MOST)))
        last = {i: layer for i in sorted(case.scene.layers) if is_surface(layer := case.scene.layer(i, work))}
        scenes: list[Scene] = []
        if last and len(case.source.files) > 1:
            scenes = list(self._of_several(case, last, meshes))
        elif last:
            for scene in self._of_one(case, last, meshes):  # A result may repeat a map of the input.
                scenes += [scene] * all(scene["name"] != earlier["name"] for earlier in scenes)
        in_mm = any(layer.frame.world_unit for layer in last.values())
        return View(f"case-{place}", "", meshes.geometries, scenes, unit="mm" if in_mm else FILE_UNITS)

    def _of_one(self, case: Case, last: dict[int, Layer], meshes: _Meshes) -> Iterator[Scene]:
        # The layers that stand for the case have its input's own coordinates. Any other shares their world.
        kin = [layer for layer in last.values() if layer.case] or list(last.values())[:1]
        first = case.first.layer(case.first.current, self.cohort.folder.work)
        given, result = first if is_surface(first) and first.case else kin[0], kin[-1]
        superimposed = self.turn is not None and (
            case.active or not np.allclose(result.matrix[:3, 3], given.matrix[:3, 3])
        )
        marked, shared = [given, *kin], self.turn if superimposed else None
        turn = compose((turn_of(marked, result.matrix) if shared is None else shared).T)
        placing = turn @ result.matrix
        marks = marks_of(marked, placing)
        notes = ["Shown as its mirror image."] * result.frame.mirrored
        notes += ["Shown at the cohort's size."] * result.frame.resized
        notes += ["Not superimposed on the others."] * (self.turn is not None and not superimposed)
        common = {"note": " ".join(notes)}
        plain = meshes.surface(given, placing, name="Input", color=BONE, pick=True)
        yield {"name": "Input", "surfaces": [plain], **marks, **common}

        if not np.array_equal(result.mesh.vertices, given.mesh.vertices):
            word = "fit" if superimposed else "result"
            if superimposed and result.frame.mirrored:  # Its faces are the reference's, outward in the world.
                result = replace(result, mesh=result.mesh.flipped())
            fit = meshes.surface(result, placing, name=word.capitalize(), color=BLUE)
            yield {"name": word.capitalize(), "surfaces": [fit], **common}
            yield {"name": f"Input and {word}", "surfaces": [fit, plain | {"opacity": 0.45}], **common}
            removed = ["Removed pieces count too."] * bool(case.findings.figures.get("pieces_dropped"))
            yield _distance(meshes, given, result, placing, word) | {"note": " ".join(notes + removed)}
        yield from (scene | common for scene in _maps(meshes, result, placing, self.unit))
        for added in [layer for layer in last.values() if layer not in kin][:_MOST_MAPS]:
            name, matrix = _short_name(added, case), turn @ added.matrix
            both = [meshes.surface(added, matrix, name=name, color=BLUE), plain | {"opacity": 0.45}]
            yield {"name": f"Input and {name.lower()}", "surfaces": both, **common}
            yield from (scene | common for scene in _maps(meshes, added, matrix, self.unit))

        if self.reference and superimposed:
            # The fit may have moved on since its target was laid on the reference.
            matrix = placing @ np.linalg.inv(kin[-2:][0].matrix) @ self.reference.matrix
            name = self.reference.name
            ghost: dict[str, Any] = {"geometry": REFERENCE, "matrix": matrix[:3].ravel().tolist()}
            ghost |= {"name": name.capitalize(), "color": GREY, "opacity": 0.6}
            yield {"name": f"On the {name}", "surfaces": [plain, ghost], **common}
            rivals = {k: v for layer in marked for k, v in layer.side.get(Marks, Marks()).poses.items()}
            for label, motion in rivals.items():
                rival = meshes.surface(given, placing @ motion, name="Input", color=BONE)
                yield {"name": label[:1].upper() + label[1:], "surfaces": [rival, ghost]}

    def _of_several(self, case: Case, last: dict[int, Layer], meshes: _Meshes) -> Iterator[Scene]:
        count = len(case.source.files)
        if case.scene.current >= count and (result := last.get(case.scene.current)):
            turn = compose(turn_of([result], result.matrix).T)
            matrix, name = turn @ result.matrix, _short_name(result, case)
            own = meshes.surface(result, matrix, name=name, color=BONE)
            yield {"name": name, "surfaces": [own], **marks_of([result], matrix)}
            others = [
                layer for i, layer in last.items() if i >= count and layer.visible and layer is not result
            ]
            for layer in others[:1]:  # What it was compared with. Any later layer is a drawing on these two.
                placing, label = turn @ layer.matrix, _short_name(layer, case)
                other = meshes.surface(layer, placing, name=label, color=BLUE)
                if Marks in layer.side:
                    yield {"name": label, "surfaces": [other], **marks_of([layer], placing)}
                yield {"name": "Superimposed", "surfaces": [own, other]}
            yield from _maps(meshes, result, matrix, self.unit)
            if case.findings.status == "ok":
                return
        for i, layer in last.items():
            if i < count:
                matrix = compose(turn_of([layer], layer.matrix).T) @ layer.matrix
                surfaces = [meshes.surface(layer, matrix, color=BONE)]
                yield {"name": f"Input {i + 1}", "surfaces": surfaces, **marks_of([layer], matrix)}


def _short_name(layer: Layer, case: Case) -> str:
    return label_of(layer.name.removeprefix(case.source.name).strip("_ ") or "result")


def _distance(meshes: _Meshes, given: Layer, result: Layer, matrix: Matrix, word: str) -> Scene:
    """The input, coloured by how far it lies from the result. That shows what a fit has missed."""
    (points, good), (target, _) = _finite(given.mesh), _finite(result.mesh)
    gaps, scale = np.full(len(given.mesh.vertices), np.nan), scale_of(matrix)
    if len(target.faces):
        gaps[good] = scale * signed_distances(points.vertices, target)
    else:
        gaps[good] = scale * Tree(target).nearest(points.vertices).distance
    unit = result.frame.world_unit or FILE_UNITS
    ends = ("inside", "outside") if len(target.faces) else ("", "")
    legend = {"unit": unit, "ends": ends, "grey": f"beyond the {word}"}
    scene = meshes.painted(given, matrix, gaps, f"Distance from the {word}", **legend)
    painting = scene["surfaces"][0]["map"]
    limit = np.clip(painting["limit"], *np.multiply(_DISTANCES, scale * target.radius))
    painting.update(floor=0.0, limit=float(limit))
    return scene


def _share_scales(views: Sequence[View], cases: Sequence[Case]) -> None:
    """Give the maps of one name one scale: the widest that a case which is ok needs."""
    alike = defaultdict(list)
    for view, case in zip(views, cases, strict=True):
        for surface in (surface for scene in view.scenes for surface in scene["surfaces"]):
            if "map" in surface and surface["map"]["range"]:
                alike[surface["map"]["title"]].append((case.findings.status == "ok", surface["map"]))
    for maps in alike.values():
        limit, signed = max((ok, m["limit"]) for ok, m in maps)[1], any(m["signed"] for _, m in maps)
        floor = min(painting["floor"] for _, painting in maps)
        for _, painting in maps:
            painting.update(floor=floor, limit=limit, signed=signed)


def case_views(cohort: Cohort, unit: str) -> list[View]:
    """A view of each case, in their order; and last, if there is one, that of their prototype or template."""
    shares = sum(1 if case.findings.status == "ok" else _DOUBTED for case in cohort.cases)
    reference = reference_of(cohort)
    viewer = _Viewer(cohort, unit, _ALL_VERTICES / (2 * shares), cohort_turn(cohort), reference)
    views = thread_map(viewer.view, range(len(cohort.cases)))
    _share_scales(views, cohort.cases)
    return views + (
        [View(REFERENCE, "", [geometry(thinned(reference.mesh, _MOST)[0])], [])] if reference else []
    )
