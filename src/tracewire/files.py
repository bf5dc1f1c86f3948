"""Writing files so that a failure damages nothing, and trees of arrays without pickles."""

import contextlib
import json
import os
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tracewire.arrays import Floats
from tracewire.errors import DataError

PathLike = str | os.PathLike[str]


def writable_folder(folder: PathLike) -> Path:
    """Create the folder, and prove that a file can be written there."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"0")
    except OSError as error:
        raise DataError(f"cannot write to the folder {folder}: {error.strerror}") from error
    return Path(folder)


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only once it is whole and on disk."""
    path = Path(path)
    scratch = writable_folder(path.parent) / f".partial-{uuid.uuid4().hex[:8]}-{path.name}"
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        scratch.unlink(missing_ok=True)


def pack(tree: Any, arrays: dict[str, Any]) -> Any:
    """Make a tree fit for JSON by moving its arrays into `arrays`."""
    if isinstance(tree, np.ndarray):
        arrays[key := f"a{len(arrays)}"] = tree
        return {"$array": key}
    if isinstance(tree, Mapping):
        return {name: pack(value, arrays) for name, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [pack(value, arrays) for value in tree]
    return tree.item() if isinstance(tree, np.generic) else tree


def unpack(tree: Any, arrays: Mapping[str, Floats]) -> Any:
    if isinstance(tree, dict):
        if isinstance(tree.get("$array"), str):
            return arrays[tree["$array"]]
        return {name: unpack(value, arrays) for name, value in tree.items()}
    return [unpack(value, arrays) for value in tree] if isinstance(tree, list) else tree


def save_tree(path: Path, tree: Any) -> None:
    arrays: dict[str, Any] = {}
    outline = json.dumps(pack(tree, arrays))
    with replacing(path) as scratch:
        np.savez(scratch, outline=np.array(outline), **arrays)


def load_tree(path: Path) -> Any:
    with np.load(path, allow_pickle=False) as arrays:
        return unpack(json.loads(arrays["outline"].item()), arrays)
