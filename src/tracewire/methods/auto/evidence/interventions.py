"""What interventions show: whether a node that is set from outside still moves another."""

from collections.abc import Iterator

import numpy as np

from tracewire.methods.auto.evidence import together
from tracewire.methods.auto.evidence.clues import Clue, compressed
from tracewire.methods.auto.evidence.table import Scaled, Table
from tracewire.methods.auto.pairs import PairList


def intervention_clues(table: Table, at: PairList) -> Iterator[Clue]:
    """A link outlasts an intervention on its source, and vanishes under one on its target."""
    forced = table.seen & ~table.counted & table.counted.any(1, keepdims=True)
    if not forced.any():
        return
    surprises, settings = table.surprises, Scaled.of(table.values, forced)
    varies = settings.mean_of(settings.values**2) > 0.5
    yield Clue("interventions/steps set", "node", np.log1p(forced.sum(0)))
    yield Clue("interventions/setting varies", "node", varies.astype(float))

    correlation, rows = together.correlation(settings, surprises, at)
    z = correlation * np.sqrt(rows)
    expected = together.correlation(surprises, surprises, at).correlation * np.sqrt(rows) * varies[at.sources]
    yield Clue("interventions/z", "edge", compressed(z * np.sign(expected)))
    yield Clue("interventions/z if it lasts", "edge", compressed(np.abs(expected)))
    yield Clue("interventions/log odds that it lasts", "edge", compressed(z * expected - expected**2 / 2))
    earlier = settings._replace(values=table.before(settings.values), counted=table.before(forced))
    correlation, rows = together.correlation(earlier, surprises, at)
    yield Clue("interventions/lead", "edge", compressed(np.abs(correlation) * np.sqrt(rows)))

    for name, series in (("level", table.levels), ("surprise", surprises)):
        rows = at.product(forced, series.counted)
        mean = at.product(forced, series.values) / np.maximum(rows, 1)
        variance = at.product(forced, series.values**2) / np.maximum(rows, 1) - mean**2
        yield Clue(f"interventions/shift of {name}", "edge", compressed(5 * np.abs(mean)))
        yield Clue(f"interventions/spread of {name}", "edge", np.log(np.maximum(variance, 0) + 0.02) * (rows > 2))
