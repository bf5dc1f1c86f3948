"""What the fit says. Each restart finds one mode, and the columns describe their mixture."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from tracewire.methods.base import Estimate
from tracewire.methods.latnet.evidence import posterior_log_odds
from tracewire.methods.latnet.stability import stability
from tracewire.methods.latnet.training import LatnetSetup, LatnetState, kernels_of, rotated_groups
from tracewire.methods.latnet.variational import Nuisance, Variational
from tracewire.methods.restarts import histories, how_they_stopped
from tracewire.results.columns import (
    DIRECTION_KNOWN,
    LINK_PROBABILITY,
    PROBABILITY,
    STRENGTH,
    WEIGHT_HIGH,
    WEIGHT_LOW,
    WEIGHT_MEAN,
    WEIGHT_SD,
    Column,
)
from tracewire.runtime.arrays import Array, Float

INTERVAL_LEVEL = 0.95
# A direction is known when it holds this share of the link's probability.
DECISIVE_SHARE = 0.9
# A restart whose ELBO is under the best by more than this for each value is stuck, and the best takes its place.
# Others count equally: their ELBOs differ by chance, and to follow those would settle directions that the data do not.
STUCK_NATS = 0.01
# With fewer rows than this, the noise of the ELBO sets the margin.
FEWEST_ROWS = 200

# The fields of a `Mode`, for each restart, with weights between standardised nodes.
Modes = Float[Array, "3 mode source target"]
Pairs = Float[Array, "source target"]


class Mode(NamedTuple):
    """One restart's fit: each edge's probability, and its weight's mean and deviation if it exists."""

    probability: Float[Array, "target source"]
    mean: Float[Array, "target source"]
    deviation: Float[Array, "target source"]


def _mode(setup: LatnetSetup, state: LatnetState) -> Mode:
    """In the model's fitted units."""
    variational, dataset = Variational(*state.variational), setup.datasets[state.dataset]
    log_odds, prior = variational.log_odds, dataset.prior
    if setup.options.edge_prior is None:
        log_odds = posterior_log_odds(variational, setup.options.temperature, prior, dataset.rows)
    probability = np.where(prior.certain, 1, scipy.special.expit(log_odds) * prior.possible)
    return Mode(probability, variational.mean, np.exp(variational.log_deviation))


def _standard_mode(setup: LatnetSetup, state: LatnetState) -> Float[Array, "3 source target"]:
    mode = _mode(setup, state)
    scales = np.exp(Nuisance.of(state.nuisance).log_scales)
    source_over_target = scales / scales[:, None]
    return np.stack([mode.probability, mode.mean * source_over_target, mode.deviation * source_over_target]).mT


def _mean_where_held(values: Float[Array, "mode source target"], chances: Float[Array, "mode source target"]) -> Pairs:
    """A fit that could hold a pair in neither direction, since its recording lacks a node, has no say in it."""
    has_say = chances + chances.mT > 0
    return (values * has_say).sum(0) / np.maximum(has_say.sum(0), 1)


def mixture_columns(modes: Modes) -> dict[Column, Float[Array, "source target"]]:
    """The columns of an equal mixture of modes."""
    chances, means, deviations = modes
    probability = _mean_where_held(chances, chances)
    linked = _mean_where_held(chances + chances.mT - chances * chances.mT, chances)
    # Given that the edge exists, each mode counts as far as it holds the edge; equally, if none does.
    shares = (chances + 1e-12) / (chances + 1e-12).sum(0)
    mean = (shares * means).sum(0)
    deviation = np.sqrt((shares * (deviations**2 + (means - mean) ** 2)).sum(0))
    reach = scipy.special.ndtri((1 + INTERVAL_LEVEL) / 2) * deviation
    return {
        PROBABILITY: probability,
        LINK_PROBABILITY: linked,
        DIRECTION_KNOWN: np.maximum(probability, probability.T) >= DECISIVE_SHARE * linked,
        STRENGTH: _mean_where_held(chances * means, chances),
        WEIGHT_MEAN: mean,
        WEIGHT_SD: deviation,
        WEIGHT_LOW: mean - reach,
        WEIGHT_HIGH: mean + reach,
    }


def _hyperparameters(setup: LatnetSetup, state: LatnetState) -> dict[str, float]:
    """Times are in the data's unit."""
    connection_noise, observation_noise = Nuisance.of(state.nuisance).noises
    variance, length, period, white = np.exp(state.kernel)
    found = {"connection_noise": connection_noise, "observation_noise": observation_noise, "kernel_variance": variance}
    if setup.options.white:
        found["white_variance"] = white
    if setup.options.kernel == "periodic":
        # Here the length-scale is measured along the cycle, and has no unit.
        found |= {"length_scale": length, "period": period * setup.time_step}
    else:
        found["length_scale"] = length * setup.time_step
    return {name: float(value) for name, value in found.items()}


def _stability(setup: LatnetSetup, state: LatnetState) -> dict[str, float]:
    mode = _mode(setup, state)
    nodes = len(mode.mean)
    rng = np.random.default_rng(setup.seed)
    nuisance = Nuisance.of(state.nuisance)
    groups = nuisance.scaled(rotated_groups(setup, state, kernels_of(setup, state), rng))
    # A draw costs as much as a training step, so there are few, and fewer for large networks.
    shape = (int(np.clip(2000 // nodes, 5, 50)), nodes, nodes)
    networks = (rng.random(shape) < mode.probability) * rng.normal(mode.mean, mode.deviation, shape)
    return stability(networks, groups, *nuisance.noises)


def summarise(setup: LatnetSetup, states: list[LatnetState]) -> Estimate:
    """The restarts on the same recordings."""
    status, warnings = how_they_stopped(states, setup.options.name)
    sound = [state for state in states if state.step]
    best = max(sound, key=lambda state: state.history["ELBO"][-1])
    rows = setup.datasets[best.dataset].rows
    least = best.history["ELBO"][-1] - STUCK_NATS * len(setup.log_scales) * max(rows, FEWEST_ROWS)
    kept = [state if state.history["ELBO"][-1] >= least else best for state in sound]
    modes = np.stack([_standard_mode(setup, state) for state in kept], axis=1)
    columns = mixture_columns(modes)
    diagnostics: dict[str, Any] = {
        "hyperparameters": _hyperparameters(setup, best),
        "stability": _stability(setup, best),
        "history": histories(sound),
        "steps": [state.step for state in sound],
    }
    return Estimate(
        np.abs(columns[STRENGTH]) if setup.options.ranking == "strength" else columns[PROBABILITY].copy(),
        columns,
        arrays={"posterior_modes": modes},
        signed={"posterior_modes": Mode._fields.index("mean")},
        diagnostics=diagnostics,
        status=status,
        warnings=warnings,
    )


def typical_recording(parts: dict[str, Estimate]) -> Estimate:
    """The mixture of separate fits. The score is their mean, so that an edge whose sign differs still ranks."""
    fits = list(parts.values())
    modes = np.concatenate([fit.arrays["posterior_modes"] for fit in fits], axis=1)
    return Estimate(
        _mean_where_held(np.stack([fit.scores for fit in fits]), np.stack([fit.columns[PROBABILITY] for fit in fits])),
        mixture_columns(modes),
        status="; ".join(dict.fromkeys(fit.status for fit in fits)),
        notes=[f"the network is the mean of {len(fits)} separate fits, which are its parts"],
        warnings=list(dict.fromkeys(warning for fit in fits for warning in fit.warnings)),
        parts=parts,
    )
