"""The spike rules of one connection, and the clocks that let their state move lazily.

A synapse is brought up to date when a spike touches it, and all are when the third factor jumps. So between two
updates of a synapse nothing has happened to it, and one call of a closed form covers the gap.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from spikesim.engine.queue import NEVER
from spikesim.engine.synapses import rule_state as steps
from spikesim.engine.synapses.rule_state import RuleState, in_turn
from spikesim.engine.synapses.traces import move_together
from spikesim.jit import Struct, aligned_copy, aligned_zeros, compile_kernel, hook
from spikesim.jit.compiler import Kernel
from spikesim.jit.intrinsics import bit_count, lowest_bit, nonzero_bits, simd
from spikesim.plugins.spike_rule import SpikeRule
from spikesim.support.checks import Array
from spikesim.units import us

ADVANCES, DRIFTS, MODULATED = hook("ADVANCES"), hook("DRIFTS"), hook("MODULATED")
advance, recover, release, move = hook("advance"), hook("recover"), hook("release"), hook("move")

_FEW_TOUCHED = 16


class Plasticity(Struct):
    states: Struct  # a RuleState for each rule, in order
    axons: int
    weights: Array  # the projection's, if a rule has `advance`
    updated: Array  # a synapse is as of max(updated[synapse], swept_at)
    touched: Array  # whether it has been updated since `swept_at`
    swept_at: int
    runs: Array  # pairs: a sweep is over the synapses from the first of each up to the second
    reward: Array  # the third factor at `swept_at`, and in the present microsecond
    reward_decay: float  # per microsecond
    recovered: Array  # the time that each axon's state is as of
    released: Array  # the one factor on what the arriving spike delivers

    def __init__(
        self,
        rules: Sequence[SpikeRule],
        sizes: tuple[int, int, int],
        dtype: np.dtype,
        target_state: Mapping[str, Array],
    ) -> None:
        """`sizes` counts synapses, axons and targets."""
        advances = any(rule.defines("advance") for rule in rules)
        releases = any(rule.defines("recover", "release") for rule in rules)
        each, lazy = [RuleState(rule, sizes, dtype, target_state) for rule in rules], sizes[0] * advances
        super().__init__(
            states=Struct(**{f"rule{number}": state for number, state in enumerate(each)}),
            axons=np.int64(sizes[1]),
            weights=np.empty(0, dtype),
            updated=aligned_zeros(lazy, np.int64),
            touched=aligned_zeros(lazy + 64, np.uint8),
            swept_at=0,
            runs=np.array([0, lazy], np.int64),
            reward=np.zeros(2),
            reward_decay=0.0,
            recovered=np.zeros(sizes[1] * releases, np.int64),
            released=aligned_zeros(1, dtype),
        )
        self.each, self.advances, self.releases = each, advances, releases
        self.modulated = any(rule.third_factor for rule in rules)
        self._dtype, self._target_state = dtype, target_state
        self.learning = True
        self._kernels: dict[tuple[Any, bool], Kernel] = {}
        self.configure(rules)
        self.reset()

    def configure(self, rules: Sequence[SpikeRule]) -> None:
        """Take the parameters of `rules`, keeping the state."""
        self.rules = tuple(rules)
        for state, rule in zip(self.each, rules, strict=True):
            if state.rule is not rule:
                state.configure(rule)
            if rule.third_factor:
                tau = rule.third_factor.tau and getattr(rule, rule.third_factor.tau)
                self.reward_decay = us / tau if tau else 0.0

    def change_rules(self, rules: Sequence[SpikeRule], t: int) -> bool:
        """The same, after all has come to `t` under the old parameters. True if kernels must be compiled anew."""
        self.settle(t)
        self.settle_sources(t)
        for state in self.each:
            state.pre.move_origin(t)
            state.post.move_origin(t)
        before = [list(state.constants.fields()) for state in self.each]  # a parameter that is None is no constant
        self.configure(rules)
        if changed := before != [list(state.constants.fields()) for state in self.each]:
            self._kernels = {}
        return changed

    @property
    def name(self) -> str:
        return " or ".join(type(rule).__name__ for rule in self.rules)

    def acts(self, *hooks: str) -> bool:
        """Whether any of these hooks is called, as learning now stands."""
        return _acts(self.rules, self.learning, *hooks)

    def hooks(self) -> dict[str, Any]:
        return hooks_of(self.rules, self.learning)

    def settle(self, t: int) -> None:
        """Bring every synapse, and the third factor, to `t`."""
        if (self.advances or self.modulated) and t > self.swept_at:
            self._run(settle, t)

    def settle_sources(self, t: int) -> None:
        if self.releases:
            self._run(_recover_all, t)

    def _run(self, function: Callable[[Any, int], int], t: int) -> None:
        if (key := (function, self.learning)) not in self._kernels:
            self._kernels[key] = compile_kernel(function, self, self.hooks(), self.name)
        self._kernels[key](self, t)

    def reset(self) -> None:
        for state in self.each:
            state.reset()
        self.updated.fill(-NEVER)
        self.touched.fill(0)
        self.reward.fill(0)
        self.restart(0)

    def restart(self, start: int) -> None:
        """Set the clocks. What has been set since the last reset stays."""
        self.swept_at = start
        self.recovered.fill(start)
        for state in self.each:
            state.pre.restart(start)
            state.post.restart(start)

    def blank(self, synapses: int, axons: int) -> Self:
        """The same rules with room for this many synapses and axons, to copy into."""
        other = type(self)(self.rules, (synapses, axons, 0), self._dtype, self._target_state)
        other.weights, other._kernels = aligned_zeros(synapses, self._dtype), self._kernels
        return other

    def partition(self, first: int, last: int) -> Self:
        """For the thread that has the slots [first, last). It sees every spike, and keeps its own state of sources."""
        each = [state.partition(first, last) for state in self.each]
        other = self.sibling(
            states=Struct(**dict(zip(self.states.fields(), each, strict=True))),
            **{name: aligned_copy(getattr(self, name)) for name in ("reward", "recovered", "released")},
        )
        other.each = each
        return other

    def take_over(self, copies: Sequence[Self]) -> None:
        """Go on from where the threads have all come to."""
        for number, state in enumerate(self.each):
            move_together([copy.each[number].pre for copy in copies])
            state.post.origins[:] = move_together([copy.each[number].post for copy in copies])
        self.swept_at, self.reward[:] = copies[0].swept_at, copies[0].reward
        self.take_sources(copies[0])

    def take_synapses(self, other: Self, synapses: Array) -> None:
        self.swept_at, self.learning, self.reward[0] = other.swept_at, other.learning, other.reward[0]
        self.weights[:], self.updated[:] = other.weights.take(synapses), other.updated[synapses]
        self.touched[: len(synapses)] = other.touched[synapses]
        for mine, theirs in zip(self.each, other.each, strict=True):
            for name in mine.rule.state:
                getattr(mine.state, name)[:] = getattr(theirs.state, name)[synapses]

    def take_sources(self, other: Self, axons: Any = slice(None)) -> None:
        self.recovered[:] = other.recovered[axons]
        for mine, theirs in zip(self.each, other.each, strict=True):
            mine.pre.take(theirs.pre, axons)
            for name in mine.rule.source_state:
                getattr(mine.source_state, name)[:] = getattr(theirs.source_state, name)[axons]


def _acts(rules: Sequence[SpikeRule], learning: bool, *hooks: str) -> bool:
    called = [name for name in hooks if learning or name not in ("on_arrival", "on_post")]
    return any(rule.defines(*called) for rule in rules)


def hooks_of(rules: Sequence[SpikeRule], learning: bool) -> dict[str, Any]:
    """The rules' hooks, chained, and the features that kernels are compiled with."""
    noting = [rule if learning or not rule.learns else None for rule in rules]
    reading = [rule if learning or not rule.learns or rule.defines("release", "deliver") else None for rule in rules]
    return {
        "move": in_turn(steps.move_step, reading),
        "note_arrival": in_turn(steps.arrival_step, noting),
        "note_spike": in_turn(steps.spike_step, noting),
        "recover": in_turn(steps.recover_step, rules, "recover"),
        "release": in_turn(steps.release_step, rules, "release"),
        "advance": in_turn(steps.advance_step, rules, "advance"),
        **{name: in_turn(steps.synapse_step, rules, name) for name in ("deliver", "on_arrival", "on_post")},
        "ADVANCES": _acts(rules, learning, "advance"),
        "DRIFTS": learning and _acts(rules, learning, "advance"),
        "RELEASES": _acts(rules, learning, "recover", "release"),
        "MODULATED": any(rule.third_factor for rule in rules),
        "ON_ARRIVAL": _acts(rules, learning, "on_arrival"),
        "ON_POST": _acts(rules, learning, "on_post"),
    }


def reward_at(plasticity: Plasticity, t: int) -> float:
    return plasticity.reward[0] * math.exp((plasticity.swept_at - t) * plasticity.reward_decay)


def prepare(plasticity: Plasticity, t: int) -> None:
    """Work out what all hooks share in this microsecond."""
    move(plasticity.states, t, ())
    if MODULATED:
        plasticity.reward[1] = reward_at(plasticity, t)


def _advance(plasticity: Plasticity, synapse: int, reward: float, dt: float) -> None:
    weight = advance(plasticity.states, plasticity.weights[synapse], (synapse, reward, dt))
    if DRIFTS:
        plasticity.weights[synapse] = weight


def catch_up(plasticity: Plasticity, synapse: int, t: int) -> None:
    then = max(plasticity.updated[synapse], plasticity.swept_at)
    _advance(plasticity, synapse, reward_at(plasticity, then), (t - then) / 1000)
    plasticity.updated[synapse], plasticity.touched[synapse] = t, 1


def _advance_untouched(synapse: int, plasticity: Plasticity, reward: float, dt: float) -> None:
    """These share a clock, so what depends on `dt` alone is computed once."""
    if not plasticity.touched[synapse]:
        _advance(plasticity, synapse, reward, dt)


def _settle_one(synapse: int, plasticity: Plasticity, t: int) -> None:
    catch_up(plasticity, synapse, t)
    plasticity.touched[synapse] = 0


def _settle_run(plasticity: Plasticity, first: int, last: int, t: int) -> None:
    """By stretches of 64. One in which many were touched is quicker with each on its own clock, in vectors."""
    for lowest in range(first, last, 64):
        touched, end = nonzero_bits(plasticity.touched, lowest, last - lowest), min(lowest + 64, last)
        if bit_count(touched) > _FEW_TOUCHED:
            simd(_settle_one, lowest, end, (plasticity, t))
            continue
        simd(_advance_untouched, lowest, end, (plasticity, plasticity.reward[0], (t - plasticity.swept_at) / 1000))
        while touched:
            _settle_one(lowest + lowest_bit(touched), plasticity, t)
            touched &= touched - 1


def settle(plasticity: Plasticity, t: int) -> int:
    if ADVANCES:
        for run in range(0, len(plasticity.runs), 2):
            _settle_run(plasticity, plasticity.runs[run], plasticity.runs[run + 1], t)
    plasticity.reward[0] = reward_at(plasticity, t)
    plasticity.swept_at = t
    return len(plasticity.updated)


def _recover(plasticity: Plasticity, axon: int, t: int) -> None:
    recover(plasticity.states, (t - plasticity.recovered[axon]) / 1000, (axon,))
    plasticity.recovered[axon] = t


def _recover_all(plasticity: Plasticity, t: int) -> int:
    for axon in range(len(plasticity.recovered)):
        _recover(plasticity, axon, t)
    return 0


def release_from(plasticity: Plasticity, axon: int, t: int) -> None:
    _recover(plasticity, axon, t)
    plasticity.released[0] = release(plasticity.states, 1.0, (axon, t))
