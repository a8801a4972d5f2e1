"""A deep network under linear operators, with its derivatives carried forward in one pass.

Write a row's operator as `c u + D u`, where `D = b · ∇ + Σ_k μ_k (v_k · ∇)²` and (μ_k, v_k) are
the eigenpairs of its Hessian coefficients. The chain rule for a neuron σ(z) is

    v_k · ∇ σ(z) = σ′(z) v_k · ∇z,        D σ(z) = σ′(z) Dz + σ″(z) Σ_k μ_k (v_k · ∇z)².

So a row needs one stream for the value, one for Dz and one for each nonzero μ_k: three for the
heat equation and one for a Dirichlet condition. All streams share each layer's matrix product.
"""

from functools import reduce
from itertools import accumulate, islice
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pinnlib.activations import activate
from pinnlib.networks import MLP, Network
from pinnlib.problem import Condition, Problem

_THIN = 8  # The most rows of a layer, its bias included, for which outer products are faster.


def is_wide(net: Network) -> bool:
    """Whether a deep network's layers are long enough to vectorise over, in place of its points."""
    return isinstance(net, MLP) and max(net.widths) > 32


def hidden_layers(net: MLP) -> list[jax.Array]:
    """Each layer's weights above its bias.

    The inputs' last row carries the bias through the product, which spares the gradient a slow
    reduction.
    """
    return [jnp.vstack(pair) for pair in zip(net.weights[:-1], net.biases[:-1], strict=True)]


@jax.custom_jvp
def _thin_product(x: jax.Array, w: jax.Array) -> jax.Array:
    """`x.T @ w` as a sum of outer products, which XLA fuses with the activation that follows."""
    return reduce(jnp.add, map(jnp.outer, x, w))


@_thin_product.defjvp
def _thin_product_jvp(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    (x, w), (dx, dw) = primals, tangents
    return _thin_product(x, w), x.T @ dw + dx.T @ w  # The gradient is faster as a matrix product.


class _Part(NamedTuple):
    """One condition, its weight included. An input stream has one column a point."""

    inputs: list[Any]  # (x, 1), then (b, 0) if there are derivatives, then each (v_k, 0)
    c: Any  # None if it is zero
    curvatures: list[Any]  # each μ_k

    @classmethod
    def build(cls, condition: Condition) -> "_Part":
        factors = np.full(len(condition), np.sqrt(condition.weight / len(condition)))
        c, b, A = condition.reduction.coefficients.scaled(factors)
        x = np.vstack([condition.points.T, np.ones(len(condition))])
        if condition.reduction.order == 0:
            return cls([x], c, [])
        mu, v = np.linalg.eigh(A)
        order = np.argsort(-np.abs(mu), axis=1)
        mu, v = np.take_along_axis(mu, order, 1), np.take_along_axis(v, order[:, None], 2)
        rank = np.count_nonzero(mu.any(axis=0))
        directions = [np.pad(d, ((0, 1), (0, 0))) for d in (b.T, *v.T[:rank])]
        return cls([x, *directions], c if c.any() else None, list(mu.T[:rank]))

    def take(self, points: Any) -> "_Part":
        return jax.tree.map(lambda array: array[..., points], self)

    def activate(self, activation: str, neuron_axis: int, streams: list[Any]) -> list[Any]:
        z = streams[0]
        if len(streams) == 1:
            return [activate(activation, 0, z)]
        value, slope, bend = (activate(activation, k, z) for k in range(3))
        operator, directions = slope * streams[1], streams[2:]
        for mu, direction in zip(self.curvatures, directions, strict=True):
            operator += bend * jnp.expand_dims(mu, neuron_axis) * direction * direction
        return [value, operator, *(slope * direction for direction in directions)]

    def output(self, bias: jax.Array, streams: list[Any]) -> jax.Array:
        if self.c is None:
            return streams[1]
        value = self.c * (streams[0] + bias)
        return value if len(streams) == 1 else value + streams[1]


class Streams(NamedTuple):
    inputs: Any  # The input streams of all parts, side by side.
    parts: list[_Part]
    target: Any

    @classmethod
    def build(cls, problem: Problem, dtype: str) -> "Streams":
        return cls.join([_Part.build(c) for c in problem.conditions], problem.target)

    @classmethod
    def join(cls, parts: list[_Part], target: Any) -> "Streams":
        return cls(np.hstack([x for part in parts for x in part.inputs]), parts, target)

    def take(self, rows: Any) -> "Streams":
        """The rows where a mask is true."""
        masks = np.split(rows, np.cumsum([part.inputs[0].shape[1] for part in self.parts[:-1]]))
        parts = [part.take(m) for part, m in zip(self.parts, masks, strict=True) if m.any()]
        return self.join(parts, self.target[rows])

    def residuals(self, net: MLP) -> jax.Array:
        return self.through(net, hidden_layers(net), self.inputs[-1:])

    def through(self, net: MLP, layers: list[jax.Array], carrier: Any) -> jax.Array:
        """The residuals with these hidden layers. The rows of `carrier` join the first's output."""
        ends = list(accumulate(x.shape[1] for part in self.parts for x in part.inputs))
        # Recomputing an activation is cheaper than storing its pieces.
        step = jax.checkpoint(_Part.activate, prevent_cse=False, static_argnums=(1, 2))
        wide = is_wide(net)
        point_axis, neuron_axis = (0, 1) if wide else (1, 0)
        joined = jnp.moveaxis(self.inputs, 1, point_axis)
        for layer in layers:
            if not wide:
                z = layer.T @ joined
            else:
                z = _thin_product(joined.T, layer) if len(layer) <= _THIN else joined @ layer
            pieces = iter(jnp.split(z, ends[:-1], point_axis))
            streams = [
                step(part, net.activation, neuron_axis, list(islice(pieces, len(part.inputs))))
                for part in self.parts
            ]
            joined = jnp.concatenate([s for group in streams for s in group], point_axis)
            joined = jnp.concatenate([joined, jnp.moveaxis(carrier, 1, point_axis)], neuron_axis)
            carrier = self.inputs[-1:]
        w, bias = net.weights[-1][:, 0], net.biases[-1][0]
        rows = [
            part.output(bias, [jnp.tensordot(s, w, (neuron_axis, 0)) for s in group])
            for part, group in zip(self.parts, streams, strict=True)
        ]
        return jnp.concatenate(rows) - self.target
