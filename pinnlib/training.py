"""Training with any optax optimiser."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import optax

from pinnlib.loop import Method, compiled, iterate, starting_point
from pinnlib.monitors import Monitor
from pinnlib.networks import Network
from pinnlib.plans import Plan, choose_plan
from pinnlib.problem import Problem
from pinnlib.residual import loss_and_gradient, plan_loss
from pinnlib.runs import Run
from pinnlib.validation import whole_number


def train(
    net: Network | Run,
    problem: Problem,
    optimizer: optax.GradientTransformation,
    steps: int,
    *,
    record: Mapping[str, Monitor] | None = None,
    record_at: Iterable[int] | None = None,
    progress: bool = True,
) -> Run:
    """Full-batch training with an optax optimiser, such as `optax.adam(1e-3)` or `optax.lbfgs()`.

    To resume, pass the run and the same optimiser. The other arguments are those of `descend`.
    """
    start, past = starting_point(net, problem, "train")
    steps, plan = whole_number(steps, "steps", 0), choose_plan(start, problem)
    if not isinstance(optimizer, optax.GradientTransformation):
        raise TypeError(f"optimizer must be like optax.adam(1e-3); got {optimizer!r}.")
    with jax.enable_x64(start.dtype == "float64"):
        # NumPy leaves have no weak types, which would compile the loop a second time.
        leaves, structure = jax.tree.flatten(jax.tree.map(np.asarray, optimizer.init(start)))
        if past and list(map(np.shape, past.state)) != list(map(np.shape, leaves)):
            raise ValueError(
                "This run was made with another optimiser. Resume it with the same one, "
                "or pass run.network to begin a new run."
            )
        state = start, jax.tree.unflatten(structure, past.state if past else leaves)
        advance = compiled(_Step(optimizer), plan)
        method = Method("train", state, advance, lambda x: x, lambda: "Lower the learning rate.")
        return iterate(method, steps, past, record, record_at, progress)


@dataclass(frozen=True)
class _Step:
    """Compares equal for one optimiser, so that its runs share a compiled loop."""

    optimizer: optax.GradientTransformation

    def __call__(self, state: tuple[Any, Any], plan: Plan) -> tuple[Any, jax.Array]:
        (net, own), objective = state, partial(plan_loss, plan=plan)
        value, gradient = loss_and_gradient(net, plan)
        update = optax.with_extra_args_support(self.optimizer).update
        change, own = update(gradient, own, net, value=value, grad=gradient, value_fn=objective)
        return (optax.apply_updates(net, change), own), value
