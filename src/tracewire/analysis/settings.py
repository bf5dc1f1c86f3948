"""Options of a call that serve every method."""

import dataclasses

from tracewire.errors import DataError
from tracewire.options import Options, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Transforms(Options):
    """Applied to each trajectory, in this order."""

    log: bool = option(False, "Take logarithms: of 1 + x, if there are zeros.")
    detrend: bool = option(False, "Remove each node's straight-line trend.")
    season: float | None = option(None, "Remove the mean cycle of this many steps, such as 12 or 365.25.", least=2)
    difference: bool = option(False, "Use the changes from step to step.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Repeats(Options):
    """Further fits, on parts of the data."""

    stability: int = option(0, "Refit on this many resamples, and count how often each edge returns.", least=0)
    by: str | None = option(None, 'Also fit each value of this column, or each "trajectory" or "file".')
    window: int | None = option(None, "Also fit each sliding window of this many steps.", least=2)
    stride: int | None = option(None, "Steps from one window to the next (default: half a window).", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stride and not self.window:
            raise DataError("stride moves a window, so give window too")
