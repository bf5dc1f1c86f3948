"""What a method is given, and what it gives back. Every matrix is [source, target]."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

from tracewire.arrays import Bools, Floats
from tracewire.errors import DataError, listed
from tracewire.execution.run import Run
from tracewire.options import Options


@dataclasses.dataclass(frozen=True)
class Problem:
    """At least two nodes, none constant or a copy of another, and at least five transitions.

    Attributes:
        trajectories: (time, node, feature), NaN where missing. No step is missing in every node.
        times: One array a trajectory; step numbers where the data have no times.
        labels: The name of the recording that each trajectory was cut from.
        allowed: Edges that may exist. The diagonal is false.
        required: Edges known to exist.
    """

    trajectories: Sequence[Floats]
    times: Sequence[Floats]
    labels: Sequence[str]
    allowed: Bools
    required: Bools

    @property
    def nodes(self) -> int:
        return len(self.allowed)

    @property
    def features(self) -> int:
        return int(self.trajectories[0].shape[2])

    def recordings(self) -> dict[str, list[int]]:
        """The trajectories that each recording was cut into, by its label."""
        members: dict[str, list[int]] = {}
        for index, label in enumerate(self.labels):
            members.setdefault(label, []).append(index)
        return members


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A method's answer.

    Attributes:
        scores: Finite and not negative; larger is stronger.
        columns: Values for each edge, named for what they are. "p_value" or "probability" sets the cut.
        arrays: Other arrays whose last two axes are [source, target].
        diagnostics: Numbers, text and one-dimensional histories.
        status: Why the fit stopped.
        parts: Estimates for single recordings, by label, where each was fitted on its own.
    """

    scores: Floats
    columns: dict[str, Floats] = dataclasses.field(default_factory=dict)
    arrays: dict[str, Floats] = dataclasses.field(default_factory=dict)
    diagnostics: dict[str, Any] = dataclasses.field(default_factory=dict)
    status: str = "done"
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    parts: dict[str, "Estimate"] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method(Options, abc.ABC):
    """A method's options and its fit. Slow imports wait for `fit`, so that `--help` stays quick."""

    name: ClassVar[str]
    models: ClassVar[Literal["lagged", "same-step"]] = "lagged"
    has_p_values: ClassVar[bool] = False
    uses_times: ClassVar[bool] = False
    uses_device: ClassVar[bool] = False
    holds_interpreter: ClassVar[bool] = False
    """Its pieces are mostly Python, so the command runs them in processes."""
    presets: ClassVar[dict[str, dict[str, Any]]] = {}

    @abc.abstractmethod
    def fit(self, problem: Problem, run: Run) -> Estimate: ...

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """A named set of options, such as a paper's own, with any `changes` on top."""
        if name not in cls.presets:
            raise DataError(f'{cls.name} has no preset "{name}"; it has {listed(cls.presets) or "none"}')
        return cls(**cls.presets[name] | changes)
