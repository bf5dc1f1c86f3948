"""Adam on the ELBO, a round at a time."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy

from tracewire.methods.adam import adam_step_in_place, no_moments
from tracewire.methods.latnet.likelihood import Rotated
from tracewire.methods.latnet.missing import completed
from tracewire.methods.latnet.schedules import KERNEL_EVERY, SCHEDULES, Rates, Schedule
from tracewire.methods.latnet.trend import JITTER, Blocks, Decomposed, decompose, strongest_period
from tracewire.methods.latnet.variational import Elbo, NetworkDraws, Nuisance, Prior, Variational, elbo, sample
from tracewire.methods.restarts import AT_STEP_LIMIT, DIVERGED, TrainingState
from tracewire.runtime.arrays import Array, Float, Floats

if TYPE_CHECKING:
    from tracewire.methods.latnet import LATNET

ROUND_STEPS = 100
# A draw of the missing values costs several steps. This divides KERNEL_EVERY.
DRAW_EVERY = 5
# For the kernel's variance, length-scale, period and white part. A period that is slightly off is soon far off, and
# the white part must be able to vanish within a run.
KERNEL_RATES = np.array([1, 1, 0.02, 3])
# Of standardised data. Shocks with no memory must be able to travel along the edges from the start.
STARTING_WHITE = 0.3
# Keeps variances and scales where their squares and inverses are still accurate.
LOG_RANGE = (np.log(1e-6), np.log(1e6))


class Dataset(NamedTuple):
    """What one restart is fitted to."""

    groups: list[Blocks]
    prior: Prior

    @property
    def rows(self) -> int:
        return sum(blocks.values[..., 0].size for blocks in self.groups)


@dataclasses.dataclass(frozen=True)
class LatnetSetup:
    """What all restarts have in common.

    Attributes:
        time_step: The usual time between samples, in the data's unit. It is the unit of the blocks' times.
        log_scales: The factors on the nodes' values, at the start.
    """

    options: "LATNET"
    datasets: Sequence[Dataset]
    time_step: float
    log_scales: Float[Array, "node"]
    steps: int
    samples: int
    seed: int

    @property
    def schedule(self) -> Schedule:
        return SCHEDULES[self.options.schedule]


@dataclasses.dataclass(frozen=True, kw_only=True)
class LatnetState(TrainingState):
    """What a restart has learned so far.

    Attributes:
        dataset: Which of the setup's it fits.
        variational, nuisance: The fields of a `Variational`, and of a `Nuisance`.
        kernel: The logs of its variance, length-scale, period and white part.
        moments, moves: For each of those three, by name, Adam's running means, and the steps that it has taken.
    """

    dataset: int
    variational: Float[Array, "3 target source"]
    nuisance: Float[Array, "2+node"]
    kernel: Float[Array, "4"]
    moments: dict[str, Float[Array, "2 ..."]]
    moves: dict[str, int]


def start(setup: LatnetSetup, dataset: int, restart: int) -> LatnetState:
    """Edges start at their prior, and weights about 0."""
    groups, prior = setup.datasets[dataset]
    nodes = len(prior.possible)
    first = setup.schedule.start(nodes, prior.deviation, max((blocks.times for blocks in groups), key=len))
    variational = Variational(
        log_odds=prior.log_odds * setup.options.temperature / prior.temperature,
        mean=np.zeros((nodes, nodes)),
        log_deviation=np.full((nodes, nodes), np.log(first.deviation)),
    )
    nuisance = Nuisance(np.log(first.connection_noise), np.log(first.observation_noise), setup.log_scales)
    if setup.options.kernel == "periodic":
        length, period = 1.0, strongest_period(groups)
    else:
        length, period = first.length_scale, 1.0
    parameters = {
        "variational": np.stack(variational),
        "nuisance": nuisance.vector(),
        "kernel": np.log([first.kernel_variance, length, period, STARTING_WHITE if setup.options.white else JITTER]),
    }
    moments = {name: no_moments(value) for name, value in parameters.items()}
    moves = dict.fromkeys(parameters, 0)
    return LatnetState(restart=restart, dataset=dataset, moments=moments, moves=moves, **parameters)  # type: ignore[arg-type]


def _ascend_in_place(setup: LatnetSetup, state: LatnetState, name: str, gradient: Floats, rate: Floats | float) -> None:
    if not np.any(rate):
        return
    state.moves[name] += 1
    clipped = gradient / max(1, float(np.linalg.norm(gradient)) / setup.schedule.longest_gradient)
    value, step_size = getattr(state, name), setup.options.learning_rate * rate
    adam_step_in_place(value, state.moments[name], -clipped, step_size, state.moves[name], setup.schedule.square_decay)


def _move_network_in_place(setup: LatnetSetup, state: LatnetState, found: Elbo, rates: Rates) -> None:
    by_nuisance = found.by_nuisance
    if setup.options.scaling == "common":
        by_nuisance = by_nuisance._replace(log_scales=np.zeros_like(by_nuisance.log_scales))
    _ascend_in_place(setup, state, "variational", np.array(found.by_variational), rates.network)
    _ascend_in_place(setup, state, "nuisance", by_nuisance.vector(), rates.nuisance)
    np.clip(state.nuisance, *LOG_RANGE, out=state.nuisance)


def _move_kernel_in_place(
    setup: LatnetSetup, state: LatnetState, found: Elbo, kernels: Sequence[Decomposed], rates: Rates
) -> None:
    by_group = [np.tensordot(kernel.slopes, by, 2) for kernel, by in zip(kernels, found.by_kernel, strict=True)]
    is_fitted = np.array([True, True, True, setup.options.white])
    _ascend_in_place(setup, state, "kernel", np.sum(by_group, axis=0) * is_fitted, rates.kernel * KERNEL_RATES)
    np.clip(state.kernel, *LOG_RANGE, out=state.kernel)


def kernels_of(setup: LatnetSetup, state: LatnetState) -> list[Decomposed]:
    groups = setup.datasets[state.dataset].groups
    return [decompose(setup.options.kernel, state.kernel, blocks.times) for blocks in groups]


def rotated_groups(
    setup: LatnetSetup, state: LatnetState, kernels: Sequence[Decomposed], rng: np.random.Generator
) -> list[Rotated]:
    """The data in the kernels' eigenvectors. Missing values are drawn anew, given the rest and a sampled network."""
    groups, prior = setup.datasets[state.dataset]
    nuisance = Nuisance.of(state.nuisance)
    scales, rotated = np.exp(nuisance.log_scales), []
    for (_, values), kernel in zip(groups, kernels, strict=True):
        if np.isnan(values).any():
            draws = NetworkDraws.drawn(rng, 1, len(scales))
            gate, weight = sample(Variational(*state.variational), draws, setup.options.temperature, prior)
            normal = rng.standard_normal(values.shape)
            values = completed(values * scales, normal, kernel, (gate * weight)[0], *nuisance.noises) / scales
        rotated.append(kernel.rotated(values))
    return rotated


def _train_in_place(setup: LatnetSetup, state: LatnetState, steps: range) -> list[dict[str, float]] | None:
    """The ELBO's terms at each step; or None if a step was not finite."""
    options, dataset, terms = setup.options, setup.datasets[state.dataset], []
    has_holes = any(np.isnan(blocks.values).any() for blocks in dataset.groups)
    # The same draws for every dataset, so that a fit does not depend on what it is batched with.
    rng = np.random.default_rng([setup.seed, state.restart, steps.start])
    for step in steps:
        rates = setup.schedule.rates(step, setup.steps)
        moves_kernel = rates.kernel > 0 and step % KERNEL_EVERY == 0
        renews_kernel = moves_kernel or step == steps.start
        if renews_kernel:
            kernels = kernels_of(setup, state)
        if renews_kernel or (has_holes and step % DRAW_EVERY == 0):
            groups = rotated_groups(setup, state, kernels, rng)
        draws = NetworkDraws.drawn(rng, setup.samples, len(dataset.prior.possible))
        variational, nuisance = Variational(*state.variational), Nuisance.of(state.nuisance)
        found = elbo(variational, nuisance, groups, draws, options.temperature, dataset.prior, with_kernel=moves_kernel)
        if not (np.isfinite(found.by_variational).all() and np.isfinite(sum(found.terms.values()))):
            return None
        terms.append(found.terms)
        _move_network_in_place(setup, state, found, rates)
        if moves_kernel:
            _move_kernel_in_place(setup, state, found, kernels, rates)
    return terms


def _expected_network(state: LatnetState) -> Float[Array, "target source"]:
    variational = Variational(*state.variational)
    return scipy.special.expit(variational.log_odds) * variational.mean


def _status(setup: LatnetSetup, before: LatnetState, after: LatnetState) -> str | None:
    if after.step == setup.steps:
        return AT_STEP_LIMIT
    if after.moves["variational"] - before.moves["variational"] < ROUND_STEPS:
        return None  # it was the hyperparameters' turn, so the network had to stand still
    network = _expected_network(after)
    change = network - _expected_network(before)
    if (change**2).sum() < setup.options.tolerance * (network**2).sum():
        return "the network settled"
    return None


def advance(setup: LatnetSetup, before: LatnetState) -> LatnetState:
    state = copy.deepcopy(before)
    steps = range(before.step, min(before.step + ROUND_STEPS, setup.steps))
    terms = _train_in_place(setup, state, steps)
    if terms is None:
        return dataclasses.replace(before, status=DIVERGED)
    means = {name: float(np.mean([each[name] for each in terms])) for name in terms[0]}
    means["ELBO"] = means["expected log-likelihood"] - means["edge KL"] - means["weight KL"]
    state = dataclasses.replace(state, step=steps.stop, history=state.history_with(means))
    return dataclasses.replace(state, status=_status(setup, before, state))
