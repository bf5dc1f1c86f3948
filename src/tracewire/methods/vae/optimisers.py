"""Adam along a direction: the gradient of one loss, or BOME's compromise between two.

They know nothing of the model. `losses` maps a point, which is ψ and then θ, to the upper loss and the lower,
and to a by-product that is handed back untouched.
"""

import abc
from collections.abc import Callable
from typing import Any, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from tracewire.runtime.arrays import Float

Point = Float[Array, "weight"]
# A tuple and not an array, so that the gradient of one loss skips what only the other depends on.
Levels = tuple[Float[Array, ""], Float[Array, ""]]
Losses = Callable[[Point], tuple[Levels, Any]]
Moments = Any
UPPER, LOWER = 0, 1


class Optimiser(eqx.Module):
    """
    Attributes:
        square_decay: Adam's β₂.
    """

    square_decay: float = eqx.field(default=0.99, kw_only=True)

    @abc.abstractmethod
    def direction(self, losses: Losses, point: Point, rate: Array, psi_size: int) -> tuple[Point, Any]:
        """What Adam takes for the gradient, and the by-product at `point`."""

    def starting_moments(self, size: int) -> Moments:
        return optax.scale_by_adam().init(np.zeros(size, np.float32))

    def step(
        self, losses: Losses, point: Point, moments: Moments, rate: Array, psi_size: int
    ) -> tuple[Point, Moments, Any]:
        direction, by_product = self.direction(losses, point, rate, psi_size)
        update, moments = optax.scale_by_adam(b2=self.square_decay).update(direction, moments)
        return point - rate * update, moments, by_product


def _gradient(losses: Losses, point: Point, of: Callable[[Levels], Array]) -> tuple[Point, Any]:
    def loss(at: Point) -> tuple[Array, Any]:
        values, by_product = losses(at)
        return of(values), by_product

    return jax.grad(loss, has_aux=True)(point)


class LowerLevel(Optimiser):
    """Minimise the VAE's loss."""

    def direction(self, losses: Losses, point: Point, rate: Array, psi_size: int) -> tuple[Point, Any]:
        return _gradient(losses, point, of=lambda values: values[LOWER])


class SumOfLevels(Optimiser):
    """Minimise the sum of the two losses."""

    def direction(self, losses: Losses, point: Point, rate: Array, psi_size: int) -> tuple[Point, Any]:
        return _gradient(losses, point, of=lambda values: values[UPPER] + values[LOWER])


class BOME(Optimiser):
    """Minimise upper(ψ, θ) where θ minimises lower(ψ, ·), with first derivatives only (Liu et al. 2022).

    q̂, the gap, is how far the lower loss could still fall.

    Attributes:
        barrier: The rate φ at which q̂ must fall: η‖∇q̂‖² for "gradient", and ηq̂ for "value".
        inner_steps: T′, the steps on a copy of θ that find how far it can fall.
        lower_uses_psi: If not, ∇q̂ is the lower gradient, and only the value barrier needs the inner steps.
    """

    barrier: Literal["gradient", "value"]
    eta: float
    inner_steps: int
    lower_uses_psi: bool

    def _floor(self, losses: Losses, point: Point, rate: Array, psi_size: int) -> tuple[Float[Array, ""], Point]:
        """The lower loss after the inner steps, and its gradient by ψ alone."""
        is_theta = jnp.arange(len(point)) >= psi_size
        lower = jax.value_and_grad(lambda at: losses(at)[0][LOWER])

        def descend(_: int, at: Point) -> Point:
            gradient = jnp.where(is_theta, lower(at)[1], 0)
            # Clipped, since the step size was not chosen for the scale of this loss.
            return at - rate * gradient / jnp.maximum(jnp.linalg.norm(gradient), 1)

        value, gradient = lower(jax.lax.fori_loop(0, self.inner_steps, descend, point))
        return value, jnp.where(is_theta, 0, gradient)

    def direction(self, losses: Losses, point: Point, rate: Array, psi_size: int) -> tuple[Point, Any]:
        """∇upper + λ∇q̂, with the least λ that makes q̂ fall at the rate φ."""
        values, slopes, by_product = jax.linearize(losses, point, has_aux=True)

        def gradient(level: int) -> Point:
            (found,) = jax.linear_transpose(lambda move: slopes(move)[level], point)(jnp.ones(()))
            return jnp.asarray(found)

        upper_gradient, gap, gap_gradient = gradient(UPPER), values[LOWER], gradient(LOWER)
        if self.lower_uses_psi or self.barrier == "value":
            floor, floor_gradient = self._floor(losses, point, rate, psi_size)
            gap, gap_gradient = gap - floor, gap_gradient - floor_gradient
        squared_norm = gap_gradient @ gap_gradient
        phi = self.eta * (squared_norm if self.barrier == "gradient" else jnp.maximum(gap, 0))
        shortfall = jnp.maximum(phi - upper_gradient @ gap_gradient, 0)
        multiplier = jnp.where(squared_norm > 0, shortfall / squared_norm, 0)
        return upper_gradient + multiplier * gap_gradient, by_product
