"""Ways to compute the residuals, and the choice among them.

A plan is a problem laid out as arrays for one kind of network: a pytree with a method
`residuals(net)`. All plans give the same numbers, and differ in speed and in what they accept.

    Features   TwoLayer, linear operators: every neuron at every point
    Cubics     the same for ReLU³, faster with many neurons and many points
    Streams    MLP, linear operators: derivatives carried forward in one pass
    Tiled      the same for ReLU³, with a faster gradient for wide layers in few dimensions
    Autodiff   anything else
"""

from functools import lru_cache
from math import comb
from typing import Any, Protocol

import jax
import numpy as np

from pinnlib.memory import require_memory
from pinnlib.networks import Network, TwoLayer
from pinnlib.plans.autodiff import Autodiff
from pinnlib.plans.cubics import Cubics
from pinnlib.plans.features import Features
from pinnlib.plans.streams import Streams
from pinnlib.plans.tiles import Tiled
from pinnlib.problem import Problem, require_problem


class Plan(Protocol):
    def residuals(self, net: Any) -> jax.Array: ...


def check_pair(net: Network, problem: Problem) -> None:
    """Raise unless the network can be put into the problem."""
    if not isinstance(net, Network):
        raise TypeError(f"The first argument must be a TwoLayer or MLP; got {type(net).__name__}.")
    require_problem(problem)
    if net.dim != problem.dim:
        raise ValueError(
            f"Mixed dimensions: the network takes {net.dim} coordinates and the problem has "
            f"{problem.dim}. Build the network with dim=problem.dim."
        )
    for c in problem.conditions:
        if net.activation == "relu" and c.reduction.order == 2:
            raise ValueError(
                f"Condition {c.name!r} is of second order, and the second derivative of ReLU is "
                'zero almost everywhere, so training would not see it. Use "relu3" or "tanh".'
            )


@lru_cache(maxsize=16)
def build(kind: Any, problem: Problem, dtype: str) -> Any:
    return jax.tree.map(lambda array: np.asarray(array, dtype), kind.build(problem, dtype))


def choose_plan(net: Network, problem: Problem) -> Plan:
    """The fastest plan that applies."""
    check_pair(net, problem)
    n, dim, neurons = len(problem), net.dim, sum(net.widths)
    kind: Any
    if not problem.linear:
        kind, numbers = Autodiff, 3 * n * neurons * (1 + dim) ** 2
    elif not isinstance(net, TwoLayer):
        kind, numbers = Streams, 6 * n * neurons * (2 + dim)
    elif net.activation == "relu3" and neurons >= 512 and n >= 48 and dim <= 12:
        kind, numbers = Cubics, n * (4096 + 8 * comb(dim + 3, 3))
    else:
        kind, numbers = Features, n * (dim + 1) ** 2
    require_memory(
        numbers + 10 * net.size,
        f"A network of {neurons:,} neurons on {n:,} points",
        "Use fewer points or neurons.",
    )
    long = len(net.widths) > 1 and min(net.widths[:2]) >= 256 and n >= 512
    if kind is Streams and net.activation == "relu3" and long and dim <= 3:
        tiled = build(Tiled, problem, net.dtype)
        if tiled.pays(net):
            return tiled
    return build(kind, problem, net.dtype)
