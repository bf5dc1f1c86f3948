"""BOME (Liu et al. 2022): minimise upper(ψ, θ) where θ minimises lower(ψ, ·), with first derivatives only."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array


def bome_direction(
    losses: Callable[[Array], Array],
    point: Array,
    psi_size: int,
    *,
    barrier: str,
    eta: float,
    inner_steps: int,
    inner_rate: float | Array,
    lower_uses_psi: bool = True,
) -> Array:
    """The direction ∇upper + λ∇q̂, where q̂ is how far the lower loss could still fall.

    `point` is ψ and then θ, and `losses` maps it to (upper, lower). λ is the least that makes q̂ fall
    at the rate φ: η‖∇q̂‖² for the "gradient" barrier, and ηq̂ for "value".
    """
    values, pull_back = jax.vjp(losses, point)
    upper_gradient, gap_gradient = jax.vmap(pull_back)(jnp.eye(2))[0]
    gap = values[1]
    # Otherwise the inner steps would change neither ∇q̂ nor φ.
    if lower_uses_psi or barrier == "value":
        is_theta = jnp.arange(len(point)) >= psi_size
        lower = jax.value_and_grad(lambda point: losses(point)[1])

        def descend(_: int, at: Array) -> Array:
            # Clipped, since the step size was not chosen for the scale of this loss.
            gradient = is_theta * lower(at)[1]
            return at - inner_rate * gradient / jnp.maximum(jnp.linalg.norm(gradient), 1)

        inner = jax.lax.fori_loop(0, inner_steps, descend, point)
        floor, floor_gradient = lower(inner)
        gap, gap_gradient = gap - floor, gap_gradient - ~is_theta * floor_gradient
    squared = gap_gradient @ gap_gradient
    rate = eta * (squared if barrier == "gradient" else jnp.maximum(gap, 0))
    weight = jnp.where(squared > 0, jnp.maximum(rate - upper_gradient @ gap_gradient, 0) / squared, 0)
    return jnp.asarray(upper_gradient + weight * gap_gradient)
