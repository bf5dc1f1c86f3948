"""Single cells as trajectories: ordered along each branch's pseudotime, and averaged in bins."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy

from tracewire.errors import DataError, counted, import_extra, listed
from tracewire.io.layout import Layout
from tracewire.io.table import Table, table_of_text
from tracewire.io.text import read_text
from tracewire.limits import require_memory, require_readable
from tracewire.series import Series

EXPRESSION = "ExpressionData.csv"
PSEUDOTIME = "PseudoTime.csv"
MOST_DEFAULT_BINS = 50
CELLS_IN_A_BIN = 5


def _binned(expression: Any, genes: list[str], pseudotimes: pd.DataFrame, layout: Layout, where: str) -> Series:
    """`expression` is (cell, gene), dense or sparse. `pseudotimes` has a column a branch, NaN off it."""
    runs, sizes = [], []
    for branch, column in pseudotimes.items():
        time = column.to_numpy(dtype=float, na_value=np.nan)
        cells = np.flatnonzero(np.isfinite(time))
        bins = layout.bins or int(np.clip(len(cells) // CELLS_IN_A_BIN, 2, MOST_DEFAULT_BINS))
        if len(cells) < bins:
            raise DataError(f'{where}: branch "{branch}" has {counted(len(cells), "cell")}, too few for {bins} --bins')
        require_readable(bins * len(genes), where)
        # Cells with the same pseudotime share a bin, so their order in the file plays no part.
        rank = pd.Series(time[cells]).rank(method="min").to_numpy(dtype=int) - 1
        slot = np.unique(rank * bins // len(cells), return_inverse=True)[1]
        means = (
            scipy.sparse.csr_array((1 / np.bincount(slot)[slot], (slot, cells)), (slot.max() + 1, len(time)))
            @ expression
        )
        runs.append(means.toarray() if scipy.sparse.issparse(means) else means)
        sizes.append(f'"{branch}" ({len(cells):,} cells)')
    note = f"cells were ordered along {', '.join(sizes)} and averaged in bins of equal count (--pseudotime, --bins)"
    return Series(runs, genes, labels=list(pseudotimes), source=where, notes=[note])


def _labelled(path: Path, layout: Layout) -> tuple[Table, list[str]]:
    table = table_of_text(read_text(path, layout), layout)
    return table, list(table.verbatim(0))


def read_beeline(folder: Path, layout: Layout) -> Series:
    (expression, genes), (times, cells) = (_labelled(folder / name, layout) for name in (EXPRESSION, PSEUDOTIME))
    columns = [times.find(name) for name in layout.pseudotime or ()] or [
        c for c, name in enumerate(times.names) if c and name
    ]
    pseudotimes = pd.DataFrame(times.numbers(columns), cells, [times.names[column] for column in columns])
    measured = {name: column for column, name in enumerate(expression.names) if column and name}
    if unknown := [cell for cell in cells if cell not in measured]:
        raise DataError(f"{times.where} lists cells that {EXPRESSION} lacks: {listed(unknown)}")
    return _binned(expression.numbers([measured[cell] for cell in cells]).T, genes, pseudotimes, layout, str(folder))


def read_anndata(path: Path, layout: Layout) -> Series:
    anndata = import_extra("anndata", "anndata", "an .h5ad file")
    require_memory(4 * path.stat().st_size, f"reading {path}", "keep fewer genes or cells")
    try:
        data = anndata.read_h5ad(path)
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise DataError(f"{path} cannot be read as AnnData ({error})") from error
    cells = data.obs
    columns = layout.pseudotime or [name for name in cells if re.search(r"pseudo_?time|latent_time", name, re.I)]
    branch = layout.branch_column or next((name for name in cells if name.lower() in ("branch", "lineage")), "none")
    wanted = [*columns, *[branch] * (branch != "none")]
    if not columns or not set(wanted) <= set(cells) or any(cells[name].dtype.kind not in "fiu" for name in columns):
        raise DataError(
            f"{path}: name a numeric --pseudotime column, and any --branch-column, among {listed(cells, 20)}"
        )
    if not layout.pseudotime and len({re.sub(r"[\W_]*\d+$", "", name) for name in columns}) > 1:
        raise DataError(f"{path}: {listed(columns)} may be rival orderings or branches; choose with --pseudotime")
    pseudotimes = cells[columns]
    if branch != "none" and len(columns) == 1:
        names = cells[branch].dropna().unique()
        pseudotimes = pd.DataFrame({str(name): cells[columns[0]].where(cells[branch] == name) for name in names})
    if (expression := data.layers.get(layout.variable) if layout.variable else data.X) is None:
        raise DataError(f"{path}: name a layer with --variable; it has {listed(data.layers) or 'none'}")
    return _binned(expression, list(data.var_names), pseudotimes, layout, str(path))
