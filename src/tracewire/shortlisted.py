"""A [source, target] matrix of a large network, held compactly."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tracewire.arrays import Array, Float, Floats, Int, Ints

GRADES = 256
BLOCK_PAIRS = 1 << 18


def row_blocks(nodes: int) -> Iterator[slice]:
    """Runs of sources whose pairs fit in the processor's cache."""
    rows = max(1, BLOCK_PAIRS // max(nodes, 1))
    return (slice(start, min(start + rows, nodes)) for start in range(0, nodes, rows))


@dataclasses.dataclass(frozen=True, eq=False)
class Shortlisted:
    """Listed pairs have values of their own. The others have a grade, and a table gives the value of each grade.

    All columns of one estimate share the same `pairs` and `grades` objects.

    Attributes:
        pairs: The sources and the targets of the listed pairs: no repeats, in any order.
        values: Their values. They set the matrix's type.
        grades: A coarse rank of every pair, as one byte. It is 0 for a pair that was not considered.
        by_grades: The value of an unlisted pair, by its own grade and that of its reverse. It may be a broadcast view.
    """

    pairs: Int[Array, "2 listed"]
    values: Float[Array, "listed"]
    grades: Int[Array, "source target"]
    by_grades: Float[Array, "grade reverse_grade"]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.grades.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @functools.cached_property
    def _index(self) -> tuple[Ints, Ints]:
        """The listed pairs' places in the flattened matrix, rising, and where each is in the list."""
        places = self.pairs[0].astype(np.int64) * len(self.grades) + self.pairs[1]
        order = np.argsort(places, kind="stable")
        return places[order], order

    def __getitem__(self, pairs: tuple[Ints, Ints]) -> Floats:
        sources, targets = np.broadcast_arrays(*pairs)
        values = np.array(self.by_grades[self.grades[sources, targets], self.grades[targets, sources]], self.dtype)
        places, order = self._index
        if len(places):
            wanted = sources.astype(np.int64) * len(self.grades) + targets
            nearest = np.minimum(np.searchsorted(places, wanted), len(places) - 1)
            is_listed = places[nearest] == wanted
            values[is_listed] = self.values[order[nearest[is_listed]]]
        return values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        matrix = np.empty(self.shape, dtype or self.dtype)
        for rows in row_blocks(len(matrix)):
            matrix[rows] = self.by_grades[self.grades[rows], self.grades[:, rows].T]
        matrix[self.pairs[0], self.pairs[1]] = self.values
        return matrix
