"""What latnet says of a link's direction."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tracewire as tw
from tracewire.methods.latnet.direction import contrast, direction_shares, leaning_priors
from tracewire.methods.latnet.variational import (
    Prior,
)


def test_skewness_gives_a_direction_and_gaussian_data_give_none():
    rng, pair = np.random.default_rng(0), ~np.eye(2, dtype=bool)
    skewed = stats.zscore(rng.exponential(size=(1500, 2)) @ [[1, 0.6], [0, 1]])
    for signs in ([1, 1], [1, -1], [-1, -1]):
        assert direction_shares([skewed * signs], pair)[0, 1] > 0.95
    z = [contrast(stats.zscore(rng.normal(size=(200, 2)) @ [[1, 0.3], [0, 1]])) for _ in range(400)]
    np.testing.assert_allclose(np.add(z, np.swapaxes(z, 1, 2)), 0, atol=1e-9)
    assert np.std(z, axis=0)[0, 1] == pytest.approx(1, abs=0.1)
    linked = stats.zscore(rng.normal(size=(500, 20)) + rng.normal(size=(500, 1)))
    assert np.abs(direction_shares([linked], ~np.eye(20, dtype=bool)) - 0.5).mean() < 0.1


def test_restarts_lean_each_way_as_often_as_it_is_likely_and_keep_the_odds_of_the_link():
    odds = np.array([[1, 0.3, 0.2], [0.1, 1, 0.2], [0.2, 0.2, 1]])
    possible, certain = ~np.eye(3, dtype=bool), np.zeros((3, 3), bool)
    possible[2, 0], certain[2, 1] = False, True
    prior = Prior(np.log(odds), 0.5, 0.3, possible, certain)
    leaning = np.exp([each.log_odds for each in leaning_priors(prior, 20, seed=0)])
    assert (leaning[:, 0, 1] > leaning[:, 1, 0]).mean() == 0.75
    np.testing.assert_allclose(leaning[:, 0, 1] + leaning[:, 1, 0], 0.4)
    np.testing.assert_allclose(leaning[:, [0, 2, 1, 2], [2, 0, 2, 1]], 0.2)
    np.testing.assert_allclose(leaning_priors(prior, 1, seed=0)[0].log_odds, prior.log_odds, atol=1e-12)


def test_a_gaussian_chain_gets_its_links_and_few_directions_and_a_skewed_one_gets_those_too():
    def fit(values):
        for node in range(1, 8):
            values[:, node] += 0.6 * values[:, node - 1]
        found = tw.infer(values, tw.LATNET(samples=2, block=50)).columns
        return [found[name].diagonal(1) for name in ("link_probability", "direction_known", "probability")]

    linked, is_known, _ = fit(np.random.default_rng(2).normal(size=(200, 8)))
    assert linked.min() > 0.8 and is_known.mean() < 0.5
    _, is_known, forward = fit(np.random.default_rng(2).exponential(size=(200, 8)))
    assert is_known.mean() > 0.8 and forward.min() > 0.7


def test_a_link_whose_reverse_is_forbidden_has_its_direction_and_its_whole_weight():
    values = np.random.default_rng(0).normal(size=(300, 4))
    values[:, 1] += 0.75 * values[:, 0]
    table = pd.DataFrame(values, columns=list("abcd"))
    network = tw.infer(table, tw.LATNET(samples=1, block=50), forbidden=[("b", "a")])
    assert np.argwhere(network.selected).tolist() == [[0, 1]] and network.columns["direction_known"][0, 1]
    assert network.columns["strength"][0, 1] == pytest.approx(0.6, abs=0.15)


def test_one_loud_recording_does_not_decide_a_direction():
    rng, pair = np.random.default_rng(0), ~np.eye(2, dtype=bool)
    runs = [stats.zscore(rng.exponential(size=(200, 2)) @ [[1, 0.6], [0, 1]]) for _ in range(20)]
    runs[0] = 5 * runs[0][:, ::-1]
    assert direction_shares(runs, pair)[0, 1] > 0.95
