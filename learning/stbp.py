"""Spatio-temporal backpropagation (Wu, Deng, Li, Zhu and Shi 2018)."""

from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from math import ceil
from typing import Self

import numpy as np

from spikesim.coding import Encoder, Rate, SpikeCount
from spikesim.gradients import SpikeLog, Surrogate
from spikesim.jit import compiled
from spikesim.learning.losses import SquaredError
from spikesim.learning.surrogate_rule import SurrogateRule
from spikesim.models import LIF
from spikesim.plugins.model import Model
from spikesim.support.checks import Array, count
from spikesim.units import ms, us
from spikesim.window_rule import LayerPlan, Task

_MOST_CLOCKED_STEPS = 128
_COARSE_STEPS = 16  # in a sample that is longer, or whose spikes are off the 1 ms grid
_SPIKING_STEPS_PER_TAU = 8
_TARGET = 0.5  # spikes a step


@dataclass(frozen=True, kw_only=True)
class STBP(SurrogateRule):
    """Backpropagation through time with a surrogate gradient (Wu, Deng, Li, Zhu and Shi 2018).

    In place of a spike's derivative by the potential u stands a triangle:

        h(u) = height max(0, 1 - |u - threshold| / a) / a,   a = width (threshold - the starting potential)

    The output is a readout that never fires, or it fires and its spikes are counted. The parameters from `clocked` on
    are only for the latter. It also takes the parameters of `GradientRule` and `DescentRule`.

    Args:
        loss: By default the cross-entropy for a readout of classes, and otherwise the squared error.
        pace: With a readout, a factor on the automatic learning rate.
        width: By default 0.6 with a readout, and otherwise 1.
        height: By default 0.4 with a readout, and otherwise 1.
        through_reset: Whether errors pass through the reset of `v`. By default only where the output fires.
        clocked: Whether input comes only at the start of each step. If not, a sample gets a step more, for its last
            input. By default it is found from the data.
        floor: At the output, h stays above this share of its peak, so that a silent class can come back.
        target: The spikes in a step that count as an output of 1. By default 0.5, or less if the input has fewer spike
            times than there are steps.
        part: A sample is cut into equal parts of at least this many steps, and the loss is taken of each.
        activity: A hidden layer's typical drive in a step at the start, in thresholds.
        output_activity: The same for the output.

    Examples:
        >>> rule = STBP(step=2 * ms, learn=("tau", "delays"), regularisers=[RateRegulariser()])
    """

    clocked: bool | None = None
    floor: float = 0.2
    through_reset: bool | None = None
    target: float | None = None
    part: int = 16
    activity: float = 0.25
    output_activity: float = 0.1

    epochs = 8
    spiking_decoder = SpikeCount

    def spike(self, is_output: bool) -> Surrogate:
        return Surrogate(self.width or 1, self.height or 1, self.floor * is_output, bool(self.through_reset))

    def duration(self, sample: timedelta) -> timedelta:
        return (ceil(sample / self._step) + (not self.clocked)) * self._step

    def spike_errors(self, log: SpikeLog, target: Array, duration: timedelta, start: int) -> float:
        """dL/ds is the same at each step of a part."""
        steps, size = duration // self._step, len(target)
        parts = max(steps // self.part, 1)
        ends, wanted = _parts(steps, parts, self._step // us, self.target or _TARGET)
        share, places = np.zeros((parts, size)), np.empty(log.size, np.int64)
        _count(log.t, log.index, log.fired, start, ends, wanted, places, share)
        loss, slope = self.loss_of(share, target[None].repeat(parts, 0))
        _spread(np.ascontiguousarray(slope, float).reshape(share.shape), share, wanted, places, log.adjoint)
        return loss

    def neuron(self, layer: LayerPlan) -> Model:
        """A layer of the default classifier whose output fires."""
        activity = self.output_activity if layer.is_output else self.activity
        tau, threshold = self.tau or _SPIKING_STEPS_PER_TAU * self._step, layer.drive * (self._step / ms) / activity
        return LIF(tau=tau, threshold=threshold)

    def prepared(self, task: Task) -> Self:
        if task.has_readout:
            return super().prepared(task)
        length = ceil(task.duration / ms)
        is_short = task.instants <= length <= _MOST_CLOCKED_STEPS
        step = self.step or task.grid or (ms if is_short else ceil(length / _COARSE_STEPS) * ms)
        target = _TARGET * min(task.instants / ceil(task.duration / step), 1.0)
        clocked = not task.resolution % step
        return self.with_defaults(
            step=step, clocked=clocked, target=target, through_reset=True, loss=SquaredError(), width=1.0
        )

    def default_encoder(self) -> Encoder:
        return Rate(48 * ms, peak_hz=300)

    def validate(self) -> None:
        super().validate()
        self.require_positive("target", "activity", "output_activity")
        count(self.part, "STBP: part")
        self.require(0 <= self.floor <= 1, "floor", "from 0 to 1")

    @property
    def _step(self) -> timedelta:
        return self.step or ms


@lru_cache
def _parts(steps: int, parts: int, step_us: int, target: float) -> tuple[Array, Array]:
    """When each part ends, from the sample's start, and the spikes that are wanted in it."""
    bounds = np.arange(parts + 1) * steps // parts
    return bounds[1:] * step_us, np.diff(bounds) * float(target)


@compiled
def _count(
    t: Array, index: Array, fired: Array, start: int, ends: Array, wanted: Array, places: Array, share: Array
) -> int:
    """share[part, neuron] = its spikes over those wanted. `places` gets each entry's place in that."""
    size, part = len(share) // len(ends), 0
    for entry in range(len(places)):
        while part < len(ends) - 1 and t[entry] - start >= ends[part]:
            part += 1
        places[entry] = part * size + index[entry]
        share[places[entry]] += fired[entry]
    for place in range(len(share)):
        share[place] /= wanted[place // size]
    return 0


@compiled
def _spread(slope: Array, share: Array, wanted: Array, places: Array, adjoint: Array) -> int:
    """No loss asks for more than the target, where a grid saturates."""
    size = len(share) // len(wanted)
    for entry in range(len(places)):
        place = places[entry]
        adjoint[entry] = 0 if share[place] >= 1 and slope[place] < 0 else slope[place] / wanted[place // size]
    return 0
