"""Non-rigid registration by Chamfer distance and Laplacian smoothing."""

from shapefilters.core.registration.settings import PublishedSettings, Scale, Settings, Stage
from shapefilters.core.registration.surface import PreparedMesh, prepare
from shapefilters.core.registration.template import Registration, Template, register

__all__ = [
    "PreparedMesh",
    "PublishedSettings",
    "Registration",
    "Scale",
    "Settings",
    "Stage",
    "Template",
    "prepare",
    "register",
]
