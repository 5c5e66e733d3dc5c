"""Exact nearest points for queries and points that move a little between searches.

If a query lies at d from a point, its nearest lies within 2d of that point. So when the point's
list of neighbours reaches that far, searching the list is enough. The other queries go to a tree.
"""

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, Points, dots
from shapefilters.core.compute import kernel
from shapefilters.core.search.tree import Tree

_LISTED = 20  # Neighbours of each point, itself included.
_PATIENCE = 8  # Listing them anew costs about as much as this many tree searches for each point.


@kernel
def _search_lists(
    queries: Points, points: Points, lists: Indices, spans: Floats, slack: float, found: Indices, sure: Mask
) -> None:
    for i in range(len(queries)):
        last, least, needed = found[i], np.inf, np.inf
        for k in range(lists.shape[1]):
            if spans[last, k] > needed:
                sure[i] = True
                break
            j, squared = lists[last, k], 0.0
            for axis in range(3):
                squared += (points[j, axis] - queries[i, axis]) ** 2
            if k == 0:
                needed = 2 * np.sqrt(squared) + slack
            if squared < least:
                found[i], least = j, squared


class Tracker:
    """Follows the nearest of some points to each of some queries. Each thread needs its own."""

    def __init__(self, points: Points) -> None:
        self._list(points)
        self._found: Indices | None = None

    def _list(self, points: Points) -> None:
        from scipy.spatial import cKDTree

        self._listed_at = self._tree_at = points
        self._tree, self._misses = Tree(points), 0
        self._spans, self._lists = cKDTree(points).query(points, range(1, min(_LISTED, len(points)) + 1))

    def nearest(self, queries: Points, points: Points) -> Indices:
        """(k,) the nearest of (n, 3) points to (k, 3) queries. Both keep their order from call to call."""
        moved = points is not self._listed_at
        if moved and self._misses > _PATIENCE * len(points):
            self._list(points)
        drift = points - self._listed_at if moved else np.zeros((1, 3))
        found = np.zeros(len(queries), np.int64) if self._found is None else self._found.copy()
        sure, slack = np.zeros(len(queries), bool), 2 * np.sqrt(dots(drift, drift).max())
        _search_lists(queries, points, self._lists, self._spans, slack, found, sure)
        if len(unsure := np.flatnonzero(~sure)):
            if points is not self._tree_at:
                self._tree.move(points)
                self._tree_at = points
            found[unsure] = self._tree.nearest(queries[unsure]).index
            self._misses += len(unsure)
        self._found = found
        return found
