"""The residuals and the loss: equations (11)-(13)."""

from functools import partial
from typing import Any

import jax

from pinnlib.networks import Network
from pinnlib.plans import Plan, choose_plan
from pinnlib.plans.tiles import Tiled
from pinnlib.precision import evaluate
from pinnlib.problem import Problem


def residuals(net: Network, problem: Problem) -> Any:
    """The stacked vector r = (s, h) of equations (11) and (12), shape `(n,)`.

    The result is a NumPy array, or a traced one under `jax.jit` and `jax.grad`.
    """
    plan = choose_plan(net, problem)
    return evaluate(_residuals, net.dtype, net, plan)


def loss(net: Network, problem: Problem) -> Any:
    """Half the squared norm of the residuals: equation (13)."""
    r = residuals(net, problem)
    return r @ r / 2


def plan_loss(net: Network, plan: Plan) -> jax.Array:
    r = plan.residuals(net)
    return r @ r / 2


def loss_and_gradient(net: Any, plan: Plan) -> tuple[jax.Array, Any]:
    both = partial(jax.value_and_grad(plan_loss), net)
    if isinstance(plan, Tiled):
        # Differentiating through the branch would store the intermediates of both sides.
        return jax.lax.cond(plan.halves.fit(net), lambda: both(plan.halves), lambda: both(plan))
    return both(plan)


@jax.jit
def _residuals(net: Network, plan: Plan) -> jax.Array:
    return plan.residuals(net)
