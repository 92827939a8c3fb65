"""Runs a stage on one thread or on several, whichever has lately been faster."""

from time import perf_counter

from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.scheduler import Stage
from spikesim.engine.threads.partition import ThreadedStage, count_partitions
from spikesim.support.threads import Autotuner

LONG_CALL = 0.001  # seconds; handing a shorter call to threads costs more than it saves
# Seconds of long calls on one thread before threads are tried: ten times what it takes to partition the stage.
_WARM_UP, _WARM_UP_PER_NANOSECOND = 0.03, 1e-8
_NEURON_WORK = 30


class StageRunner:
    def __init__(self, stage: Stage, threads: int) -> None:
        self.stage, self._threads = stage, threads
        self._threaded: ThreadedStage | None = None
        partitions = sum(count_partitions(neurons, threads) for neurons in stage.populations)
        self._divisible = threads > 1 and partitions > 1 and stage.link_delay.all()
        work = _NEURON_WORK * sum(each.buffer.size for each in stage.populations)
        work += sum(each.partition_work for each in stage.projections)
        self._tuner = Autotuner(_WARM_UP + _WARM_UP_PER_NANOSECOND * work)
        self._was_long = False

    def advance(self, until: int) -> None:
        stage = self.stage
        # Changes to a shared weight must be made in order.
        learning = (projection for neurons in stage.populations for _, projection in neurons.rules.tasks)
        if not self._divisible or any(projection.shares_weights for projection in learning):
            stage.advance(until)
            return
        threaded = self._tuner.threaded and self._was_long
        if not threaded:
            self.merge()
        elif self._threaded is None:
            self._threaded = ThreadedStage(stage, self._threads)
        operations, began = stage.operations(), perf_counter()
        if stage.reached < until:
            (self._threaded or stage).advance(until)
        seconds = perf_counter() - began
        self._was_long = seconds * (self._threads if threaded else 1) >= LONG_CALL
        if self._was_long:
            self._tuner.record(threaded, seconds, stage.operations() - operations + 1)

    def abandon(self) -> NeuronState:
        """After a kernel has failed: let go of any threads, and give the population, or the part of it, at fault."""
        threaded, self._threaded = self._threaded, None
        if threaded:
            threaded.release_sources()
        tasks = threaded.runs if threaded else self.stage.members
        neurons: NeuronState = tasks.tasks[tasks.failed][1]
        return neurons

    def merge(self) -> None:
        if self._threaded is not None:
            self._threaded.merge()
            self._threaded = None
