"""The most that a file may hold. Each limit is far above real use; docs/formats.md lists them."""

MEGABYTE = 2**20

FILE_BYTES = 8192 * MEGABYTE  # Of a mesh, an image or a model.
VERTICES = FACES = 100_000_000  # A whole skull from micro-CT has some tens of millions.
CORNERS = 10_000  # Of one polygon. Cutting up a concave one takes quadratic time.
VOXELS = 2**31  # A whole-body CT has a quarter of that.

TEXT_BYTES = 200 * MEGABYTE  # Of a table or a landmark file, and of a workbook once it is unpacked.
ROWS = 2**20  # As in a spreadsheet.
CELLS = 20_000_000
SCRIPT_BYTES = 10 * MEGABYTE  # All of MeshLab's filters, with their help, take under one.


def require_at_most(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise ValueError(f"it claims {count:,} {things}, and the limit is {limit:,}")
