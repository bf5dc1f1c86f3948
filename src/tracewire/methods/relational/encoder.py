"""From chunks of trajectories to logits over edge types."""

import equinox as eqx
import numpy as np
from jax import Array

from tracewire.methods.relational import ISIDG, NRI
from tracewire.methods.relational.layers import Block, Linear, Pairing, Wiring, drawn, subkeys

# Adam moves a free logit by one step size a step: too slowly, unless it is magnified.
FREE_GAIN = 5.0


class Encoder(eqx.Module):
    embed: Linear
    identity: Array
    pairings: tuple[Pairing, Pairing]
    gather: Linear
    skip: Linear
    blocks: tuple[Block, ...]
    out: Linear
    free: Array

    def __init__(self, rng: np.random.Generator, options: NRI, inputs: int, slots: tuple[int, ...]) -> None:
        width = options.width
        self.embed, self.identity = Linear(rng, inputs, width), drawn(rng, (slots[0], 1, width), 1)
        self.pairings = Pairing(rng, 0, width, width), Pairing(rng, 0, width, width)
        self.gather, self.skip = Linear(rng, width, width), Linear(rng, width, width)
        self.blocks = tuple(Block(rng, width) for _ in range(4))
        self.out = Linear(rng, width, options.edge_types, gain=0.1)
        self.free = drawn(rng, (*slots, 1, options.edge_types), 0)

    def __call__(self, options: NRI, values: Array, wiring: Wiring, graph: Array, key: Array | None) -> Array:
        """`values` (node, chunk, time, feature) to logits (target, slot, chunk or 1, type), less the prior's.

        Messages pass along `graph` (target, slot): the complete graph, until iSIDG feeds its own back.
        """
        keys = subkeys(key, 4)
        first = self.embed(values.reshape(*values.shape[:2], -1))
        nodes = self.blocks[0](first + self.identity if options.identity else first, options.dropout, keys[0])
        pairs = self.blocks[1](self.pairings[0](nodes, wiring), options.dropout, keys[1])
        incoming = wiring.gathered(pairs, (graph / (graph.sum(1, keepdims=True) + 1e-6))[..., None])
        is_gin = isinstance(options, ISIDG)
        nodes = self.blocks[2](self.gather(incoming + nodes if is_gin else incoming), options.dropout, keys[2])
        logits = self.out(self.blocks[3](self.pairings[1](nodes, wiring) + self.skip(pairs), options.dropout, keys[3]))
        if options.graph == "shared":
            logits = logits.mean(2, keepdims=True) + FREE_GAIN * self.free
        if not options.null_edge:
            # Otherwise the type whose network learns first takes every edge.
            is_open = wiring.open[..., None, None]
            logits -= (logits * is_open).sum((0, 1)).mean(0) / is_open.sum()
        if options.symmetric:
            logits = (logits + logits.reshape(-1, *logits.shape[2:])[wiring.mirror]) / 2
        return logits
