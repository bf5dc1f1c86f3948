"""Run a grid's cells, keeping each as it finishes."""

import dataclasses
import re
from concurrent.futures import Executor
from pathlib import Path

import pandas as pd

from tracewire.bench.cell import run_cell
from tracewire.bench.grid import AXES, Cell
from tracewire.execution.checkpoint import Checkpoint
from tracewire.execution.run import Progress, Run
from tracewire.network import from_tree


def run_grid(
    cells: list[Cell], out: Path, executor: Executor, *, resume: bool, device: str, progress: Progress | None
) -> pd.DataFrame:
    """A row for each cell. Cells that ask for it have their result saved in a folder under `out`."""
    files = sorted({Path(path) for cell in cells for path in (cell.data.path, cell.data.truth) if path})
    identity = {
        "options": [dataclasses.asdict(cell) for cell in cells],
        "data": [(path.stat().st_size, path.stat().st_mtime_ns) for path in files if path.exists()],
    }
    run = Run(executor=executor, progress=progress, checkpoint=Checkpoint(out / "checkpoint", identity, resume))
    rows = {}
    for index, found in run.map("cells", run_cell, device, cells):
        cell = cells[index]
        axes = {axis: getattr(cell.data, axis) for axis in (*AXES, "subject")}
        rows[index] = {"data": cell.data.name, **axes, "method": cell.label, "seed": cell.seed, **found["measures"]}
        rows[index]["published"] = cell.data.published.get(cell.label)
        if "network" in found:
            key = [cell.data.name, cell.label, *(value for value in axes.values() if value is not None), cell.seed]
            from_tree(found["network"]).save(out / re.sub(r"[^\w-]+", "_", "-".join(map(str, key))))
    return pd.DataFrame([rows[index] for index in range(len(cells))]).dropna(axis=1, how="all")
