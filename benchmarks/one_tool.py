"""Time one tool on one case, for peers.py. Imports are not timed. Each feature is a variable to the peers."""

import json
import re
import sys
import time
import warnings
from pathlib import Path

import numpy as np


def auto():
    from tracewire import infer

    return lambda values: infer(values, jobs=1).scores


def by_node(scores, values):
    return scores.reshape(*values.shape[2:], *values.shape[2:]).max((1, 3))


def pcmci():
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    def fit(values):
        frame = DataFrame(values.reshape(*values.shape[:2], -1), analysis_mode="multiple")
        found = PCMCI(frame, ParCorr()).run_pcmci(tau_min=1, tau_max=3, pc_alpha=0.05)
        return by_node(np.abs(found["val_matrix"][..., 1:]).max(-1), values)

    return fit


def varlingam():
    from lingam import VARLiNGAM

    def fit(values):
        model = VARLiNGAM(lags=3, prune=False).fit(values.reshape(values.shape[0] * values.shape[1], -1))
        return by_node(np.abs(model.adjacency_matrices_).max(0).T, values)

    return fit


def peak_mb():
    """Linux only. getrusage would count the parent's memory too."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def gram_seconds(values):
    """The floor: one product of a table as large as auto's with itself."""
    trajectories, steps, nodes, features = values.shape
    table = np.ones((trajectories * (steps - 1), nodes * (8 * features + 6) + 1))
    start = time.perf_counter()
    table.T @ table
    return time.perf_counter() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tool, values = sys.argv[1], np.load(sys.argv[2])["values"].astype(float)
    fit = {"auto": auto, "pcmci": pcmci, "varlingam": varlingam}[tool]()
    # Libraries load parts of themselves on first use.
    fit(np.random.default_rng(0).normal(size=(1, 60, 2, 1)))
    start = time.perf_counter()
    scores = fit(values)
    found = {
        "seconds": time.perf_counter() - start,
        "peak_mb": peak_mb(),
    }
    print(
        json.dumps(
            found | {"scores": scores.tolist()} | ({"gram_seconds": gram_seconds(values)} if tool == "auto" else {})
        )
    )
