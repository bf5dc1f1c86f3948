"""From the judge's beliefs to the columns of a result, all in one order."""

from typing import NamedTuple

import numpy as np

from tracewire.arrays import Array, Bool, Float, Floats
from tracewire.columns import DIRECTION_KNOWN, LINK_PROBABILITY, PROBABILITY, SHARED_CAUSE, Column
from tracewire.methods.auto.judge.context import Beliefs
from tracewire.methods.auto.pairs import Directed, PairList
from tracewire.methods.tabular import Pairs

# A direction is known when, given that there is a link, it is this likely.
DECISIVE_SHARE = 0.8
WIDESPREAD_SHARE = 0.25


class Tally(NamedTuple):
    """Probabilities, and the number of reported edges that have each."""

    probability: Float[Array, "kind"]
    edges: Float[Array, "kind"]


def _with_reverse_ruled_out(beliefs: Beliefs, reported: Bool[Array, "way pair"]) -> Beliefs:
    """Where the user forbids one direction, an undecided link goes to the other.

    A link that clearly runs the forbidden way does not, so the gain is at most the edge's own probability.
    """
    edge = np.where(reported[::-1], beliefs.edge, np.minimum(2 * beliefs.edge, beliefs.link)) * reported
    return beliefs._replace(edge=edge, link=np.where(reported.all(0), beliefs.link, edge.max(0)))


def score_of(probability: Floats) -> Floats:
    """√(−2 log P(no edge)), which reads like a z-score and keeps near-certain edges apart."""
    return np.sqrt(-2 * np.log1p(-np.minimum(probability, 1 - np.finfo(probability.dtype).epsneg)))


def expected_false_share(tally: Tally) -> Float[Array, "kind"]:
    """The mean of 1 − probability over the edges that score at least as high."""
    falling = -score_of(tally.probability)
    order = np.argsort(falling)
    falling, edges = falling[order], tally.edges[order]
    running = np.cumsum((1 - tally.probability[order]) * edges, dtype=float) / np.maximum(np.cumsum(edges), 1)
    shares = np.empty_like(falling)
    shares[order] = np.maximum.accumulate(running)[np.searchsorted(falling, falling, side="right") - 1]
    return shares


def hidden_cause_doubts(shared: Float[Array, "pair"]) -> list[str]:
    share = float(np.mean(shared > 0.5))
    if share < WIDESPREAD_SHARE:
        return []
    return [
        f"{share:.0%} of the pairs most likely move together only through a hidden common cause (see shared_cause), "
        "which can mask true edges; if it was recorded, give it with --inputs or --confounds"
    ]


def is_decisive(forward: Floats, backward: Floats, link: Floats) -> Floats:
    return np.maximum(forward, backward) >= DECISIVE_SHARE * link


def believed_columns(listed: PairList, pairs: Pairs, beliefs: Beliefs) -> dict[Column, Directed]:
    reported, required = listed.both_ways(pairs.reported), listed.both_ways(pairs.required)
    beliefs = _with_reverse_ruled_out(beliefs, reported)
    probability: Directed = np.where(required, 1, beliefs.edge).astype(listed.dtype)
    link: Floats = np.where(required.any(0), 1, np.minimum(beliefs.link, 1)).astype(listed.dtype)
    return {
        PROBABILITY: probability,
        LINK_PROBABILITY: np.tile(link, (2, 1)),
        SHARED_CAUSE: np.tile(np.minimum(beliefs.shared.astype(link.dtype), 1 - link), (2, 1)),
        DIRECTION_KNOWN: is_decisive(probability, probability[::-1], link),
    }
