"""Adam on the ELBO, a round at a time."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy

from tracewire.arrays import Floats
from tracewire.execution.run import State
from tracewire.methods.latnet import LATNET
from tracewire.methods.latnet.posterior import Noise, Prior, elbo
from tracewire.methods.latnet.trend import Blocks, rotate, strongest_period

ROUND_STEPS = 100
# K_t's decomposition costs more than a step, so the kernel moves less often, and further.
KERNEL_EVERY = 20
KERNEL_RATE = 3.0
LOG_RANGE = (np.log(1e-6), np.log(1e6))


@dataclasses.dataclass(frozen=True)
class Job:
    options: LATNET
    data: Sequence[list[Blocks]]
    """One entry for each network to fit."""
    prior: Prior
    steps: int
    samples: int
    seed: int


def start(job: Job, index: int, restart: int) -> State:
    """Each parameter is stacked with Adam's two moments."""
    nodes = len(job.prior.allowed)
    edges = np.zeros((3, 3, nodes, nodes))
    edges[0, 0] = job.prior.log_odds * job.options.temperature / job.prior.temperature
    edges[0, 2] = np.log(min(job.prior.deviation, nodes**-0.5) / 4)
    periodic = job.options.kernel == "periodic"
    kernel, nuisance = np.zeros((3, 3)), np.zeros((3, 2 + nodes))
    kernel[0] = np.log([0.5, 1.0, strongest_period(job.data[index])] if periodic else [0.5, 2.0, 1.0])
    nuisance[0, :2] = np.log([0.01, 0.31])
    parameters = {"edges": edges, "kernel": kernel, "nuisance": nuisance}
    return {"index": index, "restart": restart, "step": 0, "history": {}, **parameters}


def _ascend(stack: Floats, gradient: Floats, rate: Floats | float, count: int) -> None:
    value, mean, square = stack
    mean += 0.1 * (gradient - mean)
    square += 0.01 * (gradient * gradient - square)
    value += rate * np.sqrt(1 - 0.99**count) / (1 - 0.9**count) * mean / (np.sqrt(square) + 1e-8)


def expected_network(edges: Floats) -> Floats:
    return np.asarray(scipy.special.expit(edges[0]) * edges[1])


def advance(job: Job, state: State) -> State:
    options, first = job.options, state["step"]
    edges, kernel, nuisance = (state[name].copy() for name in ("edges", "kernel", "nuisance"))
    # The same draws for every trajectory, so that a fit does not depend on what it is batched with.
    rng = np.random.default_rng([job.seed, state["restart"], first])
    last, terms = min(first + ROUND_STEPS, job.steps), []
    for step in range(first, last):
        if moves_kernel := step % KERNEL_EVERY == 0:
            groups, slopes = zip(
                *(rotate(options.kernel, kernel[0], each) for each in job.data[state["index"]]), strict=True
            )
        drawn = Noise.drawn(rng, job.samples, edges.shape[-1])
        found = elbo(edges[0], nuisance[0], groups, drawn, options.temperature, job.prior, with_kernel=moves_kernel)
        if not (np.isfinite(found.by_edges).all() and np.isfinite(sum(found.terms.values()))):
            return state | {"status": "diverged"}
        terms.append(found.terms)
        rate = options.learning_rate * min(1.0, 2 * (1 - step / job.steps))
        _ascend(edges, found.by_edges, rate, step + 1)
        _ascend(nuisance, found.by_nuisance, rate, step + 1)
        np.clip(nuisance[0], *LOG_RANGE, out=nuisance[0])
        if moves_kernel:
            gradient = sum(np.tensordot(slope, by, 2) for slope, by in zip(slopes, found.by_kernel, strict=True))
            # A period that is slightly off is far off after many cycles.
            _ascend(kernel, np.asarray(gradient), KERNEL_RATE * rate * np.array([1, 1, 0.02]), step // KERNEL_EVERY + 1)
            np.clip(kernel[0], *LOG_RANGE, out=kernel[0])
    means = {name: float(np.mean([each[name] for each in terms])) for name in terms[0]}
    means["ELBO"] = means["expected log-likelihood"] - means["edge KL"] - means["weight KL"]
    history = {name: [*state["history"].get(name, []), value] for name, value in means.items()}
    advanced = state | {"step": last, "edges": edges, "kernel": kernel, "nuisance": nuisance, "history": history}
    before, after = expected_network(state["edges"][0]), expected_network(edges[0])
    if last == job.steps:
        return advanced | {"status": "reached the step limit"}
    if ((after - before) ** 2).sum() < options.tolerance * (after**2).sum():
        return advanced | {"status": "the network settled"}
    return advanced
