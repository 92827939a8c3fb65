"""Shows one batch to a window rule's network: once as it is, and again for each phase that the rule asks for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from spikesim.errors import InputError
from spikesim.experiments.samples.presentation import Presentation
from spikesim.experiments.training.forward_pass import Encoded, ForwardPass, Segment
from spikesim.handles import Handle
from spikesim.support import checks
from spikesim.support.checks import Array
from spikesim.support.threads import Workers


class Phases:
    """Runs the `first` phase when it is made. To keep their state, the samples each need a simulator of their own.

    `mirror` is called whenever weights have changed.
    """

    def __init__(
        self,
        workers: Workers[ForwardPass],
        presentations: Sequence[Presentation],
        keeps_state: bool,
        mirror: Callable[[], None],
    ) -> None:
        self._workers, self._mirror = workers, mirror
        self._own = workers.take(len(presentations)) if keeps_state else None

        def show(forward: ForwardPass, numbers: Sequence[int]) -> list[tuple[Encoded, Segment]]:
            samples = [forward.encode(presentations[number]) for number in numbers]
            if own := self._own:
                return [(sample, own[k].whole(sample, {})) for k, sample in zip(numbers, samples, strict=True)]
            return list(zip(samples, forward.from_rest(samples), strict=True))

        shown = workers.map_groups(show, range(len(presentations)))
        self._samples, self.first = [sample for sample, _ in shown], [segment for _, segment in shown]
        self.synaptic_operations = sum(segment.stats.synaptic_operations for segment in self.first)  # of all phases
        self._last = self.first

    def run(self, nudge: Mapping[str, ArrayLike], perturb: Mapping[Handle, ArrayLike], reset: bool) -> list[Segment]:
        """See `Batch.run_phase`."""
        if not (reset or self._own):
            raise InputError("to run a phase with reset=False, give the rule the class attribute needs_state = True")
        nudges = self._by_sample(nudge)

        def show(forward: ForwardPass, number: int) -> Segment:
            if not (nudges[number] or perturb or self._own):  # it would only repeat itself
                return self.first[number]
            return (self._own[number] if self._own else forward).whole(self._samples[number], nudges[number], reset)

        with self._perturbed(perturb):
            segments = self._workers.map(show, range(len(self._samples)))
        for segment, first, last in zip(segments, self.first, self._last, strict=True):
            if segment is not first:
                before = 0 if reset else last.stats.synaptic_operations
                self.synaptic_operations += segment.stats.synaptic_operations - before
        self._last = segments
        return segments

    def _by_sample(self, nudge: Mapping[str, ArrayLike]) -> list[dict[str, Array]]:
        ends = np.cumsum([sample.periods for sample in self._samples])
        nudges: list[dict[str, Array]] = [{} for _ in ends]
        for name, values in nudge.items():
            shape = (int(ends[-1]), self._workers.all[0].sim.net.neurons(name).size)
            rows = _checked(values, shape, f"the nudge of {name!r}, as [report, neuron],")
            for own, part in zip(nudges, np.split(rows, ends[:-1]), strict=True):
                if part.any():
                    own[name] = part
        return nudges

    @contextmanager
    def _perturbed(self, changes: Mapping[Handle, ArrayLike]) -> Iterator[None]:
        """The weights are copied back, since subtracting would round them."""
        if not all(isinstance(handle, Handle) for handle in changes):
            raise InputError("the keys of `perturb` must be handles, such as batch.output.incoming[0]")
        before = {handle: handle.weights.copy() for handle in changes}
        try:
            for handle, change in changes.items():
                values = _checked(change, handle.weights.shape, f"the perturbation of {handle.connection}")
                handle.weights += values * (handle.owners >= 0)
                self._mirror()
            yield
        finally:
            for handle, weights in before.items():
                handle.weights[:] = weights
                self._mirror()


def _checked(values: ArrayLike, shape: tuple[int, ...], what: str) -> Array:
    if np.shape(values) != shape:
        raise InputError(f"{what} must have the shape {shape}, got {np.shape(values)}")
    return checks.finite(values, what)
