"""A rough probability for each pair of a large network that the judge did not hear (Eq. 27).

The pairs that were drawn at random and passed over by the screens are like the unlisted ones, and the judge did hear
those. Its log odds for them are fitted as a line in the screens' grade, plus a term for each of the two nodes.
"""

from typing import NamedTuple

import numpy as np
import scipy

from tracewire.arrays import Array, Bool, Float, Int
from tracewire.columns import DIRECTION_KNOWN, LINK_PROBABILITY, PROBABILITY, Column
from tracewire.methods.auto.evidence.shortlist import Listing
from tracewire.methods.auto.pairs import Directed
from tracewire.methods.auto.verdict import is_decisive
from tracewire.shortlisted import GRADES, row_blocks

# The log odds of the first and the last grade. No pair is given more than 5% unheard.
LOWEST, HIGHEST = -14.0, -3.0
STEP = (HIGHEST - LOWEST) / (GRADES - 2)
# A node's term is shrunk as if it had this many more pairs, all of them ordinary.
PRIOR_PAIRS = 2
ROUNDS = 4

Grades = Int[Array, "source target"]


class Trend(NamedTuple):
    by_grade: Float[Array, "grade"]
    by_source: Float[Array, "node"]
    by_target: Float[Array, "node"]


def probability_by_grade() -> Float[Array, "grade"]:
    """Grade 0 is that of a pair that is not reported."""
    return np.append(0, scipy.special.expit(np.linspace(LOWEST, HIGHEST, GRADES - 1))).astype(np.float32)


def columns_by_grades() -> dict[Column, Float[Array, "grade #reverse_grade"]]:
    forward = probability_by_grade()[:, None]
    link = forward + forward.T
    return {PROBABILITY: forward, LINK_PROBABILITY: link, DIRECTION_KNOWN: is_decisive(forward, forward.T, link)}


def _trend(listing: Listing, screened: Grades, probability: Directed, reported: Bool[Array, "source target"]) -> Trend:
    pairs = listing.pairs
    alike = pairs.both_ways(reported) & ~listing.sample.picked
    sources, targets, grades = pairs.sources[alike], pairs.targets[alike], pairs.both_ways(screened)[alike]
    log_odds = scipy.special.logit(probability[alike].clip(1e-9, 0.5))
    line = np.column_stack([np.ones(len(grades)), grades])

    def by_node(node: Int[Array, "edge"], left: Float[Array, "edge"]) -> Float[Array, "node"]:
        return np.bincount(node, left, pairs.nodes) / (np.bincount(node, minlength=pairs.nodes) + PRIOR_PAIRS)

    by_source = by_target = np.zeros(pairs.nodes)
    for _ in range(ROUNDS):
        weights = np.linalg.lstsq(line, log_odds - by_source[sources] - by_target[targets])[0]
        by_source = by_node(sources, log_odds - line @ weights - by_target[targets])
        by_target = by_node(targets, log_odds - line @ weights - by_source[sources])
    start = weights[0] if len(grades) else LOWEST
    return Trend(start + weights[1] * np.arange(GRADES), by_source, by_target)


def regraded_in_place(listing: Listing, probability: Directed, reported: Bool[Array, "source target"]) -> Grades:
    """The screens' grades, turned into those of `probability_by_grade`."""
    grades = listing.grades
    assert grades is not None
    trend = _trend(listing, grades, probability, reported)
    by_grade = (1.5 + (trend.by_grade - LOWEST) / STEP).astype(np.float32)
    by_source, by_target = (trend.by_source / STEP).astype(np.float32), (trend.by_target / STEP).astype(np.float32)
    for rows in row_blocks(len(grades)):
        if grades[rows].any():
            level = by_grade.take(grades[rows])
            level += by_source[rows, None]
            level += by_target
            np.multiply(level.clip(1, GRADES - 1).astype(np.uint8), reported[rows], out=grades[rows])
    return grades


def edges_by_grade(grades: Grades, listed: Int[Array, "2 edge"]) -> Int[Array, "grade"]:
    """How many reported edges have each grade and are not listed."""
    counts = -np.bincount(grades[*listed], minlength=GRADES)
    for rows in row_blocks(len(grades)):
        if grades[rows].any():
            counts += np.bincount(grades[rows].ravel(), minlength=GRADES)
    counts[0] = 0
    return counts
