"""The numbers in a text mesh. Only they and its keywords matter, so it is read as bytes."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Points

_WINDOWS_NAN = re.compile(rb"[+-]?1\.#[a-z]+\S*", re.IGNORECASE)  # As in -1.#IND and 1.#QNAN.
_NUMBER = re.compile(rb"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan(\(\w*\))?|inf(inity)?)", re.IGNORECASE)


def plain_lines(data: bytes) -> bytes:
    """The text in lower case, with a line feed before each line."""
    text = b"\n" + data.removeprefix(codecs.BOM_UTF8).lower()
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def without_comments(text: bytes) -> bytes:
    return re.sub(rb"#(?<!1\.#).*", b"", text)


@dataclass(frozen=True, eq=False)
class Rows:
    """The numbers of the lines that hold any."""

    numbers: Floats
    starts: Indices
    sizes: Indices

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, lines: slice) -> "Rows":
        return Rows(self.numbers, self.starts[lines], self.sizes[lines])

    def points(self) -> Points:
        """The first three numbers of each line. Colours or normals may follow."""
        if len(short := np.flatnonzero(self.sizes < 3)):
            raise ValueError(f"vertex {short[0] + 1} has only {self.sizes[short[0]]} of its 3 coordinates")
        return self.numbers[self.starts[:, None] + np.arange(3)]


def rows_of(text: bytes) -> Rows:
    """Lines of numbers between blanks. A comma is a decimal mark, as some programs write it in Europe."""
    text = text.replace(b",", b".")
    if b"#" in text:
        text = _WINDOWS_NAN.sub(b"nan", text)
    characters = np.frombuffer(text, np.uint8)
    filled = np.r_[False, characters > ord(" ")]
    words = np.flatnonzero(filled[1:] & ~filled[:-1])
    bounds = np.r_[0, np.searchsorted(words, np.flatnonzero(characters == ord("\n"))), len(words)]
    sizes = np.diff(bounds)
    with suppress(ValueError):
        if len(numbers := np.fromstring(text, sep=" ") if len(words) else np.empty(0)) == len(words):
            return Rows(numbers, bounds[:-1][sizes > 0], sizes[sizes > 0])
    word = next((found[0] for found in re.finditer(rb"\S+", text) if not _NUMBER.fullmatch(found[0])), b"")
    raise ValueError(f"{word[:40].decode(errors='replace')!r} stands where a number should")
