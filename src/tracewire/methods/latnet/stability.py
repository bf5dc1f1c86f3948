"""Theorem 3 of the paper as a check: is the covariance of the data as well conditioned as it promises?"""

import numpy as np

from tracewire.arrays import Floats


def spectrum_range(network: Floats, kernel_range: Floats, connection_noise: float, observation_noise: float) -> Floats:
    """The least and greatest eigenvalue of Σ_y, for a network [target, source].

    Σ_y's eigenvalues are those of k K_f + K_σ over K_t's eigenvalues k, and they grow with k.
    """
    spread = np.linalg.inv(np.eye(len(network)) - network)
    trend, passed = spread @ spread.T, spread @ network
    low, high = np.linalg.eigvalsh(kernel_range[:, None, None] * trend + connection_noise * passed @ passed.T)
    return np.array([low[0], high[-1]]) + observation_noise


def stability(
    networks: Floats, kernel_range: Floats, connection_noise: float, observation_noise: float
) -> dict[str, float]:
    lower = kernel_range[0] / 2 + observation_noise
    upper = 2 * kernel_range[1] + connection_noise + observation_noise
    low, high = np.array(
        [spectrum_range(each, kernel_range, connection_noise, observation_noise) for each in networks]
    ).T
    return {
        "lower_bound": float(lower),
        "upper_bound": float(upper),
        "share_within": float(np.mean((low >= lower * (1 - 1e-9)) & (high <= upper))),
        "draws": len(networks),
    }
