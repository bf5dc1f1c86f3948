"""A test of each edge on steps that the decoder was not trained on, and the probability that follows from it.

The decoder proposes the shape of each source's effect. The test asks whether that effect goes with what is left of the
target, once its own past and the other sources have had their say. So a decoder that has learned noise by heart
loses edges, and gains none.
"""

from typing import NamedTuple

import numpy as np
import scipy

from tracewire.methods.edge_share import share_log_odds
from tracewire.methods.vae.wiring import Wiring
from tracewire.runtime.arrays import Array, Float
from tracewire.stats.least_squares import LeastSquares
from tracewire.stats.rows import standardise

# Of a term's variance: about what is left of float32's precision in a difference of predictions.
RIDGE = 1e-6
# Lags are left out of the regression, the oldest first, until it has this many rows for each term.
ROWS_A_TERM = 3
# Residuals are clipped at this many times their mean size, so that rare shocks do not drown the rest.
CLIPPED_AT = 4
# Each part of the data tests what was learned from the others, so two parts' chance agreement can count twice.
# That makes the variance between 1 and 2: it is about 1.1 on independent autoregressions, and 1.7 on random walks.
CROSS_FITTED_VARIANCE = 1.5
# The z-score of an edge is half-normal, with one of these scales.
EDGE_SCALES = np.array([3.0, 6.0, 12.0])


class HeldOut(NamedTuple):
    """Transitions, each with the predictions of a decoder that had not seen it. The first three are a `Batch`'s.

    Attributes:
        alone: The prediction with every gate shut.
        effects: The prediction, less what it would be with a surrogate for the source.
    """

    recent: Float[Array, "node row history*feature"]
    following: Float[Array, "node row feature"]
    counted: Float[Array, "node row 1"]
    alone: Float[Array, "node row feature"]
    effects: Float[Array, "target slot row feature"]


def _z_scores_of_a_target(
    following: Float[Array, "row feature"], own: Float[Array, "row term"], blocks: Float[Array, "row source term"]
) -> Float[Array, "source"]:
    """A source's block of terms starts with its effect on each feature. Rows have their own variances."""
    rows, sources, size = blocks.shape
    design = standardise(np.hstack([blocks.reshape(rows, -1), own], dtype=float))
    response = standardise(following.astype(float))
    fit = LeastSquares.of(design.T, response.T, ridge=RIDGE * rows)
    residuals, spare, z = response - design @ fit.weights, rows - design.shape[1] - 1, np.zeros(sources)
    for source, block in enumerate(np.arange(sources * size).reshape(sources, size)):
        # The block, and the response, less what all other terms explain of them (Frisch and Waugh).
        beyond = design @ fit.inverse[:, block] @ np.linalg.inv(fit.inverse[np.ix_(block, block)])
        left = residuals + beyond @ fit.weights[block]
        left = np.clip(left / np.maximum(np.abs(left).mean(0), RIDGE), -CLIPPED_AT, CLIPPED_AT)
        products = (standardise(beyond[:, : left.shape[1]]) * left).sum(1)
        z[source] = products.sum() / max(np.linalg.norm(products), RIDGE)
    return z * np.sqrt(max(spare + size, 0) / rows / CROSS_FITTED_VARIANCE)


def z_scores(held_out: HeldOut, wiring: Wiring) -> Float[Array, "source target"]:
    """About standard normal, or narrower, for a source that tells nothing more of its target. 0 for a closed slot."""
    nodes, _, features = held_out.following.shape
    senders, z = np.broadcast_to(wiring.pairs[0], wiring.open.shape), np.zeros((nodes, nodes))
    for target, is_open in enumerate(wiring.open > 0):
        rows, sources = held_out.counted[target, :, 0] > 0, senders[target, is_open]
        if not (rows.any() and len(sources)):
            continue
        lags = max(1, rows.sum() // (ROWS_A_TERM * features * len(sources)) - 1)
        straight = held_out.recent[sources][:, rows, : lags * features]
        blocks = np.concatenate([held_out.effects[target, is_open][:, rows], straight], axis=-1).swapaxes(0, 1)
        own = np.hstack([held_out.recent[target, rows], held_out.alone[target, rows]])
        z[sources, target] = _z_scores_of_a_target(held_out.following[target, rows], own, blocks)
    return z


def log_bayes_factors(z: Float[Array, "pair"]) -> Float[Array, "pair"]:
    as_edge = scipy.stats.skewnorm.logpdf(z[:, None], EDGE_SCALES, scale=np.hypot(1, EDGE_SCALES))
    return scipy.special.logsumexp(as_edge, axis=1, b=1 / len(EDGE_SCALES)) - scipy.stats.norm.logpdf(z)


def edge_probability(z: Float[Array, "pair"], prior: float, untested: int = 0) -> Float[Array, "pair"]:
    """Bayes' rule, with a share of edges that is learned. `untested` more pairs count in that, with a z of 0."""
    log_factors = log_bayes_factors(np.append(z, 0))
    share = share_log_odds(np.append(log_factors[:-1], np.full(untested, log_factors[-1])), prior)
    return scipy.special.expit(share + log_factors[:-1])
