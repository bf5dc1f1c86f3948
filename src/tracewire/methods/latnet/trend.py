"""Each node's Gaussian-process trend: kernels, and recordings as blocks that share a kernel matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tracewire.arrays import Floats
from tracewire.methods.latnet.likelihood import Rotated

JITTER = 1e-5


def kernel_matrix(kind: str, logs: Floats, times: Floats) -> tuple[Floats, Floats]:
    """K_t, and its derivatives (3, time, time) by `logs`: the log variance, length-scale and period."""
    variance, length, period = np.exp(logs)
    gap = np.abs(times[:, None] - times)
    by_period = np.zeros_like(gap)
    if kind == "rbf":
        shape = np.exp(-((gap / length) ** 2) / 2)
        by_length = shape * (gap / length) ** 2
    elif kind == "matern":
        scaled = np.sqrt(3) * gap / length
        shape, by_length = (1 + scaled) * np.exp(-scaled), scaled**2 * np.exp(-scaled)
    else:
        angle = np.pi * gap / period
        exponent = 2 * (np.sin(angle) / length) ** 2
        shape = np.exp(-exponent)
        by_length, by_period = shape * 2 * exponent, shape * 2 * angle * np.sin(2 * angle) / length**2
    return variance * shape + JITTER * np.eye(len(times)), variance * np.stack([shape, by_length, by_period])


class Blocks(NamedTuple):
    """Stretches with the same times since their start. `values` is (time, block, node)."""

    times: Floats
    values: Floats


def cut_into_blocks(trajectories: Sequence[Floats], times: Sequence[Floats], longest: int) -> list[Blocks]:
    """Trends in different blocks are independent, which keeps the cost linear in the length of a recording."""
    alike: dict[bytes, tuple[Floats, list[Floats]]] = {}
    for values, stamps in zip(trajectories, times, strict=True):
        for part in np.array_split(np.arange(len(values)), -(-len(values) // longest)):
            elapsed = np.round(stamps[part] - stamps[part[0]], 6)
            alike.setdefault(elapsed.tobytes(), (elapsed, []))[1].append(values[part])
    return [Blocks(elapsed, np.stack(parts, axis=1)) for elapsed, parts in alike.values()]


def rotate(kind: str, logs: Floats, blocks: Blocks) -> tuple[Rotated, Floats]:
    """The blocks and the kernel's derivatives, both in the kernel's eigenvectors."""
    matrix, derivatives = kernel_matrix(kind, logs, blocks.times)
    spectrum, axes = np.linalg.eigh(matrix)
    return Rotated(spectrum, np.tensordot(axes.T, blocks.values, 1)), axes.T @ derivatives @ axes


def strongest_period(groups: Sequence[Blocks]) -> float:
    """The peak of the periodogram. A periodic kernel started far from its period never finds it."""
    times, values = max(groups, key=lambda group: group.values.size)
    span = max(times[-1], 2.0)
    frequencies = np.linspace(1 / span, 0.5, 8 * len(times))
    power = np.abs(np.exp(2j * np.pi * np.outer(frequencies, times)) @ values.reshape(len(times), -1)) ** 2
    return float(1 / frequencies[power.sum(1).argmax()])
