"""One thread's share of a batch: runs each sample, takes its loss, and sweeps the errors back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spikesim.coding import Readout
from spikesim.data.spikes import Spikes
from spikesim.data.targets import Timeline
from spikesim.engine.input import as_spikes
from spikesim.engine.sample_runner import Request, Response
from spikesim.experiments.samples.presentation import Presentation, run_length, span_of, stimulus
from spikesim.experiments.training.learner import Setup
from spikesim.experiments.training.through_time.dropout import drawn_masks, masks_of
from spikesim.gradients import GradientRule, SpikeLog
from spikesim.gradients.eligibility import Eligibility
from spikesim.gradients.equations import PULL
from spikesim.gradients.sweep import Key, Record, Sweep
from spikesim.network.monitors import Trace
from spikesim.support.checks import Array
from spikesim.units import us

_LONGEST_RECORD = 1000  # samples of the readout; a local rule then moves its traces on, and drops the record
_LARGEST_RECORD = 2**21  # updates of a neuron: samples are swept together while they fit in this


@dataclass
class Totals:
    """Sums over samples."""

    gradients: dict[Key, Array] = field(default_factory=dict)
    counts: dict[str, Array] = field(default_factory=dict)  # each neuron's spikes, by population
    missed: list[int] = field(default_factory=list)  # the classes whose neurons stayed silent for their own samples
    rates: list[dict[str, Array]] = field(default_factory=list)  # each sample's spikes a ms, into normalised layers
    loss: float = 0.0
    correct: float = 0.0
    operations: int = 0
    duration_us: int = 0

    @staticmethod
    def sum_of(parts: Sequence[Totals]) -> Totals:
        """In order, into the first. Gradients are summed by a `GradientSum`."""
        total = parts[0]
        for part in parts[1:]:
            for name, counts in part.counts.items():
                total.counts[name] += counts
        for name, value in vars(total).items():
            if not isinstance(value, dict):
                setattr(total, name, sum([getattr(part, name) for part in parts[1:]], value))
        return total

    def rates_by_source(self) -> dict[str, Array]:
        """[sample, neuron]."""
        return {name: np.array([each[name] for each in self.rates]) for name in (self.rates[0] if self.rates else ())}


class BackwardPass:
    def __init__(self, sweep: Sweep, rule: GradientRule, setup: Setup, output: str, has_readout: bool) -> None:
        self.sweep, self.sim, self._rule, self._setup, self._output = sweep, sweep.sim, rule, setup, output
        (self._input,) = self.sim.net.inputs.values()
        self._classes = np.arange(self.sim.net.populations[output].size)
        self._readout: Any = setup.decoder if has_readout else None
        if isinstance(setup.decoder, Readout) and has_readout:
            self._monitor = self.sim.monitor(output, Trace("v", setup.decoder.period))
            sweep.sample_potentials(output, setup.decoder.period)
        self._eligibility = Eligibility(sweep, output) if rule.is_local else None
        self._totals = Totals()
        self._normalised_sources = {
            link.pre.name for link in self.sim.net.connections if link.post.name in setup.batch_norm
        }
        self._runner = runner = (
            self.sim.sample_runner()
            if has_readout
            else self.sim.sample_runner([output], output if setup.decoder.needs_potential else None)
        )
        runner.settings, runner.watched = masks_of(self.sim, setup.dropout), sweep.bounds
        runner.at_start = [
            each.tape.neurons.word("update_all_at") for each in sweep.populations.values() if each.tape.every
        ]
        self._places = {name: len(sweep.populations) + k for k, name in enumerate(sweep.logs)}  # in `sweep.bounds`
        self._sizes = [(each.size, each.grid_us) for each in self.sim.net.populations.values()]
        self._one_log = SpikeLog(self.sim.net.dtype)  # one sample's part of the output's, for Python alone

    def run(self, presentations: Sequence[Presentation]) -> Totals:
        """The gradients are left in `sweep`. Samples go through each step in groups, so that Python runs less often."""
        self._totals, group, size = Totals(), list[tuple[Request, Any]](), 0
        for presentation in presentations:
            request = self._request(presentation)
            own = self._record_size(request)
            if group and (size + own > _LARGEST_RECORD or len(group) == self.sweep.most_samples):
                self._learn_from(group)
                group, size = [], 0
            group.append((request, presentation.label))
            size += own
        self._learn_from(group)
        self._take_counts(self._totals)
        return self._totals

    def _request(self, presentation: Presentation) -> Request:
        sample, rng = presentation.draw()
        spikes, duration = stimulus(sample, self._setup.encoder, rng)
        masks = drawn_masks(self._runner.settings, self._setup.dropout, rng) if self._setup.dropout else ()
        if self._readout:
            start, duration = span_of(spikes, duration, self._readout, presentation.label)
            return Request(spikes, start // us, duration // us, masks)
        length = self._rule.duration(duration) or run_length(sample, duration)
        return Request(spikes, None, None if length is None else length // us, masks)

    def _record_size(self, request: Request) -> int:
        """About how many updates of a neuron, and input spikes, a sample may leave on record."""
        duration, spikes = request.duration, len(request.input)
        if self._is_long(request):
            return _LARGEST_RECORD + 1
        return spikes + sum([size * (duration // grid if grid and duration else spikes) for size, grid in self._sizes])

    def _is_long(self, request: Request) -> bool:
        return self._eligibility is not None and (request.duration or 0) * us > _LONGEST_RECORD * self._readout.period

    def _learn_from(self, group: Sequence[tuple[Request, Any]]) -> None:
        """Run the samples, take the loss of each, and sweep them all."""
        if self._is_long(group[0][0]):
            self._in_stretches(*group[0])
            return
        sweep, totals, records, errors = self.sweep, self._totals, list[Record](), []
        sweep.clear()
        responses, firsts = self._runner.run([request for request, _ in group]), [0] * len(sweep.bounds)
        sweep.logs[self._input.name].refill([each.input for each in responses])
        of_input = self._places[self._input.name]
        for response, (_, label) in zip(responses, group, strict=True):
            bounds, rows = response.watched, 0
            bounds[of_input] = firsts[of_input] + len(response.input.t)
            if self._readout:
                errors.append(self._readout_errors(response, label))
                rows = len(errors[-1])
            else:
                self._spike_errors(response, label, firsts[self._places[self._output]])
            totals.operations += response.stats.synaptic_operations
            totals.duration_us += response.stop - response.start
            if self._normalised_sources:
                self._note_rates(self._counts(firsts, bounds), response.stop - response.start)
            records.append(Record(response.start, bounds, rows))
            firsts = bounds
        if errors:
            sweep.populations[self._output].set_errors(np.concatenate(errors))
        sweep.run_samples(records)

    def regularise(self, slopes: Mapping[str, Array]) -> None:
        """Add these derivatives by each neuron's count of spikes, by population, to the errors of later samples."""
        for name, slope in slopes.items():
            self.sweep.populations[name].write(PULL, slope)

    def _counts(self, firsts: Sequence[int], lasts: Sequence[int]) -> dict[str, Array]:
        """Each neuron's spikes between two bounds of the record, for the sources of normalised layers."""
        counts = {}
        for name in self._normalised_sources:
            log, own = self.sweep.logs[name], slice(firsts[self._places[name]], lasts[self._places[name]])
            counts[name] = np.bincount(log.index[own], log.fired[own], self.sim.net.group(name).size)
        return counts

    def _note_rates(self, counts: Mapping[str, Array], duration_us: int) -> None:
        per_ms = np.float32(1000 / duration_us)
        self._totals.rates.append({name: each.astype("f4") * per_ms for name, each in counts.items()})

    def reset(self) -> None:
        self.sweep.reset()
        if self._eligibility:
            self._eligibility.clear()

    def stream_totals(self, spikes: Spikes, targets: Timeline, readings: int) -> Totals:
        """Sweep the latest stretch of a stream, whose input was `spikes`. The gradients are left in `sweep`."""
        self._totals = totals = Totals()
        self._record_input(spikes)
        self._sweep_back(targets, readings, goes_on=True)
        self._take_counts(totals)
        return totals

    def _take_counts(self, totals: Totals) -> None:
        for name, population in self.sweep.populations.items():
            totals.counts[name] = population.tape.counts.copy()
            population.tape.counts.fill(0)

    def _record_input(self, spikes: Spikes) -> None:
        self.sweep.logs[self._input.name].append(spikes.t, spikes.index)

    def _spike_errors(self, response: Response, label: int, first: int) -> None:
        """For an output that fires, whose log has this sample from `first` on."""
        whole, log, spikes = self.sweep.logs[self._output], self._one_log, response.spikes[self._output]
        own = slice(first, response.watched[self._places[self._output]])
        vars(log).update(t=whole.t[own], index=whole.index[own], fired=whole.fired[own], adjoint=whole.adjoint[own])
        log.size, length = own.stop - first, (response.stop - response.start) * us
        self._totals.loss += self._rule.spike_errors(log, self._classes == label, length, response.start)
        if self._rule.silent_boost() and label not in spikes.index:
            self._totals.missed.append(label)
        self._totals.correct += self._setup.decoder.decode(spikes, len(self._classes), response.potentials) == label

    def _readout_errors(self, response: Response, label: Any) -> Array:
        (v,) = response.readings
        outputs, errors = self._errors(v, response.start, label, self._readings(response.start, len(v), label))
        self._score(outputs[-1], label)
        return errors

    def _readings(self, start: int, count: int, label: Any) -> int:
        """How many of a sample's readings have a target."""
        if isinstance(label, Timeline) and (start < label.t[0] or not label.known.all()):
            return max(int(label.at(start + np.arange(count) * (self._readout.period // us))[0].sum()), 1)
        return count

    def _score(self, output: Array, label: Any) -> None:
        if not self._readout.over_time:
            self._totals.correct += np.nan if self._readout.scale is not None else int(output.argmax()) == label

    def _in_stretches(self, request: Request, label: Any) -> None:
        """A long sample, for a local rule."""
        readout: Readout = self._readout
        spikes, start, left = as_spikes(request.input, self._input), request.start or 0, (request.duration or 0) * us
        readings = self._readings(start, -(-left // readout.period), label)
        self.reset()
        for mask, values in zip(self._runner.settings, request.settings, strict=True):
            mask[:] = values
        self._record_input(spikes)
        tapes = {name: each.tape for name, each in self.sweep.populations.items() if name in self._normalised_sources}
        before, outputs, lengths = {name: tape.counts.copy() for name, tape in tapes.items()}, [], list[float]()
        while left:
            stretch = min(left, _LONGEST_RECORD * readout.period)
            self.sim.run(None if lengths else spikes, start=start * us, duration=stretch, keep=[])
            left -= stretch
            outputs.append(self._sweep_back(label, readings, goes_on=bool(left))[-1])
            lengths.append(stretch / readout.period)
        self._score(readout.joined(np.array(outputs), np.array(lengths)), label)
        self._totals.operations += self.sim.circuit.synaptic_operations
        self._totals.duration_us += self.sim.now - start
        if self._normalised_sources:
            counts = {name: tape.counts - before[name] for name, tape in tapes.items()}
            counts[self._input.name] = np.bincount(spikes.index, minlength=self._input.size)
            self._note_rates({name: counts[name] for name in self._normalised_sources}, self.sim.now - start)

    def _sweep_back(self, label: Any, readings: int, goes_on: bool) -> Array:
        """Take errors back from the loss on the readout's latest potentials, and return its outputs.

        If the run `goes_on`, the eligibility traces are carried forward.
        """
        t, v = self._monitor.t, self._monitor.values
        self._monitor.clear()
        outputs, errors = self._errors(v, int(t[0]) if len(t) else 0, label, readings)
        self.sweep.populations[self._output].set_errors(errors)
        self.sweep.rewind()
        self.sweep.run(len(errors))
        if self._eligibility:
            self._eligibility.add_past()
            if goes_on:
                self._eligibility.carry()
        return outputs

    def _errors(self, v: Array, start: int, label: Any, readings: int) -> tuple[Array, Array]:
        """The readout's outputs for the potentials from `start` on, and the loss's derivative by those potentials.

        A loss that is taken at each time is a mean over this many `readings`.
        """
        readout: Readout = self._readout
        outputs = readout.outputs(v)
        if not (readout.stepwise or self._rule.is_local):
            loss, slope = self._loss(outputs, [label])
            self._totals.loss += loss
            return outputs, readout.errors(v, slope)
        known: Any = slice(None)
        targets: Any = [label]
        if isinstance(label, Timeline):
            known, targets = label.at(start + np.arange(len(v)) * (readout.period // us))
            loss, slope = self._loss(v[known], targets) if len(targets) else (0.0, v[:0])
            errors = np.zeros_like(v)
            errors[known] = slope / readings
        else:
            loss, slope = self._loss(v, targets)
            errors = slope / readings
        if readout.over_time:
            right = np.nan if readout.scale is not None else np.count_nonzero(v[known].argmax(axis=1) == targets)
            self._totals.correct += right / readings
        self._totals.loss += loss / readings
        return outputs, errors

    def _loss(self, outputs: Array, targets: Any) -> tuple[float, Array]:
        readout = self._readout
        if readout.scale is None:
            wanted = (self._classes == targets[0])[None] if len(targets) == 1 else targets[:, None] == self._classes
        else:
            wanted = (targets - np.asarray(readout.offset)) / np.asarray(readout.scale)
        return self._rule.loss_of(outputs, wanted if len(wanted) == len(outputs) else wanted.repeat(len(outputs), 0))
