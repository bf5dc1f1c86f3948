"""A grid's TOML file, expanded into cells."""

import dataclasses
import importlib.resources
import itertools
import tomllib
from pathlib import Path
from typing import Any

from tracewire.io.tables.text import existing
from tracewire.methods import configured
from tracewire.runtime.errors import DataError, listed

SHIPPED = importlib.resources.files("tracewire.bench") / "grids"
AXES = ("nodes", "trajectories", "steps", "noise", "missing")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Data:
    """A [[data]] table, with one value for each axis. docs/benchmarks/own.md explains the keys."""

    name: str
    system: str | None = None
    path: str | None = None
    truth: str | None = None
    nodes: int | None = None
    trajectories: int | None = None
    steps: int | None = None
    span: int | None = None
    noise: float | None = None
    missing: float | None = None
    subject: int | None = None
    read: dict[str, Any] = dataclasses.field(default_factory=dict)
    infer: dict[str, Any] = dataclasses.field(default_factory=dict)
    listed_sources: bool = False
    active_types: bool = False
    save: bool = False
    published: dict[str, float] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.span is not None and not 2 <= (self.steps or 0) <= self.span:
            raise DataError(f"with a span of {self.span}, give steps from 2 to {self.span}")


@dataclasses.dataclass(frozen=True)
class Cell:
    data: Data
    label: str
    method: str
    options: dict[str, Any]
    seed: int


def files_of(cells: list[Cell]) -> list[Path]:
    return sorted({Path(path) for cell in cells for path in (cell.data.path, cell.data.truth) if path})


def shipped_grids() -> list[str]:
    return sorted(entry.name.removesuffix(".toml") for entry in SHIPPED.iterdir())


def _data_sets(entry: dict[str, Any], folder: Path | None) -> list[Data]:
    entry = dict(entry)
    if "system" in entry:
        origins = [{"name": system, "system": system} for system in _as_list(entry.pop("system"))]
    elif folder is None:
        raise DataError(f'the grid reads "{entry["path"]}"; name the folder that holds it with --data')
    else:
        pattern, truth = entry.pop("path"), entry.pop("truth", None)
        if not (paths := sorted(folder.glob(pattern))):
            raise DataError(f"{folder} has no file {pattern}; check --data")
        origins = [
            {
                "name": path.stem,
                "path": str(path),
                "truth": truth and str(path if truth == "inside" else folder / truth),
            }
            for path in paths
        ]
    axes = {axis: _as_list(entry.pop(axis)) for axis in AXES if axis in entry}
    if "subjects" in entry:
        axes["subject"] = list(range(entry.pop("subjects")))
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    return [Data(**(origin | entry | point)) for origin in origins for point in points]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def load_grid(grid: str, data: Path | None) -> tuple[str, list[Cell]]:
    """The title and cells of a TOML file or a shipped grid. A file given as `data` stands for its folder."""
    source = SHIPPED / f"{grid}.toml" if grid in shipped_grids() else Path(grid)
    if not source.is_file():
        raise DataError(f"{grid} is neither a file nor one of the grids {listed(shipped_grids(), 30)}")
    folder = data and (data if existing(data).is_dir() else data.parent).resolve()
    try:
        plan = tomllib.loads(source.read_text("utf-8-sig"))
        if unknown := plan.keys() - {"title", "seeds", "defaults", "data", "methods"}:
            raise DataError(f"there is no key {listed(unknown)}")
        if not all(isinstance(entry, dict) for entry in plan["data"]):
            raise DataError("give each data set as a table under [[data]]")
        sets = [each for entry in plan["data"] for each in _data_sets(plan.get("defaults", {}) | entry, folder)]
        cells = []
        for entry in plan["methods"]:
            options = dict(entry) if isinstance(entry, dict) else {"name": entry}
            name, seeds = options.pop("name"), _as_list(options.pop("seeds", plan.get("seeds", 0)))
            label = options.pop("label", name)
            options = vars(configured(name, options, options.pop("preset", None)))
            cells += [Cell(each, label, name, options, seed) for each in sets for seed in seeds]
    except KeyError as error:
        raise DataError(f"{grid}: the key {error} is missing") from error
    except (ValueError, TypeError) as error:
        raise DataError(f"{grid}: {error}") from error
    if not cells:
        raise DataError(f"{grid}: there is nothing to run")
    return plan.get("title", Path(grid).stem), cells
