"""Decoders that read the output's potentials over time, as from neurons that never fire."""

from abc import abstractmethod
from dataclasses import dataclass
from datetime import timedelta
from typing import ClassVar

import numpy as np

from spikesim.coding.decoders import NO_ANSWER, Decoder
from spikesim.coding.softmax import mean_softmax
from spikesim.data.spikes import Spikes
from spikesim.errors import InputError
from spikesim.plugins.parameters import PerNeuron
from spikesim.support.checks import Array
from spikesim.units import ms


@dataclass(frozen=True)
class Readout(Decoder):
    """The base of decoders that read the output's potentials over time, as from neurons that never fire.

    Subclass it as a frozen dataclass, and write `outputs` and `errors`. A gradient rule can then train on it. Training
    fills in the parameters that are None.

    Args:
        every: The time between readings of the potentials.
        wait: How long after a sample's end they are still read.
        offset: For real values, the answer is offset + scale x output: one number, or one for each output.
        scale: Likewise. Without it, the answer is a class.

    Examples:
        >>> class LastPotential(Readout):
        ...     def outputs(self, v):
        ...         return v[-1:]
        >>> LastPotential().decode(ss.Spikes([], []), 2, np.array([[4.0, 1.0], [0.0, 2.0]]))
        1
    """

    every: timedelta | None = None
    wait: timedelta | None = None
    offset: PerNeuron | None = None
    scale: PerNeuron | None = None

    needs_potential = True
    over_time: ClassVar[bool] = False  # whether there is an output for each time, and not one for the sample
    stepwise: ClassVar[bool] = False  # whether the loss is taken of the potentials at each time, and not of `outputs`
    _zero_durations = ("wait",)

    @abstractmethod
    def outputs(self, v: Array) -> Array:
        """[1, neuron] or [time, neuron], from the potentials as [time, neuron]."""

    def errors(self, v: Array, slope: Array) -> Array:
        """The derivative of a loss by `v`, from its `slope` by the outputs."""
        raise InputError(f"{type(self).__name__} needs an `errors` method to be trained on")

    def joined(self, outputs: Array, lengths: Array) -> Array:
        """The output for consecutive segments of these `lengths`, from the output of each."""
        return np.asarray(lengths @ outputs / lengths.sum())

    def answers(self, outputs: Array) -> Array:
        """For each row of outputs, its real values or its class. Outputs that are all equal name no class."""
        if self.scale is not None:
            return np.asarray(outputs * np.asarray(self.scale) + np.asarray(0 if self.offset is None else self.offset))
        is_tied = (outputs.min(axis=1) == outputs.max(axis=1)) & (outputs.shape[1] > 1)
        return np.where(is_tied, NO_ANSWER, outputs.argmax(axis=1))

    def scores(self, spikes: Spikes, size: int, potential: Array | None = None) -> Array:
        if potential is None:
            raise InputError(f"{type(self).__name__} needs potentials: pass the values of a Trace monitor")
        return np.asarray(self.outputs(np.reshape(potential, (-1, size)))[-1])

    def decode(self, spikes: Spikes, size: int, potential: Array | None = None) -> int:
        return int(self.answers(self.scores(spikes, size, potential)[None])[0])

    @property
    def period(self) -> timedelta:
        return self.every or ms


@dataclass(frozen=True)
class MeanPotential(Readout):
    """Reads each output's mean potential over the sample. It takes the parameters of `Readout`.

    Examples:
        >>> MeanPotential().outputs(np.array([[4.0, 1.0], [0.0, 2.0]]))  # from [time, neuron]
        array([[2. , 1.5]])
    """

    def outputs(self, v: Array) -> Array:
        return np.asarray(np.full((1, len(v)), 1 / len(v), v.dtype) @ v)

    def errors(self, v: Array, slope: Array) -> Array:
        return np.broadcast_to(slope / len(v), v.shape)


@dataclass(frozen=True)
class MaxPotential(Readout):
    """Reads each output's highest potential in the sample. It takes the parameters of `Readout`.

    Examples:
        >>> MaxPotential().outputs(np.array([[4.0, 1.0], [0.0, 2.0]]))  # from [time, neuron]
        array([[4., 2.]])
    """

    def outputs(self, v: Array) -> Array:
        return np.asarray(v.max(axis=0, keepdims=True))

    def errors(self, v: Array, slope: Array) -> Array:
        errors = np.zeros_like(v)
        peaks = v.argmax(axis=0)
        errors[peaks, np.arange(v.shape[1])] = slope[0]
        # No weight can lift a maximum that lies at the start, so a neuron that should rise is lifted as a whole.
        errors += np.minimum(slope, 0) * (peaks == 0) / len(v)
        return errors

    def joined(self, outputs: Array, lengths: Array) -> Array:
        return np.asarray(outputs.max(axis=0))


@dataclass(frozen=True)
class SoftmaxVote(Readout):
    """Reads the mean over time of the potentials' softmax, so that no one moment can outvote the rest.

    Training asks for the class at each time. It takes the parameters of `Readout`.

    Examples:
        >>> SoftmaxVote().outputs(np.array([[90.0, 0.0], [0.0, 9.0], [0.0, 9.0]])).round(2)  # from [time, neuron]
        array([[0.33, 0.67]])
    """

    stepwise = True

    def outputs(self, v: Array) -> Array:
        return mean_softmax(v)


@dataclass(frozen=True)
class PotentialOverTime(Readout):
    """Gives an answer at each time, for a target that is a `Timeline`. It takes the parameters of `Readout`.

    Examples:
        >>> readout = PotentialOverTime()
        >>> readout.answers(readout.outputs(np.array([[4.0, 1.0], [0.0, 2.0]])))  # from [time, neuron]
        array([0, 1])
    """

    over_time = stepwise = True

    def outputs(self, v: Array) -> Array:
        return v

    def joined(self, outputs: Array, lengths: Array) -> Array:
        return np.asarray(outputs[-1])
