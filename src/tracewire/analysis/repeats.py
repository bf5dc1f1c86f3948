"""Further fits on parts of the data: resamples, groups and sliding windows."""

from typing import Any, NamedTuple

import numpy as np

from tracewire.analysis.fit import Plan, fit
from tracewire.analysis.settings import Repeats
from tracewire.arrays import Floats
from tracewire.errors import DataError
from tracewire.execution.run import Run
from tracewire.limits import require_memory
from tracewire.network import Network, from_tree
from tracewire.series import Series

FEWEST_UNITS = 10
# The share of distinct units in a bootstrap sample. Repeating the rest, as it does, would fake evidence.
KEPT_SHARE = 0.632
MOST_PARTS = 2000

Spans = list[tuple[int, slice]]


class Shared(NamedTuple):
    series: Series
    plan: Plan
    seed: int
    device: str


def resample(series: Series, rng: np.random.Generator) -> Spans:
    """Most of the trajectories; or, if there are few, most of the blocks that they are cut into."""
    lengths = [len(run) for run in series.trajectories]
    size = max(lengths) if len(lengths) >= FEWEST_UNITS else max(2, -(-sum(lengths) // FEWEST_UNITS))
    units = [(index, start) for index, length in enumerate(lengths) for start in range(0, length, size)]
    spans: Spans = []
    for unit in np.sort(rng.choice(len(units), int(np.ceil(KEPT_SHARE * len(units))), replace=False)):
        index, start = units[unit]
        if spans and spans[-1][0] == index and spans[-1][1].stop == start:
            spans[-1] = index, slice(spans[-1][1].start, start + size)
        else:
            spans.append((index, slice(start, start + size)))
    return spans


def _selected_again(shared: Shared, draw: int) -> Floats:
    rng = np.random.default_rng([shared.seed, draw])
    series = shared.series.select(resample(shared.series, rng))
    try:
        network = fit(series, shared.plan, Run(int(rng.integers(2**31)), shared.device), check=False)
    except DataError as error:
        raise DataError(f"stability refits on about two thirds of the data, and there {error}") from error
    return np.flatnonzero(network.selected)


def frequencies(shared: Shared, draws: int, run: Run) -> Floats:
    counts = np.zeros(shared.plan.knowledge.allowed.shape, np.int32)
    for _, selected in run.map("resamples", _selected_again, shared, range(draws)):
        counts.flat[selected] += 1
    return counts / draws


def _groups(series: Series, by: str | None) -> dict[str, list[int]]:
    if by is None:
        return {"": list(range(len(series.trajectories)))}
    if not series.groups and by != "trajectory":
        raise DataError(
            f'{series.source} has no groups to fit by "{by}"; use "trajectory", or read it with group_column'
        )
    members: dict[str, list[int]] = {}
    for index, name in enumerate(series.labels if by == "trajectory" else series.groups):
        members.setdefault(name, []).append(index)
    return members


def divide(series: Series, repeats: Repeats) -> dict[str, Spans]:
    """The stretches that each part is fitted on, by the part's name."""
    if repeats.by is None and repeats.window is None:
        return {}
    parts: dict[str, Spans] = {}
    for group, members in _groups(series, repeats.by).items():
        if repeats.window is None:
            parts[group] = [(index, slice(None)) for index in members]
            continue
        longest = max(members, key=lambda index: len(series.trajectories[index]))
        length, size = len(series.trajectories[longest]), repeats.window
        if size > length:
            raise DataError(f"a window of {size:,} steps is longer than the data, which have {length:,}")
        # The last window ends with the data, so that no step is left out.
        for start in dict.fromkeys([*range(0, length - size, repeats.stride or max(1, size // 2)), length - size]):
            name = f"{series.moment(longest, start)} to {series.moment(longest, start + size - 1)}"
            reached = [index for index in members if len(series.trajectories[index]) > start + 1]
            parts[f"{group}: {name}" if group else name] = [(index, slice(start, start + size)) for index in reached]
    if len(parts) > MOST_PARTS:
        raise DataError(f"that makes {len(parts):,} parts, past the limit of {MOST_PARTS:,}; use a longer stride")
    require_memory(len(parts) * len(series.nodes) ** 2 * 80, f"keeping {len(parts):,} networks", "use fewer parts")
    return parts


def _fit_part(shared: Shared, spans: Spans) -> dict[str, Any]:
    try:
        return fit(shared.series.select(spans), shared.plan, Run(shared.seed, shared.device))._tree()
    except DataError as error:
        return {"refused": str(error)}


def fit_parts(shared: Shared, parts: dict[str, Spans], run: Run) -> tuple[dict[str, Network], list[str]]:
    """The networks, and warnings. One part that is too short does not cost the others."""
    trees = dict(run.map("parts", _fit_part, shared, list(parts.values())))
    named = {name: trees[index] for index, name in enumerate(parts)}
    refused = [f'part "{name}" was left out: {tree["refused"]}' for name, tree in named.items() if "refused" in tree]
    if refused and len(refused) == len(parts):
        raise DataError(refused[0])
    return {name: from_tree(tree) for name, tree in named.items() if "refused" not in tree}, refused
