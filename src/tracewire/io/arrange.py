"""From a table to trajectories, in each layout: a column a node, a row a node, or long."""

import numpy as np
import pandas as pd

from tracewire.arrays import Floats, Ints
from tracewire.errors import DataError, counted, listed
from tracewire.io import dates
from tracewire.io.header import LABEL_WORDS
from tracewire.io.layout import Layout
from tracewire.io.roles import Roles, assign_roles
from tracewire.io.table import Table
from tracewire.limits import require_readable
from tracewire.series import Series, mean_by_slot

FILL_CODES = (-999, -9999, -99999, -999.9)


def by_length(count: int, length: int, where: str) -> Ints:
    if count % length:
        raise DataError(f"{where}: {count:,} steps do not divide into runs of {length:,}; check --length")
    return np.arange(length, count, length)


def _restarts(times: Floats) -> Ints:
    """Where time starts again. Rows that are merely out of order do not start over the same times."""
    moves = np.diff(times)
    forward = 1 if (moves > 0).sum() >= (moves < 0).sum() else -1
    starts = np.flatnonzero(forward * moves < 0) + 1
    if not len(starts) or len(distinct := np.unique(times)) == len(times):
        return starts[:0]
    from_the_top = (times[starts] == times[0]).all()
    overlapping = len(distinct) <= 0.75 * len(times) and 3 * (len(starts) + 1) <= len(times)
    return starts if from_the_top or overlapping else starts[:0]


def _cuts(table: Table, layout: Layout, times: Floats | None, after_blank: Floats) -> Ints:
    """Where new runs begin among rows that no column tells apart."""
    blanks = np.flatnonzero(after_blank[1:]) + 1
    if layout.length:
        return by_length(len(after_blank), layout.length, table.where)
    if layout.split_on_blank:
        return blanks
    if times is not None:
        if len(starts := _restarts(times) if layout.trajectory_column is None else blanks[:0]):
            table.notes.append("a new run starts where time does (--trajectory-column)")
        return starts
    sizes = np.diff([0, *blanks, len(after_blank)])
    if len(blanks) and layout.split_on_blank is None and sizes.min() == sizes.max() > 1:
        table.notes.append("blank lines part runs of equal length (--no-split-on-blank)")
        return blanks
    if len(blanks):
        table.notes.append("blank lines were ignored; to start a new run at each, give --split-on-blank")
    return blanks[:0]


def _labels(table: Table, column: int) -> pd.Series:
    cells = table.verbatim(column)
    if (empty := (cells == "").to_numpy()).any():
        raise DataError(f"{table.place(int(np.argmax(empty)), column)}: the label is missing; fill it in")
    return cells


def _marked_runs(table: Table, roles: Roles) -> list[tuple[str, str, Ints]]:
    """The label, the group and the rows of each marked run."""
    columns = list(dict.fromkeys(column for column in (roles.group, *roles.runs) if column is not None))
    if not columns:
        return [("", "", np.arange(len(table.frame)))]
    table.notes.append(f"runs are marked by {' and '.join(map(table.title, columns))} (--trajectory-column)")
    marks = pd.DataFrame({column: _labels(table, column).to_numpy() for column in columns})
    found = [(tuple(marks.iloc[rows[0]]), rows) for rows in marks.groupby(columns, sort=False).indices.values()]
    found.sort(key=lambda run: run[1][0])
    return [(" ".join(key), key[0] if roles.group is not None else "", rows) for key, rows in found]


def _widened(table: Table, values: Floats, node: Ints, times: Floats | None) -> tuple[Floats, Floats]:
    """The rows of one run of a long table, as (time, node, feature), and their times."""
    order = pd.Series(node).groupby(node).cumcount().to_numpy() if times is None else times
    stamps, step = np.unique(order, return_inverse=True)
    require_readable(len(stamps) * (count := node.max() + 1) * values.shape[1], table.where)
    slot = step * count + node
    if repeats := len(slot) - len(np.unique(slot)):
        table.warnings.append(
            f"{table.where}: values that repeat a node and a time were averaged ({counted(repeats, 'row')}); "
            "if they are separate runs, mark them with a column and name it with --trajectory-column"
        )
    wide = np.full((len(stamps) * count, values.shape[1]), np.nan)
    wide[: slot.max() + 1] = mean_by_slot(values, slot)
    return wide.reshape(len(stamps), count, -1), stamps


def _series(
    table: Table, runs: list[tuple[str, str, Floats, Floats | None]], nodes: list[str], clock: dates.Clock | None
) -> Series:
    labels, groups, trajectories, times = zip(*runs, strict=True)
    lowest = min(np.fmin.reduce(run, axis=None) for run in trajectories)
    if lowest in FILL_CODES:
        table.warnings.append(f"{table.where}: {lowest:g} is read as a number; if it marks a missing value, make it NA")
    return Series(
        trajectories,
        nodes,
        times=times if clock else (),
        time_unit=clock.unit if clock else "",
        dated=bool(clock and clock.dated),
        labels=labels if all(labels) else (),
        groups=groups if all(groups) else (),
        source=table.where,
        notes=list(dict.fromkeys(table.notes)),
        warnings=list(dict.fromkeys(table.warnings)),
    )


def _less_totals(table: Table, values: Floats) -> int:
    """How many rows to keep: an unlabelled last row that sums the others is no step."""
    if len(values) > 3 and values[-1].any() and np.allclose(values[-1], np.nansum(values[:-1], 0), rtol=1e-6):
        table.warnings.append(f"{table.where}: left out the last row, which is the total of the others")
        return len(values) - 1
    return len(values)


def _nodes_in_columns(table: Table, roles: Roles, layout: Layout) -> Series:
    if not roles.values:
        raise DataError(f"{table.where}: there is no column of numbers; check the --separator and --header-line")
    values = table.numbers(roles.values)
    kept = _less_totals(table, values)
    nodes = [table.names[column] for column in roles.values]
    if any(table.names) and "" in nodes:
        raise DataError(
            f"{table.where}: column {roles.values[nodes.index('')] + 1} has no name; name it, or give --ignore-columns"
        )
    node = None
    if roles.node is not None:
        table.notes.append(
            f"a long table: {table.title(roles.node)} names the nodes, with values in {listed(nodes)} (--node-column)"
        )
        node, names = pd.factorize(_labels(table, roles.node))
        nodes = list(names)
    runs: list[tuple[str, str, Floats, Floats | None]] = []
    for label, group, rows in _marked_runs(table, roles):
        rows = rows[rows < kept]
        run, times, after_blank = (
            values[rows],
            roles.clock.values[rows] if roles.clock else None,
            table.after_blank[rows],
        )
        if node is not None:
            run, times = _widened(table, run, node[rows], times)
            run = np.pad(run, [(0, 0), (0, len(nodes) - run.shape[1]), (0, 0)], constant_values=np.nan)
            after_blank = np.zeros(len(run), bool)
        cuts = _cuts(table, layout, times, after_blank)
        for number, part in enumerate(np.split(np.arange(len(run)), cuts), 1):
            steps = slice(part[0], part[-1] + 1)
            name = f"{label} {number}" if label and len(cuts) else label
            runs.append((name, group, run[steps], None if times is None else times[steps]))
    return _series(table, runs, nodes if any(nodes) else [], roles.clock)


def _names_times(names: list[str]) -> bool:
    return all(map(dates.looks_like_amount, names)) or (bool(names) and dates.looks_like_date(names[0]))


def _nodes_in_rows(table: Table, layout: Layout) -> Series:
    ignored = set(map(table.find, layout.ignore_columns or ()))
    columns = [
        c for c in range(len(table.names)) if c not in ignored and (table.names[c] or table.frame[c].notna().any())
    ]
    first, name = columns[0], table.names[columns[0]]
    is_label = first in table.text_columns() or (
        any(table.names) and not _names_times([name]) and table.frame[first].dtype.kind in "iu"
    )
    nodes = list(_labels(table, columns.pop(0))) if is_label else []
    steps, clock = [table.names[column] for column in columns], None
    if (layout.time_column or "").lower() != "none" and (layout.date_format or _names_times(steps)):
        try:
            clock = dates.from_text(pd.Series(steps), layout.date_format)
        except dates.BadTime as error:
            raise DataError(f"{table.where}, in the header: {error}") from error
    table.notes.append(f"nodes are in rows (--no-nodes-in-rows), and the header {'gives' if clock else 'has no'} times")
    values = table.numbers(columns).T
    cuts = _cuts(table, layout, clock.values if clock else None, np.zeros(len(values), bool))
    parts = np.split(np.arange(len(values)), cuts)
    return _series(
        table, [("", "", values[part], clock.values[part] if clock else None) for part in parts], nodes, clock
    )


def series_of_table(table: Table, layout: Layout) -> Series:
    if layout.nodes_in_rows:
        return _nodes_in_rows(table, layout)
    notes = list(table.notes)
    roles = assign_roles(table, layout)
    if roles.label is None or layout.nodes_in_rows is False:
        return _nodes_in_columns(table, roles, layout)
    # The shape says nothing, since fewer steps than nodes is normal. Only the labels can.
    if LABEL_WORDS.match(table.names[0]) or not any(table.names[1:]) or _names_times(table.names[1:]):
        table.notes = notes
        return _nodes_in_rows(table, layout)
    raise DataError(
        f'{table.where}: the first column holds names such as "{table.frame.iat[0, 0]}"; give --nodes-in-rows '
        "if they name nodes, or --no-nodes-in-rows if they name steps"
    )
