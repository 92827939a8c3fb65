"""Eligibility traces: they carry what a weight has done to its neuron past the end of the record.

A trace is the derivative of a neuron's state by one of its weights, along paths through no other neuron. e-prop moves
it forward at every step. The same value follows lazily, once for each segment of steps:

    trace(end) = d state(end) / d state(start) x trace(start) + the segment's own d state(end) / d weight

Both derivatives come from a sweep that starts with an adjoint of 1. A hidden neuron's state here includes its spikes as
the readout filters them, so it has traces for the readout's variables too.
"""

from typing import Any

import numpy as np

from spikesim.gradients.equations import PULL, adjoint
from spikesim.gradients.sweep import Key, Sweep
from spikesim.support.checks import Array


class Eligibility:
    """For a sweep whose errors go back only through the connections into `readout`."""

    def __init__(self, sweep: Sweep, readout: str) -> None:
        self._sweep, self._readout, sim = sweep, readout, sweep.sim
        self._feedback = [(link, back) for link, back in sweep.projections.items() if back.passes]
        self._owners: dict[Key, tuple[str, Array]] = {}  # each gradient's population, and its columns' neurons
        for key in sweep.gradients:
            if isinstance(key[1], str):
                buffer = sim.circuit.populations[key[1]].buffer
                self._owners[key] = key[1], buffer.to_slots(np.arange(buffer.size))
            else:
                link = sim.net.connections[key[1]]
                self._owners[key] = link.post.name, sim.projection(link).column_owners()
        self._traces: dict[Key, Array] = {}  # each [variable, *the gradient's shape]

    def clear(self) -> None:
        self._traces = {}

    def _adjoints(self, name: str) -> Array:
        """[variable, neuron]."""
        population = self._sweep.populations[name]
        return np.array([population.read(adjoint(variable)) for variable in population.equations.names])

    def _at_start(self, by_readout: dict[str, Array]) -> dict[str, Array]:
        """After a sweep: the adjoints of each population's own variables, and then those of its filtered spikes."""
        found = {name: self._adjoints(name) for name in self._sweep.populations}
        return found | {name: np.concatenate([found[name], each]) for name, each in by_readout.items()}

    def add_past(self) -> None:
        """After the sweep of the loss: add what the weights did to it before the record began."""
        if not self._traces:
            return
        errors, signals = self._adjoints(self._readout), self._no_signals()
        for link, back in self._feedback:  # the learning signal: the readout's errors, through its weights
            signals[link.pre.name] += errors @ back.projection.as_given(back.projection.weights).T
        adjoints = self._at_start(signals)
        for key, (name, owners) in self._owners.items():
            self._sweep.gradients[key] += np.einsum("a...c,ac->...c", self._traces[key], adjoints[name][:, owners])

    def _no_signals(self) -> dict[str, Array]:
        net, variables = self._sweep.sim.net, len(self._sweep.populations[self._readout].equations.names)
        hidden = {name: group for name, group in net.populations.items() if name != self._readout}
        return {name: np.zeros((variables, group.size), net.dtype) for name, group in hidden.items()}

    def carry(self) -> None:
        """Move the traces to the end of the record, and drop it."""
        sweep, readout = self._sweep, self._sweep.populations[self._readout]
        kept = [
            (each, each.copy())
            for each in (*sweep.gradients.values(), *(p.by_slot[PULL] for p in sweep.populations.values()))
        ]
        for _, back in self._feedback:  # so that every hidden neuron gets the mean of the readout's adjoints
            back.feedback = np.full_like(back.projection.weights, 1 / back.projection.buffer.size)
        hidden = {name: each for name, each in sweep.populations.items() if each is not readout}
        # Hidden populations do not feel one another here, so one sweep serves a variable of each.
        seeds = [
            {name: each.equations.names[number] for name, each in hidden.items() if number < len(each.equations.names)}
            for number in range(max((len(each.equations.names) for each in hidden.values()), default=0))
        ]
        seeds += [{self._readout: variable} for variable in readout.equations.names]
        moved: dict[Key, list[Array]] = {key: [] for key in self._owners}
        for seed in seeds:
            for array, _ in kept:
                array.fill(0)
            self._move(seed, moved)
        self._traces = {key: np.array(traces) for key, traces in moved.items()}
        for _, back in self._feedback:
            back.feedback = back.projection.weights
        for array, values in kept:
            array[:] = values
        sweep.forget()

    def _move(self, seed: dict[str, str], moved: dict[Key, list[Any]]) -> None:
        """The new trace of one variable of each population in `seed`."""
        sweep = self._sweep
        sweep.rewind()
        for population in sweep.populations.values():
            population.tape.log.adjoint.fill(0)
        for name, variable in seed.items():
            sweep.populations[name].write(adjoint(variable), 1)
        sweep.run()
        mean = self._adjoints(self._readout).mean(axis=1, keepdims=True)
        adjoints = self._at_start({name: zeros + mean for name, zeros in self._no_signals().items()})
        for key, (name, owners) in self._owners.items():
            if name in seed or self._readout in seed:
                trace = sweep.gradients[key].copy()
                if self._traces:
                    trace += np.einsum("a...c,ac->...c", self._traces[key], adjoints[name][:, owners])
                moved[key].append(trace)
