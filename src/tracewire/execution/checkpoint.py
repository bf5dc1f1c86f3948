"""Finished pieces and training state on disk, tied to the data and options that made them."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from tracewire.errors import DataError
from tracewire.files import PathLike, load_tree, pack, replacing, save_tree, writable_folder


def fingerprint(tree: Any) -> str:
    arrays: dict[str, Any] = {}
    digest = hashlib.sha256(json.dumps(pack(tree, arrays), sort_keys=True).encode())
    for array in arrays.values():
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


class Checkpoint:
    def __init__(self, folder: PathLike, identity: dict[str, Any], resume: bool) -> None:
        """Open `folder` for the job that `identity` describes. Without `resume`, start afresh."""
        self.folder = Path(folder)
        self.label = self.folder / "checkpoint.json"
        prints = {part: fingerprint(value) for part, value in identity.items()}
        if resume and self.label.exists():
            kept = json.loads(self.label.read_text())
            if changed := [part for part in prints if kept.get(part) != prints[part]]:
                raise DataError(
                    f"the checkpoint in {self.folder} was made from other {' and '.join(changed)}; "
                    "repeat the original command, or leave out --resume to start afresh"
                )
        else:
            self.discard()
            with replacing(writable_folder(self.folder) / self.label.name) as scratch:
                scratch.write_text(json.dumps(prints))

    def _path(self, stage: str, index: int) -> Path:
        return self.folder / f"piece-{stage.replace(' ', '-')}-{index}.npz"

    def has(self, stage: str, index: int) -> bool:
        return self._path(stage, index).exists()

    def load(self, stage: str, index: int) -> Any:
        return load_tree(self._path(stage, index))

    def save(self, stage: str, index: int, result: Any) -> None:
        save_tree(self._path(stage, index), result)

    def discard(self) -> None:
        discard(self.folder)


def discard(folder: Path) -> None:
    """Remove a checkpoint's own files, and its folder if nothing else is in it."""
    for pattern in ("checkpoint.json", "piece-*.npz", ".partial-*"):
        for path in folder.glob(pattern):
            path.unlink()
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
