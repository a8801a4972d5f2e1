"""The two methods that the theorems cover: gradient descent and gradient flow."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from pinnlib.loop import Method, compiled, iterate, starting_point
from pinnlib.monitors import Monitor
from pinnlib.networks import Network
from pinnlib.plans import Plan, choose_plan
from pinnlib.precision import precision
from pinnlib.problem import Problem
from pinnlib.residual import loss_and_gradient
from pinnlib.runs import Run
from pinnlib.sharding import Sharded, check_mesh, gather, scatter
from pinnlib.spectra import largest_eigenvalue
from pinnlib.validation import positive_number, whole_number


def descend(
    net: Network | Run,
    problem: Problem,
    steps: int,
    step_size: float | None = None,
    *,
    record: Mapping[str, Monitor] | None = None,
    record_at: Iterable[int] | None = None,
    progress: bool = True,
    mesh: Mesh | None = None,
) -> Run:
    """Gradient descent, θ ← θ - η ∇L(θ): equations (7) and (8).

    Args:
        net: The initial network, or a run to resume.
        problem: What to solve.
        steps: How many steps to take.
        step_size: η. The default is 1/λ_max(G + G̃) at the start, half the stability limit.
            A resumed run keeps its own.
        record: Named functions of the network, whose values go to `run.records`.
        record_at: The steps of this call at which to record; by default 101 evenly spaced ones.
        progress: Whether to show a progress bar.
        mesh: Devices over which to spread the neurons of a `TwoLayer` network.
    """
    start, past = starting_point(net, problem, "descend")
    steps, plan = whole_number(steps, "steps", 0), choose_plan(start, problem)
    with precision(start.dtype):
        state = start
        if mesh is not None:
            mesh = check_mesh(mesh, start, problem)
            state, plan = scatter(start, mesh), Sharded(plan, mesh)

        def unpack(net: Network) -> tuple[Network, Any]:
            return net if mesh is None else gather(net, mesh, start.width), ()

        if step_size is None:
            step_size = past.step_size if past else 1 / largest_eigenvalue(state, plan)
        eta = positive_number(step_size, "step_size")
        advance = compiled(_euler, plan, np.asarray(eta, start.dtype))
        method = Method("descend", state, advance, unpack, lambda: _advice(state, plan, eta))
        run = iterate(method, steps, past, record, record_at, progress)
    return _timed(run, past, eta)


def flow(
    net: Network | Run,
    problem: Problem,
    until: float,
    step_size: float | None = None,
    *,
    max_steps: int = 1_000_000,
    record: Mapping[str, Monitor] | None = None,
    record_at: Iterable[int] | None = None,
    progress: bool = True,
) -> Run:
    """Gradient flow, dθ/dt = -∇L(θ), up to the time `until`: equation (10).

    The right-hand side jumps at the kinks of ReLU³, where an adaptive solver all but stops. So
    this takes equal steps of the classical Runge-Kutta method, no longer than `step_size`, which
    defaults to 1/(4 λ_max). Halve it to check a result. A flow that needs more than `max_steps`
    steps is refused. The other arguments are those of `descend`.
    """
    start, past = starting_point(net, problem, "flow")
    plan, now = choose_plan(start, problem), _clock(past)[-1]
    span = positive_number(until, "until") - now
    if span <= 0:
        raise ValueError(f"This run has reached t = {now:g}; until must be later than that.")
    with precision(start.dtype):
        if step_size is None:
            step_size = past.step_size if past else 0.25 / largest_eigenvalue(start, plan)
        steps = math.ceil(span / positive_number(step_size, "step_size") * (1 - 1e-12))
        if steps > whole_number(max_steps, "max_steps"):
            raise ValueError(
                f"Reaching t = {until:g} takes {steps:,} steps of {step_size:.3g}. "
                "Stop earlier, or raise max_steps."
            )
        h = span / steps
        advance = compiled(_runge_kutta, plan, np.asarray(h, start.dtype))
        method = Method("flow", start, advance, lambda x: (x, ()), lambda: _advice(start, plan, h))
        run = iterate(method, steps, past, record, record_at, progress)
    return _timed(run, past, h)


def _moved(net: Network, gradient: Network, length: Any) -> Network:
    return jax.tree.map(lambda x, g: x - length * g, net, gradient)


def _euler(net: Network, plan: Plan, eta: jax.Array) -> tuple[Network, jax.Array]:
    value, gradient = loss_and_gradient(net, plan)
    return _moved(net, gradient, eta), value


def _runge_kutta(net: Network, plan: Plan, h: jax.Array) -> tuple[Network, jax.Array]:
    def stage(carry: Any, row: jax.Array) -> tuple[Any, jax.Array]:
        (probe, end), (weight, reach) = carry, row
        value, gradient = loss_and_gradient(probe, plan)
        return (_moved(net, gradient, reach), _moved(end, gradient, weight)), value

    tableau = np.array([[1 / 6, 0.5], [1 / 3, 0.5], [1 / 3, 1], [1 / 6, 0]], net.dtype)
    (_, end), values = jax.lax.scan(stage, (net, net), h * tableau)
    return end, values[0]


def _advice(net: Network, plan: Plan, step_size: float) -> str:
    stable = 1 / largest_eigenvalue(net, plan)
    if step_size > 1.001 * stable:
        return f"A stable step size is 1/λ_max = {stable:.3g}; this run used {step_size:.3g}."
    return f"λ_max grew on the way. A stable step size may be {step_size / 10:.3g} or less."


def _clock(past: Run | None) -> Any:
    return np.zeros(1) if past is None else past.time


def _timed(run: Run, past: Run | None, step_size: float) -> Run:
    before = _clock(past)
    after = before[-1] + step_size * np.arange(1, len(run.loss) - len(before) + 1)
    return replace(run, time=np.concatenate([before, after]), step_size=step_size)
