"""Every filter, declared once. Its signature and docstring give all of its interfaces."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, TypeVar

import docstring_parser
from threadpoolctl import ThreadpoolController

from shapefilters.core.errors import BadInput
from shapefilters.document import Document
from shapefilters.parameters import Parameter, suggestion

Result = dict[str, Any]
Paper = Literal["aorta", "gpsa", "palate"]
Precheck = Callable[[Mapping[str, Any], Mapping[str, Mapping[str, str]]], None]
F = TypeVar("F", bound=Callable[..., Result])


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@dataclass(frozen=True, eq=False)
class Filter:
    """A function `(doc, *, parameters) -> Result`, with what its interfaces need to know."""

    function: Callable[..., Result]
    title: str
    cohort: bool = False
    methods: str = ""
    paper: Paper | None = None
    algebra: bool = False
    hands_on: tuple[str, ...] = ()
    takes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    precheck: Precheck | None = None

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def menu_name(self) -> str:
        """Its name in MeshLab's menu and in `.mlx` files, where users keep it: never change one."""
        return f"Shape: {self.title}"

    @cached_property
    def help(self) -> docstring_parser.Docstring:
        return docstring_parser.parse(self.function.__doc__ or "", docstring_parser.DocstringStyle.GOOGLE)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        texts = {entry.arg_name: " ".join((entry.description or "").split()) for entry in self.help.params}
        _, *declared = inspect.signature(self.function).parameters.values()
        return {p.name: Parameter.declared(p.name, p.annotation, p.default, texts[p.name]) for p in declared}

    def check(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter's value: the given ones, checked, and the defaults of the rest."""
        for name in values.keys() - self.parameters.keys():
            raise BadInput(f"{self.name} has no parameter '{name}'.{suggestion(name, self.parameters)}")
        return {name: p.check(values.get(name, p.default)) for name, p in self.parameters.items()}

    def __call__(self, doc: Document, values: Mapping[str, Any]) -> Result:
        # BLAS's idle threads spin, and take the cores from the kernels' threads.
        with _thread_pools().limit(limits=None if self.algebra else 1, user_api="blas"):
            return self.function(doc, **self.check(values))


_declared: dict[str, Filter] = {}


def register(
    title: str,
    *,
    cohort: bool = False,
    methods: str = "",
    paper: Paper | None = None,
    algebra: bool = False,
    hands_on: tuple[str, ...] = (),
    takes: Mapping[str, tuple[str, ...]] | None = None,
    precheck: Precheck | None = None,
) -> Callable[[F], F]:
    """Declare a filter. A run calls it once for each case or, if `cohort`, once on all `ok` cases.

    `methods` is its part of a report's methods paragraph: a Jinja template over its values and, for a
    cohort filter, its results. `paper` is the one to cite for it. With `algebra`, its time goes into
    large matrix products, which may then use all cores.

    A cohort filter `hands_on` some of its results, by name. A later filter lists under `takes`, by the
    giver's name, the parameters that get them when they are left at auto.

    `precheck` gets its values and each case's row of the table before a run starts, and may refuse them.
    """

    def declare(function: F) -> F:
        _declared[function.__name__] = Filter(
            function, title, cohort, methods, paper, algebra, hands_on, takes or {}, precheck
        )
        return function

    return declare


@cache
def filters() -> Mapping[str, Filter]:
    """All filters by name, from the modules whose names end in `_filters`."""
    package = Path(__file__).parent
    for path in sorted(package.rglob("*_filters.py")):
        import_module(".".join(["shapefilters", *path.relative_to(package).with_suffix("").parts]))
    return dict(sorted(_declared.items()))
