"""The prior on each link's direction, to which the Gaussian likelihood is mostly blind. Skewness sets it.

If x drives y with correlation r, and x has the skewness κ, then E[x²y] = rκ and E[xy²] = r²κ (Hyvärinen and
Smith 2013). The signals are innovations, which are nearly independent from step to step.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from tracewire.methods.auto.same_step.signals import innovations
from tracewire.methods.latnet.variational import Prior
from tracewire.runtime.arrays import Array, Bool, Float
from tracewire.stats.rows import Rows

# A pair is taken for a link, in estimating how much the z-scores say, if its correlation is this many errors from 0.
LINKED_Z = 3.0
# So many links with no skewness are counted in too, so that one chance z-score among a few links counts for little.
UNSKEWED_LINKS = 5
# A z-score counts up to here, so that the likelihood can still overrule it.
LARGEST_Z = 4.0
# A recording's own scale is drawn toward that of all, which counts as this many of its steps.
POOLED_STEPS = 20

Signal = Float[Array, "row node"]
Pairs = Float[Array, "source target"]


def _skewness(signal: Signal) -> Float[Array, "node"]:
    """Each node's own, drawn toward the mean of all as far as noise explains their differences (James and Stein)."""
    terms = signal**3 - 3 * signal
    own, noise = terms.mean(0), terms.var(0) / len(terms)
    between = max(own.var(ddof=1) - noise.mean(), 0)
    return own.mean() + (own - own.mean()) * between / (between + noise + 1e-30)


def _in_own_scales(signal: Signal, rows: Rows) -> Signal:
    """Otherwise the loudest recordings would decide the third moments, and could turn a node's skewness over."""
    signal = signal / np.maximum(signal.std(0), 1e-12)
    firsts = np.searchsorted(rows.origins, rows.starts[1:-1])
    scaled = []
    for part, observed in zip(np.split(signal, firsts), np.split(rows.observed, firsts), strict=True):
        variance = ((part**2).sum(0) + POOLED_STEPS) / (observed.sum(0) + POOLED_STEPS)
        scaled.append(part / np.sqrt(variance))
    signal = np.concatenate(scaled)
    return signal / np.maximum(signal.std(0), 1e-12)


def contrast(signal: Signal) -> Pairs:
    """The z-score of E[x²y] − E[xy²], with y turned to correlate positively with x, and both to be skewed right."""
    skewness = _skewness(signal)
    z = np.zeros((len(skewness),) * 2)
    for source, x in enumerate(signal.T[..., None]):
        turn = np.sign((x * signal).sum(0))
        y = turn * signal
        # The second part has a mean of 0. It takes out of the error what centring the signals took out.
        terms = (x**2 * y - x * y**2) - (2 * (x * y).mean(0) - 1) * (x - y)
        error = np.maximum(terms.std(0), 1e-12) / np.sqrt(len(terms))
        z[source] = np.sign(skewness[source] + turn * skewness) * terms.mean(0) / error
    return z


def direction_shares(runs: Sequence[Float[Array, "time node"]], two_way: Bool[Array, "source target"]) -> Pairs:
    """The chance that a link runs from source to target, and not back; ½ but for the pairs `two_way`.

    Let a link's z be N(±m, 1), with m the size of a draw from N(0, τ²). The chance is then Φ(cz), where
    c² = τ² / (1 + τ²). The mean z² of the links estimates 1 + τ², so data with no skewness get about ½.
    """
    rows = Rows.as_given([run[..., None] for run in runs])
    signal = _in_own_scales(innovations(rows).values[..., 0], rows)
    z = contrast(signal) * two_way
    linked = two_way & (np.abs(signal.T @ signal) > LINKED_Z * np.sqrt(len(signal)))
    squares = z[np.triu(linked)] ** 2
    mean_square = (squares.sum() + UNSKEWED_LINKS) / (len(squares) + UNSKEWED_LINKS)
    trust = np.sqrt(1 - 1 / max(mean_square, 1))
    return scipy.special.ndtr(np.clip(trust * z, -LARGEST_Z, LARGEST_Z))


def leaning_priors(prior: Prior, restarts: int, seed: int) -> list[Prior]:
    """A prior for each restart, such that they take each direction about as often as it is likely.

    A fit commits to one direction however slight its lead, so restarts from one prior agree on a guess. Each therefore
    adds logistic noise to the log odds between the two (Papandreou and Yuille 2011). The noise is evenly spread
    quantiles, which each link deals out in an order of its own.
    """
    quantiles = scipy.special.logit((np.arange(restarts) + 0.5) / restarts)
    dealt = np.random.default_rng(seed).permuted(np.tile(quantiles, (*prior.log_odds.shape, 1)), axis=-1)
    one_way, is_open = prior.log_odds, prior.possible & ~prior.certain
    either_way = np.logaddexp(one_way, one_way.T)
    priors = []
    for noise in np.triu(np.moveaxis(dealt, -1, 0), 1):
        leaning = either_way + scipy.special.log_expit(one_way - one_way.T + noise - noise.T)
        priors.append(prior._replace(log_odds=np.where(is_open & is_open.T, leaning, one_way)))
    return priors
