"""One restart, a round at a time: train, look at held-out chunks, feed the graph back, decide whether to stop."""

import dataclasses
import math
import socket
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
import scipy

from tracewire.methods.restarts import AT_STEP_LIMIT, DIVERGED, TrainingState
from tracewire.methods.vae.chunks import Batch, Chunks
from tracewire.methods.vae.edges import EdgeDistribution
from tracewire.methods.vae.feedback import Feedback
from tracewire.methods.vae.model import Draws, GraphVAE, encode, evaluate, split_weights, train, weight_count
from tracewire.methods.vae.optimisers import Moments
from tracewire.methods.vae.parts import Context
from tracewire.methods.vae.recipes import Composition, Sizes
from tracewire.methods.vae.wiring import Wiring
from tracewire.runtime.arrays import Array, Bool, Float, Floats, Int
from tracewire.runtime.errors import DataError

if TYPE_CHECKING:
    from tracewire.methods.vae import NRI

# A round of the default size takes a second or so, which is what an interrupted run loses.
ROUND_STEPS = 50
# On noisy data the held-out loss is least before the graph has had time to form.
FEWEST_ROUNDS = 4
# Otherwise, on long data, looking would cost more than training.
MOST_HELD_OUT_BATCHES = 16
# Where a restart holds out fewer transitions, some more runs each hold out a part, so that all can test the edges.
ENOUGH_HELD_OUT = 1000
FOLDS = 3
# They need not wait for the graph to form, so each takes at most this share of a restart's steps.
FOLD_STEPS_SHARE = 0.25
STALE = "the held-out loss stopped falling"

Recipe = Callable[[Any, Sizes, np.random.Generator], Composition]


@dataclasses.dataclass(frozen=True)
class VAESetup:
    """What all restarts have in common."""

    recipe: Recipe
    options: "NRI"
    chunks: Chunks
    wiring: Wiring
    required: Bool[Array, "target slot"]
    batch: int
    seed: int
    device: str

    @property
    def held_out_count(self) -> int:
        wanted = round(len(self.chunks.useful) * self.options.held_out)
        return int(np.clip(wanted, 1, MOST_HELD_OUT_BATCHES * self.batch))

    @property
    def folds(self) -> int:
        """None are needed if a restart holds out enough, or if every pair is an edge of some type."""
        has_enough = self.held_out_count * self.chunks.length >= ENOUGH_HELD_OUT
        return 0 if has_enough or not self.options.null_edge else min(FOLDS, len(self.chunks.useful))

    @property
    def round_steps(self) -> int:
        if self.options.epochs:
            return math.ceil((len(self.chunks.useful) - self.held_out_count) / self.batch)
        return min(ROUND_STEPS, self.options.steps)

    @property
    def steps(self) -> int:
        return self.round_steps * self.options.epochs if self.options.epochs else self.options.steps

    def random(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    def compose(self, rng: np.random.Generator) -> Composition:
        nodes, slots = self.wiring.open.shape
        made = self.recipe(self.options, Sizes(nodes, slots, self.chunks.length + 1, self.chunks.features), rng)
        return made._replace(optimiser=dataclasses.replace(made.optimiser, square_decay=self.options.square_decay))

    def start_of(self, state: "VAEState") -> tuple[Composition, Int[Array, "held"], Int[Array, "trained"]]:
        """The starting model, and the chunks held out and trained on. Drawn anew, so the state need not hold them."""
        rng = self.random(state.restart)
        held_out, for_training = np.split(rng.permutation(self.chunks.useful), [self.held_out_count])
        if state.fold is not None:
            held_out = self.random().permutation(self.chunks.useful)[state.fold :: self.folds]
            for_training = np.setdiff1d(self.chunks.useful, held_out)
        return self.compose(rng), held_out, for_training


@dataclasses.dataclass(frozen=True, kw_only=True)
class VAEState(TrainingState):
    """What a restart has learned so far.

    Attributes:
        fold: Which part of the chunks it holds out, if it serves only to test the edges.
        trained: The arrays of the weights and of the optimiser; none before the first round, or after the last.
        logits: On the held-out chunks, as a running mean over rounds.
        chance: Of each edge's types, from those logits.
        best_loss, best_chance, best_by_trajectory: From the round whose held-out prediction was best.
        best_encoder: The arrays of the encoder's weights in that round, if it gives each trajectory a graph.
        predictor, predictor_gates: The arrays of the decoder's weights, and the mean gates, in the round of the least
            held-out loss, however early that was.
        stale_rounds: Since that round, or since the last halving of the step size.
        fed_back: The encoder's graph, once feedback has started.
        anchor, still_rounds: The graph of the last round in which it moved, and the rounds since.
    """

    fold: int | None = None
    trained: list[Floats] = dataclasses.field(default_factory=list)
    logits: Float[Array, "target slot #chunk type"] | None = None
    chance: Float[Array, "target slot type"] | None = None
    best_loss: float | None = None
    best_chance: Float[Array, "target slot type"] | None = None
    best_by_trajectory: Float[Array, "trajectory target slot type"] | None = None
    best_encoder: list[Floats] = dataclasses.field(default_factory=list)
    predictor: list[Floats] = dataclasses.field(default_factory=list)
    predictor_gates: Float[Array, "target slot 1 message"] | None = None
    stale_rounds: int = 0
    halvings: int = 0
    fed_back: Float[Array, "target slot"] | None = None
    anchor: Float[Array, "target slot type"] | None = None
    still_rounds: int = 0


class GraphSurvey(NamedTuple):
    """The model's view of some chunks: the mean of each loss term, and the logits."""

    terms: dict[str, float]
    logits: Float[Array, "target slot #chunk type"]

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(list(self.terms.values())).all() and np.isfinite(self.logits).all())


def _resumed(start: Composition, state: VAEState) -> tuple[GraphVAE, Moments]:
    weights, rest = split_weights(start.model)
    leaves, layout = jax.tree.flatten((weights, start.optimiser.starting_moments(weight_count(weights))))
    # NumPy arrays in the first round as in the later ones, so that it compiles only once.
    weights, moments = jax.tree.unflatten(layout, state.trained or jax.device_get(leaves))
    return eqx.combine(weights, rest), moments


def context_of(setup: VAESetup, state: VAEState, edges: EdgeDistribution) -> Context:
    graph = setup.wiring.open if state.fed_back is None else state.fed_back
    stage = edges.stage(setup.required, state.step / setup.steps)
    return Context(setup.wiring, graph, setup.chunks.step_size, stage)


def _trained_for_a_round(
    setup: VAESetup, state: VAEState, start: Composition, context: Context, chunks: Int[Array, "chunk"]
) -> tuple[GraphVAE, VAEState]:
    model, moments = _resumed(start, state)
    rng = setup.random(state.restart, state.step + 1)
    rate = np.float32(setup.options.learning_rate / 2**state.halvings)
    steps = min(setup.round_steps, setup.steps - state.step)
    walk = setup.chunks.walk(chunks, rng, steps=steps, batch=setup.batch)
    # An epoch can be long, and its batches are all in memory at once: so it goes in stretches.
    for done in range(0, steps, ROUND_STEPS):
        count = min(ROUND_STEPS, steps - done)
        batches = setup.chunks.batch(walk.chunks[done : done + count])
        gumbel = rng.gumbel(size=(count, *setup.wiring.open.shape, setup.batch, model.edges.types))
        seeds = rng.integers(2**31, size=count, dtype=np.int32)
        draws = Draws(gumbel.astype(np.float32), seeds, walk.continues[done : done + count])
        model, moments = train(model, start.optimiser, moments, batches, draws, context, rate)
    trained = jax.device_get(jax.tree.leaves((split_weights(model)[0], moments)))
    return model, dataclasses.replace(state, step=state.step + steps, trained=trained)


def _in_whole_batches(setup: VAESetup, chunks: Int[Array, "chunk"]) -> Iterator[Batch]:
    """The last is filled up with the first chunks, so that one compiled program serves all."""
    return map(setup.chunks.batch, np.resize(chunks, (math.ceil(len(chunks) / setup.batch), setup.batch)))


def _survey(setup: VAESetup, model: GraphVAE, context: Context, chunks: Int[Array, "chunk"]) -> GraphSurvey:
    found = [evaluate(model, batch, context) for batch in _in_whole_batches(setup, chunks)]
    terms, logits = zip(*jax.device_get(found), strict=True)
    means = {name: float(np.mean([each[name] for each in terms])) for name in terms[0]}
    return GraphSurvey(means, np.concatenate(logits, axis=2)[:, :, : len(chunks)])


def _by_trajectory(setup: VAESetup, model: GraphVAE, context: Context) -> Float[Array, "trajectory target slot type"]:
    # Chunks are mixed, since batch normalisation pools a batch.
    order = setup.random().permutation(len(setup.chunks))
    logits = np.concatenate([encode(model, batch.values, context) for batch in _in_whole_batches(setup, order)], axis=2)
    chance = model.edges.final_chance(logits[:, :, : len(order)], setup.required)
    by_chunk = np.moveaxis(chance, 2, 0)
    counts = np.bincount(setup.chunks.trajectory).astype(np.float32)
    total = np.zeros((len(counts), *by_chunk.shape[1:]), np.float32)
    np.add.at(total, setup.chunks.trajectory[order], by_chunk)
    return total / counts[:, None, None, None]


def _with_survey(setup: VAESetup, state: VAEState, edges: EdgeDistribution, survey: GraphSurvey) -> VAEState:
    """One round's graph jitters with its last few batches, so rounds are averaged, the nth counting n times."""
    history = state.history_with(survey.terms)
    logits = survey.logits
    if state.logits is not None:
        rounds = len(history["prediction"])
        logits = state.logits + (logits - state.logits) * 2 / (rounds + 1)
    chance = edges.final_chance(logits, setup.required).mean(2)
    return dataclasses.replace(state, history=history, logits=logits, chance=chance)


def _with_predictor(state: VAEState, model: GraphVAE, context: Context, survey: GraphSurvey) -> VAEState:
    if survey.terms["prediction"] > min(state.history["prediction"]):
        return state
    chance = scipy.special.softmax(survey.logits + context.stage.log_prior, axis=-1).mean(2, keepdims=True)
    weights = jax.device_get(jax.tree.leaves(split_weights(model)[0].decoder))
    return dataclasses.replace(state, predictor=weights, predictor_gates=np.asarray(model.edges.gates(chance)))


def _with_folds_stop(setup: VAESetup, state: VAEState) -> VAEState:
    losses = state.history["prediction"]
    if losses[-1] > min(losses):
        return dataclasses.replace(state, status=STALE)
    return dataclasses.replace(state, status=AT_STEP_LIMIT) if state.step >= FOLD_STEPS_SHARE * setup.steps else state


def _with_best(setup: VAESetup, state: VAEState, model: GraphVAE, context: Context) -> VAEState:
    losses = state.history["prediction"]
    if len(losses) > FEWEST_ROUNDS and state.best_loss is not None and losses[-1] >= state.best_loss:
        return dataclasses.replace(state, stale_rounds=state.stale_rounds + 1)
    state = dataclasses.replace(state, best_loss=losses[-1], best_chance=state.chance, stale_rounds=0)
    if setup.options.graph == "shared":
        return state
    encoder = jax.device_get(jax.tree.leaves(split_weights(model)[0].encoder))
    return dataclasses.replace(state, best_by_trajectory=_by_trajectory(setup, model, context), best_encoder=encoder)


def _with_settling(
    setup: VAESetup, state: VAEState, chance: Float[Array, "target slot type"], tolerance: float
) -> VAEState:
    """`chance` is this round's own: a running mean would slow down whatever happened.

    It is held against the graph that last moved, and not the round before, so that a slow drift adds up.
    """
    if state.anchor is None or ((chance - state.anchor)[setup.wiring.open > 0] ** 2).mean() >= tolerance:
        return dataclasses.replace(state, anchor=chance, still_rounds=0)
    if state.still_rounds + 1 < setup.options.patience:
        return dataclasses.replace(state, still_rounds=state.still_rounds + 1)
    return dataclasses.replace(state, status="the graph settled")


def _with_feedback(setup: VAESetup, state: VAEState, edges: EdgeDistribution, feedback: Feedback) -> VAEState:
    assert state.chance is not None
    is_open = setup.wiring.open
    graph = feedback.rule(edges.adjacency(state.chance) * is_open, is_open)
    return dataclasses.replace(state, fed_back=graph.astype(np.float32))


def _with_halving(options: "NRI", state: VAEState) -> VAEState:
    if state.stale_rounds < options.patience:
        return state
    if state.halvings == options.halvings:
        return dataclasses.replace(state, status=STALE)
    return dataclasses.replace(state, stale_rounds=0, halvings=state.halvings + 1)


def _round(setup: VAESetup, before: VAEState) -> VAEState:
    start, held_out, for_training = setup.start_of(before)
    context = context_of(setup, before, start.model.edges)

    model, state = _trained_for_a_round(setup, before, start, context, for_training)
    survey = _survey(setup, model, context, held_out)
    if not survey.is_finite:
        return dataclasses.replace(state, status=DIVERGED)
    state = _with_survey(setup, state, model.edges, survey)
    state = _with_predictor(state, model, context, survey)
    if state.fold is not None:
        return _with_folds_stop(setup, state)
    state = _with_best(setup, state, model, context)
    if start.feedback and state.step >= start.feedback.warm_up * setup.steps:
        state = _with_feedback(setup, state, model.edges, start.feedback)
        own_chance = model.edges.final_chance(survey.logits, setup.required).mean(2)
        state = _with_settling(setup, state, own_chance, start.feedback.tolerance)
    state = _with_halving(setup.options, state)
    if state.status is None and state.step >= setup.steps:
        return dataclasses.replace(state, status=AT_STEP_LIMIT)
    return state


def _device(kind: str) -> jax.Device:
    """Looked for where the training runs, which on a cluster is not where it was asked for."""
    try:
        return jax.devices(kind)[0]
    except RuntimeError as error:
        raise DataError(
            f'JAX has no "{kind}" device on {socket.gethostname()}; install its build for it there, or use cpu'
        ) from error


def advance(setup: VAESetup, state: VAEState) -> VAEState:
    with jax.default_device(_device(setup.device)):
        state = _round(setup, state)
    return dataclasses.replace(state, trained=[]) if state.status else state
