"""A VAE whose latent variable is a graph, made of parts; and its compiled uses: to train, evaluate and encode."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from tracewire.methods.vae.chunks import Batch
from tracewire.methods.vae.edges import EdgeDistribution
from tracewire.methods.vae.optimisers import Levels, Moments, Optimiser, Point
from tracewire.methods.vae.parts import (
    Constraint,
    Context,
    Decoder,
    Encoder,
    Forward,
    Level,
    Logits,
    LossTerm,
    Memory,
    RememberingTerm,
    Untrained,
)
from tracewire.runtime.arrays import Bool, Float, Int

Memories = dict[str, Memory]
Carried = tuple[Point, Moments, Memories]


class Draws(NamedTuple):
    """What is drawn for one training step: noise for the edges, a seed for dropout, and `Walk.continues`."""

    gumbel: Float[Any, "target slot chunk type"]
    seed: Int[Any, ""]
    continues: Bool[Any, "chunk"] = None


class GraphVAE(eqx.Module):
    """The terms come first, so that the flattened weights are ψ and then θ.

    Attributes:
        shares_penalties: The KL term and the regularisers are in the upper loss, as well as in the lower.
    """

    terms: tuple[LossTerm, ...]
    encoder: Encoder
    constraints: tuple[Constraint, ...]
    edges: EdgeDistribution
    decoder: Decoder
    shares_penalties: bool = False

    @property
    def remembering(self) -> list[RememberingTerm]:
        return [term for term in self.terms if isinstance(term, RememberingTerm)]

    def with_terms(self, *terms: LossTerm) -> "GraphVAE":
        return dataclasses.replace(self, terms=(*self.terms, *terms))

    def logits(self, values: Float[Any, "node chunk time feature"], context: Context, key: Array) -> Logits:
        logits = self.encoder(values, context, key)
        for constraint in self.constraints:
            logits = constraint(logits, context.wiring)
        return logits

    def __call__(self, batch: Batch, context: Context, gumbel: Array | None, key: Array) -> Forward:
        """Without `gumbel` no graph is sampled: each edge is on as far as it is likely."""
        encoder_key, decoder_key = jax.random.split(key)
        values = batch.values
        logits = self.logits(values, context, encoder_key)
        log_chance = self.edges.log_chance(logits, context.stage)
        chance = jnp.exp(log_chance)
        graph = chance if gumbel is None else self.edges.sample(log_chance, gumbel, context.stage)
        prediction = self.decoder(batch, self.edges.gates(graph), context, decoder_key)
        adjacency = self.edges.adjacency(chance) * context.wiring.open[..., None]
        return Forward(batch, values, logits, log_chance, adjacency, prediction)

    def losses(
        self, batch: Batch, context: Context, draws: Draws, memories: Memories | None = None
    ) -> tuple[Levels, Memories]:
        """The upper loss and the lower; and the memories to carry into the next chunks."""
        forward = self(batch, context, draws.gumbel, jax.random.key(draws.seed))._replace(memories=memories)
        totals: dict[Level, Array] = {"upper": jnp.zeros(()), "lower": jnp.zeros(())}
        for term in self.terms:
            weighted = term.weighted(forward, context)
            if "lower" in term.levels:
                totals["lower"] += weighted
            if "upper" in term.levels and (self.shares_penalties or "lower" not in term.levels):
                totals["upper"] += weighted
        carried = {term.name: term.memory_after(forward) for term in self.remembering}
        return (totals["upper"], totals["lower"]), carried


def split_weights(model: GraphVAE) -> tuple[GraphVAE, GraphVAE]:
    """What is trained, and the rest; `equinox.combine` joins them."""
    return eqx.partition(model, eqx.is_inexact_array, is_leaf=lambda part: isinstance(part, Untrained))


def weight_count(weights: Any) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(weights))


@eqx.filter_jit
def train(
    model: GraphVAE, optimiser: Optimiser, moments: Moments, batches: Batch, draws: Draws, context: Context, rate: Any
) -> tuple[GraphVAE, Moments]:
    """One step of the optimiser for each of a stack of batches."""
    weights, rest = split_weights(model)
    start, unravel = ravel_pytree(weights)

    first_batch = jax.tree.map(lambda stack: stack[0], batches)
    at_rest = {term.name: term.at_rest(first_batch) for term in model.remembering}

    def step(state: Carried, inputs: tuple[Batch, Draws]) -> tuple[Carried, None]:
        (point, moments, memories), (batch, step_draws) = state, inputs
        memories = {name: jnp.where(step_draws.continues[:, None], memories[name], at_rest[name]) for name in at_rest}

        def losses(at: Point) -> tuple[Levels, Memories]:
            return eqx.combine(unravel(at), rest).losses(batch, context, step_draws, memories)

        return optimiser.step(losses, point, moments, rate, weight_count(weights.terms)), None

    (end, moments, _), _ = jax.lax.scan(step, (start, moments, at_rest), (batches, draws))
    return eqx.combine(unravel(end), rest), moments


@eqx.filter_jit
def evaluate(model: GraphVAE, batch: Batch, context: Context) -> tuple[dict[str, Float[Array, ""]], Logits]:
    """The unweighted terms and the logits, with nothing sampled or dropped."""
    forward = eqx.nn.inference_mode(model)(batch, context, None, jax.random.key(0))
    return {term.name: term(forward, context) for term in model.terms}, forward.logits


@eqx.filter_jit
def encode(model: GraphVAE, values: Float[Any, "node chunk time feature"], context: Context) -> Logits:
    """The logits alone, which cost a small part of what the decoder does."""
    return eqx.nn.inference_mode(model).logits(values, context, jax.random.key(0))
