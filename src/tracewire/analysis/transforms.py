"""Logarithms, trends, seasons and differences."""

from collections.abc import Sequence

import numpy as np

from tracewire.analysis.settings import Transforms
from tracewire.arrays import Floats
from tracewire.errors import DataError
from tracewire.numerics.rows import standardise
from tracewire.series import Series, mean_by_slot

TREND_SHARE = 0.5
TREND_ROWS = 2000


def _less_trend(values: Floats, times: Floats) -> Floats:
    seen = ~np.isnan(values)
    count = np.maximum(seen.sum(0), 1)
    elapsed = (times - times[0])[:, None, None]
    elapsed = (elapsed - (elapsed * seen).sum(0) / count) * seen
    centred = values - np.nansum(values, 0) / count
    return centred - elapsed * np.nansum(centred * elapsed, 0) / np.maximum((elapsed**2).sum(0), 1e-300)


def _less_season(values: Floats, steps: Floats, period: float) -> Floats:
    if steps[-1] - steps[0] + 1 < 2 * period:
        raise DataError(
            f"a season of {period:g} steps needs two whole cycles, but a trajectory has {len(values)} steps"
        )
    phase = np.minimum(np.round(steps - steps[0]) % period, int(period) - 1).astype(int)
    return values - mean_by_slot(values, phase)[phase]


def _logged(series: Series) -> tuple[list[Floats], str]:
    lowest = np.fmin.reduce([np.fmin.reduce(run, axis=(0, 2)) for run in series.trajectories])
    if (lowest < 0).any():
        raise DataError(
            f'{series.source}: node "{series.nodes[int(np.nanargmin(lowest))]}" is negative, and has no logarithm'
        )
    if (lowest == 0).any():
        return [np.log1p(run) for run in series.trajectories], "took log(1 + x), since there are zeros"
    return [np.log(run) for run in series.trajectories], "took logarithms"


def transformed(
    series: Series, times: Sequence[Floats], step: float, options: Transforms
) -> tuple[list[Floats], list[str]]:
    """New trajectories with the same rows, and notes. A difference with no step before it is missing."""
    runs, notes = list(series.trajectories), []
    if options.log:
        runs, note = _logged(series)
        notes.append(note)
    if not (options.detrend or options.season or options.difference):
        return runs, notes
    for index, stamps in enumerate(times):
        run = runs[index]
        rounding = 1e-11 * np.fmax.reduce(np.abs(run))
        if options.detrend:
            run = _less_trend(run, stamps)
        if options.season:
            run = _less_season(run, stamps / step, options.season)
        if options.difference:
            run = np.diff(run, axis=0, prepend=np.nan)
        # A pure ramp or cycle leaves only rounding errors, which must not pass for a signal.
        runs[index] = np.where(np.fmax.reduce(run) - np.fmin.reduce(run) <= rounding, run * 0, run)
    done = {"removed trends": options.detrend, "removed the season": options.season, "differenced": options.difference}
    return runs, notes + [note for note, asked in done.items() if asked]


def trending(runs: Sequence[Floats]) -> Floats:
    """Which nodes are mostly a straight line in time. Few steps fit a line by chance, so it must beat that too."""
    explained = rows = np.zeros(())
    for run in runs[:: max(1, len(runs) // 10)]:
        values = np.nan_to_num(standardise(run[:: max(1, len(run) // TREND_ROWS), :, 0]))
        ramp = standardise(np.arange(len(values), dtype=float))
        explained, rows = explained + ramp @ values, rows + len(values)
    return (explained / rows) ** 2 > max(TREND_SHARE, 12 / float(rows))
