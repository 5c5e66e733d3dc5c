"""The errors that users see. A message says what is wrong, and what to do."""

from collections.abc import Iterator
from contextlib import contextmanager


class ShapeFiltersError(Exception):
    """Base of every error that this package raises on purpose."""


class BadInput(ShapeFiltersError, ValueError):
    """A file, layer or parameter cannot be used."""


class DegenerateInput(BadInput):
    """The geometry does not determine an answer."""


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Put what was being worked on, such as a layer's name, before the message of any BadInput."""
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{subject}: {error}") from None
