"""What each column of a table is: time, a mark of runs, a node's name, a remark, or values."""

import dataclasses
import re

import numpy as np
import pandas as pd

from tracewire.arrays import Floats
from tracewire.errors import DataError, listed
from tracewire.io import dates
from tracewire.io.cells import as_number
from tracewire.io.header import LABEL_WORDS
from tracewire.io.layout import Layout
from tracewire.io.table import Table

_UNIT = r"(?:\s*[(\[](?P<bracketed>[^)\]]*)[)\]]|[ _.](?P<suffix>ms|s|sec|seconds|min|minutes|h|hr|hours|d|days|utc))?"
_TIME = re.compile(rf"(?:time|times|date|date[ _/]?time|time[ _]?(?:stamp|point|step)|pseudotime){_UNIT}", re.I)
# These also name nodes (T is a temperature and a gene), so their values must look like time too.
_MAYBE_TIME = re.compile(
    rf"(?P<word>t|step|frame|index|sample|period|(?:year|quarter|month|week|day|hour|minute|second)s?){_UNIT}", re.I
)
_RUN = re.compile(
    r"(trajectory|traj|run|subject|participant|patient|trial|replicate|rep|session|series|experiment|condition"
    r"|group|treatment|branch|batch|sample|id)([ _.]?(id|no|number))?",
    re.I,
)
_VALUE = re.compile(r"value|val|expression|measurement", re.I)


@dataclasses.dataclass
class Roles:
    values: list[int]
    runs: list[int] = dataclasses.field(default_factory=list)
    clock: dates.Clock | None = None
    node: int | None = None
    group: int | None = None
    label: int | None = None
    """A first column of distinct names, which may name nodes or steps."""


def _asked(table: Table, name: str | None) -> int | None:
    return None if name is None or name.lower() == "none" else table.find(name)


def _first_cell(table: Table, column: int) -> str:
    cells = table.frame[column].dropna()
    return str(cells.iloc[0]).strip() if len(cells) else ""


def _is_wordy(table: Table, column: int) -> bool:
    """Text, and not numbers that are spelled oddly, such as "$12" or "5 kg"."""
    cells = table.frame[column].dropna().iloc[:200]
    words = sum(
        isinstance(cell, str) and as_number(cell, table.decimal) is None and cell.strip()[0].isalpha() for cell in cells
    )
    return words > 0.8 * len(cells)


def _ticks(values: Floats) -> bool:
    """Whether numbers behave like time: each run of them rises, or they lie on an even grid."""
    if np.isnan(values).any() or len(grid := np.unique(values)) < 3:
        return False
    moves, gaps = np.diff(values), np.diff(grid)
    moves = moves[moves != 0]
    rises = np.mean(np.isclose(moves, np.median(moves), rtol=0.05)) > 0.7 or (moves > 0).all()
    is_grid = np.allclose(gaps, gaps[0]) and np.ptp(np.unique(values, return_counts=True)[1]) == 0
    restarts = np.flatnonzero(np.diff(values) < 0) + 1
    return bool(rises or is_grid or (len(restarts) < len(values) / 2.5 and (values[restarts] == values[0]).all()))


def _numeric(table: Table, column: int) -> Floats:
    return pd.to_numeric(table.frame[column], errors="coerce").to_numpy(dtype=float, na_value=np.nan)


def _holds_dates(table: Table, column: int) -> bool:
    dtype = table.frame[column].dtype
    return dtype.kind in "Mm" or isinstance(dtype, pd.PeriodDtype) or dates.looks_like_date(_first_cell(table, column))


def _time_columns(table: Table, free: list[int]) -> list[int]:
    """Every column that tells the time, the likeliest first."""
    dated = [column for column in table.text_columns() if column in free and _holds_dates(table, column)]
    named = [column for column in free if _TIME.fullmatch(table.names[column])]
    maybe = [column for column in free if _MAYBE_TIME.fullmatch(table.names[column])]
    calendar = {table.names[column].lower(): column for column in maybe}
    if {"year", "month"} <= calendar.keys() and not dated:
        return [calendar[part] for part in ("year", "month", "day", "hour", "minute", "second") if part in calendar]
    found = list(dict.fromkeys([*dated, *named, *(column for column in maybe if _ticks(_numeric(table, column)))]))
    if found or not free or len(table.frame) < 3:
        return found
    steps = np.diff(first := _numeric(table, free[0]))
    is_index = not table.names[free[0]] and any(table.names)
    counts = (_ticks(first) and (steps > 0).mean() > 0.5) if is_index else steps[0] > 0 and np.allclose(steps, steps[0])
    period = int(np.argmax(steps <= 0)) + 1
    starts_over = period > 3 and len(first) >= 2 * period and (first[period:] == first[:-period]).all()
    if not (counts or starts_over) and len(first) >= 10 and (steps > 0).all():
        table.warnings.append(f"{table.where}: {table.title(free[0])} only rises; if it is time, give --time-column")
    return free[:1] if counts or starts_over else []


def _clock(table: Table, columns: list[int], spelling: str | None) -> dates.Clock:
    column = columns[0]
    cells, name = table.frame[column], table.names[column]
    if cells.isna().any():
        raise DataError(f"{table.place(int(np.argmax(cells.isna())), column)}: the time is missing; fill it in")
    if isinstance(cells.dtype, pd.PeriodDtype):
        return dates.from_stamps(cells.dt.to_timestamp())
    if cells.dtype.kind == "M":
        return dates.from_stamps(cells)
    if cells.dtype.kind == "m":
        return dates.Clock(cells.dt.total_seconds().to_numpy(), "second")
    if [table.names[each].lower() for each in columns[:2]] == ["year", "month"]:
        parts = {"day": 1} | {table.names[each].lower(): table.numbers([each])[:, 0] for each in columns}
        if (stamps := pd.to_datetime(pd.DataFrame(parts), errors="coerce")).isna().any():
            raise DataError(f"{table.place(int(np.argmax(stamps.isna())), column)}: this is no date; correct it")
        return dates.from_stamps(stamps)
    if name.lower() == "date" and cells.dtype.kind in "if" and cells.between(1e7, 3e7).all():
        spelling = spelling or "%Y%m%d"
    first = _first_cell(table, column)
    if not spelling and (cells.dtype.kind in "fiu" or as_number(first, table.decimal) is not None):
        match = _TIME.fullmatch(name) or _MAYBE_TIME.fullmatch(name)
        word = (match.groupdict().get("word") or "").lower().removesuffix("s") if match else ""
        unit = (match["bracketed"] or match["suffix"] or word * (word not in ("t", "index"))) if match else ""
        return dates.Clock(table.numbers([column])[:, 0], unit)
    typed = cells.astype(str).str.strip() if cells.dtype.kind == "O" else cells.astype(int).astype(str)
    if clocks := [each for each in columns if re.fullmatch(r"\d\d?:\d\d(:[\d.]+)?( [AP]M)?", _first_cell(table, each))]:
        days = [each for each in columns if each not in clocks and _holds_dates(table, each)]
        typed = table.verbatim(days[0]) + " " + table.verbatim(clocks[0]) if days else typed
    try:
        return dates.from_text(typed, spelling)
    except dates.BadTime as error:
        raise DataError(f"{table.place(error.row, column)}: {error}") from error


def _repeats(table: Table, column: int) -> bool:
    """Whether a column could be a label: text or whole numbers, each used more than once on average."""
    cells = table.frame[column].dropna()
    return (cells.dtype.kind != "f" or bool((cells % 1 == 0).all())) and 0 < cells.nunique() <= len(table.frame) / 2


def _marks_runs(table: Table, column: int) -> bool:
    """Numbers under a name like "batch" may be a node. As marks they come in blocks, or beside a time."""
    if not (_RUN.fullmatch(table.names[column]) and _repeats(table, column)):
        return False
    cells = table.frame[column]
    in_blocks = (cells != cells.shift()).sum() <= max(cells.nunique(), len(cells) // 3)
    has_time = any(_TIME.fullmatch(name) or _MAYBE_TIME.fullmatch(name) for name in table.names)
    return bool(cells.dtype.kind not in "fiu" or in_blocks or has_time)


def _node_column(table: Table, free: list[int], wordy: list[int]) -> int | None:
    """In a long table, a column of repeated names stands beside the values."""
    has_value = any(_VALUE.fullmatch(table.names[column]) for column in free)
    named = [column for column in free if LABEL_WORDS.match(table.names[column]) and (has_value or column in wordy)]
    others = wordy if has_value or len(free) - len(wordy) == 1 else []
    found = (column for column in [*named, *others] if not _RUN.fullmatch(table.names[column]))
    return next((column for column in found if _repeats(table, column) and table.frame[column].nunique() > 1), None)


def assign_roles(table: Table, layout: Layout) -> Roles:
    """Adds what it decides to the table's notes."""
    time, run = _asked(table, layout.time_column), _asked(table, layout.trajectory_column)
    roles = Roles(
        [], [] if run is None else [run], None, _asked(table, layout.node_column), _asked(table, layout.group_column)
    )
    taken = {time, run, roles.node, roles.group, *map(table.find, layout.ignore_columns or ())}
    free = [column for column in range(len(table.names)) if column not in taken]
    free = [column for column in free if table.names[column] or table.frame[column].notna().any()]

    def take(columns: list[int]) -> list[int]:
        free[:] = [column for column in free if column not in columns]
        return columns

    if layout.trajectory_column is None:
        roles.runs = take([column for column in free if _marks_runs(table, column)])
    times = [time] if time is not None else take(_time_columns(table, free)) if layout.time_column is None else []
    if times:
        roles.clock = _clock(table, times, layout.date_format)
        unit = f", counted in units of one {roles.clock.unit}" if roles.clock.dated else ""
        table.notes.append(f"time is {' with '.join(map(table.title, times))}{unit} (--time-column)")
    else:
        table.notes.append("no time column, so rows are taken as even steps (--time-column)")
    wordy = [column for column in table.text_columns() if column in free and _is_wordy(table, column)]
    if layout.node_column is None and (node := _node_column(table, free, wordy)) is not None:
        roles.node = take([node])[0]
    wordy = take([column for column in wordy if column in free])
    if wordy[:1] == [0] and not times and not _repeats(table, 0):
        roles.label = wordy.pop(0)
    if roles.clock and not roles.runs and roles.node is None and layout.trajectory_column is None:
        # Times that repeat, but never under one label, show that the label marks runs.
        stamps = pd.Series(roles.clock.values, table.frame.index)
        labels = (column for column in wordy if _repeats(table, column) and stamps.duplicated().any())
        roles.runs = [c for c in labels if not pd.concat([stamps, table.frame[c]], axis=1).duplicated().any()][:1]
    if remarks := [table.names[column] or column + 1 for column in wordy if column not in roles.runs]:
        table.warnings.append(f"{table.where}: left out columns of text: {listed(remarks)} (--trajectory-column)")
    counters = [
        c for c in free if any(table.names) and ((c == 0 and not table.names[c]) or table.names[c].lower() == "id")
    ]
    for column in take([c for c in counters if table.frame[c].dtype.kind != "f" or table.frame[c].mod(1).max() == 0]):
        table.notes.append(f"left out {table.title(column)}, which numbers the rows")
    roles.values = free
    return roles
