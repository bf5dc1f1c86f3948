"""Layers that act on whole batches.

Their starting weights are drawn by NumPy, and not by `equinox.nn`'s layers, since JAX compiles a program
for each shape of random numbers.
"""

from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tracewire.methods.vae.wiring import Wiring
from tracewire.runtime.arrays import Float

# A node's own weights start this much smaller than those that all share, so that nodes start nearly alike.
OWN_SPREAD = 0.3
# About 1/√2: a pair is the sum of two halves, and should start with the variance of one.
HALF_GAIN = 0.7
# Each node's own weights see few data, so Adam shakes them most. At this pace a weak shared force is learned first.
SLOW_PACE = 0.3

Part = TypeVar("Part", bound=eqx.Module)


def drawn(rng: np.random.Generator, shape: tuple[int, ...], spread: float) -> Array:
    return jax.device_put(rng.normal(0, spread, shape).astype(np.float32))


class Linear(eqx.Module):
    weight: Float[Array, "input output"]
    bias: Float[Array, "output"]

    def __init__(self, rng: np.random.Generator, inputs: int, outputs: int, gain: float = 1.0) -> None:
        self.weight = drawn(rng, (inputs, outputs), gain / inputs**0.5)
        self.bias = drawn(rng, (outputs,), 0)

    def __call__(self, values: Float[Array, "... input"]) -> Float[Array, "... output"]:
        flat = values.reshape(-1, values.shape[-1]) @ self.weight + self.bias
        return flat.reshape(*values.shape[:-1], -1)


class NodeLinear(eqx.Module):
    """A linear layer in which each node may add its own weights to those that all share. The last row is the bias."""

    shared: Float[Array, "input+1 output"]
    own: Float[Array, "node input+1 output"] | None
    pace: float
    """A factor on `own`, which sets how far a step of Adam moves it."""

    def __init__(
        self, rng: np.random.Generator, nodes: int | None, inputs: int, outputs: int, gain: float = 1.0
    ) -> None:
        """`nodes` is None for a layer that cannot tell nodes apart."""
        spread = gain / inputs**0.5
        self.shared = drawn(rng, (inputs + 1, outputs), spread)
        self.own = None if nodes is None else drawn(rng, (nodes, inputs + 1, outputs), OWN_SPREAD * spread)
        self.pace = 1.0

    def __call__(self, values: Float[Array, "node ... input"]) -> Float[Array, "node ... output"]:
        weights = self.shared if self.own is None else self.shared + self.pace * self.own
        matrix, bias = weights[..., :-1, :], weights[..., -1:, :]
        flat = values.reshape(len(values), -1, values.shape[-1]) @ matrix + bias
        return flat.reshape(*values.shape[:-1], -1)


def with_slow_own_weights(part: Part) -> Part:
    """The same function, in which the weights that nodes do not share learn at `SLOW_PACE`."""

    def has_own(layer: Any) -> bool:
        return isinstance(layer, NodeLinear) and layer.own is not None

    def slowed(layer: Any) -> Any:
        if not has_own(layer):
            return layer
        return eqx.tree_at(lambda each: (each.own, each.pace), layer, (np.asarray(layer.own) / SLOW_PACE, SLOW_PACE))

    found: Part = jax.tree.map(slowed, part, is_leaf=has_own)
    return found


class DenseBlock(eqx.Module):
    """What follows a first linear layer in NRI's MLPs: ELU, a second ELU layer, and batch normalisation."""

    dropout: eqx.nn.Dropout
    second: Linear
    gain: Float[Array, "width"]
    shift: Float[Array, "width"]

    def __init__(self, rng: np.random.Generator, width: int, dropout: float) -> None:
        self.dropout = eqx.nn.Dropout(dropout)
        self.second = Linear(rng, width, width)
        self.gain = drawn(rng, (width,), 0)
        self.shift = drawn(rng, (width,), 0)

    def __call__(self, first: Float[Array, "... width"], key: Array) -> Float[Array, "... width"]:
        hidden = self.dropout(jax.nn.elu(first), key=key)
        hidden = jax.nn.elu(self.second(hidden))
        # The statistics are always those of the batch at hand, so `equinox.nn.BatchNorm`'s state has no use.
        flat = hidden.reshape(-1, hidden.shape[-1])
        scale = jax.lax.rsqrt(jnp.var(flat, 0) + 1e-5) * (1 + self.gain)
        return (hidden - flat.mean(0)) * scale + self.shift


class Pairing(eqx.Module):
    """A linear layer on (source, target) pairs, applied to nodes first so that a pair costs only a sum."""

    halves: NodeLinear

    def __init__(
        self, rng: np.random.Generator, nodes: int | None, inputs: int, outputs: int, gain: float = 1.0
    ) -> None:
        self.halves = NodeLinear(rng, nodes, inputs, 2 * outputs, HALF_GAIN * gain)

    def split(self, nodes: Float[Array, "node ... input"]) -> list[Float[Array, "node ... output"]]:
        """Each node's part as a source, and as a target."""
        return jnp.split(self.halves(nodes), 2, axis=-1)

    def __call__(self, nodes: Float[Array, "node ... input"], wiring: Wiring) -> Float[Array, "target slot ... output"]:
        as_source, as_target = self.split(nodes)
        return wiring.sent(as_source) + as_target[:, None]
