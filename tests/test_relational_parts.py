"""Each part of the graph VAEs, checked against its formula. Nothing here is trained."""

import dataclasses
import itertools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from planted import lagged_chain
from scipy import special, stats

import tracewire as tw
from tracewire.methods.base import Problem
from tracewire.methods.vae import encoder, feedback, fitting, terms, training
from tracewire.methods.vae.chunks import Chunks
from tracewire.methods.vae.decoder import value_and_speeds
from tracewire.methods.vae.edges import AllActive, WithNullEdge
from tracewire.methods.vae.model import Draws, split_weights, weight_count
from tracewire.methods.vae.optimisers import BOME, LowerLevel, SumOfLevels
from tracewire.methods.vae.parts import Forward, Prediction
from tracewire.methods.vae.wiring import Wiring
from tracewire.runtime.run import Run

SMALL = {"width": 4, "chunk": 5, "batch": 2}


def composed(options, nodes=3):
    """A method's composition, with a batch and a context to call its parts on."""
    problem = Problem.of([lagged_chain(200, nodes)[..., None]])
    setup, _ = fitting.set_up(options._recipe(), options, problem, Run())
    composition = setup.compose(np.random.default_rng(0))
    context = training.context_of(setup, training.VAEState(restart=0), composition.model.edges)
    return composition, setup.chunks.batch(np.arange(2)), context


@eqx.filter_jit
def call(part, *arguments):
    """One compiled program is quicker than one for each operation."""
    return part(*arguments)


def test_each_method_is_made_of_its_papers_parts():
    nri, isidg, rcsi = (composed(kind(**SMALL))[0] for kind in (tw.NRI, tw.ISIDG, tw.RCSI))
    weights = {"prediction": 1, "kl": 0.1, "smoothness": 0.02, "connectedness": 0.005, "sparsity": 0.01}
    assert [term.name for term in nri.model.terms] == ["prediction", "kl"]
    assert {term.name: term.weight for term in isidg.model.terms} == weights
    assert {term.name: term.weight for term in rcsi.model.terms} == weights | {"kl": 0.3, "reservoir": 12}
    assert nri.feedback is None and isidg.feedback.rule is rcsi.feedback.rule is feedback.blend
    assert nri.model.encoder.aggregate is encoder.mean_of_incoming
    assert isidg.model.encoder.aggregate is encoder.mean_of_incoming_and_own
    assert nri.optimiser == isidg.optimiser == LowerLevel()
    assert composed(tw.RCSI(**SMALL, barrier="none"))[0].optimiser == SumOfLevels()
    assert composed(tw.RCSI(**SMALL, barrier="value", inner_steps=2))[0].optimiser == BOME("value", 0.5, 2, False)


def test_neither_the_reservoir_nor_an_option_is_among_the_weights():
    def count(options):
        return weight_count(split_weights(composed(options)[0].model)[0])

    readout = 3 * 20 + 1
    assert count(tw.RCSI(**SMALL, kl_weight=np.float64(0.2))) == count(tw.ISIDG(**SMALL)) + readout


@pytest.mark.parametrize(
    ("steps", "features", "given", "seen"),
    [(400, 1, None, 3), (15_000, 1, None, 5), (10**5, 1, None, 8), (10**5, 4, None, 3), (400, 1, 6, 6)],
)
def test_the_decoder_sees_further_back_with_more_data_and_fewer_features(steps, features, given, seen):
    options = tw.NRI(**SMALL, history=given)
    problem = Problem.of([np.random.default_rng(0).normal(size=(steps, 2, features))])
    setup, _ = fitting.set_up(options._recipe(), options, problem, Run())
    assert setup.chunks.batch(np.arange(2)).recent.shape[-1] == seen * features


def test_older_differences_fade():
    ramp = np.float32(1 - np.arange(5) / 2).reshape(1, 1, 1, -1)
    inputs = value_and_speeds(ramp, np.full((1, 1, 1, 1), 0.5))
    np.testing.assert_allclose(np.ravel(inputs), [1, 1, 1, 4 / 9, 1 / 4], rtol=1e-6)


@pytest.mark.parametrize("barrier", ["gradient", "value"])
def test_bome_solves_a_bilevel_problem_with_a_known_solution(barrier):
    # The lower level forces θ = ψ, so the upper is least at ψ = 2, between its own wishes of 1 and 3.
    def both(point):
        psi, theta = point
        return jnp.stack([(psi - 1) ** 2 + (theta - 3) ** 2, (theta - psi) ** 2]), None

    def step(_, point):
        return point - 0.01 * BOME(barrier, 0.5, 10, lower_uses_psi=True).direction(both, point, 0.3, 1)[0]

    np.testing.assert_allclose(jax.lax.fori_loop(0, 4000, step, np.array([-1.0, 5.0])), [2, 2], atol=0.03)


@pytest.mark.parametrize(
    ("optimiser", "theta", "expected"),
    [
        (LowerLevel(), 1, [0, 2]),
        (SumOfLevels(), 1, [3, 1]),
        # Along θ the upper gradient is −1, and the lower 2. The barrier wants η times the lower.
        (BOME("gradient", 0.5, 1, False), 1, [3, 1]),
        (BOME("gradient", 0.5, 1, False), 0, [3, -1]),
        # One clipped step of 0.1 finds q̂ = 1 − 0.81, and the direction must make it fall at ηq̂.
        (BOME("value", 0.5, 1, False), 1, [3, 0.5 * 0.19 / 2]),
    ],
)
def test_each_optimisers_direction(optimiser, theta, expected):
    def both(point):
        return jnp.stack([3 * point[0] - point[1], point[1] ** 2]), point[1] + 7

    direction, by_product = call(optimiser.direction, both, np.float32([0, theta]), 0.1, 1)
    np.testing.assert_allclose(direction, expected, atol=1e-6)
    assert by_product == theta + 7


@pytest.mark.parametrize("candidates", [None, 2])
def test_split_message_passing_matches_building_every_pair(candidates):
    composition, batch, context = composed(tw.NRI(**SMALL, candidates=candidates, identity=False), nodes=5)
    decoder, wiring = composition.model.decoder, context.wiring
    gates = np.random.default_rng(0).random((*wiring.open.shape, 2, 1)).astype(np.float32)
    own, first, merge = (np.asarray(each.shared) for each in (decoder.own, decoder.messages[0].halves, *decoder.merges))
    weights, bias = np.vstack(np.hsplit(first[:-1], 2)), sum(np.split(first[-1], 2))
    expected = batch.recent @ own[:-1] + own[-1] + merge[-1]
    for target, slot in np.argwhere(wiring.open):
        source = slot if wiring.senders is None else wiring.senders[target, slot]
        pair = np.concatenate([batch.recent[source], batch.recent[target]], axis=-1)
        expected[target] += gates[target, slot, :, None] * (np.maximum(pair @ weights + bias, 0) @ merge[:-1])
    assert wiring.open.sum() == 5 * (candidates or 4)
    np.testing.assert_allclose(call(decoder.represent, batch.recent, gates, wiring), expected, atol=1e-4)


def test_the_papers_decoder_matches_equations_5_and_6_pair_by_pair():
    composition, batch, context = composed(tw.NRI(**SMALL, decoder="paper", history=1, identity=False))
    rng = np.random.default_rng(0)
    weights, rest = split_weights(composition.model.decoder)
    decoder = eqx.combine(jax.tree.map(lambda each: rng.normal(size=each.shape).astype(np.float32), weights), rest)
    gates, v = rng.random((3, 3, 2, 1)).astype(np.float32), batch.recent

    def linear(layer, values):
        if hasattr(layer, "shared"):
            return values @ layer.shared[:-1] + layer.shared[-1]
        return values @ layer.weight + layer.bias

    def mlp(layers, values):
        for layer in layers:
            values = np.maximum(linear(layer, values), 0)
        return values

    def f_e(source, target):
        first, second = decoder.messages[0]
        joined = linear(first.halves, source)[..., :4] + linear(first.halves, target)[..., 4:]
        return mlp([second], np.maximum(joined, 0))

    sums = [sum(gates[j, i, :, None] * f_e(v[i], v[j]) for i in range(3) if i != j) for j in range(3)]
    u = linear(decoder.own, v) + mlp(decoder.gathered, np.stack(sums))
    found = call(decoder, batch, gates, context, jax.random.key(0))
    np.testing.assert_allclose(found.representation, u, atol=1e-4)
    np.testing.assert_allclose(found.following, v + linear(decoder.out, mlp(decoder.hidden, u)), atol=1e-3)


def test_a_rollout_goes_on_from_its_own_predictions_but_for_imposed_values():
    composition, batch, context = composed(tw.NRI(**SMALL, rollout=2))
    batch.imposed[0] = True
    decoder, given = composition.model.decoder, (np.ones((3, 3, 2, 1), np.float32), context, jax.random.key(0))
    found, observed = call(lambda: (decoder(batch, *given), decoder.one_step(batch.recent, *given)))
    np.testing.assert_allclose(found.representation, observed.representation, atol=1e-5)
    start, following = np.asarray(found.start), np.asarray(found.following)
    np.testing.assert_array_equal(start[:, :, ::2], batch.recent[:, :, ::2, :1])
    np.testing.assert_array_equal(start[1:, :, 1::2], following[1:, :, ::2])
    np.testing.assert_array_equal(start[0, :, 1::2], batch.following[0, :, ::2])


def test_dropout_acts_in_training_and_not_in_evaluation():
    model = composed(tw.NRI(**SMALL, dropout=0.5))[0].model
    block, values, key = model.encoder.blocks[0], np.random.default_rng(0).normal(size=(20, 4)), jax.random.key(0)
    without = call(composed(tw.NRI(**SMALL))[0].model.encoder.blocks[0], values, key)
    assert model.decoder.dropout.p == 0.5 and not np.allclose(call(block, values, key), without)
    np.testing.assert_array_equal(call(eqx.nn.inference_mode(block), values, key), without)


def test_the_loss_terms_match_their_formulas():
    composition, batch, context = composed(tw.RCSI(**SMALL, cells=1))
    rng, is_open = np.random.default_rng(0), context.wiring.open
    batch.counted[0, 0, 1] = 0
    counted, errors = batch.counted > 0, rng.normal(size=batch.following.shape)
    graph, values, signals = rng.uniform(0.1, 0.9, (3, 3)), rng.normal(size=(3, 4)), rng.normal(size=(3, 2, 4, 4))
    chance = np.stack([1 - graph, graph], axis=-1)[:, :, None]
    graph = graph * is_open
    prediction = Prediction(batch.following + errors, batch.recent[..., :1], signals)
    kept = {"reservoir": rng.uniform(-1, 1, (3, 2, 20)).astype(np.float32)}
    forward = Forward(batch, values[:, None, None], None, np.log(chance), graph[..., None], prediction, kept)
    (student, kl, smoothness, connectedness, sparsity, reservoir, gaussian), memory = call(
        lambda every, forward: ([term(forward, context) for term in every], every[-2].memory_after(forward)),
        (*composition.model.terms, terms.GaussianError(1.0, variance=0.3)),
        forward,
    )

    def negative_log_density(distribution, errors, scale):
        return (distribution.logpdf(0) - distribution.logpdf(errors / scale))[counted].sum() / 6

    assert gaussian == pytest.approx(negative_log_density(stats.norm, errors, 0.3**0.5), rel=1e-5)
    in_steps = errors / context.step_size
    scale = np.sqrt(np.abs(in_steps).mean((1, 2), keepdims=True, where=counted) ** 2 + 1e-3)
    expected = negative_log_density(stats.t(4), in_steps, scale) + (np.log(scale) * counted).sum() / 6
    assert student == pytest.approx(expected, rel=1e-5)
    assert kl == pytest.approx(special.rel_entr(chance, np.exp(context.stage.log_prior))[is_open > 0].sum() / 3, 1e-5)
    laplacian = np.diag((graph + graph.T).sum(1)) - graph - graph.T
    assert smoothness == pytest.approx(np.trace(values.T @ laplacian @ values) / 9, rel=1e-5)
    assert connectedness == pytest.approx(-np.log(graph.sum(1)).mean(), abs=1e-4)
    assert sparsity == pytest.approx(np.linalg.norm(graph) ** 2 / 9, rel=1e-5)

    term = composition.model.terms[-1]
    (cell,), states = term.cells.value, [kept["reservoir"]]
    leaks = 10 ** -np.linspace(0, 1, 20)
    for time in range(4):
        driven = np.tanh(signals[:, :, time] @ cell.input + states[-1] @ cell.recurrent)
        states.append((1 - leaks) * states[-1] + leaks * driven)
    np.testing.assert_allclose(memory, states[-1], atol=1e-5)
    change = (batch.following - batch.recent[..., :1]) / context.step_size
    missed = np.stack(states[1:], axis=2) @ np.asarray(term.readout.weight) - change
    assert reservoir == pytest.approx(np.sqrt((missed**2).mean((1, 2), where=counted) + 1e-3).mean(), rel=1e-5)


def test_the_penalties_are_in_the_lower_loss_and_only_if_asked_in_the_upper():
    composition, batch, context = composed(tw.RCSI(**SMALL, cells=1))
    context = context._replace(stage=context.stage._replace(kl_share=np.float32(0.5)))
    draws = Draws(np.ones((3, 3, 2, 2), np.float32), np.int32(0))

    def both(model):
        forward = model(batch, context, draws.gumbel, jax.random.key(0))
        variants = model, dataclasses.replace(model, shares_penalties=True)
        losses = [each.losses(batch, context, draws)[0] for each in variants]
        return losses, {term.name: term(forward, context) for term in model.terms}

    # Away from the prior, so that the KL term is not 0.
    model = eqx.tree_at(
        lambda model: model.constraints[0].free, composition.model, np.eye(3, 2)[:, None] * np.ones((3, 1, 1, 1))
    )
    losses, each = jax.device_get(call(both, model))
    common = 0.15 * each["kl"] + 0.02 * each["smoothness"] + 0.005 * each["connectedness"] + 0.01 * each["sparsity"]
    upper, lower = 12 * each["reservoir"], each["prediction"] + common
    np.testing.assert_allclose(losses, [[upper, lower], [upper + common, lower]], rtol=1e-5)


def test_under_the_papers_preset_the_reservoir_pulls_on_the_edges_about_as_hard_as_the_prediction():
    options = tw.RCSI.preset("paper", **SMALL | {"width": 16}, rollout=1, cells=1, dropout=0)
    composition, batch, context = composed(options)
    prediction, *_, reservoir = composition.model.terms
    assert composition.model.shares_penalties and 0.95 < np.abs(reservoir.cells.value[0].input).max() <= 1

    def both(gates):
        found = composition.model.decoder(batch, gates, context, jax.random.key(0))
        forward = Forward(batch, None, None, None, None, found)
        return [term.weighted(forward, context) for term in (prediction, reservoir)]

    pulls = [np.linalg.norm(each) for each in call(jax.jacrev(both), np.full((3, 3, 2, 1), 0.5, np.float32))]
    assert 0.1 < pulls[1] / pulls[0] < 10


def test_the_encoder_gathers_along_its_graph_and_the_gin_keeps_the_node():
    rng = np.random.default_rng(0)
    pairs, nodes, graph = rng.normal(size=(3, 3, 2, 4)), rng.normal(size=(3, 2, 4)), rng.random((3, 3))
    context = composed(tw.NRI(**SMALL))[2]._replace(graph=graph)
    expected = np.stack([np.average(pairs[target], axis=0, weights=graph[target]) for target in range(3)])
    np.testing.assert_allclose(call(encoder.mean_of_incoming, pairs, nodes, context), expected, atol=1e-5)
    np.testing.assert_allclose(
        call(encoder.mean_of_incoming_and_own, pairs, nodes, context), expected + nodes, atol=1e-5
    )


@pytest.mark.parametrize("sparse", [False, True])
def test_symmetry_ties_each_edge_to_its_opposite_if_it_has_one(sparse):
    edges = np.array([[0, 1, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]], bool)
    wiring, matrix = Wiring.of(edges, sparse=sparse), np.arange(16.0).reshape(4, 4)
    expected = np.where(edges.T, (matrix + matrix.T) / 2, matrix)
    is_open = wiring.open > 0
    assert is_open.sum() == edges.sum() and edges[wiring.pairs][is_open].all()
    found = encoder.Symmetric()(matrix[wiring.pairs], wiring)
    np.testing.assert_array_equal(found[is_open], expected[wiring.pairs][is_open])


def test_the_prior_falls_to_its_value_and_a_required_edge_is_certain():
    edges, required = WithNullEdge(types=3, temperature=0.5, annealing=0.6, prior=0.1), np.array([[False, True]])
    start, end = (np.exp(edges.stage(required, progress).log_prior[0, :, 0]) for progress in (0, 0.6))
    assert edges.adjacency(start[0]) == pytest.approx(0.82, abs=0.005)
    np.testing.assert_allclose(end, [[0.9, 0.05, 0.05], [0, 0.5, 0.5]], atol=1e-6)
    assert AllActive(3, 0.5, 0.6).stage(required, 0.3).noise_share == pytest.approx(0.25)


def test_cold_samples_take_each_type_as_often_as_its_chance():
    edges, chance = AllActive(types=3, temperature=0.01, annealing=0), [0.2, 0.3, 0.5]
    gumbel = np.random.default_rng(0).gumbel(size=(5000, 3))
    samples = np.asarray(call(edges.sample, np.log(chance), gumbel, edges.stage(np.zeros((1, 1), bool), 0)))
    np.testing.assert_allclose((samples > 0.9).mean(0), chance, atol=0.025)


def test_restarts_are_relabelled_before_they_are_averaged():
    graph = np.random.default_rng(0).dirichlet([1, 1, 1], (4, 4))
    every_order = [graph[..., order] for order in itertools.permutations(range(3))]
    np.testing.assert_allclose(fitting.mean_over_restarts(AllActive(3, 0.5, 0), every_order, every_order), graph)
    # The null edge is never taken for another type.
    found = fitting.mean_over_restarts(WithNullEdge(3, 0.5, 0, 0.1), every_order, every_order)
    np.testing.assert_allclose(found[..., 0], 1 / 3)


def test_nodes_that_are_swapped_together_never_meet_in_a_prediction():
    edges = (np.random.default_rng(0).random((40, 40)) < 0.08) & ~np.eye(40, dtype=bool)
    colours = Wiring.of(edges, sparse=True).colours()
    assert colours.max() < 20
    for is_read in (edges | np.eye(40, dtype=bool)).T:
        assert len(set(colours[is_read])) == is_read.sum()


def test_a_step_of_adam_in_the_decoders_last_layer_moves_a_prediction_less_where_gates_can_shut():
    def moved(**options):
        decoder = composed(tw.NRI(**SMALL, identity=False, **options))[0].model.decoder
        # Adam's first step moves each weight by the step size, whatever its gradient. The last row is the bias.
        shaken = eqx.tree_at(lambda each: each.out.shared, decoder, np.add(decoder.out.shared, [[0]] * 4 + [[5e-3]]))
        inputs = np.ones((3, 2, 4, 3), np.float32), np.ones((3, 2, 4, 4), np.float32), jax.random.key(0)
        return np.subtract(*(call(type(decoder).change, each, *inputs) for each in (shaken, decoder)))

    np.testing.assert_allclose(moved(), 0.3 * 5e-3, rtol=0.01)
    np.testing.assert_allclose(moved(null_edge=False), 5e-3, rtol=0.01)


def test_the_papers_preset_has_the_cell_and_the_adam_of_its_appendix():
    paper, usual = (composed(options)[0] for options in (tw.RCSI.preset("paper", **SMALL), tw.RCSI(**SMALL)))
    for cell in paper.model.terms[-1].cells.value:
        assert set((cell.input != 0).sum(1)) == set((cell.recurrent != 0).sum(0)) == {10}
        assert np.abs(np.linalg.eigvals(cell.recurrent)).max() == pytest.approx(0.99, rel=1e-4)
        assert 0.7 < np.abs(cell.bias).max() <= 1 and 0.8 < np.abs(cell.input).max() <= 1
    assert all(cell.input.all() and not cell.bias.any() for cell in usual.model.terms[-1].cells.value)
    for optimiser, decay in ((paper.optimiser, 0.999), (usual.optimiser, 0.99)):
        step = LowerLevel(square_decay=optimiser.square_decay).step
        _, moments, _ = call(step, lambda at: (at, None), np.ones(2, np.float32), optimiser.starting_moments(2), 0.1, 0)
        assert moments.nu[1] == pytest.approx(1 - decay, rel=1e-3)


def test_feedback_blends_or_cuts_at_the_largest_gap():
    graph, is_open = np.array([[0, 0.1, 0.9], [0.2, 0, 0.7], [0.3, 0.1, 0]]), 1 - np.eye(3)
    np.testing.assert_array_equal(feedback.cut_at_largest_gap(graph, is_open), graph > 0.5)
    np.testing.assert_allclose(feedback.blend(graph, is_open)[0], [0, 0.37, 0.93])


def test_a_recording_has_a_say_in_a_targets_parents_only_where_it_is_predicted():
    predicted = [np.array([[1, 1, 0]] * 4, bool), np.array([[1, 0, 0]] * 9, bool)]
    problem = dataclasses.replace(Problem.of([np.zeros((4, 3, 1)), np.zeros((9, 3, 1))]), predicted=predicted)
    np.testing.assert_array_equal(fitting._say_of_recordings(problem), [[0.5, 1, 0.5], [0.5, 0, 0.5]])


def test_chunks_count_each_observed_and_predicted_transition_once():
    rng = np.random.default_rng(0)
    runs = [rng.normal(size=(length, 2, 1)) for length in (150, 2, 23)]
    runs[0][40, 1] = np.nan
    predicted = [rng.random(run.shape[:2]) < 0.8 for run in runs]
    predicted[0][100:] = False
    problem = dataclasses.replace(Problem.of(runs), predicted=predicted)
    chunks = Chunks(problem, steps=6, history=2, rollout=2, unit_range=False)
    batch = chunks.batch(chunks.useful)
    assert batch.counted.any((0, 2, 3)).all() and len(chunks.useful) < len(chunks)
    for node in range(2):
        changes = np.concatenate(
            [np.diff(run[:, node, 0])[flags[1:, node]] for run, flags in zip(runs, predicted, strict=True)]
        )
        expected = changes[np.isfinite(changes)]
        found = (batch.following - batch.recent[..., :1])[node][batch.counted[node] > 0]
        np.testing.assert_allclose(
            found / chunks.step_size[node].item(), expected / np.mean(expected**2) ** 0.5, atol=1e-5
        )


def test_a_walk_visits_each_chunk_once_a_pass_and_continues_only_along_a_trajectory():
    rng = np.random.default_rng(0)
    problem = Problem.of([rng.normal(size=(length, 2, 1)) for length in (41, 6, 23, 50)])
    chunks = Chunks(problem, steps=6, history=1, rollout=1, unit_range=False)
    among = rng.permutation(len(chunks))[:20]
    walk = chunks.walk(among, rng, steps=5, batch=4)
    assert sorted(walk.chunks.ravel()) == sorted(among)
    adjoins = chunks.first[walk.chunks[1:]] == chunks.last[walk.chunks[:-1]] + 1
    np.testing.assert_array_equal(walk.continues[1:], adjoins)
    assert 0.5 < adjoins.mean() < 1


def test_an_input_has_the_step_size_of_its_own_changes():
    values = np.random.default_rng(0).normal(size=(100, 2, 1))
    problem = dataclasses.replace(Problem.of([values]), predicted=[np.tile([False, True], (100, 1))])
    chunks = Chunks(problem, steps=6, history=2, rollout=2, unit_range=False)
    np.testing.assert_allclose(chunks.step_size.ravel(), np.mean(np.diff(values[..., 0].T) ** 2, 1) ** 0.5, rtol=1e-6)
