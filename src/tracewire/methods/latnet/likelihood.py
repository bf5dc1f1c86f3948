"""The marginal likelihood and its gradients in O(N³ + T³), for any array library that follows the array API.

Here alone, networks are [target, source], as in the paper. With B = A ⊙ W and M = I − B, the residual
r(t) = M y(t) has covariance I ⊗ K_t + C ⊗ I, where C = σ_f² BBᵀ + σ_y² MMᵀ. One eigendecomposition of C
and one of K_t make that diagonal. No gradient passes through them, so repeated eigenvalues do no harm.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from array_api_compat import array_namespace, device, is_numpy_array


class Rotated(NamedTuple):
    """Blocks that share their times, turned to the eigenvectors Q of K_t.

    Attributes:
        spectrum: (time,), the eigenvalues of K_t.
        values: (time, block, node), Qᵀy.
    """

    spectrum: Any
    values: Any


class Likelihood(NamedTuple):
    """Each has a leading axis of sampled networks, but for `by_kernel`, which is their mean."""

    value: Any
    by_network: Any
    by_log_connection_noise: Any
    by_log_observation_noise: Any
    by_log_scale: Any
    """(sample, node), by the log of a factor on each node's values, its Jacobian included."""
    by_kernel: list[Any]
    """For each group of blocks, Qᵀ (∂/∂K_t) Q. Empty unless asked for."""


def log_likelihood(
    networks: Any,
    groups: Sequence[Rotated],
    connection_noise: float,
    observation_noise: float,
    *,
    with_kernel: bool = False,
) -> Likelihood:
    """log p(y | B) for `networks` (sample, target, source). The noise levels are variances."""
    # NumPy follows the standard by itself, and small networks feel the cost of a wrapper.
    xp = array_namespace(networks, use_compat=False if is_numpy_array(networks) else None)
    samples, nodes = networks.shape[0], networks.shape[-1]
    identity = xp.eye(nodes, dtype=networks.dtype, device=device(networks))
    mixing = identity - networks
    # C = (σ_f² + σ_y²) (B − sI)(B − sI)ᵀ + sσ_f² I, where s is the share of σ_y²: one product, and not two.
    noise = connection_noise + observation_noise
    share = observation_noise / noise
    shifted = networks - share * identity
    squares, axes = xp.linalg.eigh(shifted @ shifted.mT)
    # A square has no negative eigenvalue but by rounding.
    squares = xp.abs(squares)
    spectrum = noise * squares + share * connection_noise
    turned = mixing.mT @ axes

    value: Any = 0.0
    by_turned: Any = 0.0
    by_noise: Any = 0.0
    by_kernel, rows = [], 0
    for group in groups:
        steps, blocks, _ = group.values.shape
        rows += steps * blocks
        flat = xp.reshape(group.values, (-1, nodes))
        variance = group.spectrum[:, None] + spectrum[:, None, :]
        precision = 1 / variance
        residual = xp.reshape(flat @ turned, (samples, steps, blocks, nodes))
        alpha = residual * precision[:, :, None, :]
        value = value - (xp.sum(residual * alpha, axis=(1, 2, 3)) + blocks * xp.sum(xp.log(variance), axis=(1, 2))) / 2
        by_row = xp.reshape(alpha, (samples, -1, nodes))
        by_turned = by_turned + by_row.mT @ flat
        by_noise = by_noise + (by_row.mT @ by_row - blocks * xp.sum(precision, axis=1)[:, None, :] * identity) / 2
        if with_kernel:
            by_time = xp.reshape(xp.permute_dims(alpha, (1, 0, 2, 3)), (steps, -1))
            diagonal = xp.eye(steps, dtype=flat.dtype, device=device(flat)) * xp.sum(precision, axis=(0, 2))
            by_kernel.append((by_time @ by_time.mT - blocks * diagonal) / (2 * samples))

    # ∂/∂C = U by_noise Uᵀ, and Uᵀ(B − sI) = (1 − s)Uᵀ − turnedᵀ.
    pulled = by_noise @ ((1 - share) * axes - turned).mT
    diagonal = xp.linalg.diagonal(by_noise)
    by_log_level = xp.sum(diagonal * spectrum, axis=1)
    by_share = noise * ((1 - 2 * share) * xp.sum(diagonal, axis=1) - 2 * xp.sum(pulled * axes.mT, axis=(1, 2)))
    tilt = share * (1 - share) * by_share
    return Likelihood(
        value + rows * (xp.linalg.slogdet(mixing)[1] - nodes * math.log(2 * math.pi) / 2),
        axes @ (by_turned + 2 * noise * pulled) - rows * xp.linalg.inv(mixing.mT),
        (1 - share) * by_log_level - tilt,
        share * by_log_level + tilt,
        rows - xp.sum(turned * by_turned.mT, axis=2),
        by_kernel,
    )
