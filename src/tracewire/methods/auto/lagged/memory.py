"""Each node's past as the leading components of an echo-state network driven by that node alone (Eq. 2 and 3)."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from tracewire.arrays import Array, Bool, Float, Int
from tracewire.execution.run import Run
from tracewire.numerics.echo import EchoCell, advance, draw_cells
from tracewire.numerics.rows import Rows

# A reservoir forgets, so a long recording is run as many stretches side by side, each after a run-up.
STRETCH = 256
RUN_UP = 48
# The components are found from about this many rows.
BASIS_ROWS = 4096
# The root of the components' summed variance: near that of the lags, since they share a prior.
SPREAD = 1.5
# States held at once, and updated in one step: sizes that keep the work in the processor's cache.
HELD_STATES = 2_000_000
STEP_STATES = 16_000

# For each stretch: the first row run, the first row kept, and the end.
Stretches = Int[Array, "stretch 3"]


class Basis(NamedTuple):
    centre: Float[Array, "node unit"]
    axes: Float[Array, "node unit component"]

    def project(self, states: Float[Array, "row node unit"]) -> Float[Array, "row node component"]:
        return ((states - self.centre).swapaxes(0, 1) @ self.axes).swapaxes(0, 1)


def reservoir_memory(rows: Rows, run: Run, units: int, components: int) -> Float[Array, "row node component"]:
    """Centred, and 0 where a node is missing. One reservoir serves all nodes."""
    memory = np.zeros((*rows.depth.shape, components), dtype=np.float32)
    if components == 0:
        return memory
    cell = draw_reservoir(run.seed, rows.features, units)
    sample, rest = _split_off_sample(_stretches(rows.starts), len(memory))
    longest = int(sample[0, 2] - sample[0, 0])
    width = max(1, HELD_STATES // (len(sample) * longest * units))

    def fill(first: int) -> None:
        nodes = slice(first, first + width)
        where, states = _states(cell, rows, nodes, sample)
        basis = _principal_axes(states, components)
        memory[where, nodes] = basis.project(states)
        at_once = max(1, STEP_STATES // basis.centre.size)
        for start in range(0, len(rest), at_once):
            where, states = _states(cell, rows, nodes, rest[start : start + at_once])
            memory[where, nodes] = basis.project(states)

    list(run.each(fill, range(0, rows.nodes, width)))
    memory[rows.depth == 0] = 0
    return memory


def draw_reservoir(seed: int, features: int, units: int) -> EchoCell:
    """Units that remember from 1 to 20 steps. Single precision is ample, and its tanh is several times faster."""
    leaks = np.geomspace(0.05, 1, units)
    rng = np.random.default_rng(seed)
    (cell,) = draw_cells(rng, features, cells=1, units=units, leak=leaks, radius=0.5, gain=2, bias=1)
    return EchoCell(*(part.astype(np.float32) for part in cell))


def _stretches(starts: Int[Array, "trajectory+1"]) -> Stretches:
    """Longest first."""
    spans = np.array(
        [
            (max(start, kept - RUN_UP), kept, min(kept + STRETCH, end))
            for start, end in itertools.pairwise(starts)
            for kept in range(start, end, STRETCH)
        ]
    )
    return spans[np.argsort(spans[:, 0] - spans[:, 2], kind="stable")]


def _split_off_sample(stretches: Stretches, rows: int) -> tuple[Stretches, Stretches]:
    """Evenly spaced stretches that hold about `BASIS_ROWS` rows, and the others."""
    sampled = np.arange(len(stretches)) % math.ceil(rows / BASIS_ROWS) == 0
    return stretches[sampled], stretches[~sampled]


def _states(
    cell: EchoCell, rows: Rows, nodes: slice, stretches: Stretches
) -> tuple[Int[Array, "row"], Float[Array, "row node unit"]]:
    """The rows that the stretches keep, and the reservoir's states there."""
    first, kept, end = stretches.T
    grid = first + np.arange((end - first).max())[:, None]
    inside = np.minimum(grid, end - 1)
    signals = rows.values[inside, nodes].astype(np.float32)
    fresh = rows.depth[inside, nodes] <= 1
    fresh[0] = True
    states = _run(cell, signals.reshape(len(grid), -1, rows.features), fresh.reshape(len(grid), -1))
    wanted = (grid >= kept) & (grid < end)
    return grid[wanted], states.reshape(*fresh.shape, -1)[wanted]


def _run(
    cell: EchoCell, signals: Float[Array, "step series feature"], fresh: Bool[Array, "step series"]
) -> Float[Array, "step series unit"]:
    """Eq. 2. Where a series starts afresh, its state is first set from its input alone."""
    states = np.empty((*fresh.shape, len(cell.bias)), np.float32)
    state = np.empty_like(states[0])
    for step, restarts in enumerate(fresh.sum(1)):
        if restarts:
            state[fresh[step]] = np.tanh(signals[step, fresh[step]] @ cell.input + cell.bias)
        (state,) = advance([cell], [state], signals[step])
        states[step] = state
    return states


def _principal_axes(states: Float[Array, "row node unit"], components: int) -> Basis:
    """Eq. 3."""
    centre = states.mean(0, dtype=float).astype(np.float32)
    centred = (states - centre).swapaxes(0, 1)
    variance, axes = np.linalg.eigh((centred.mT @ centred).astype(float) / len(states))
    leading = axes[..., ::-1][..., :components]
    total_spread = np.sqrt(variance.sum(1) + 1e-12)[:, None, None]
    return Basis(centre, (leading * SPREAD / total_spread).astype(np.float32))
