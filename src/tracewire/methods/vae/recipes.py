"""Each method as a composition of parts. Only here do the options choose among them.

In the symbols of docs/methods/rcsi.md: `encoder.py` gives ℓ; `edges.py` p, q and z; `decoder.py` u and x̂; `terms.py`
L_p, L_KL, R and the reservoir; `feedback.py` G; `model.py` J_UL and J_LL; and `optimisers.py` d and λ.

A new method is a function here that returns a `Composition`, and a class of options whose `_recipe` names it. Each part
is an Equinox module of `parts.py`, whose arrays are trained unless they are wrapped in `Untrained`.
"""

import dataclasses
import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from tracewire.methods.echo import draw_cells
from tracewire.methods.vae import encoder, terms
from tracewire.methods.vae.decoder import MLPDecoder, PaperDecoder
from tracewire.methods.vae.edges import AllActive, EdgeDistribution, WithNullEdge
from tracewire.methods.vae.feedback import Feedback, blend, cut_at_largest_gap
from tracewire.methods.vae.layers import Linear, drawn
from tracewire.methods.vae.model import GraphVAE
from tracewire.methods.vae.optimisers import BOME, LowerLevel, Optimiser, SumOfLevels
from tracewire.methods.vae.parts import Constraint, Decoder, Encoder, LossTerm, Untrained

if TYPE_CHECKING:
    from tracewire.methods.vae import ISIDG, NRI, RCSI

# The reservoir, like the decoder, starts by predicting about no change.
READOUT_GAIN = 0.1
# Adam shakes each weight by about a step size, however small the error. In the decoder's last layer that goes straight
# into the prediction, where it can hide a weak force until the falling prior has shut its gates.
QUIET_OUTPUT_SCALE = 0.3


class Sizes(NamedTuple):
    """What the data fix. `steps` counts the values in a chunk."""

    nodes: int
    slots: int
    steps: int
    features: int


class Composition(NamedTuple):
    """A method, with its starting weights."""

    model: GraphVAE
    optimiser: Optimiser
    feedback: Feedback | None = None


def edges_of(options: "NRI") -> EdgeDistribution:
    if options.null_edge:
        return WithNullEdge(options.edge_types, options.temperature, options.annealing, options.edge_prior)
    return AllActive(options.edge_types, options.temperature, options.annealing)


def encoder_of(
    options: "NRI", sizes: Sizes, rng: np.random.Generator, types: int, aggregate: encoder.Aggregate
) -> Encoder:
    return encoder.MessagePassingEncoder(
        rng,
        aggregate,
        nodes=sizes.nodes,
        inputs=sizes.steps * sizes.features,
        width=options.width,
        types=types,
        dropout=options.dropout,
        identity=options.identity,
    )


def constraints_of(options: "NRI", sizes: Sizes, rng: np.random.Generator, types: int) -> tuple[Constraint, ...]:
    # Drawn in any case, so that the other starting weights do not depend on the option.
    free_logits = drawn(rng, (sizes.nodes, sizes.slots, 1, types), 0)
    constraints: list[Constraint] = []
    if options.graph == "shared":
        constraints.append(encoder.OneGraph(free_logits))
    if not options.null_edge:
        constraints.append(encoder.BalancedTypes())
    if options.symmetric:
        constraints.append(encoder.Symmetric())
    return tuple(constraints)


def decoder_of(options: "NRI", sizes: Sizes, rng: np.random.Generator, messages: int) -> Decoder:
    # With every type active, a node's own weights could stand in for the types.
    tells_nodes_apart = options.identity and options.null_edge
    # With every type active no gate can shut, and a quiet last layer would only learn more slowly.
    light = functools.partial(MLPDecoder, output_scale=QUIET_OUTPUT_SCALE if options.null_edge else 1.0)
    kind = light if options.decoder == "light" else PaperDecoder
    assert options.history, "fitting.set_up has chosen it"
    return kind(
        rng,
        nodes=sizes.nodes if tells_nodes_apart else None,
        features=sizes.features,
        history=options.history,
        width=options.width,
        messages=messages,
        dropout=options.dropout,
        rollout=options.rollout,
    )


def prediction_error(options: "NRI") -> terms.PredictionError:
    if options.variance is None:
        return terms.StudentError(weight=1.0)
    return terms.GaussianError(weight=1.0, variance=options.variance)


def vae(options: "NRI", sizes: Sizes, rng: np.random.Generator, aggregate: encoder.Aggregate) -> GraphVAE:
    edges = edges_of(options)
    return GraphVAE(
        encoder=encoder_of(options, sizes, rng, edges.types, aggregate),
        constraints=constraints_of(options, sizes, rng, edges.types),
        edges=edges,
        decoder=decoder_of(options, sizes, rng, edges.messages),
        terms=(prediction_error(options), terms.KL(options.kl_weight)),
    )


def _reservoir_error(options: "RCSI", sizes: Sizes, rng: np.random.Generator) -> LossTerm:
    leaks = options.leak / np.geomspace(1, options.leak_ratio, options.units)
    cells = draw_cells(
        rng,
        options.width,
        cells=options.cells,
        units=options.units,
        leak=leaks,
        radius=options.spectral_radius,
        bias=options.bias_scale,
        connections=options.connections,
    )
    if options.input_scale is not None:
        # They were drawn within ±1/√inputs.
        cells = [cell._replace(input=cell.input * options.input_scale * len(cell.input) ** 0.5) for cell in cells]
    fixed = Untrained(jax.tree.map(np.float32, cells))
    readout = Linear(rng, options.cells * options.units, sizes.features, READOUT_GAIN)
    if options.reservoir_weight is None:
        return terms.MatchedReservoirError(1.0, fixed, readout, prediction_error(options))
    return terms.ReservoirError(options.reservoir_weight, fixed, readout)


def nri(options: "NRI", sizes: Sizes, rng: np.random.Generator) -> Composition:
    return Composition(vae(options, sizes, rng, encoder.mean_of_incoming), LowerLevel())


def isidg(options: "ISIDG", sizes: Sizes, rng: np.random.Generator) -> Composition:
    model = vae(options, sizes, rng, encoder.mean_of_incoming_and_own).with_terms(
        terms.Smoothness(options.smoothness),
        terms.Connectedness(options.connectedness),
        terms.Sparsity(options.sparsity),
    )
    rule = {"blend": blend, "gap": cut_at_largest_gap}[options.feedback]
    return Composition(model, LowerLevel(), Feedback(rule, options.warm_up, options.tolerance))


def rcsi(options: "RCSI", sizes: Sizes, rng: np.random.Generator) -> Composition:
    backbone = isidg(options, sizes, rng)
    model = backbone.model.with_terms(_reservoir_error(options, sizes, rng))
    model = dataclasses.replace(model, shares_penalties=options.upper_loss == "penalised")
    if options.barrier == "none":
        return Composition(model, SumOfLevels(), backbone.feedback)
    optimiser = BOME(options.barrier, options.eta, options.inner_steps, lower_uses_psi=False)
    return Composition(model, optimiser, backbone.feedback)
