"""The tiled gradient of a wide ReLU³ network, against plain autodiff."""

import jax
import numpy as np
import optax
import pytest
from helpers import assert_close, general_problem, plain_residuals

import pinnlib as pl
from pinnlib.plans import choose_plan
from pinnlib.plans.tiles import Tiled

WIDE = (256, 256)


def assert_plain_step(net, problem, fits, tolerance=1e-12):
    def plain_loss(net):
        return (plain_residuals(net, problem) ** 2).sum() / 2

    with jax.enable_x64(True):
        assert choose_plan(net, problem).halves.fit(net) == fits
        value, gradient = jax.jit(jax.value_and_grad(plain_loss))(net.replace(dtype="float64"))
    keep_gradient = optax.chain(optax.trace(0), optax.scale(0))
    run = pl.train(net, problem, keep_gradient, 1)
    assert_close([run.loss[0], pl.loss(net, problem)], [value, value], tolerance)
    assert_close(run.state, gradient, tolerance)


@pytest.mark.parametrize(
    ("dim", "widths", "span"),
    [(1, WIDE, (-0.6, 0.6)), (2, (*WIDE, 5), (0, 1)), (3, (300, 256), (1, 1.5))],
)
def test_general_operators(dim, widths, span):
    assert_plain_step(pl.MLP.init(dim, widths), general_problem(dim, 512, span=span), fits=True)


def test_a_network_with_too_many_kinks_takes_the_plain_streams():
    net, problem = pl.MLP.init(2, WIDE), pl.heat_problem()
    through_one_point = -np.array([0.5, 0.5]) @ net.weights[0]
    net = net.replace(biases=[through_one_point, *net.biases[1:]])
    assert_plain_step(net, problem, fits=False)


def test_kinks_on_the_edge_of_a_tile():
    """σ‴ jumps at a kink, so a point on one tells a seated neuron from a cubic."""
    points = np.linspace(0, 1, 513)[:, None]
    problem = pl.Problem([pl.Condition("pde", points, lambda x, u, du, d2u: d2u[0, 0], target=1)])
    net = pl.MLP.init(1, WIDE)
    biases = np.where(np.arange(256) < 8, 0, net.biases[0])
    assert_plain_step(net.replace(biases=[biases, *net.biases[1:]]), problem, fits=True)


@pytest.mark.parametrize("lone", [0.5, 0.9])
def test_a_tile_or_a_condition_with_no_points(lone):
    crowd = pl.Condition("crowd", np.full((512, 1), 0.5), lambda x, u, du, d2u: du[0], target=1)
    problem = pl.Problem([crowd, pl.Condition("lone", [[lone]], target=2)])
    assert_plain_step(pl.MLP.init(1, WIDE), problem, fits=True)


def test_float32_keeps_its_digits():
    net = pl.MLP.init(2, WIDE, dtype="float32")
    assert_plain_step(net, pl.heat_problem(), fits=True, tolerance=1e-5)


@pytest.mark.parametrize(
    ("net", "problem"),
    [
        (pl.MLP.init(2, WIDE, activation="tanh"), pl.heat_problem()),
        (pl.MLP.init(2, (256,)), pl.heat_problem()),
        (pl.MLP.init(2, (128, 128)), pl.heat_problem()),
        (pl.MLP.init(2, WIDE), general_problem(2, 512, span=(-1, 1))),  # Most kinks cross.
    ],
)
def test_tiles_are_left_out_where_they_do_not_pay(net, problem):
    assert not isinstance(choose_plan(net, problem), Tiled)
