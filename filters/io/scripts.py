"""MeshLab's `.mlx` filter scripts, as text: what the names and values mean is not known here."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from xml.sax import ContentHandler, SAXParseException
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DefusedXmlException
from defusedxml.sax import parseString

from shapefilters.core.errors import BadInput
from shapefilters.io import limits
from shapefilters.io.text import read_bytes, replacing

_LEVELS = (("FilterScript",), ("filter", "xmlfilter"), ("Param", "xmlparam"))


@dataclass(frozen=True)
class Param:
    """The XML attributes of one parameter, among them `name` and usually `value`."""

    attributes: dict[str, str]
    line: int = 0


@dataclass(frozen=True)
class Entry:
    """One filter of a script, under its menu name."""

    name: str
    params: list[Param] = field(default_factory=list)
    line: int = 0


class _Reader(ContentHandler):
    def __init__(self, path: str | Path) -> None:
        super().__init__()
        self.path, self.depth = path, 0
        self.entries: list[Entry] = []

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        line = self._locator.getLineNumber()  # type: ignore[attr-defined]
        if self.depth >= len(_LEVELS) or name not in _LEVELS[self.depth]:
            expected = f"<{_LEVELS[self.depth][0]}>" if self.depth < len(_LEVELS) else "nothing"
            raise BadInput(f"{self.path}, line {line}: found <{name}> where {expected} belongs.")
        if self.depth and "name" not in attrs:
            raise BadInput(f"{self.path}, line {line}: this <{name}> has no name.")
        if self.depth == 1:
            self.entries.append(Entry(attrs["name"].strip(), line=line))
        elif self.depth == 2:
            self.entries[-1].params.append(Param(dict(attrs.items()), line))
        self.depth += 1

    def endElement(self, name: str) -> None:
        self.depth -= 1


def read_script(path: str | Path) -> list[Entry]:
    """The filters of a script, in order. Anything that MeshLab would skip in silence is refused."""
    reader = _Reader(path)
    try:
        parseString(read_bytes(path, limits.SCRIPT_BYTES), reader)
    except SAXParseException as error:
        where = f"{path}, line {error.getLineNumber()}"
        raise BadInput(f"{where}: this is not valid XML in UTF-8 ({error.getMessage()}).") from None
    except (DefusedXmlException, LookupError, UnicodeError):
        raise BadInput(
            f"{path}: a filter script is UTF-8, with no entities and no links to other files."
        ) from None
    return reader.entries


def write_script(path: str | Path, entries: Iterable[Entry]) -> None:
    """Write filters as MeshLab does."""
    root = ElementTree.Element("FilterScript")
    for entry in entries:
        element = ElementTree.SubElement(root, "filter", name=entry.name)
        for param in entry.params:
            ElementTree.SubElement(element, "Param", param.attributes)
    ElementTree.indent(root, " ")
    with replacing(path) as scratch:
        scratch.write_text(f"<!DOCTYPE FilterScript>\n{ElementTree.tostring(root, 'unicode')}\n", "utf-8")
