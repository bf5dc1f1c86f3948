import array_api_strict
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from planted import same_step_chain
from scipy import integrate, special, stats

import tracewire as tw
from tracewire.methods.latnet import training
from tracewire.methods.latnet.likelihood import Rotated, log_likelihood
from tracewire.methods.latnet.posterior import Noise, Prior, edge_divergence, elbo, sample, weight_divergence
from tracewire.methods.latnet.stability import spectrum_range, stability
from tracewire.methods.latnet.trend import Blocks, cut_into_blocks, kernel_matrix, rotate
from tracewire.systems.generic import latent_network

NODES = 3
OFF = ~np.eye(NODES, dtype=bool)
PRIOR = Prior(-0.7, 0.8, 0.6, OFF, OFF & False)
TIMES = np.array([0, 0.7, 2, 2.5, 5])
KERNEL = np.log([0.8, 1.3, 3.1])


def dense_covariance(xp, network, kernel, connection, observation):
    """The poster's Σ_y, node by node."""
    spread = xp.linalg.inv(xp.eye(len(network)) - network)
    noise = connection * spread @ network @ network.T @ spread.T + observation * xp.eye(len(network))
    return xp.kron(spread @ spread.T, kernel) + xp.kron(noise, xp.eye(len(kernel)))


def jax_kernel(kind, logs):
    variance, length, period = jnp.exp(logs)
    gap = np.abs(TIMES[:, None] - TIMES)
    shape = {
        "rbf": jnp.exp(-(gap**2) / (2 * length**2)),
        "matern": (1 + 3**0.5 * gap / length) * jnp.exp(-(3**0.5) * gap / length),
        "periodic": jnp.exp(-2 * jnp.sin(np.pi * gap / period) ** 2 / length**2),
    }[kind]
    return variance * shape + 1e-5 * np.eye(len(TIMES))


def test_the_likelihood_matches_the_dense_gaussian_on_any_array_library():
    rng = np.random.default_rng(0)
    networks = rng.normal(0, 0.7, (2, NODES, NODES)) * OFF
    blocks = [Blocks(TIMES, rng.normal(size=(5, 2, NODES))), Blocks(TIMES[:3], rng.normal(size=(3, 1, NODES)))]
    groups = [rotate("rbf", KERNEL, each)[0] for each in blocks]
    found = log_likelihood(networks, groups, 0.2, 0.3, with_kernel=True)
    for network, value in zip(networks, found.value, strict=True):
        expected = 0
        for times, values in blocks:
            covariance = dense_covariance(np, network, kernel_matrix("rbf", KERNEL, times)[0], 0.2, 0.3)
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
def test_the_elbos_gradient_matches_automatic_differentiation(kind, size):
    """With `size` 0 every weight is 0, so all eigenvalues of C are equal."""
    rng = np.random.default_rng(1)
    edges, nuisance = rng.normal(0, 0.5, (3, NODES, NODES)), rng.normal(-0.5, 0.3, 2 + NODES)
    edges[1] *= size
    values, temperature = rng.normal(size=(5, 1, NODES)), 0.6
    noise = Noise(rng.logistic(size=(2, NODES, NODES)), size * rng.normal(size=(2, NODES, NODES)))

    def dense(edges, nuisance, logs):
        total, deviation = 0, jnp.exp(edges[2])
        for logistic, normal in zip(*noise, strict=True):
            relaxed = (edges[0] + logistic) / temperature
            network = jax.nn.sigmoid(relaxed) * (edges[1] + deviation * normal) * OFF
            covariance = dense_covariance(jnp, network, jax_kernel(kind, logs), *jnp.exp(nuisance[:2]))
            y = (values[:, 0] * jnp.exp(nuisance[2:])).T.ravel()
            total += jax.scipy.stats.multivariate_normal.logpdf(y, 0 * y, covariance) + 5 * nuisance[2:].sum()
            log_prior = jax.scipy.stats.logistic.logpdf(
                relaxed, PRIOR.log_odds / PRIOR.temperature, 1 / PRIOR.temperature
            )
            total += ((log_prior + stats.logistic.entropy(scale=1 / temperature)) * OFF).sum()
        weights = jnp.log(PRIOR.deviation / deviation) + (deviation**2 + edges[1] ** 2) / (2 * PRIOR.deviation**2) - 0.5
        return total / 2 - (weights * OFF).sum()

    with jax.enable_x64():
        value, expected = jax.jit(jax.value_and_grad(dense, (0, 1, 2)))(edges, nuisance, KERNEL)
    group, slopes = rotate(kind, KERNEL, Blocks(TIMES, values))
    found = elbo(edges, nuisance, [group], noise, temperature, PRIOR, with_kernel=True)
    terms = found.terms
    assert terms["expected log-likelihood"] - terms["edge KL"] - terms["weight KL"] == pytest.approx(float(value))
    for ours, theirs in zip(
        (found.by_edges, found.by_nuisance, np.tensordot(slopes, found.by_kernel[0], 2)), expected, strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-8)


def test_the_kl_terms_match_numerical_integration():
    def divergence(q, p):
        return integrate.quad(lambda x: q.pdf(x) * (q.logpdf(x) - p.logpdf(x)), -60, 60, points=[0])[0]

    quantiles = special.logit((np.arange(200_000) + 0.5) / 200_000)
    prior = stats.logistic(PRIOR.log_odds / PRIOR.temperature, 1 / PRIOR.temperature)
    expected = divergence(stats.logistic(1.2 / 0.5, 1 / 0.5), prior)
    assert edge_divergence(np.array(1.2), quantiles, 0.5, PRIOR)[0].mean() == pytest.approx(expected, rel=1e-3)
    expected = divergence(stats.norm(0.4, 0.2), stats.norm(0, PRIOR.deviation))
    assert weight_divergence(np.array(0.4), np.log(0.2), PRIOR)[0] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(40))
def test_theorems_1_and_2_sampled_networks_are_invertible_and_the_elbo_is_finite(seed):
    rng = np.random.default_rng(seed)
    nodes = rng.integers(2, 12)
    allowed = ~np.eye(nodes, dtype=bool)
    prior = Prior(rng.normal(0, 3), 10 ** rng.uniform(-2, 1), 10 ** rng.uniform(-2, 1), allowed, allowed & False)
    edges = rng.normal(size=(3, nodes, nodes)) * np.array([20, 2, 1])[:, None, None]
    noise, temperature = Noise.drawn(rng, 5, nodes), 10 ** rng.uniform(-3, 1)
    gate, weight = sample(edges, noise, temperature, prior)
    assert (np.linalg.matrix_rank(np.eye(nodes) - gate * weight) == nodes).all()
    group, _ = rotate("rbf", rng.normal(0, 2, 3), Blocks(TIMES, rng.normal(size=(5, 2, nodes))))
    nuisance = np.r_[rng.uniform(-30, 2, 2), np.zeros(nodes)]
    found = elbo(edges, nuisance, [group], noise, temperature, prior, with_kernel=True)
    assert all(np.isfinite(part).all() for part in (list(found.terms.values()), *found[1:]))


def test_theorem_3_diagnostic_matches_the_dense_spectrum():
    kernel = kernel_matrix("rbf", KERNEL, TIMES)[0]
    extremes = np.linalg.eigvalsh(kernel)[[0, -1]]
    network = np.random.default_rng(0).normal(size=(NODES, NODES)) * OFF
    expected = np.linalg.eigvalsh(dense_covariance(np, network, kernel, 0.2, 0.3))[[0, -1]]
    np.testing.assert_allclose(spectrum_range(network, extremes, 0.2, 0.3), expected)
    found = stability(np.stack([0.01 * network, 0.49 * OFF]), extremes, 0.2, 0.3)
    assert found["share_within"] == 0.5
    assert (found["lower_bound"], found["upper_bound"]) == pytest.approx((extremes[0] / 2 + 0.3, 2 * extremes[1] + 0.5))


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
    assert (network.columns["weight_low"] <= network.columns["weight_high"]).all()
    assert network.diagnostics["hyperparameters"]["length_scale"] == pytest.approx(2, rel=0.2)
    history = network.diagnostics["history"]["ELBO"]["restart 1"]
    assert history[-1] > history[0]
    draws = network.draw(4000)
    np.testing.assert_allclose((draws != 0).mean(0), network.columns["probability"], atol=0.03)
    np.testing.assert_allclose(draws.mean(0), network.columns["strength"], atol=0.02)


def test_the_periodic_kernel_finds_its_period_in_the_datas_unit():
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(0, 300, 120))
    values = np.sin(2 * np.pi * times[:, None] / 24 + rng.uniform(0, 6, 3)) + 0.3 * rng.normal(size=(120, 3))
    network = tw.infer(tw.Series([values], times=[times]), tw.LATNET(kernel="periodic", restarts=1))
    assert network.diagnostics["hyperparameters"]["period"] == pytest.approx(24, rel=0.03)


def test_separate_fits_in_one_run_are_those_of_single_runs():
    runs = [same_step_chain(400, 2), same_step_chain(300, 2, seed=1) * [1, -50]]
    network = tw.infer(runs, tw.LATNET(pooled=False))
    assert list(network.parts) == ["1", "2"]
    np.testing.assert_allclose(network.scores, np.mean([part.scores for part in network.parts.values()], axis=0))
    for run, part in zip(runs, network.parts.values(), strict=True):
        np.testing.assert_allclose(part.columns["strength"], tw.infer(run, "latnet").columns["strength"], atol=0.1)


def test_long_recordings_are_cut_into_blocks_that_share_a_kernel():
    (blocks,) = cut_into_blocks([np.arange(1200.0).reshape(600, 2)], [np.arange(600.0)], 200)
    assert blocks.values.shape == (200, 3, 2) and blocks.values[0, 1, 0] == 400


def test_a_nan_stops_the_fit_and_is_reported(monkeypatch):
    calls = iter(range(10**6))

    def spoiled(*arguments, **options):
        found = elbo(*arguments, **options)
        return found._replace(by_edges=found.by_edges * np.nan) if next(calls) > 150 else found

    monkeypatch.setattr(training, "elbo", spoiled)
    with pytest.warns(tw.DataWarning, match="diverged"):
        network = tw.infer(same_step_chain(80), tw.LATNET(restarts=1))
    assert "diverged" in network.status and network.diagnostics["steps"] == [100]
