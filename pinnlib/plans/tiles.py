"""A wide, deep ReLU³ network in few dimensions, with a shorter first layer on each of two tiles.

On a tile of the domain, a first-layer neuron whose kink passes outside is zero or a cubic in x.
Together, such neurons reach the next layer through the cubic monomials alone: ten in two
dimensions. Only a neuron whose kink crosses the tile needs its own row of the matrix product, a
seat. Compiled shapes are fixed, and so is the number of seats. A network that needs more takes
the plain streams for that step. Further tiles cost as much in reordering as they save.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pinnlib.networks import MLP
from pinnlib.plans.cubics import cubic_monomials
from pinnlib.plans.streams import Streams, hidden_layers
from pinnlib.problem import Problem

_LANES = 16  # Seats come in whole SIMD registers.


@jax.custom_vjp
def _permute(array: jax.Array, order: jax.Array, inverse: jax.Array) -> jax.Array:
    """`array[order]`, with a gather for its gradient in place of a slow scatter."""
    return array.at[order].get(mode="promise_in_bounds")


_permute.defvjp(
    lambda array, order, inverse: (_permute(array, order, inverse), (inverse, order)),
    lambda back, gradient: (_permute(gradient, *back), None, None),
)


def _monomial_streams(streams: Streams, centre: Any) -> Any:
    """The streams of (w · (x - centre, 1))³, with a row for each cubic monomial of w."""
    cube, tensors = "ip,jp,kp->ijkp", []
    for (x, *directions), _, curvatures in streams.parts:
        y = x - np.append(centre, 0)[:, None]
        derivatives = [3 * np.einsum(cube, v, y, y) for v in directions]
        for mu, v in zip(curvatures, directions[1:], strict=True):
            derivatives[0] += 6 * mu * np.einsum(cube, v, v, y)
        tensors += [np.einsum(cube, y, y, y), *derivatives]
    tensor = np.concatenate(tensors, axis=-1)
    orders = [sorted(set(permutations(monomial))) for monomial in cubic_monomials(len(tensor))]
    return np.array([sum(tensor[index] for index in indices) for indices in orders])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Tile:
    streams: Streams
    centre: Any  # Of a box round the points.
    reach: Any  # Half the box's sides.
    monomials: Any
    share: float = field(default=1.0, metadata={"static": True})  # Of random kinks that cross.

    @classmethod
    def build(cls, streams: Streams) -> "_Tile":
        points = np.hstack([part.inputs[0][:-1] for part in streams.parts])
        low, high = points.min(axis=1), points.max(axis=1)
        centre = (low + high) / 2
        # A slightly larger box, so that rounding never hides a kink on its edge.
        tile = cls(streams, centre, 0.501 * (high - low), _monomial_streams(streams, centre))
        sample = MLP.init(len(centre), (8192,))
        crossed = tile.crossed(sample.weights[0], sample.biases[0])
        return replace(tile, share=float(crossed.mean()))

    def crossed(self, w: Any, bias: Any) -> Any:
        return ~(abs(self.centre @ w + bias) > self.reach @ abs(w))  # NaN takes a seat.

    def seats(self, net: MLP) -> int:
        """Enough for a random layer, with two standard deviations to spare."""
        mean = self.share * net.widths[0]
        return _LANES * math.ceil((mean + 2 * math.sqrt(mean * (1 - self.share)) + 1) / _LANES)

    def residuals(self, net: MLP) -> jax.Array:
        first, _, *others = hidden_layers(net)
        crossed, seats = self.crossed(net.weights[0], net.biases[0]), self.seats(net)
        # Put the crossing neurons first. Counting is faster than sorting.
        count, index = jnp.cumsum(crossed), jnp.arange(len(crossed))
        places = jnp.where(crossed, count - 1, count[-1] + index - count)
        order = jnp.zeros_like(index).at[places].set(index, unique_indices=True)
        first = jnp.stack([_permute(row, order, places) for row in first])
        seated, standing = jnp.split(_permute(net.weights[1], order, places), [seats])
        w = [*first[:-1, seats:], self.centre @ first[:-1, seats:] + first[-1, seats:]]
        terms = jnp.stack([w[i] * w[j] * w[k] for i, j, k in cubic_monomials(len(w))])
        cubics = jnp.where(w[-1] > 0, terms, 0) @ standing
        # The last monomial is the constant one, so it carries the bias.
        second = jnp.vstack([seated, cubics[:-1], cubics[-1] + net.biases[1]])
        return self.streams.through(net, [first[:, :seats], second, *others], self.monomials)


class _Halves(NamedTuple):
    """The residuals tile by tile. They are right only for a network that fits."""

    tiles: list[_Tile]

    def fit(self, net: MLP) -> jax.Array:
        w, bias = net.weights[0], net.biases[0]
        return jnp.array([t.crossed(w, bias).sum() <= t.seats(net) for t in self.tiles]).all()

    def residuals(self, net: MLP) -> jax.Array:
        return jnp.concatenate([tile.residuals(net) for tile in self.tiles])


class Tiled(NamedTuple):
    whole: Streams
    halves: _Halves

    @classmethod
    def build(cls, problem: Problem, dtype: str) -> "Tiled":
        whole = Streams.build(problem, dtype)
        points = np.vstack([c.points for c in problem.conditions])
        along = points[:, np.ptp(points, axis=0).argmax()]
        low = along <= (along.min() + along.max()) / 2
        tiles = [_Tile.build(whole.take(rows)) for rows in (low, ~low) if rows.any()]
        return cls(whole, _Halves(tiles))

    def pays(self, net: MLP) -> bool:
        """Whether every tile spares a quarter of the product, which repays the reordering."""
        return all(
            t.seats(net) + len(t.monomials) <= 0.75 * net.widths[0] for t in self.halves.tiles
        )

    def residuals(self, net: MLP) -> jax.Array:
        return self.whole.residuals(net)
