"""From a problem to an estimate: choose candidate edges, check the size, train restarts and average them."""

import dataclasses
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy

from tracewire.methods.base import Estimate, Problem
from tracewire.methods.restarts import histories, how_they_stopped, train_restarts
from tracewire.methods.shortlist import shortlist, slots_for
from tracewire.methods.vae.chunks import Chunks
from tracewire.methods.vae.edges import EdgeDistribution
from tracewire.methods.vae.held_out import edge_probability, log_bayes_factors
from tracewire.methods.vae.local_fdr import non_null_probability
from tracewire.methods.vae.surrogates import held_out_z
from tracewire.methods.vae.training import ROUND_STEPS, Recipe, VAESetup, VAEState, advance
from tracewire.methods.vae.wiring import Wiring
from tracewire.results.columns import DIRECTION_KNOWN, PROBABILITY
from tracewire.runtime.arrays import Array, Bool, Float
from tracewire.runtime.cautions import Caution
from tracewire.runtime.errors import counted
from tracewire.runtime.limits import require_memory
from tracewire.runtime.run import Run

if TYPE_CHECKING:
    from tracewire.methods.vae import NRI

# With fewer, the decoder learns the data by heart, and then every gate stays open.
FEWEST_TRANSITIONS = 2000
# As near to 0 or 1 as a chance in float64 can be told from it.
NEAR_CERTAIN = 1e-15
# A gate alone makes an edge no likelier than this, so that its own test always has a say.
MOST_TRUST = 0.9


def _usual_history(problem: Problem) -> int:
    """With too few steps, other nodes stand in for a hidden state and pass for causes; with too many, noise is learned.

    So the values seen of a node grow with the cube root of the data, as an autoregression's order may (Berk 1974).
    """
    transitions = sum(len(run) - 1 for run in problem.trajectories)
    return int(np.clip(round(transitions ** (1 / 3) / 5 / problem.features), 3, 8))


def _require_size(options: "NRI", problem: Problem, batch: int, history: int, slots: int) -> None:
    """A rough count of the float32 values that are held for each node of each chunk."""
    steps = min(options.chunk, max(map(len, problem.trajectories)))
    for_edges = slots * options.width * (6 * steps * options.edge_types + 40)
    for_node = 60 * steps * options.width
    inputs = 3 * ROUND_STEPS * steps * problem.features * (history + 2)
    side_by_side = min(options.restarts, 2)
    require_memory(
        4 * batch * problem.nodes * (for_edges + for_node + inputs) * side_by_side,
        f"{options.name} on {problem.nodes:,} nodes",
        'use the method "auto", or lower batch, width or candidates',
    )


def _with_python_numbers(options: "NRI") -> "NRI":
    """Equinox takes a NumPy number for an array, so an option from `numpy.linspace` would be trained as a weight."""
    numbers = {name: value.item() for name, value in vars(options).items() if isinstance(value, np.generic)}
    return dataclasses.replace(options, **numbers)


def set_up(recipe: Recipe, options: "NRI", problem: Problem, run: Run) -> tuple[VAESetup, list[str]]:
    """The setup, and notes on it."""
    history = int(options.history or _usual_history(problem))
    options = dataclasses.replace(_with_python_numbers(options), history=history)
    batch = options.batch or (128 if problem.nodes <= 10 else 64)
    most_sources = int(problem.controls.sum(0).max())
    slots = slots_for(problem, options.candidates)
    _require_size(options, problem, batch, history, slots)
    edges, notes = problem.controls, []
    if slots < most_sources:
        edges = shortlist(problem, run, slots)
        notes.append(f"messages pass along the {slots} sources that auto ranks best for each target")
    if options.symmetric:
        edges = (edges | edges.T) & problem.controls
    wiring = Wiring.of(edges, sparse=slots < problem.nodes - 1)
    chunks = Chunks(
        problem,
        steps=options.chunk,
        history=history,
        rollout=options.rollout,
        unit_range=options.scaling == "range",
    )
    return VAESetup(recipe, options, chunks, wiring, problem.required[wiring.pairs], batch, run.seed, run.device), notes


def mean_over_restarts(
    edges: EdgeDistribution, chances: list[Float[Array, "... type"]], graphs: list[Float[Array, "target slot type"]]
) -> Float[Array, "... type"]:
    """The mean of `chances`, once each restart's types are relabelled so that its graph best matches the first's."""
    orders = edges.relabellings()
    relabelled = []
    for chance, graph in zip(chances, graphs, strict=True):
        agreement = [(graph[..., order] * graphs[0]).sum() for order in orders]
        relabelled.append(chance[..., orders[np.argmax(agreement)]])
    return np.mean(relabelled, axis=0)


def _as_matrices(
    chance: Float[Array, "... target slot type"], wiring: Wiring, reported: Bool[Array, "source target"]
) -> Float[Array, "... source target type"]:
    """A pair with no open slot, or that is not reported, gets the first type."""
    matrices = np.zeros((*chance.shape[:-3], *reported.shape, chance.shape[-1]))
    is_shown = wiring.open * reported[wiring.pairs]
    matrices[..., *wiring.pairs, :] = chance * is_shown[..., None]
    matrices[..., 0] = 1 - matrices[..., 1:].sum(-1)
    return matrices


def _say_of_recordings(problem: Problem) -> Float[Array, "recording target"]:
    """Weights that sum to 1. A recording has a say in a target's parents as far as that target is predicted in it."""
    recordings = problem.recordings().values()
    shares = np.stack([np.concatenate([problem.predicted[k] for k in members]).mean(0) for members in recordings])
    shares[:, ~shares.any(0)] = 1
    return shares / shares.sum(0)


def probabilities(
    gates: Float[Array, "pair"], z: Float[Array, "pair"], *, prior: float, is_overfitted: bool, untested: int = 0
) -> Float[Array, "pair"]:
    """What the cut reads: what the held-out test's `z` says, and what the gates add to that.

    A gate far under the `prior` is shut. An overfitted decoder's gates say no more. Otherwise a gate
    that is open, or lies above the rest, is the prior of its edge's test. It is also the limit: with many data,
    indirect causes pass any test.
    """
    if is_overfitted:
        return np.minimum(edge_probability(z, prior, untested), gates / prior)
    log_odds = scipy.special.logit(np.clip(gates, NEAR_CERTAIN, 1 - NEAR_CERTAIN))
    by_gate = np.maximum(np.minimum(non_null_probability(log_odds), gates / prior), gates)
    # Gates are believed only as far as those that stand out pass the test together.
    stands_out = by_gate >= 0.5
    together = z[stands_out].sum(keepdims=True) / np.sqrt(max(stands_out.sum(), 1))
    trust = np.minimum(edge_probability(together, prior, untested), MOST_TRUST)
    tested = scipy.special.expit(scipy.special.logit(np.minimum(by_gate, trust)) + log_bayes_factors(z))
    return np.minimum(tested, by_gate)


def estimate_of(
    options: "NRI",
    problem: Problem,
    wiring: Wiring,
    edges: EdgeDistribution,
    in_slots: Float[Array, "*trajectory target slot type"],
    z: Float[Array, "source target"],
    *,
    is_overfitted: bool,
) -> Estimate:
    """From the chances of the edges' types: in the one graph, or in each trajectory's; and the held-out test."""
    chance, arrays = _as_matrices(in_slots, wiring, problem.reported), {}
    if options.graph == "per-trajectory":
        by_recording = np.stack([chance[members].mean(0) for members in problem.recordings().values()])
        arrays["by_trajectory"] = edges.adjacency(by_recording)
        chance = np.einsum("rstk,rt->stk", by_recording, _say_of_recordings(problem))
    scores = np.clip(edges.adjacency(chance), 0, 1)
    probability = scores.copy()
    # With no null edge, neither type is a background to the other.
    if (compared := (scores > 0) & ~problem.required & options.null_edge).any():
        if options.symmetric:
            z = np.where(problem.controls.T, (z + z.T) / np.sqrt(2), z)
        # Pairs that missed the shortlist count as tried, since the same data chose it.
        untested = int((problem.reported & (scores == 0)).sum())
        probability[compared] = probabilities(
            scores[compared], z[compared], prior=options.edge_prior, is_overfitted=is_overfitted, untested=untested
        )
    if options.graph == "shared" and options.null_edge:
        # Gates that are all open leave the ranking to the test, and a test with little power leaves it to the gates.
        scores = scores * (1 + probability) / 2
    columns = {PROBABILITY: probability}
    if options.symmetric:
        columns[DIRECTION_KNOWN] = ~problem.reported
    return Estimate(scores, columns, {"edge_types": np.moveaxis(chance, -1, 0), **arrays})


class Training(NamedTuple):
    """The restarts as they ended, and each edge's z-score in the held-out test."""

    setup: VAESetup
    states: list[VAEState]
    z: Float[Array, "source target"]
    notes: list[str]


def trained(recipe: Recipe, options: "NRI", problem: Problem, run: Run) -> Training:
    setup, notes = set_up(recipe, options, problem, run)
    starts = [VAEState(restart=restart) for restart in range(options.restarts)]
    starts += [VAEState(restart=options.restarts + fold, fold=fold) for fold in range(setup.folds)]
    states = train_restarts(run, advance, setup, starts, setup.steps)
    restarts, folds = states[: options.restarts], states[options.restarts :]
    return Training(setup, restarts, held_out_z(setup, (folds or restarts) if options.null_edge else []), notes)


def summary(problem: Problem, training: Training) -> Estimate:
    """What the restarts found, together."""
    setup, states, z, notes = training
    options, edges = setup.options, setup.compose(setup.random()).model.edges
    status, warnings = how_they_stopped(states, options.name)
    sound = [state for state in states if state.best_chance is not None]
    graphs = [state.best_chance for state in states if state.best_chance is not None]
    by_trajectory = [state.best_by_trajectory for state in states if state.best_by_trajectory is not None]
    chance = mean_over_restarts(edges, by_trajectory or graphs, graphs)
    is_overfitted = setup.chunks.transitions < FEWEST_TRANSITIONS
    overfits = f"{options.name} overfits {counted(setup.chunks.transitions, 'transition')}"
    if is_overfitted and options.null_edge:
        notes = [*notes, f"{overfits}, so its gates say little; the cut rests on a test on held-out steps"]
    elif is_overfitted:
        warnings.append(Caution("overfitting", f"{overfits}, so the edges' types may be wrong"))
    found = estimate_of(options, problem, setup.wiring, edges, chance, z, is_overfitted=is_overfitted)
    diagnostics = {"history": histories(sound, "held-out "), "steps": [state.step for state in states]}
    return dataclasses.replace(found, diagnostics=diagnostics, status=status, notes=notes, warnings=warnings)


def fit(recipe: Recipe, options: "NRI", problem: Problem, run: Run) -> Estimate:
    return summary(problem, trained(recipe, options, problem, run))
