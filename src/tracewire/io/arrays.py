"""Arrays in memory, and in NumPy and MATLAB files. Nothing here ever loads a pickle."""

import contextlib
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy

from tracewire.arrays import Floats
from tracewire.errors import DataError, import_extra, listed
from tracewire.io.arrange import by_length
from tracewire.io.layout import Layout
from tracewire.limits import require_readable
from tracewire.series import Series

ENDINGS = (".npy", ".npz", ".mat")
MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")


class Variables(NamedTuple):
    """The shapes in a file, known before anything large is loaded, and a way to load each."""

    shapes: dict[str, tuple[int, ...]]
    load: Callable[[str], Floats]

    def choose(self, asked: str | None, usual: tuple[str, ...], path: Path) -> str:
        tables = [name for name, shape in self.shapes.items() if sum(size > 1 for size in shape) > 1]
        name = asked or next((name for name in usual if name in self.shapes), tables[0] if len(tables) == 1 else None)
        if name is None and len(self.shapes) == 1:
            (name,) = self.shapes
        if name not in self.shapes:
            raise DataError(f"{path} holds {listed(self.shapes) or 'no array'}; name the one to read with --variable")
        require_readable(math.prod(self.shapes[name]), str(path))
        return name


def _member_shape(archive: zipfile.ZipFile, member: str) -> tuple[int, ...]:
    with archive.open(member) as file:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        return (np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0)(file)[
            0
        ]


@contextlib.contextmanager
def variables(path: Path) -> Iterator[Variables]:
    try:
        if path.suffix.lower() != ".mat":
            loaded = np.load(path, mmap_mode="r", allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                yield Variables({"": loaded.shape}, lambda _: loaded)
                return
            with loaded:
                yield Variables({name: _member_shape(loaded.zip, f"{name}.npy") for name in loaded}, loaded.__getitem__)
        elif scipy.io.matlab.matfile_version(str(path))[0] < 2:
            shapes = {name: shape for name, shape, kind in scipy.io.whosmat(path) if kind.startswith(MATLAB_NUMBERS)}
            yield Variables(shapes, lambda name: scipy.io.loadmat(path, variable_names=[name])[name])
        else:
            # Version 7.3 is HDF5, which holds the axes in reverse.
            with import_extra("h5py", "formats", "a MATLAB 7.3 file").File(path) as file:
                shapes = {name: item.shape[::-1] for name, item in file.items() if hasattr(item, "shape")}
                yield Variables(shapes, lambda name: file[name][()].T)
    except DataError:
        raise
    except (
        OSError,
        ValueError,
        EOFError,
        KeyError,
        IndexError,
        zipfile.BadZipFile,
        zlib.error,
        scipy.io.matlab.MatReadError,
    ) as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise DataError(f"{path} is not a plain array, and pickles are never loaded; save it as numbers") from error
        raise DataError(f"{path} cannot be read as {path.suffix} ({error})") from error


def series_of_array(values: Any, layout: Layout, where: str, **known: Any) -> Series:
    values = np.asanyarray(values)
    require_readable(values.size, where)
    if not 2 <= values.ndim <= 4:
        raise DataError(
            f"{where}: the shape is {values.shape}, but must be (time, node), (trajectory, time, node) "
            "or (trajectory, time, node, feature)"
        )
    runs = values[None] if values.ndim == 2 else values
    if layout.nodes_in_rows:
        runs = runs.swapaxes(1, 2)
    times = known.pop("times", None)
    stamps = [] if times is None else list(np.broadcast_to(times, runs.shape[:2]))
    if layout.length:
        cuts = by_length(runs.shape[1], layout.length, where)
        return Series(
            [part for run in runs for part in np.split(run, cuts)],
            times=[part for run in stamps for part in np.split(run, cuts)],
            source=where,
            **known,
        )
    return Series(list(runs), times=stamps, source=where, **known)


def nri_partner(path: Path) -> Path | None:
    """The velocities that go with NRI's positions, or the reverse."""
    for prefix, other in (("loc_", "vel_"), ("vel_", "loc_")):
        if path.name.startswith(prefix) and path.suffix.lower() == ".npy":
            return path.with_name(other + path.name.removeprefix(prefix))
    return None


def _nri(path: Path, partner: Path, layout: Layout) -> Series:
    paths = sorted(each for each in (path, partner) if each.exists())
    parts = []
    for each in paths:
        with variables(each) as held:
            parts.append(held.load(held.choose(None, (), each)))
    if len({part.shape for part in parts}) > 1:
        raise DataError(f"{path} and {partner} differ in shape: {parts[0].shape} and {parts[1].shape}")
    note = f"NRI arrays (trajectory, time, 2, node): {listed(each.name for each in paths)}"
    return series_of_array(np.concatenate(parts, axis=2).swapaxes(2, 3), layout, str(path), notes=[note])


def read_array_file(path: Path, layout: Layout) -> Series:
    with variables(path) as held:
        name = held.choose(layout.variable, ("values", "ts"), path)
        shape = held.shapes[name]
        if (partner := nri_partner(path)) and len(shape) == 4 and shape[2] == 2:
            return _nri(path, partner, layout)
        values = held.load(name)
        known: dict[str, Any] = {
            key: held.load(key) for key in ("nodes", "times") if key in held.shapes and path.suffix == ".npz"
        }
        known["notes"] = [f'variable "{name}" (--variable)'] * bool(name)
        if name == "ts" and "Ntimepoints" in held.shapes and not layout.length:
            values = values.reshape(-1, int(held.load("Ntimepoints").item()), values.shape[-1])
            known["notes"].append("NetSim layout: one trajectory for each subject")
        return series_of_array(values, layout, str(path), **known)
