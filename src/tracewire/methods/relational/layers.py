"""Layers, and the wiring along which messages pass."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

OWN_SPREAD = 0.3


def drawn(rng: np.random.Generator, shape: tuple[int, ...], spread: float) -> Array:
    return jax.device_put(rng.normal(0, spread, shape).astype(np.float32))


def dropped(values: Array, rate: float, key: Array | None) -> Array:
    if not rate or key is None:
        return values
    return values * jax.random.bernoulli(key, 1 - rate, values.shape) / (1 - rate)


def subkeys(key: Array | None, count: int) -> list[Array | None]:
    return [None if key is None else jax.random.fold_in(key, index) for index in range(count)]


class Wiring(NamedTuple):
    """Each target has a row of slots, one for each source that may send to it.

    Attributes:
        senders: (target, slot), the source in each slot; None when slot i is node i, for every node.
        open: (target, slot), 1 where the slot holds an allowed edge.
        mirror: (target, slot), the flat index of the opposite edge, or of the edge itself if there is none.
    """

    senders: Array | None
    open: Array
    mirror: Array

    def sent(self, values: Array) -> Array:
        """(node, ...) to (target or 1, slot, ...)."""
        return values[None] if self.senders is None else values[self.senders]

    @staticmethod
    def gathered(messages: Array, gate: Array) -> Array:
        """Sum (target, slot, chunk, ...) over slots, weighted by `gate` (target, slot, chunk or 1).

        On a CPU, XLA runs this contraction several times faster than a product and a sum.
        """
        flat = messages.reshape(*messages.shape[:3], -1)
        summed = jnp.einsum("tcsk,tsc->tck", flat.swapaxes(1, 2), jnp.broadcast_to(gate, flat.shape[:3]))
        return summed.reshape(len(messages), *messages.shape[2:])


class Linear(eqx.Module):
    weight: Array
    bias: Array

    def __init__(self, rng: np.random.Generator, inputs: int, outputs: int, gain: float = 1.0) -> None:
        self.weight, self.bias = drawn(rng, (inputs, outputs), gain / inputs**0.5), drawn(rng, (outputs,), 0)

    def __call__(self, values: Array) -> Array:
        flat = values.reshape(-1, values.shape[-1]) @ self.weight + self.bias
        return flat.reshape(*values.shape[:-1], -1)


class NodeLinear(eqx.Module):
    """A linear layer on (node, ..., input). Each node may add its own weights to those that all share."""

    shared: Array
    own: Array | None

    def __init__(self, rng: np.random.Generator, nodes: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        """`nodes` is 0 for a layer that cannot tell nodes apart. The last input row is the bias."""
        self.shared = drawn(rng, (inputs + 1, outputs), gain / inputs**0.5)
        self.own = drawn(rng, (nodes, inputs + 1, outputs), OWN_SPREAD * gain / inputs**0.5) if nodes else None

    def __call__(self, values: Array) -> Array:
        weights = self.shared if self.own is None else self.shared + self.own
        flat = values.reshape(len(values), -1, values.shape[-1]) @ weights[..., :-1, :] + weights[..., -1:, :]
        return flat.reshape(*values.shape[:-1], -1)


class Block(eqx.Module):
    """What follows a first linear layer in NRI's MLPs: ELU, a second ELU layer, and batch normalisation."""

    second: Linear
    gain: Array
    shift: Array

    def __init__(self, rng: np.random.Generator, width: int) -> None:
        self.second = Linear(rng, width, width)
        self.gain, self.shift = drawn(rng, (width,), 0), drawn(rng, (width,), 0)

    def __call__(self, first: Array, dropout: float, key: Array | None) -> Array:
        hidden = jax.nn.elu(self.second(dropped(jax.nn.elu(first), dropout, key)))
        flat = hidden.reshape(-1, hidden.shape[-1])
        return (hidden - flat.mean(0)) * (jax.lax.rsqrt(jnp.var(flat, 0) + 1e-5) * (1 + self.gain)) + self.shift


class Pairing(eqx.Module):
    """A linear layer on (source, target) pairs, applied to nodes first so that a pair costs only a sum."""

    halves: NodeLinear

    def __init__(self, rng: np.random.Generator, nodes: int, inputs: int, outputs: int) -> None:
        self.halves = NodeLinear(rng, nodes, inputs, 2 * outputs, 0.7)

    def comparing(self, features: int) -> "Pairing":
        """Start most units on sharp differences of the first `features` inputs, which most couplings follow."""
        weights = np.array(self.halves.shared)
        outputs = weights.shape[1] // 2
        compared = outputs * 3 // 4
        weights[:features, :compared] *= 4
        weights[features:] *= 0.3
        weights[:-1, outputs : outputs + compared] = -weights[:-1, :compared]
        return eqx.tree_at(lambda layer: layer.halves.shared, self, jax.device_put(weights))

    def split(self, nodes: Array) -> list[Array]:
        """Each node's part as a source, and as a target."""
        return jnp.split(self.halves(nodes), 2, axis=-1)

    def __call__(self, nodes: Array, wiring: Wiring) -> Array:
        source, target = self.split(nodes)
        return wiring.sent(source) + target[:, None]
