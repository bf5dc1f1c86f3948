"""From a graph and the present to the next step. Equations are those of the RCSI paper."""

import abc
import functools
from collections.abc import Callable, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tracewire.methods.vae.chunks import Batch
from tracewire.methods.vae.layers import Linear, NodeLinear, Pairing
from tracewire.methods.vae.parts import Context, Decoder, Gates, Prediction
from tracewire.methods.vae.wiring import Wiring
from tracewire.runtime.arrays import Float

# A linear path from a node's own past, magnified so that Adam fits it first.
SKIP_GAIN = 3.0
# Messages and predicted changes start small, so that the first prediction is about "no change".
MERGE_GAIN = 0.2
OUTPUT_GAIN = 0.1
# Older differences fade, or the shaking of their weights would hide a weak force until its gates had shut.
LOUD_LAGS = 2

Recent = Float[Array, "node chunk time history*feature"]
Hidden = Float[Array, "node chunk time width"]


def _comparing(message: Pairing, features: int) -> Pairing:
    """Start three units in four on sharp differences between source and target, which most couplings follow."""
    weights = np.array(message.halves.shared)
    width = weights.shape[1] // 2
    compared = width * 3 // 4
    weights[:features, :compared] *= 4  # the source's present value
    weights[features:] *= 0.3  # both nodes' speeds, and the bias
    weights[:-1, width : width + compared] = -weights[:-1, :compared]
    return eqx.tree_at(lambda layer: layer.halves.shared, message, jax.device_put(weights))


def summed_messages(
    as_source: Hidden,
    as_target: Hidden,
    gate: Float[Array, "target slot #chunk"],
    wiring: Wiring,
    message: Callable[[Hidden], Hidden] = jax.nn.relu,
) -> Hidden:
    """Σ gate · message(source + target), a slot at a time: all pairs at once would not fit in the cache."""

    def add_slot(total: Hidden, slot: tuple[Array, Array]) -> tuple[Hidden, None]:
        sender, slot_gate = slot
        sent = sender if wiring.senders is None else as_source[sender]
        return total + slot_gate[..., None, None] * message(sent + as_target), None

    # In a dense wiring one node fills a slot for every target, so its values are scanned, and not its index.
    senders = as_source if wiring.senders is None else wiring.senders.T
    total, _ = jax.lax.scan(jax.checkpoint(add_slot), jnp.zeros_like(as_target), (senders, gate.swapaxes(0, 1)))
    return total


def _rest_of_f_e(second: Linear, kept: Hidden, first: Hidden) -> Hidden:
    return jax.nn.relu(second(kept * jax.nn.relu(first)))


def _through(layers: Sequence[Linear], dropout: eqx.nn.Dropout, hidden: Hidden, key: Array) -> Hidden:
    for layer, layer_key in zip(layers, jax.random.split(key, len(layers)), strict=True):
        hidden = dropout(jax.nn.relu(layer(hidden)), key=layer_key)
    return hidden


def _loudness(history: int) -> Float[np.ndarray, "history"]:
    return (LOUD_LAGS / np.maximum(np.arange(history, dtype=np.float32), LOUD_LAGS)) ** 2


def value_and_speeds(recent: Recent, step_size: Float[Array, "node 1 1 feature"]) -> Recent:
    """The newest value, then successive differences: smooth signals hide their speed in tiny ones."""
    features = step_size.shape[-1]
    differences = recent[..., :-features] - recent[..., features:]
    speeds = differences / jnp.tile(step_size, differences.shape[-1] // features)
    loudness = np.repeat(_loudness(recent.shape[-1] // features), features)
    return jnp.concatenate([recent[..., :features], speeds], axis=-1) * loudness


class StepwiseDecoder(Decoder):
    """A decoder with no state but the recent values.

    Attributes:
        rollout: The truth is fed in every so many steps, and the decoder's own predictions in between.
    """

    rollout: int

    @abc.abstractmethod
    def one_step(self, recent: Recent, gates: Gates, context: Context, key: Array) -> Prediction:
        """The values that follow `recent`."""

    def one_step_ahead(self) -> "StepwiseDecoder":
        return eqx.tree_at(lambda decoder: decoder.rollout, self, 1)

    def __call__(self, batch: Batch, gates: Gates, context: Context, key: Array) -> Prediction:
        """All rollouts of a chunk run side by side, so the loop is only as long as one of them."""
        nodes, chunks, length, features = batch.following.shape
        rollout = min(self.rollout, length)
        recent, steps = batch.recent[:, :, ::rollout], []
        for ahead, step_key in enumerate(jax.random.split(key, rollout)):
            steps.append(self.one_step(recent, gates, context, step_key))
            at_this_step = np.s_[:, :, ahead::rollout]
            newest = jnp.where(batch.imposed[at_this_step], batch.following[at_this_step], steps[-1].following)
            recent = jnp.concatenate([newest, recent[..., :-features]], axis=-1)

        def in_order_of_time(*parts: Array) -> Array:
            return jnp.stack(parts, axis=3).reshape(nodes, chunks, length, -1)

        prediction = jax.tree.map(in_order_of_time, *steps)
        if rollout == 1:
            return prediction
        # Eq. 5-7 give the reservoir the observed values. With no reservoir, the compiler drops this.
        observed = self.one_step(batch.recent, gates, context, jax.random.fold_in(key, rollout))
        return prediction._replace(representation=observed.representation)


class MLPDecoder(StepwiseDecoder):
    """Gated messages are summed at each target, and an MLP predicts its change to the next step.

    Attributes:
        messages, merges: For each kind of message, its network's first layer and its last.
        output_scale: A factor on the MLP's last layer, which sets how far a step of Adam there moves a prediction.
    """

    messages: tuple[Pairing, ...]
    merges: tuple[NodeLinear, ...]
    own: NodeLinear
    skip: NodeLinear
    hidden: tuple[Linear, Linear]
    out: NodeLinear
    output_scale: float
    dropout: eqx.nn.Dropout

    def __init__(
        self,
        rng: np.random.Generator,
        *,
        nodes: int | None,
        features: int,
        history: int,
        width: int,
        messages: int,
        dropout: float,
        rollout: int,
        output_scale: float,
    ) -> None:
        """`nodes` is None for a decoder that cannot tell nodes apart."""
        inputs = history * features
        # The units start as large as if no input had faded.
        gain = float(np.mean(_loudness(history) ** 2)) ** -0.5
        self.messages = tuple(_comparing(Pairing(rng, nodes, inputs, width, gain), features) for _ in range(messages))
        self.merges = tuple(NodeLinear(rng, nodes, width, width, MERGE_GAIN) for _ in range(messages))
        self.own = NodeLinear(rng, nodes, inputs, width, gain)
        self.skip = NodeLinear(rng, nodes, inputs, features, gain=0)
        self.hidden = Linear(rng, width, width), Linear(rng, width, width)
        self.out = NodeLinear(rng, nodes, width, features, OUTPUT_GAIN / output_scale)
        self.output_scale = output_scale
        self.dropout = eqx.nn.Dropout(dropout)
        self.rollout = rollout

    def represent(self, inputs: Recent, gates: Gates, wiring: Wiring) -> Hidden:
        """u_j(t) of Eq. 5-6. A message network's last layer is linear, so it is applied after the sum, once a node."""
        representation = self.own(inputs)
        for kind, (message, merge) in enumerate(zip(self.messages, self.merges, strict=True)):
            as_source, as_target = message.split(inputs)
            gate = gates[..., kind] * wiring.open[..., None]
            representation += merge(summed_messages(as_source, as_target, gate, wiring))
        return representation

    def change(self, inputs: Recent, representation: Hidden, key: Array) -> Float[Array, "node chunk time feature"]:
        """To the next step, in units of a typical one."""
        hidden = _through(self.hidden, self.dropout, representation, key)
        return self.output_scale * self.out(hidden) + self.skip(SKIP_GAIN * inputs)

    def one_step(self, recent: Recent, gates: Gates, context: Context, key: Array) -> Prediction:
        start = recent[..., : context.step_size.shape[-1]]
        inputs = value_and_speeds(recent, context.step_size)
        representation = self.represent(inputs, gates, context.wiring)
        following = start + context.step_size * self.change(inputs, representation, key)
        return Prediction(following, start, representation)


class PaperDecoder(StepwiseDecoder):
    """Eq. 5-6 in full, where f_e and f_v each have two ReLU layers; then the three output layers of NRI.

    Attributes:
        messages: For each kind of message, the two layers of f_e.
        gathered: The two layers of f_v.
        own: Brings v_j to the width of f_v, to which Eq. 6 adds it.
    """

    messages: tuple[tuple[Pairing, Linear], ...]
    gathered: tuple[NodeLinear, Linear]
    own: NodeLinear
    hidden: tuple[Linear, Linear]
    out: NodeLinear
    dropout: eqx.nn.Dropout

    def __init__(
        self,
        rng: np.random.Generator,
        *,
        nodes: int | None,
        features: int,
        history: int,
        width: int,
        messages: int,
        dropout: float,
        rollout: int,
    ) -> None:
        """`nodes` is None for a decoder that cannot tell nodes apart."""
        inputs = history * features
        self.messages = tuple((Pairing(rng, nodes, inputs, width), Linear(rng, width, width)) for _ in range(messages))
        self.gathered = NodeLinear(rng, nodes, width, width, MERGE_GAIN), Linear(rng, width, width)
        self.own = NodeLinear(rng, nodes, inputs, width)
        self.hidden = Linear(rng, width, width), Linear(rng, width, width)
        self.out = NodeLinear(rng, nodes, width, features, OUTPUT_GAIN)
        self.dropout = eqx.nn.Dropout(dropout)
        self.rollout = rollout

    def represent(self, inputs: Recent, gates: Gates, wiring: Wiring, key: Array) -> Hidden:
        """u_j(t) of Eq. 5-6."""
        own = self.own(inputs)
        # A target's sources share one dropout mask: drawing one for each would cost more than the messages.
        kept = self.dropout(jnp.ones_like(own), key=key)
        total = jnp.zeros_like(own)
        for kind, (first, second) in enumerate(self.messages):
            gate = gates[..., kind] * wiring.open[..., None]
            as_source, as_target = first.split(inputs)
            total += summed_messages(as_source, as_target, gate, wiring, functools.partial(_rest_of_f_e, second, kept))
        for layer in self.gathered:
            total = jax.nn.relu(layer(total))
        return own + total

    def one_step(self, recent: Recent, gates: Gates, context: Context, key: Array) -> Prediction:
        message_key, hidden_key = jax.random.split(key)
        start = recent[..., : context.step_size.shape[-1]]
        representation = self.represent(value_and_speeds(recent, context.step_size), gates, context.wiring, message_key)
        change = self.out(_through(self.hidden, self.dropout, representation, hidden_key))
        return Prediction(start + change, start, representation)
