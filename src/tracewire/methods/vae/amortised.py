"""What ACD keeps of its training, and the graphs that it then gives for trajectories that it has never seen."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import numpy as np

from tracewire.methods.base import Estimate, Problem, Trained
from tracewire.methods.vae import fitting
from tracewire.methods.vae.acd import PoolingEncoder, acd
from tracewire.methods.vae.model import GraphVAE, encode, split_weights
from tracewire.methods.vae.parts import Context
from tracewire.methods.vae.recipes import Sizes
from tracewire.methods.vae.training import VAESetup, VAEState
from tracewire.methods.vae.wiring import Wiring
from tracewire.results.columns import PROBABILITY
from tracewire.runtime.arrays import Array, Float, Int
from tracewire.runtime.cautions import Caution
from tracewire.runtime.errors import DataError, counted, listed
from tracewire.runtime.options import changed
from tracewire.runtime.run import Run
from tracewire.stats.rows import Rows

if TYPE_CHECKING:
    from tracewire.methods.vae.baselines import ACD

# Chunks are read this many at a time, so that one compiled program serves any number.
AT_ONCE = 8
# A z-score with which the held-out test holds no edge back.
PASSES = 30.0


def _learned(setup: VAESetup, states: list[VAEState]) -> dict[str, Any]:
    """The names are part of the saved format, and so is the order of `PoolingEncoder`'s weights."""
    edges = np.zeros((len(setup.wiring.open),) * 2, bool)
    edges[setup.wiring.pairs] = setup.wiring.open > 0
    return {
        "options": dataclasses.asdict(setup.options),
        "encoders": [state.best_encoder for state in states if state.best_encoder],
        "edges": edges,
        "step_size": setup.chunks.step_size,
        "length": setup.chunks.length,
        "transitions": setup.chunks.transitions,
    }


def _models(options: "ACD", learned: Mapping[str, Any], places: Int[Array, "node"]) -> list[GraphVAE]:
    """Each restart's, for the nodes that had these `places`. Only its encoder is trained."""
    nodes, _, _, features = learned["step_size"].shape
    untrained = acd(options, Sizes(nodes, nodes, learned["length"] + 1, features), np.random.default_rng(0)).model
    weights, rest = split_weights(untrained)
    models = []
    for arrays in learned["encoders"]:
        encoder = eqx.combine(jax.tree.unflatten(jax.tree.structure(weights.encoder), arrays), rest.encoder)
        assert isinstance(encoder, PoolingEncoder)
        if encoder.identity:
            encoder = eqx.tree_at(lambda whole: whole.identity, encoder, encoder.identity.of(places))
        models.append(dataclasses.replace(untrained, encoder=encoder))
    return models


def _chunk_rows(start: int, end: int, length: int) -> Int[Array, "chunk time"]:
    """Whole chunks that cover a trajectory, overlapping if need be. A shorter one is padded with its last step."""
    firsts = np.minimum(np.arange(start, end - 1, length), max(start, end - 1 - length))
    return np.minimum(firsts[:, None] + np.arange(length + 1), end - 1)


def _by_trajectory(
    model: GraphVAE, problem: Problem, wiring: Wiring, step_size: Float[Array, "node 1 1 feature"], length: int
) -> Float[Array, "trajectory target slot type"]:
    """The mean of its chunks' chances."""
    rows, required = Rows.as_given(problem.trajectories), problem.required[wiring.pairs]
    values = rows.values.astype(np.float32).swapaxes(0, 1)
    context = Context(wiring, wiring.open, step_size, model.edges.stage(required, 1.0))
    of_each = [_chunk_rows(start, end, length) for start, end in itertools.pairwise(rows.starts)]
    chunks, counts = np.concatenate(of_each), np.array([len(each) for each in of_each])
    trajectory = np.repeat(np.arange(len(counts)), counts)
    total = np.zeros((len(counts), *wiring.open.shape, model.edges.types))
    for first in range(0, len(chunks), AT_ONCE):
        chosen = chunks[first : first + AT_ONCE]
        logits = np.asarray(encode(model, values[:, np.resize(chosen, (AT_ONCE, length + 1))], context))
        chance = model.edges.final_chance(logits[:, :, : len(chosen)], required)
        np.add.at(total, trajectory[first : first + AT_ONCE], np.moveaxis(chance, 2, 0))
    return total / counts[:, None, None, None]


def _read(method: "ACD", problem: Problem, trained: Trained, z: Float[Array, "source target"]) -> Estimate:
    learned, places = trained.learned, trained.places
    options = type(method)(**learned["options"])
    edges = learned["edges"][np.ix_(places, places)] & problem.controls | problem.required
    if not edges.any():
        raise DataError("the encoder was trained on none of the pairs that are asked for")
    wiring = Wiring.of(edges, sparse=bool(edges.sum(0).max() < problem.nodes - 1))
    step_size = learned["step_size"][places]
    # Reading is light work, and the device that trained may be on another machine.
    with jax.default_device(jax.devices("cpu")[0]):
        models = _models(options, learned, places)
        found = [_by_trajectory(model, problem, wiring, step_size, learned["length"]) for model in models]
    distribution = models[0].edges
    chance = fitting.mean_over_restarts(distribution, found, [each.mean(0) for each in found])
    is_overfitted = learned["transitions"] < fitting.FEWEST_TRANSITIONS
    return fitting.estimate_of(options, problem, wiring, distribution, chance, z, is_overfitted=is_overfitted)


def fit(options: "ACD", problem: Problem, run: Run) -> Estimate:
    if problem.trained:
        return _without_training(options, problem, problem.trained)
    training = fitting.trained(acd, options, problem, run)
    summary, learned = fitting.summary(problem, training), _learned(training.setup, training.states)
    # Read as new data would be, so that a trajectory gets the same graph either way.
    found = _read(options, problem, Trained(learned, np.arange(problem.nodes)), training.z)
    notes = [*summary.notes, *_of_the_mean(problem)]
    return dataclasses.replace(
        summary, scores=found.scores, columns=found.columns, arrays=found.arrays, notes=notes, learned=learned
    )


def _of_the_mean(problem: Problem) -> list[str]:
    if (count := len(problem.recordings())) == 1:
        return []
    return [
        f"the network is the mean of {count:,} trajectories' graphs, so an edge that only some have can miss the cut. "
        'Each graph is in arrays["by_trajectory"]; --trained RESULT --by trajectory lists them'
    ]


def _without_training(options: "ACD", problem: Problem, trained: Trained) -> Estimate:
    earlier = type(options)(**trained.learned["options"])
    if other := [name for name, value in changed(options).items() if value != getattr(earlier, name)]:
        raise DataError(f"the encoder is trained already, so {listed(other)} cannot be set; leave that out")
    # The decoder is not kept, so new data get no held-out test. Without one, an overfitted encoder is no evidence.
    transitions = trained.learned["transitions"]
    is_overfitted = transitions < fitting.FEWEST_TRANSITIONS
    found = _read(options, problem, trained, np.full(problem.controls.shape, 0.0 if is_overfitted else PASSES))
    # Among a few trajectories' pairs, one can lie far above the rest and yet have only evidence against it.
    is_below_prior = np.asarray(found.scores) < earlier.edge_prior
    columns = found.columns | {PROBABILITY: np.where(is_below_prior, found.scores, found.columns[PROBABILITY])}
    notes = ["the graphs are those of an encoder that was trained earlier", *_of_the_mean(problem)]
    warning = (
        f"the encoder was trained on {counted(transitions, 'transition')}, too few to select edges in new data; "
        f"train it on {fitting.FEWEST_TRANSITIONS:,} or more, or leave out --trained"
    )
    warnings = [Caution("overfitting", warning)] if is_overfitted else []
    return dataclasses.replace(found, columns=columns, notes=notes, warnings=warnings)
