"""How does the RCSI paper's recipe rank the edges, epoch by epoch? On 1,200 trajectories of 49 steps.

python benchmarks/learning_curve.py METHOD SYSTEM FOLDER [OPTION=VALUE ...] [--seed 0] [--device cpu]

It adds a row to FOLDER/curve.csv after each epoch. Stop it at any time: the same command goes on from there.
"""

import argparse
import ast
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import tracewire as tw
from tracewire.bench.grid import Data
from tracewire.bench.running import shuffled_data
from tracewire.methods.vae import fitting, training


def in_the_fits_order(truth, series, chunks):
    """`infer` puts the nodes in an order of its own. Each is known by its first values."""
    seen = chunks.batch(np.array([0])).values[:, 0, :, 0]
    given = series.trajectories[0][: chunks.last[0] + 2, :, 0].T
    order = np.corrcoef(seen[:, : given.shape[1]], given)[: len(given), len(given) :].argmax(1)
    assert len(set(order)) == len(order)
    return truth[np.ix_(order, order)]


def recording(series, truth, curve):
    """`training.advance`, which also scores the gates of the best epoch so far."""

    def advance(setup, before):
        began = time.process_time()
        state = training.advance(setup, before)
        is_open = setup.wiring.open > 0
        is_edge = in_the_fits_order(truth, series, setup.chunks)[setup.wiring.pairs]
        chance = state.best_chance if state.best_by_trajectory is None else state.best_by_trajectory.mean(0)
        row = {
            "epoch": len(state.history["prediction"]),
            "step": state.step,
            "seconds": time.process_time() - began,
            "auroc": 100 * roc_auc_score(is_edge[is_open], chance[..., 1][is_open]),
            **{name: losses[-1] for name, losses in state.history.items()},
        }
        pd.DataFrame([row]).to_csv(curve, mode="a", header=not curve.exists(), index=False, float_format="%.5g")
        return state

    return advance


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("method", choices=["rcsi", "isidg", "nri"])
    parser.add_argument("system")
    parser.add_argument("folder", type=Path)
    parser.add_argument("options", nargs="*", help="Departures from the preset, with values as in Python.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    options = {name: ast.literal_eval(value) for name, value in (each.split("=") for each in given.options)}
    series, truth = shuffled_data(Data(name=given.system, system=given.system, trajectories=1200, steps=49), given.seed)
    given.folder.mkdir(parents=True, exist_ok=True)
    running = {"jobs": 1, "device": given.device, "checkpoint": given.folder / "checkpoint", "resume": True}
    warnings.simplefilter("ignore", tw.DataWarning)
    with mock.patch.object(fitting, "advance", recording(series, truth, given.folder / "curve.csv")):
        network = tw.infer(series, given.method, given.seed, preset="paper", **running, **options)
    print(f"{network.status}: AUROC {100 * tw.score(network, truth).auroc:.1f}")


if __name__ == "__main__":
    main()
