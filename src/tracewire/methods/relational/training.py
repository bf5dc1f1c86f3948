"""One restart, a round at a time: train, look at held-out chunks, feed the graph back, decide whether to stop."""

import dataclasses
from typing import Any

import jax
import numpy as np
import scipy

from tracewire.arrays import Bools, Floats, Ints
from tracewire.execution.run import State
from tracewire.methods.relational import ISIDG, NRI
from tracewire.methods.relational.chunks import Batch, Chunks
from tracewire.methods.relational.layers import Wiring
from tracewire.methods.relational.losses import Fixed, Noise
from tracewire.methods.relational.steps import ADAM, Parameters, evaluate, initial, train

ROUND_STEPS = 50
# On noisy data the held-out loss is least before the graph has had time to form.
FEWEST_ROUNDS = 4
MOST_HELD_OUT_BATCHES = 16
COMPLETE_GRAPH_BLEND = 0.3
OPEN_LOG_ODDS = 1.5
# Without a null edge the KL term removes no edge, and only blurs the types.
UNIFORM_PRIOR_PULL = 0.1
LOOP_OPTIONS = ("steps", "restarts", "learning_rate", "patience", "halvings", "kl_weight", "edge_prior", "annealing")


@dataclasses.dataclass(frozen=True)
class Job:
    options: NRI
    chunks: Chunks
    wiring: Wiring
    required: Bools
    batch: int
    seed: int
    device: str

    @property
    def held_out_count(self) -> int:
        wanted = round(len(self.chunks) * self.options.held_out)
        return int(np.clip(wanted, 1, MOST_HELD_OUT_BATCHES * self.batch))

    @property
    def round_steps(self) -> int:
        if self.options.epochs:
            return -(-(len(self.chunks) - self.held_out_count) // self.batch)
        return min(ROUND_STEPS, self.options.steps)

    @property
    def steps(self) -> int:
        return self.round_steps * self.options.epochs if self.options.epochs else self.options.steps

    @property
    def compiled(self) -> NRI:
        """The options without those that only the loop reads, so that changing one compiles nothing."""
        defaults = type(self.options)
        return dataclasses.replace(self.options, **{name: getattr(defaults, name) for name in LOOP_OPTIONS})

    def annealed(self, step: float) -> float:
        return min(1.0, step / (self.options.annealing * self.steps)) if self.options.annealing else 1.0

    def log_prior(self, step: float = np.inf) -> Floats:
        """(target, slot, 1, type). Early on most edges are on: one that is off never learns its message."""
        options = self.options
        logits = np.zeros((*self.required.shape, 1, options.edge_types), np.float32)
        if options.null_edge:
            odds = np.interp(self.annealed(step), [0, 1], [OPEN_LOG_ODDS, scipy.special.logit(options.edge_prior)])
            logits[..., 0] = np.log(options.edge_types - 1) - np.where(self.required, 20, odds)[..., None]
        return np.asarray(scipy.special.log_softmax(logits, axis=-1))

    def chance(self, logits: Floats) -> Floats:
        """Probabilities of edge types under the final prior, from logits (target, slot, chunk, type)."""
        return np.asarray(scipy.special.softmax(logits.astype(float) + self.log_prior(), axis=-1))

    def random(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])


def fed_back(options: ISIDG, graph: Floats, is_open: Floats) -> Floats:
    """The graph along which the encoder passes messages next."""
    if options.feedback == "blend":
        return COMPLETE_GRAPH_BLEND * is_open + (1 - COMPLETE_GRAPH_BLEND) * graph
    ordered = np.sort(graph[is_open > 0])
    cut = ordered[np.diff(ordered).argmax()] if len(ordered) > 1 else 0
    return is_open * (graph > cut)


def _survey(job: Job, parameters: Parameters, fixed: Fixed, chosen: Ints) -> tuple[dict[str, float], Floats]:
    """Mean loss terms on the chunks `chosen`, and their logits (target, slot, chunk, type)."""
    padded = np.resize(chosen, (-(-len(chosen) // job.batch), job.batch))
    found = [
        evaluate(job.compiled, parameters, Batch(*(part[0] for part in job.chunks.batches(some[None]))), fixed)
        for some in padded
    ]
    terms = {name: float(np.mean([np.asarray(each[name]) for each, _ in found])) for name in found[0][0]}
    return terms, np.concatenate([logits for _, logits in found], axis=2)[:, :, : len(chosen)]


def _by_trajectory(job: Job, parameters: Parameters, fixed: Fixed) -> Floats:
    """(trajectory, target, slot, type). Chunks are mixed, since batch normalisation pools a batch."""
    order = job.random().permutation(len(job.chunks))
    chance = np.moveaxis(job.chance(_survey(job, parameters, fixed, order)[1]), 2, 0)
    total = np.zeros((job.chunks.trajectory[-1] + 1, *chance.shape[1:]), np.float32)
    np.add.at(total, job.chunks.trajectory[order], chance)
    return total / np.bincount(job.chunks.trajectory)[:, None, None, None].astype(np.float32)


def start(restart: int) -> State:
    return {"restart": restart, "step": 0, "history": {}, "best_loss": np.inf, "stale": 0, "halvings": 0}


def advance(job: Job, state: State) -> State:
    with jax.default_device(jax.devices(job.device)[0]):
        return _round(job, dict(state))


def _round(job: Job, state: State) -> State:
    options, is_open = job.options, np.asarray(job.wiring.open)
    rng = job.random(state["restart"])
    held_out, training = np.split(rng.permutation(len(job.chunks)), [job.held_out_count])
    parameters, cells = initial(options, job.chunks, is_open.shape, rng)
    blank = np.zeros(sum(leaf.size for leaf in jax.tree.leaves(parameters)), np.float32)
    leaves, layout = jax.tree.flatten((parameters, ADAM.init(blank)))
    parameters, moments = jax.tree.unflatten(layout, state.get("leaves", [np.asarray(leaf) for leaf in leaves]))
    # Active types start alike, and noise or the KL term would keep them so: both are brought in slowly.
    pressure = 1.0 if options.null_edge else job.annealed(state["step"]) ** 2
    kl_weight = options.kl_weight * (1.0 if options.null_edge else UNIFORM_PRIOR_PULL * pressure)
    constants = state.get("fed_back", is_open), cells, job.chunks.step_size, job.log_prior(state["step"])
    fixed = Fixed(job.wiring, *constants, np.float32(kl_weight))  # type: ignore[arg-type]

    rng = job.random(state["restart"], state["step"] + 1)
    count = min(job.round_steps, job.steps - state["step"])
    rate = np.float32(options.learning_rate / 2 ** state["halvings"])
    for size in np.diff([*range(0, count, ROUND_STEPS), count]):
        batches = job.chunks.batches(rng.choice(training, (size, job.batch)))
        gumbel = (pressure * rng.gumbel(size=(size, *is_open.shape, job.batch, options.edge_types))).astype(np.float32)
        noises = Noise(gumbel, rng.integers(2**31, size=size, dtype=np.int32))  # type: ignore[arg-type]
        parameters, moments = train(job.compiled, parameters, moments, batches, noises, fixed, rate)
    terms, logits = _survey(job, parameters, fixed, held_out)
    chance = job.chance(logits)
    state["step"] += count
    if not (np.isfinite(list(terms.values())).all() and np.isfinite(chance).all()):
        return state | {"status": "diverged", "leaves": []}

    state["leaves"] = [np.asarray(leaf) for leaf in jax.tree.leaves((parameters, moments))]
    state["history"] = {name: [*state["history"].get(name, []), value] for name, value in terms.items()}
    # One round's graph jitters with its last few batches, so rounds are averaged, later ones counting more.
    before = state.get("chance", chance.mean(2))
    rounds, earlier = len(state["history"]["kl"]), state.get("logits", 0)
    state["logits"] = earlier + (logits - earlier) * 2 / (rounds + 1)
    state["chance"] = job.chance(state["logits"]).mean(2)
    state["stale"] += 1
    if terms["prediction"] < state["best_loss"] or rounds <= FEWEST_ROUNDS:
        state |= {"best_loss": terms["prediction"], "best": state["chance"], "stale": 0}
        if options.graph == "per-trajectory":
            state["best_each"] = _by_trajectory(job, parameters, fixed)
    return _decided(job, state, before)


def _decided(job: Job, state: dict[str, Any], before: Floats) -> State:
    options, is_open = job.options, np.asarray(job.wiring.open)
    if isinstance(options, ISIDG) and state["step"] >= options.warm_up * job.steps:
        change = ((state["chance"] - before)[is_open > 0] ** 2).mean()
        if "fed_back" in state and change < options.tolerance:
            state["status"] = "the graph settled"
        state["fed_back"] = fed_back(options, (1 - state["chance"][..., 0]) * is_open, is_open).astype(np.float32)
    if state["stale"] >= options.patience:
        state |= {"stale": 0, "halvings": state["halvings"] + 1}
        if state["halvings"] > options.halvings:
            state["status"] = "the held-out loss stopped falling"
    if state["step"] >= job.steps:
        state.setdefault("status", "reached the step limit")
    return state | {"leaves": []} if "status" in state else state
