"""Trajectories of any lengths as equal chunks, and the edges along which they may pass messages."""

from typing import Any, NamedTuple

import numpy as np

from tracewire.arrays import Bools, Floats, Ints
from tracewire.methods.base import Problem
from tracewire.methods.relational import NRI
from tracewire.numerics.rows import Rows

FEWEST_CHUNKS = 12


class Batch(NamedTuple):
    """Arrays are (node, chunk, time, ...), after any leading axis of batches.

    Attributes:
        recent: The last `history` values, newest first.
        following: The next values.
        usable: 1 where both ends of the transition were observed.
    """

    recent: Any
    following: Any
    usable: Any


class Chunks:
    def __init__(self, options: NRI, problem: Problem) -> None:
        rows = Rows.of(problem.trajectories)
        # Nodes share weights here, so none may be turned upside down.
        rows.values[:] *= rows.flips
        if options.scaling == "range":
            low, high = rows.values.min(0), rows.values.max(0)
            rows.values[:] = (2 * rows.values - low - high) / np.maximum(high - low, 1e-12)
        transitions = np.diff(rows.starts) - 1
        length = int(min(options.chunk - 1, transitions.max(), max(1, transitions.sum() // FEWEST_CHUNKS)))
        self.rollout = min(options.rollout, length)
        self.length = -(-length // self.rollout) * self.rollout
        firsts = [np.arange(start, end - 1, length) for start, end in zip(rows.starts, rows.starts[1:], strict=False)]
        self.first = np.concatenate(firsts)
        self.trajectory = np.repeat(np.arange(len(firsts)), [len(each) for each in firsts])
        self.last = np.minimum(self.first + length, rows.starts[self.trajectory + 1] - 1) - 1
        everything = np.arange(len(rows.values))
        recent = [rows.lagged(everything, back).astype(np.float32) for back in range(options.history)]
        self.recent = np.concatenate(recent, axis=-1).swapaxes(0, 1).copy()
        self.arrived = (rows.depth >= 2).T.copy()
        changes = (rows.values[rows.origins + 1] - rows.values[rows.origins]) * rows.usable[..., None]
        typical = np.sqrt((changes**2).sum(0) / rows.usable.sum(0)[:, None])
        self.step_size = np.maximum(typical, 1e-3).astype(np.float32)[:, None, None]
        """(node, 1, 1, feature): the typical change in one step, which is the unit of predictions."""

    def __len__(self) -> int:
        return len(self.first)

    def batches(self, chosen: Ints) -> Batch:
        """Stack the chunks `chosen` (batch, chunk). A short chunk is padded with unusable steps."""
        steps = self.first[chosen, None] + np.arange(self.length)
        rows = np.minimum(steps, self.last[chosen, None])
        features = self.step_size.shape[-1]
        usable = (self.arrived[:, rows + 1] & (steps == rows)).astype(np.float32)[..., None]
        parts = self.recent[:, rows], self.recent[:, rows + 1, :features], usable
        return Batch(*(part.swapaxes(0, 1) for part in parts))


def slots_of(allowed: Bools, sparse: bool) -> tuple[Ints, Floats, Ints]:
    """The fields of a `Wiring`, from matrices [source, target]."""
    nodes = len(allowed)
    targets = np.arange(nodes)[:, None]
    senders = np.tile(np.arange(nodes), (nodes, 1))
    if sparse:
        senders = np.argsort(~allowed.T, axis=1, kind="stable")[:, : allowed.sum(0).max()]
    here = np.arange(senders.size).reshape(senders.shape)
    position = np.zeros((nodes, nodes), int)
    position[senders, targets] = here
    mirror = np.where(allowed[targets, senders], position[targets, senders], here)
    return senders, allowed[senders, targets].astype(np.float32), mirror
