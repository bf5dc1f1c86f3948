"""The marginal likelihood and its gradients in O(N³ + T³), for any array library that follows the array API.

Networks are [target, source], as in the paper. With B = A ⊙ W and M = I − B, the residual
r(t) = M y(t) has covariance I ⊗ K_t + C ⊗ I, where C = σ_f² BBᵀ + σ_y² MMᵀ. One eigendecomposition of C
and one of K_t make that diagonal. No gradient passes through them, so repeated eigenvalues do no harm.
A name `by_x` is the derivative of the log-likelihood by x. An "axis" is an eigenvector of C.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from array_api_compat import array_namespace, device, is_numpy_array

from tracewire.runtime.arrays import Float

Networks = Float[Any, "sample target source"]


class Rotated(NamedTuple):
    """Blocks that share their times, turned to the eigenvectors Q of K_t: its eigenvalues k, and Qᵀy."""

    spectrum: Float[Any, "time"]
    values: Float[Any, "time block node"]


class Likelihood(NamedTuple):
    """log p(y | B), and its derivatives.

    Attributes:
        by_log_scale: By the log of a factor on each node's values, its Jacobian included.
        by_kernel: For each group of blocks, Qᵀ (∂/∂K_t) Q, as a mean over the samples. Empty unless asked for.
    """

    value: Float[Any, "sample"]
    by_network: Networks
    by_log_connection_noise: Float[Any, "sample"]
    by_log_observation_noise: Float[Any, "sample"]
    by_log_scale: Float[Any, "sample node"]
    by_kernel: list[Float[Any, "time time"]]


class _Covariance(NamedTuple):
    """C = U diag(c) Uᵀ.

    Attributes:
        level: σ_f² + σ_y².
        share: s, the share of σ_y² in that.
        spectrum, axes: c and U.
        projection: MᵀU, which takes y(t) to its residual along the axes.
    """

    level: float
    share: float
    spectrum: Float[Any, "sample axis"]
    axes: Float[Any, "sample node axis"]
    projection: Float[Any, "sample node axis"]


class _Gaussian(NamedTuple):
    """−½ Σ (R̃²/d + log d), and its derivatives: −∂/∂projectionᵀ, Uᵀ (∂/∂C) U, and Qᵀ (∂/∂K_t) Q."""

    value: Float[Any, "sample"]
    against_projection: Float[Any, "sample axis node"]
    by_covariance: Float[Any, "sample axis axis"]
    by_kernel: list[Float[Any, "time time"]]


def _identity(xp: Any, size: int, like: Any) -> Any:
    return xp.eye(size, dtype=like.dtype, device=device(like))


def noise_covariance(
    xp: Any, networks: Networks, mixing: Networks, connection_noise: float, observation_noise: float
) -> _Covariance:
    """C = (σ_f² + σ_y²) (B − sI)(B − sI)ᵀ + sσ_f² I: one product, and not two."""
    level = connection_noise + observation_noise
    share = observation_noise / level
    shifted = networks - share * _identity(xp, networks.shape[-1], networks)
    squares, axes = xp.linalg.eigh(shifted @ shifted.mT)
    # A square has no negative eigenvalue but by rounding.
    spectrum = level * xp.abs(squares) + share * connection_noise
    return _Covariance(level, share, spectrum, axes, mixing.mT @ axes)


def _by_kernel(
    xp: Any, alpha: Float[Any, "sample axis block time"], precision: Float[Any, "sample axis time"]
) -> Float[Any, "time time"]:
    """½ (ααᵀ − diag Σ_i 1/d)."""
    samples, _, blocks, steps = alpha.shape
    time_last = xp.reshape(alpha, (-1, steps))
    diagonal = _identity(xp, steps, alpha) * xp.sum(precision, axis=(0, 1))
    return (time_last.mT @ time_last - blocks * diagonal) / (2 * samples)


def _gaussian(xp: Any, group: Rotated, covariance: _Covariance, with_kernel: bool) -> _Gaussian:
    """One group's part, from R̃ = QᵀRU, d = k + c and α = R̃/d.

    Time is the last axis, since it is the longest, and all samples share each product with the data.
    """
    steps, blocks, nodes = group.values.shape
    rows = xp.reshape(xp.permute_dims(group.values, (1, 0, 2)), (-1, nodes))
    to_axes = xp.reshape(covariance.projection.mT, (-1, nodes))
    precision = 1 / (covariance.spectrum[..., None] + group.spectrum)
    alpha = xp.reshape(to_axes @ rows.mT, (-1, nodes, blocks, steps))
    alpha *= precision[:, :, None, :]
    alpha_rows = xp.reshape(alpha, (-1, nodes, blocks * steps))
    diagonal = (precision @ xp.ones_like(group.spectrum))[:, None, :] * _identity(xp, nodes, rows)
    against_projection = xp.reshape(xp.reshape(alpha, (-1, blocks * steps)) @ rows, (-1, nodes, nodes))
    # Σ R̃α, without another pass over the steps.
    squares = xp.sum(against_projection * covariance.projection.mT, axis=(1, 2))
    return _Gaussian(
        value=(blocks * xp.sum(xp.log(precision), axis=(1, 2)) - squares) / 2,
        against_projection=against_projection,
        by_covariance=(alpha_rows @ alpha_rows.mT - blocks * diagonal) / 2,
        by_kernel=[_by_kernel(xp, alpha, precision)] if with_kernel else [],
    )


def _total(parts: Sequence[_Gaussian]) -> _Gaussian:
    """Groups are independent, so their numbers add up, and their lists are joined."""
    total = parts[0]
    for part in parts[1:]:
        total = _Gaussian(*(so_far + more for so_far, more in zip(total, part, strict=True)))
    return total


def _by_log_noises(
    xp: Any, covariance: _Covariance, gaussian: _Gaussian, pulled: Float[Any, "sample axis node"]
) -> tuple[Float[Any, "sample"], Float[Any, "sample"]]:
    """By log σ_f² and by log σ_y², by way of their level and their share."""
    share = covariance.share
    diagonal = xp.linalg.diagonal(gaussian.by_covariance)
    by_log_level = xp.sum(diagonal * covariance.spectrum, axis=1)
    cross = xp.sum(pulled * covariance.axes.mT, axis=(1, 2))
    by_share = covariance.level * ((1 - 2 * share) * xp.sum(diagonal, axis=1) - 2 * cross)
    by_log_ratio = share * (1 - share) * by_share
    return (1 - share) * by_log_level - by_log_ratio, share * by_log_level + by_log_ratio


def log_likelihood(
    networks: Networks,
    groups: Sequence[Rotated],
    connection_noise: float,
    observation_noise: float,
    *,
    with_kernel: bool = False,
) -> Likelihood:
    """log p(y | B) = T log|det M| − ½ Σ (R̃²/d + log d + log 2π). The noise levels are variances."""
    # NumPy follows the standard by itself, and small networks feel the cost of a wrapper.
    xp = array_namespace(networks, use_compat=False if is_numpy_array(networks) else None)
    nodes = networks.shape[-1]
    rows = sum(group.values.shape[0] * group.values.shape[1] for group in groups)
    mixing = _identity(xp, nodes, networks) - networks
    covariance = noise_covariance(xp, networks, mixing, connection_noise, observation_noise)
    gaussian = _total([_gaussian(xp, group, covariance, with_kernel) for group in groups])

    # Uᵀ (∂/∂C) (B − sI), since Uᵀ(B − sI) = (1 − s)Uᵀ − projectionᵀ.
    pulled = gaussian.by_covariance @ ((1 - covariance.share) * covariance.axes - covariance.projection).mT
    through_gaussian = covariance.axes @ (gaussian.against_projection + 2 * covariance.level * pulled)
    by_log_connection_noise, by_log_observation_noise = _by_log_noises(xp, covariance, gaussian, pulled)
    return Likelihood(
        value=gaussian.value + rows * (xp.linalg.slogdet(mixing)[1] - nodes * math.log(2 * math.pi) / 2),
        by_network=through_gaussian - rows * xp.linalg.inv(mixing.mT),
        by_log_connection_noise=by_log_connection_noise,
        by_log_observation_noise=by_log_observation_noise,
        by_log_scale=rows - xp.sum(covariance.projection * gaussian.against_projection.mT, axis=2),
        by_kernel=gaussian.by_kernel,
    )
