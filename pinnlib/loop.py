"""The loop that every training method shares: progress, records, divergence, interrupts."""

import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pinnlib.memory import require_memory
from pinnlib.monitors import Monitor
from pinnlib.networks import Network
from pinnlib.plans.streams import is_wide
from pinnlib.problem import Problem
from pinnlib.progress import progress_bar
from pinnlib.residual import loss
from pinnlib.runs import Run
from pinnlib.validation import Floats, whole_number

#: A run has diverged once its loss is this many times the larger of 1 and its first loss.
BLOW_UP = 1e12
_LONGEST_STRETCH = 2048
_SECONDS_A_STRETCH = 0.5

#: (state, count, ceiling) -> (the state `count` steps on, the loss before each step).
#: It may stop early after a loss that is not under the ceiling.
Advance = Callable[[Any, int, float], tuple[Any, Floats]]


class Method(NamedTuple):
    name: str
    state: Any
    advance: Advance
    unpack: Callable[[Any], tuple[Any, Any]]  # state -> (network, the optimiser's own arrays)
    advice: Callable[[], str]  # What to do about divergence.


def compiled(step: Callable[..., Any], *constants: Any) -> Advance:
    """Loop `step(state, *constants) -> (next state, loss)` inside XLA. `step` is hashed."""
    if jax.process_count() == 1:
        constants = jax.device_put(constants)

    def advance(state: Any, count: int, ceiling: float) -> tuple[Any, Floats]:
        parts = jax.tree.leaves(state, lambda x: isinstance(x, Network))
        fuse_products = not any(
            is_wide(x) and max(x.widths) < 256 and x.dtype == "float32" for x in parts
        )
        taken, state, losses = _stretch(fuse_products)(step, state, constants, count, ceiling)
        return state, np.asarray(losses, float)[: int(taken)]

    return advance


@cache
def _stretch(fuse_products: bool) -> Callable[..., Any]:
    def stretch(step: Any, state: Any, constants: Any, count: Any, ceiling: Any) -> Any:
        def go_on(carry: Any) -> jax.Array:
            taken, _, losses = carry
            return (taken < count) & (losses[taken - 1] < ceiling)

        def body(carry: Any) -> Any:
            taken, state, losses = carry
            state, value = step(state, *constants)
            return taken + 1, state, losses.at[taken].set(value)

        return jax.lax.while_loop(go_on, body, (0, state, jnp.zeros(_LONGEST_STRETCH)))

    # On a CPU, XLA's plain loops beat its library fusions at all but matrix products, and at
    # those too for a deep network of middling width in float32.
    fusions = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT" if fuse_products else ""
    options = {"xla_cpu_experimental_ynn_fusion_type": fusions}
    try:
        jax.jit(partial(jnp.add, 1), compiler_options=options)(1)
    except (jax.errors.JaxRuntimeError, ValueError):  # An XLA without the option.
        options = {}
    return jax.jit(stretch, static_argnums=0, compiler_options=options)


def starting_point(start: Network | Run, problem: Problem, method: str) -> tuple[Any, Run | None]:
    """The network to train, and the run that is being resumed, if any."""
    if not isinstance(start, Run):
        return start, None
    net, remedy = start.network, "Pass run.network to begin a new run from its last network."
    if start.method != method:
        raise ValueError(f"This run was made by {start.method}, not by {method}. {remedy}")
    now, then = np.sqrt(loss(net, problem)), np.sqrt(start.loss[-1])
    if abs(now - then) > 1e-3 * then + np.sqrt(np.finfo(net.dtype).eps) * np.sqrt(start.loss[0]):
        raise ValueError(f"This run was made on another problem: its loss differs. {remedy}")
    return net, start


def iterate(
    method: Method,
    steps: int,
    past: Run | None,
    record: Mapping[str, Monitor] | None,
    record_at: Iterable[int] | None,
    progress: bool,
) -> Run:
    """Take `steps` steps, and join the result to `past`."""
    require_memory(4 * steps, f"The history of {steps:,} steps", "Take fewer steps.")
    offset = past.steps if past else 0
    log = _Log(record or {}, record_at, steps, past)
    # A state's loss comes with the step that leaves it, so the loop keeps one step ahead.
    ahead, first = method.advance(method.state, 1, np.inf)
    if not np.isfinite(first[0]):
        raise ValueError("The initial loss is not finite. Check the operators, or rescale.")
    ceiling = BLOW_UP * max(float(first[0]), 1)  # A NumPy float would compile the loop again.
    losses = np.concatenate([past.loss if past else first, np.empty(steps)])
    # One assignment moves both on, so an interrupt never finds them out of step.
    done, state = 0, method.state
    status, length = "finished", 1
    try:
        with progress_bar(steps, method.name, progress) as bar:
            while True:
                if log.due(done):
                    log.take(done, method.unpack(state)[0])
                if done == steps or status == "diverged":
                    break
                count, began = min(length, log.next_after(done) - done), time.perf_counter()
                reached, ahead, values = _sound_steps(method.advance, state, ahead, count, ceiling)
                losses[offset + done + 1 :][: len(values)] = values
                done, state = done + len(values), reached
                bar.set_postfix_str(f"loss {losses[offset + done]:.2e}", refresh=False)
                bar.update(len(values))
                if len(values) < count:
                    status = "diverged"
                length = _next_length(length, count, time.perf_counter() - began)
    except KeyboardInterrupt:
        status = "interrupted"
    if status != "finished":
        advice = method.advice() if status == "diverged" else "Pass the run back to go on."
        warnings.warn(
            f"{method.name} {status} at step {offset + done + 1}; the run holds the state before "
            f"that step. {advice}",
            RuntimeWarning,
            stacklevel=3,
        )
    net, own = method.unpack(state)
    return Run(
        network=jax.tree.map(np.array, net),
        loss=losses[: offset + done + 1],
        status=status,
        method=method.name,
        records={name: np.array([row[name] for _, row in log.rows]) for name in log.monitors},
        recorded_steps=np.array([step for step, _ in log.rows], int),
        state=tuple(map(np.array, jax.tree.leaves(own))),
    )


def _sound_steps(
    advance: Advance, state: Any, ahead: Any, count: int, ceiling: float
) -> tuple[Any, Any, Floats]:
    """Up to `count` steps from `state`, stopping short of a loss over the ceiling.

    Gives the state reached, the one ahead of it, and the loss after each step.
    """
    reached, losses = advance(ahead, count - 1, ceiling)
    if np.all(losses < ceiling):
        ahead, last = advance(reached, 1, ceiling)
        losses = np.append(losses, last)
    if losses[-1] < ceiling:
        return reached, ahead, losses
    # Replaying once is cheaper than copying the state at every step.
    return advance(state, len(losses) - 1, ceiling)[0], None, losses[:-1]


def _next_length(length: int, count: int, seconds: float) -> int:
    if jax.process_count() > 1:  # Processes must agree, so no clock is consulted.
        return 64
    fitting = int(count * _SECONDS_A_STRETCH / max(seconds, 1e-9))
    return min(max(fitting, 8), 8 * length, _LONGEST_STRETCH)


class _Log:
    """The values of the monitors, and when to take them."""

    def __init__(
        self,
        monitors: Mapping[str, Monitor],
        record_at: Iterable[int] | None,
        steps: int,
        past: Run | None,
    ) -> None:
        if not isinstance(monitors, Mapping) or not all(map(callable, monitors.values())):
            raise TypeError('record maps names to functions of a network: {"error": monitor}.')
        if record_at is None:
            record_at = np.linspace(0, steps, 101).astype(int)
        if not isinstance(record_at, Iterable):
            raise TypeError("record_at lists steps, such as range(0, 1001, 100).")
        wanted = {whole_number(step, "A step in record_at", 0) for step in record_at}
        self.monitors, self.steps, self.offset = monitors, steps, past.steps if past else 0
        self.at = np.array(sorted(k for k in wanted if k <= steps and monitors), int)
        self.rows: list[tuple[int, dict[str, Any]]] = []
        if past and past.records.keys() != monitors.keys():
            raise ValueError(
                f"This run recorded {list(past.records)}. Resume it with the same names in "
                "record, or pass run.network to begin a new run."
            )
        if past:
            for i, step in enumerate(past.recorded_steps):
                self.rows.append((step, {k: values[i] for k, values in past.records.items()}))

    def due(self, done: int) -> bool:
        return done in self.at and not (self.rows and self.rows[-1][0] == self.offset + done)

    def next_after(self, done: int) -> int:
        return int(next(iter(self.at[self.at > done]), self.steps))

    def take(self, done: int, net: Network) -> None:
        net = jax.tree.map(np.asarray, net)
        row = {name: np.array(monitor(net), float) for name, monitor in self.monitors.items()}
        self.rows.append((self.offset + done, row))
