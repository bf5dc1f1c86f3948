"""LATNET: a Bayesian network of Gaussian processes (Dezfouli, Bonilla and Nock 2018)."""

import dataclasses
from typing import ClassVar, Literal

from tracewire.methods.base import Estimate, Method, Problem
from tracewire.results.cuts import USUAL_PROBABILITY, Cut
from tracewire.runtime.options import option
from tracewire.runtime.run import Run


@dataclasses.dataclass(frozen=True, kw_only=True)
class LATNET(Method):
    """LATNET (Dezfouli, Bonilla and Nock 2018): edges within a time step, with their directions and weights."""

    name = "latnet"
    models = "same-step"
    takes = frozenset({"inputs", "confounds"})
    uses_times = True
    holds_interpreter = True
    presets: ClassVar = {
        "paper": {
            "steps": 28_000,
            "samples": 200,
            "restarts": 1,
            "learning_rate": 0.01,
            "edge_prior": 0.5,
            "weight_prior": None,
            "prior_temperature": 1.0,
            "temperature": 0.15,
            "tolerance": 0.0,
            "schedule": "alternating",
            "scaling": "common",
            "skewness": False,
            "white": False,
            "ranking": "probability",
        }
    }

    kernel: Literal["rbf", "matern", "periodic"] = option("rbf", "Kernel of each node's trend.")
    white: bool = option(True, "Give the kernel a white part, for shocks that have no memory.")
    steps: int | None = option(None, "Most training steps. None is 500.", least=1)
    samples: int | None = option(None, "Networks sampled in each step. None is 1 to 4, by the data's size.", least=1)
    restarts: int | None = option(None, "Independent runs to average. None is 2 to 4, by the number of nodes.", least=1)
    learning_rate: float = option(0.03, "Adam's step size at the start.", least=0)
    edge_prior: float | None = option(
        None, "Prior probability of an edge. None is learned, from 4/N and at most 0.3.", least=1e-6, most=1 - 1e-6
    )
    weight_prior: float | None = option(0.3, "Prior deviation of a weight. None is the paper's 1/√(Nρ).", least=1e-6)
    prior_temperature: float = option(0.5, "Temperature of the prior's relaxed edges.", least=1e-3)
    temperature: float = option(0.5, "Temperature of the relaxed edges.", least=1e-3)
    schedule: Literal["joint", "alternating"] = option(
        "joint", "Move all parameters together; or in turns, from the authors' starting values."
    )
    scaling: Literal["fitted", "common"] = option("fitted", "Fit each node's scale, or keep the data's own for all.")
    skewness: bool = option(True, "Let skewness set the prior on each link's direction.")
    ranking: Literal["strength", "probability"] = option("strength", "Score an edge by its strength's size, or by p.")
    block: int = option(200, "Longest stretch of steps that shares a trend.", least=2)
    pooled: bool = option(True, "Fit one network to all recordings, and not one to each.")
    tolerance: float = option(
        1e-5, "Stop once a round's squared change in the weights is under this share of their square.", least=0
    )

    def own_cut(self) -> Cut:
        """Most restarts must hold a link. Under the paper's prior one starts at 0.75, so a given prior needs more."""
        return Cut(probability=0.6) if self.edge_prior is None else USUAL_PROBABILITY

    def fit(self, problem: Problem, run: Run) -> Estimate:
        from tracewire.methods.latnet.fitting import fit

        return fit(self, problem, run)
