"""Does the default cut mean what it says? Seeded simulations with memory, heavy tails and nonlinear links.

python benchmarks/calibration.py [--simulations 200] [--method auto] [--first-seed 0]
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import tracewire as tw

STEPS, BURN_IN, LAGS = 400, 100, 3
CLEAR_SHARE = 0.05
# Most are small, since the cost grows with the square of the size.
SIZES = (5, 10, 20, 5, 10, 50, 5, 10, 20, 30, 5, 10, 20, 5, 10, 50, 5, 10, 20, 100)
SHAPES = {
    "linear": lambda x: x,
    "saturating": lambda x: 1.5 * np.tanh(1.5 * x),
    "threshold": lambda x: 1.5 * np.maximum(x, 0),
    "unsigned": lambda x: 1.5 * np.minimum(np.abs(x), 2.5),
}


def simulate(rng, nodes, planted):
    """Values, and a row for each edge with the share of its target's remaining variance that it explains."""
    freedom = rng.choice([3, 5, 200])
    noise = rng.standard_t(freedom, (BURN_IN + STEPS, nodes)) * np.sqrt((freedom - 2) / freedom)
    memory = rng.uniform(0, 0.9, nodes)
    pairs = np.argwhere(~np.eye(nodes, dtype=bool))
    edges = pd.DataFrame(pairs[rng.choice(len(pairs), nodes * planted, replace=False)], columns=["source", "target"])
    edges["lag"] = rng.integers(1, LAGS + 1, len(edges))
    edges["shape"] = rng.choice(list(SHAPES), len(edges), p=[0.4, 0.3, 0.2, 0.1])
    edges["weight"] = rng.uniform(0.1, 0.5, len(edges)) * rng.choice([-1, 1], len(edges))
    source, target, lag, shape, weight = (edges[name].to_numpy() for name in edges)
    kinds = [(function, shape == name) for name, function in SHAPES.items()]
    values, pushes = noise.copy(), np.zeros((len(noise), len(edges)))
    for step in range(LAGS, len(values)):
        # A soft ceiling, far out, keeps feedback loops from exploding.
        inputs = 8 * np.tanh(values[step - lag, source] * np.sqrt(1 - memory[source] ** 2) / 8)
        pushes[step] = weight * sum(function(inputs) * mask for function, mask in kinds)
        values[step] += memory * values[step - 1] + np.bincount(target, pushes[step], nodes)
    values, pushes, noise = values[BURN_IN - LAGS :], pushes[BURN_IN:], noise[BURN_IN:]
    shares = []
    for index, node in enumerate(target):
        own = [values[LAGS - back : -back, node] for back in range(1, LAGS + 1)]
        known = np.column_stack([np.ones(STEPS), *own, *pushes.T[(target == node) & (np.arange(len(edges)) != index)]])
        unique = np.var(pushes[:, index] - known @ np.linalg.lstsq(known, pushes[:, index])[0])
        shares.append(unique / (unique + noise[:, node].var()))
    return values[LAGS:], edges.assign(share=shares)


def trial(seed, method):
    rng, nodes = np.random.default_rng(seed), SIZES[seed % len(SIZES)]
    null = tw.infer(simulate(rng, nodes, planted=False)[0], method)
    values, edges = simulate(rng, nodes, planted=True)
    network = tw.infer(values, method)
    pairs = edges.source, edges.target
    clear = edges.share >= CLEAR_SHARE
    found = clear & network.selected[pairs]
    signed = found & (edges["shape"] != "unsigned")
    return {
        "nodes": nodes,
        "data sets": 1,
        "any": null.selected.any(),
        "selected": network.selected.sum(),
        "false": network.selected.sum() - network.selected[pairs].sum(),
        "clear": clear.sum(),
        "found": found.sum(),
        "signed": signed.sum(),
        "sign": (signed & (network.columns["strength"][pairs] * edges.weight > 0)).sum(),
        "lag": (found & (network.columns["lag"][pairs] == edges.lag)).sum(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", tw.DataWarning)
    trials = pd.DataFrame(trial(options.first_seed + seed, options.method) for seed in range(options.simulations))
    sums = trials.groupby("nodes").sum()
    sums.loc["all"] = sums.sum()
    rates = {
        "independent, any edge %": ("any", "data sets"),
        "false among selected %": ("false", "selected"),
        "clear edges found %": ("found", "clear"),
        "sign right %": ("sign", "signed"),
        "lag right %": ("lag", "found"),
    }
    table = sums[["data sets"]].assign(
        **{name: 100 * sums[top] / sums[bottom] for name, (top, bottom) in rates.items()}
    )
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
