"""NRI, iSIDG and RCSI: the options of three graph VAEs. `recipes.py` composes each from its parts."""

import dataclasses
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from tracewire.methods.base import Estimate, Method, Problem
from tracewire.runtime.options import option
from tracewire.runtime.run import Run

if TYPE_CHECKING:
    from tracewire.methods.vae.training import Recipe

PAPER_NRI: dict[str, Any] = {
    "width": 256,
    "dropout": 0.5,
    "learning_rate": 5e-4,
    "square_decay": 0.999,
    "batch": None,
    "epochs": 1000,
    "patience": 100,
    "halvings": 1000,
    "restarts": 1,
    "chunk": 49,
    "decoder": "paper",
    "history": 1,
    "rollout": 10,
    "identity": False,
    "graph": "per-trajectory",
    "scaling": "range",
    "variance": 5e-5,
    "kl_weight": 200.0,
    "edge_prior": 0.5,
    "annealing": 0.0,
    "held_out": 1 / 6,
}
PAPER_ISIDG = PAPER_NRI | {"smoothness": 50.0, "connectedness": 10.0, "sparsity": 20.0, "warm_up": 0.15}
PAPER_RCSI = PAPER_ISIDG | {
    "reservoir_weight": None,
    "leak_ratio": 1.0,
    "input_scale": 1.0,
    "bias_scale": 1.0,
    "connections": 10,
    "upper_loss": "penalised",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class NRI(Method):
    """Neural relational inference (Kipf et al. 2018): a VAE whose latent variable is the graph."""

    name = "nri"
    uses_device = True
    takes = frozenset({"inputs", "mask", "interventions"})
    presets: ClassVar = {"paper": PAPER_NRI}

    steps: int = option(800, "Most training steps, unless epochs is given.", least=1)
    epochs: int | None = option(
        None, "Most passes over the data, in place of steps. A round is then one pass.", least=1
    )
    restarts: int = option(2, "Independent runs to average.", least=1)
    learning_rate: float = option(5e-3, "Adam's step size at the start.", least=0)
    # The usual 0.999 remembers a thousand steps, which is more than a whole run.
    square_decay: float = option(0.99, "Adam's β₂.", least=0, most=0.999999)
    patience: int = option(3, "Rounds (of 50 steps) with no better held-out loss before the step size halves.", least=1)
    halvings: int = option(1, "Halvings allowed; the next plateau stops the run.", least=0)
    held_out: float = option(0.15, "Share of the chunks that is held out, up to 16 batches.", least=0.01, most=0.5)
    batch: int | None = option(16, "Chunks in a batch. None is the paper's 128, or 64 above 10 nodes.", least=2)
    chunk: int = option(13, "Most steps in the chunks that trajectories are cut into.", least=2)
    width: int = option(32, "Units in a hidden layer.", least=2)
    dropout: float = option(0.0, "Dropout rate.", least=0, most=0.95)
    decoder: Literal["light", "paper"] = option("light", "One hidden layer for a message, or the MLPs of Eq. 5-6.")
    history: int | None = option(
        None, "Recent steps that the decoder sees of each node. None is 3 to 8, by the data's size.", least=1
    )
    rollout: int = option(1, "Steps predicted from the decoder's own predictions.", least=1)
    identity: bool = option(True, "Let each node add weights of its own.")
    scaling: Literal["standard", "range"] = option("standard", "Standardise nodes, or map them to [-1, 1].")
    variance: float | None = option(None, "Gaussian errors of this variance; None fits Student's t.", least=1e-12)
    graph: Literal["shared", "per-trajectory"] = option("shared", "One graph, or one for each trajectory.")
    edge_types: int = option(2, "Kinds of edge, counting the null edge if there is one.", least=2, most=6)
    null_edge: bool = option(True, "The first kind of edge carries no message.")
    symmetric: bool = option(False, "Give both directions of a pair the same edge.")
    candidates: int | None = option(
        None, "Sources that auto shortlists for a target. None: all, or 10 above 24 nodes.", least=1
    )
    edge_prior: float = option(
        0.1, "Prior probability of an edge; unused with no null edge.", least=1e-6, most=1 - 1e-6
    )
    annealing: float = option(
        0.6,
        "Share of the training over which the edge prior falls or, with no null edge, the noise and KL term rise.",
        least=0,
        most=1,
    )
    temperature: float = option(0.5, "Temperature of the relaxed edges.", least=1e-3)
    kl_weight: float = option(0.1, "Weight of the KL term.", least=0)

    def _recipe(self) -> "Recipe":
        from tracewire.methods.vae.recipes import nri

        return nri

    def fit(self, problem: Problem, run: Run) -> Estimate:
        from tracewire.methods.vae.fitting import fit

        return fit(self._recipe(), self, problem, run)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ISIDG(NRI):
    """iSIDG (Wang and Pang 2022): NRI with a GIN encoder, graph regularisers and feedback of the graph."""

    name = "isidg"
    presets: ClassVar = {"paper": PAPER_ISIDG}

    smoothness: float = option(0.02, "Weight of the penalty on edges between unlike nodes.", least=0)
    connectedness: float = option(0.005, "Weight of the penalty on nodes without parents.", least=0)
    sparsity: float = option(0.01, "Weight of the penalty on the graph's squared norm.", least=0)
    warm_up: float = option(0.5, "Share of the training before the graph is fed back.", least=0, most=1)
    feedback: Literal["blend", "gap"] = option("blend", "Blend with the complete graph, or cut at the largest gap.")
    tolerance: float = option(
        1e-5, "Stop once the graph's mean squared change over `patience` rounds stays under this.", least=0
    )

    def _recipe(self) -> "Recipe":
        from tracewire.methods.vae.recipes import isidg

        return isidg


@dataclasses.dataclass(frozen=True, kw_only=True)
class RCSI(ISIDG):
    """RCSI (Wang, Tong and Pang 2023): iSIDG with a reservoir branch, trained bi-level by BOME."""

    name = "rcsi"
    presets: ClassVar = {"paper": PAPER_RCSI}

    # Two predictors hold the edges open, so the same weight as in isidg would leave indirect ones on.
    kl_weight: float = option(0.3, "Weight of the KL term.", least=0)
    cells: int = option(3, "Stacked reservoir cells.", least=1)
    units: int = option(20, "Units in a reservoir cell.", least=1, most=2000)
    leak: float = option(1.0, "Leak rate of the reservoir's fastest units.", least=1e-3, most=1)
    leak_ratio: float = option(
        10.0, "How many times slower a cell's slowest unit is than its fastest.", least=1, most=1000
    )
    spectral_radius: float = option(0.99, "Spectral radius of each cell.", least=0, most=0.9999)
    input_scale: float | None = option(None, "Bound of a cell's uniform input weights. None is 1/√inputs.", least=0)
    bias_scale: float = option(0.0, "Bound of a cell's uniform biases.", least=0)
    connections: int | None = option(None, "Connections from each input, and into each unit. None is all.", least=1)
    reservoir_weight: float | None = option(
        12.0, "Weight of the reservoir's NRMSE. None matches it to the prediction loss.", least=0
    )
    upper_loss: Literal["reservoir", "penalised"] = option(
        "reservoir", "The reservoir's error alone, or with the KL term and regularisers again."
    )
    barrier: Literal["gradient", "value", "none"] = option("gradient", "BOME's barrier; none adds the two losses.")
    eta: float = option(0.5, "BOME's η.", least=0)
    inner_steps: int = option(10, "BOME's T′, which only the value barrier needs.", least=1)

    def _recipe(self) -> "Recipe":
        from tracewire.methods.vae.recipes import rcsi

        return rcsi
