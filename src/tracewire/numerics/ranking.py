"""Scales of evidence, the prior on hubs, and false discovery rates."""

import numpy as np
import scipy

from tracewire.arrays import Bools, Floats

FEWEST_PAIRS_FOR_NULL = 50


def signed_root(log_factor: Floats) -> Floats:
    """A log Bayes factor on a scale like a z-score's, where no single huge factor swamps an average."""
    return np.sign(log_factor) * np.sqrt(2 * np.abs(log_factor))


def score_with_hubs(evidence: Floats, allowed: Bools) -> Floats:
    """Scores √(−2 log P(no edge)) from evidence on the `signed_root` scale, [source, target].

    Each source has its own rate of edges, with a Beta prior centred on the network's rate. So a source
    with many clear targets needs less evidence for one more, as regulators and hubs do.
    """
    log_factor = evidence * np.abs(evidence) / 2
    others = allowed.sum(1, keepdims=True, dtype=evidence.dtype) - allowed
    log_odds = log_factor + float(scipy.special.logit(min(0.3, 2 / len(evidence))))
    for _ in range(5):
        belief = scipy.special.expit(log_odds) * allowed
        rate = float((belief.sum() + 1) / (allowed.sum() + 2))
        weight = 0.5 + 10 * rate
        prior = (belief.sum(1, keepdims=True) - belief + weight) / (others + weight / rate)
        log_odds = log_factor + np.log(prior / (1 - prior))
    return np.sqrt(2 * np.logaddexp(0, log_odds))


def deflate(p_value: Floats, tested: Bools) -> float:
    """Rescale z-scores, in place, if even the weakest pairs are stronger than chance; and return the factor.

    That happens under a hidden common cause, or when so many rows are at hand that the model's smallest
    flaw is significant. The weakest third of the pairs then stands in for the null (as in genomic control).
    """
    if tested.sum() < FEWEST_PAIRS_FOR_NULL:
        return 1.0
    weakest = max(float(np.quantile(p_value[tested], 2 / 3)), 1e-30)
    factor = float(scipy.special.ndtri(weakest / 2) / scipy.special.ndtri(1 / 3))
    if factor > 1:
        p_value[:] = 2 * scipy.special.ndtr(scipy.special.ndtri(p_value / 2) / factor)
    return max(factor, 1.0)


def q_values(p_value: Floats, tested: Bools) -> Floats:
    """Benjamini-Hochberg q-values among the tested pairs; 1 for the rest."""
    adjusted = np.ones_like(p_value)
    # A p-value of 1 has a q-value of 1, and in a large network most pairs have it.
    under_one = tested & (p_value < 1)
    values = p_value[under_one]
    order = np.argsort(values)
    ranked = values[order] * (tested.sum() / np.arange(1, len(values) + 1))
    values[order] = np.minimum.accumulate(np.minimum(ranked, 1)[::-1])[::-1]
    adjusted[under_one] = values
    return adjusted
