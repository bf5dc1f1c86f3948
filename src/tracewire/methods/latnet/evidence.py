"""From the relaxed edges to the probability that an edge exists.

A Concrete edge can be half open, so it moves from its prior less than a Bernoulli one would: an absent link keeps a
probability of about 0.3, and chance takes one of many past 0.7.
"""

import numpy as np
import scipy

from tracewire.methods.edge_share import share_log_odds
from tracewire.methods.latnet.variational import Matrix, Prior, Variational

# An edge's log Bayes factor over the move in its log odds. With one weight and a Gaussian likelihood both are known,
# and this is right to a nat for 100 to 400 rows and a z-score of up to 3.5. Past that it understates.
UNTEMPERING = 1.5


def usual_edge_prior(nodes: int) -> float:
    return min(0.3, 4 / nodes)


def log_factors(log_odds: Matrix, temperature: float, prior: Prior) -> Matrix:
    return UNTEMPERING * (log_odds * prior.temperature / temperature - prior.log_odds)


def _most_evidence(network: Matrix, rows: int, prior: Prior) -> Matrix:
    """A bound on each link's log Bayes factor, from the partial correlation r that the `network` gives its two nodes.

    A restart that has turned an edge round adds another to cancel the correlation that this implies. Each needs the
    other, so both seem certain; but the added one's nodes are independent given the rest, as linked ones seldom are.
    The factor of r itself has rows · r²/2. The bound has twice that, since the prior has shrunk the network.
    """
    mixing = np.eye(len(network)) - network
    precision = mixing.T @ mixing
    squares = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    return rows * squares - np.log1p(rows * prior.deviation**2) / 2


def posterior_log_odds(variational: Variational, temperature: float, prior: Prior, rows: int) -> Matrix:
    """Under the share of links that the fit itself shows. A link counts once, and its directions share its odds."""
    log_odds, is_uncertain = variational.log_odds, prior.possible & ~prior.certain
    usual = usual_edge_prior(len(log_odds))
    # What the prior has beyond the usual is the evidence of skewness, and the restart's leaning.
    evidence = log_factors(log_odds, temperature, prior) + prior.log_odds - scipy.special.logit(usual)
    network = np.where(prior.certain, 1, scipy.special.expit(log_odds) * prior.possible) * variational.mean
    evidence = np.minimum(evidence, _most_evidence(network, rows, prior))
    each_way = np.where(is_uncertain, evidence - np.log(1.0 + is_uncertain.T), -np.inf)
    of_links = np.logaddexp(each_way, each_way.T)[np.triu(is_uncertain | is_uncertain.T)]
    return each_way + share_log_odds(of_links, usual)
