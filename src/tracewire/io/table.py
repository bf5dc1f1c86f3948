"""A table with its names and line numbers, from text or from a DataFrame."""

import dataclasses
import io
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tracewire.arrays import Bools, Floats
from tracewire.errors import DataError, counted, listed
from tracewire.io.cells import MISSING_AS_TYPED, as_number, decimal_mark
from tracewire.io.header import find_header
from tracewire.io.layout import Layout
from tracewire.io.text import COMMENT, Text
from tracewire.limits import require_readable

_SUMMARY_ROW = re.compile(r"\s*(grand )?(totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)
_COMMENT_LINE = re.compile(f"\n{COMMENT.pattern}")


@dataclasses.dataclass
class Table:
    """`frame` has columns 0, 1, ... and is indexed by line or row number.

    Attributes:
        names: A name for each column, "" where it has none.
        after_blank: The rows that follow a blank line.
        verbatim: Gives a column as typed, where "007" is not 7 and "NA" is a name.
    """

    frame: pd.DataFrame
    names: list[str]
    where: str
    after_blank: Bools
    verbatim: Callable[[int], pd.Series]
    decimal: str = "."
    row_word: str = "line"
    notes: list[str] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)

    def title(self, column: int) -> str:
        return f'column "{self.names[column]}"' if self.names[column] else f"column {column + 1}"

    def place(self, row: int, column: int) -> str:
        return f"{self.where}, {self.row_word} {self.frame.index[row]}, {self.title(column)}"

    def find(self, name: str) -> int:
        """The column with this name, in any letter case, or else with this number."""
        for key in (str, str.casefold):
            if matches := [column for column, own in enumerate(self.names) if key(own) == key(name.strip())]:
                return matches[0]
        if name.isdigit() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        raise DataError(f'{self.where} has no column "{name}"; it has {listed(self.names)}')

    def text_columns(self) -> list[int]:
        return [column for column, dtype in enumerate(self.frame.dtypes) if dtype.kind not in "fiub"]

    def numbers(self, columns: list[int]) -> Floats:
        """(row, column). Text among the numbers, or infinity, is an error."""
        part = self.frame.iloc[:, columns]
        if typed := set(self.text_columns()) & set(columns):
            part = part.copy()
            for column in sorted(typed):
                part[column] = self._parsed(column)
        values = part.to_numpy(dtype=float, na_value=np.nan)
        if np.isinf(values).any():
            row, index = np.argwhere(np.isinf(values))[0]
            raise DataError(f"{self.place(row, columns[index])}: the value is infinite; correct it or leave it empty")
        return values

    def _parsed(self, column: int) -> Floats:
        codes, cells = pd.factorize(self.frame[column])
        values = [as_number(cell, self.decimal) if isinstance(cell, str) else _real(cell) for cell in cells]
        if None in values:
            bad = values.index(None)
            hint = "name its --decimal mark" if re.fullmatch(r"[-\d.,]+", str(cells[bad])) else "leave it empty"
            raise DataError(
                f'{self.place(int(np.argmax(codes == bad)), column)}: "{str(cells[bad])[:40]}" is not a number; '
                f"correct it, {hint}, or drop the column with --ignore-columns"
            )
        return np.array([*values, np.nan], dtype=float)[codes]


def _real(cell: Any) -> float | None:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return None


def table_of_frame(frame: pd.DataFrame, where: str) -> Table:
    """An index is kept, as the first columns, unless it only numbers the rows."""
    require_readable(frame.size, where)
    if frame.empty:
        raise DataError(f"{where}: there are no values")
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    table = frame.set_axis(range(len(names)), axis=1)
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name:
        names = [str(name or "") for name in frame.index.names] + names
        table = table.rename_axis([f"level {k}" for k in range(frame.index.nlevels)]).reset_index()
    table = table.set_axis(range(len(names)), axis=1).set_axis(pd.RangeIndex(1, len(table) + 1))
    names = [re.sub(r"^Unnamed: \d+$", "", name) for name in names]

    def verbatim(column: int) -> pd.Series:
        return table[column].astype(str).where(table[column].notna(), "")

    return Table(table, names, where, np.zeros(len(table), bool), verbatim, row_word="row")


def _parser(text: Text, first: int, width: int, decimal: str) -> Callable[..., pd.DataFrame]:
    """Reads the lines from `first` on, but for comments, into a frame indexed by line number."""
    body = "".join(text.content.split("\n", first - 1)[first - 1 :])
    skipped: list[int] = []
    if any(mark in body for mark in "#%`") or "//" in body:
        line = offset = 0
        for match in _COMMENT_LINE.finditer(body):
            line, offset = line + body.count("\n", offset, match.start() + 1), match.start() + 1
            skipped.append(line)
        body = re.sub(f"{_COMMENT_LINE.pattern}.*", "", body) if skipped else body
    data = body.encode()

    def parse(**options: Any) -> pd.DataFrame:
        try:
            frame = pd.read_csv(
                io.BytesIO(data),
                sep=r"\s+" if text.separator == " " else text.separator,
                header=None,
                names=range(width),
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                low_memory=False,
                decimal=decimal,
                **options,
            )
        except pd.errors.ParserError as error:
            long = (number for number, cells in text.rows() if number >= first and len(cells) > width)
            cause = (
                f"line {number} has more than {width} fields" if (number := next(long, 0)) else "a quote is left open"
            )
            raise DataError(f"{text.where}: {cause}; correct it, or name the --separator") from error
        return frame.set_axis(np.delete(np.arange(len(frame) + len(skipped)), skipped) + first)

    return parse


def _check_ragged(text: Text, table: Table, expected: int) -> None:
    """A row with a field too many or too few has its values under the wrong names."""
    frame = table.frame
    if (extra := frame.iloc[:, expected:].notna().any(axis=1)).any():
        raise DataError(f"{text.where}: line {extra.idxmax()} has more than {expected} fields; correct it")
    for line in frame.index[frame[expected - 1].isna()]:
        typed = text.lines[line - 1]
        is_short = (
            len(typed.split()) < expected if text.separator == " " else typed.count(text.separator) < expected - 1
        )
        if is_short and typed.strip():
            raise DataError(
                f"{text.where}: line {line} has {counted(len(text.cells(typed)), 'field')}, not {expected}; "
                "mark each missing value, as with NA, or start the line with # if it is a remark"
            )


def table_of_text(text: Text, layout: Layout) -> Table:
    header = find_header(text, layout.header_line)
    widths = [len(row.cells) for row in header.data]
    width, first = max(*widths, len(header.names)), header.data[0].line
    require_readable(width * text.content.count("\n"), text.where)
    sample = (cell for row in header.data for cell, number in zip(row.cells, row.numbers, strict=True) if number)
    decimal = layout.decimal or decimal_mark(sample, text.separator, text.where)
    parse = _parser(text, first, width, decimal)
    frame = parse(na_values=MISSING_AS_TYPED)

    notes = [
        *text.notes,
        f"names on line {header.line} (--header-line)" if header.line else "no header (--header-line)",
    ]
    notes += ["decimal commas (--decimal)"] * (decimal == ",")
    if (above := first - 1 - bool(header.line)) > 0:
        notes.append(f"skipped {counted(above, 'line')} above the data")
    # An empty row is layout. A row that says NA is a step, and its values are missing.
    blank = frame[0].isna().to_numpy().copy()
    blank[blank] = [not text.lines[line - 1].strip(f' \t"{text.separator}') for line in frame.index[blank]]
    kept = ~blank
    last = int(np.flatnonzero(kept)[-1])
    if _SUMMARY_ROW.fullmatch(str(frame.iat[last, 0])):
        kept[last] = False
        notes.append(f"skipped the summary on line {frame.index[last]}")
    lines = frame.index[kept]

    def verbatim(column: int) -> pd.Series:
        return parse(usecols=[column], dtype=str, na_filter=False)[column].loc[lines].fillna("").str.strip()

    names = [re.sub(r"^Unnamed: \d+$", "", name) for name in header.names] + [""] * (width - len(header.names))
    after_blank = np.r_[False, blank[:-1]][kept]
    table = Table(frame if kept.all() else frame[kept], names, text.where, after_blank, verbatim, decimal, notes=notes)
    named = max((index + 1 for index, name in enumerate(header.names) if name), default=0)
    usual = sorted(max(index + 1 for index, cell in enumerate(row.cells) if cell) for row in header.data)[
        len(widths) // 2
    ]
    _check_ragged(text, table, max(named, usual) if named else max(set(widths), key=widths.count))
    return table
