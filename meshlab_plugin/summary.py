"""The panel that ends a filter: its few main figures with their units, and the range of its map."""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from shapefilters.core.colors import NO_VALUE
from shapefilters.document import Document
from shapefilters.layers import Layer
from shapefilters.pipelines.wording import heading_of, headlines, label_of, length_unit, number, unit_of

_MOST_FIGURES, _MOST_ROWS, _SWATCHES = 6, 4, 30
_NO_RANGE = ("mirrored", "pc1", "pc2")  # Over a cohort, these tell nothing.
_PANEL = """{% for warning in warnings[:most] %}<div style="color:#b00020">{{ warning }}</div>{% endfor %}
{% if warnings | length > most %}<div>The log has {{ warnings | length - most }} more.</div>{% endif %}
<table width="100%"><tr><td><b>{{ title }}</b><table cellspacing="1">{% for label, value in figures %}
<tr><td>{{ label }}&nbsp;&nbsp;</td><td style="white-space:nowrap"><b>{{ value }}</b></td></tr>
{% else %}<tr><td>Done.</td></tr>{% endfor %}</table></td><td width="42%">
{% if legend %}<b>{{ legend.name }}</b><br>{{ legend.title }}<table width="100%" cellspacing="0"><tr>
{% for color in legend.colors %}<td bgcolor="{{ color }}">&nbsp;</td>{% endfor %}</tr></table>
<table width="100%"><tr><td>{{ legend.low }}</td><td align="right">{{ legend.high }}</td></tr></table>
{% if legend.grey %}<div>Grey: no value, or not significant.</div>{% endif %}
{% if not report %}<div>Other layers are hidden until the next Shape filter.</div>{% endif %}{% endif %}
{% if report %}<div><a href="{{ report.as_uri() }}">Open the report</a> in {{ report.parent.name }}</div>
{% endif %}</td></tr></table>"""


def layers_of_map(doc: Document) -> list[int]:
    """The layer that a filter has painted, the current or else the last, and the lines that it has added."""

    def is_painted(mesh_id: int) -> bool:
        layer, old = doc.changes[mesh_id], doc.lent.get(mesh_id)
        fresh = layer.colors is not None and (old is None or layer.colors is not old.colors)
        return fresh and bool(layer.scalars) and layer.visible and layer.edges is None

    painted = list(filter(is_painted, doc.changes))
    lines = [i for i, layer in doc.changes.items() if layer.edges is not None and layer.visible]
    return [doc.current_id if doc.current_id in painted else max(painted), *lines] if painted else []


def _legend(layer: Layer, unit: str) -> dict[str, Any]:
    """A bar over the whole range of the values, in the colours that vertices with those values have."""
    (key, values), colors = next(iter(layer.scalars.items())), np.asarray(layer.colors)
    shown = np.flatnonzero(np.isfinite(values) & (colors != NO_VALUE).any(axis=1))
    legend = {"name": layer.name, "title": heading_of(key, unit), "grey": len(shown) < len(values)}
    if not (values[shown] % 1).any():  # Whole numbers name things, such as teeth.
        return legend
    order = shown[np.argsort(values[shown])]
    low, high = values[order[[0, -1]]]
    swatches = colors[order[np.searchsorted(values[order], np.linspace(low, high, _SWATCHES))], :3]
    return legend | {
        "low": number(low),
        "high": number(high),
        "colors": [f"#{bytes(c).hex()}" for c in swatches],
    }


def _figures(result: Mapping[str, Any], unit: str) -> list[tuple[str, str]]:
    def measure(key: str, *values: Any) -> tuple[str, str]:
        words = dict.fromkeys(
            ("yes" if v else "no") if isinstance(v, bool | np.bool_) else number(v) for v in values
        )
        return label_of(key), f"{' to '.join(words)} {unit_of(key, unit)}".strip()

    def known(row: Mapping[str, Any]) -> list[str]:
        scalars = [key for key, value in row.items() if isinstance(value, Real | np.bool_) and number(value)]
        return [key for key in scalars if not key.endswith(("_id", "mesh")) and "," not in key]

    cases = list(result.get("cases", {}).values()) if isinstance(result.get("cases"), Mapping) else []
    counts = Counter(row["status"] for row in cases)
    figures = [("Cases", ", ".join(f"{n} {status}" for status, n in counts.items()))] * bool(cases)
    figures += [measure(key, result[key]) for key in headlines(known(result)) or known(result)]
    for key in headlines(key for row in cases for key in known(row) if key not in _NO_RANGE):
        values = [row[key] for row in cases if key in known(row)]
        figures.append(measure(key, min(values), max(values)))
    tests = [
        (f"{test.get('response', 'Shape')} against {test['variable']}", f"p = {number(test['p'])}")
        for test in result.get("tests", ())
        if "map" in test  # The others are of pairs of groups.
    ]
    return figures[: _MOST_FIGURES - bool(tests)] + tests[:_MOST_ROWS]


def panel(title: str, doc: Document, result: Mapping[str, Any], warnings: Sequence[str]) -> str:
    """The HTML for a filter that has changed this Document, and has given this result."""
    painted = layers_of_map(doc)
    unit = length_unit([*doc.changes.values()] or [doc.current] * bool(doc.ids), result)
    report = Path(result["results"], "report.html").resolve() if "results" in result else None
    return jinja2.Template(_PANEL, autoescape=True).render(
        title=title,
        warnings=warnings,
        most=_MOST_ROWS,
        figures=_figures(result, unit),
        legend=_legend(doc[painted[0]], unit) if painted else None,
        report=report,
    )
