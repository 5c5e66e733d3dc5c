"""Laying one surface on others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, Points
from shapefilters.core.backends.batches import Fitter, Job, alone, batch_map
from shapefilters.core.backends.devices import backend_for, chosen_device
from shapefilters.core.compute import cached, in_background
from shapefilters.core.errors import BadInput, DegenerateInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.quality import folds
from shapefilters.core.registration.flow import Flow
from shapefilters.core.registration.pairing import Pairing, pair_up, rigid_part
from shapefilters.core.registration.published import Published
from shapefilters.core.registration.schedule import effort_for
from shapefilters.core.registration.settings import PublishedSettings, Settings
from shapefilters.core.registration.surface import PreparedMesh, own_order, prepare
from shapefilters.core.registration.untangle import tangled_faces, untangled
from shapefilters.core.search import Tree
from shapefilters.core.transform import scale_of, transform

_DEFAULT = Settings()
_OTHER_UNIT = 6.0  # Sizes that differ more are not an infant's and an adult's, but in different units.
_TRAPPED = 40  # So many new folds mean that a part of the mesh is caught on the wrong side of a branch.
_PATIENCE = 3
_BLEMISH = 20


@dataclass(frozen=True)
class Registration:
    """A source laid on a target, in the target's frame and unit."""

    vertices: Points  # (n, 3): one for each of the source's, in their order.
    surface: Mesh  # The same, welded and oriented.
    loss: Floats  # (steps,) before each step, as a squared length.
    paired_ends: int
    doubt: str  # Why the ends may be paired wrongly, if they may.
    clean: bool = False  # Whether it was searched for folds and crossings, and has none.


class Template(Fitter):
    """A source, with all that its registrations share. Threads can use one together.

    `device` is "auto", "cpu" or a torch device. Auto goes by the number of `cases` that are to come.
    """

    def __init__(
        self,
        mesh: Mesh,
        settings: Settings | PublishedSettings = _DEFAULT,
        *,
        ends: NamedEnds | None = None,
        device: str = "auto",
        cases: int = 1,
    ) -> None:
        device = chosen_device(device, settings.work(len(mesh.vertices)), cases)
        self.mesh, self.backend = mesh, backend_for(device)
        super().__init__(self.backend, len(mesh.vertices))
        self.settings, self.surface = settings, prepare(mesh, ends)
        self._method = (
            Flow(self.surface, settings, self.backend)
            if isinstance(settings, Settings)
            else Published(self.surface, settings, self.backend)
        )

    def __reduce__(self) -> tuple:
        """Another machine prepares it anew: factorisations do not travel."""
        rebuild = partial(Template, ends=self.surface.named_ends, device=self.backend.name)
        return rebuild, (self.mesh, self.settings)

    def register(
        self, target: Mesh | PreparedMesh, *, align: bool = True, untangle: bool = True
    ) -> Registration:
        """Lay the source on a target. Without `align`, it starts from where it is.

        With `untangle`, the default method then mends the last folds and crossings.
        """
        return alone(self.registering(target, align=align, untangle=untangle))

    def register_all(self, targets: Sequence[Mesh]) -> list[Registration]:
        """Lay the source on each target: on all cores, or as one batch on a GPU."""
        largest = max((len(target.vertices) for target in targets), default=0)
        return batch_map(self.batched(self.registering, largest), targets)

    def registering(
        self, target: Mesh | PreparedMesh, *, align: bool = True, untangle: bool = True
    ) -> Job[Registration]:
        """`register` as a job, which can run side by side with others."""
        source, target = self.surface, target if isinstance(target, PreparedMesh) else prepare(target)
        if isinstance(self._method, Published):
            if not 1 / _OTHER_UNIT < target.mesh.radius / source.mesh.radius < _OTHER_UNIT:
                raise BadInput(
                    "The published method needs both meshes in one unit. The default one does not."
                )
            pairing = pair_up(source, target, align=align)
            pairing = replace(pairing, matrix=rigid_part(pairing.matrix, source.mesh.centroid))
            points, loss = yield self._method.request(pairing)
            fitted, clean = self._placed(points, pairing), False
        else:
            pairing = pair_up(source, target.refined(len(source.mesh.vertices)), align=align)
            fitted, loss, clean = yield from self._flow(self._method, pairing, untangle)
        strays = (self.mesh.vertices - source.mesh.vertices.take(self._stand_ins, axis=0)) @ pairing.matrix[
            :3, :3
        ].T
        vertices = fitted.vertices.take(self._stand_ins, axis=0) + strays
        loss = loss * scale_of(pairing.matrix) ** 2
        return Registration(vertices, fitted, loss, len(pairing.rims), pairing.doubt, clean)

    def _flow(self, flow: Flow, pairing: Pairing, untangle: bool) -> Job[tuple[Mesh, Floats, bool]]:
        """The default fit, its loss and whether it is clean. A tangled one is tried again at full effort."""
        attempts = []
        for effort, patience in ((effort_for(self.surface, pairing), 1), (1.0, _PATIENCE)):
            points, loss = yield flow.request(pairing, effort, patience)
            fitted = self._placed(points, pairing)
            folded = len(folds(fitted)) - self._own_folds
            fitted, left = untangled(fitted, lambda: self._tangled) if untangle else (fitted, 0)
            attempts.append((left, folded, fitted, loss))
            if not pairing.rims or (not left and folded < _TRAPPED):
                break
        left, _, fitted, loss = min(attempts, key=lambda attempt: attempt[:2])
        return fitted, loss, untangle and not left and not self._tangled.any()

    def _placed(self, points: Points, pairing: Pairing) -> Mesh:
        if not np.isfinite(points).all():
            raise DegenerateInput("The registration diverged: the two shapes have too little in common.")
        return self.surface.mesh.with_vertices(transform(pairing.matrix, points))

    @cached
    def _own_folds(self) -> int:
        return len(folds(self.surface.mesh))

    @cached
    def _tangled(self) -> Mask:
        """The source's faulty faces, which a fit inherits. A few are a blemish, and are mended in each."""
        tangled = tangled_faces(self.surface.mesh)
        return tangled & (tangled.sum() > _BLEMISH)

    @cached
    def _stand_ins(self) -> Indices:
        """For each vertex of the mesh as it was given, the surface's vertex that it moves with."""
        order = own_order(self.mesh)
        if np.array_equal(self.mesh.vertices[order], self.surface.mesh.vertices):
            return np.argsort(order)
        return Tree(self.surface.mesh.vertices).nearest(self.mesh.vertices).index


def ready_for(
    target: PreparedMesh, settings: Settings | PublishedSettings, vertex_count: int
) -> PreparedMesh:
    """The target, with what a source of so many vertices will need of it made now and in this thread."""
    if len(target.ends) > 1:
        target.geodesics(target.ends)
    if isinstance(settings, PublishedSettings):
        for scale in settings.scales_for(vertex_count):
            target.resampled(scale.vertices)
    return target.ready()


def register(
    source: Mesh, target: Mesh, settings: Settings | PublishedSettings = _DEFAULT, *, device: str = "auto"
) -> Registration:
    """Lay one surface on another, from any pose."""
    surface = in_background(lambda: ready_for(prepare(target), settings, len(source.vertices)))
    return Template(source, settings, device=device).register(surface())
