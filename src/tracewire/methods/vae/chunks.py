"""Trajectories of any lengths as equal chunks."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace

from tracewire.methods.base import Problem
from tracewire.runtime.arrays import Array, Bool, Float, Int
from tracewire.stats.rows import Rows

# Short data are cut finer, so that there are chunks both to hold out and to train on.
FEWEST_CHUNKS = 12
# For a feature that never changes, since predictions are divided by it.
LEAST_STEP_SIZE = 1e-3


class Batch(NamedTuple):
    """Transitions from one step to the next. A stack of batches has one more axis, in front.

    Attributes:
        recent: The last `history` values, newest first.
        following: The next values.
        counted: 1 where the loss counts the transition: both ends were observed, and the next is predicted.
        imposed: True where the next value does not follow from the others.
    """

    recent: Float[Any, "node chunk time history*feature"]
    following: Float[Any, "node chunk time feature"]
    counted: Float[Any, "node chunk time 1"]
    imposed: Bool[Any, "node chunk time 1"]

    @property
    def values(self) -> Float[Any, "node chunk time+1 feature"]:
        """Each chunk from its first step to its last."""
        first = self.recent[:, :, :1, : self.following.shape[-1]]
        return array_namespace(first).concat([first, self.following], axis=2)


def _to_unit_range(values: Float[Array, "row node feature"]) -> Float[Array, "row node feature"]:
    low, high = values.min(0), values.max(0)
    return (2 * values - low - high) / np.maximum(high - low, 1e-12)


def _step_size(
    values: Float[Array, "row node feature"], counted: Bool[Array, "row node"]
) -> Float[Array, "node 1 1 feature"]:
    """The root mean square of the changes that are `counted`."""
    changes = np.diff(values, axis=0) * counted[1:, :, None]
    mean_square = (changes**2).sum(0) / np.maximum(counted.sum(0), 1)[:, None]
    return np.maximum(np.sqrt(mean_square), LEAST_STEP_SIZE).astype(np.float32)[:, None, None]


class Walk(NamedTuple):
    """The chunks of successive batches.

    Attributes:
        continues: True where the chunk goes on from the one that had its place in the batch before.
    """

    chunks: Int[Array, "step chunk"]
    continues: Bool[Array, "step chunk"]


class Chunks:
    """Rows are the steps of all trajectories, one after another. A transition is known by the row that it leaves.

    Attributes:
        length: Transitions in a chunk, padded to a whole number of rollouts.
        first, last: For each chunk, its first and last transition.
        trajectory: For each chunk, the trajectory that it was cut from.
        useful: The chunks in which some node is predicted.
        transitions: How many transitions lead to a step at which some node is predicted.
        step_size: The typical change in one step, which is the unit of predictions.
    """

    def __init__(self, problem: Problem, *, steps: int, history: int, rollout: int, unit_range: bool) -> None:
        # Nodes share weights here, so none may be turned upside down.
        rows = Rows.as_given(problem.trajectories)
        if unit_range:
            rows.values[:] = _to_unit_range(rows.values)
        predicted = np.concatenate(problem.predicted)
        observed = rows.depth >= 2
        counted = observed & predicted
        # No change of an input is counted, but its speed is read in the same unit.
        self.step_size = _step_size(rows.values, np.where(counted.any(0), counted, observed))
        self._counted, self._imposed = counted.T.copy(), ~predicted.T
        every_row = np.arange(len(rows.values))
        recent = [rows.lagged(every_row, back).astype(np.float32) for back in range(history)]
        self._recent = np.concatenate(recent, axis=-1).swapaxes(0, 1).copy()

        is_useful = predicted[rows.origins + 1].any(1)
        self.transitions = int(is_useful.sum())
        longest = int(np.diff(rows.starts).max()) - 1
        stride = min(steps - 1, longest, max(1, self.transitions // FEWEST_CHUNKS))
        rollout = min(rollout, stride)
        self.length = math.ceil(stride / rollout) * rollout
        firsts = [np.arange(start, end - 1, stride) for start, end in itertools.pairwise(rows.starts)]
        self.first = np.concatenate(firsts)
        self.trajectory = np.repeat(np.arange(len(firsts)), [len(each) for each in firsts])
        final_row = rows.starts[self.trajectory + 1] - 1
        self.last = np.minimum(self.first + stride, final_row) - 1
        self.useful = np.unique(np.searchsorted(self.first, rows.origins[is_useful], side="right") - 1)

    def __len__(self) -> int:
        return len(self.first)

    @property
    def features(self) -> int:
        return int(self.step_size.shape[-1])

    def walk(self, among: Int[Array, "chunk"], rng: np.random.Generator, *, steps: int, batch: int) -> Walk:
        """Each place in the batch follows a trajectory, chunk after chunk, so that a memory can be carried along it.

        The unbroken stretches of `among` are shuffled and joined in a ring. The places start evenly spread around it.
        """
        in_order = np.sort(among)
        continues = np.r_[False, (np.diff(in_order) == 1) & (np.diff(self.trajectory[in_order]) == 0)]
        stretch = np.cumsum(~continues) - 1
        ring = np.argsort(rng.permutation(stretch[-1] + 1)[stretch], kind="stable")
        starts = rng.integers(len(ring)) + np.arange(batch) * len(ring) // batch
        visited = ring[(starts + np.arange(steps)[:, None]) % len(ring)]
        return Walk(in_order[visited], continues[visited])

    def batch(self, chosen: Int[Array, "... chunk"]) -> Batch:
        """The chunks `chosen`. A short chunk is padded with transitions that are not counted."""
        padded = self.first[chosen, None] + np.arange(self.length)
        rows = np.minimum(padded, self.last[chosen, None])
        is_counted = self._counted[:, rows + 1] & (rows == padded)
        nodes_first = Batch(
            recent=self._recent[:, rows],
            following=self._recent[:, rows + 1, : self.features],
            counted=is_counted.astype(np.float32)[..., None],
            imposed=self._imposed[:, rows + 1, None],
        )
        return Batch(*(np.moveaxis(part, 0, -4) for part in nodes_first))
