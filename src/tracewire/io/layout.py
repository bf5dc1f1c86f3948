"""The options of `read`. Each overrides one guess."""

import dataclasses
from typing import Literal

from tracewire.options import Options, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layout(Options):
    encoding: str | None = option(None, "The text encoding, such as cp1252.")
    separator: str | None = option(None, 'One character, "tab" or "space".')
    decimal: Literal[".", ","] | None = option(None, "The decimal mark.")
    header_line: int | None = option(None, "The line that names the columns; 0 if none does.", least=0)
    nodes_in_rows: bool | None = option(None, "Each row is a node, and each column a step.")
    time_column: str | None = option(None, 'The column of times, by name or number, or "none".')
    date_format: str | None = option(None, "How dates are spelled, such as %d/%m/%Y.")
    trajectory_column: str | None = option(None, 'The column that marks runs, or "none".')
    group_column: str | None = option(None, "The column of subjects or conditions.")
    node_column: str | None = option(None, 'In a long table, the column of node names, or "none".')
    ignore_columns: list[str] | None = option(None, "Columns to leave out, by name or number.")
    length: int | None = option(None, "Cut the rows into runs of this many steps.", least=2)
    split_on_blank: bool | None = option(None, "Start a new run after each blank line.")
    variable: str | None = option(None, "The array, sheet or layer to read, in a file with several.")
    pseudotime: list[str] | None = option(None, "Single cells: the pseudotime columns, one a branch.")
    branch_column: str | None = option(None, "Single cells: the column of branch names.")
    bins: int | None = option(None, "Single cells: steps in each branch.", least=2)

    def grouped_by(self, by: str | None) -> "Layout":
        return self if by in (None, "trajectory", "file") else dataclasses.replace(self, group_column=by)
