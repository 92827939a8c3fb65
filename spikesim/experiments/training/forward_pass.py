"""Runs samples with a window rule's monitors attached."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from typing import Any

import numpy as np

from spikesim.coding import NO_ANSWER, Decoder, Encoder
from spikesim.data.events import Events
from spikesim.data.raster import Raster
from spikesim.data.spikes import Spikes
from spikesim.engine.sample_runner import Request
from spikesim.errors import InputError
from spikesim.experiments.classifier import READOUT, with_readout_monitor
from spikesim.experiments.samples.presentation import Presentation, Stimulus, stimulus
from spikesim.network.monitors import Trace, Window
from spikesim.simulator import Simulator, Stats
from spikesim.support.checks import Array
from spikesim.units import us
from spikesim.window_rule import WindowRule


class RuleMonitors:
    """The monitors that a rule asks for, by layer, and their one period."""

    def __init__(self, rule: WindowRule, names: list[str]) -> None:
        roles: list[Any] = ["input", *["hidden"] * (len(names) - 2), "output"]
        self.monitors = {name: list(rule.monitors(role)) for name, role in zip(names, roles, strict=True)}
        self.kept = names if rule.needs_spikes else names[-1:]
        every = [monitor for monitors in self.monitors.values() for monitor in monitors]
        periods = {
            m.every if isinstance(m, Trace) else m.hop or m.width for m in every if isinstance(m, Trace | Window)
        }
        windows = [[m for m in monitors if isinstance(m, Window)] for monitors in self.monitors.values()]
        if len(periods) != 1 or max(map(len, windows)) > 1:
            raise InputError(
                f"{type(rule).__name__}.monitors must give each layer at most one Window, and all monitors one period; "
                f"got {every}"
            )
        self.period: timedelta = periods.pop()
        self.widths = {name: found[0].width for name, found in zip(names, windows, strict=True) if found}


@dataclass(frozen=True)
class Segment:
    """What some periods of one sample gave."""

    label: int
    reports: int
    readings: dict[str, dict[str, Array]]  # by layer, then by kind
    spikes: dict[str, Spikes]
    stats: Stats  # since the last reset
    potentials: Array  # the output's, as [time, neuron]: all that a Readout reads, or else those at the end

    @classmethod
    def concatenate(cls, parts: list[Segment]) -> Segment:
        """Segments that follow one another, as one."""
        last = parts[-1]
        if len(parts) == 1:
            return last
        readings = {
            name: {kind: np.concatenate([part.readings[name][kind] for part in parts]) for kind in kinds}
            for name, kinds in last.readings.items()
        }
        spikes = {name: Spikes.concatenate([part.spikes[name] for part in parts]) for name in last.spikes}
        potentials = np.concatenate([part.potentials for part in parts])
        return cls(last.label, sum(part.reports for part in parts), readings, spikes, last.stats, potentials)


@dataclass(frozen=True)
class Encoded:
    """A sample as spikes, which can be shown more than once."""

    spikes: Stimulus
    label: int
    periods: int


class ForwardPass:
    """A simulator that shows one sample at a time, padded to whole periods."""

    def __init__(self, sim: Simulator, monitors: RuleMonitors, encoder: Encoder, decoder: Decoder) -> None:
        self.sim, self._rule_monitors, self._encoder = sim, monitors, encoder
        self._output = sim.net.neurons(monitors.kept[-1])
        self._readout = with_readout_monitor(sim, self._output, decoder).monitors.get(READOUT)
        self._monitors: list[tuple[str, Any, Any]] = [
            (name, what, sim.monitor(name, what)) for name, monitors in monitors.monitors.items() for what in monitors
        ]
        self._runner = sim.sample_runner(monitors.kept, None if self._readout else self._output.name)
        self._input: Any = None
        self._label, self.periods_left, self._elapsed = NO_ANSWER, 0, 0  # microseconds before this phase

    def encode(self, presentation: Presentation) -> Encoded:
        sample, rng = presentation.draw()
        spikes, duration = stimulus(sample, self._encoder, rng)
        return Encoded(spikes, presentation.label, -(-duration // self._rule_monitors.period))

    def from_rest(self, samples: Sequence[Encoded]) -> list[Segment]:
        """As `whole` with no nudge, for several samples. The simulator does not keep the state of the last."""
        period = self._rule_monitors.period // us
        responses = self._runner.run([Request(each.spikes, None, each.periods * period) for each in samples])
        segments = []
        for sample, response in zip(samples, responses, strict=True):
            arrays, spikes = iter(response.readings), response.spikes
            potentials = next(arrays) if self._readout else response.potentials[None]
            if response.start:
                spikes = {name: Spikes.presorted(each.t - response.start, each.index) for name, each in spikes.items()}
            segments.append(
                Segment(sample.label, sample.periods, self._named(arrays), spikes, response.stats, potentials)
            )
        return segments

    def _named(self, arrays: Iterator[Array]) -> dict[str, dict[str, Array]]:
        """The arrays of the rule's monitors, by layer and kind."""
        readings: dict[str, dict[str, Array]] = {name: {} for name in self._rule_monitors.monitors}
        for name, what, _ in self._monitors:
            for kind in ("s_hat", "u_hat") if isinstance(what, Window) else (f"trace {what.variable}",):
                readings[name][kind] = next(arrays)
        return readings

    def whole(self, sample: Encoded, nudge: Mapping[str, Array], reset: bool = True) -> Segment:
        """`nudge` is [period, neuron], by population: what is added to the potentials as each period begins."""
        self.start(sample, reset)
        cuts = {0, *(int(period) for rows in nudge.values() for period in rows.any(axis=1).nonzero()[0])}
        segments = []
        for first, last in pairwise([*sorted(cuts), sample.periods]):
            for name, rows in nudge.items():
                self.sim.set(name, "v", self.sim.get(name, "v") + rows[first])
            segments.append(self.advance(last - first))
        return Segment.concatenate(segments)

    def start(self, sample: Encoded, reset: bool = True) -> None:
        spikes = sample.spikes
        if reset:
            self.reset()
        else:
            self._elapsed = self.sim.now - self.sim.circuit.start
            spikes = Spikes(spikes.t + self._elapsed, spikes.address if isinstance(spikes, Events) else spikes.index)
        self._input, self._label, self.periods_left = spikes, sample.label, sample.periods

    def reset(self) -> None:
        self.sim.reset()
        self._input, self._label, self._elapsed = None, NO_ANSWER, 0

    def advance(self, periods: int) -> Segment:
        raster = self.sim.run(self._input, duration=periods * self._rule_monitors.period, keep=self._rule_monitors.kept)
        self._input, self.periods_left = None, self.periods_left - periods
        return self.segment(raster)

    def segment(self, raster: Raster) -> Segment:
        """The readings since the last segment, which are then dropped. `raster` has the spikes of that time."""
        readings = self._named(values for _, _, monitor in self._monitors for values in monitor.arrays)
        for _, _, monitor in self._monitors:
            monitor.clear()
        start = self.sim.circuit.start + self._elapsed
        periods = (raster.stop - raster.start) * us // self._rule_monitors.period
        spikes = {name: Spikes.presorted(raster[name].t - start, raster[name].index) for name in raster}
        return Segment(self._label, periods, readings, spikes, self.sim.stats, self._potentials())

    def _potentials(self) -> Array:
        if self._readout is None:
            return np.asarray(self.sim.get(self._output.name, "v")[None])
        potentials: Array = self._readout.values
        self._readout.clear()
        return potentials
