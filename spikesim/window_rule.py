"""The contract of a learning rule that spans a network and acts on what its monitors report."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from spikesim import checks
from spikesim.checks import Array
from spikesim.coding import Encoder, Rate
from spikesim.errors import InputError
from spikesim.model import Model
from spikesim.monitors import Trace, Window
from spikesim.parameters import Parameters
from spikesim.plugins import choose
from spikesim.units import to_us

if TYPE_CHECKING:
    from spikesim.handles import Batch, Gradient, Handle, Layer


@dataclass(frozen=True, kw_only=True)
class Optimiser(Parameters):
    """Subclass this as a frozen dataclass, and say how one weight answers its gradient.

    `step` is compiled by numba. Its `s` has the parameters, the `rate`, and this weight's `state`, which starts at 0.
    """

    state: ClassVar[tuple[str, ...]] = ()
    # A weight without a gradient: "rests", "forgets" (its state returns to 0) or "moves" (`step` runs with g = 0).
    idle: ClassVar[Literal["rests", "forgets", "moves"]] = "rests"

    @staticmethod
    @abstractmethod
    def step(g: float, s: Any) -> float:
        """What to add to a weight whose gradient is `g`."""

    def at_step(self, number: int) -> dict[str, float]:
        """Further values for `s` that change with the number of the step, counted from 1."""
        return {}

    def rate_for(self, gain: float) -> float:
        """A learning rate for weights of about 1, where plain descent does well with the rate `gain`."""
        return gain


@dataclass(frozen=True)
class Schedule(Parameters):
    """How the learning rate changes over one call of `fit`."""

    @abstractmethod
    def factor(self, progress: float) -> float:
        """What the rate is multiplied by, as `progress` goes from 0 to 1."""


@dataclass(frozen=True)
class Regulariser(Parameters):
    """Acts at each update, whatever the rule. Override either method."""

    def penalty(self, handle: "Handle") -> Array | None:
        """What to add to the gradient of `handle.weights`."""
        return None

    def thresholds(self, layer: "Layer") -> Array | None:
        """New thresholds for a hidden layer."""
        return None


@dataclass(frozen=True)
class Task:
    """What a rule may fit its defaults to."""

    duration: timedelta  # of a typical sample
    batch: int
    instants: float  # how many different times a sample's spikes have: no neuron can fire more often
    overlap: float = 0.0  # the share of the input's power that lies in its mean: 0.4 for handwritten digits


@dataclass(frozen=True)
class LayerPlan:
    """A layer of a default classifier, whose neurons are yet to be chosen."""

    drive: float  # the weights that reach a neuron in one ms, summed: the root mean square over neurons and samples
    fan_in: int
    is_output: bool


@dataclass(frozen=True, kw_only=True)
class WindowRule(Parameters):
    """Subclass this as a frozen dataclass, and write `monitors`, `gradients` and `neuron`.

    Without a `learning_rate`, it follows from `gain`, the optimiser and the size of each connection's weights, and is
    cut back for any step that would, to first order, take more than `reach` times the batch's loss away.
    With `update="window"` the weights change at each report, in mid-sample; otherwise once a batch.
    """

    learning_rate: float | None = None
    reach: float = 2.0
    optimiser: Optimiser | None = None
    schedule: Schedule | None = None
    regularisers: tuple[Regulariser, ...] = ()
    batch: int | None = None
    update: Literal["batch", "window"] = "batch"
    gradient: Literal["current", "previous"] = "current"

    # Named settings of a trial. Under "parameters" are the rule's own.
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    epochs: ClassVar[int] = 2  # by default; a small data set gets more
    needs_spikes: ClassVar[bool] = False  # whether `Layer.spikes` is filled

    @abstractmethod
    def monitors(self, role: Literal["input", "hidden", "output"]) -> Iterable[Window | Trace]:
        """What to measure on such a layer: at most one `Window`, and any traces. All have one period."""

    @abstractmethod
    def gradients(self, batch: "Batch") -> Iterable["Gradient"]:
        """The gradients, summed over the batch. No weight changes until the last has been taken."""

    def neuron(self, layer: LayerPlan) -> Model:
        """The neurons of a layer in this rule's default classifier."""
        raise InputError(f"{type(self).__name__} has no `neuron` method to build a network with: give it a network")

    def grid(self) -> timedelta | None:
        """If given, the default classifier's neurons fire only at multiples of this."""
        return None

    def prepared(self, task: Task) -> Self:
        """This rule, with whatever was left open chosen for `task`."""
        return self

    def gain(self, task: Task) -> float:
        """The highest learning rate that plain descent should use, on weights of about 1."""
        return 1.0

    def default_encoder(self) -> Encoder:
        return Rate()

    def default_optimiser(self) -> Optimiser | None:
        """Used when no `optimiser` is given. None is plain descent."""
        return None

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """The rule as a preset has it."""
        return cls(**{**choose(name, cls.presets, f"{cls.__name__} preset")["parameters"], **changes})

    def __post_init__(self) -> None:
        for field in fields(self):
            value, annotation = getattr(self, field.name), str(field.type)
            name = f"{type(self).__name__}: {field.name}"
            if value is None and "None" in annotation:
                continue
            if "timedelta" in annotation:
                to_us(value, name, minimum=1)
            elif field.type in (float, float | None) and checks.finite(value, name).ndim:
                raise InputError(f"{name} must be one number, got {value!r}")
        self._require_common()
        self.validate()

    def _require_common(self) -> None:
        self.require(self.learning_rate is None or self.learning_rate > 0, "learning_rate", "above 0")
        self.require(self.reach > 0, "reach", "above 0")
        self.require(isinstance(self.optimiser, Optimiser | None), "optimiser", "an optimiser such as Adam()")
        self.require(isinstance(self.schedule, Schedule | None), "schedule", "a schedule such as Cosine()")
        self.require(
            isinstance(self.regularisers, tuple | list) and all(isinstance(r, Regulariser) for r in self.regularisers),
            "regularisers",
            "a list such as [ThresholdRegulariser()]",
        )
        self.require(self.update in ("batch", "window"), "update", '"batch" or "window"')
        self.require(self.gradient in ("current", "previous"), "gradient", '"current" or "previous"')
        if self.batch is not None:
            checks.count(self.batch, f"{type(self).__name__}: batch")
