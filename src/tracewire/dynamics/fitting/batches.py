"""Many equations at once. With thousands of short series, calling NumPy takes longer than what it computes.

Equations with the same rows and lags are stacked on a first axis, "target". Each gets what it would get alone.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from tracewire.dynamics.fitting.sample import Sample
from tracewire.dynamics.system import Terms

Result = TypeVar("Result")

# The tables of one batch fit in the processor's cache.
BATCH_VALUES = 100_000


def in_batches(
    step: Callable[..., Sequence[Result]], samples: Sequence[Sample], terms: Sequence[Terms], *others: Sequence[Any]
) -> list[Result]:
    """The result for each target of `step(sample, terms, *others)`, which takes a batch and gives a list."""
    alike = defaultdict(list)
    for index, (sample, own) in enumerate(zip(samples, terms, strict=True)):
        gaps = sample.panel.gaps[own.source]
        alike[sample.rows.tobytes(), sample.own_levels, own.lag.tobytes(), gaps.tobytes()].append(index)
    results: dict[int, Result] = {}
    for members in alike.values():
        size = max(1, BATCH_VALUES // max(len(samples[members[0]].rows) * len(terms[members[0]].lag), 1))
        for start in range(0, len(members), size):
            batch = members[start : start + size]
            stacked_terms = Terms(*map(np.array, zip(*(terms[index] for index in batch), strict=True)))
            own_others = ([each[index] for index in batch] for each in others)
            found = step(Sample.stacked([samples[index] for index in batch]), stacked_terms, *own_others)
            results.update(zip(batch, found, strict=True))
    return [results[index] for index in range(len(samples))]
