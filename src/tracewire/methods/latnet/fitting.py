"""From a problem to an estimate: defaults that follow the size, the fit, and its summary."""

import dataclasses
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy

from tracewire.methods.base import Estimate, Problem
from tracewire.methods.latnet.direction import direction_shares, leaning_priors
from tracewire.methods.latnet.evidence import usual_edge_prior
from tracewire.methods.latnet.summary import summarise, typical_recording
from tracewire.methods.latnet.training import LOG_RANGE, Dataset, LatnetSetup, advance, start
from tracewire.methods.latnet.trend import cut_into_blocks
from tracewire.methods.latnet.variational import BATCH_VALUES, Prior
from tracewire.methods.restarts import train_restarts
from tracewire.runtime.arrays import Array, Bool, Float
from tracewire.runtime.cautions import Caution
from tracewire.runtime.errors import DataError, counted, listed
from tracewire.runtime.limits import require_memory
from tracewire.runtime.run import Run
from tracewire.stats.rows import mean_of_present, split_like, standardise

if TYPE_CHECKING:
    from tracewire.methods.latnet import LATNET

MAX_NODES = 2000
# A pair that is seen together at fewer steps gets no edge: it would only repeat the prior.
FEWEST_TOGETHER = 5


class Budget(NamedTuple):
    steps: int
    samples: int
    restarts: int


def _budget(options: "LATNET", nodes: int, rows: int) -> Budget:
    """A sample costs about N³ + N²T, so by default samples and restarts grow fewer as the data grow."""
    return Budget(
        steps=options.steps or 500,
        samples=options.samples or int(np.clip(15_000 // (nodes * (rows + nodes)), 1, 4)),
        restarts=options.restarts or int(np.clip(1600 // nodes, 2, 4)),
    )


def _check(problem: Problem, fits: int, samples: int) -> None:
    if problem.features > 1:
        raise DataError(f'latnet takes one feature a node, not {problem.features}; "auto" and "rcsi" take several')
    if problem.nodes > MAX_NODES:
        raise DataError(f'latnet takes up to {MAX_NODES:,} nodes, not {problem.nodes:,}; use the method "auto"')
    # Roughly: 30 matrices for each fit and for each sample, and 6 copies of the data for a batch of samples.
    values = sum(run.size for run in problem.trajectories)
    needed = 8 * (30 * problem.nodes**2 * (fits + samples) + 6 * max(values, BATCH_VALUES))
    require_memory(needed, f"latnet on {problem.nodes:,} nodes", 'use the method "auto"')


def _are_apart(runs: list[Float[Array, "time node"]]) -> Bool[Array, "source target"]:
    """The pairs whose missing values leave too few steps together."""
    seen = (~np.isnan(np.concatenate(runs))).astype(np.float32)
    return seen.T @ seen < min(FEWEST_TOGETHER, len(seen))


def _held(problem: Problem) -> Bool[Array, "source target"]:
    """The edges that the model may hold. A link of which one direction is forbidden has only the other."""
    reported = problem.reported
    is_forbidden = ~reported & reported.any(1, keepdims=True) & reported.any(0)
    return problem.controls & ~(is_forbidden & reported.T)


def _prior(options: "LATNET", problem: Problem, runs: list[Float[Array, "time node"]]) -> Prior:
    chance = options.edge_prior or usual_edge_prior(problem.nodes)
    log_odds = np.full(problem.controls.shape, scipy.special.logit(chance))
    held = _held(problem)
    if options.skewness:
        log_odds += np.log(2 * direction_shares(runs, two_way=held & held.T))
    from_confounds = problem.controls & problem.confounds[:, None]
    certain = problem.required | from_confounds
    return Prior(
        log_odds=log_odds.T,
        temperature=options.prior_temperature,
        deviation=options.weight_prior or (problem.nodes * chance) ** -0.5,
        possible=(held & (certain | ~_are_apart(runs))).T,
        certain=certain.T,
    )


def _dataset(options: "LATNET", problem: Problem, members: list[int], time_step: float) -> Dataset:
    runs = [problem.trajectories[index][..., 0] for index in members]
    if not options.pooled:
        # A recording that is fitted on its own has its own level and scale.
        runs = split_like(_on_its_own(options, np.concatenate(runs)), runs)
    groups = cut_into_blocks(runs, [problem.times[index] / time_step for index in members], options.block)
    return Dataset(groups, _prior(options, problem, runs))


def _on_its_own(options: "LATNET", values: Float[Array, "row node"]) -> Float[Array, "row node"]:
    if options.scaling == "fitted":
        return standardise(values)
    return standardise((values - mean_of_present(values, 0)).ravel()).reshape(values.shape)


def _log_scales(options: "LATNET", problem: Problem) -> Float[Array, "node"]:
    """In common units the nodes get their sizes back, with one deviation for all."""
    if options.scaling == "fitted" or problem.spread is None:
        return np.zeros(problem.nodes)
    sizes = problem.spread[:, 0] / problem.spread.max()
    return np.clip(np.log(sizes / np.sqrt(np.mean(sizes**2))), *LOG_RANGE)


def _warnings(options: "LATNET", problem: Problem, labels: list[str], datasets: list[Dataset]) -> list[Caution]:
    lost = [problem.reported & ~dataset.prior.possible.T for dataset in datasets]
    if not np.any(lost):
        return []
    pairs = counted(int(np.any(lost, axis=0).sum()), "possible edge")
    warning = f"missing values leave the two nodes of {pairs} under {FEWEST_TOGETHER} steps together, so they score 0"
    if not options.pooled:
        where = listed(label for label, each in zip(labels, lost, strict=True) if each.any())
        warning += f" in the fits of {where}; the mean is that of the other fits"
    return [Caution("unobserved-pairs", warning)]


def fit(options: "LATNET", problem: Problem, run: Run) -> Estimate:
    members = {"all": list(range(len(problem.trajectories)))} if options.pooled else problem.recordings()
    rows = max(sum(len(problem.times[index]) for index in each) for each in members.values())
    budget = _budget(options, problem.nodes, rows)
    _check(problem, len(members) * budget.restarts, budget.samples)
    time_step = float(np.median(np.concatenate([np.diff(times) for times in problem.times])))
    datasets = [_dataset(options, problem, each, time_step) for each in members.values()]
    log_scales = _log_scales(options, problem)
    of_each_restart = [
        Dataset(groups, leaning)
        for groups, prior in datasets
        for leaning in leaning_priors(prior, budget.restarts, run.seed)
    ]
    setup = LatnetSetup(options, of_each_restart, time_step, log_scales, budget.steps, budget.samples, run.seed)
    starts = [start(setup, dataset, dataset % budget.restarts) for dataset in range(len(of_each_restart))]
    states = train_restarts(run, advance, setup, starts, setup.steps)
    fits = {
        label: summarise(setup, [state for state in states if state.dataset // budget.restarts == member])
        for member, label in enumerate(members)
    }
    found = fits["all"] if options.pooled else typical_recording(fits)
    return dataclasses.replace(found, warnings=[*found.warnings, *_warnings(options, problem, list(members), datasets)])
