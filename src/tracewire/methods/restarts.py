"""What the restarts of a trained method report together."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tracewire.arrays import Floats
from tracewire.errors import counted
from tracewire.execution.run import State


def how_they_stopped(states: Sequence[State]) -> tuple[str, list[str]]:
    """The status, and a warning if any restart diverged."""
    stops = Counter(state["status"] for state in states)
    diverged = f"training diverged in {counted(stops['diverged'], 'restart')}; only what came before is used"
    status = "; ".join(f"{stop} ({counted(count, 'restart')})" for stop, count in stops.items())
    return status, [diverged] if stops["diverged"] else []


def histories(states: Sequence[State], prefix: str = "") -> dict[str, dict[str, Floats]]:
    """For each term, its value after each round of each restart."""
    return {
        prefix + name: {f"restart {state['restart'] + 1}": np.array(state["history"][name]) for state in states}
        for name in states[0]["history"]
    }
