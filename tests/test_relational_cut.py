"""From the graph VAEs' gates and held-out test to probabilities. Nothing here is trained."""

import itertools

import numpy as np
import pytest
from planted import lagged_chain
from scipy import special

import tracewire as tw
from tracewire.methods.base import Problem
from tracewire.methods.vae import fitting, held_out
from tracewire.methods.vae.edges import WithNullEdge
from tracewire.methods.vae.local_fdr import non_null_probability
from tracewire.methods.vae.wiring import Wiring


@pytest.mark.parametrize(("pairs", "edges"), [(6, 2), (42, 7), (90, 45), (3000, 300)])
@pytest.mark.parametrize(("level", "spread"), [(-2.2, 0.05), (5, 0.5)], ids=["all faint", "all open"])
def test_edges_far_above_the_rest_stand_out_at_any_level(pairs, edges, level, spread):
    rng, truth = np.random.default_rng(0), np.arange(pairs) < edges
    scores = special.expit(level + spread * (rng.normal(size=pairs) + truth * rng.uniform(10, 20, pairs)))
    found = non_null_probability(special.logit(scores))
    assert (found[truth] >= 0.8).all() and (found[~truth] >= 0.8).mean() < 0.03
    assert (np.diff(found[np.argsort(scores)]) >= 0).all()


def test_a_shut_gate_is_no_edge_though_it_lies_above_the_rest():
    scores = np.r_[0.9, 2e-4, np.geomspace(1e-9, 2e-9, 10)]
    found = fitting.probabilities(scores, np.full(12, 9.0), prior=0.1, is_overfitted=False)
    assert found[0] > 0.8 and found[1:].max() < 0.01


@pytest.mark.parametrize("is_overfitted", [True, False])
def test_gates_that_are_all_open_pass_the_cut_only_by_the_held_out_test(is_overfitted):
    scores, z = np.full(20, 0.99), np.r_[6, np.random.default_rng(0).normal(size=19)]
    found = fitting.probabilities(scores, z, prior=0.1, is_overfitted=is_overfitted)
    assert found[0] > 0.95 and found[1:].max() < 0.2


def test_a_gate_that_stands_out_with_true_edges_must_still_pass_its_own_test():
    scores = np.r_[np.full(6, 0.9), np.geomspace(0.01, 0.02, 24)]
    found = fitting.probabilities(scores, np.r_[np.full(5, 7), np.zeros(25)], prior=0.1, is_overfitted=False)
    assert found[:5].min() > 0.9 and found[5] < 0.7


def test_among_gates_that_are_all_open_those_that_pass_the_test_rank_first():
    problem = Problem.of([lagged_chain(50, 4)[..., None]])
    wiring, is_edge = Wiring.of(problem.controls, sparse=False), np.eye(4, k=1) > 0
    gates = np.where(is_edge.T, 0.95, 0.99)
    edges, chance = WithNullEdge(2, 0.5, 0.6, 0.1), np.stack([1 - gates, gates], axis=-1)
    found = fitting.estimate_of(tw.NRI(), problem, wiring, edges, chance, 6.0 * is_edge, is_overfitted=True)
    assert found.scores[is_edge].min() > found.scores[~is_edge].max()


def test_faint_gates_that_stand_out_are_tested_together():
    stands_out = np.arange(90) < 9
    scores = 0.1 + 0.04 * stands_out + 0.002 * np.random.default_rng(0).normal(size=90)
    weak, useless = (fitting.probabilities(scores, z * stands_out, prior=0.1, is_overfitted=False) for z in (1.7, 0.5))
    np.testing.assert_array_equal(weak > 0.8, stands_out)
    assert useless.max() < 0.2


def test_the_held_out_probability_is_as_often_right_as_it_says_and_allows_for_the_pairs_tried():
    rng = np.random.default_rng(0)
    truth = rng.random(20_000) < 0.3
    found = held_out.edge_probability(rng.normal(size=20_000) + truth * np.abs(rng.normal(0, 5, 20_000)), 0.1)
    for low, high in itertools.pairwise([0, 0.2, 0.5, 0.8, 1]):
        within = (low < found) & (found <= high)
        assert truth[within].mean() == pytest.approx(found[within].mean(), abs=0.06)
    assert np.mean([held_out.edge_probability(rng.normal(size=90), 0.1).max() > 0.8 for _ in range(50)]) < 0.1
    assert held_out.edge_probability(np.r_[4.0], 0.1) > 0.8 > held_out.edge_probability(np.r_[4.0], 0.1, untested=5000)


def test_the_held_out_test_matches_a_regression_and_does_not_blame_a_source_for_what_another_explains():
    rng = np.random.default_rng(0)
    recent = rng.normal(size=(3, 500, 1))
    recent[1] += recent[0]
    following = rng.uniform(-1, 1, recent.shape) + np.array([0, 0, 0.4])[:, None, None] * recent[1]
    # The decoder has the wrong shape for node 1, and credits node 0 too.
    effects = np.broadcast_to(np.tanh(recent), (3, *recent.shape))
    parts = held_out.HeldOut(recent, following, np.ones_like(recent), 0 * recent, effects)
    z = held_out.z_scores(parts, Wiring.of(~np.eye(3, dtype=bool), sparse=False))
    assert np.argwhere(np.abs(z) > 2.5).tolist() == [[1, 2]]
    others, both = np.c_[np.ones(500), recent[0], effects[2, 0], recent[2]], np.c_[effects[2, 1], following[2]]
    products = (both - others @ np.linalg.lstsq(others, both)[0]).prod(1)
    assert z[1, 2] == pytest.approx(products.sum() / np.linalg.norm(products) / 1.5**0.5, rel=0.01)
