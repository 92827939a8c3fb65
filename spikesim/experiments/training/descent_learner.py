"""What window rules and gradient rules share: the weights, their optimiser, and the regularisers."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from math import ceil, isinf
from typing import Any

import numpy as np

from spikesim.coding import Encoder
from spikesim.errors import RunError
from spikesim.experiments.training.learner import Learner, Setup
from spikesim.handles import Descent, Gradient, handle_of
from spikesim.learning import SGD
from spikesim.network import Network
from spikesim.plugins.registry import choose
from spikesim.support.checks import Array
from spikesim.window_rule import DescentRule, Layer, Task

_LARGEST_BATCH, _FEWEST_BATCHES = 25, 100  # by default, and in an epoch
_FEWEST_SAMPLES, _MOST_REPEATS = 10_000, 10  # a smaller data set gets that many times the rule's epochs
_DIVERGED = 100  # times the starting weights


def batch_for(rule: DescentRule, samples: int) -> int:
    return rule.batch or min(max(samples // _FEWEST_BATCHES, 1), _LARGEST_BATCH)


def repeats_for(samples: int) -> int:
    return min(ceil(_FEWEST_SAMPLES / samples), _MOST_REPEATS)


class DescentLearner(Learner):
    rule: DescentRule

    def __init__(self, network: Network, rule: DescentRule, setup: Setup) -> None:
        super().__init__(network, rule, setup)
        self._optimiser = rule.optimiser or rule.default_optimiser() or SGD()
        self._thresholds = {
            name: population.per_neuron(population.model.constants()["threshold"], "threshold").astype(network.dtype)
            for name, population in network.populations.items()
        }
        self._changed_thresholds: set[str] = set()
        self._waiting: list[Gradient] = []  # for gradient="previous"
        self._prepared = False

    def _take_weights(self, scales: list[float] | None = None) -> None:
        """Those of `sim`. `scales` are their usual sizes, by default the present ones."""
        self.sim.learning = False
        self._handles = [handle_of(self.sim, link, self.setup.threads) for link in self.sim.net.connections]
        for number, handle in enumerate(self._handles):
            handle.frozen |= handle.connection.post.name in self.setup.frozen
            handle.scale = scales[number] if scales else handle.scale
        self._descents = {
            handle: Descent(
                self._optimiser, handle.weights, 1.0 if self.rule.learning_rate else handle.scale, self.setup.threads
            )
            for handle in self._handles
            if not handle.frozen
        }

    @classmethod
    def preset(cls, rule_type: Any, name: str | None) -> Mapping[str, Any]:
        if name is None or not rule_type.presets:
            return super().preset(rule_type, name)
        return dict(choose(name, rule_type.presets, f"{rule_type.__name__} preset"))

    @classmethod
    def default_encoder(cls, rule: DescentRule) -> Encoder:
        return rule.default_encoder()

    def default_batch(self, samples: int) -> int:
        return batch_for(self.rule, samples)

    def default_epochs(self, samples: int) -> int:
        return self.rule.epochs * repeats_for(samples)

    def _choose_rate(self, task: Task) -> None:
        self._gain = self.rule.gain(task)
        self._rate = self.rule.learning_rate or self.rule.rate_factor(task) * self._optimiser.rate_for(self._gain)

    def choices(self) -> dict[str, Any]:
        """A `relative_rate` is in units of each connection's usual weight."""
        return {"optimiser": self._optimiser, "learning_rate": self._rate, "relative_rate": not self.rule.learning_rate}

    def _rate_at(self, progress: float | None) -> float:
        """A stream has no end to make progress to, and keeps a steady rate."""
        return self._rate * (self.rule.schedule.factor(progress) if self.rule.schedule and progress is not None else 1)

    def _descend(self, gradients: list[Gradient], loss: float, rate: float) -> None:
        with np.errstate(over="ignore", invalid="ignore"):  # `check` reports what comes of it
            if not self.rule.learning_rate:
                rate *= self._step_bound(gradients, loss)
            if self.rule.gradient == "previous":
                gradients, self._waiting = self._waiting, gradients
            for gradient in map(self._penalised, gradients):
                self._descents[gradient.handle].apply(gradient.values, rate, gradient.rows)
        if isinf(loss):
            self.check()

    def _regulate_thresholds(self, hidden: list[str], layer: Callable[[str], Layer]) -> None:
        for regulariser in self.rule.regularisers:
            for name in hidden:
                if name not in self.setup.frozen and not self.sim.net.populations[name].model.relays:
                    self._set_thresholds(name, regulariser.thresholds(layer(name)))

    def _step_bound(self, gradients: list[Gradient], loss: float) -> float:
        """Polyak's bound on a step. Too long a one would silence a layer for good."""
        fall = self._gain * sum(g.handle.scale**2 * self._descents[g.handle].square_norm(g.values) for g in gradients)
        return self.rule.reach * loss / fall if 0 < self.rule.reach * loss < fall else 1.0

    def _penalised(self, gradient: Gradient) -> Gradient:
        for regulariser in self.rule.regularisers:
            if (penalty := regulariser.penalty(gradient.handle)) is not None:
                gradient = Gradient(gradient.handle, np.arange(len(penalty)), gradient.full() + penalty)
        return gradient

    def _set_thresholds(self, name: str, thresholds: Array | None) -> None:
        if thresholds is not None:
            self._thresholds[name] = thresholds = thresholds.astype(self.sim.net.dtype)
            self._changed_thresholds.add(name)
            self._share_thresholds(name, thresholds.reshape(self.sim.net.group(name).shape))

    @abstractmethod
    def _share_thresholds(self, name: str, thresholds: Array) -> None:
        """Give them to the simulator of each thread."""

    def check(self) -> None:
        for handle in self._descents:
            if not (growth := handle.magnitude() / handle.scale) < _DIVERGED:
                state = f"have grown {growth:,.0f} times" if np.isfinite(growth) else "are no longer finite"
                raise RunError(
                    f"training diverged: the weights into {handle.connection.post.name!r} {state}. "
                    f"Lower the learning rate from {self._rate:.3g} (--learning-rate), or use a smaller batch"
                )

    def state(self) -> dict[str, Array]:
        state = {f"thresholds {name}": self._thresholds[name] for name in self._changed_thresholds}
        waiting = {gradient.handle: gradient for gradient in self._waiting}
        for number, (handle, descent) in enumerate(self._descents.items()):
            own = descent.state() | {"weights": handle.weights}
            if handle in waiting:
                own |= {"waiting rows": waiting[handle].rows, "waiting gradient": waiting[handle].values}
            state |= {f"{number} {name}": handle.to_stored(values) for name, values in own.items()}
        return state

    def restore(self, state: Mapping[str, Array]) -> None:
        self._waiting = []
        for number, (handle, descent) in enumerate(self._descents.items()):
            own = {key.partition(" ")[2]: values for key, values in state.items() if key.startswith(f"{number} ")}
            own = {name: handle.from_stored(values) for name, values in own.items()}
            handle.weights[:] = own["weights"]
            descent.restore(own)
            if "waiting rows" in own:
                self._waiting.append(Gradient(handle, own["waiting rows"], own["waiting gradient"]))
        for name in self._thresholds:
            self._set_thresholds(name, state.get(f"thresholds {name}"))
