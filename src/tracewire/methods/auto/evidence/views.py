"""The plain statistics, on several views of the same table."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import scipy

from tracewire.methods.auto.evidence import ahead, together
from tracewire.methods.auto.evidence.clues import Clue, compressed, stretched
from tracewire.methods.auto.evidence.table import Scaled, Table, rows_of
from tracewire.methods.auto.pairs import PairList

COARSE_SIZES = (4, 16)
FEWEST_COARSE_STEPS = 25
BUILD_UP_STEPS = 2.5
# The stretch over which the loudness of all nodes together is taken as constant.
LOUDNESS_STEPS = 15


def _together(group: str, name: str, series: Scaled, at: PairList, in_context: bool) -> Iterator[Clue]:
    correlation, rows = together.correlation(series, series, at)
    # The z-score that a correlation of 1 would have, against decoys.
    unit = np.sqrt(rows / together.decoy_inflation(series, at))
    partials = together.partials(series)
    partial = partials.between(at)
    yield Clue(f"{group}/correlation of {name}", "link", stretched(correlation), in_context)
    yield Clue(f"{group}/z of {name}", "link", compressed(correlation * unit))
    yield Clue(f"{group}/partial z of {name}", "link", compressed(partial * rows**0.5), in_context)
    if in_context:
        yield Clue(f"{group}/effective rows of {name}", "link", np.log(unit))
        yield Clue(f"{group}/partial of {name} agrees", "link", compressed(partial * np.sign(correlation) * unit))
        yield Clue(f"{group}/unshared part of {name}", "node", np.log(partials.share_left))


def _shape_cues(group: str, name: str, series: Scaled, at: PairList, with_tails: bool) -> Iterator[Clue]:
    yield Clue(f"{group}/skew of {name}", "edge", compressed(together.skew_contrast(series, at)))
    if with_tails:
        yield Clue(f"{group}/tails of {name}", "edge", compressed(together.tail_contrast(series, at)))


def _ahead(group: str, table: Table, at: PairList, in_context: bool) -> Iterator[Clue]:
    last, before, left = ahead.dense_autoregression(table, at)
    yield Clue(f"{group}/last value", "edge", compressed(last), in_context)
    yield Clue(f"{group}/earlier values", "edge", compressed(before))
    yield Clue(f"{group}/lead", "edge", compressed(ahead.lead(table, table.surprises, at)))
    if in_context:
        yield Clue(f"{group}/unexplained", "node", np.log(left))


def _loudness(table: Table, at: PairList) -> Iterator[Clue]:
    """Whether large surprises come together; and what is left when times that are loud for all are turned down."""
    surprises = table.surprises
    sizes = Scaled.of(np.log1p(np.abs(surprises.values)), surprises.counted)
    correlation, rows = together.correlation(sizes, sizes, at)
    yield Clue("loudness/z of sizes", "link", compressed(correlation * rows**0.5))
    yield Clue("loudness/partial z of sizes", "link", compressed(together.partials(sizes).between(at) * rows**0.5))
    yield Clue("loudness/lead of sizes", "edge", compressed(ahead.lead(table, sizes, at)))
    power = scipy.ndimage.uniform_filter1d((surprises.values**2).mean(1), LOUDNESS_STEPS)
    yield Clue("loudness/swing", "data", np.log(power + 0.01).std())
    calmed = Scaled.of(surprises.values / np.sqrt(power + 0.01)[:, None], surprises.counted)
    yield Clue(
        "loudness/calmed z", "link", compressed(together.correlation(calmed, calmed, at).correlation * rows**0.5)
    )
    yield Clue("loudness/calmed lead", "edge", compressed(ahead.lead(table, calmed, at)))


def _level_leads(table: Table, at: PairList) -> Iterator[Clue]:
    """How much better a source matches the target's later values than its present one."""
    now = np.abs(together.correlation(table.levels, table.levels, at).correlation)
    for lag in (2, 8):
        if table.run_length > 4 * lag:
            reached = table.counted & (table.position >= lag)[:, None]
            sources = Scaled.of(table.before(table.values, lag), reached)
            later = np.abs(together.correlation(sources, Scaled.of(table.values, reached), at).correlation)
            yield Clue(f"dense/gain at {lag} steps", "edge", compressed(10 * (stretched(later) - stretched(now))))


def _slow_sources(table: Table, at: PairList) -> Iterator[Clue]:
    """A source may act through something that builds up, as a protein does. The target keeps only its last value."""
    rows = np.flatnonzero(table.has_step)
    built_up = rows_of(table.smoothed(BUILD_UP_STEPS), rows - 1)
    errors = rows_of(Scaled.of(table.own_errors(1), table.stepped).values, rows)
    yield Clue("dense/built up", "edge", compressed(ahead.ridge(built_up - built_up.mean(0), errors).z(at)))
    sources = Scaled.of(built_up, rows_of(table.seen, rows - 1))
    values, stepped = rows_of(table.values, rows), rows_of(table.stepped, rows)
    changes = Scaled.of(values - rows_of(table.values, rows - 1), stepped)
    for name, targets in (("change", changes), ("value", Scaled.of(values, stepped))):
        correlation = together.correlation(sources, targets, at).correlation
        yield Clue(f"dense/built up against the {name}", "edge", stretched(correlation))


def _same_step(name: str, series: Scaled, at: PairList) -> Iterator[Clue]:
    yield from _together("same step", name, series, at, in_context=True)
    yield from _shape_cues("shape", name, series, at, with_tails=True)


def _other_view(group: str, make: Callable[[], Table | None], at: PairList) -> Iterator[Clue]:
    view = make()
    if view is None or not view.has_step.any():
        return
    yield Clue(f"{group}/taken", "data", np.ones(()))
    yield from _together(group, "values", view.levels, at, in_context=False)
    yield from _together(group, "surprises", view.surprises, at, in_context=False)
    yield from _ahead(group, view, at, in_context=False)
    if group.startswith("means"):
        yield from _shape_cues(group, "surprises", view.surprises, at, with_tails=False)


def view_clues(table: Table, at: PairList, is_single: bool) -> list[Iterator[Clue]]:
    """Groups of clues that can be worked out side by side, the slowest first.

    With several features a node, each must give the same clues, so a view that some lack is left out.
    """
    views: dict[str, Callable[[], Table | None]] = {"ranks": table.ranked}
    if is_single:
        views["departures"] = table.departures
    for size in COARSE_SIZES:
        if table.run_length >= 4 * size and table.has_step.sum() >= FEWEST_COARSE_STEPS * size:
            views[f"means of {size}"] = functools.partial(table.coarse, size)
    return [
        *(_other_view(group, make, at) for group, make in views.items()),
        _same_step("values", table.levels, at),
        _same_step("surprises", table.surprises, at),
        _slow_sources(table, at),
        _loudness(table, at),
        _ahead("dense", table, at, in_context=True),
        _level_leads(table, at),
    ]
