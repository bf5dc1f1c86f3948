"""Known networks and lists of nodes, in the layouts that the field uses."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tracewire.arrays import Bools
from tracewire.errors import DataError, counted, listed
from tracewire.io import arrays
from tracewire.io.cells import as_number, is_number
from tracewire.io.layout import Layout
from tracewire.io.text import ending, existing, read_text

_SOURCE = re.compile(r"(source|src|from|regulator|tf|gene ?1|node ?1|upstream|cause|parent|driver)([ _].*)?", re.I)
_TARGET = re.compile(r"(target|dst|to|gene ?2|node ?2|downstream|effect|child)([ _].*)?", re.I)
_PRESENT = re.compile(r"selected|edge|is_edge|exists|present|label|value|weight|truth|true", re.I)
_TETRAD = re.compile(r"\s*\d+\.\s+(\S+)\s+([-<o])-([->o])\s+(\S+)")
_ABSENT = ("false", "no")

Pairs = list[tuple[str, str]]


class _Names:
    """Finds nodes by name: exactly, or else by the only node that differs just in case or punctuation."""

    def __init__(self, nodes: Sequence[str]) -> None:
        self.exact = {name: index for index, name in enumerate(nodes)}
        self.loose: list[tuple[Callable[[str], str], dict[str, int]]] = []
        for key in (str.casefold, lambda name: re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name.casefold()))):
            counts = Counter(map(key, nodes))
            self.loose.append((key, {key(name): index for name, index in self.exact.items() if counts[key(name)] == 1}))

    def find(self, name: str) -> int | None:
        if name in self.exact:
            return self.exact[name]
        return next((known[key(name)] for key, known in self.loose if key(name) in known), None)

    def report(self, names: Iterable[str], where: str) -> list[str]:
        inexact = [name for name in dict.fromkeys(names) if name not in self.exact]
        unknown = [name for name in inexact if self.find(name) is None]
        near = [name for name in inexact if self.find(name) is not None]
        doubts = [f"{where}: no node matches {counted(len(unknown), 'name')}: {listed(unknown)}"] * bool(unknown)
        return doubts + [f"{where}: matched but for case or punctuation: {listed(near)}"] * bool(near)


def _is_edge(cell: str) -> bool:
    """Any mark but a zero or a no: 1, a weight, "+" or "-"."""
    return cell.lower() not in _ABSENT and as_number(cell, ",") != 0 and as_number(cell, ".") != 0


def _tetrad(lines: list[str]) -> Pairs:
    pairs = []
    for first, tail, head, second in (match.groups() for line in lines if (match := _TETRAD.match(line))):
        # An edge with no arrowhead counts both ways; one with two is a hidden cause, and no edge.
        pairs += [(first, second)] * (tail != "<") + [(second, first)] * (head != ">")
    return pairs


def _matrix(rows: list[list[str]], nodes: Sequence[str], names: _Names) -> Pairs | None:
    """The edges of a square table, with rows as sources; None if it is not one."""
    head, body = rows[0], rows[1:]
    sources = targets = list(nodes)
    is_labelled = Counter(head[-len(body) :]) == Counter(row[0] for row in body) and len(set(head[1:])) == len(head) - 1
    if len(body) > 1 and is_labelled and len(head) - len(body) in (0, 1):
        sources, targets, cells = [row[0] for row in body], head[-len(body) :], [row[1:] for row in body]
    elif len(body) == len(head) > 1 and all(names.find(name) is not None for name in head):
        sources, targets, cells = head, head, body
    elif len(rows) == len(nodes) and (
        len(nodes) > 3 or any(names.find(cell) is None for row in rows for cell in row[:2])
    ):
        cells = rows
    else:
        return None
    marks = (cell for row in cells for cell in row)
    if any(len(row) > len(targets) for row in cells) or not all(
        is_number(cell) or cell.lower() in ("", "true", "false") for cell in marks
    ):
        return None
    if cells is rows and any(len(row) < len(targets) for row in cells):
        return None
    return [
        (source, target)
        for source, row in zip(sources, cells, strict=True)
        for target, cell in zip(targets, row, strict=False)
        if cell and _is_edge(cell)
    ]


def _edge_list(rows: list[list[str]], names: _Names, where: str, is_sif: bool) -> Pairs:
    if is_sif:
        return [(row[0], target) for row in rows for target in row[2:]]
    rows = [[cell for cell in row if cell not in ("->", "-->", "→")] for row in rows]
    head = rows[0]
    source, target = (
        next((k for k, cell in enumerate(head) if pattern.fullmatch(cell)), None) for pattern in (_SOURCE, _TARGET)
    )
    has_header = (
        source is not None and target is not None and any(names.find(head[k]) is None for k in (source, target))
    )
    if not has_header or source is None or target is None:
        source, target = (1, 2) if not head[0] else (0, 1)
        has_header = all(names.find(cell) is None for cell in head[source : target + 1])
    mark = next((k for k, cell in enumerate(head) if has_header and _PRESENT.fullmatch(cell)), max(source, target) + 1)
    if has_header and head[mark : mark + 1] and head[mark].lower() in ("lag", "delay"):
        mark = len(head)
    for row in rows[has_header:]:
        if len(row) <= max(source, target):
            raise DataError(f'{where}: the row "{" ".join(row)}" is not a source and a target')
    return [(row[source], row[target]) for row in rows[has_header:] if len(row) <= mark or _is_edge(row[mark])]


def _from_rows(rows: list[list[str]], nodes: Sequence[str], where: str, is_sif: bool = False) -> Pairs:
    # A title has one cell, or one line to itself above a header.
    start = next(
        (k for k, row in enumerate(rows[:20]) if any(map(_SOURCE.fullmatch, row)) and any(map(_TARGET.fullmatch, row))),
        0,
    )
    rows = rows[start:]
    while rows and not is_sif and sum(map(bool, rows[0])) < 2:
        rows = rows[1:]
    if not rows:
        raise DataError(f"{where}: there are no rows with a source and a target")
    width = max(k + 1 for row in rows for k, cell in enumerate(row) if cell)
    rows, names = [row[:width] for row in rows], _Names(nodes)
    matrix = _matrix(rows, nodes, names)
    return _edge_list(rows, names, where, is_sif) if matrix is None else matrix


def _from_array(values: Any, nodes: Sequence[str], where: str) -> Bools:
    """One matrix; or one for each subject, as in NetSim, where an edge is one that most subjects have."""
    values = np.asarray(values)
    if values.dtype.kind not in "biuf" or values.ndim not in (2, 3) or values.shape[-2:] != (len(nodes),) * 2:
        raise DataError(
            f"{where}: a matrix must be {len(nodes)} x {len(nodes)} numbers, not {values.shape} {values.dtype}"
        )
    return (np.abs(values) > 0).reshape(-1, len(nodes), len(nodes)).mean(0, dtype=np.float32) > 0.5


def _given(given: Any, nodes: Sequence[str], where: str) -> Bools | Pairs:
    if isinstance(given, str | os.PathLike):
        path = existing(Path(given))
        path = existing(path / "refNetwork.csv") if path.is_dir() else path
        if ending(path) in arrays.ENDINGS:
            with arrays.variables(path) as held:
                return _from_array(held.load(held.choose(None, ("truth", "net"), path)), nodes, where)
        text = read_text(path, Layout())
        if "Graph Edges" in text.content:
            return _tetrad(text.lines)
        return _from_rows([cells for _, cells in text.rows()], nodes, where, ending(path) == ".sif")
    if isinstance(given, pd.DataFrame):
        is_square = list(map(str, sorted(given.index, key=str))) == list(map(str, sorted(given.columns, key=str)))
        if is_square and isinstance(given.index, pd.RangeIndex) and len(given) == len(nodes):
            return _from_array(given.to_numpy(), nodes, where)
        if isinstance(given.columns, pd.RangeIndex):
            # Or its column numbers would pass for an edge between nodes "0" and "1".
            table = given.rename(columns={0: "source", 1: "target"})
        else:
            table = given.fillna(0).reset_index() if is_square else given
        return _from_rows([list(map(str, row)) for row in (table.columns, *table.to_numpy(dtype=object))], nodes, where)
    if hasattr(given, "is_directed"):
        return [(str(source), str(target)) for source, target in given.to_directed().edges()]
    if isinstance(given, np.ndarray) and given.dtype.kind in "biuf":
        return _from_array(given, nodes, where)
    try:
        rows = [list(row) for row in given if not isinstance(row, str)]
    except TypeError:
        rows = [[]]
    if (
        len(rows) == len(nodes)
        and all(type(row) is list and len(row) == len(nodes) for row in given)
        and np.array(rows).dtype.kind in "biuf"
    ):
        return _from_array(rows, nodes, where)
    if any(len(row) != 2 for row in rows) or (not rows and given):
        raise DataError(f"{where}: give a file, a matrix [source, target], or pairs of names")
    return [(str(source), str(target)) for source, target in rows]


def read_network(given: Any, nodes: Sequence[str], role: str) -> tuple[Bools, list[str]]:
    """Edges [source, target] without self-loops, and warnings about names that match no node."""
    where = str(given) if isinstance(given, str | os.PathLike) else f"the {role}"
    found, doubts = _given(given, nodes, where), []
    if isinstance(found, list):
        names, pairs, found = _Names(nodes), found, np.zeros((len(nodes), len(nodes)), bool)
        for source, target in ((names.find(source), names.find(target)) for source, target in pairs):
            if source is not None and target is not None:
                found[source, target] = True
        if pairs and not found.any():
            raise DataError(
                f"{where}: no edge joins two nodes; it has {listed(pairs[0])}, and the nodes are {listed(nodes)}"
            )
        doubts = names.report((name for pair in pairs for name in pair), where)
    np.fill_diagonal(found, False)
    return found, doubts


def read_names(given: Any, nodes: Sequence[str], role: str) -> tuple[Bools, list[str]]:
    """Which nodes are named, by a list, by a file with one a line, or by names joined with commas."""
    names, where = _Names(nodes), f"the {role}"
    if isinstance(given, os.PathLike) or (isinstance(given, str) and given not in nodes and os.path.isfile(given)):  # noqa: PTH113
        text, where = read_text(Path(given), Layout()), str(given)
        rows = [
            [line] if (line := text.lines[number - 1].strip()) in names.exact else cells
            for number, cells in text.rows()
        ]
        given = [row[0] for row in rows] if len(rows) > 1 else rows[0] if rows else []
    elif isinstance(given, str):
        given = [given] if given in nodes else [name.strip() for name in given.split(",")]
    given = [str(name) for name in given]
    named = np.zeros(len(nodes), bool)
    named[[index for index in map(names.find, given) if index is not None]] = True
    if not named.any():
        raise DataError(f"{where}: neither a file nor names of nodes: {listed(given)}; the nodes are {listed(nodes)}")
    return named, names.report(given, where)
