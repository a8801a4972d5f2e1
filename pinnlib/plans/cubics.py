"""A wide two-layer ReLU³ network under linear operators, eight points at a time.

Where a neuron is active, a row's feature is a cubic in the neuron's weights. So the row needs
only the sum of each cubic monomial over its active neurons. On eight points a neuron has one
of 256 patterns of activity, a byte. Adding each neuron's monomials to the bin of its pattern
serves all eight rows with one addition, and no n × m array of floats is ever formed.
"""

import math
from itertools import combinations_with_replacement, permutations
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pinnlib.networks import TwoLayer
from pinnlib.plans.blocks import sum_over_neurons
from pinnlib.plans.features import Features
from pinnlib.problem import Problem

_GROUP = 8
_GROUPS_AT_ONCE = 15  # Their bins fill side by side, on all cores.
_BLOCK = 4096  # Neurons whose monomials stay in the cache.
_IS_ACTIVE = (np.arange(2**_GROUP) >> np.arange(_GROUP)[:, None]) & 1  # (point, pattern)
_BY_ROW = jax.lax.ScatterDimensionNumbers((1,), (0,), (0,))


def cubic_monomials(size: int) -> list[tuple[int, ...]]:
    return list(combinations_with_replacement(range(size), 3))


@jax.custom_jvp
def _by_point(bins: jax.Array) -> jax.Array:
    """For each point of a group, the sum of the bins in which it is active."""
    return _IS_ACTIVE.astype(bins.dtype) @ bins


@_by_point.defjvp
def _by_point_jvp(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    # XLA is slow at a product over the rows of both factors. With one here, the gradient has none.
    (bins,), (change,) = primals, tangents
    return _by_point(bins), jnp.tensordot(_IS_ACTIVE.T.astype(bins.dtype), change, (0, 0))


class Cubics(NamedTuple):
    y: Any  # (batches, groups, 8, dim + 1), padded with zeros
    coefficients: Any  # (n, monomials)
    target: Any

    @classmethod
    def build(cls, problem: Problem, dtype: str) -> "Cubics":
        y, c, b, A, target = Features.build(problem, dtype)
        # c z³ + 3 z² (b · w) + 6 z (wᵀAw) is z = w · y times this quadratic form in w.
        form = (c[:, None] * y + 3 * b)[:, :, None] * y[:, None] + 6 * A
        columns = [
            sum(y[:, i] * form[:, j, k] for i, j, k in sorted(set(permutations(monomial))))
            for monomial in cubic_monomials(y.shape[1])
        ]
        count = -(-len(y) // _GROUP)
        batches = -(-count // _GROUPS_AT_ONCE)
        shape = batches, -(-count // batches), _GROUP
        padded = np.pad(y, ((0, math.prod(shape) - len(y)), (0, 0))).reshape(*shape, -1)
        return cls(padded, np.column_stack(columns), target)

    def _patterns(self, w: jax.Array) -> jax.Array:
        """The byte of each neuron on each group of points, shape (batches, groups, m)."""
        columns, y = jax.lax.stop_gradient(w).T, self.y.reshape(-1, *self.y.shape[2:])

        def bit(point: int) -> jax.Array:
            z = sum(y[:, point, i, None] * column for i, column in enumerate(columns))
            return jnp.where(z > 0, np.uint8(2**point), np.uint8(0))

        return jnp.asarray(sum(map(bit, range(_GROUP)))).reshape(*self.y.shape[:2], -1)

    def _output(self, w: jax.Array, a: jax.Array) -> jax.Array:
        n, count = self.coefficients.shape
        columns = list(w.T)
        terms = [
            a * columns[i] * columns[j] * columns[k] for i, j, k in cubic_monomials(len(columns))
        ]
        # Zeros fill the last SIMD lanes.
        monomials = jnp.stack(terms + [jnp.zeros_like(a)] * (-count % 4), axis=1)
        patterns = self._patterns(w)

        def sums(batch: jax.Array) -> jax.Array:
            empty = jnp.zeros((2**_GROUP, monomials.shape[1]), w.dtype)
            bins = [
                jax.lax.scatter_add(empty, group, monomials, _BY_ROW, mode="promise_in_bounds")
                for group in batch[..., None]
            ]
            by_point = _by_point(jnp.concatenate(bins, axis=1))
            return by_point.reshape(_GROUP, len(batch), -1).swapaxes(0, 1)

        active = jax.lax.map(jax.checkpoint(sums, prevent_cse=False), patterns)
        return jnp.sum(self.coefficients * active.reshape(-1, active.shape[-1])[:n, :count], axis=1)

    def output(self, net: TwoLayer) -> jax.Array:
        return net.scale * sum_over_neurons(self._output, net.w, net.a, _BLOCK)

    def residuals(self, net: TwoLayer) -> jax.Array:
        return self.output(net) - self.target
