"""A liquid state machine (Maass, Natschlaeger and Markram 2002): a fixed reservoir, and a linear readout."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from math import sqrt
from typing import Literal, Self

import numpy as np
from numpy.random import Generator

from spikesim.coding import Encoder, MeanPotential, Rate, to_dict
from spikesim.errors import InputError
from spikesim.gradients.rule import natural_step
from spikesim.handles import Gradient
from spikesim.learning.random_neurons import random_adlif
from spikesim.models import IF, LeakyIntegrator
from spikesim.network import Network
from spikesim.network.connectivity import Dense, Sparse
from spikesim.network.monitors import Window
from spikesim.plugins.model import Model
from spikesim.simulator import Simulator
from spikesim.support.checks import Array, Shape
from spikesim.units import ms, us
from spikesim.window_rule import Batch, Examples, LayerPlan, Task, WindowRule

_FAN_OUT = 50  # of a neuron in the reservoir
_SAMPLES, _HALVINGS = 12, 10  # of the bisection that scales the input weights


@dataclass(frozen=True, kw_only=True)
class LiquidStateMachine(WindowRule):
    """A fixed recurrent reservoir with a linear readout (Maass, Natschlaeger and Markram 2002).

    Only the weights W into the output learn. With x the spike counts that reach it in a sample, scaled to length 1,
    recursive least squares minimises the sum over samples of |x W - one-hot target|^2, plus `ridge` |W|^2:

        K = (1 + X P X')^-1 X P;   W -= K' (X W - targets);   P -= (X P)' K,   from P = 1 / ridge

    So one epoch finds the exact minimum, in batches X of any size. The default reservoir is one layer of `AdLIF`. It
    also takes the parameters of `DescentRule`.

    Args:
        ridge: The cost of large readout weights.
        step: Of the reservoir, whose time constants are 5 to 300 steps. By default about a 200th of a sample.
        firing: The spikes of a neuron in a step, before the reservoir is connected to itself.
        recurrence: The length of the vector of a neuron's 50 recurrent weights, in thresholds.
        field: The width of a neuron's Gaussian receptive field, as a share of the sensor's side.
        smoothness: The distance over which its random input weights are alike, as a share of that side.

    Examples:
        >>> rule = LiquidStateMachine(ridge=0.1, recurrence=1.0)
    """

    ridge: float = 0.03
    step: timedelta | None = None
    firing: float = 0.06
    recurrence: float = 1.5
    field: float = 0.14
    smoothness: float = 0.06
    learning_rate: float | None = 1.0

    epochs = 1
    repeats_small_data = False
    allows_loops = needs_spikes = True

    def monitors(self, role: Literal["input", "hidden", "output"]) -> list[Window]:
        return [Window(self._step)] if role == "output" else []

    def gradients(self, batch: Batch) -> Iterator[Gradient]:
        handles = batch.output.incoming
        sources = [batch.layers[handle.connection.pre.name] for handle in handles]
        counts = [np.stack([np.bincount(s.index, minlength=each.group.size) for s in each.spikes]) for each in sources]
        x = np.hstack(counts).astype(np.float64)
        x /= np.maximum(np.sqrt(np.square(x).sum(axis=1, keepdims=True)), 1)
        cuts = np.cumsum([each.group.size for each in sources])[:-1]
        outputs = sum(handle.forward(part) for handle, part in zip(handles, np.hsplit(x, cuts), strict=True))
        error = outputs - np.eye(batch.output.group.size)[batch.labels]
        batch.loss = float(np.square(error).sum())
        if "P" not in batch.memory:
            batch.memory["P"] = np.eye(x.shape[1]) / self.ridge
        # einsum, since the threads of BLAS could change the last bits
        xp = np.einsum("bn,nm->bm", x, batch.memory["P"])
        gain = np.einsum("ab,bn->an", np.linalg.inv(np.eye(len(x)) + np.einsum("an,bn->ab", xp, x)), xp)
        batch.memory["P"] -= np.einsum("bn,bm->nm", xp, gain)
        return (handle.gradient(part, error) for handle, part in zip(handles, np.hsplit(gain, cuts), strict=True))

    def neuron(self, layer: LayerPlan) -> Model:
        return IF(threshold=layer.drive * self._step / ms)  # `default_network` replaces it

    def default_network(self, layers: Network, examples: Examples) -> Network:
        if list(layers.populations) != ["hidden", "output"]:
            raise InputError("a liquid state machine has one dense layer: give one size, such as --hidden 1000")
        first, size, classes = layers.connections[0], layers.group("hidden").size, layers.group("output").size
        net, rng, step = Network(layers.seed), np.random.default_rng(layers.seed), self._step
        neurons = random_adlif(size, rng, step, shortest=5)
        reservoir = net.population("reservoir", size, neurons, grid=step, fixed_steps=True)
        weights = self._receptive_fields(first.wiring().pooled_shape, size, rng)
        link = net.connect(net.input("input", first.pre.shape), reservoir, [*first.chain[:-1], Dense(weights)])
        net = net.updated({link: weights * self._input_scale(net, weights, examples[:_SAMPLES])})
        pre = np.repeat(np.arange(size), _FAN_OUT)
        loops = Sparse(
            pre, rng.integers(size, size=len(pre)), rng.normal(0, self.recurrence / sqrt(_FAN_OUT), len(pre))
        )
        net.connect("reservoir", "reservoir", loops, step)
        # It forgets within a step, so its mean potential is x W times a constant.
        net.population("output", classes, LeakyIntegrator(tau=max(step // 20, us)), grid=step, fixed_steps=True)
        net.connect("reservoir", "output", Dense(np.zeros((size, classes))))
        net.about["classifier"] = {"decoder": to_dict(MeanPotential(every=step, wait=0 * us))}
        return net

    def _receptive_fields(self, shape: Shape, size: int, rng: Generator) -> Array:
        """[source, neuron]: smooth noise around a random place. The values of a vector have no places."""
        from scipy.ndimage import gaussian_filter  # slow to import

        weights, sides = rng.standard_normal((*shape, size)), shape[-2:] if len(shape) > 1 else ()
        for axis, side in enumerate(sides, len(shape) - len(sides)):
            weights = gaussian_filter(weights, self.smoothness * side, axes=axis)
            distance = (np.arange(side)[:, None] + 0.5) / side - rng.random(size)
            field = np.exp(-0.5 * (distance / self.field) ** 2)
            weights *= np.expand_dims(field, tuple(range(1, len(shape) - axis)))
        weights = weights.reshape(-1, size)
        return np.asarray(weights / np.sqrt(np.square(weights).sum(axis=0)))

    def _input_scale(self, net: Network, weights: Array, examples: Examples) -> float:
        """The factor on the input weights at which the reservoir fires as it should, by bisection of its logarithm."""
        sim, (low, high) = Simulator(net, threads=1), (-16.0, 16.0)
        wanted = self.firing * weights.shape[1] * sum(duration / self._step for _, duration in examples)
        for _ in range(_HALVINGS):
            middle, spikes = (low + high) / 2, 0
            sim.set_weights(net.connections[0], 2**middle * weights)
            for sample, duration in examples:
                sim.reset()
                spikes += len(sim.run(sample, duration=duration + self._step)["reservoir"])
            low, high = (middle, high) if spikes < wanted else (low, middle)
        return float(2**high)

    def prepared(self, task: Task) -> Self:
        return replace(self, step=self.step or task.grid or natural_step(task))

    def default_encoder(self) -> Encoder:
        return Rate(48 * ms)

    def validate(self) -> None:
        self.require_positive("ridge", "field")
        self.require_non_negative("recurrence", "smoothness")
        self.require(0 < self.firing < 1, "firing", "above 0 and below 1")

    @property
    def _step(self) -> timedelta:
        return self.step or ms
