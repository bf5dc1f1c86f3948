import dataclasses
import itertools

import array_api_strict
import numpy as np
import pytest
from planted import same_step_chain
from scipy import integrate, optimize, special, stats

import tracewire as tw
from tracewire.methods.base import Problem
from tracewire.methods.latnet import fitting, training
from tracewire.methods.latnet.evidence import log_factors
from tracewire.methods.latnet.likelihood import Rotated, log_likelihood
from tracewire.methods.latnet.missing import completed
from tracewire.methods.latnet.stability import stability
from tracewire.methods.latnet.summary import mixture_columns
from tracewire.methods.latnet.trend import Blocks, cut_into_blocks, decompose, kernel_matrix
from tracewire.methods.latnet.variational import (
    NetworkDraws,
    Nuisance,
    Prior,
    Variational,
    edge_divergence,
    elbo,
    sample,
    weight_divergence,
)
from tracewire.results.columns import (
    DIRECTION_KNOWN,
    LINK_PROBABILITY,
    PROBABILITY,
    WEIGHT_HIGH,
    WEIGHT_LOW,
    WEIGHT_MEAN,
    WEIGHT_SD,
)
from tracewire.runtime.run import Run
from tracewire.simulation.generic import latent_network

NODES = 3
OFF = ~np.eye(NODES, dtype=bool)
PRIOR = Prior(-0.7, 0.8, 0.6, OFF, OFF & False)
TIMES = np.array([0, 0.7, 2, 2.5, 5])
KERNEL = np.log([0.8, 1.3, 3.1, 0.05])


def dense_covariance(network, kernel, connection, observation):
    """The poster's Σ_y, node by node."""
    spread = np.linalg.inv(np.eye(len(network)) - network)
    noise = connection * spread @ network @ network.T @ spread.T + observation * np.eye(len(network))
    return np.kron(spread @ spread.T, kernel) + np.kron(noise, np.eye(len(kernel)))


def plain_kernel(kind, logs):
    variance, length, period, white = np.exp(logs)
    gap = np.abs(TIMES[:, None] - TIMES)
    shape = {
        "rbf": np.exp(-(gap**2) / (2 * length**2)),
        "matern": (1 + 3**0.5 * gap / length) * np.exp(-(3**0.5) * gap / length),
        "periodic": np.exp(-2 * np.sin(np.pi * gap / period) ** 2 / length**2),
    }[kind]
    return variance * shape + white * np.eye(len(TIMES))


def test_the_likelihood_matches_the_dense_gaussian_on_any_array_library():
    rng = np.random.default_rng(0)
    networks = rng.normal(0, 0.7, (2, NODES, NODES)) * OFF
    blocks = [Blocks(TIMES, rng.normal(size=(5, 2, NODES))), Blocks(TIMES[:3], rng.normal(size=(3, 1, NODES)))]
    groups = [decompose("rbf", KERNEL, times).rotated(values) for times, values in blocks]
    found = log_likelihood(networks, groups, 0.2, 0.3, with_kernel=True)
    for network, value in zip(networks, found.value, strict=True):
        expected = 0
        for times, values in blocks:
            covariance = dense_covariance(network, kernel_matrix("rbf", KERNEL, times)[0], 0.2, 0.3)
            expected += (
                stats.multivariate_normal(cov=covariance)
                .logpdf(values.transpose(1, 2, 0).reshape(values.shape[1], -1))
                .sum()
            )
        assert value == pytest.approx(expected)

    def foreign(array):
        return array_api_strict.asarray(array, device=array_api_strict.Device("device1"))

    strict = log_likelihood(
        foreign(networks), [Rotated(*map(foreign, group)) for group in groups], 0.2, 0.3, with_kernel=True
    )
    assert strict.by_network.device == array_api_strict.Device("device1")
    assert float(array_api_strict.max(abs(strict.by_network - foreign(found.by_network)))) < 1e-10


@pytest.mark.parametrize(("kind", "size"), [("rbf", 1), ("matern", 1), ("periodic", 1), ("rbf", 0)])
def test_the_elbo_and_its_gradient_match_the_dense_formula(kind, size):
    """With `size` 0 every weight is 0, so all eigenvalues of C are equal."""
    rng = np.random.default_rng(1)
    edges, nuisance = rng.normal(0, 0.5, (3, NODES, NODES)), rng.normal(-0.5, 0.3, 2 + NODES)
    edges[1] *= size
    values, temperature = rng.normal(size=(5, 1, NODES)), 0.6
    draws = NetworkDraws(rng.logistic(size=(2, NODES, NODES)), size * rng.normal(size=(2, NODES, NODES)))
    entropy = stats.logistic.entropy(scale=1 / temperature)

    def dense(point):
        edges, nuisance, logs = np.split(point, [27, 32])
        log_odds, mean, log_deviation = edges.reshape(3, NODES, NODES)
        total, deviation = 0, np.exp(log_deviation)
        for logistic, normal in zip(*draws, strict=True):
            relaxed = (log_odds + logistic) / temperature
            network = special.expit(relaxed) * (mean + deviation * normal) * OFF
            covariance = dense_covariance(network, plain_kernel(kind, logs), *np.exp(nuisance[:2]))
            y = (values[:, 0] * np.exp(nuisance[2:])).T.ravel()
            total += stats.multivariate_normal.logpdf(y, 0 * y, covariance) + 5 * nuisance[2:].sum()
            log_prior = stats.logistic.logpdf(relaxed, PRIOR.log_odds / PRIOR.temperature, 1 / PRIOR.temperature)
            total += ((log_prior + entropy) * OFF).sum()
        weights = np.log(PRIOR.deviation / deviation) + (deviation**2 + mean**2) / (2 * PRIOR.deviation**2) - 0.5
        return total / 2 - (weights * OFF).sum()

    point = np.r_[edges.ravel(), nuisance, KERNEL]
    expected = [(dense(point + nudge) - dense(point - nudge)) / 2e-5 for nudge in 1e-5 * np.eye(len(point))]
    kernel = decompose(kind, KERNEL, TIMES)
    group, slopes = kernel.rotated(values), kernel.slopes
    found = elbo(Variational(*edges), Nuisance.of(nuisance), [group], draws, temperature, PRIOR, with_kernel=True)
    terms = found.terms
    assert terms["expected log-likelihood"] - terms["edge KL"] - terms["weight KL"] == pytest.approx(dense(point))
    gradient = np.r_[
        np.ravel(found.by_variational), found.by_nuisance.vector(), np.tensordot(slopes, found.by_kernel[0], 2)
    ]
    np.testing.assert_allclose(gradient, expected, rtol=1e-6, atol=1e-7)


def test_samples_in_batches_give_what_they_give_at_once(monkeypatch):
    rng = np.random.default_rng(0)
    group, draws = (
        decompose("rbf", KERNEL, TIMES).rotated(rng.normal(size=(5, 1, NODES))),
        NetworkDraws.drawn(rng, 5, NODES),
    )
    point = Variational(*rng.normal(0, 0.5, (3, NODES, NODES))), Nuisance.of(rng.normal(0, 0.3, 2 + NODES))

    def flat():
        found = elbo(*point, [group], draws, 0.6, PRIOR, with_kernel=True)
        return np.r_[
            *found.terms.values(), np.ravel(found.by_variational), found.by_nuisance.vector(), np.ravel(found.by_kernel)
        ]

    at_once = flat()
    monkeypatch.setattr("tracewire.methods.latnet.variational.BATCH_VALUES", 2 * NODES * (5 + NODES))
    np.testing.assert_allclose(flat(), at_once)


def test_the_kl_terms_match_numerical_integration():
    def divergence(q, p):
        return integrate.quad(lambda x: q.pdf(x) * (q.logpdf(x) - p.logpdf(x)), -60, 60, points=[0])[0]

    quantiles = special.logit((np.arange(200_000) + 0.5) / 200_000)
    prior = stats.logistic(PRIOR.log_odds / PRIOR.temperature, 1 / PRIOR.temperature)
    expected = divergence(stats.logistic(1.2 / 0.5, 1 / 0.5), prior)
    assert edge_divergence(np.array(1.2), quantiles, 0.5, PRIOR)[0].mean() == pytest.approx(expected, rel=1e-3)
    expected = divergence(stats.norm(0.4, 0.2), stats.norm(0, PRIOR.deviation))
    assert weight_divergence(np.array(0.4), np.log(0.2), PRIOR)[0] == pytest.approx(expected)


def test_theorem_1_samples_are_invertible_even_when_the_mean_network_is_not():
    # Two nodes that drive each other with weight 1: det(I − B) = 1 − w₁w₂, which is about N(0, 2σ²).
    pair, deviation, rng = ~np.eye(2, dtype=bool), 1e-4, np.random.default_rng(0)
    prior = Prior(0, 0.5, 1, pair, pair & False)
    variational = Variational(np.full((2, 2), 50.0), np.ones((2, 2)), np.full((2, 2), np.log(deviation)))
    draws = NetworkDraws.drawn(rng, 2000, 2)
    gate, weight = sample(variational, draws, 0.5, prior)
    assert stats.kstest(np.linalg.det(np.eye(2) - gate * weight), stats.norm(0, 2**0.5 * deviation).cdf).pvalue > 0.01
    group = decompose("rbf", KERNEL, TIMES).rotated(rng.normal(size=(5, 1, 2)))
    with pytest.raises(np.linalg.LinAlgError):
        log_likelihood(1.0 * pair[None], [group], 0.2, 0.3)
    assert np.isfinite(log_likelihood(gate * weight, [group], 0.2, 0.3).value).all()


def test_theorem_2_the_elbo_is_finite_for_extreme_parameters_and_vanishing_noise():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        nodes = rng.integers(2, 12)
        possible = ~np.eye(nodes, dtype=bool)
        prior = Prior(rng.normal(0, 3), 10 ** rng.uniform(-2, 1), 10 ** rng.uniform(-2, 1), possible, possible & False)
        variational = Variational(*(rng.normal(0, spread, (nodes, nodes)) for spread in (20, 2, 1)))
        draws, temperature = NetworkDraws.drawn(rng, 5, nodes), 10 ** rng.uniform(-3, 1)
        group = decompose("rbf", np.r_[rng.normal(0, 2, 3), np.log(1e-5)], TIMES).rotated(
            rng.normal(size=(5, 2, nodes))
        )
        nuisance = Nuisance(*rng.uniform(-30, 2, 2), np.zeros(nodes))
        found = elbo(variational, nuisance, [group], draws, temperature, prior, with_kernel=True)
        parts = list(found.terms.values()), found.by_variational, found.by_nuisance.vector(), found.by_kernel
        assert all(np.isfinite(part).all() for part in parts), seed


def test_the_columns_describe_draws_from_the_mixture_of_modes():
    rng = np.random.default_rng(0)
    chances = np.array([[[0, 0.9], [0.1, 0]], [[0, 0.3], [0.8, 0]]])
    means, deviations = rng.normal(size=(2, 2, 2)), rng.uniform(0.1, 0.5, (2, 2, 2))
    columns = mixture_columns(np.stack([chances, means, deviations]))
    mode = rng.integers(2, size=100_000)
    present = rng.random((len(mode), 2, 2)) < chances[mode]
    weights = rng.normal(means[mode], deviations[mode])[present[:, 0, 1], 0, 1]
    expected = {
        PROBABILITY: present[:, 0, 1].mean(),
        LINK_PROBABILITY: present.any((1, 2)).mean(),
        DIRECTION_KNOWN: 0,
        WEIGHT_MEAN: weights.mean(),
        WEIGHT_SD: weights.std(),
        WEIGHT_LOW: weights.mean() - 1.96 * weights.std(),
        WEIGHT_HIGH: weights.mean() + 1.96 * weights.std(),
    }
    assert {column: float(columns[column][0, 1]) for column in expected} == pytest.approx(expected, abs=0.01)
    assert mixture_columns(np.stack([chances, means, deviations])[:, :1])[DIRECTION_KNOWN][0, 1]


def test_theorem_3_diagnostic_holds_the_dense_likelihood_against_its_bounds():
    rng, kernel = np.random.default_rng(0), kernel_matrix("rbf", KERNEL, TIMES)[0]
    values = 10 * rng.normal(size=(5, 1, NODES))
    y = values[:, 0].T.ravel()
    low, high = np.linalg.eigvalsh(kernel)[[0, -1]] * [0.5, 2] + [0.3, 0.5]
    # Gaussians whose determinant and whose quadratic form are each as extreme as those eigenvalues allow.
    lower = stats.norm(0, high**0.5).logpdf(0) * 15 - stats.norm(0, high**0.5).logpdf(y).sum()
    upper = stats.norm(0, low**0.5).logpdf(0) * 15 - stats.norm(0, low**0.5).logpdf(y).sum()
    lower, upper = lower - 15 * stats.norm(0, low**0.5).logpdf(0), upper - 15 * stats.norm(0, high**0.5).logpdf(0)
    networks = np.stack([0.01 * OFF, 0.49 * OFF, 1e3 * np.roll(np.eye(NODES), 1, 0)])
    dense = [-stats.multivariate_normal(cov=dense_covariance(each, kernel, 0.2, 0.3)).logpdf(y) for each in networks]
    found = stability(networks, [decompose("rbf", KERNEL, TIMES).rotated(values)], 0.2, 0.3)
    assert (found["lower_bound"], found["upper_bound"]) == pytest.approx((lower, upper))
    assert found["negative_log_likelihood"] == pytest.approx(np.median(dense))
    assert found["share_within"] == 1

    # On quiet data, a loop that is all but singular takes the determinant past the bound.
    loop = np.stack([0.01 * OFF, (0.5 - 1e-4) * OFF])
    assert stability(loop, [decompose("rbf", KERNEL, TIMES).rotated(values / 1e3)], 0.2, 0.3)["share_within"] == 0.5


def test_draws_of_missing_values_give_the_gradient_of_the_dense_likelihood_of_the_rest():
    rng = np.random.default_rng(0)
    network, values = rng.normal(0, 0.5, (NODES, NODES)) * OFF, rng.normal(size=(5, 1, NODES))
    values[[0, 1, 1, 4], 0, [2, 2, 0, 1]] = np.nan
    y, kernel = values[:, 0].T.ravel(), decompose("rbf", KERNEL, TIMES)
    seen = ~np.isnan(y)

    def covariance_at(network):
        return dense_covariance(network, plain_kernel("rbf", KERNEL), 0.2, 0.3)

    # A draw is linear in its random numbers, so these 30 have the mean and covariance of all.
    normals = 15**0.5 * np.r_[np.eye(15), -np.eye(15)].reshape(30, *values.shape)
    draws = np.concatenate([completed(values, normal, kernel, network, 0.2, 0.3) for normal in normals], axis=1)
    flat, covariance = draws.transpose(1, 2, 0).reshape(30, -1), covariance_at(network)
    gain = covariance[:, seen] @ np.linalg.inv(covariance[seen][:, seen])
    np.testing.assert_allclose(flat.mean(0), gain @ y[seen], atol=1e-3)
    np.testing.assert_allclose(np.cov(flat.T, bias=True), covariance - gain @ covariance[seen], atol=1e-3)

    def of_the_rest(network):
        return stats.multivariate_normal(cov=covariance_at(network)[seen][:, seen]).logpdf(y[seen])

    nudges = 1e-5 * np.eye(NODES**2).reshape(-1, NODES, NODES)
    expected = [(of_the_rest(network + nudge) - of_the_rest(network - nudge)) / 2e-5 for nudge in nudges]
    found = log_likelihood(network[None], [kernel.rotated(draws)], 0.2, 0.3).by_network / 30
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-3)


def test_missing_values_do_not_weaken_a_weight():
    weights = np.zeros((3, 3))
    weights[:2, 2] = 0.8, -0.8
    values = latent_network(np.random.default_rng(0), weights, 8, 50)
    patchy = np.where(np.random.default_rng(1).random(values.shape) < 0.3, np.nan, values)
    options = tw.LATNET(restarts=1, samples=1, steps=300)
    whole, found = (tw.infer(each, options, inputs=["0", "1"]) for each in (values, patchy))
    np.testing.assert_allclose(found.columns["strength"], whole.columns["strength"], atol=0.08)
    noises = [each.diagnostics["hyperparameters"]["observation_noise"] for each in (whole, found)]
    assert noises[1] == pytest.approx(noises[0], rel=0.3)


def test_a_recording_that_lacks_a_node_has_no_say_in_its_edges():
    runs = [same_step_chain(60, 3, seed=seed) for seed in (0, 1)]
    runs[0][:, 1] = np.nan
    with pytest.warns(tw.DataWarning, match='4 possible edges.* 5 steps.*"1".*unobserved-pairs'):
        network = tw.infer(runs, tw.LATNET(pooled=False, steps=40, restarts=1))
    lacking, whole = network.parts.values()
    assert not lacking.scores[1].any() and not lacking.selected[:, 1].any() and whole.scores[1, 2] > 0
    np.testing.assert_allclose(network.scores[1], whole.scores[1])
    np.testing.assert_allclose(network.columns["probability"][1], whole.columns["probability"][1])
    assert network.scores[0, 2] == pytest.approx((lacking.scores[0, 2] + whole.scores[0, 2]) / 2)


def test_the_papers_preset_starts_as_its_authors_do_takes_turns_and_ranks_by_probability(monkeypatch):
    seen = []

    def spy(variational, nuisance, groups, *rest, **options):
        seen.append((np.array(variational), nuisance.vector(), groups[0].spectrum))
        return elbo(variational, nuisance, groups, *rest, **options)

    monkeypatch.setattr(training, "elbo", spy)
    values = same_step_chain(50, 3) * [1, 2, 3]
    network = tw.infer(values, tw.LATNET.preset("paper", steps=280, samples=2))
    np.testing.assert_array_equal(network.scores, network.columns["probability"])
    variational, nuisance, spectra = map(np.array, zip(*seen, strict=True))
    np.testing.assert_allclose(variational[0, :, 0, 1], [0, 0, np.log(1 / 1.5) / 2])
    np.testing.assert_allclose(np.exp(nuisance[0, :2]), [1e-4, 0.31])
    np.testing.assert_allclose(np.sort(np.exp(nuisance[-1, 2:])), np.sort(values.std(0)) / values.var(0).mean() ** 0.5)
    times = stats.zscore(np.arange(50.0))
    kernel = 0.5 * np.exp(-50 * (times[:, None] - times) ** 2 / 2) + 1e-5 * np.eye(50)
    np.testing.assert_allclose(spectra[0], np.linalg.eigvalsh(kernel), atol=1e-9)
    is_networks_turn = np.arange(279) // 20 % 2 == 0
    np.testing.assert_array_equal(np.diff(variational, axis=0).any((1, 2, 3)), is_networks_turn)
    np.testing.assert_array_equal(np.diff(nuisance, axis=0).any(1), ~is_networks_turn)
    assert not np.allclose(spectra[-1], spectra[0])


def test_edges_and_signs_are_recovered_from_the_models_own_data(tmp_path):
    weights = np.zeros((6, 6))
    weights[[0, 1, 2, 3], [2, 2, 3, 5]] = 0.7, -0.7, 0.6, -0.8
    values = latent_network(np.random.default_rng(0), weights, 3, 400)
    tw.infer(values, "latnet").save(tmp_path, report=False)
    network, edges = tw.load(tmp_path), weights != 0
    assert tw.score(network, edges).auroc > 0.9
    assert network.scores[edges].min() > network.scores[~edges & ~edges.T].max()
    assert (np.sign(network.columns["strength"][edges]) == np.sign(weights[edges])).all()
    spread = values.std((0, 1))
    standard = (weights * spread[:, None] / spread)[edges]
    # The two parents of one child have a direction that the likelihood fixes, and so a whole weight.
    np.testing.assert_allclose(network.columns["weight_mean"][edges][:2], standard[:2], atol=0.15)
    assert network.diagnostics["hyperparameters"]["length_scale"] == pytest.approx(2, rel=0.2)
    history = network.diagnostics["history"]["ELBO"]["restart 1"]
    assert history[-1] > history[0]
    draws = network.draw(4000)
    np.testing.assert_allclose((draws != 0).mean(0), network.columns["probability"], atol=0.03)
    np.testing.assert_allclose(draws.mean(0), network.columns["strength"], atol=0.02)


def test_nodes_with_no_memory_get_their_links_and_an_isolated_node_none():
    values = np.random.default_rng(0).laplace(size=(300, 5))
    for node in (1, 2, 3):
        values[:, node] += 0.8 * values[:, node - 1]
    network = tw.infer(values, tw.LATNET(restarts=2, samples=1, block=50, steps=300))
    linked = network.columns["link_probability"]
    assert np.argwhere(np.triu(linked) > 0.7).tolist() == [[0, 1], [1, 2], [2, 3]] and linked[4].max() < 0.2
    assert network.diagnostics["hyperparameters"]["connection_noise"] < 0.1


def test_a_stuck_restart_has_no_say(monkeypatch):
    def with_the_second_behind_by(nats):
        def advance(setup, state):
            state = training.advance(setup, state)
            return dataclasses.replace(state, history={"ELBO": [-nats * state.restart]})

        monkeypatch.setattr(fitting, "advance", advance)
        return tw.infer(same_step_chain(40, 3), tw.LATNET(restarts=2, steps=5)).arrays["posterior_modes"]

    close, stuck = with_the_second_behind_by(3), with_the_second_behind_by(30)
    assert not np.allclose(close[:, 0], close[:, 1])
    np.testing.assert_array_equal(stuck, close[:, [0, 0]])


@pytest.mark.parametrize(("error", "z"), list(itertools.product([0.1, 0.05], [0, 2, 3])))
def test_a_relaxed_edges_move_gives_about_the_exact_bayes_factor(error, z):
    """One weight, measured as z times its error."""
    prior, logistic = Prior(special.logit(0.3), 0.5, 0.3, True, False), special.logit((np.arange(100) + 0.5) / 100)

    def loss(point):
        log_odds, mean, log_deviation = point
        gate = special.expit((log_odds + logistic) / 0.5)
        misfit = ((gate * mean - z * error) ** 2 + gate**2 * np.exp(2 * log_deviation)) / (2 * error**2)
        edge_kl = edge_divergence(log_odds, logistic, 0.5, prior)[0]
        return (misfit + edge_kl).mean() + weight_divergence(mean, log_deviation, prior)[0]

    exact = stats.norm.logpdf(z * error, 0, np.hypot(error, 0.3)) - stats.norm.logpdf(z * error, 0, error)
    fitted = optimize.minimize(loss, [0, z * error, -2.5]).x[0]
    assert log_factors(fitted, 0.5, prior) == pytest.approx(exact, abs=0.6)


def test_the_periodic_kernel_finds_its_period_in_the_datas_unit():
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(0, 300, 120))
    values = np.sin(2 * np.pi * times[:, None] / 24 + rng.uniform(0, 6, 3)) + 0.3 * rng.normal(size=(120, 3))
    network = tw.infer(tw.Series([values], times=[times]), tw.LATNET(kernel="periodic", restarts=1, samples=1))
    assert network.diagnostics["hyperparameters"]["period"] == pytest.approx(24, rel=0.03)


def test_separate_fits_in_one_run_are_those_of_single_runs_and_keep_their_columns():
    runs = [same_step_chain(60, 2)[..., None], (same_step_chain(50, 2, seed=1) * [1, -50])[..., None]]
    options = tw.LATNET(pooled=False, steps=40, restarts=2)
    together = options.fit(Problem.of(runs), Run())
    pooled = dataclasses.replace(options, pooled=True)
    alone = [pooled.fit(Problem.of([stats.zscore(run)]), Run()) for run in runs]
    assert list(together.parts) == ["1", "2"] and together.columns.keys() == alone[0].columns.keys()
    for part, expected in zip(together.parts.values(), alone, strict=True):
        np.testing.assert_allclose(part.arrays["posterior_modes"], expected.arrays["posterior_modes"], atol=1e-9)
    np.testing.assert_allclose(together.scores, np.mean([each.scores for each in alone], axis=0))
    np.testing.assert_allclose(together.columns[PROBABILITY], np.mean([each.columns[PROBABILITY] for each in alone], 0))


def test_a_confound_explains_away_a_false_link():
    weights = np.zeros((3, 3))
    weights[0, 1:] = 0.8
    values = latent_network(np.random.default_rng(0), weights, 4, 100)
    problem = Problem.of(list((values / values.std((0, 1)))[..., None]))
    reported = OFF & (np.arange(3) > 0) & (np.arange(3) > 0)[:, None]
    blind = dataclasses.replace(problem, reported=reported, controls=reported)
    predicted = [flags & (np.arange(3) > 0) for flags in problem.predicted]
    controlled = dataclasses.replace(blind, controls=OFF & (np.arange(3) > 0), predicted=predicted)
    false_link, cleared = (
        tw.LATNET(restarts=1, samples=1).fit(each, Run()).scores[reported].sum() for each in (blind, controlled)
    )
    assert cleared < false_link / 3


def test_a_fit_stops_when_the_network_settles():
    network = tw.infer(same_step_chain(60), tw.LATNET(restarts=1, tolerance=0.5))
    assert "settled" in network.status and network.diagnostics["steps"] == [200]


def test_long_recordings_are_cut_into_blocks_that_share_a_kernel():
    (blocks,) = cut_into_blocks([np.arange(1200.0).reshape(600, 2)], [np.arange(600.0)], 200)
    assert blocks.values.shape == (200, 3, 2) and blocks.values[0, 1, 0] == 400


def test_a_nan_stops_the_fit_and_is_reported(monkeypatch):
    calls = iter(range(10**6))

    def diverging(*arguments, **options):
        found = elbo(*arguments, **options)
        return found._replace(by_variational=np.array(found.by_variational) * np.nan) if next(calls) > 150 else found

    monkeypatch.setattr(training, "elbo", diverging)
    with pytest.warns(tw.DataWarning, match=r"\[diverged"):
        network = tw.infer(same_step_chain(80), tw.LATNET(restarts=1))
    assert "diverged" in network.status and network.diagnostics["steps"] == [100]
