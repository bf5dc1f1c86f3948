"""Data with a known one-way structure, made without tracewire."""

import numpy as np
import pandas as pd


def chain_truth(nodes=4):
    return np.eye(nodes, k=1, dtype=bool)


def lagged_chain(steps=600, nodes=4, seed=0, weight=0.7, lag=1):
    values = np.random.default_rng(seed).normal(size=(steps, nodes))
    for step in range(lag, steps):
        values[step] += 0.3 * values[step - 1]
        values[step, 1:] += weight * values[step - lag, :-1]
    return values


def same_step_chain(steps=600, nodes=4, seed=0):
    """Skewed, smooth sources under white noise: either cue can give the direction."""
    rng = np.random.default_rng(seed)
    shocks = rng.exponential(size=(steps + 4, nodes)) - 1
    values = np.column_stack([np.convolve(column, [0.15, 0.5, 0.7, 0.5, 0.15], "valid") for column in shocks.T])
    for node in range(1, nodes):
        values[:, node] += 0.7 * values[:, node - 1]
    return values + 0.3 * rng.normal(size=values.shape)


def table(values, names="abcdefghijklmnop"):
    return pd.DataFrame(values, columns=list(names)[: values.shape[1]])


def selected_pairs(network):
    edges = network.edges(selected_only=True)
    return set(zip(edges.source, edges.target, strict=True))
