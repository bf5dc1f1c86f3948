"""The variational posterior: Concrete edges and Gaussian weights, and the ELBO with its gradient."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from tracewire.arrays import Bools, Floats
from tracewire.methods.latnet.likelihood import Rotated, log_likelihood


class Prior(NamedTuple):
    """Masks are [target, source]."""

    log_odds: float
    temperature: float
    deviation: float
    allowed: Bools
    required: Bools


class Noise(NamedTuple):
    """The randomness of some sampled networks, each (sample, target, source)."""

    logistic: Floats
    normal: Floats

    @classmethod
    def drawn(cls, rng: np.random.Generator, samples: int, nodes: int) -> "Noise":
        shape = (samples, nodes, nodes)
        return cls(rng.logistic(size=shape), rng.standard_normal(shape))


def _log_logistic_density(x: Floats) -> Floats:
    return -np.abs(x) - 2 * np.log1p(np.exp(-np.abs(x)))


def edge_divergence(log_odds: Floats, logistic: Floats, temperature: float, prior: Prior) -> tuple[Floats, Floats]:
    """Samples of KL between Concrete variables, and their slopes, taken before the sigmoid where they are finite."""
    shifted = prior.temperature * (log_odds + logistic) / temperature - prior.log_odds
    # The logistic distribution's entropy is 2, so log q needs no sampling.
    value = np.log(temperature / prior.temperature) - 2 - _log_logistic_density(shifted)
    return value, np.tanh(shifted / 2) * prior.temperature / temperature


def weight_divergence(mean: Floats, log_deviation: Floats, prior: Prior) -> tuple[Floats, Floats, Floats]:
    """KL between Gaussians, and its slopes by the mean and the log deviation."""
    ratio = np.exp(2 * log_deviation) / prior.deviation**2
    value = (ratio + (mean / prior.deviation) ** 2 - 1) / 2 - log_deviation + np.log(prior.deviation)
    return value, mean / prior.deviation**2, ratio - 1


def sample(edges: Floats, noise: Noise, temperature: float, prior: Prior) -> tuple[Floats, Floats]:
    """Relaxed A and W, from `edges`: the log odds, means and log deviations, (3, target, source)."""
    gate = scipy.special.expit((edges[0] + noise.logistic) / temperature)
    return np.where(prior.required, 1, gate * prior.allowed), edges[1] + np.exp(edges[2]) * noise.normal


class Elbo(NamedTuple):
    terms: dict[str, float]
    by_edges: Floats
    by_nuisance: Floats
    by_kernel: list[Floats]


def elbo(
    edges: Floats,
    nuisance: Floats,
    groups: Sequence[Rotated],
    noise: Noise,
    temperature: float,
    prior: Prior,
    *,
    with_kernel: bool,
) -> Elbo:
    """A Monte Carlo estimate. `nuisance` holds log σ_f², log σ_y², and the log of a factor for each node.

    The model gives all nodes equal noise, which arbitrary units would break: so the units are fitted.
    """
    gate, weight = sample(edges, noise, temperature, prior)
    variances, scales = np.split(np.exp(nuisance), [2])
    groups = [Rotated(group.spectrum, group.values * scales) for group in groups]
    fit = log_likelihood(gate * weight, groups, variances[0], variances[1], with_kernel=with_kernel)
    free = prior.allowed & ~prior.required
    edge_kl, edge_slope = edge_divergence(edges[0], noise.logistic, temperature, prior)
    weight_kl, mean_slope, deviation_slope = weight_divergence(edges[1], edges[2], prior)
    by_weight = fit.by_network * gate
    by_edges = np.stack(
        [
            (by_weight * weight * (1 - gate) / temperature - edge_slope).mean(0) * free,
            by_weight.mean(0) - mean_slope * prior.allowed,
            (by_weight * (weight - edges[1])).mean(0) - deviation_slope * prior.allowed,
        ]
    )
    rows = sum(group.values[..., 0].size for group in groups)
    terms = {
        "expected log-likelihood": float(fit.value.mean() + rows * nuisance[2:].sum()),
        "edge KL": float((edge_kl.mean(0) * free).sum()),
        "weight KL": float((weight_kl * prior.allowed).sum()),
    }
    by_noise = np.array([fit.by_log_connection_noise.mean(), fit.by_log_observation_noise.mean()])
    return Elbo(terms, by_edges, np.concatenate([by_noise, fit.by_log_scale.mean(0)]), fit.by_kernel)
