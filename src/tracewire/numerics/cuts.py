"""Rules that turn a ranking into a finding."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from tracewire.arrays import Bools, Floats
from tracewire.errors import DataError
from tracewire.options import Options, option

DEFAULT_FDR = 0.05
DEFAULT_PROBABILITY = 0.8


@dataclasses.dataclass(frozen=True, kw_only=True)
class Cut(Options):
    """At most one is given. With none, a method with p-values is cut by rate, and others by probability."""

    fdr: float | None = option(None, f"False discovery rate (default {DEFAULT_FDR}).", least=0, most=1)
    probability: float | None = option(
        None, f"Least probability, for methods without p-values (default {DEFAULT_PROBABILITY}).", least=0, most=1
    )
    threshold: float | None = option(None, "Select the edges with at least this score.")
    top: int | None = option(None, "Select this many of the best edges.", least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(value is not None for value in dataclasses.astuple(self)) > 1:
            raise DataError("give only one of fdr, probability, threshold and top")

    def check(self, has_p_values: bool) -> None:
        if self.fdr is not None and not has_p_values:
            raise DataError("this method gives no p-values for an fdr; cut by probability, threshold or top")
        if self.probability is not None and has_p_values:
            raise DataError("this method gives p-values, not probabilities; cut by fdr, threshold or top")

    def apply(self, scores: Floats, columns: Mapping[str, Floats], allowed: Bools) -> tuple[Bools, str]:
        """The selected edges, and the rule in words."""
        self.check("p_value" in columns)
        if self.threshold is not None:
            return allowed & (scores >= self.threshold), f"score at least {self.threshold:g}"
        if self.top is not None:
            selected = np.zeros(scores.size, bool)
            selected[np.argsort(np.where(allowed, -scores, np.inf), axis=None, kind="stable")[: self.top]] = True
            return allowed & selected.reshape(scores.shape), f"the best {self.top:,}"
        if "p_value" in columns:
            rate = DEFAULT_FDR if self.fdr is None else self.fdr
            return allowed & (columns["q_value"] <= rate), f"false discovery rate {100 * rate:g}%"
        level = DEFAULT_PROBABILITY if self.probability is None else self.probability
        chance = columns["probability"]
        if "link_probability" in columns:
            chance = np.where(columns["direction_known"], chance, columns["link_probability"])
        return allowed & (chance >= level), f"probability at least {level:g}"
