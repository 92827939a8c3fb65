"""Trains any network with a gradient rule."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from spikesim.coding import Encoder, Readout
from spikesim.data.raster import Raster
from spikesim.data.targets import Timeline
from spikesim.dataset import Dataset
from spikesim.errors import InputError
from spikesim.experiments.samples.presentation import (
    Presentation,
    presentations,
    survey,
    surveyed_indices,
    task_of,
)
from spikesim.experiments.training.architecture import Architecture
from spikesim.experiments.training.descent_learner import DescentLearner, repeats_for
from spikesim.experiments.training.learner import Outcome, Setup
from spikesim.experiments.training.through_time.backward_pass import BackwardPass, Totals
from spikesim.experiments.training.through_time.batch_norm import BatchNorm
from spikesim.experiments.training.through_time.dropout import rescaled
from spikesim.experiments.training.through_time.gradient_sum import GradientSum
from spikesim.experiments.training.through_time.network import default_network
from spikesim.experiments.training.through_time.other_parameters import OtherParameters
from spikesim.experiments.training.through_time.plan import fires, on_steps, plan_for
from spikesim.experiments.training.through_time.task import decoder_for, with_targets
from spikesim.gradients import GradientRule
from spikesim.gradients.sweep import Key, Sweep
from spikesim.handles import Gradient, Handle
from spikesim.network import Network
from spikesim.network.population import Population
from spikesim.simulator import Simulator
from spikesim.support.checks import Array
from spikesim.support.threads import Workers
from spikesim.units import us
from spikesim.window_rule import Layer

# A batch is summed in parts that depend on its size alone, so that threads change no bit.
_MOST_PARTS, _SMALLEST_PART = 16, 4
_LARGEST_BATCH = 32
_PARAMETER_RATE = 0.25  # of the weights' rate: one parameter moves all of a neuron's spikes
_UPDATES_PER_SAMPLE = 2  # on a stream
_STREAM_RATE = 0.1  # of the usual rate, which is for the mean of a whole batch


class GradientLearner(DescentLearner):
    rule_type = GradientRule
    rule: GradientRule
    learns_sequences = True

    def __init__(self, network: Network, rule: GradientRule, setup: Setup) -> None:
        super().__init__(network, rule, setup)
        self._has_readout = not fires(rule, self.output)
        self._usual_norm = 0.0
        self._rates: dict[str, Array] = {}  # each hidden neuron's spikes per time constant, in the last batch

    @classmethod
    def build(
        cls, rule: GradientRule, data: Dataset, architecture: Architecture, encoder: Encoder, seed: int
    ) -> Network:
        return default_network(rule, data, architecture, encoder, seed)

    def default_batch(self, samples: int) -> int:
        if self._has_readout:
            return self.rule.batch or min(max(samples // 50, 1), _LARGEST_BATCH)
        return super().default_batch(samples)

    def default_epochs(self, samples: int) -> int:
        if self._has_readout:
            return self.rule.readout_epochs * min(repeats_for(2 * samples), 5)
        return super().default_epochs(samples)

    def begin(self, data: Dataset, batch: int) -> None:
        setup = self.setup
        task = task_of(survey(data, setup.encoder, setup.seed), batch)
        self._task = task = with_targets(task, data, self._has_readout, self.output.grid)
        self.rule = self.rule if self._prepared else self.rule.prepared(task)
        self.setup = replace(setup, decoder=decoder_for(self.rule, task, data, setup.decoder))
        if not self._prepared:
            self._prepare(rescaled(on_steps(self.rule, self._network), setup.dropout, for_training=True))
            self._prepared = True
            for name, norm in self._others.norms.items():  # each changes the input of the next
                surveyed = presentations(data, surveyed_indices(data, setup.seed), setup.seed)
                norm.begin(self.totals(surveyed).rates_by_source())
                self._set_parameter(name, "bias", norm.bias)
        self._choose_rate(task)

    def _prepare(self, net: Network) -> None:
        rule, output = self.rule, self.output.name
        self._others = others = OtherParameters(net, rule, self.setup, self._optimiser, output, self._has_readout)
        net = others.with_delays(net.updated(populations=[each.population for each in others.neurons.values()]))
        plan = plan_for(rule, net, output, self.setup.frozen, others.constants())
        self._plan = replace(plan, delays=set(others.delays))
        self._hidden = [
            name
            for name, each in self._plan.equations.items()
            if each.fires and name != self.output.name and not net.populations[name].model.relays
        ]
        self._constants = {name: self._plan.equations[name].constants(p) for name, p in net.populations.items()}
        self._start(net, None)
        for name in others.normalised:
            others.norms[name] = BatchNorm(net.populations[name], self._into(name), self._optimiser)

    def _into(self, name: str) -> dict[int, Handle]:
        """By number, the learnt connections into a population from others."""
        links = self.sim.net.connections
        return {
            k: self._handles[k] for k in sorted(self._plan.weights) if links[k].post.name == name != links[k].pre.name
        }

    def network(self) -> Network:
        return rescaled(super().network(), self.setup.dropout if self._prepared else {}, for_training=False)

    def notes(self) -> dict[str, Any]:
        return {"dropout": dict(self.setup.dropout), "batch_norm": list(self.setup.batch_norm)}

    def _start(self, net: Network, scales: list[float] | None) -> None:
        self.sim = Simulator(net, threads=1)
        self._take_weights(scales)
        self._make_workers()

    def _make_workers(self) -> None:
        self._workers = Workers(
            self._backward_pass(self.sim), lambda: self._backward_pass(self.sim.twin()), self.setup.threads
        )
        scales = {number: self._handles[number].scale for number in sorted(self._plan.weights)}
        self._sum = GradientSum(self._workers.all[0].sweep, scales, self.setup.threads)

    def _backward_pass(self, sim: Simulator) -> BackwardPass:
        sweep = Sweep(sim, self._plan, self._constants)
        return BackwardPass(sweep, self.rule, self.setup, self.output.name, self._has_readout)

    def totals(self, presentations: Sequence[Presentation]) -> Totals:
        """The loss and its gradients. Nothing is learnt."""
        totals = self._batch(presentations, None)
        return replace(totals, gradients={key: values.copy() for key, values in totals.gradients.items()})

    def _batch(self, presentations: Sequence[Presentation], clip: float | None) -> Totals:
        slopes, count = self._regulariser_slopes(), min(max(len(presentations) // _SMALLEST_PART, 1), _MOST_PARTS)

        def run(worker: BackwardPass, part: int) -> Totals:
            worker.regularise(slopes)
            totals = worker.run(presentations[part::count])
            self._sum.take(part, worker.sweep)
            return totals

        self._sum.begin(count, clip, self._usual_norm)
        return self._with_gradients(Totals.sum_of(self._workers.map(run, range(count))), clip)

    def _with_gradients(self, totals: Totals, clip: float | None) -> Totals:
        """They are good until the next batch."""
        usual_norm, totals.gradients = self._sum.finish(), self._sum.gradients
        self._usual_norm = usual_norm if clip else self._usual_norm
        return totals

    def _regulariser_slopes(self) -> dict[str, Array]:
        """The regularisers' derivative by each neuron's count of spikes in a sample."""
        if not self.rule.regularisers:
            return {}
        taus = self._task.duration / self.rule.time_constant
        slopes = {name: [each.rates(rates) for each in self.rule.regularisers] for name, rates in self._rates.items()}
        return {
            name: np.asarray(sum(each for each in found if each is not None)) / taus for name, found in slopes.items()
        }

    def as_given(self, gradients: Mapping[Key, Array]) -> dict[Key, Array]:
        """In the form of the weights, delays and parameters that they belong to. Durations are in ms."""
        found = {
            key: self._handles[key[1]].as_given(each) for key, each in gradients.items() if isinstance(key[1], int)
        }
        for name, learned in self._others.neurons.items():
            rows = self._by_parameter(name, gradients)
            found |= {
                (each, name): row.reshape(learned.population.shape)
                for each, row in zip(learned.names, rows, strict=True)
            }
        return found

    def _by_parameter(self, name: str, gradients: Mapping[Key, Array]) -> Array:
        learned, buffer = self._others.neurons[name], self.sim.circuit.populations[name].buffer
        return learned.gradient({each: buffer.from_slots(gradients[each, name]) for each in learned.constants})

    def learn(self, presentations: Sequence[Presentation], progress: float) -> Outcome:
        self._update(totals := self._batch(presentations, self.rule.clip), self._rate_at(progress))
        if self._others.delays:
            self._rebuild()
        spikes = {name: int(totals.counts[name].sum()) for name, each in self._plan.equations.items() if each.fires}
        return Outcome(spikes, totals.operations, float(totals.correct), float(totals.loss))

    def open_stream(self) -> timedelta:
        readout = self.setup.decoder
        if not (self.rule.is_local and isinstance(readout, Readout)) or self._others.delays:
            return super().open_stream()
        self._workers.all[0].reset()
        self._readings = max(self._task.duration // _UPDATES_PER_SAMPLE // readout.period, 1)
        return self._readings * readout.period

    def learn_from_stream(self, raster: Raster, targets: Timeline, share: float) -> None:
        worker = self._workers.all[0]
        worker.regularise(self._regulariser_slopes())
        totals = worker.stream_totals(raster[self.input.name], targets, self._readings)
        self._sum.begin(1, self.rule.clip, self._usual_norm)
        self._sum.take(0, worker.sweep)
        if totals.loss:
            totals.duration_us = raster.stop - raster.start
            self._update(self._with_gradients(totals, self.rule.clip), share * _STREAM_RATE * self._rate_at(None))

    def _update(self, totals: Totals, rate: float) -> None:
        gradients, handles, rates = totals.gradients, self._handles, totals.rates_by_source()
        weights = {k: gradients["weights", k].reshape(handles[k].weights.shape) for k in sorted(self._plan.weights)}
        by_norm = {
            name: norm.project(
                weights, self.sim.circuit.populations[name].buffer.from_slots(gradients["bias", name]), rates
            )
            for name, norm in self._others.norms.items()
        }
        self._descend(
            [Gradient(handles[k], np.arange(len(each)), each) for k, each in weights.items()], totals.loss, rate
        )
        for name, gradient in by_norm.items():
            self._others.norms[name].move(gradient, _PARAMETER_RATE * rate)
            self._set_parameter(name, "bias", self._others.norms[name].bias)
        for name, learned in self._others.neurons.items():
            learned.move(self._by_parameter(name, gradients), _PARAMETER_RATE * rate)
            self._send_parameters(learned.population)
        for number, delays in self._others.delays.items():
            delays.move(self._handles[number].as_given(gradients["delays", number]), rate)
        taus = totals.duration_us / (self.rule.time_constant / us)
        self._rates = {name: totals.counts[name] / taus for name in self._hidden}
        self._regulate_thresholds(self._hidden, lambda name: self._layer(name, totals.counts[name]))
        if boost := self.rule.silent_boost():
            self._boost_silent(totals, boost * rate / self._rate)  # on the schedule, so that training settles

    def _boost_silent(self, totals: Totals, boost: float) -> None:
        """Raise the weights into each neuron that was silent throughout, or when it should have named the class."""
        for handle in self._descents:
            name = handle.connection.post.name
            is_silent = totals.counts[name] == 0
            is_silent[totals.missed if name == self.output.name else []] = True
            if self._plan.equations[name].fires and is_silent.any():
                is_silent = is_silent.reshape(handle.wiring.owner_count, -1).all(axis=1)
                handle.weights += np.append(is_silent * boost * handle.scale, 0)[handle.owners]

    def _layer(self, name: str, counts: Array) -> Layer:
        incoming = [handle for handle in self._handles if handle.connection.post.name == name]
        return Layer(self.sim.net.group(name), self._thresholds[name], incoming, True, [{"s_hat": counts[None]}], [], 1)

    def _send_parameters(self, population: Population) -> None:
        """To the simulator of each thread."""
        self._constants[population.name] = self._plan.equations[population.name].constants(population)
        self.sim.circuit.configure_twins([worker.sim.circuit for worker in self._workers.all[1:]], population)
        for worker in self._workers.all:
            worker.sweep.populations[population.name].set_constants(self._constants[population.name])

    def _share_thresholds(self, name: str, thresholds: Array) -> None:
        if name in self._others.neurons and "threshold" in self._others.neurons[name].names:
            raise InputError(f"the threshold of {name!r} is learnt, so a regulariser cannot set it too")
        self._set_parameter(name, "threshold", thresholds)

    def _set_parameter(self, name: str, parameter: str, values: Array) -> None:
        """To a value for each neuron."""
        before = self.sim.circuit.populations[name].population
        population = before.with_parameter(parameter, values)
        if name in self._others.neurons:
            self._others.neurons[name].population = population
        if np.ndim(vars(before.model)[parameter]):
            self._send_parameters(population)
        else:  # the kernels were compiled for one value
            self._constants[name] = self._plan.equations[name].constants(population)
            self.sim.circuit.set_parameters(population)
            self._make_workers()

    def _rebuild(self) -> None:
        """The engine sorts synapses by delay, so new delays need a new simulator."""
        state, scales = super().state(), [handle.scale for handle in self._handles]
        self._start(self._others.with_delays(self.sim.network()), scales)
        super().restore(state)
        for name, norm in self._others.norms.items():
            norm.handles = self._into(name)

    def state(self) -> dict[str, Array]:
        rates = {f"rates {self._hidden.index(name)}": each for name, each in self._rates.items()}
        return super().state() | {"usual norm": np.array(self._usual_norm)} | rates | self._others.state()

    def restore(self, state: Mapping[str, Array]) -> None:
        self._usual_norm = float(state.get("usual norm", 0))
        self._rates = {name: state[key] for k, name in enumerate(self._hidden) if (key := f"rates {k}") in state}
        self._others.restore(state)
        for name, norm in self._others.norms.items():
            self._set_parameter(name, "bias", norm.bias)
        for learned in self._others.neurons.values():
            learned.refresh()
            self._send_parameters(learned.population)
        if self._others.delays:
            self._rebuild()
        super().restore(state)
