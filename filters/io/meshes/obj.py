"""Wavefront OBJ: its vertices and faces alone, so that materials and textures split no vertex."""

import re

import numpy as np

from shapefilters.io.meshes.number_rows import plain_lines, rows_of, without_comments
from shapefilters.io.meshes.polygons import CUT_OFF, Polygons, checked_corners


def read_obj(data: bytes) -> Polygons:
    text = plain_lines(data)
    # The format has no counts, but MeshLab notes them.
    announced = re.search(rb"\n# faces: (\d{1,18})", text)
    text = without_comments(text).replace(b"\\\n", b" ")
    vertex_lines, face_lines = (re.findall(rb"\n[ \t]*%b(?!\S)(.*)" % key, text) for key in (b"v", b"f"))
    vertices = rows_of(b"\n".join(vertex_lines))
    faces = rows_of(re.sub(rb"/\S*", b"", b"\n".join(face_lines)))
    if announced and (faces.sizes - 2).sum() < int(announced[1]):
        raise ValueError("it has fewer faces than its comment '# Faces' says, so it was probably cut off")
    if (faces.sizes[-1:] < 3).any():
        raise ValueError(CUT_OFF)
    if len(vertices) < len(vertex_lines) or len(faces) < len(face_lines):
        raise ValueError("a vertex or a face has no numbers, so it is damaged or cut off")
    indices = faces.numbers - 1
    if (backward := faces.numbers < 0).any():  # Such an index counts from the last vertex so far.
        is_vertex = np.array(re.findall(rb"\n[ \t]*([vf])(?!\S)", text)) == b"v"
        indices += backward * np.repeat(np.cumsum(is_vertex)[~is_vertex] + 1, faces.sizes)
    corners = checked_corners(indices, len(vertices))
    # A cut shows as an unfinished line, with vertices that no face has used yet.
    if not data.endswith((b"\n", b"\r")) and not np.bincount(corners, minlength=len(vertices)).all():
        raise ValueError(f"{CUT_OFF}. If it is whole, end its last line with a line break")
    return Polygons(vertices.points(), faces.sizes, corners)
