"""Which row names the columns, and where the data begin."""

import re
from collections import Counter
from typing import NamedTuple

from tracewire.errors import DataError
from tracewire.io.cells import is_missing, is_number
from tracewire.io.text import COMMENT, Text, first_lines

_UNIT = re.compile(r"[(\[].*[)\]]|units?|", re.IGNORECASE)
_WHOLE = re.compile(r"\d+")
LABEL_WORDS = re.compile(r"(gene|node|region|roi|area|probe|channel|sensor|station|variable|name|symbol)s?(\b|_)", re.I)


class Row(NamedTuple):
    line: int
    cells: list[str]
    numbers: list[bool]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class Header(NamedTuple):
    """`names` is empty and `line` is 0 if there is no header. `data` are the first rows of data."""

    names: list[str]
    line: int
    data: list[Row]


class _Sample:
    def __init__(self, text: Text) -> None:
        self.lines = first_lines(text.content)
        split = ((number, text.cells(line)) for number, line in enumerate(self.lines, 1) if not COMMENT.match(line))
        self.rows = [Row(number, cells, [is_number(cell) for cell in cells]) for number, cells in split if any(cells)]
        numeric = [row for row in self.rows if any(row.numbers)]
        if not numeric:
            raise DataError(f"{text.where}: there are no numbers in the first {len(self.lines)} lines")
        self.width = Counter(len(row.cells) for row in reversed(numeric)).most_common(1)[0][0]
        typical = [row for row in numeric if len(row.cells) == self.width]
        self.usual_fill = sorted(row.filled for row in typical)[len(typical) // 2]
        self.numeric = [
            2 * sum(row.numbers[column] or is_missing(row.cells[column]) for row in typical) > len(typical)
            for column in range(self.width)
        ]

    def is_full(self, row: Row) -> bool:
        """As wide as the table, unlike a title. R leaves out the name of its first column."""
        fits = self.width - 1 <= len(row.cells) and not any(row.cells[self.width :])
        return fits and row.filled >= max(min(2, self.usual_fill - 1), 0.6 * (self.usual_fill - 1))

    def words(self, row: Row) -> int:
        """Cells of text where the table has numbers."""
        each = zip(row.cells[::-1], row.numbers[::-1], self.numeric[: len(row.cells)][::-1], strict=False)
        return sum(numeric and not number and not is_missing(cell) for cell, number, numeric in each)

    def is_wordy(self, row: Row) -> bool:
        return self.is_full(row) and self.words(row) > 0 and not any(row.numbers)

    def is_preamble(self, row: Row) -> bool:
        """A title, or a line of export details such as "Samples, 200"."""
        first = next(index for index, cell in enumerate(row.cells) if cell)
        return not row.numbers[first] and not is_missing(row.cells[first]) and not row.cells[first][0].isdigit()


def _among_wordy(run: list[Row], where: str) -> Row:
    """Of adjacent rows of words, the one that is neither units nor group names."""
    # Whatever a blank line parts from the table is a title.
    run = run[max((k for k in range(1, len(run)) if run[k].line > run[k - 1].line + 1), default=0) :]
    plausible = [row for row in run if not all(_UNIT.fullmatch(cell) for cell in row.cells[1:])] or run
    distinct = [len(set(row.cells) - {""}) for row in plausible]
    best = [row for row, count in zip(plausible, distinct, strict=True) if count == max(distinct)]
    if len(best) > 1:
        raise DataError(
            f"{where}: lines {best[0].line} and {best[1].line} could each name the columns; choose with --header-line"
        )
    return best[0]


def _names_columns(sample: _Sample, row: Row, rest: list[Row]) -> bool:
    """Whether a first row that holds numbers is a header all the same."""
    cells = row.cells[: sample.width]
    if sample.words(row):
        # One word among measurements is a fault in the data, and no reason to lose the row.
        measurements = sum(
            number and not _WHOLE.fullmatch(cell) for cell, number in zip(cells, row.numbers, strict=False)
        )
        return not row.numbers[0] or 2 * measurements < len(cells)
    corner, whole = cells[0], [int(cell) for cell in cells if _WHOLE.fullmatch(cell)]
    if len(whole) > 1 and whole == list(range(len(whole))) and len(whole) >= row.filled - 1:
        return True
    if not sample.numeric[0]:
        dated = sum(other.cells[0][:1].isdigit() for other in rest) > len(rest) / 2
        if not corner or LABEL_WORDS.match(corner) or (dated and not re.search(r"\d", corner)):
            return True
    elif not corner and [other.cells[0] for other in rest[:2]] in (["0", "1"], ["1", "2"]):
        return True
    # Station numbers or years, above measurements that are never all whole.
    measured = all(any(re.search(r"\d[.,]\d", cell) for cell in other.cells[1:]) for other in rest)
    return measured and len(set(whole)) == sum(row.numbers) > 1 and (whole == sorted(whole) or min(whole) > 99)


def _wordy_later(sample: _Sample, index: int) -> bool:
    """Whether a fuller row of words follows, so that this one is a line of export details."""
    return any(sample.is_wordy(row) and row.filled > sample.rows[index].filled for row in sample.rows[index + 1 :][:20])


def _guess(sample: _Sample, text: Text) -> Row | None:
    for index, row in enumerate(sample.rows):
        if sample.is_wordy(row) and not _wordy_later(sample, index):
            end = next((k for k in range(index, len(sample.rows)) if not sample.is_wordy(sample.rows[k])), None)
            if end is not None:
                return _among_wordy(sample.rows[index:end], text.where)
        if not sample.is_preamble(row) or sum(row.numbers) > 1:
            break
    rows = _after_title(sample)
    if rows and _names_columns(sample, rows[0], rows[1:]):
        return rows[0]
    # NumPy's savetxt writes its header as a comment.
    above = rows[0].line - 1 if rows else 0
    if above and COMMENT.match(sample.lines[above - 1]):
        cells = text.cells(sample.lines[above - 1].lstrip("#% \t"))
        if len(cells) == sample.width and not any(map(is_number, cells)):
            return Row(above, cells, [])
    return None


def _after_title(sample: _Sample) -> list[Row]:
    def is_title(row: Row) -> bool:
        return sample.is_preamble(row) and not (sample.is_full(row) and any(row.numbers) and len(row.cells) > 1)

    return sample.rows[next((index for index, row in enumerate(sample.rows) if not is_title(row)), 0) :]


def find_header(text: Text, line: int | None) -> Header:
    sample = _Sample(text)
    if line is None:
        header = _guess(sample, text)
    elif line > len(sample.lines):
        raise DataError(f"{text.where}: the header must be within the first {len(sample.lines)} lines")
    else:
        header = Row(line, text.cells(sample.lines[line - 1].lstrip("#")), []) if line else None
    if header is None:
        return Header([], 0, _after_title(sample))
    data = [row for row in sample.rows if row.line > header.line]
    # Rows of units, where a dash stands for none.
    while data and not any(data[0].numbers) and (sample.words(data[0]) or set(data[0].cells) <= {"", "-"}):
        data.pop(0)
    if not data:
        raise DataError(f"{text.where}: there are no rows of numbers below the header on line {header.line}")
    names = header.cells
    if len(names) == sample.width - 1 and any(row.cells[-1] for row in data if len(row.cells) == sample.width):
        names = ["", *names]
    return Header(names, header.line, data)
